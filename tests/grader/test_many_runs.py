"""Several runs in one table."""

import csv
import io
import re

import pytest
from markdown_it import MarkdownIt

from sop_grader.reports.plots import axis
from sop_grader.reports.printing import report_runs
from sop_mcp.records import AgentReport
from sop_mcp.store import open_store
from tests.grader.gates.support import harms
from tests.grader.payouts import write_payouts
from tests.grader.support import VERDICTS, as_json, peek, record, sop, write_claims, write_refunds, wrong_on


def priced(agent, dollars):
    def paying(player):
        player.store.attach_report(player.episode.id, AgentReport(cost_usd=dollars, input_tokens=900))
        return agent(player)

    return paying


@pytest.fixture
def models(db, tmp_path):
    claims = write_claims(tmp_path / "claims", VERDICTS * 5)
    record(db, "small", priced(wrong_on(*range(12)), 0.001), claims, label="=small")
    record(db, "large", priced(wrong_on(), 0.2), claims, label="large")
    record(db, "medium", priced(wrong_on(3), 0.02), claims, label="medium")
    return "small", "large", "medium"


def test_every_format_has_each_runs_figures(models):
    lines = [
        line.split() for line in sop("grade", *models).stdout.splitlines() if "$" in line and "%  " in line
    ]
    assert [(line[0], line[3], line[-3]) for line in lines] == [
        ("large", "100.0%", "$0.200"),
        ("medium", "97.5%", "$0.0200"),
        ("=small", "70.0%", "$0.00100"),
    ]
    assert as_json("grade", *models) == [as_json("grade", run) for run in models]
    rows = list(csv.DictReader(io.StringIO(sop("grade", *models, "--format", "csv").stdout)))
    assert [(row["label"], row["tsr"]) for row in rows[::2]] == [
        ("'=small", "0.7"),
        ("large", "1.0"),
        ("medium", "0.975"),
    ]
    markdown = (
        MarkdownIt("commonmark").enable("table").render(sop("grade", *models, "--format", "markdown").stdout)
    )
    for html in (markdown, sop("grade", *models, "--format", "html").stdout):
        assert ">97.5%</td>" in html and ">$0.0200</td>" in html


def test_the_cheapest_run_must_be_shown_to_be_within_the_margin(models):
    assert "No run that costs less" in sop("grade", *models).stdout  # 2.5 points behind, but on only 40 tasks
    assert "points of it is medium: 97.5% at $0.0200" in sop("grade", *models, "--margin", 0.15).stdout
    assert "points of it is =small" in sop("grade", *models, "--margin", 0.5).stdout


def test_an_unknown_price_is_not_taken_for_the_lowest(db, models, tmp_path):
    record(db, "free", wrong_on(5), tmp_path / "claims", label="free")
    text = sop("grade", *models, "free", "--margin", 0.15).stdout
    assert "of it is medium" in text and "unknown cost: free" in text


def test_a_partial_run_is_never_the_best(db, claims):
    record(db, "begun", peek, claims, episodes=1)
    record(db, "a", wrong_on(1), claims)
    record(db, "b", wrong_on(1, 2), claims)
    assert "The highest TSR is that of a," in sop("grade", "begun", "a", "b").stdout


@pytest.mark.parametrize(
    "change", [{"max_tasks": 4}, {"faults": 0.2}, {"withhold_sop": True}, "label", "text"]
)
def test_runs_on_other_tasks_or_terms_are_not_ranked_together(db, claims, change):
    record(db, "a", wrong_on(1), claims)
    if change == "label":
        write_claims(claims, ("reject", *VERDICTS[1:]), rules=VERDICTS)
    elif change == "text":
        (claims / "sop.txt").write_text("Another text.", encoding="utf-8")
    record(db, "b", peek, claims, **change if isinstance(change, dict) else {})
    text = sop("grade", "a", "b").stdout
    assert "(set 2)" in text and "Only runs under one heading" in text and "highest TSR" not in text
    rows = csv.DictReader(io.StringIO(sop("grade", "a", "b", "--format", "csv").stdout))
    assert [row["task_set"] for row in rows] == ["1", "1", "2", "2"]


