"""`--answer stdout`: an agent that knows nothing of start_task or submit_decision."""

import json
import shlex
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_clients.agents.baselines.final_answer import UnclearAnswerError
from sop_clients.agents.printed_answer import read_printed_answer
from sop_clients.runner import AgentSpec
from sop_mcp.decision import DecisionField
from sop_mcp.errors import SopError
from sop_mcp.records import PlanOptions
from tests.clients.running import SOP_TEXT, program, run_one

pytestmark = pytest.mark.usefixtures("marks")

FIELDS = [DecisionField(name="verdict", column="verdict", kind="label", labels=("approve", "deny"))]


def printing(*steps):
    return AgentSpec(command=program(*steps), answer="stdout")


def test_the_printed_decision_is_submitted(refunds):
    found = run_one(refunds, printing("print"), tasks=None)
    denied = {episode.input["order_id"] for episode in found if episode.decision == {"verdict": "deny"}}
    assert denied == {"o150", "o250"}
    assert {(episode.rationale, len(episode.calls)) for episode in found} == {("By amount.", 1)}


LISTING = """
import json, sys, urllib.request
body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
request = urllib.request.Request(sys.argv[1], body, headers)
tools = json.load(urllib.request.urlopen(request))["result"]["tools"]
print(json.dumps([[tool["name"] for tool in tools], json.load(open(sys.argv[2])).get("sop")]))
"""


@pytest.mark.parametrize(("withhold", "text"), [(False, SOP_TEXT), (True, None)])
def test_the_program_gets_its_task_in_a_file_and_only_the_sops_tools(refunds, withhold, text):
    agent = AgentSpec(
        command=shlex.join([sys.executable, "-S", "-c", LISTING, "{url}", "{task}"]), answer="stdout"
    )
    [episode] = run_one(refunds, agent, plan=PlanOptions(max_tasks=1, withhold_sop=withhold))
    assert json.loads(episode.agent.output) == [["get_order"], text]


def test_the_tasks_file_asks_for_a_printed_decision(refunds):
    [episode] = run_one(refunds, AgentSpec(command="cat {task}", answer="stdout"))
    instructions = json.loads(episode.agent.output)["instructions"]
    assert "one JSON object with the keys verdict" in instructions
    assert "submit_decision" not in instructions


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["say:I approve."], 'the command printed no clear decision. Print {"verdict": ...}'),
        (['say:{"verdict": "maybe"}'], "the printed decision was refused"),
        (["print", "exit:1"], "the command exited with status 1"),
    ],
)
def test_without_a_valid_decision_and_a_good_exit_the_episode_fails(refunds, steps, reason):
    [episode] = run_one(refunds, printing(*steps))
    assert (episode.status, episode.reason[: len(reason)]) == ("failed", reason)


def test_a_run_is_resumed_with_its_own_way_of_answering(refunds):
    run_one(refunds, printing("print"), run="r")
    run_one(refunds, program("print"), run="r", resume=True)
    with pytest.raises(SopError, match="another agent's"):
        run_one(refunds, AgentSpec(command=program("print"), answer="tool"), run="r", resume=True)


@pytest.mark.parametrize(
    "printed",
    [
        '{"verdict": "approve"}\nOn second thought:\n{"verdict": "deny"}\nDone.',
        '```json\n{\n "Verdict": "deny",\n "note": "a } brace", "facts": {"verdict": "approve"}\n}\n```',
        "It's {'verdict': 'deny'}, isn't it?",
        'log: {"order": {"id": "o1", ...\n{"verdict": "deny"}',
        '{"amount": 150}\n<verdict>deny</verdict>',
        '<final_output>{"verdict": "deny"}</final_output>',
        '<verdict>approve</verdict> perhaps.</think>{"verdict": "deny"}',
    ],
)
def test_the_last_object_or_the_tags_are_the_answer(printed):
    assert read_printed_answer(printed, FIELDS) == {"verdict": "deny"}


@pytest.mark.parametrize("raw", ["<think>Perhaps.</think> Deny.", "Perhaps.</think> Deny.", "<think>Perh"])
def test_thinking_that_the_decision_quotes_does_not_hide_it(raw):
    answer = {"verdict": "deny", "rationale": raw}
    assert read_printed_answer(json.dumps(answer), FIELDS) == answer


@pytest.mark.parametrize(
    "printed",
    [
        "deny",
        '{"verdict": "deny"}\n{"error": "the model gave up"}',
        '{"verdict": "approve", "verdict": "deny"}',
        '<verdict>approve</verdict>\n{"verdict": "deny"}',
        "<verdict>approve</verdict><verdict>deny</verdict>",
        '[{"verdict": "approve"}, {"verdict": "deny"}]',
        '{"verdict": "approve"}\n{"verdict": "de',
        '{"draft": {"verdict": "deny"}}',
        '<think>{"verdict": "deny"}',
    ],
)
def test_prose_drafts_and_two_answers_are_no_answer(printed):
    with pytest.raises(UnclearAnswerError):
        read_printed_answer(printed, FIELDS)


PIECES = [
    "{",
    "}",
    "[",
    "]",
    ",",
    '"',
    "'",
    "\\",
    "\n",
    '"verdict":',
    '"deny"',
    "<verdict>",
    "</verdict>",
    "</think>",
]
NOISE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=15).map("".join)


@given(NOISE)
def test_any_output_gives_an_answer_or_a_message(printed):
    with suppress(UnclearAnswerError):
        assert read_printed_answer(printed, FIELDS).keys() <= {"verdict", "rationale"}


@given(NOISE.filter(lambda text: "<" not in text), st.text(max_size=20).filter(lambda text: "<" not in text))
def test_no_earlier_line_changes_the_last_object(log, rationale):
    answer = {"verdict": "deny", "rationale": rationale}
    assert read_printed_answer(f"{log}\n{json.dumps(answer)}\n", FIELDS) == answer
