"""Documents, pictures and people in a bundle."""

import base64
import json
import subprocess
import sys

import pytest
from mcp import Client

from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from tests.bundles.documents.support import paragraph, picture, word
from tests.bundles.loader.support import Play, load, refusal, spec, write
from tests.servers.support import hosted
from tests.support import cli

PHOTOS = "order,amount,photo,reply,verdict\nA1,5,cracked.png,Here it is,pay\nA2,9,{},,hold\n"
LONG = "".join(f"Rule {n}: hold an order of {n} or more.\n\n" for n in range(1500))


def with_photos(second="", **files):
    return {"data.csv": PHOTOS.format(second), "cracked.png": picture(), **files}


def pages(play, name):
    count = play("read_document", name=name).result["pages"]
    return [play("read_document", name=name, page=n + 1).result["text"] for n in range(count)]


@pytest.mark.anyio
async def test_figures_and_photos_reach_a_client_as_images_under_names_that_tell_nothing(tmp_path, db):
    figure = paragraph("See", '<w:r><w:drawing><a:blip r:embed="image"/></w:drawing></w:r>')
    files = with_photos(**{"sop.txt": None, "sop.docx": word(figure, image=picture("blue"))})
    folder = write(tmp_path / "b", files, column_types={"photo": "file"})
    with open_store(db) as store, hosted(store, folder) as server:
        async with Client(server.sop_url("b")) as client:
            text, *images = (await client.call_tool("start_task", {"task_id": "0"})).content
    task = json.loads(text.text)
    sent = dict(zip(task["pictures"], (base64.b64decode(image.data) for image in images), strict=True))
    assert sent.pop(task["input"]["photo"]) == picture()
    assert [(name in task["sop"], data) for name, data in sent.items()] == [(True, picture("blue"))]
    assert "cracked" not in text.text


def test_a_look_up_attaches_the_picture_of_a_file_cell(tmp_path):
    lookups = {"get_photo": {"key": "order", "columns": ["photo"]}}
    bundle = load(tmp_path, with_photos(), column_types={"photo": "file"}, lookups=lookups)
    (shown,) = Play(bundle)("get_photo", order="A1").pictures
    assert bundle.read_picture(shown) == picture() and not bundle.tasks[0].pictures


def test_a_document_in_a_file_cell_is_given_as_its_text(tmp_path):
    files = with_photos("note.docx", **{"note.docx": word(paragraph("It was wet."))})
    assert load(tmp_path, files, column_types={"photo": "file"}).tasks[1].input["photo"] == "It was wet.\n"


def test_a_python_tool_may_return_a_pictures_bytes(tmp_path):
    code = f"def scan(task, calls):\n    return {{'scan': {picture()!r}}}\n"
    bundle = load(tmp_path, {"tools.py": code, "toolspecs.json": [spec("scan")]})
    event = Play(bundle)("scan")
    bundle.close()
    assert event.result == {"scan": event.pictures[0].name}
    assert bundle.read_picture(event.pictures[0]) == picture()


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("../outside.png", "leads out"),
        ("link.png", "leads out"),
        ("data.csv", "cannot be shown"),
        ("metadata.json", "cannot be shown"),
        ("none.png", "is missing"),
        ("broken.png", "damaged picture"),
        ("wide.png", "8,000 pixels"),
        ("heavy.png", "limit of 3.75 MB"),
    ],
)
def test_a_file_cell_that_cannot_be_served_is_refused_with_its_row(tmp_path, cell, cause):
    (tmp_path / "outside.png").write_bytes(picture())
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "link.png").symlink_to(tmp_path / "outside.png")
    bad = {
        "broken.png": picture()[:40],
        "wide.png": picture(size=(8001, 1)),
        "heavy.png": picture() + bytes(2**22),
    }
    message = refusal(tmp_path / "b", with_photos(cell, **bad), column_types={"photo": "file"})
    assert "line 3" in message and cause in message


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        (["../a.md"], "leads out"),
        (["data.csv"], "cannot be shown"),
        (["."], "own folder"),
        (["gone.md"], "is missing"),
        (["a.md", "A.html"], "Rename it"),
    ],
)
def test_documents_that_cannot_be_served_are_refused(tmp_path, documents, cause):
    assert cause in refusal(tmp_path, {"a.md": "One.", "A.html": "Two."}, documents=documents)


