"""`sop-mcp compare`."""

import json
import shutil

import pytest

from sop_grader.metrics import paired
from tests.grader.support import (
    HAZMAT,
    LOST,
    OPEN,
    VERDICTS,
    as_json,
    follow,
    peek,
    record,
    sop,
    write_claims,
    wrong,
    wrong_on,
)
from tests.support import cli, sop_bench


@pytest.fixture
def many(tmp_path):
    return write_claims(tmp_path / "many", VERDICTS * 10)


def guess(*mistakes):
    return lambda player: wrong(player) if player.number in mistakes else player.labels


def test_runs_are_paired_by_task_whatever_their_order(db, claims):
    record(db, "base", wrong_on(7), claims, label="old")
    record(db, "new", wrong_on(1, 2, 3), claims, label="new", seed=9)
    found = as_json("compare", "base", "new")
    expected = {"tasks": 8, "broke": 3, "fixed": 1, "base_tsr": 7 / 8, "new_tsr": 5 / 8, "difference": -0.25}
    assert expected.items() <= found["overall"].items()
    assert (found["overall"]["test"], found["overall"]["p_value"]) == ("mcnemar_mid_p", pytest.approx(0.375))
    assert found["overall"]["interval"] == pytest.approx([-0.6639, 0.2639], abs=1e-4)
    assert [[flip["task_id"] for flip in found[kind]] for kind in ("broke", "fixed")] == [
        ["1", "2", "3"],
        ["7"],
    ]
    assert found["differences"] == ["Agent: old -> new", "--seed: 0 -> 9"]
    assert found["gate"] is None
    flip = found["broke"][0]
    assert [as_json("show", flip[side])["mark"]["result"] for side in ("base_episode", "new_episode")] == [
        "right",
        "wrong",
    ]


def test_tasks_that_share_a_hash_are_paired_by_occurrence(db, claims):
    header, row, *_ = (claims / "test_set.csv").read_text().splitlines()
    (claims / "test_set.csv").write_text("\n".join([header, *[row] * 12]))
    record(db, "base", guess(2, 10), claims)
    record(db, "new", guess(2, 11), claims, seed=4)
    found = as_json("compare", "base", "new")
    assert found["overall"]["tasks"] == 12
    assert [[flip["task_id"] for flip in found[kind]] for kind in ("broke", "fixed")] == [["11"], ["10"]]


@pytest.mark.parametrize(
    ("mistakes", "margin", "verdict", "status"),
    [(0, 0.05, "pass", 0), (0, 0.01, "inconclusive", 3), (2, 0.05, "inconclusive", 3), (20, 0.05, "fail", 1)],
)
def test_the_gate(db, many, mistakes, margin, verdict, status):
    record(db, "base", peek, many)
    record(db, "new", guess(*range(mistakes)), many)
    command = ("compare", "base", "new", "--margin", margin)
    found = as_json(*command, expect=status)
    assert found["gate"]["verdict"] == verdict
    assert sop(*command, expect=status).stdout.splitlines()[-1].startswith(verdict.upper())
    if verdict == "inconclusive":
        assert (
            found["tasks_to_settle"] > 80 and f"{found['tasks_to_settle']:,} tasks" in found["gate"]["reason"]
        )
    sop(*command, "--on-inconclusive", "pass", expect=0 if status == 3 else status)
    sop(*command, "--on-inconclusive", "fail", expect=1 if status == 3 else status)


@pytest.mark.parametrize(
    ("agent", "episodes", "status"),
    [
        (peek, 60, 3),
        (peek, 79, 0),
        (peek, 0, 3),
        (wrong, 40, 1),
        (lambda player: OPEN, 80, 3),
        (lambda player: LOST if player.number < 20 else player.labels, None, 3),
    ],
    ids=["stopped", "all but one", "idle", "already failed", "open", "hard tasks lost"],
)
def test_a_partial_run_is_inconclusive_unless_the_rest_cannot_matter(db, many, agent, episodes, status):
    record(db, "base", peek, many)
    record(db, "new", agent, many, episodes=episodes)
    found = as_json("compare", "base", "new", "--margin", 0.1, expect=status)
    assert found["partial"] and found["tasks_to_settle"] is None
    for view in ("table", "markdown", "html", "junit"):
        assert "PARTIAL" in sop("compare", "base", "new", "--format", view).stdout


