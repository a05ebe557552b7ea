"""What a team hands over: several documents and a workbook, for an SOP that acts."""

import json
from pathlib import Path

import openpyxl
import pytest

from sop_bundles.loader.load import load_bundle
from sop_clients.author.options import Request
from sop_clients.author.prompts import brief
from sop_clients.author.sources import read_sources
from sop_clients.author.stage_order import STAGES
from sop_clients.author.workspace import Workspace, text_hash
from sop_clients.llm import ModelOptions
from sop_mcp.effects.compare import compare_changes
from sop_mcp.errors import SopError
from tests.bundles.documents.support import paragraph, picture, run, word
from tests.bundles.loader.support import Play
from tests.clients.author.support import ANSWERS, CASES, REFERENCE, REFINED, SCHEMA, SOURCE, Job, work
from tests.clients.model_endpoints import MODELS, Reply, model_endpoint, use_dummy_credentials

RENTAL = {"name": "rental_id", "type": "text", "description": "The rental."}
AMOUNT = {"name": "amount", "type": "number", "minimum": 0, "maximum": 900, "description": "In euros."}
STATE = {"name": "state", "type": "text", "values": ["open", "done"], "description": "Its state."}
CHARGE = {
    "name": "charge_card",
    "description": "Take money.",
    "fields": [RENTAL, AMOUNT],
    "irreversible": True,
}
CLOSE = {"name": "set_state", "description": "Mark it.", "fields": [RENTAL, STATE], "updates": "rentals"}
SHEETS = {
    "Cases": [("Rental", "Decision"), ("R-1", "charge"), ("R-2", "release")],
    "Rentals": [("rental_id", "quote", "state"), ("R-1", 50, "open"), ("R-2", 49.5, "open")],
}
OWN_SCHEMA = SCHEMA | {
    "facts": [],
    "tables": [{"name": "rentals", "sheet": "Rentals", "description": "Rentals.", "key": "rental_id"}],
    "case_sheet": {"sheet": "Cases", "columns": {"rental_id": "Rental", "decision": "Decision"}},
    "actions": [CHARGE, CLOSE],
    "decision_points": [SCHEMA["decision_points"][0] | {"uses": ["rentals.quote"], "limits": []}],
}
CHARGED = {"tool": "charge_card", "rental_id": "R-1", "amount": 50}
OWN_CASES = [
    {"row": 2, "branches": ["costly"], "actions": [CHARGED]},
    {
        "row": 3,
        "branches": ["cheap"],
        "actions": [{"tool": "set_state", "rental_id": "R-2", "state": "done"}],
    },
    {"data": {"rental_id": "R-3"}, "outcome": {"decision": "refer"}, "branches": ["unseen"], "actions": []},
]
OWN_REFERENCE = """def solve(task_input, call):
    rental = task_input["rental_id"]
    quote = call("get_rentals", rental_id=rental)["quote"]
    if quote is None:
        return {"decision": "refer"}
    if quote >= 50:
        call("charge_card", rental_id=rental, amount=quote)
        return {"decision": "charge"}
    call("set_state", rental_id=rental, state="done")
    return {"decision": "release"}
"""


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def with_workbook(job, schema=OWN_SCHEMA, cases=OWN_CASES, reference=OWN_REFERENCE, stop=None):
    book, path = openpyxl.Workbook(), job.source.with_name("desk.xlsx")
    for name, rows in SHEETS.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    file = {
        "cases": [case | {"kind": "failure", "why": "By the steps."} for case in cases],
        "records": {"rentals": [{"rental_id": "R-3", "quote": None, "state": "open"}]},
    }
    answers = {"schema": json.dumps(schema), "cases": json.dumps(file), "reference": reference}
    return job.answer_until(stop, answers=answers, workbook=path, cases=3)


def is_right(play):
    bundle = play.bundle
    return compare_changes(bundle.tables, bundle.key(play.attempt.task).changes, play.history).ok


