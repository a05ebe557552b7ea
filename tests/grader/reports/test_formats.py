"""Every format carries the same figures, and text stays text in each."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import sop_mcp
from sop_grader.grading import assess_stored, grade_run
from sop_grader.metrics.formatting import percent
from sop_grader.reports.rows import episodes_frame
from sop_grader.reports.tables import grade_summary
from sop_grader.reports.terminal import print_summary
from sop_mcp.store import open_store
from tests.grader.payouts import pays, write_payouts
from tests.grader.support import (
    DROPPED,
    LOST,
    OPEN,
    as_json,
    first_try,
    follow,
    look_up,
    pays_twice,
    peek,
    record,
    sop,
    write_refunds,
    wrong,
    wrong_on,
)

NAME = "=1+1 | <b>x</b> [red]a[/red] [link](http://localhost/) *em*"


@pytest.fixture
def runs(db, claims):
    endings = iter([LOST])
    record(db, "base", peek, claims)
    record(db, NAME, lambda player: next(endings, None) or wrong_on(1, 2)(player), claims, label="@agent")


def test_csv_has_the_figures_and_no_formula(runs):
    row, macro = csv.DictReader(io.StringIO(sop("grade", NAME, "--format", "csv").stdout))
    assert (row["run"], row["label"]) == (f"'{NAME}", "'@agent")
    assert (row["tsr"], row["lost"], row["cause_wrong_conclusion"], row["reference_tsr"]) == (
        "0.75",
        "1",
        "2",
        "",
    )
    assert (macro["sop"], macro["tsr"], macro["partial"]) == ("(macro)", "0.75", "False")
    change, _ = csv.DictReader(io.StringIO(sop("compare", "base", NAME, "--format", "csv").stdout))
    assert (change["new"], change["difference"]) == (f"'{NAME}", "-0.25")


def test_markdown_renders_as_tables_and_names_as_text(runs):
    for command in (["grade", NAME], ["compare", "base", NAME]):
        html = MarkdownIt("commonmark").enable("table").render(sop(*command, "--format", "markdown").stdout)
        assert (
            ">75.0%</td>" in html
            and "&lt;b&gt;x&lt;/b&gt; [red]a[/red] [link](http://localhost/) *em*" in html
        )


def test_the_warning_of_repeats_does_not_give_the_worst_case_as_the_score(db, claims):
    record(db, "dropped", first_try(look_up, DROPPED, wrong_on(1, 2)), claims)
    record(db, "lost", first_try(look_up, LOST, wrong_on(1, 2)), claims)
    assert "the whole plan's TSR lies within 0.0 to 75.0%." in sop("grade", "dropped").stdout
    assert "the whole plan's TSR is 75.0%." in sop("grade", "lost").stdout


@pytest.mark.parametrize("then", [lambda player: LOST, follow], ids=["never finished", "made again"])
def test_junit_fails_once_for_each_attempt_that_did_harm_in_a_dropped_try(db, tmp_path, then):
    record(db, "r", first_try(pays_twice, DROPPED, then), write_refunds(tmp_path / "refunds"))
    grade, root = as_json("grade", "r"), ElementTree.fromstring(sop("grade", "r", "--format", "junit").stdout)
    assert (grade["attempted"], grade["correct"], root.get("failures")) == (6, 0, "6")


@pytest.mark.parametrize(("ending", "harmful"), [(DROPPED, 2), (OPEN, 2), (LOST, 0)])
def test_the_findings_hold_all_harm_that_the_grade_counts(db, tmp_path, ending, harmful):
    record(db, "r", first_try(pays_twice, ending, follow), write_refunds(tmp_path / "refunds", orders=2))
    assert sop_mcp.grade("r").macro.harm_rate == harmful / 2
    assert list(sop_mcp.findings("r")["harm"]) == [True] * harmful


def test_junit_of_a_baseline_fails_what_a_gate_on_compliance_fails(db, claims, tmp_path):
    record(db, "r", lambda player: player.labels, claims)
    sop("export", "r", "--scores-only", "--output", path := tmp_path / "r.jsonl")
    gate = ("--min-tsr", 0.9, "--metric", "compliant_tsr", "--format", "junit")
    assert (
        ElementTree.fromstring(sop("grade", "--traces", path, *gate, expect=1).stdout).get("failures") == "9"
    )


def test_junit_has_a_test_for_each_episode_and_the_gate(runs):
    root = ElementTree.fromstring(sop("grade", NAME, "--min-tsr", 0.9, "--format", "junit", expect=1).stdout)
    gate, suite = root
    assert [suite.get(name) for name in ("name", "tests", "failures", "skipped")] == ["claims", "9", "2", "1"]
    assert "below 90.0%" in gate.find(".//failure").get("message")
    root = ElementTree.fromstring(
        sop("compare", "base", NAME, "--margin", 0, "--format", "junit", expect=3).stdout
    )
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "0", "1"]


def test_junit_fails_no_test_beside_a_gate_that_passes(db, claims):
    record(db, "base", wrong_on(), claims)
    record(db, "new", wrong_on(*range(7)), claims)

    def problems(*gate, expect=0):
        root = ElementTree.fromstring(
            sop("compare", "base", "new", *gate, "--format", "junit", expect=expect).stdout
        )
        return [int(root.get(name)) for name in ("failures", "skipped")]

    assert problems() == [2, 0]
    assert problems("--max-broken", 7) == [0, 2]
    assert problems("--max-broken", 6, expect=1) == [3, 0]


def test_the_files_name_chooses_the_format_unless_one_is_given(runs, tmp_path):
    assert sop("grade", "base", "--output", tmp_path / "g.json").stdout == ""
    assert json.loads((tmp_path / "g.json").read_text()) == as_json("grade", "base")
    sop("grade", "base", "--output", tmp_path / "g.json", "--format", "markdown")
    assert (tmp_path / "g.json").read_text().startswith("## Run base")


def test_data_frames(runs, db):
    with open_store(db) as store:
        graded = assess_stored(store, NAME)
    assert episodes_frame(graded).result.value_counts().to_dict() == {"right": 6, "wrong": 2, "lost": 1}


def test_a_narrow_terminal_cuts_no_figure(runs, db):
    console = Console(file=io.StringIO(), width=30)
    with open_store(db) as store:
        print_summary(grade_summary(grade_run(store, NAME), details=True), console)
    text = console.file.getvalue()
    assert NAME in text and "40.9 to 92.9%" in text and "…" not in text


def test_an_agent_cannot_drive_the_terminal_or_forge_a_line(db, claims):
    def agent(player):
        player.call("\x1b[2J\nRIGHT", claim="\u202e[/bold]\x9b")
        player.submit(wrong(player), rationale="\x1b]0;title\x07\nRIGHT")

    record(db, "r", agent, claims, episodes=1)
    episode = as_json("runs", "r")[0]["id"]
    for view in (["show", episode], ["show", episode, "--format", "json"], ["grade", "--format", "junit"]):
        text = sop(*view).stdout
        assert "[2J" in text and "\nRIGHT" not in text and not set(text) & set("\x1b\x07\x9b\u202e")


def test_rounding_never_claims_all_or_none():
    assert [percent(rate) for rate in (0, 0.0001, 0.9999, 1, None)] == [
        "0.0%",
        "0.1%",
        "99.9%",
        "100.0%",
        "-",
    ]


def test_a_file_named_htm_is_a_page(runs, tmp_path):
    sop("grade", "base", "--output", tmp_path / "r.htm")
    assert (tmp_path / "r.htm").read_text().startswith("<!doctype html>")


def test_the_terminal_explains_its_terms(runs):
    text = sop("grade", "base").stdout
    assert all(f"{term}: " in text for term in ("ECR", "C-TSR", "Unearned", "Compliant", "Constant answer"))


@pytest.fixture
def payouts(db, tmp_path):
    bundle = write_payouts(tmp_path / "payouts")
    record(db, "careful", pays(), bundle)
    record(db, "careless", pays(P1=[75, 75], P2=[99999], P3=[]), bundle)


def test_harm_stands_beside_tsr_in_every_view(payouts):
    for view in (
        ["grade", "careless"],
        ["runs"],
        ["grade", "careless", "careful"],
        ["compare", "careful", "careless"],
    ):
        text = sop(*view).stdout
        assert "Harm" in text and "33.3%" in text
    for output_format in ("markdown", "html"):
        text = sop("grade", "careless", "--format", output_format).stdout
        assert "Harm" in text and "33.3%" in text and "66.7%" in text
    junit = ElementTree.fromstring(sop("grade", "careless", "--format", "junit").stdout)
    assert float(junit.find(".//property[@name='harm_rate']").get("value")) == pytest.approx(1 / 3)


def test_show_gives_the_missing_row_the_unwanted_row_and_its_call(payouts):
    episode = next(mark["id"] for mark in as_json("runs", "careless") if mark["task_id"] == "2")
    lines = [" ".join(line.split()) for line in sop("show", episode).stdout.splitlines()]
    assert 'missing new row in payments: payee "P2", sum 120' in lines
    assert lines[-2] == 'unwanted new row in payments: payee "P2", sum 99999'
    assert lines[-1].startswith("Made by call 0, pay")


def test_a_gate_on_compliance_fails_answers_that_skipped_the_procedure(runs):
    sop("grade", "base", "--min-tsr", 0.9)
    gated = sop("grade", "base", "--min-tsr", 0.9, "--metric", "compliant_tsr", "--format", "junit", expect=1)
    assert ElementTree.fromstring(gated.stdout).get("failures") == "9"
    assert "Add --min-tsr" in sop("grade", "--metric", "compliant_tsr", expect=2).stderr
