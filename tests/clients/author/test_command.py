"""The real command, against a scripted model and on a terminal, and the example that it made."""

import json
import os
import shutil
import subprocess

import pytest

from tests.clients.author.support import ANSWERS, QUESTION, REFERENCE, Job, stage_of
from tests.clients.model_endpoints import MODELS, Reply, model_endpoint, use_dummy_credentials
from tests.support import ROOT, SOP_MCP, cli, need_path

EXAMPLE = ROOT / "examples" / "irrigation_orders"
pytestmark = pytest.mark.slow


def reference_grade(folder):
    return json.loads(cli("run", folder, "--agent", "reference", "--format", "json").stdout)["sops"][
        folder.name
    ]


def test_an_sop_goes_through_every_stage_with_a_repair_and_an_edit_and_is_graded(tmp_path, monkeypatch):
    use_dummy_credentials(monkeypatch)
    job, asked = Job(tmp_path), []

    def script(request):
        asked.append(stage_of(request))
        if asked == ["schema"]:
            return Reply(ANSWERS["schema"].replace('"field": "quote"', '"field": "qoute"'))
        answer = ANSWERS[asked[-1]]
        return Reply(answer if asked[-1] == "sop" else f"Here it is:\n```\n{answer}```\nDone.")

    with model_endpoint(script) as endpoint:
        command = ["author", job.folder, "--model", MODELS["openai"], "--base-url", endpoint.base_url()]
        first = cli(
            *command, "--sop", job.source, "--context", "A rental shop.", "--cases", 6, "--yes", input=""
        )
        assert asked == ["schema", "schema", "sop", "cases", "apis", "toolspecs", "tools"]
        assert "not 'qoute'" in endpoint.requests[1].texts[0]
        assert "def get_quote" in first.stderr and "--approve tools" in first.stdout
        assert not (job.folder / "tools.py").exists()

        job.edit("sop", "A1:", "A1: Yes, it does.")
        del asked[:]
        second = cli(*command, "--approve", "sop", "--yes", "--trust-code", input="")
        assert asked == ["cases", "apis", "toolspecs", "tools", "reference"]
        assert f"{QUESTION}\n\n**Answer:** Yes, it does." in endpoint.requests[-1].texts[0]
        assert "The bundle is ready" in second.stdout

    assert "Yes, it does." in (job.folder / "sop.md").read_text(encoding="utf-8")
    assert f"model-labelled by {MODELS['openai']}" in job.metadata["provenance"]
    record = job.metadata["authoring"]
    assert record["unreviewed_stages"] == ["schema", "cases", "apis", "toolspecs", "tools", "reference"]
    assert [name for name, stage in record["stages"].items() if stage["edited"]] == ["sop"]
    grade = reference_grade(job.folder)
    assert (grade["planned"], grade["tsr"]) == (6, 1)


def test_an_unattended_run_says_what_was_accepted_what_is_open_and_who_must_not_see_the_cases(tmp_path):
    job = Job(tmp_path)
    command = ["author", job.folder, "--sop", job.source, "--cases", 6, "--yes"]
    first = cli(*command, input="").stdout
    assert "hand over only 6-reference.brief.md" in first
    assert "Questions" not in first and "unreviewed" not in first

    job.answer("schema", ANSWERS["schema"])
    job.answer("sop", ANSWERS["sop"])
    second = cli(*command, input="")
    assert f"Accepted the answer for the refined SOP. It is now {job.path('sop')}." in second.stderr
    assert "(unreviewed: valid, and passed by --yes" in second.stdout
    assert f"{job.path('sop')}: 1 open, 0 answered" in second.stdout
    assert QUESTION in second.stdout and 'write after its "A1:"' in second.stdout

    job.edit("sop", "A1:", "A1: Yes.")
    job.answer_until("reference", context=None)
    last = cli(*command, input="")
    assert "0 open, 1 answered" in last.stdout and "To answer" not in last.stdout
    assert "Hand over only this brief" in last.stdout and "Accepted" not in last.stderr


def test_on_a_terminal_code_is_shown_inert_and_a_disagreement_fails_the_check(tmp_path):
    pty = pytest.importorskip("pty")
    job = Job(tmp_path)
    job.answer_until("reference")
    job.answer("reference", REFERENCE.replace(">= 50", "> 50") + "# \x1b[2K hidden\n")
    ours, theirs = pty.openpty()
    try:
        os.write(ours, b"y\n")
        done = subprocess.run(
            [*SOP_MCP, "author", job.folder], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True
        )
        shown = os.read(ours, 65536).decode()
    finally:
        os.close(ours)
        os.close(theirs)
    assert "\\x1b[2K hidden" in shown and "Run this code" in shown
    assert done.returncode == 1
    assert "#3 (task" in done.stdout and "Reasoning 3." in done.stdout
    assert "reference" not in job.metadata["authoring"]["unreviewed_stages"]


def test_the_example_is_what_its_stages_make_and_its_reference_is_always_right(tmp_path):
    need_path(EXAMPLE / "metadata.json", "make it from examples/irrigation_orders.md with sop-mcp author")
    copy = shutil.copytree(EXAMPLE, tmp_path / EXAMPLE.name)
    result = json.loads(cli("author", copy, "--sop", f"{EXAMPLE}.md", "--format", "json").stdout)
    assert (result["status"], result["disagreements"]) == ("done", [])
    for path in EXAMPLE.glob("*.*"):
        assert (copy / path.name).read_text(encoding="utf-8") == path.read_text(encoding="utf-8")
    metadata = json.loads((EXAMPLE / "metadata.json").read_text(encoding="utf-8"))
    assert metadata["provenance"].startswith("Model-written") and metadata["authoring"]["labelled_by"]
    assert "No person wrote, edited or reviewed" in metadata["provenance"]
    assert metadata["authoring"]["unreviewed_stages"] == list(metadata["authoring"]["stages"])
    cli("check", EXAMPLE)
    grade = reference_grade(EXAMPLE)
    assert grade["planned"] >= 30 and grade["tsr"] == 1
