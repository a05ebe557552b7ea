"""Reads messages: OpenAI's chat and Responses, Anthropic's, ATIF's steps, and those that spans hold.

They differ mostly in the names of the same few things, so one reader takes them all.
"""

from typing import Any

from sop_grader.logs.entries import (
    ABSENT,
    Call,
    Entry,
    Reply,
    Said,
    ShapeError,
    first,
    name_of,
    objects,
    part_of,
    seconds,
)
from sop_mcp.records import Unlogged

_AGENT, _USER = ("assistant", "agent", "model", "ai", "aimessagechunk"), ("user", "human", "customer")
_TOOL, _UNHEARD = ("tool", "function"), ("system", "developer", "reasoning", "thinking")
_ROLES = frozenset((*_AGENT, *_USER, *_TOOL, *_UNHEARD))
_CONTENT = ("content", "parts", "contents", "message", "text", "refusal", "audio")
_TEXTS = ("", "text", "input_text", "output_text", "refusal", "audio", "input_audio", "output_audio")
_CALLS = ("_call", "-call", "tool_use")
_REPLIES = ("_call_output", "_call_response", "tool_result", "tool-result")
_CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "source_call_id", "toolCallId", "toolUseId", "id")
_TOOL_NAMES = ("name", "function_name", "toolName")
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_REPLY_KEYS = ("function_response", "functionResponse", "toolResult")
_RESULTS = ("content", "output", "response", "result", "parts", "contents", "error")
_PLAIN_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_NO_TEXT = "(no text)"
TIMES = ("timestamp", "created_at", "started_at")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = name_of(value, "role", "type", "source").strip().lower()
    is_spoken = kind in _ROLES and not value.keys().isdisjoint((*_CONTENT, "tool_calls", "data", "summary"))
    is_item = kind.startswith("mcp_") or kind.endswith(_CALLS + _REPLIES)
    if is_spoken or is_item:  # as may a conversation, whose type is "phone_call"
        return not any(name_of(one, "role") in _ROLES for held in value.values() for one in objects(held))
    return is_message(value.get("kwargs"))


def read_messages(messages: list[Any]) -> list[Entry]:
    """Raises ShapeError on what may be a call or a turn, and is none that we know."""
    entries: list[Entry] = []
    for number, message in enumerate(messages):
        try:
            if entry := _plain(message):
                entries.append(entry)
            else:
                _read_message(message, entries)
        except ShapeError as error:
            raise ShapeError(f"message {number} {error}") from None
    return entries


def _plain(message: Any) -> Entry | None:
    """Most messages of a chat have one of these shapes, and so need no search for other names."""
    if type(message) is not dict or not message.keys() <= _PLAIN_KEYS:
        return None
    role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
    if role == "tool" and type(content) is str:
        return Reply(name_of(message, "name"), name_of(message, "tool_call_id"), content, False)
    if role in ("user", "assistant") and type(content) is str and content.strip() and not calls:
        return Said(role == "assistant", content)
    is_one_call = role == "assistant" and not content and type(calls) is list and len(calls) == 1
    return _call(calls[0], 0.0) if is_one_call and calls else None


def with_sub_agents(trajectory: dict[str, Any], unlogged: set[Unlogged]) -> list[Entry]:
    """An ATIF trajectory, with the calls of each sub-agent after the step that names it."""
    entries: list[Entry] = []
    held = {name_of(one, "trajectory_id"): one for one in objects(trajectory.get("subagent_trajectories"))}
    steps = trajectory.get("steps")
    for step in steps if isinstance(steps, list) else ():
        entries += read_messages([step])
        for result in objects(part_of(step, "observation").get("results")):
            for named in objects(result.get("subagent_trajectory_ref")):
                if inner := held.pop(name_of(named, "trajectory_id"), None):
                    entries += [one for one in with_sub_agents(inner, unlogged) if not isinstance(one, Said)]
                elif step.get("source") == "agent":
                    unlogged.add(Unlogged.CALLS)
    return entries


def _read_message(message: Any, entries: list[Entry]) -> None:
    if not isinstance(message, dict):
        raise ShapeError("is no object")
    role = message.get("role")
    if not isinstance(role, str):
        message = part_of(message, "data", "kwargs", "message") or message
        role = name_of(message, "role", "type", "source")
    role, content = role.strip().lower(), first(message, *_CONTENT)
    at = seconds(time) if (time := first(message, *TIMES)) else 0.0
    if role in _TOOL and not any(map(_is_reply, objects(content))):
        entries.append(_reply(message))
    elif role not in _ROLES:
        is_speech = content and role not in _TEXTS and not role.endswith(_CALLS + _REPLIES)
        if "role" in message or not role or is_speech:
            raise ShapeError("has no role that is known")
        _read_part(message, True, at, entries)
    elif role not in _UNHEARD and not message.get("is_copied_context"):
        known = len(entries)
        _read_content(content, role in _AGENT, at, entries)
        if role in _USER and len(entries) == known:  # a picture, or words left out, may answer a question
            entries.append(Said(False, _NO_TEXT, at))
        calls = message.get("tool_calls") or first(message, "toolCalls", "function_call")
        if role in _AGENT and calls:
            listed = calls if isinstance(calls, list) else [calls]
            entries += [_call(call, at) for call in listed if not (content and _has(content, call))]
            entries += map(_reply, objects(part_of(message, "observation").get("results")))