def test_an_authored_bundle_tells_a_wrong_payment_from_the_right_one(job):
    result = with_workbook(job)
    assert (result.status, result.disagreements, result.audit.errors) == ("done", [], ())
    bundle = load_bundle(job.folder)
    (task,) = (n for n, one in enumerate(bundle.tasks) if one.input == {"rental_id": "R-1"})
    assert bundle.key(bundle.tasks[task]).labels == {"decision": "charge"}
    verdicts = []
    for amounts in ([50], [99_999], [50, 50], []):
        play = Play(bundle, task)
        assert all(play("charge_card", rental_id="R-1", amount=amount).returned for amount in amounts)
        verdicts.append(is_right(play))
    assert verdicts == [True, False, False, False]


def test_a_reference_that_acts_otherwise_is_a_disagreement(job):
    result = with_workbook(job, reference=OWN_REFERENCE.replace("amount=quote", "amount=quote + 1"))
    (one,) = result.disagreements
    assert [change.partition(":")[0] for change in one.changes] == ["missing", "unwanted"]


def test_the_reference_brief_has_the_records_but_no_answers(job):
    text = Path(with_workbook(job, stop="reference").brief).read_text(encoding="utf-8")
    assert "charge_card(rental_id, amount)" in text and '["R-2", 49.5, "open"]' in text
    assert '"R-1", "charge"' not in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cases": OWN_CASES[1:]}, "have no case: 2"),
        ({"cases": [OWN_CASES[0] | {"outcome": {"decision": "refer"}}, *OWN_CASES[1:]]}, "in the workbook"),
        ({"cases": [OWN_CASES[0] | {"actions": None}, *OWN_CASES[1:]]}, "actions is missing"),
        (
            {"cases": [OWN_CASES[0] | {"actions": [CHARGED | {"amount": "50"}]}, *OWN_CASES[1:]]},
            "not of type",
        ),
        ({"schema": OWN_SCHEMA | {"actions": [CLOSE | {"updates": "bikes"}]}}, "not a table with a key"),
        (
            {
                "schema": OWN_SCHEMA
                | {"tables": [*OWN_SCHEMA["tables"], {"name": "a", "sheet": "Cases", "description": "All."}]}
            },
            "holds the cases and their answers",
        ),
    ],
)
def test_a_stage_that_misuses_the_workbook_is_refused(job, change, message):
    with pytest.raises(SopError, match=message):
        with_workbook(job, **change)


def test_actions_need_no_workbook(job):
    def acting(case):
        paid = {
            "tool": "charge_card",
            "rental_id": case["data"]["rental_id"],
            "amount": case["data"]["quote"],
        }
        return case | {"actions": [paid] * (case["outcome"]["decision"] == "charge")}

    answers = {
        "schema": json.dumps(SCHEMA | {"actions": [CHARGE]}),
        "cases": json.dumps({"cases": list(map(acting, CASES["cases"]))}),
        "reference": REFERENCE,  # which takes no action
    }
    assert [one.case for one in job.answer_until(answers=answers).disagreements] == [3, 4]
    assert "## Actions" in brief(STAGES["cases"], work(**answers))


def test_every_document_is_served_with_its_pictures(job):
    annex = job.source.with_name("Annex 1.docx")
    annex.write_bytes(
        word(
            paragraph("Bells", '<w:r><w:drawing><a:blip r:embed="image"/></w:drawing></w:r>'), image=picture()
        )
    )
    job.answer_until("schema", documents=[annex])
    assert job.answer_until().status == "done", "the job remembers its documents"
    play = Play(load_bundle(job.folder))
    event = play("read_document", name="Annex 1")
    assert (
        event.result["text"].startswith("Bells") and play.bundle.read_picture(event.pictures[0]) == picture()
    )


