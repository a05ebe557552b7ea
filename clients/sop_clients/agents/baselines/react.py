"""The ReAct baseline (Yao et al., 2022): thoughts, actions and observations in plain text.

It needs no tool API. Only the first action of a reply counts, and all that follows it is cut off, so
that a model never reads an observation of its own making.
"""

import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from sop_clients.agents.baselines.conflicting_answers import find_hedge
from sop_clients.agents.baselines.conversation import HELD_BACK, Conversation
from sop_clients.agents.baselines.final_answer import UnclearAnswerError, read_final_answer
from sop_clients.agents.mcp_session import Result
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import SUBMIT_TOOL

_INSTRUCTIONS = """\
You carry out a standard operating procedure for one case. Follow its steps in order, and get every fact \
from the case or from a tool: never make one up.

These are the tools, each with the JSON Schema of its input:
{tools}

Take one step in each reply, in exactly this form, and then stop:

Thought: what you know and what you need next
Action: the name of one tool
Action Input: its arguments, as one JSON object

The result comes back as "Observation: ...". Never write an observation yourself. You have {turns} steps, \
and you must use at least one of the procedure's tools. To conclude, take {submit} as your action, or write:

Thought: why this is the outcome
Final Answer: {answer}

The first valid decision is final."""
# The procedure is long, and comes between the instructions and the case.
_OPENING = "Take your first step now, in three lines that begin with Thought:, Action: and Action Input:."
_NUDGE = "Nothing was done. Write Action: and Action Input: lines, or Final Answer: {answer}"
_TOO_EARLY = "Your decision was not submitted: use at least one of the procedure's tools first."
_BAD_ACTION = "After Action: write only one of {names}. After Action Input: write one JSON object."
_STOP = ["\nObservation:"]


def _heading(words: str) -> re.Pattern[str]:
    """At the start of a line. Models often set headings in Markdown, and number them."""
    return re.compile(rf"^[ \t>#*-]{{0,12}}{words}(?: \d+)?\**:[ \t*]*", re.IGNORECASE | re.MULTILINE)


_OBSERVATION = _heading("Observation")
_ACTION = _heading("Action")
_INPUT = _heading("Action Input")
_FINAL = _heading("Final Answer")
_NAME = re.compile(r"\s*[`\"']?([\w.-]*[\w-])([^\n]*)")
_BEFORE_JSON = re.compile(r"\s*(?:```[a-z]*|`)?\s*")


@dataclass(frozen=True)
class Step:
    text: str
    """The part of the reply that counts."""
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    """None if the action is not just a name with a JSON object."""
    final: str | None = None
    """What follows "Final Answer:"."""
    submissions: tuple[str, ...] = ()
    """The input of each action of the reply that submits a decision, as written."""


def read_step(reply: str, tools: Container[str] = ()) -> Step:
    text = _OBSERVATION.split(reply, maxsplit=1)[0]
    final = _FINAL.search(text)
    answer = text[final.end() :] if final else None
    for action in _ACTION.finditer(text):
        name, given = _NAME.match(text, action.end()), _INPUT.search(text, action.end())
        if name and given and not name[2].strip("`\"'*.() \t\r"):
            arguments, end = _read_object(text, given.end())
            return Step(text[:end], name[1], arguments, answer, tuple(_submissions(text)))
        # Without an input, "Action: None" beside an answer is prose, as is a report's "Action: refund".
        if name and (given or name[1] in tools):
            return Step(text, name[1], None, answer)
    return Step(text, final=answer)


def _submissions(text: str) -> Iterator[str]:
    for action in _ACTION.finditer(text):
        name = _NAME.match(text, action.end())
        if name and name[1] == SUBMIT_TOOL and (given := _INPUT.search(text, action.end())):
            arguments, end = _read_object(text, given.end())
            if arguments is not None:
                yield text[text.index("{", given.end()) : end]


def _read_object(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """The JSON object that begins there, and where it ends."""
    before = _BEFORE_JSON.match(text, start)
    try:
        value, end = json.JSONDecoder().raw_decode(text, before.end() if before else start)
    except (ValueError, RecursionError):
        return None, len(text)
    return (value if isinstance(value, dict) else None), end


async def solve(talk: Conversation) -> None:
    listing = "\n".join(
        f"- {tool.name}: {tool.description} {dumps(tool.input_schema)}" for tool in talk.tools
    )
    talk.begin(
        _INSTRUCTIONS.format(
            tools=listing, turns=talk.max_turns, submit=SUBMIT_TOOL, answer=talk.answer_format
        )
    )
    talk.tell(_OPENING)
    procedure_tools = {tool.name for tool in talk.tools} - {SUBMIT_TOOL}
    may_conclude = not procedure_tools
    while not talk.submitted:
        step = read_step((await talk.ask(stop=_STOP)).text or "", procedure_tools)
        talk.keep_only(step.text)
        note = ""
        if step.tool is None or step.tool == SUBMIT_TOOL:
            result = await _conclude(talk, step, may_conclude)
        else:
            talk.use_turn()
            if step.arguments is None:
                result = Result.error(_bad_action(talk))
            else:
                result = await talk.call(step.tool, step.arguments)
                may_conclude |= step.tool in procedure_tools
            note = "" if step.final is None else f"\n{HELD_BACK}"
        talk.tell(f"Observation: {result.text}{note}")


def _bad_action(talk: Conversation) -> str:
    return _BAD_ACTION.format(names=", ".join(tool.name for tool in talk.tools))


async def _conclude(talk: Conversation, step: Step, may_conclude: bool) -> Result:
    answers, problem = step.arguments, _bad_action(talk)
    if step.tool is None and step.final is not None and not talk.fields:
        answers = {}  # the task is all actions, and this ends it
    elif step.tool is None:
        try:
            answers = read_final_answer(step.text if step.final is None else step.final, talk.fields)
        except UnclearAnswerError as error:
            problem = str(error)
        else:
            problem = _NUDGE.format(answer=talk.answer_format)
            if answers is None and step.final is None:
                talk.use_turn()
                return Result.error(problem)
    if not may_conclude:
        talk.use_turn()
        return Result.error(_TOO_EARLY)
    if step.submissions and (hedge := find_hedge(talk.decision_fields, step.submissions, step.final or "")):
        return talk.refuse(hedge)
    return talk.refuse(problem) if answers is None else await talk.submit(answers)