def test_a_partial_base_cannot_excuse_a_drop(db, many):
    record(db, "base", lambda player: OPEN, many)
    record(db, "new", wrong, many)
    assert as_json("compare", "base", "new", "--margin", 0.1, expect=3)["bounds"][0] == -1


def test_open_episodes_are_not_tasks_that_broke(db, many):
    record(db, "base", peek, many)
    record(db, "new", lambda player: OPEN if player.number % 2 else player.labels, many)
    found = as_json("compare", "base", "new")
    assert (found["broke"], found["overall"]["difference"], found["partial"]) == ([], 0, True)


def test_a_run_that_lacks_an_sop_of_the_base_does_not_pass(db, claims, many, tmp_path):
    record(db, "base", peek, claims, many)
    record(db, "new", peek, many)
    record(db, "worse", wrong, many)
    sop("export", "base", "--scores-only", "--output", tmp_path / "baseline")
    for base in ("base", tmp_path / "baseline"):
        found = as_json("compare", base, "new", "--margin", 0.1, expect=3)
        assert (found["only_base"], found["only_new"], found["tasks_to_settle"]) == (8, 0, None)
        assert "did not plan 8 tasks" in found["gate"]["reason"]
    allowed = as_json("compare", "base", "new", "--margin", 0.1, "--shared-only")
    assert "nothing of 8 tasks that only the base" in allowed["gate"]["reason"]
    grown = as_json("compare", "new", "base", "--margin", 0.1)
    assert "nothing of 8 tasks that only the new" in grown["gate"]["reason"]
    sop("compare", "base", "worse", "--margin", 0.1, expect=1)
    assert "Add --margin" in sop("compare", "base", "new", "--shared-only", expect=2).stderr


def test_a_run_that_lacks_a_task_of_the_base_does_not_pass(db, many):
    record(db, "base", peek, many)
    record(db, "new", peek, many, max_tasks=79)
    assert as_json("compare", "base", "new", "--margin", 0.1, expect=3)["only_base"] == 1


def test_an_sop_whose_drop_the_mean_hides_fails_by_name(db, many, tmp_path):
    steady = write_claims(tmp_path / "steady", VERDICTS * 10)
    record(db, "base", peek, many, steady)
    record(db, "new", guess(*range(12)), many)
    record(db, "new", guess(0), steady)
    reason = as_json("compare", "base", "new", "--margin", 0.14, expect=1)["gate"]["reason"]
    assert "the SOP many fell by 15.0 points" in reason and "steady" not in reason


def test_a_change_in_the_agents_settings_is_listed(tmp_path):
    for run, seconds in (("base", 60), ("new", 90)):
        cli("run", HAZMAT, "--cases", 2, "--agent", "majority", "--run", run, "--timeout", seconds)
    sop("export", "base", "--scores-only", "--output", path := tmp_path / "baseline")
    for base in ("base", path):
        assert as_json("compare", base, "new")["differences"] == [
            "Agent's settings: timeout 60.0 -> timeout 90.0"
        ]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    del lines[0]["agent"]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert as_json("compare", path, "new")["differences"] == []


def test_each_sop_is_corrected_and_all_weigh_alike(db, claims, many):
    for folder, mistakes in ((claims, range(4)), (many, range(8))):
        record(db, "base", peek, folder)
        record(db, "new", guess(*mistakes), folder)
    found = as_json("compare", "base", "new")
    assert (found["overall"]["difference"], found["overall"]["test"]) == (pytest.approx(-0.3), "sign_flip")
    assert found["sops"]["many"]["p_holm"] == pytest.approx(2 * paired.mcnemar(0, 8))
    assert found["sops"]["claims"]["p_holm"] == pytest.approx(paired.mcnemar(0, 4))


