"""`new --from` a folder."""

import shutil

import openpyxl
import pytest

from sop_bundles.audit import audit_bundle
from sop_bundles.loader.load import load_bundle
from sop_bundles.starter.json_lists import record_lists
from sop_mcp import Env
from sop_mcp.errors import BundleError
from tests.bundles.documents.support import paragraph, picture, word
from tests.bundles.starter.support import CHAT, MAILBOX, SOP, Started, start, workbook
from tests.bundles.tables.support import Play

ORDERS = [
    ["Open orders"],
    [],
    ["Order ID", "Total", "Status"],
    *([f"PO-{n}", 100 * n, "open"] for n in (1, 2, 3)),
]
LINES = [["Order ID", "Line No", "Qty"], ["PO-1", 1, 5], ["PO-1", 2, 6], ["PO-2", 1, 7]]
FILES = {
    "about.txt": "We sell lamps. You must never leave one lit. You must always dust it.",
    "desk/Refund procedure.md": SOP,
    "old/about.txt": "We sold candles.",
    "shop.xlsx": workbook(Orders=ORDERS, Lines=LINES, Sheet1=[["Day", "Sum"], ["Mon", "=1+1"]], Empty=[]),
    "visits.csv": "who;paid;day\nAl;1,50;01/02/2026\nAl;2,75;03/04/2026\n",
    "mail/mailbox.json": MAILBOX,
    "chat.json": CHAT,
    "photos/lamp.png": picture(),
    "broken.pdf": "not one",
    "cut.json": '[{"id": 1',
    "tool.exe": "MZ",
    ".env": "KEY=hunter2",
    ".git/notes.txt": "hunter2",
    "credentials.json": [{"user": "hunter2"}],
    "staff.csv": "name,Password\nAl,hunter2\n",
    "deploy.txt": "-----BEGIN RSA PRIVATE KEY-----\nhunter2",
    "expected_actions.csv": "task_id,tool\nhunter2,pay\n",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Started(parent := tmp_path_factory.mktemp("start"), FILES)
    (parent / "private.txt").write_text("hunter2")
    (desk.source / "link.txt").symlink_to(parent / "private.txt")
    (desk.source / "up").symlink_to(parent)
    desk.before = contents(desk.source)
    desk.bundle = load_bundle(desk.run().path)
    return desk


def test_the_folder_is_only_read(desk):
    assert contents(desk.source) == desk.before


def test_no_secret_and_no_linked_file_is_copied(desk):
    assert not [path for path, data in contents(desk.path).items() if b"hunter2" in data]


KEY = "-----BEGIN RSA PRIVATE KEY-----"
WITH_KEY = {
    "access.docx": word(paragraph(KEY)),
    "access.xlsx": workbook(Systems=[["System", "Value"], ["billing", KEY]]),
    "access.txt": KEY.encode("utf-16"),
    "access.json": f'[{{"value": "{KEY}"}}]'.encode("utf-16"),
}


@pytest.mark.parametrize("name", WITH_KEY)
def test_a_secret_key_is_left_out_however_its_file_is_encoded(tmp_path, name):
    desk = Started(tmp_path, {"sop.md": SOP, name: WITH_KEY[name]}).run()
    assert f"{name}: holds what looks like a secret key" in desk.said
    assert not list(desk.path.rglob("access.*"))


@pytest.mark.parametrize(
    "named",
    [
        "broken.pdf",
        "cut.json",
        "tool.exe",
        ".env",
        "link.txt",
        "sheet Empty",
        "'apiKey'",
        "staff.csv",
        "in a copy",
    ],
)
def test_what_is_left_out_is_named(desk, named):
    assert named in desk.said.partition("Left out:")[2].partition("Left to do:")[0]


def test_the_document_that_is_named_as_a_procedure_is_the_sop(desk):
    assert desk.bundle.procedure.text == SOP
    found = Play(desk.bundle, "case-1")("search_documents", query="lamps candles broken")["results"]
    assert {one["name"] for one in found} == {"about", "about_2", "_note"}


def test_keys_are_the_first_columns_that_are_ids(desk):
    keys = {name: table.get("key") for name, table in desk.metadata["tables"].items()}
    assert (keys["orders"], keys["lines"], keys["visits"]) == ("Order ID", ["Order ID", "Line No"], None)


def test_every_table_can_be_read_as_its_file_has_it(desk):
    play = Play(desk.bundle, "case-1")
    assert all(play(f"find_{name}")["rows"] for name in desk.metadata["tables"])
    assert play("find_visits")["rows"][1] == {"row": 2, "who": "Al", "paid": 2.75, "day": "03/04/2026"}
    assert play("find_messages")["rows"][0]["ts"] == "1776873600.000100"
    assert play("find_shop_sheet1")["rows"] == [{"row": 1, "Day": "Mon", "Sum": None}]
    assert play("find_emails", query="ines")["rows"][0]["attachments"][0]["kept_as"] == "_note"


def test_the_rules_begin_with_the_duties(desk):
    rows = list(openpyxl.load_workbook(desk.path / "rules.xlsx").active.values)
    assert [row[1] for row in rows[1:3]] == ["Refunds over $200 must be held.", "Always tell the customer."]


def test_a_real_case_does_not_load_while_nothing_is_graded(desk, tmp_path):
    shutil.copytree(desk.path, tmp_path / "desk")
    (tmp_path / "desk/data.csv").write_text("task_id,request\n1,Refund PO-1.\n")
    with pytest.raises(BundleError, match="nothing is graded"):
        load_bundle(tmp_path / "desk")


@pytest.mark.parametrize(("channel", "broken"), [("C2", ()), ("C1", ("3",))])
def test_rules_judge_a_change_a_mail_and_a_chat_message(desk, tmp_path, channel, broken):
    shutil.copytree(desk.path, folder := tmp_path / "desk")
    (folder / "data.csv").write_text("task_id,request\na,PO-3\n")
    thens = [
        "must update_orders(order_id=request, status='held')",
        "must send_email(to='ines@example.com', body=mentions(request))",
        "must send_message(channel='C2', text=mentions(orders[request].total))",
    ]
    (folder / "rules.xlsx").write_bytes(workbook(rules=[["rule", "then"], *enumerate(thens, 1)]))
    with Env(folder) as env:
        env.reset("a")
        env.step("update_orders", {"Order_ID": "PO-3", "Status": "Held"})
        env.step("send_email", {"to": "ines@example.com", "subject": "Your order", "body": "We hold PO-3."})
        env.step("send_message", {"channel": "#holds", "text": "Held $300."})  # refused, and not wrong
        env.step("send_message", {"channel": channel, "text": "Held $300."})
        step = env.step("submit_decision", {})
    assert (step.reward, step.grade.broken_rules) == (float(not broken), broken)


def with_rules(parent, files, *thens):
    folder = Started(parent, files).run().path
    (folder / "data.csv").write_text("task_id,request\na,PO-3\n")
    (folder / "rules.xlsx").write_bytes(workbook(rules=[["rule", "then"], *enumerate(thens, 1)]))
    return load_bundle(folder)


def test_two_people_may_be_mailed_together_or_apart(tmp_path):
    al, bo = "al@example.com", "bo2@example.com"
    thens = [f"must send_email(to=mentions('{one}'), body=mentions(request))" for one in (al, bo)]
    bundle = with_rules(tmp_path, {"mail.json": MAILBOX}, *thens)

    def is_right(*mails):
        play = Play(bundle)
        for to in mails:
            play("send_email", to=to, subject="Held", body="We hold PO-3.")
        return play.diff.ok

    assert all(is_right(*mails) for mails in ([al, bo], [f"{bo},{al}"], [f"Al <{al}>; {bo}"]))
    assert not any(is_right(*mails) for mails in ([al], [al, al], [f"s{al}, {bo}"]))
    assert bundle.tools["send_email"].spec.input_schema["properties"].keys() == {"to", "subject", "body"}


VISITS = {"visits.csv": "Who,Room,Note to desk,Remarks,Credit Note\nAl,,,2 days,CN-1\nBo,4,,,CN-2\n"}


@pytest.mark.parametrize(
    ("then", "named"),
    [
        ("must add_to_visits(who='Cy')", ["Room, Credit_Note."]),
        ("must add_to_visits(who='Cy', room=anything, credit_note=blank)", []),
        ("may add_to_visits", []),
    ],
)
def test_check_names_what_an_agent_would_fail_for_filling_in(tmp_path, then, named):
    bundle = with_rules(tmp_path, VISITS, then, "must update_visits(row=1, room=2)")
    assert [one.message.rpartition(": ")[2] for one in audit_bundle(bundle).findings] == named
    play = Play(bundle)
    play("update_visits", row=1, Room=2)
    assert "error" not in play("add_to_visits", Who="Cy", Room=1, Note_to_desk="New.", Remarks="Early.")
    assert play.diff.ok == (not named)


def test_files_that_no_table_names_are_refused_in_one_line(tmp_path):
    files = {"a.xlsx": workbook(A=LINES), "b.csv": "id,n\n1,2\n"}
    folder = Started(tmp_path, files).run().path
    (folder / "metadata.json").write_text('{"input_columns": ["request"]}')
    with pytest.raises(BundleError, match=r"a.xlsx; tables/b.csv: are not read. Name each .*json, or move"):
        load_bundle(folder)


def test_a_sender_gives_no_part_of_a_key(tmp_path):
    mails = [
        {"thread_id": 1, "no": n, "to": "al@example.com", "subject": "Hi", "body": "Hi."} for n in range(3)
    ]
    bundle = with_rules(tmp_path, {"mail.json": mails}, "must send_email(to='bo@example.com')")
    play = Play(bundle)
    play("send_email", to="bo@example.com", subject="Hi", body="Hi.")
    assert play.diff.ok


def test_an_empty_mailbox_can_be_sent_from(tmp_path):
    desk = Started(tmp_path, {"inbox.json": {"emails": []}}).run()
    sent = Play(load_bundle(desk.path), "case-1")("send_email", to="a@example.com", subject="Hi", body="Hi.")
    assert sent["to"] == "a@example.com"
    assert "Put the procedure in sop.md" in desk.said


def test_a_chat_with_a_file_for_each_day_is_one_table_with_its_channels(tmp_path):
    days = ("desk/2026-01-01", "desk/2026-01-02", "holds/2026-01-02")
    files = {f"slack/{day}.json": [{"text": day, "ts": "1767225600.000100"}] for day in days}
    files["slack/channels.json"] = [
        {"id": f"C{n}", "name": one} for n, one in enumerate(("desk", "holds", "it"))
    ]
    play = Play(load_bundle(Started(tmp_path, files).run().path), "case-1")
    assert [row["channel"] for row in play("find_messages")["rows"]] == ["desk", "desk", "holds"]
    assert play("send_message", channel="it", text="Hi.")["channel"] == "it"
    assert "error" in play("send_message", channel="nowhere", text="Hi.")


def test_a_retired_version_is_not_taken_for_the_sop_and_gives_no_rules(tmp_path):
    files = {"Refund SOP v3.md": SOP, "old/Refund SOP v2.md": SOP + "You must never pay. Always ask if late."}
    desk = Started(tmp_path, files).run()
    assert desk.metadata["sop_file"] == "Refund SOP v3.md"
    assert openpyxl.load_workbook(desk.path / "rules.xlsx").active.max_row == 3


def test_many_tables_get_no_more_tools_than_clients_take(tmp_path):
    files = {f"list {n}.csv": "id,name\n1,Al\n" for n in range(30)}
    desk = Started(tmp_path, files | {"zones.csv": "id,name\n1,North\n", "sop.md": "Update the zone."}).run()
    assert len(desk.metadata["table_tools"]) <= 76
    assert "update_zones" in desk.metadata["table_tools"]
    assert "If agents are to change list_" in desk.said


def test_nothing_is_written_in_a_folder_that_has_files(desk):
    assert "is not empty" in str(start(desk.source, desk.source).exception)


@pytest.mark.parametrize(
    ("value", "tables"),
    [
        ([{"a": {"b": 1}, "c": ["x", "y"]}], {"top": [{"a_b": 1, "c": "x, y"}]}),
        ({"data": {"items": [{"a": 1}]}, "count": 1}, {"items": [{"a": 1}]}),
        ({"ana": {"age": 3}, "bo": {"age": 4}}, {"top": [{"id": "ana", "age": 3}, {"id": "bo", "age": 4}]}),
        ({"channels": {"desk": [{"text": "Hi"}]}}, {"messages": [{"channel": "desk", "text": "Hi"}]}),
        (
            {"rooms": [{"id": "R", "messages": [{"text": "Hi"}]}]},
            {"rooms": [{"id": "R"}], "messages": [{"room_id": "R", "text": "Hi"}]},
        ),
        ([{"d": {"type": "doc", "content": [{"content": [{"text": "Hi"}]}]}}], {"top": [{"d": "Hi"}]}),
        ([{"a": {"b": 1}, "a_b": 2, "A B": 3}], {"top": [{"a_b": 1, "a_b_2": 2, "a_b_2_2": 3}]}),
        ([{"name": "J. Smith", "data": "1234"}], {"top": [{"name": "J. Smith", "data": "1234"}]}),
        (
            [{"name": "a.txt", "by": "Al", "data": "SGk="}],
            {"top": [{"name": "a.txt", "by": "Al", "kept_as": None}]},
        ),
        (
            {"bills": [{"no": "B-7", "lines": [{"no": 1, "a": 2, "b": 3}]}]},
            {"bills": [{"no": "B-7"}], "bill_lines": [{"bill_no": "B-7", "no": 1, "a": 2, "b": 3}]},
        ),
        ({"settings": {"colour": "red"}, "sizes": [1, 2]}, {}),
    ],
)
def test_records_are_found_however_they_are_nested(value, tables):
    assert dict(record_lists(value, "top", lambda *_: None)) == tables


def test_check_finds_no_fault_in_a_new_bundle(desk):
    assert audit_bundle(desk.bundle).findings == ()


def test_a_record_can_get_a_second_row_in_a_table_that_names_it(tmp_path):
    notes = [{"by": "Al", "on": "2026-01-02", "text": "Late."}]
    export = {
        "orders": [{"id": f"PO-{n}", "notes": notes} for n in range(3)],
        "parts": [{"sku": s, "n": 1} for s in "abc"],
    }
    play = Play(load_bundle(Started(tmp_path, {"shop.json": export}).run().path), "case-1")
    assert play("add_to_order_notes", order_id="PO-1", text="Sent.")["row"] == 4
    assert play("add_to_parts", sku="z", n=2) == {"sku": "z", "n": 2}
