"""The function-calling baseline: the model gets the tools through its provider's own tool API."""

import json
from typing import Any

from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from sop_clients.agents.baselines.conflicting_answers import find_hedge
from sop_clients.agents.baselines.conversation import HELD_BACK, Conversation
from sop_clients.agents.baselines.final_answer import UnclearAnswerError, read_final_answer
from sop_clients.agents.mcp_session import Result
from sop_mcp.records import SUBMIT_TOOL

_INSTRUCTIONS = """\
You carry out a standard operating procedure for one case. Follow its steps in order, and get every fact \
from the case or from a tool: never make one up. You have {turns} turns for tool calls, and a turn may hold \
several calls. When you have read the results that you need, call {submit} on its own. \
The first valid decision is final."""
_NUDGE = "Nothing was recorded. Call a tool, or give your decision by calling {submit}."
_NOT_AN_OBJECT = "The arguments must be one JSON object. Make the call again."


async def solve(talk: Conversation) -> None:
    tools = [
        # Strict mode would rewrite the schemas, so that the model no longer saw the SOP's own.
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=tool.input_schema,
            strict=False,
        )
        for tool in talk.tools
    ]
    talk.begin(_INSTRUCTIONS.format(turns=talk.max_turns, submit=SUBMIT_TOOL))
    while not talk.submitted:
        reply = await talk.ask(tools=tools)
        if reply.tool_calls:
            await _make_calls(talk, reply.tool_calls, reply.text or "")
        else:
            await _read_text(talk, reply.text or "")


async def _make_calls(talk: Conversation, calls: list[ToolCallPart], text: str) -> None:
    concluding = all(call.tool_name == SUBMIT_TOOL for call in calls)
    if not concluding:
        talk.use_turn()
    elif hedge := find_hedge(talk.decision_fields, [_as_written(call) for call in calls], text):
        refusal = talk.refuse(hedge)
        for call in calls:
            talk.answer(call, refusal)
        return
    for call in calls:
        arguments = _arguments(call)
        if call.tool_name != SUBMIT_TOOL:
            result = (
                Result.error(_NOT_AN_OBJECT)
                if arguments is None
                else await talk.call(call.tool_name, arguments)
            )
        elif not concluding:
            result = Result.error(HELD_BACK)
        else:
            result = talk.refuse(_NOT_AN_OBJECT) if arguments is None else await talk.submit(arguments)
        talk.answer(call, result)
        if talk.submitted:
            return


def _as_written(call: ToolCallPart) -> str:
    """Not `args_as_json_str`, which keeps only the last of a repeated key."""
    return call.args if isinstance(call.args, str) else json.dumps(call.args or {})


def _arguments(call: ToolCallPart) -> dict[str, Any] | None:
    try:
        return call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        return None


async def _read_text(talk: Conversation, text: str) -> None:
    try:
        answers = read_final_answer(text, talk.fields) if talk.fields else None
    except UnclearAnswerError as error:
        talk.tell(talk.refuse(str(error)).text)
        return
    if answers is None:
        talk.use_turn()
        talk.tell(_NUDGE.format(submit=SUBMIT_TOOL))
    elif (result := await talk.submit(answers)).is_error:
        talk.tell(result.text)
