"""Listing, deleting and renaming runs."""

import pytest
from click.testing import CliRunner

from sop_grader.runs import run_list
from sop_mcp.cli import main
from tests.bundles.rules.support import RULES
from tests.grader.desk import UNJUDGED, clerk, write_desk
from tests.grader.support import OPEN, VERDICTS, as_json, peek, record, sop, write_claims, wrong, wrong_on


@pytest.fixture
def runs(db, claims, tmp_path):
    record(db, "Monday", wrong_on(1, 2), claims, label="small")
    record(db, "tuesday", peek, write_claims(tmp_path / "refunds"), label="large")


def scores(*arguments):
    return {run["name"]: run["tsr"] for run in as_json("runs", *arguments)}


def test_the_list_has_the_scores_that_grade_gives(runs):
    listed, macro = as_json("runs")[1], as_json("grade", "Monday")["macro"]
    assert (listed["tsr"], listed["tsr_interval"]) == (macro["tsr"], macro["tsr_interval"])
    assert "75.0%" in sop("runs").stdout


def listed_row(run):
    return next(" ".join(line.split()) for line in sop("runs").stdout.splitlines() if line.startswith(run))


def test_open_episodes_are_not_listed_as_a_score_of_zero(db, claims):
    record(db, "dead", lambda player: OPEN, claims, episodes=3)
    assert listed_row("dead").startswith("dead - claims 0.0 to 100.0% - 0/8 ")


def test_undecided_attempts_are_not_listed_as_wrong(db, tmp_path):
    record(db, "unsure", clerk(), write_desk(tmp_path / "desk", [*RULES, UNJUDGED]))
    assert listed_row("unsure").startswith("unsure - desk 66.7 to 100.0% - ")


def test_a_partial_run_whose_attempts_have_all_ended_is_listed_with_their_score(db, claims):
    record(db, "begun", wrong, claims, episodes=3)
    assert listed_row("begun").startswith("begun - claims 0.0% 0.0 to 56.1% 3/8 ")


def test_runs_are_filtered_by_name_agent_and_sop(runs):
    assert (
        scores("--name", "mon") == scores("--agent", "SMALL") == scores("--sop", "claims") == {"Monday": 0.75}
    )
    assert "None of the store's 2 runs" in sop("runs", "--name", "mon", "--agent", "large").stderr


def test_an_unchanged_run_is_not_graded_again(runs, monkeypatch):
    first = scores()
    monkeypatch.delattr(run_list, "assess_stored")
    assert scores() == first


def test_kept_scores_follow_a_run_that_goes_further(db, claims):
    record(db, "r", peek, claims, episodes=2)
    assert scores() == {"r": 1}
    record(db, "r", wrong, claims)
    assert scores() == {"r": 0.25}


def test_todays_labels_neither_use_nor_replace_the_kept_scores(runs, claims):
    scores()
    write_claims(claims, ("approve", "reject", *VERDICTS[2:]), rules=VERDICTS)
    assert [scores(*more)["Monday"] for more in (["--bundles", claims], [])] == [0.875, 0.75]


@pytest.mark.parametrize(
    ("answer", "status", "left"), [("y\n", 0, 1), ("n\n", 2, 2), ("\n", 2, 2), ("", 2, 2)]
)
def test_delete_asks_first(runs, answer, status, left):
    done = CliRunner().invoke(main, ["delete", "Monday"], input=answer)
    assert "Monday (small): 8 episodes" in done.stderr and (done.exit_code, len(scores())) == (status, left)


def test_an_unknown_name_keeps_all_runs(runs):
    assert "Did you mean 'tuesday'" in sop("delete", "Monday", "tuseday", "--yes", expect=2).stderr
    assert len(scores()) == 2


def test_a_run_that_is_going_on_keeps_all_runs(db, claims, runs):
    record(db, "now", lambda player: OPEN, claims, episodes=1)
    assert "going on" in sop("delete", "Monday", "now", "--yes", expect=2).stderr and len(scores()) == 3


def test_rename_keeps_everything(runs):
    grade, episodes = as_json("grade", "Monday"), as_json("runs", "Monday")
    sop("rename", "Monday", "first")
    assert (as_json("grade", "first"), as_json("runs", "first")) == (grade | {"run": "first"}, episodes)
    assert "already" in sop("rename", "first", "tuesday", expect=2).stderr
