"""`check` on bundles with tables, documents, pictures and people."""

import io

import pytest
from PIL import Image

from tests.bundles.audit.support import audit, loans, summary, write
from tests.support import cli

SOP = (
    "Get the loan. Renew it if it is under 20 days late and not reserved. Otherwise recall it, with a notice."
)
TOOLS = {"get_loan": {"get": "loans"}, "send_notice": {"insert": "notices"}}


def csv_text(rows):
    return "".join(",".join(map(str, line)) + "\n" for line in [rows[0], *(row.values() for row in rows)])


def library(tmp_path, *, shown=(), actions=None, tools=None, reference=None, **metadata):
    """The loans as a shared table, which also has the columns in `shown`."""
    rows = loans(verdict=lambda row: row["outcome"])
    tables = {"loans": {"key": "loan_id"}, "notices": {"columns": {"loan_id": "text", "fee": "number"}}}
    folder = write(
        tmp_path,
        [{"loan_id": row["loan_id"], "outcome": row["outcome"]} for row in rows],
        sop=SOP,
        reference=reference,
        **{"id_column": "loan_id", "input_columns": ["loan_id"], "lookups": {}, "tables": tables} | metadata,
        table_tools=TOOLS | (tools or {}),
    )
    (folder / "tables").mkdir(exist_ok=True)
    records = [{name: row[name] for name in ("loan_id", "days_late", "reserved", *shown)} for row in rows]
    (folder / "tables" / "loans.csv").write_text(csv_text(records), encoding="utf-8")
    recalls = [row["loan_id"] for row in rows if row["outcome"] == "recall"]
    lines = [f"{loan},send_notice,5" for loan in recalls] if actions is None else actions
    if lines:
        (folder / "expected_actions.csv").write_text(
            "\n".join(["loan_id,tool,fee", *lines]), encoding="utf-8"
        )
    return folder


def test_a_sound_bundle_has_no_finding_and_the_score_for_doing_nothing(tmp_path):
    result = audit(library(tmp_path))
    assert result.findings == () and result.unexercised == {}
    assert result.do_nothing_tsr == sum(row["outcome"] == "renew" for row in loans()) / 40


@pytest.mark.parametrize(
    "tool",
    [{"get": "loans"}, {"list": "loans", "by": ["loan_id"]}, {"search": "loans", "in": ["loan_id"]}],
    ids=lambda tool: next(iter(tool)),
)
def test_a_table_that_holds_the_answers_is_found(tmp_path, tool):
    result = audit(library(tmp_path, shown=["verdict"], tools={"get_loan": tool}))
    assert summary(result) == {("answer_tool", "error", "get_loan")}


def test_a_table_that_names_the_action_is_found_where_nothing_is_decided(tmp_path):
    result = audit(library(tmp_path, shown=["verdict"], output_columns=[]))
    assert summary(result) == {("answer_tool", "warning", "get_loan")}


def test_what_was_just_written_is_no_leak(tmp_path):
    tables = {"loans": {"key": "loan_id"}, "notices": {"columns": {"loan_id": "text", "fee": "number"}}}
    tables["log"] = {"columns": {"loan_id": "text", "outcome": "text"}}
    tools = {"log": {"insert": "log", "optional": []}, "read_log": {"list": "log", "by": ["loan_id"]}}
    assert audit(library(tmp_path, tables=tables, tools=tools)).findings == ()


def test_each_task_whose_expected_action_fails_is_named(tmp_path):
    actions = ["L001,waive,7", "L002,send_notice,5", "L003,waive,8"]
    tables = {"loans": {"key": "loan_id"}, "fees": {"key": "fee", "columns": {"fee": "integer"}}}
    tables["notices"] = {"columns": {"loan_id": "text", "fee": "number"}}
    (finding,) = audit(
        library(tmp_path, actions=actions, tables=tables, tools={"waive": {"delete": "fees"}})
    ).errors
    assert (finding.kind, finding.tasks) == ("expected_action", ("L001", "L003"))
    assert "expected_actions.csv, line 2" in finding.evidence


def test_tasks_that_mostly_expect_nothing_are_lopsided(tmp_path):
    (finding,) = audit(library(tmp_path, actions=["L001,send_notice,5"], output_columns=[])).findings
    assert finding.message == "Doing nothing scores 97.5%."


def test_writes_without_expected_actions_are_found(tmp_path):
    assert "send_notice changes is not graded" in audit(library(tmp_path, actions=[])).loading_warnings[0]


@pytest.mark.parametrize(("fee", "found"), [(5, set()), (6, {("reference_mismatch", "error", None)})])
def test_a_reference_program_is_held_to_the_expected_changes(tmp_path, fee, found):
    reference = f"""
def solve(task, call):
    loan = call("get_loan", loan_id=task["loan_id"])
    if loan["days_late"] < 20 and not loan["reserved"]:
        return dict(outcome="renew")
    call("send_notice", loan_id=task["loan_id"], fee={fee})
    return dict(outcome="recall")
"""
    assert summary(audit(library(tmp_path, reference=reference))) == found


@pytest.mark.slow
def test_the_command_names_a_wrong_table_column_and_statement(tmp_path):
    tools = {
        "a": {"get": "lons"},
        "b": {"list": "loans", "by": ["lon_id"]},
        "c": {"sql": "SELECT fees FROM notices"},
    }
    said = cli("check", library(tmp_path, tools=tools), expect=2).stderr
    assert all(word in said for word in ("'lons'", "'lon_id'", "fees"))


def test_a_picture_a_reply_and_a_document_count_as_facts_and_as_text(tmp_path):
    rows = [
        {
            "loan_id": f"L{n}",
            "photo": f"{n % 2}.png",
            "reply": f"{n // 2}",
            "outcome": "renew" if n % 3 else "waive",
        }
        for n in range(8)
    ]
    keys = {"column_types": {"photo": "file"}, "people": {"borrower": {"reason": "reply"}}, "lookups": {}}
    folder = write(tmp_path, rows, documents=["annex.md"], **keys)
    for number in range(2):
        Image.new("L", (number + 1, 1)).save(data := io.BytesIO(), "png")
        (folder / f"{number}.png").write_bytes(data.getvalue())
    (folder / "annex.md").write_text("Waive the loan of a damaged book.", encoding="utf-8")
    assert audit(folder).findings == ()
    (folder / "annex.md").write_text("Be polite.", encoding="utf-8")
    assert summary(audit(folder)) == {("label_not_in_sop", "warning", "outcome")}


def test_an_expected_action_that_changes_nothing_is_found(tmp_path):
    folder = library(tmp_path, tools={"release": {"update": "loans", "set": {"reserved": False}}})
    (folder / "expected_actions.csv").write_text(
        "loan_id,tool\n" + "".join(f"{row['loan_id']},release\n" for row in loans()), encoding="utf-8"
    )
    (finding,) = audit(folder).findings
    assert finding.tasks == tuple(row["loan_id"] for row in loans() if not row["reserved"])
