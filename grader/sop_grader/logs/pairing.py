"""Gives each call of a conversation its result, from later messages and from spans."""

import ast
import re
import warnings
from bisect import bisect
from collections import defaultdict
from contextlib import suppress
from itertools import accumulate
from typing import Any

from sop_bundles.files.json_values import to_json
from sop_grader.logs.entries import ABSENT, Call, Conversation, Reply, Said, first, parse_json, part_of
from sop_grader.logs.messages import marks_error
from sop_mcp.records import Unlogged

_JSON = re.compile(r'\s*(?:[{\["]|(?:-?\d{1,15}(?:\.\d{1,15})?|true|false|null)\s*$)')
_ERROR = re.compile(r"\s*(?:error(?!s\b)|an error occurred while)", re.IGNORECASE)
_DENIALS = ("Tool execution was not approved.", "The tool call was denied.")
"""What OpenAI's Agents SDK and Pydantic AI give as the result of a call that a person turned down."""
_OF_AN_ERROR = ("error", "message", "code", "retryable")
_OF_MCP = {"content", "structuredContent", "structured_content", "isError", "is_error", "_meta", "meta"}
_OF_MCP |= {"resultType", "result_type"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_NO_LITERAL = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
_LONGEST_LITERAL = 100_000
_MOST_WAITING = 1000


def paired(conversation: Conversation) -> list[Said | Call]:
    """In the order in which they happened, each call once. A result without a call shows a gap."""
    found: list[Said | Call] = []
    waiting: list[Call] = []
    replies: list[Reply] = []
    strays: list[Reply] = []
    batch = 0
    for entry in (*conversation.entries, None):
        if isinstance(entry, Reply):
            replies.append(entry)
            continue
        if replies:
            strays += _answer(waiting, replies)
            replies, batch = [], batch + 1
        if isinstance(entry, Call):
            entry.batch = batch
            waiting.append(entry)
        elif entry and not entry.by_agent:
            batch += 1
        if entry:
            found.append(entry)
    if conversation.ran:
        return _with_spans(found, conversation.ran)
    if strays:
        ids = {one.id for one in found if isinstance(one, Call)}
        conversation.unlogged.update(Unlogged.CALLS for one in strays if one.id not in ids)
    return found


def _answer(waiting: list[Call], replies: list[Reply]) -> list[Reply]:
    """By id, and else in order, with the latest calls first. Returns the replies that no call takes."""
    del waiting[:-_MOST_WAITING]
    waiting.sort(key=lambda call: -call.batch)
    latest = waiting[0].batch if waiting else 0
    for by_id in (True, False):
        left = []
        for reply in replies:
            for place, call in enumerate(waiting):
                in_order = call.batch == latest and reply.tool in ("", call.tool)
                if (reply.id and reply.id == call.id) if by_id else in_order:
                    call.result, call.failed = reply.result, reply.failed
                    del waiting[place]
                    break
            else:
                left.append(reply)
        replies = left
    return replies


def _with_spans(told: list[Said | Call], ran: list[Call]) -> list[Said | Call]:
    """A span has the last word on the call that a message asked for. Any other takes its place by time."""
    asked, others = defaultdict[str, list[Call]](list), defaultdict[int, list[Call]](list)
    for call in (one for one in told if isinstance(one, Call)):
        asked[call.tool].append(call)
    times = list(accumulate((one.at for one in told), max))
    spanned = {span.id for span in ran}
    for span in ran:
        alike = asked[span.tool] or next((v for n, v in asked.items() if n.endswith(f"_{span.tool}")), [])
        sent = parsed(span.arguments)
        ranks = []
        for place, one in enumerate(alike[:_MOST_WAITING]):
            by_id, differs = span.id and span.id == one.id, sent not in (ABSENT, parsed(one.arguments))
            has_other_id = one.at and one.id not in spanned and not differs
            if by_id or (one.at <= span.at and (has_other_id or not (span.id and one.id))):
                ranks.append((not by_id, differs, abs(span.at - one.at), place))
        if not ranks:
            others[bisect(times, span.at)].append(span)
            continue
        call = alike.pop(min(ranks)[-1])
        call.tool, call.at, call.ended_at = span.tool, span.at, span.ended_at
        call.failed = call.failed if span.failed is None else span.failed or bool(call.failed)
        call.arguments = span.arguments if isinstance(sent, dict) else call.arguments
        call.result = call.result if span.result is ABSENT else span.result
    return [one for place in range(len(told) + 1) for one in (*others[place], *told[place : place + 1])]


def parsed(value: Any) -> Any:
    """What a text spells in JSON, or as Python prints a dictionary; else the value as it is."""
    if not isinstance(value, str) or not _JSON.match(value):
        return value
    if value.startswith(("{'", "[{'")) and len(value) < _LONGEST_LITERAL:
        with suppress(*_NO_LITERAL), warnings.catch_warnings(action="ignore"):
            return to_json(ast.literal_eval(value))
    try:
        return parse_json(value)
    except ValueError:
        return value


def opened(result: Any, depth: int = 0) -> tuple[Any, bool]:
    """The tool's own result without the wrappers of protocols, and whether it marks an error."""
    result = parsed(result)
    if isinstance(result, str):
        return result, result in _DENIALS or bool(_ERROR.match(result))
    parts = result if isinstance(result, list) else [result]
    if not (parts and isinstance(parts[0], dict)) or depth > 4:
        return result, False
    if parts[0].get("type") in _TEXT_PARTS or parts[0].keys() in ({"text"}, {"json"}):
        values = [first(part, "text", "content", "json") for part in parts if isinstance(part, dict)]
        values = [value for value in values if value is not None]
        if len(values) == 1:
            return opened(values[0], depth + 1)
        if values and all(isinstance(value, str) for value in values):
            each = list(map(parsed, values))
            are_items = all(isinstance(one, dict) for one in each)
            return (each, False) if are_items else opened("\n".join(values), depth + 1)
    if not isinstance(result, dict):
        return result, False
    message = part_of(result, "data", "kwargs") if result.get("type") in ("tool", "constructor") else result
    if "tool_call_id" in message or (isinstance(result.get("content"), list) and result.keys() <= _OF_MCP):
        inner, failed = opened(first(message, "structuredContent", "content"), depth + 1)
        return inner, failed or marks_error(message)
    if result.keys() == {"result"}:  # how ADK and MCP carry a value that is no object
        return result, opened(result["result"], depth + 1)[1]
    return result, bool(result.get("error")) and all(key.startswith(_OF_AN_ERROR) for key in result)
