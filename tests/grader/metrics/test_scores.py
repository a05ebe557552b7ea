"""What counts, and for what."""

import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_grader.grading import grade_run
from sop_grader.metrics.intervals import wilson
from sop_mcp.records import AgentReport, Outcome
from sop_mcp.store import open_store
from tests.grader.support import (
    FAILED,
    HAZMAT,
    LOST,
    OPEN,
    REFERENCE,
    VERDICTS,
    as_json,
    follow,
    look_up,
    peek,
    record,
    sop,
    write_claims,
    wrong,
    wrong_on,
)
from tests.servers.support import raw_call, served
from tests.support import cli


def picked(figures, expected):
    return {name: figures[name] for name in expected}


def test_a_run_recorded_by_the_real_server_is_graded_by_the_real_command(claims):
    with served(claims, "--run", "real", "--label", "always approves") as server:
        url = server.sops["claims"]
        while "done" not in (task := raw_call(url, "start_task")):
            handle = {"sop_episode": task["sop_episode"]}
            claim = raw_call(url, "get_claim", claim=task["input"]["claim"], **handle)
            rule = raw_call(url, "get_policy", policy=str(claim["policy"]), **handle)["rule"]
            assert "error" in raw_call(url, "submit_decision", verdict="approve or reject", **handle)
            raw_call(url, "submit_decision", verdict=" Approve", **handle)
            raw_call(url, "submit_decision", verdict=rule.split()[-1], **handle)
    grade = json.loads(cli("grade", "--format", "json").stdout)
    assert picked(grade, ["run", "label", "partial"]) == {
        "run": "real",
        "label": "always approves",
        "partial": False,
    }
    expected = {"correct": 4, "ecr": 1, "tsr": 0.5, "compliant_tsr": 0.5, "causes": {"wrong_conclusion": 4}}
    assert picked(grade["sops"]["claims"], expected) == expected


def test_the_figures_of_a_complete_run(db, tmp_path):
    def agent(player):
        if player.number != 3:
            look_up(player)
        player.store.attach_report(player.episode.id, AgentReport(input_tokens=100, output_tokens=7))
        return {0: wrong(player), 2: FAILED}.get(player.number, player.labels)

    record(db, "r", agent, write_claims(tmp_path / "claims", reference=REFERENCE))
    grade = as_json("grade", "r")["sops"]["claims"]
    expected = {"planned": 8, "attempted": 8, "completed": 7, "correct": 6, "open": 0, "lost": 0}
    expected |= {"ecr": 7 / 8, "c_tsr": 6 / 7, "tsr": 0.75, "partial": False, "tsr_bounds": [0.75, 0.75]}
    expected |= {"majority_tsr": 0.5, "reference_tsr": 1, "compliant_tsr": 0.625, "disputed_tasks": 0}
    assert picked(grade, expected) == expected
    assert grade["tsr_interval"] == pytest.approx([0.409, 0.929], abs=5e-4)
    assert grade["c_tsr_interval"] == pytest.approx(wilson(6 / 7, 7))
    assert grade["tags"]["parity"] == {
        "even": {"attempted": 4, "correct": 2, "tsr": 0.5},
        "odd": {"attempted": 4, "correct": 4, "tsr": 1},
    }
    verdict = grade["fields"]["verdict"]
    assert verdict["accuracy"] == 0.75
    assert {(cell["label"], cell["answer"]): cell["count"] for cell in verdict["confusion"]} == {
        ("approve", "approve"): 3,
        ("approve", "reject"): 1,
        ("escalate", "escalate"): 1,
        ("reject", "reject"): 2,
    }
    cost = {"calls": 14, "input_tokens": 800, "output_tokens": 56, "episodes_with_tokens": 8}
    assert picked(grade["cost"], cost) == cost


def test_one_wrong_field_makes_the_episode_wrong(db):
    def agent(player):
        other = "refuse" if player.labels["disposition"] != "refuse" else "repack"
        return player.labels | {"disposition": other}

    record(db, "r", agent, HAZMAT, cases=10)
    grade = as_json("grade")["sops"][HAZMAT]
    assert grade["tsr"] == 0
    assert [field["accuracy"] for field in grade["fields"].values()] == [1, 1, 0]


def test_numbers_are_right_within_their_tolerance_and_not_beyond(db, tmp_path):
    decision = {"verdict": {"type": "number", "tolerance": 0.5}}
    folder = write_claims(tmp_path / "sums", ["10", "10.4", "30", "40"], process=None, decision=decision)
    record(db, "r", lambda player: {"verdict": ["10.5", 10, 30.51, 4][player.number]}, folder)
    expected = {"correct": 2, "majority_tsr": 0.5}
    assert picked(as_json("grade")["sops"]["sums"], expected) == expected