def test_a_changed_document_makes_the_stages_stale(job):
    annex = job.source.with_name("annex.md")
    annex.write_text("Bells are free.", encoding="utf-8")
    job.answer_until("cases", documents=[annex])
    annex.write_text("Bells cost 5.", encoding="utf-8")
    result = job.run(documents=[annex])
    assert result.stages["schema"] == "stale" and "cost 5" in Path(result.brief).read_text(encoding="utf-8")


def test_a_refined_sop_may_not_drop_a_picture(job):
    job.source.with_name("f.png").write_bytes(picture())
    job.source.write_text(f"{SOURCE}\n![Parts](f.png)\n", encoding="utf-8")
    with pytest.raises(SopError, match="Keep the author's pictures"):
        job.answer_until(answers={"sop": REFINED})


@pytest.mark.slow
def test_a_model_is_sent_the_pictures(job, monkeypatch):
    use_dummy_credentials(monkeypatch)
    job.source.with_name("f.png").write_bytes(picture())
    job.source.write_text(f"{SOURCE}\n![Parts](f.png)\n", encoding="utf-8")
    with model_endpoint(lambda request: Reply(ANSWERS["schema"])) as endpoint:
        job.run(model=MODELS["openai"], model_options=ModelOptions(base_url=endpoint.base_url()))
    assert "data:image/png;base64," in json.dumps(endpoint.requests[0].body)


def test_a_job_begun_with_an_earlier_reading_of_a_word_file_still_finishes(job):
    job.answer_until("cases")
    space = Workspace(job.folder)
    space.job.reader = None  # as the first version left it
    space.save()
    sop = job.source.with_suffix(".docx")
    sop.write_bytes(word("".join(paragraph(run(line, "<w:b/>")) for line in SOURCE.splitlines())))
    assert job.answer_until(sop=sop).status == "done"
    assert Workspace(job.folder).job.source == text_hash(SOURCE) and "--redo draft" in "".join(job.told)
    assert job.run(sop=sop, redo=["draft"]).stages["schema"] == "stale"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"", "has no text"),
        ("a.docx", b"plain", "a.docx is no .docx file"),
        ("a.md", b" \n\n", "has no text"),
        ("a.md", b"# To do", "too short"),
        ("a.xlsx", b"PK", "--workbook"),
        ("a.txt", None, "not a file"),
    ],
)
def test_an_unusable_sop_gets_a_clear_error(job, name, content, message):
    if content is not None:
        job.source.with_name(name).write_bytes(content)
    with pytest.raises(SopError, match=message):
        job.run(sop=job.source.with_name(name))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_as_editors_save_it(job, encoding):
    job.source.write_bytes(f"Café\n{SOURCE}".replace("\n", "\r\n").encode(encoding))
    job.run()
    assert job.path("draft").read_text(encoding="utf-8") == f"Café\n{SOURCE}"


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ([["E", "Ann", None, 5]], []),
        ([["Total", None, None, 20]], []),
        ([["E", "Ann", "5/9/2026", 5]], ["'5/9/2026', and no cell shows whether the day or the month"]),
        ([["E", "Ann", "5/9/2026", 5], ["F", "Ann", "5/19/2026", 5]], []),
        ([[], ["Prices are without tax"]], []),
    ],
)
def test_what_is_in_doubt_in_a_workbook_is_reported(tmp_path, last, expected):
    book, warnings = openpyxl.Workbook(), []
    for row in [["id", "name", "day", "fee"], *([key, "Ann", "2026-05-09", 5] for key in "ABCD"), *last]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    read_sources(Request(workbook=tmp_path / "a.xlsx"), warnings.append)
    assert all(part in warning for part, warning in zip(expected, warnings, strict=True))


def test_a_damaged_workbook_gets_its_cause(job):
    job.source.with_name("a.xlsx").write_bytes(b"PK\3\4 cut")
    with pytest.raises(SopError, match=r"a\.xlsx.*damaged"):
        job.run(workbook=job.source.with_name("a.xlsx"))
