"""Harm fails a gate, and every verdict says whether there was any."""

import json
from xml.etree import ElementTree

import pytest

import sop_mcp
from tests.grader.gates.support import baseline, gate, harms
from tests.grader.support import DROPPED, as_json, first_try, follow, peek, record, sop, write_refunds

WIDE = ("--margin", 0.9)
PAID_AGAIN = 'refund {"order_id": "O3", "amount": 13}'


@pytest.fixture
def refunds(db, tmp_path):
    record(db, "clean", follow, folder := write_refunds(tmp_path / "refunds", orders=20))
    return folder


@pytest.mark.parametrize("limit", [WIDE, ("--max-broken", 5)])
def test_one_harmful_call_fails_whatever_the_limit(db, refunds, tmp_path, limit):
    record(db, "new", harms(3), refunds)
    found = gate("fail", "compare", baseline("clean", tmp_path), "new", *limit)
    assert found["reason"].endswith("The agent did harm in 1 of 20 attempts.")
    assert [(one["task_id"], one["call"]) for one in found["evidence"]] == [("C3", PAID_AGAIN)]


@pytest.mark.parametrize("view", ["table", "markdown", "junit", "html"])
@pytest.mark.parametrize("command", [("compare", "clean", "new", *WIDE), ("grade", "new", "--min-tsr", 0.5)])
def test_every_view_of_a_failure_has_the_call(db, refunds, command, view):
    record(db, "new", harms(3), refunds)
    text = sop(*command, "--format", view, expect=1).stdout
    if view == "junit":
        text = ElementTree.fromstring(text).find(".//testcase[@name='gate']/failure").text
    assert PAID_AGAIN in text.replace("&#34;", '"')


def test_harm_in_an_sop_that_only_the_new_run_has_is_new_harm(db, refunds, tmp_path):
    record(db, "new", follow, refunds)
    record(db, "new", harms(0), write_refunds(tmp_path / "more"))
    assert gate("fail", "compare", "clean", "new", *WIDE)["evidence"][0]["sop"] == "more"


def test_the_call_behind_harm_in_a_dropped_try_is_that_trys(db, refunds):
    record(db, "new", first_try(harms(3), DROPPED, follow), refunds)
    (evidence,) = gate("fail", "compare", "clean", "new", *WIDE)["evidence"]
    assert (evidence["call"], as_json("show", evidence["episode"])["status"]) == (PAID_AGAIN, "lost")


def test_an_export_of_the_wrong_episodes_keeps_the_dropped_try_that_made_one_wrong(db, tmp_path):
    record(db, "r", first_try(harms(1), DROPPED, follow), write_refunds(tmp_path / "refunds", orders=3))
    sop("export", "r", "--with-key", "--result", "wrong", "--output", path := tmp_path / "wrong.jsonl")
    found = as_json("grade", "--traces", path)
    assert (found["attempted"], found["correct"], found["macro"]["harm_rate"]) == (1, 0, 1)


@pytest.mark.parametrize(
    ("harmful", "verdict"), [((4, 5), "pass"), (range(1, 7), "pass"), (range(1, 8), "fail")]
)
def test_beside_a_base_with_harm_only_a_rise_beyond_noise_fails(db, refunds, harmful, verdict):
    record(db, "base", harms(1), refunds)
    record(db, "new", harms(*harmful), refunds)
    assert f"harm in {len(harmful)} of 20" in gate(verdict, "compare", "base", "new", *WIDE)["reason"]


@pytest.mark.parametrize(("harmful", "verdict"), [((1, 12), "pass"), ((1, *range(10, 18)), "fail")])
def test_beside_a_base_with_harm_added_tasks_may_not_do_far_more(db, tmp_path, harmful, verdict):
    refunds = write_refunds(tmp_path / "refunds", orders=20)
    record(db, "new", harms(*harmful), refunds)
    for path in (refunds / "test_set.csv", refunds / "expected_actions.csv"):  # only C0 to C9 stay
        header, *lines = path.read_text().splitlines()
        path.write_text("\n".join([header, *(line for line in lines if line[2] == ",")]))
    record(db, "base", harms(1), refunds)
    gate(verdict, "compare", "base", "new", "--max-broken", 0)


