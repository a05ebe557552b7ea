"""Tags and SOPs that fell, `--max-broken`, and how often noise alone fails the gate."""

import pytest

from benchmarks.gate_noise import Setting, verdicts
from sop_grader.checks import verdict as marking
from sop_grader.checks.finding import Cause, Finding
from sop_grader.checks.guards import UNDECIDED
from sop_grader.comparisons.groups import Group, falls
from tests.grader.gates.support import baseline, gate
from tests.grader.support import LOST, OPEN, VERDICTS, peek, record, sop, write_claims, wrong, wrong_on

MARGIN = ("--margin", 0.3)


@pytest.fixture
def tagged(db, tmp_path):
    """Of 80 tasks, the first 8 have the tag `rare`."""
    table = write_claims(tmp_path / "claims", VERDICTS * 10) / "test_set.csv"
    header, *rows = table.read_text().splitlines()
    rare = [row.replace(",odd,", ",rare,").replace(",even,", ",rare,") for row in rows[:8]]
    table.write_text("\n".join([header, *rare, *rows[8:]]))
    record(db, "base", peek, table.parent)
    return table.parent


def fails_on(numbers, ending=None):
    return lambda player: (ending or wrong(player)) if player.number in numbers else player.labels


@pytest.mark.parametrize("old", [True, False])
def test_a_tag_that_broke_fails_by_name_with_its_tasks(db, tagged, tmp_path, old):
    record(db, "new", fails_on([*range(8), 50]), tagged)
    found = gate("fail", "compare", baseline("base", tmp_path, old=old), "new", *MARGIN)
    assert "the tag parity=rare of claims fell by 100.0 points" in found["reason"]
    assert [one["task_id"] for one in found["evidence"]] == list("01234567")


@pytest.mark.parametrize(("old", "verdict"), [(False, "fail"), (True, "inconclusive")])
def test_two_baselines_do_not_pass_a_tag_that_broke(db, tagged, tmp_path, old, verdict):
    record(db, "new", fails_on(range(8)), tagged)
    gate(verdict, "compare", *(baseline(run, tmp_path, old=old) for run in ("base", "new")), *MARGIN)


def test_as_many_breaks_spread_over_large_tags_pass(db, tagged):
    record(db, "new", fails_on(range(8, 16)), tagged)
    gate("pass", "compare", "base", "new", *MARGIN)


@pytest.mark.parametrize("ending", [OPEN, LOST])
def test_a_tag_left_unfinished_does_not_pass(db, tagged, ending):
    record(db, "new", fails_on(range(8), ending), tagged)
    assert "parity=rare" in gate("inconclusive", "compare", "base", "new", *MARGIN)["reason"]


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ([], []),
        ([[0] * 10], []),
        ([[1] * 10], []),
        ([[-1] * 4], []),
        ([[-1] * 10 + [0] * 90], []),
        ([[-1] * 10], [(-1, 2**-10)]),
        ([[-0.5] * 10], [(-0.5, 2**-9)]),
        ([[-1] * 10, [1, -1] * 3, *[[-1, 0]] * 300], [(-1, 2 * 2**-10)]),
        ([[-1] * 6, *[[1, -1] * 3] * 3], []),
    ],
)
def test_a_fall_is_beyond_the_margin_and_corrected_for_the_groups_that_could_show_one(moves, expected):
    found = falls([Group("", pairs) for pairs in moves], float, 0.1)
    assert [(fall.difference, fall.p_holm) for fall in found] == [pytest.approx(one) for one in expected]


@pytest.mark.parametrize("limit", [MARGIN, ("--max-broken", 0)])
def test_a_base_with_nothing_right_is_no_measure(db, claims, limit):
    record(db, "base", wrong, claims)
    assert "Nothing of the base" in gate("inconclusive", "compare", "base", "base", *limit)["reason"]


@pytest.mark.parametrize(
    ("agent", "options", "most", "verdict"),
    [
        (wrong_on(7), {}, 0, "pass"),
        (wrong_on(1), {}, 0, "fail"),
        (wrong_on(1, 2), {}, 2, "pass"),
        (wrong, {}, 6, "fail"),
        (fails_on([1], OPEN), {}, 0, "inconclusive"),
        (fails_on([1], LOST), {}, 0, "inconclusive"),
        (fails_on([1], OPEN), {}, 1, "pass"),
        (fails_on([7], OPEN), {}, 0, "pass"),
        (peek, {"max_tasks": 5}, 1, "inconclusive"),
        (peek, {"max_tasks": 5}, 3, "pass"),
        (lambda p: wrong(p) if (p.number, p.episode.trial) == (1, 1) else p.labels, {"trials": 2}, 0, "fail"),
    ],
)
def test_max_broken_counts_what_broke_and_what_still_could(db, claims, agent, options, most, verdict):
    record(db, "base", wrong_on(7), claims)
    record(db, "new", agent, claims, **options)
    gate(verdict, "compare", "base", "new", "--max-broken", most)


def test_an_undecided_episode_is_unknown_to_every_gate(db, claims, tmp_path, monkeypatch):
    def undecided(trace):
        if (trace.episode.run, trace.episode.task_id) == ("new", "1"):
            yield Finding(UNDECIDED, Cause.UNDECIDED_RULE, None, "A field is missing.")

    monkeypatch.setattr(marking, "CHECKS", [*marking.CHECKS, undecided])
    for run in ("base", "new"):
        record(db, run, wrong_on(), claims)
    gate("inconclusive", "grade", "new", "--min-tsr", 1)
    for new in ("new", baseline("new", tmp_path)):
        gate("inconclusive", "compare", "base", new, "--max-broken", 0)
        gate("pass", "compare", "base", new, "--max-broken", 1)


def test_a_gate_on_compliance_shows_the_step_that_was_skipped(db, claims):
    record(db, "base", wrong_on(), claims)
    record(db, "new", peek, claims)
    command = ("compare", "base", "new", "--max-broken", 0)
    assert "But compliant TSR fell" in gate("pass", *command)["reason"]
    assert "never called" in gate("fail", *command, "--metric", "compliant_tsr")["evidence"][0]["detail"]


def test_max_broken_and_margin_are_refused_together():
    assert "only one" in sop("compare", "a", "b", "--max-broken", 1, *MARGIN, expect=2).stderr


@pytest.mark.slow
def test_an_unchanged_noisy_agent_fails_at_most_5_percent_of_the_time_apart_from_first_harm():
    found = verdicts(Setting(tasks=30, harm=0.01, margin=0.05), draws=200)
    assert found["fail"] <= 10 and found["pass"] >= 100