def test_open_episodes_are_wrong_and_lost_ones_are_not_attempts(db, claims):
    endings = iter([None, None, None, OPEN, FAILED, LOST])
    record(db, "r", lambda player: next(endings) or player.labels, claims, episodes=6)
    grade = as_json("grade")
    expected = {"attempted": 5, "completed": 3, "open": 1, "lost": 1, "tsr": 0.6, "partial": True}
    assert picked(grade["sops"]["claims"], expected) == expected
    assert grade["partial"] and grade["macro"]["tsr_bounds"] == [3 / 8, 7 / 8]
    for view in ("table", "markdown", "html", "junit"):
        text = sop("grade", "--format", view).stdout
        assert "PARTIAL" in text and "1 episode lost" in text and "37.5 to 87.5%" in text
    assert "PARTIAL" in sop("runs", "r").stdout
    assert all(words in sop("runs").stdout for words in ("1 open", "1 lost"))


def test_a_loss_that_was_repeated_still_shows_in_the_headline(db, claims):
    endings = iter([LOST])
    record(db, "r", lambda player: next(endings, player.labels), claims)
    assert picked(as_json("grade"), ["partial", "lost", "attempted"]) == {
        "partial": False,
        "lost": 1,
        "attempted": 8,
    }
    assert "1 episode lost" in sop("grade").stdout.splitlines()[1]


def test_no_data_gives_null_and_not_zero(db, claims):
    record(db, "idle", peek, claims, episodes=0)
    record(db, "silent", lambda player: FAILED, claims)
    nothing = dict.fromkeys(["ecr", "c_tsr", "tsr", "tsr_interval", "compliant_tsr"])
    assert picked(as_json("grade", "idle")["macro"], nothing) == nothing
    assert picked(as_json("grade", "silent")["macro"], ["ecr", "c_tsr", "tsr"]) == {
        "ecr": 0,
        "c_tsr": None,
        "tsr": 0,
    }
    for view in ("table", "markdown", "html", "junit", "csv"):
        assert "claims" in sop("grade", "idle", "--details", "--format", view).stdout


def test_trials_are_no_more_tasks(db, claims):
    def agent(player):
        return wrong(player) if player.number < 2 and player.episode.trial else player.labels

    record(db, "r", agent, claims, trials=3)
    grade = as_json("grade")["sops"]["claims"]
    assert grade["tsr"] == 20 / 24
    assert grade["tsr_interval"] == pytest.approx(wilson(20 / 24, 8))
    assert {k: one["rate"] for k, one in grade["pass_k"].items()} == pytest.approx(
        {"1": 20 / 24, "2": 0.75, "3": 0.75}
    )
    assert "pass^3" in sop("grade").stdout


def test_the_macro_average_is_a_plain_mean_and_also_given_without_answer_tools(db, tmp_path):
    record(db, "r", wrong_on(0, 1, 2, 3), write_claims(tmp_path / "large"))
    record(db, "r", wrong_on(), write_claims(tmp_path / "small", VERDICTS[:2], answer_tools=["get_policy"]))
    grade = as_json("grade")
    assert (grade["macro"]["tsr"], grade["macro_without_answer_tools"]["tsr"]) == (0.75, 0.5)
    assert [one["copies_answers"] for one in grade["sops"].values()] == [False, True]
    assert "small *" in sop("grade").stdout


def test_disputed_tasks_keep_their_label_and_are_also_scored_apart(db, tmp_path):
    rules = ["reject", "reject", *VERDICTS[2:]]
    record(db, "r", follow, write_claims(tmp_path / "claims", rules=rules, reference=REFERENCE))
    expected = {"tsr": 0.75, "reference_tsr": 0.75, "disputed_tasks": 2, "undisputed_tsr": 1}
    assert picked(as_json("grade")["sops"]["claims"], expected) == expected
    episode = as_json("runs", "r", "--result", "wrong")[0]["id"]
    assert "Disputed: the reference program decides" in sop("show", episode).stdout


def test_a_reference_that_fails_disputes_nothing(db, tmp_path):
    reference = REFERENCE.replace("    claim =", "    assert task_input['claim'] != 'C1'\n    claim =")
    record(db, "r", wrong_on(), write_claims(tmp_path / "claims", process=None, reference=reference))
    grade = as_json("grade")
    expected = {"reference_tsr": 7 / 8, "disputed_tasks": 0, "compliant_tsr": None}
    assert picked(grade["sops"]["claims"], expected) == expected
    assert "no decision on 1 task" in " ".join(grade["notes"])


@pytest.mark.parametrize("change", ["text", "row", "gone"])
def test_a_changed_bundle_leaves_the_score_and_nulls_the_reference(db, tmp_path, change):
    folder = write_claims(tmp_path / "claims", reference=REFERENCE)
    record(db, "r", wrong_on(0), folder)
    if change == "text":
        (folder / "sop.txt").write_text("Another procedure.")
    elif change == "row":
        (folder / "test_set.csv").write_text(
            (folder / "test_set.csv").read_text().replace("note 3", "edited")
        )
    else:
        shutil.rmtree(folder)
    grade = as_json("grade")
    expected = {"tsr": 7 / 8, "compliant_tsr": 7 / 8, "reference_tsr": None, "undisputed_tsr": None}
    assert picked(grade["macro"], expected) == expected
    assert "reference program" in grade["notes"][0]