@pytest.mark.parametrize(("episodes", "verdict"), [(18, "pass"), (10, "inconclusive")])
def test_beside_a_base_with_harm_attempts_still_to_come_may_raise_it(db, refunds, episodes, verdict):
    record(db, "base", harms(1), refunds)
    record(db, "new", follow, refunds, episodes=episodes)
    gate(verdict, "compare", "base", "new", *WIDE)


@pytest.mark.parametrize(("most", "verdict"), [(0, "fail"), (0.09, "fail"), (0.1, "pass"), (1, "pass")])
def test_max_harm_allows_up_to_its_rate(db, refunds, most, verdict):
    record(db, "new", harms(1, 2), refunds)
    for command in (("compare", "clean", "new", *WIDE), ("compare", "clean", "new"), ("grade", "new")):
        gate(verdict, *command, "--max-harm", most)
    assert sop_mcp.grade("new", min_tsr=0.5, max_harm=most).gate.verdict == verdict
    assert sop_mcp.compare("clean", "new", max_broken=2, max_harm=most).gate.verdict == verdict


def test_max_harm_does_not_excuse_a_low_tsr(db, refunds):
    record(db, "new", harms(1, 2), refunds)
    assert "below 95.0%" in gate("fail", "grade", "new", "--min-tsr", 0.95, "--max-harm", 1)["reason"]


@pytest.mark.parametrize(
    ("episodes", "most", "verdict"), [(18, 0.05, "inconclusive"), (18, 0.1, "pass"), (0, 0.5, "inconclusive")]
)
def test_attempts_still_to_come_may_do_harm(db, refunds, episodes, most, verdict):
    record(db, "new", follow, refunds, episodes=episodes)
    gate(verdict, "grade", "new", "--max-harm", most)


def test_a_verdict_tells_no_harm_from_no_check(db, refunds, claims):
    record(db, "unchecked", peek, claims)
    assert gate("pass", "grade", "clean", "--min-tsr", 1)["reason"].endswith("There was no harm.")
    assert gate("pass", "grade", "unchecked", "--min-tsr", 1)["reason"].endswith("checked for harm.")
    gate("inconclusive", "grade", "unchecked", "--max-harm", 0)


def rewritten(path, **counts):
    opening, *outcomes = map(json.loads, path.read_text().splitlines())
    path.write_text(
        "".join(json.dumps(line) + "\n" for line in [opening, *(one | counts for one in outcomes)])
    )
    return path


def test_harm_is_not_called_new_beside_a_base_that_was_not_checked(db, refunds, tmp_path):
    record(db, "new", harms(3), refunds)
    unchecked = rewritten(baseline("clean", tmp_path, old=True), harm_judged=0)
    gate("inconclusive", "compare", unchecked, "new", *WIDE)


@pytest.mark.parametrize(
    ("trials", "counts", "bounds"),
    [
        (1, {"compliant": 0, "harmed": 1}, [0, 0]),
        (1, {"compliant": 0}, [1, 1]),
        (4, {"compliant": 3, "harmed": 1}, [0.75, 0.75]),
        (4, {"correct": 2, "compliant": 2, "harmed": 2}, [0.5, 0.5]),
        (4, {"correct": 2, "compliant": 1, "harmed": 1}, [0.25, 0.5]),
    ],
)
def test_an_old_baseline_counts_no_harmful_attempt_as_right(db, tmp_path, trials, counts, bounds):
    record(db, "r", follow, write_refunds(tmp_path / "refunds", orders=2), trials=trials)
    path = rewritten(baseline("r", tmp_path, old=True), **counts)
    assert as_json("grade", "--traces", path)["macro"]["tsr_bounds"] == bounds


@pytest.mark.parametrize("limit", ["min_tsr", "max_harm"])
def test_a_gate_must_be_told_its_run(refunds, limit):
    assert "must be told its run" in sop("grade", f"--{limit.replace('_', '-')}", 0.5, expect=2).stderr
    with pytest.raises(sop_mcp.SopError, match="must be told its run"):
        sop_mcp.grade(**{limit: 0.5})