def test_trials_are_averaged_within_a_task(db, claims):
    record(db, "base", peek, claims)
    record(db, "new", lambda p: guess(0, 1)(p) if p.episode.trial else p.labels, claims, trials=2)
    found = as_json("compare", "base", "new")
    assert {"tasks": 8, "difference": -1 / 8, "test": "sign_flip"}.items() <= found["overall"].items()
    assert found["overall"]["p_value"] == pytest.approx(0.5)
    assert as_json("show", found["broke"][0]["new_episode"])["trial"] == 1


@pytest.mark.parametrize("flag", ["--scores-only", "--with-key"])
def test_either_side_may_be_a_file_and_then_no_store_is_needed(db, claims, tmp_path, flag):
    record(db, "base", wrong_on(7), claims)
    record(db, "new", wrong_on(1, 2), claims)
    for run in ("base", "new"):
        sop("export", run, flag, "--output", tmp_path / run)
    stored = as_json("compare", "base", "new")
    nowhere = ("--db", tmp_path / "none.db")
    for sides in (
        [tmp_path / "base", "new"],
        ["base", tmp_path / "new"],
        [tmp_path / "base", tmp_path / "new", *nowhere],
    ):
        found = as_json("compare", *sides)
        assert (found["sops"], found["differences"]) == (stored["sops"], [])
        assert "Broke" in sop("compare", *sides, "--format", "html").stdout


def test_what_else_differs_is_listed(db, claims, tmp_path):
    record(db, "base", peek, claims, write_claims(tmp_path / "dropped"))
    record(db, "sample", peek, claims, max_tasks=5)
    record(db, "relabelled", peek, write_claims(claims, VERDICTS[::-1], rules=VERDICTS))
    (claims / "sop.txt").write_text("Reworded.")
    record(db, "reworded", peek, claims)

    def differences(run):
        return "\n".join(as_json("compare", "base", run)["differences"])

    assert "Only in the base run, and not compared: dropped" in differences("sample")
    assert "not compared: 3 tasks" in differences("sample")
    assert "The labels differ" in differences("relabelled")
    assert "text, tools or decision fields differ" in differences("reworded")


def test_a_variant_pairs_with_the_plain_run(db):
    record(db, "plain", follow, HAZMAT, cases=10)
    record(db, "hard", follow, HAZMAT, cases=10, distractors=5, faults=0.3, noise=3)
    found = as_json("compare", "plain", "hard")
    assert (found["overall"]["tasks"], found["overall"]["difference"]) == (10, 0)
    assert found["differences"] == ["--distractors: unset -> 5", "--faults: 0.0 -> 0.3", "--noise: 0 -> 3"]


def test_the_original_pairs_with_the_overlay(db, tmp_path):
    folder = shutil.copytree(sop_bench() / "dangerous_goods", tmp_path / "dangerous_goods")
    (folder / "tools.py").write_text("class EmptyManager:\n    pass\n")
    record(db, "overlay", peek, folder, max_tasks=20)
    record(db, "original", peek, folder, max_tasks=20, original=True)
    found = as_json("compare", "overlay", "original")
    assert found["overall"]["tasks"] == 20 and "Origin: overlay -> original" in found["differences"]


def test_runs_that_cannot_be_compared_are_refused(db, claims):
    record(db, "claims", peek, claims)
    record(db, "zero", peek, HAZMAT, cases=5)
    record(db, "one", peek, HAZMAT, cases=5, seed=1)
    assert "no task in common. Use the same --seed" in sop("compare", "zero", "one", expect=2).stderr
    assert "share no SOP" in sop("compare", "zero", "claims", expect=2).stderr
    assert "no file 'gone.jsonl'" in sop("compare", "gone.jsonl", "zero", expect=2).stderr
    assert "Add --margin" in sop("compare", "zero", "zero", "--on-inconclusive", "pass", expect=2).stderr
