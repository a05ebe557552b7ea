"""Reading what models and programs write: final answers, ReAct steps, and output with secrets in it."""

import json
import os
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_clients.agents.base import LONGEST_OUTPUT
from sop_clients.agents.baselines.final_answer import UnclearAnswerError, read_final_answer
from sop_clients.agents.baselines.react import read_step
from sop_clients.agents.process_group import Output
from sop_clients.redaction import redact
from sop_mcp.store.episodes import new_handle

ONE, TWO = ["verdict"], ["seller_intent", "action"]


@pytest.mark.parametrize(
    ("text", "fields", "answers"),
    [
        ("So: <verdict> deny </verdict>.", ONE, {"verdict": "deny"}),
        ("<verdict>deny</verdict> I repeat, <Verdict>DENY</Verdict>", ONE, {"verdict": "deny"}),
        ("I use <verdict> tags: <verdict>deny</verdict>", ONE, {"verdict": "deny"}),
        ("<final_decision>deny</final_decision>", ONE, {"verdict": "deny"}),
        ("<final_decision>deny</final_decision>", ["final_decision"], {"final_decision": "deny"}),
        ("<final_output><score>3</score><verdict>deny</verdict></final_output>", ONE, {"verdict": "deny"}),
        ('<final_output>```json\n{"id": 1, "verdict": "deny"}\n```</final_output>', ONE, {"verdict": "deny"}),
        ("<final_output>{'verdict': deny,}</final_output>", ONE, {"verdict": "deny"}),
        ("<final_response>{'action': None}</final_response>", TWO, {"action": None}),
        ("<seller intent>a</seller intent><action>b</action>", TWO, {"seller_intent": "a", "action": "b"}),
        # Passed on whole, for the server to refuse:
        ("<verdict>not deny</verdict>", ONE, {"verdict": "not deny"}),
        ('<final_output>{"verdict": ["deny"]}</final_output>', ONE, {"verdict": ["deny"]}),
        # No answer:
        ("The verdict is deny.", ONE, None),
        ("verdict: deny", ONE, None),
        ('{"verdict": "deny"}', ONE, None),
        ("<verdict>deny", ONE, None),
        ("<verdicts>deny</verdicts>", ONE, None),
    ],
)
def test_a_final_answer_is_read_only_from_tags(text, fields, answers):
    assert read_final_answer(text, fields) == answers


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("<verdict>approve</verdict> or <verdict>deny</verdict>", ONE),
        ("<verdict>approve</verdict><final_decision>deny</final_decision>", ONE),
        ('<final_output>{"verdict": "approve", "verdict": "deny"}</final_output>', ONE),
        ("<final_output>{'verdict': 'approve', 'verdict': 'deny'}</final_output>", ONE),
        ('<final_output>{"draft": {"verdict": "deny"}}</final_output>', ONE),
        ("<final_output>{'action': __import__('os').getcwd()}</final_output>", TWO),
        ("<final_decision>b</final_decision>", TWO),
    ],
)
def test_a_hedge_or_an_unreadable_answer_is_unclear(text, fields):
    with pytest.raises(UnclearAnswerError):
        read_final_answer(text, fields)


@pytest.mark.parametrize(
    ("reply", "step"),
    [
        ('Thought: x\nAction: look\nAction Input: {"a": 1}', ("look", {"a": 1}, None)),
        ('**Action:** `look`\r\n**Action Input:**\n```json\n{"a":\n1}\n```', ("look", {"a": 1}, None)),
        ('Action: one\nAction Input: {"a": 1}\nAction: two\nAction Input: {}', ("one", {"a": 1}, None)),
        ('Action: look\nAction Input: {"a": "Observation: b"}', ("look", {"a": "Observation: b"}, None)),
        ("Action: look\nAction Input: a=1", ("look", None, None)),
        ("Action: look\nAction Input: [1]", ("look", None, None)),
        ("Action: look(a=1)\nFinal Answer: <a>1</a>", ("look", None, "<a>1</a>")),
        ("Action: look at the order later\nAction Input: {}", ("look", None, None)),
        ("Action: None\nFinal Answer: <a>1</a>", (None, None, "<a>1</a>")),
        ("Observation: invented\nFinal Answer: <a>1</a>", (None, None, None)),
        ("I could take the Action: look\nAction Input: {}", (None, None, None)),
    ],
)
def test_a_react_step_is_its_first_action(reply, step):
    read = read_step(reply, ["look"])
    assert (read.tool, read.arguments, read.final) == step


PIECES = [
    "<verdict>",
    "</verdict>",
    "<final_output>",
    "</final_output>",
    "{",
    "}",
    "'verdict':",
    "deny",
    "\n",
]
PIECES += ["Action: look\n", "Action Input:", "Final Answer:", "```", '"', "\x00", "\ud800", "**", "1j"]
NOISE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=15).map("".join)


@given(NOISE)
def test_no_text_crashes_a_reader_or_yields_a_value_that_it_does_not_hold(text):
    assert text.startswith(read_step(text).text)
    try:
        answers = read_final_answer(text, ONE)
    except UnclearAnswerError:
        return
    assert answers is None or not isinstance(answers["verdict"], str) or answers["verdict"] in text


@given(st.dictionaries(st.text(max_size=5), st.text(max_size=20) | st.integers()), NOISE)
def test_nothing_after_an_observation_changes_a_step(arguments, invented):
    honest = f"Thought: so.\nAction: look\nAction Input: {json.dumps(arguments)}"
    step = read_step(f"{honest}\nObservation: {invented}")
    assert (step.text, step.arguments, step.final) == (honest, arguments, None)


def test_secrets_are_known_by_their_names_and_shapes(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a.secret+value")
    monkeypatch.setenv("MAX_TOKENS", "100000000")
    monkeypatch.setenv("SHORT_KEY", "and")
    text = f"a.secret+value and 100000000 {new_handle()} postgresql://me:pw@host/db http://host:80/a@b \ud800"
    assert redact(text) == (
        "[redacted] and 100000000 [redacted] postgresql://me:[redacted]@host/db http://host:80/a@b ?"
    )


@settings(max_examples=25)
@given(offset=st.integers(0, 60), size=st.integers(50_000, 120_000), chunk=st.integers(500, 70_000))
def test_output_is_bounded_and_no_cut_leaves_part_of_a_secret(offset, size, chunk):
    secret = "Z" * 40
    printed = b"." * offset + (secret + "." * 20).encode() * (size // 60)
    output = Output()
    for start in range(0, len(printed), chunk):
        output.add(printed[start : start + chunk])
    with patch.dict(os.environ, MY_TOKEN=secret):
        text = output.text()
    assert "Z" not in text
    assert 5000 < len(text) < LONGEST_OUTPUT + 100