@pytest.mark.parametrize(
    "changed", [{"cracked.png": picture("green")}, {"recalls.md": "Pay recalled goods."}]
)
def test_a_plan_notices_a_changed_picture_or_document(tmp_path, changed):
    files, keys = with_photos(**{"recalls.md": "Hold them."}), {"documents": ["recalls.md"]}
    hashes = [
        load(tmp_path, files | change, column_types={"photo": "file"}, **keys).files_hash
        for change in ({}, {}, changed)
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_search_leads_to_the_page_that_holds_the_passage(tmp_path):
    (tmp_path / "policies").mkdir()
    files = {
        "policies/limits.md": f"{LONG}## Cafés\n\nRecalled crêpes are held.\n",
        "policies/~$x.docx": b"lock",
    }
    play = Play(load(tmp_path, files, documents=["policies/"]))
    best = play("search_documents", query='recall CREPE "order').result["results"][0]
    assert (best["name"], best["heading"]) == ("limits", "Cafés") and best["page"] > 1
    assert best["text"] in play("read_document", name="limits", page=best["page"]).result["text"]


def test_a_search_finds_a_word_in_a_script_without_spaces(tmp_path):
    play = Play(load(tmp_path, {"a.md": "返金は上司が承認する。"}, documents=["a.md"]))
    assert [play("search_documents", query=query).result["total"] for query in ("承認", "認承")] == [1, 0]


def test_a_table_that_is_cut_has_its_head_on_every_page(tmp_path):
    table = "| Code | Limit |\n| --- | --- |\n" + "".join(f"| C{n} | {n} |\n" for n in range(3000))
    found = pages(Play(load(tmp_path, {"a.md": table}, documents=["a.md"])), "a")
    assert len(found) > 1 and all(page.startswith("| Code | Limit |\n| --- | --- |\n| C") for page in found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"name": "recall"}, "Did you mean 'recalls'"), ({"name": "recalls", "page": 2}, "ends at page 1")],
)
def test_a_wrong_name_or_page_gets_a_message(tmp_path, arguments, message):
    play = Play(load(tmp_path, {"recalls.md": "Hold."}, documents=["recalls.md"]))
    assert message in play("read_document", **arguments).error


def test_a_long_sop_can_be_read_in_pages(tmp_path):
    found = pages(Play(load(tmp_path, {"sop.txt": LONG})), "sop")
    assert max(map(len, found)) <= 20_000 and "".join(found) == LONG


def test_a_withheld_sop_cannot_be_read_or_searched(tmp_path):
    folder = write(tmp_path, {"a.md": "Other."}, documents=["a.md", "sop.txt"])
    play = Play(load_bundle(folder, PlanOptions(withhold_sop=True)))
    assert play("read_document", name="sop").error
    assert play("search_documents", query="orders").result["total"] == 0


def test_a_person_replies_from_a_column_that_is_no_input(tmp_path):
    bundle = load(tmp_path, with_photos(), people={"buyer": {"receipt": "reply"}})
    replies = [Play(bundle, task)("ask_buyer", topic="receipt").result["reply"] for task in (0, 1)]
    assert replies == ["Here it is", "I don't know."]
    assert "reply" not in bundle.tasks[0].input and bundle.question_tools == ("ask_buyer",)
    assert "receipt" in Play(bundle)("ask_buyer", topic="verdict").error


def test_a_person_cannot_give_the_answer_away(tmp_path):
    assert "must not see" in refusal(tmp_path, people={"buyer": {"hint": "verdict"}})


def test_replies_by_item_hold_for_their_own_task_or_for_all(tmp_path):
    (tmp_path / "tables").mkdir()
    files = {"tables/replies.csv": "task_id,Item,price\n0,X-1,12 each\n,X-1,Ask later\n"}
    bundle = load(tmp_path, files, people={"buyer": {"table": "replies", "topics": ["price"]}})
    asked = [(0, "x-1"), (1, "X-1"), (0, "X-2")]
    replies = [
        Play(bundle, task)("ask_buyer", topic="price", item=item).result["reply"] for task, item in asked
    ]
    assert replies == ["12 each", "Ask later", "I don't know."]