def test_another_order_more_trials_or_a_hidden_column_are_the_same_tasks(db, claims):
    record(db, "a", wrong_on(1), claims)
    head, *rows = (claims / "test_set.csv").read_text().splitlines()
    (claims / "test_set.csv").write_text("\n".join([f"{head},checked_by", *(f"{row},me" for row in rows)]))
    record(db, "b", peek, claims, seed=3, trials=2)
    assert "The highest TSR is that of b" in sop("grade", "a", "b").stdout


def test_a_shared_sop_is_ranked_though_the_averages_are_not(db, claims, tmp_path):
    record(db, "one", peek, claims)
    record(db, "two", wrong_on(1), claims, write_claims(tmp_path / "others"))
    assert re.search(
        r"claims, 8 tasks\none .*\ntwo .*\nothers, 8 tasks\ntwo .*\nMacro.*\ntwo",
        sop("grade", "two", "one").stdout,
    )


def test_one_run_below_the_gate_fails_all(models):
    assert "FAIL: =small" in sop("grade", *models, "--min-tsr", 0.9, expect=1).stdout


def test_several_runs_end_with_one_table(db, models, capsys):
    with open_store(db) as store:
        grades = report_runs(store, models)
    assert [grade.run for grade in grades] == list(models) and capsys.readouterr().out.count(
        "95% interval"
    ) == 1


@pytest.mark.parametrize(
    "values", [[0.0], [3.0, 3.0], [0.0, 0.013], [0.001, 0.2], [12.0, 7000.0], [5.0, 1e9]]
)
def test_an_axis_takes_in_every_value(values):
    assert all(-1e-9 <= axis(values).at(value) <= 1 + 1e-9 for value in values)


QUEUE = """
def make_case(rng, index, size):
    actions = [{"tool": "pay", "payee": f"P{n}", "sum": n + 1} for n in range(size)]
    return {"claim": f"Q{index}", "amount": size, "expected_actions": actions}
"""


def test_runs_at_several_sizes_make_a_curve_and_no_ranking(db, tmp_path):
    def tires(player):
        for n in range(player.input["amount"]):
            player.insist("pay", payee=f"P{n}", sum=n + 1 if n < 3 else 0)
        return {}

    bundle = write_payouts(tmp_path / "queue")
    for table in bundle.glob("*.csv"):
        table.unlink()
    (bundle / "cases.py").write_text(QUEUE, encoding="utf-8")
    for size in (12, 2):
        record(db, f"s{size}", tires, bundle, label="tires", size=size, cases=2)
    text = sop("grade", "s12", "s2").stdout
    rows = [line.split() for line in text.split("queue, tires\n")[1].splitlines()[:2]]
    assert [(row[0], row[2], *row[-3:]) for row in rows] == [
        ("2", "100.0%", "100.0%", "0.0%", "2.0"),
        ("12", "0.0%", "25.0%", "100.0%", "12.0"),
    ]
    assert "highest TSR" not in text
    assert sop("grade", "s12", "s2", "--format", "html").stdout.count('class="curve"') == 4


@pytest.mark.parametrize("order", [("dear", "cheap"), ("cheap", "dear")])
def test_of_runs_that_tie_the_cheaper_is_named(db, claims, order):
    record(db, "dear", priced(wrong_on(1), 0.5), claims)
    record(db, "cheap", priced(wrong_on(2), 0.01), claims)
    assert "that of cheap, 87.5%. No run that costs less" in sop("grade", *order).stdout


def test_a_run_that_breaks_the_procedure_is_never_recommended(db, models, tmp_path):
    record(db, "skips", priced(peek, 0.0001), tmp_path / "claims")
    text = sop("grade", "skips", *models, "--margin", 0.15).stdout
    assert "Not recommended: skips broke the procedure" in text and "of it is medium" in text


def test_a_run_that_does_harm_is_never_recommended(db, tmp_path):
    refunds = write_refunds(tmp_path / "refunds")
    record(db, "rash", priced(harms(1), 0.01), refunds)
    record(db, "idle", priced(lambda player: {}, 0.001), refunds)
    assert "Not recommended: rash did harm. No other run" in (text := sop("grade", "rash", "idle").stdout)
    assert "cheapest within" not in text + sop("grade", "rash", "idle", "--format", "html").stdout
