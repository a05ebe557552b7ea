"""Approval, staleness, resuming and keeping edits, through the brief-and-answer path and a scripted model."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.loader.load import load_bundle
from sop_clients.author import Approvals, Request, author
from sop_clients.author.build_bundle import assemble
from sop_clients.author.prompts import brief
from sop_clients.author.stage_order import STAGES
from sop_clients.author.workspace import Workspace, alone_in
from sop_clients.llm import ModelOptions
from sop_mcp.errors import SopError
from tests.clients.author.support import (
    ANSWERS,
    APIS,
    CASES,
    QUESTION,
    REFERENCE,
    SCHEMA,
    SOURCE,
    UNATTENDED,
    Job,
    stage_of,
    work,
)
from tests.clients.model_endpoints import MODELS, Failure, Reply, model_endpoint, use_dummy_credentials

YES = Approvals(yes=True)
LOOKUPS = {"apis": json.dumps({"tools": [tool | {"implementation": "lookup"} for tool in APIS["tools"]]})}


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def ask(job, script, monkeypatch, approvals=YES, **request):
    use_dummy_credentials(monkeypatch)
    with model_endpoint(script) as endpoint:
        options = ModelOptions(base_url=endpoint.base_url(), retries=0)
        return job.run(approvals, model=MODELS["openai"], model_options=options, **request)


def test_each_stage_waits_for_approval_before_the_next_is_briefed(job):
    result = job.answer_until(approvals=Approvals())
    assert (result.status, result.stage) == ("needs_approval", "schema")
    assert not job.path("sop").with_name("2-sop.brief.md").exists()
    result = job.run(Approvals(stages=["schema"]))
    assert SOURCE in Path(result.brief).read_text(encoding="utf-8")
    job.answer("sop", ANSWERS["sop"])
    assert job.run(Approvals(stages=["sop"])).status == "needs_approval", "nobody can have read it yet"
    assert "-Stop here.\n+Submit it and stop." in job.told[-1] and "include tax?" in job.told[-1]


def test_code_runs_only_once_that_very_text_is_approved(job, tmp_path):
    mark = tmp_path / "ran"
    code = f"import json\njson.codecs.open({str(mark)!r}, 'w').close()\n{REFERENCE}"
    job.answer_until("reference", answers=LOOKUPS)
    job.answer("reference", code)
    approve = Approvals(stages=["reference"], yes=True)
    assert job.run(approve).status == "needs_approval"
    assert code.strip() in job.told[-1]
    job.edit("reference", ">= 50", ">= 50.0")
    assert job.run(approve).status == "needs_approval"
    assert job.run(YES).status == "needs_approval"
    assert not mark.exists() and not (job.folder / "reference.py").exists()
    assert job.run(approve).status == "done" and mark.exists()
    assert not (job.folder / "tools.py").exists() and len(job.metadata["lookups"]) == 3

    mark.unlink()
    job.edit("reference", ">= 50.0", ">= 50")
    assert job.run(YES).status == "needs_approval" and not mark.exists()


def test_an_edit_made_while_the_question_is_open_is_asked_about_again(job):
    answers = [True, False]

    def decide(question):
        if answers[0]:
            job.edit("tools", "no such", "no")
        return answers.pop(0)

    job.approves = decide
    result = job.answer_until(approvals=YES)
    assert (result.status, result.stage, answers) == ("needs_approval", "tools", [])


def test_an_edit_makes_later_stages_stale_and_keep_takes_them_as_they_are(job):
    job.answer_until("reference")
    job.edit("cases", "Reasoning 1.", "My own reasoning.")
    result = job.run()
    assert [result.stages[name] for name in ("sop", "cases", "apis", "toolspecs", "tools")] == [
        "unreviewed", "to review", "stale", "stale", "stale",
    ]  # fmt: skip
    assert job.run(Approvals(stages=["cases"])).stage == "apis"
    result = job.run(Approvals(keep=True))
    assert result.stage == "reference" and "stale" not in result.stages.values()


@pytest.mark.slow
def test_a_stale_stage_with_an_edit_is_never_written_over(job, monkeypatch):
    job.answer_until("apis")
    job.edit("cases", "Reasoning 1.", "My own reasoning.")
    job.run(YES)
    job.edit("schema", "The rental.", "The rental's number.")
    asked = []

    def script(request):
        asked.append(stage_of(request))
        return Reply(ANSWERS[asked[-1]])

    ask(job, script, monkeypatch)
    assert asked == ["sop", "apis", "toolspecs", "tools"]
    job.edit("schema", '"maximum": 900', '"maximum": 100')
    with pytest.raises(SopError, match=r"(?s)earlier stage has changed.*outside the range.*--redo cases"):
        ask(job, script, monkeypatch)
    assert "My own reasoning." in job.path("cases").read_text(encoding="utf-8")
    assert job.run(redo=["cases"]).stage == "cases"
    assert "My own" in (job.folder / "authoring/earlier/v1-3-cases.json").read_text(encoding="utf-8")


def test_a_file_that_is_written_while_the_model_works_wins(job, monkeypatch):
    mine = ANSWERS["schema"].replace("The rental.", "Mine.")

    def script(request):
        job.path("schema").write_text(mine, encoding="utf-8")
        return Reply(ANSWERS["schema"])

    assert ask(job, script, monkeypatch, Approvals()).stage == "schema"
    assert job.path("schema").read_text(encoding="utf-8") == mine


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        (Reply("I would rather not."), "no valid answer for the test cases in 3 tries", 3),
        (Reply(ANSWERS["cases"], truncated=True), "--max-tokens", 3),
        (Failure(401), "key was refused", 1),
    ],
)
def test_a_model_that_fails_costs_only_its_stage(job, monkeypatch, reply, message, tries):
    asked = []

    def script(request):
        asked.append(stage_of(request))
        return reply if asked[-1] == "cases" else Reply(ANSWERS[asked[-1]])

    with pytest.raises(SopError, match=message):
        ask(job, script, monkeypatch, repairs=2)
    assert asked == ["schema", "sop", *["cases"] * tries]
    assert job.run().stage == "cases"


def test_an_invalid_answer_stays_to_be_corrected_and_an_outdated_one_is_set_aside(job):
    job.answer_until("cases")
    job.answer("cases", json.dumps({"cases": CASES["cases"][:4]}))
    with pytest.raises(SopError, match=r"(?s)3-cases.answer.json is not valid.*branch cheap"):
        job.run()
    job.answer("cases", ANSWERS["cases"])
    job.edit("sop", "A1:", "A1: No.")
    assert job.run(YES).stage == "cases" and not job.path("cases").exists()
    assert (job.folder / "authoring/earlier/v1-3-cases.answer.json").exists()


@pytest.mark.slow
def test_a_job_resumes_from_an_interruption_at_any_write(tmp_path, monkeypatch):
    replace, left = Path.replace, [0]

    def interrupted(self, target):
        left[0] -= 1
        if left[0] == 0:
            raise KeyboardInterrupt
        return replace(self, target)

    def finish(name, writes):
        (tmp_path / name).mkdir()
        job, left[0] = Job(tmp_path / name), writes
        try:
            job.answer_until(answers=LOOKUPS, answered_by="a model")
        except KeyboardInterrupt:
            job.answer_until(answers=LOOKUPS, answered_by="a model")
        return {path.name: path.read_bytes() for path in job.folder.glob("*.*")}

    monkeypatch.setattr(Path, "replace", interrupted)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    whole = finish("whole", 0)
    writes = -left[0]
    assert len(whole) == 5 and writes > 30
    for count in range(1, writes + 1):
        assert finish(str(count), count) == whole


def test_an_edit_to_the_finished_bundle_is_not_replaced(job):
    job.answer_until(answers=LOOKUPS)
    assert "no model was named" in job.metadata["provenance"]
    (job.folder / "sop.md").write_text("Mine.", encoding="utf-8")
    with pytest.raises(SopError, match=r"sop\.md in .* did not come from the stages"):
        job.run()
    assert (job.folder / "sop.md").read_text(encoding="utf-8") == "Mine."


def test_questions_are_reported_before_their_stage_has_passed(job):
    job.answer_until("sop")
    job.answer("sop", ANSWERS["sop"])
    result = job.run()
    assert (result.status, result.open_questions) == ("needs_approval", [QUESTION])
    job.edit("sop", "A1:", "A1: Yes.")
    result = job.run()
    assert (result.open_questions, result.answered_questions) == ([], [QUESTION])


def test_what_the_user_adds_to_the_provenance_is_remembered_and_makes_nothing_stale(job):
    job.answer_until(answers=LOOKUPS)
    plain = job.metadata["provenance"]
    assert job.run(provenance="A model wrote the SOP.").status == job.run().status == "done"
    assert job.metadata["provenance"] == f"{plain} A model wrote the SOP."


def test_a_disputed_case_is_listed_and_stays_in_the_bundle(job):
    wrong = REFERENCE.replace('return {"decision": "refer"}', "return 1 / 0").replace(">= 50", "> 50")
    result = job.answer_until(answers=LOOKUPS | {"reference": wrong})
    assert [one.case for one in result.disagreements] == [1, 2, 3]
    assert "ZeroDivisionError" in result.disagreements[0].error
    assert result.disagreements[2].reference == {"decision": "release"}
    assert result.audit.errors and len(load_bundle(job.folder).tasks) == 6


def test_a_title_is_drafted_first(job):
    result = job.run(sop=None, title="Bicycle returns")
    assert result.stage == "draft" and "Bicycle returns" in Path(result.brief).read_text(encoding="utf-8")
    assert job.answer_until(sop=None, answers=LOOKUPS).status == "done"
    assert "draft" in job.metadata["authoring"]["unreviewed_stages"]
    assert "from a title" in job.metadata["provenance"]


def test_a_new_document_replaces_the_source_unless_that_was_edited(job):
    job.answer_until("sop")
    job.source.write_text(SOURCE + "5. Say goodbye.\n", encoding="utf-8")
    assert job.run().stages["schema"] == "stale"
    job.edit("draft", "goodbye", "farewell")
    assert job.run().stage == "schema"
    job.source.write_text(SOURCE, encoding="utf-8")
    with pytest.raises(SopError, match="has been edited"):
        job.run()


def test_a_job_that_cannot_start_or_go_on_says_why(job):
    for request, message in [(Request(), "no job in"), (Request(title="T"), "needs --context")]:
        with pytest.raises(SopError, match=message):
            author(job.folder, request, UNATTENDED, job)
    assert not job.folder.exists()
    job.folder.mkdir()
    (job.folder / "cases.py").touch()
    with pytest.raises(SopError, match=r"cases\.py is in the way"):
        job.run()
    (job.folder / "cases.py").unlink()
    job.answer_until("sop")
    with alone_in(job.folder), pytest.raises(SopError, match="Another"):
        job.run()
    (job.folder / "authoring/job.json").write_text("{", encoding="utf-8")
    with pytest.raises(SopError, match="is damaged"):
        job.run()
    (job.folder / "authoring/job.json").unlink()
    assert job.run(YES).stage == "sop"


@pytest.mark.parametrize("stage", ["apis", "toolspecs", "tools", "reference"])
def test_no_later_brief_depends_on_the_labels(stage):
    cases = CASES["cases"]
    swapped = [
        case | {"outcome": other["outcome"], "why": "Other."}
        for case, other in zip(cases, cases[::-1], strict=True)
    ]
    text = brief(STAGES[stage], work())
    assert text == brief(STAGES[stage], work(cases=json.dumps({"cases": swapped[::-1]})))
    assert "costly" not in text
    assert (cases[0]["data"]["rental_id"] in text) == (stage != "reference")


_AWKWARD = st.sampled_from(
    ["=1+1", "+44 20", "-", "@x", "007", "None", "1,5", 'a "b", c', "a\nb", "[1]", "é"]
)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(_AWKWARD, st.none() | st.floats(-1e9, 1e9), st.lists(_AWKWARD)), min_size=6, max_size=6
    )
)
@pytest.mark.slow
def test_values_reach_the_bundle_unchanged_and_no_cell_is_a_formula(tmp_path_factory, rows):
    extra = [
        {"name": "note", "type": "text", "description": "N."},
        {
            "name": "sum",
            "type": "number",
            "minimum": -1e9,
            "maximum": 1e9,
            "nullable": True,
            "description": "S.",
        },
        {"name": "tags", "type": "list", "description": "T."},
    ]
    cases = [
        case | {"data": case["data"] | dict(zip(("note", "sum", "tags"), row, strict=True))}
        for case, row in zip(CASES["cases"], rows, strict=True)
    ]
    made = work(
        schema=json.dumps(SCHEMA | {"inputs": SCHEMA["inputs"] + extra}), cases=json.dumps({"cases": cases})
    )
    space = Workspace(tmp_path_factory.mktemp("table"))
    space.progress("cases")
    assemble(made, space)
    tasks = load_bundle(space.bundle).tasks_by_id
    for case in made.cases:
        assert (case.data | case.outcome).items() <= tasks[case.task_id].row.items()
    table = (space.bundle / "data.csv").read_text(encoding="utf-8")
    assert not any(f',"{start}' in table for start in ("=", "+", "@", '-"'))