def _has(content: Any, call: Any) -> bool:
    """LangChain lists a call both among the parts and beside them."""
    ids = [name_of(part, *_CALL_IDS) for part in objects(content) if name_of(part, "type").endswith(_CALLS)]
    return bool(ids) and isinstance(call, dict) and name_of(call, *_CALL_IDS) in ids


def _read_content(content: Any, by_agent: bool, at: float, entries: list[Entry]) -> None:
    if content is None or isinstance(content, str):
        if content and not content.isspace():
            entries.append(Said(by_agent, content, at))
        return
    found: list[Entry] = []
    for part in content if isinstance(content, list) else [content]:
        _read_part(part if isinstance(part, dict) else {"text": part}, by_agent, at, found)
    for place, entry in enumerate(found):
        if place and isinstance(entry, Said) and isinstance(last := entries[-1], Said):
            last.text += f"\n{entry.text}"
        else:
            entries.append(entry)


def _read_part(part: dict[str, Any], by_agent: bool, at: float, entries: list[Entry]) -> None:
    """A part of a message, or an item of the Responses API."""
    kind = name_of(part, "type")
    if _is_reply(part):
        entries.append(_reply(part_of(part, *_REPLY_KEYS) or part))
    elif kind.endswith(_CALLS) or part_of(part, *_CALL_KEYS):
        entries.append(_call(part_of(part, *_CALL_KEYS) or part, at))
        hosted = kind.endswith(("search_call", "mcp_call")) and part.get("status") in ("completed", "failed")
        if hosted or first(part, "output", "error") is not None:
            entries.append(_reply(part))
    elif kind in _TEXTS:
        text = first(part, "text", "content", "refusal", "transcript")
        if not part.get("thought") and isinstance(text, str):
            _read_content(text, by_agent, at, entries)
    elif kind.startswith("mcp_approval_"):  # may be the consent that a rule asks for
        entries.append(Said(kind.endswith("request"), _NO_TEXT, at))
    elif kind == "item_reference":
        raise ShapeError("refers to an item that only the provider holds")
    elif ("tool" in kind or "call" in kind) and kind != "mcp_list_tools":
        raise ShapeError(f"has a part of the unknown type {kind[:40]!r}")


def _is_reply(part: dict[str, Any]) -> bool:
    return name_of(part, "type").endswith(_REPLIES) or bool(part_of(part, *_REPLY_KEYS))


def _call(call: Any, at: float) -> Call:
    if not isinstance(call, dict):
        raise ShapeError("has a call that is no object")
    inner, kind = part_of(call, "function", "custom") or call, name_of(call, "type")
    tool = name_of(inner, *_TOOL_NAMES, "function")
    if not tool and kind not in ("function_call", "tool_call") and kind.endswith("_call"):
        tool = kind.removesuffix("_call")  # one of the provider's own
    if not tool:
        raise ShapeError("has a call without a name")
    arguments = first(inner, "arguments", "input", "args", "action", default=ABSENT)
    if kind.startswith("custom"):
        arguments = {"input": None if arguments is ABSENT else arguments}
    return Call(tool, name_of(call, *_CALL_IDS), arguments, at)


def _reply(reply: dict[str, Any]) -> Reply:
    result = first(reply, *_RESULTS, default=ABSENT)
    return Reply(name_of(reply, *_TOOL_NAMES), name_of(reply, *_CALL_IDS), result, marks_error(reply))


def marks_error(reply: dict[str, Any]) -> bool:
    return any(map(reply.get, ("is_error", "isError", "error"))) or reply.get("status") in ("error", "failed")


def exchange(sent: list[Entry], answer: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Of one request to a model, the history that it repeats, and what is new with the answer."""
    known = len(sent)
    while known and not _is_the_agents(sent[known - 1]):
        known -= 1
    return sent[:known], sent[known:] + answer


def _is_the_agents(entry: Entry) -> bool:
    return isinstance(entry, Call) or (isinstance(entry, Said) and entry.by_agent)


def words_alone(entries: list[Entry]) -> list[Entry]:
    """The user's words and the agent's last before them, which is all the history that some apps keep."""
    kept: list[Entry] = []
    for entry in (one for one in entries if isinstance(one, Said)):
        if entry.by_agent and kept and _is_the_agents(kept[-1]):
            kept.pop()
        kept.append(entry)
    return kept


def gist(entries: list[Entry]) -> list[str]:
    """What two records of the same turns have in common."""
    turns = (one for one in entries if not isinstance(one, Reply))
    return [one.text.strip() if isinstance(one, Said) else f"{one.tool} {one.id}" for one in turns]
