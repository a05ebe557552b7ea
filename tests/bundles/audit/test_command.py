import json

import pytest

from sop_bundles.audit import Kind, audit_bundle
from sop_bundles.catalog import builtin_sources
from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions
from tests.bundles.audit.support import audit, loans, spec, summary, write
from tests.support import ROOT, cli, sop_bench


def test_an_error_exits_with_1_and_the_json_holds_the_evidence(tmp_path):
    folder = write(tmp_path, loans(hint=lambda row: row["outcome"]))
    report = json.loads(cli("check", folder, "--format", "json", expect=1).stdout)["sops"]["loans"]
    (finding,) = report["findings"]
    assert (finding["kind"], finding["severity"], finding["column"]) == ("leak", "error", "hint")
    assert "hint" in finding["message"]
    assert "40 of 40" in finding["evidence"]
    assert "input_columns" in finding["remedy"]
    assert (report["tasks"], report["tasks_run"], report["unexercised"]) == (40, 40, {})


def test_warnings_exit_with_0_and_a_bundles_text_cannot_steer_the_terminal(tmp_path):
    code = "print('noise')\ndef stubborn(task, calls, loan_id): raise ToolError('\\x1b[2J[red]No.')"
    write(tmp_path, specs=[spec("stubborn")], code=code)
    output = cli("check", "all", "--bundles", tmp_path).stdout
    assert output.startswith("loans: 0 errors, 1 warning (ran 40 of 40 tasks)\n  warning: tool_error\n")
    assert "Tools that could not be exercised:\n    stubborn: Every call failed: \\x1b[2J[red]No." in output
    assert "\x1b" not in output
    assert "noise" not in output


def test_a_bundle_that_does_not_load_exits_with_2(tmp_path):
    done = cli("check", write(tmp_path, output_columns=["verdict"]), expect=2)
    assert "verdict" in done.stderr
    assert done.stdout == ""


def test_original_audits_the_folders_own_code_where_an_overlay_would_hide_it(tmp_path):
    folder = tmp_path / "content_flagging"
    folder.mkdir()
    for file in (sop_bench() / folder.name).iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    (folder / "tools.py").write_text(
        "import random\nclass OurManager:\n"
        "    def calculateBotProbabilityIndex(self, **arguments): return random.random()\n"
        "    def determineFinalDecision(self, **arguments): pass\n",
        encoding="utf-8",
    )
    done = cli("check", folder, "--original", "--max-tasks", 10, "--format", "json", expect=1)
    report = json.loads(done.stdout)["sops"]["content_flagging"]
    assert report["origin"] == "original"
    assert {(found["kind"], found["tool"] or found["column"]) for found in report["findings"]} >= {
        ("leak", "final_decision"),
        ("nondeterministic", "calculateBotProbabilityIndex"),
        ("stub", "determineFinalDecision"),
        ("unimplemented", "calculate_user_trust_score"),
    }
    on_tools = {found for found in summary(audit(folder)) if found[0] != "leak"}
    assert on_tools == {("answer_tool", "warning", "determineFinalDecision")}


@pytest.mark.parametrize("source", builtin_sources(), ids=lambda source: source.name)
def test_a_built_in_bundle_is_clean_and_all_its_tools_are_exercised(source):
    result = audit_bundle(load_bundle(source))
    assert (result.findings, result.unexercised) == ((), {})


@pytest.mark.parametrize("source", builtin_sources(), ids=lambda source: source.name)
@pytest.mark.parametrize("cases", [2, 5, 12])
def test_chance_in_a_small_sample_is_no_finding(source, cases):
    result = audit_bundle(load_bundle(source, PlanOptions(cases=cases)))
    assert (result.findings, result.small_sample) == ((), True)


def test_a_leak_needs_more_tasks_in_a_sample_than_in_a_whole_table_and_the_report_says_so(tmp_path):
    leak = {("leak", "error", "hint")}
    assert summary(audit(write(tmp_path, loans(12, hint=lambda row: row["outcome"])))) == leak
    folder = write(tmp_path, loans(120, hint=lambda row: row["outcome"]))
    assert summary(audit(folder, max_tasks=60)) == leak
    assert "can hide leaks" in cli("check", folder, "--max-tasks", 12, expect=1).stdout


def test_the_docs_describe_every_kind():
    page = (ROOT / "docs" / "reference" / "check.md").read_text(encoding="utf-8")
    assert [kind for kind in Kind if f"| `{kind}` |" not in page] == []