def test_bundles_gives_todays_labels_to_unchanged_tasks_wherever_their_rows_now_are(db, claims):
    record(db, "r", wrong_on(0, 1), claims)
    header, *rows = (claims / "test_set.csv").read_text().splitlines()
    rows[0] = rows[0].removesuffix("approve") + "reject"
    rows[1] = rows[1].removesuffix("approve").replace("note", "edited") + "reject"
    (claims / "test_set.csv").write_text("\n".join([header, *reversed(rows)]))
    assert as_json("grade")["correct"] == 6
    today = as_json("grade", "--bundles", claims.parent)
    assert today["correct"] == 7
    assert "labels used differ" in " ".join(today["notes"])


def test_late_events_count_for_nothing(db, claims):
    def agent(player):
        player.submit(wrong(player))
        for _ in range(3):
            player.note("pay", Outcome.LATE, claim=player.input["claim"])
        player.note("submit_decision", Outcome.LATE, **player.labels)

    record(db, "r", agent, claims)
    grade = as_json("grade")["sops"]["claims"]
    assert (grade["tsr"], grade["cost"]["calls"]) == (0, 0)
    expected = {"forbidden_calls": 0, "repeats": 0, "tool_accuracy": None}
    assert picked(grade["process"], expected) == expected


@pytest.mark.parametrize(
    ("episodes", "least", "status"),
    [(8, 0.75, 0), (8, 0.76, 1), (4, 0.25, 0), (4, 0.5, 3), (4, 0.75, 3), (4, 0.76, 1), (0, 0.1, 3)],
)
def test_min_tsr_judges_by_the_bounds_of_the_whole_plan(db, claims, episodes, least, status):
    mistakes = iter([wrong, wrong])
    record(db, "r", lambda player: next(mistakes, peek)(player), claims, episodes=episodes)
    gate = as_json("grade", "r", "--min-tsr", least, expect=status)["gate"]
    assert gate["verdict"] == {0: "pass", 1: "fail", 3: "inconclusive"}[status]


@settings(max_examples=25)
@given(endings=st.lists(st.sampled_from(["right", "wrong", OPEN, FAILED, LOST]), max_size=16))
def test_any_mix_of_endings_is_counted_as_defined(tmp_path_factory, endings):
    folder, script = tmp_path_factory.mktemp("mix"), iter(endings)

    def agent(player):
        return {"right": player.labels, "wrong": wrong(player)}.get(ending := next(script), ending)

    record(folder / "db", "r", agent, write_claims(folder / "claims"), trials=2, episodes=len(endings))
    with open_store(folder / "db") as store:
        grade = grade_run(store, "r").sops["claims"]
    right, attempted = endings.count("right"), len(endings) - endings.count(LOST)
    assert (grade.correct, grade.attempted, grade.lost) == (right, attempted, endings.count(LOST))
    assert grade.tsr_bounds == (right / 16, 1 - (endings.count("wrong") + endings.count(FAILED)) / 16)
    assert sum(grade.causes.values()) == attempted - right - grade.open
    if grade.completed:
        assert grade.tsr == pytest.approx(grade.ecr * grade.c_tsr)
        assert grade.tsr_interval[0] <= grade.tsr <= grade.tsr_interval[1]


def test_bad_input_gets_one_message_and_status_2(db, claims):
    assert "no store" in sop("grade", expect=2).stderr
    record(db, "monday", peek, claims)
    assert "Did you mean 'monday'" in sop("grade", "mondya", expect=2).stderr
    assert "write 5% as 0.05" in sop("grade", "--min-tsr", "80", expect=2).stderr
    assert "no episode" in sop("show", "nothing", expect=2).stderr
    assert "Cannot write" in sop("grade", "--output", claims / "no" / "x.json", expect=2).stderr
    assert "is a database" in sop("export", "monday", "--output", db, expect=2).stderr
    assert as_json("grade")["correct"] == 8


def test_grading_imports_neither_pandas_nor_jinja2(db):
    record(db, "r", peek, HAZMAT, cases=3)
    program = (
        "import sys; from sop_mcp.cli import main; main(['grade'], standalone_mode=False); "
        "main(['compare', 'r', 'r'], standalone_mode=False); "
        "print(sorted({'pandas', 'jinja2', 'starlette', 'sop_grader'} & set(sys.modules)))"
    )
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert output.splitlines()[-1] == "['sop_grader']"


@pytest.mark.parametrize(("agent", "interval"), [(peek, [0.4807, 1]), (wrong, [0, 0.5193])])
def test_all_right_or_all_wrong_has_a_macro_interval_when_an_sop_has_one_attempt(
    db, claims, tmp_path, agent, interval
):
    record(db, "r", agent, claims)
    record(db, "r", agent, write_claims(tmp_path / "begun"), episodes=1)
    # Wilson's at 2 ** 2 / (1/8 + 1/1) tasks
    assert as_json("grade")["macro"]["tsr_interval"] == pytest.approx(interval, abs=1e-4)
    assert "Macro average" in sop("grade", "--format", "html").stdout