def test_replies_in_two_files_refuse_the_bundle(tmp_path):
    (tmp_path / "tables").mkdir()
    files = {"tables/replies.csv": "item,price\nX-1,12\n", "tables/replies_.csv": "item,price\nX-1,15\n"}
    people = {"buyer": {"table": "replies", "topics": ["price"]}}
    assert "could come from replies.csv and replies_.csv" in refusal(tmp_path, files, people=people)


def test_a_second_file_named_sop_is_pointed_out_unless_one_is_chosen(tmp_path):
    (warning,) = load(tmp_path, {"sop.md": "Pay all."}).warnings
    assert str(warning).startswith("sop.md: is not read, as the SOP is sop.txt.")
    assert load(tmp_path, sop_file="sop.md").warnings == ()


def test_a_bundle_with_two_files_named_sop_is_not_served(tmp_path, db):
    folder = write(tmp_path / "b", {"sop.md": "Pay all."})
    refused = cli("run", folder, "--agent", "majority", "--db", db, expect=2)
    assert "sop.md: is not read, as the SOP is sop.txt." in refused.stderr


@pytest.mark.parametrize("name", ["annex.docm", "annex.rst", "annex.eml"])
def test_a_document_that_cannot_be_read_is_not_passed_over(tmp_path, name):
    (tmp_path / "handbook").mkdir()
    files = {"handbook/fees.md": "Fees are $5.", f"handbook/{name}": "Gold members pay none."}
    assert f"handbook/{name}: cannot be given to agents" in refusal(tmp_path, files, documents=["handbook"])


def test_task_ids_under_another_name_in_the_replies_refuse_the_bundle(tmp_path):
    (tmp_path / "tables").mkdir()
    files = {"tables/replies.csv": "case,item,price\n0,X-1,12 each\n"}
    people = {"buyer": {"table": "replies", "topics": ["price"]}}
    assert "Name it task_id" in refusal(tmp_path, files, people=people)


def test_a_generator_gives_documents_figures_and_replies(tmp_path):
    code = f"""
        def make_documents(seed):
            return {{"sop.md": "See ![limits](f.png)", "annex.md": f"Seed {{seed}}", "f.png": {picture()!r}}}

        def make_case(rng, index):
            said = [{{"item": 7, "why": "Late"}}]
            return {{"order": "A", "amount": 1, "verdict": "ab"[index % 2], "said": said}}
    """
    files = {"cases.py": code, "data.csv": None, "sop.txt": None}
    folder = write(tmp_path, files, people={"buyer": {"table": "said", "topics": ["why"]}})
    bundle = load_bundle(folder, PlanOptions(seed=3, cases=2))
    assert bundle.read_picture(bundle.procedure.pictures[0]) == picture()
    assert pages(Play(bundle), "annex") == ["Seed 3"]
    assert Play(bundle)("ask_buyer", topic="why", item="7").result == {"reply": "Late"}
    assert "said" not in bundle.tasks[0].input


@pytest.mark.slow
def test_a_bundle_without_documents_imports_no_reader(tmp_path):
    code = "import sys, sop_bundles.loader.load as l; l.load_bundle(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code, write(tmp_path)], text=True).split()
    assert not {"PIL", "lxml", "pypdfium2", "sop_bundles.files.readers.reading"}.intersection(imported)


@pytest.mark.slow
def test_read_prints_the_text_and_reports_what_was_lost(tmp_path):
    files = {"a.html": "<p>Hold 10<sup>5</sup><img src=f.png><p hidden>Old rule", "f.png": picture()}
    folder = write(tmp_path / "b", files, documents=["a.html"])
    of_file, of_bundle = (
        cli("read", folder / "a.html"),
        cli("read", folder, "a", "--pictures", tmp_path / "p"),
    )
    (saved,) = (tmp_path / "p").iterdir()
    assert of_file.stdout == of_bundle.stdout == f"Hold 10<sup>5</sup>![]({saved.name})\n"
    assert "Old rule" in of_file.stderr and "Old rule" in of_bundle.stderr


def test_an_office_file_among_the_documents_needs_a_copy_that_can_be_read(tmp_path):
    (tmp_path / "rules").mkdir()
    files = {"rules/a.md": "One.", "rules/a.doc": "One.", "rules/a.bak": "One."}
    assert load(tmp_path, files, documents=["rules"]).warnings == ()
    assert "rules/b.doc: cannot be given" in refusal(
        tmp_path, files | {"rules/b.doc": "Two."}, documents=["rules"]
    )
