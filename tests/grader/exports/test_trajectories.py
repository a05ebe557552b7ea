"""Exports for other tools: conversations to train on, and ATIF."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sop_mcp.records import AgentReport, Outcome
from tests.grader.support import FAILED, LOST, OPEN, as_json, look_up, record, sop, wrong
from tests.support import need_path

HARBOR = Path(__file__).parents[3] / ".tools" / "harbor"
SPOKEN = (
    {"role": "user", "content": "Go."},
    {"role": "assistant", "content": "Both.", "tool_calls": [{"name": "get_claim"}, {"name": "get_policy"}]},
    {"role": "assistant", "content": "A call that never arrived.", "tool_calls": [{"name": "pay"}]},
)


@pytest.fixture
def run(db, claims):
    """Task 0 is right with messages, 1 wrong, 2 unearned, 3 failed, 4 open, 5 lost, 6 meets a fault."""

    def agent(player):
        if player.number == 0:
            report = AgentReport(messages=SPOKEN, input_tokens=7, output_tokens=3, cost_usd=0.5, model="m")
            player.store.attach_report(player.episode.id, report)
        if player.number == 6:
            player.note("get_claim", Outcome.FAULT, "Try again.", claim=player.episode.handle)
        if player.number != 2:
            look_up(player)
        return {1: wrong(player), 3: FAILED, 4: OPEN, 5: LOST}.get(player.number, player.labels)

    record(db, "r", agent, claims, label="script")


def exported(form, *flags):
    return [json.loads(line) for line in sop("export", "r", "--format", form, *flags).stdout.splitlines()]


def chats(*flags):
    return {json.loads(one["messages"][1]["content"])["claim"]: one for one in exported("chat", *flags)}


def test_each_ended_attempt_is_a_conversation_with_its_reward(run):
    rewards = {claim: one["reward"] for claim, one in chats().items()}
    assert rewards == {"C0": 1, "C1": 0, "C2": 1, "C3": 0, "C6": 1, "C7": 1}
    assert chats("--result", "right").keys() == {"C0", "C6", "C7"}
    assert chats("--result", "open")["C4"]["reward"] is None


def test_calls_alone_make_a_conversation_that_ends_on_the_decision(run):
    chat = chats()["C7"]
    system, _, asked, answered, *_, last = chat["messages"]
    assert "Read the claim, then its policy" in system["content"]
    assert asked["tool_calls"][0]["function"] == {"name": "get_claim", "arguments": '{"claim":"C7"}'}
    assert answered == {
        "role": "tool",
        "tool_call_id": asked["tool_calls"][0]["id"],
        "content": '{"policy":707}',
    }
    assert last["tool_calls"][0]["function"] == {
        "name": "submit_decision",
        "arguments": '{"verdict":"reject"}',
    }
    assert {"get_claim", "submit_decision"} < {tool["function"]["name"] for tool in chat["tools"]}


def test_a_models_own_turns_are_kept_while_they_match_the_record(run):
    turns = [one for one in chats()["C0"]["messages"] if one["role"] == "assistant"]
    assert [(turn["content"], len(turn["tool_calls"])) for turn in turns] == [("Both.", 2), ("", 1)]


def test_a_coding_clients_words_are_kept_around_calls_that_the_record_lacks(db, claims):
    turns = [
        ("Starting.", "start_task"),
        ("Reading.", "get_claim"),
        ("", "get_policy"),
        ("", "submit_decision"),
    ]
    spoken = [{"role": "assistant", "content": text, "tool_calls": [{"name": name}]} for text, name in turns]

    def agent(player):
        report = AgentReport(messages=(*spoken, {"role": "assistant", "content": "Done."}))
        player.store.attach_report(player.episode.id, report)
        look_up(player)
        return player.labels

    record(db, "r", agent, claims)
    expected = ["Starting.\n\nReading.", "", "", "Done."]
    assert [one["content"] for one in chats()["C0"]["messages"] if one["role"] == "assistant"] == expected
    assert [step["message"] for step in exported("atif")[0]["steps"][2:]] == expected


def test_a_failed_call_keeps_its_error_and_no_handle(run):
    _, _, asked, answered, *_ = chats()["C6"]["messages"]
    assert asked["tool_calls"][0]["function"]["arguments"] == '{"claim":"ep_[hidden]"}'
    assert json.loads(answered["content"]) == {"error": "Try again.", "retryable": True}


def test_records_of_one_result_grade_as_a_partial_run(run, claims, tmp_path):
    sop("export", "r", "--result", "right", "--with-key", "--output", path := tmp_path / "right.jsonl")
    grade = as_json("grade", "--traces", path, "--min-tsr", 0.9, expect=3)
    assert (grade["attempted"], grade["partial"]) == (3, True)


@pytest.mark.parametrize(
    "flags", [("--format", "chat", "--with-key"), ("--scores-only", "--result", "right")]
)
def test_options_that_do_not_go_together_are_refused(run, flags):
    assert flags[0] in sop("export", "r", *flags, expect=2).stderr


@pytest.mark.interop
def test_harbors_validator_accepts_every_trajectory(run):
    need_path(HARBOR, "run .ci/setup/harbor.sh")
    trajectories = exported("atif")
    assert [one["final_metrics"].get("total_cost_usd") for one in trajectories].count(0.5) == 1
    unnumbered = trajectories[0] | {"steps": trajectories[0]["steps"][1:]}
    script = (
        "import json, sys\n"
        "from harbor.utils.trajectory_validator import TrajectoryValidator\n"
        "print(json.dumps([TrajectoryValidator().validate(one) for one in json.load(sys.stdin)]))"
    )
    checked = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps([*trajectories, unnumbered]),
        env={"PYTHONPATH": str(HARBOR), "PATH": os.defpath},
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(checked.stdout) == [True] * 6 + [False]
