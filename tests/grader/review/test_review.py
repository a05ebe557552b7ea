"""`review` finds planted faults of a bundle, and not the slips of agents."""

import random

import pytest
from scipy.stats import hypergeom

from sop_grader.metrics.paired import fisher
from tests.grader.payouts import pays, write_payouts
from tests.grader.review.planted import AMBIGUOUS, CHOICES, TASKS, WRONG_LABELS, record_readers, write_planted
from tests.grader.support import FAILED, VERDICTS, as_json, peek, record, sop, write_claims, wrong, wrong_on


@pytest.fixture
def planted(tmp_path):
    return write_planted(tmp_path / "planted")


def kinds(*runs):
    return {task["task_id"]: task["kind"] for task in as_json("review", *runs)["tasks"]}


def three(db, bundle, *agents):
    for name, agent in zip("abc", agents, strict=True):
        record(db, name, agent, bundle, label=f"agent {name}")
    return "abc"


def test_without_noise_it_finds_exactly_what_was_planted(db, planted):
    runs = record_readers(db, planted, 0, 0, (True, False, False))
    assert kinds(*runs) == dict.fromkeys(WRONG_LABELS, "suspect_label") | dict.fromkeys(AMBIGUOUS, "split")


@pytest.mark.slow
def test_noisy_and_weak_agents_do_not_drown_the_planted_faults(db, planted):
    runs, rng = record_readers(db, planted, 1, 0.05), random.Random(0)
    record(db, "constant", lambda player: {"verdict": "approve"}, planted)
    record(db, "guess", lambda player: {"verdict": rng.choice(CHOICES)}, planted)
    found = as_json("review", *runs, "constant", "guess")
    assert found["tasks"] == as_json("review", *runs)["tasks"]
    listed, faults = {task["task_id"] for task in found["tasks"]}, WRONG_LABELS | AMBIGUOUS
    assert len(faults - listed) <= 1 and len(listed - faults) <= 0.03 * TASKS
    assert found["by_tag"][0]["value"] == "last day"
    assert [found["by_confusion"][0][name] for name in ("label", "answer")] == ["reject", "approve"]
    assert sum("is left out" in note for note in found["notes"]) == 2


def test_a_constant_answer_is_left_out_even_where_it_is_mostly_right(db, tmp_path):
    skewed = write_claims(tmp_path / "skewed", ("approve",) * 14 + ("reject",) * 4)
    runs = three(db, skewed, *[wrong_on(0)] * 3)
    record(db, "constant", lambda player: {"verdict": "approve"}, skewed)
    assert kinds(*runs, "constant") == {"0": "suspect_label"}


def test_it_names_the_row_to_edit_and_sets_the_rationales_side_by_side(db, claims):
    def agent(why):
        return lambda player: player.submit(wrong(player) if player.number == 2 else player.labels, why)

    text = sop(
        "review", *three(db, claims, agent("first why"), agent("second\n\x1b[2Jwhy"), agent(None))
    ).stdout
    assert "set verdict = approve in test_set.csv, line 4" in text
    assert "first why" in text and "second \\x1b[2Jwhy" in text


def test_a_corrected_label_is_no_longer_suspect(db, claims):
    runs = three(db, claims, *[wrong_on(2)] * 3)
    write_claims(claims, (*VERDICTS[:2], "approve", *VERDICTS[3:]), rules=VERDICTS)
    assert kinds(*runs) == {"2": "suspect_label"} and kinds(*runs, "--bundles", claims) == {}


def test_attempts_without_a_decision_do_not_count(db, claims):
    runs = three(db, claims, wrong_on(2), wrong_on(2), lambda p: FAILED if p.number == 2 else p.labels)
    found = as_json("review", *runs)
    assert (found["tasks"], found["reviewed"]) == ([], 7) and "1 task had fewer than 3" in found["notes"][0]


def test_trials_of_one_agent_count_with_a_warning(db, claims):
    record(db, "r", wrong_on(2), claims, trials=3)
    found = as_json("review", "r")
    assert len(found["tasks"][0]["episodes"]) == 3 and "one agent's" in found["notes"][0]


def test_answers_to_an_earlier_text_are_left_out(db, claims):
    runs = three(db, claims, *[wrong_on(2)] * 3)
    (claims / "sop.txt").write_text("A clearer text.", encoding="utf-8")
    record(db, "new", peek, claims, trials=3)
    found = as_json("review", *runs, "new")
    assert found["tasks"] == [] and "another version" in found["notes"][0]


def test_agents_that_all_make_the_same_other_change_dispute_the_expected_actions(db, tmp_path):
    agents = [pays(P1=[70], P4=[amount]) for amount in (60, 61, 61)]
    runs = three(db, write_payouts(tmp_path / "payouts"), *agents)
    assert kinds(*runs) == {"1": "suspect_label", "4": "split"}
    assert "correct the expected actions" in sop("review", *runs).stdout


def test_the_chance_of_a_crowd_is_the_hypergeometric_tail():
    for hits, drawn, misses, tasks in ((4, 4, 4, 40), (3, 10, 12, 120), (9, 10, 9, 10), (1, 1, 1, 1)):
        assert fisher(hits, misses - hits, drawn, tasks - drawn, one_sided=True) == pytest.approx(
            hypergeom.sf(hits - 1, tasks, misses, drawn)
        )


def test_older_attempts_are_held_to_the_expected_actions_of_the_newest_run(db, tmp_path):
    payouts = write_payouts(tmp_path / "payouts")
    right = (actions := payouts / "expected_actions.csv").read_text()
    actions.write_text(right.replace("P1,75", "P1,57"))
    record(db, "before", pays(), payouts, trials=3)
    assert [task["task_id"] for task in as_json("review", "before")["tasks"]] == ["1"]
    actions.write_text(right)
    record(db, "after", pays(), payouts)
    assert as_json("review", "before", "after")["tasks"] == []
