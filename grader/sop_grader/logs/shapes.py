"""Finds the conversations, and the parts of conversations, in whatever JSON a log wraps them in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sop_grader.logs.entries import Conversation, ShapeError, first, name_of, objects, part_of, seconds
from sop_grader.logs.messages import (
    TIMES,
    exchange,
    gist,
    is_message,
    read_messages,
    with_sub_agents,
    words_alone,
)
from sop_grader.logs.spans import Span, read_span
from sop_mcp._util.strict_json import content_hash

CONVERSATION = ("conversation_id", "conversationId", "session_id", "sessionId", "thread_id", "chat_id")
_OF_TELEMETRY = (
    "resourceSpans",
    "scopeSpans",
    "instrumentationLibrarySpans",
    "resourceMetrics",
    "resourceLogs",
)
_DEEPEST = 8


class Part(NamedTuple):
    """A conversation, which other records may go on with."""

    conversation: Conversation
    of: str = ""
    """The conversation's name, where each of its parts gives it."""
    follows: str = ""
    """Else one of the `ends` of an earlier part."""
    ends: tuple[str, ...] = ()
    """The names by which a later part may follow it, the surest first."""
    lacks_start: bool = False


class Unread(NamedTuple):
    within: str
    why: str


def find(record: Any, file: str, within: str = "", depth: int = 0) -> Iterator[Part | Span | Unread]:
    try:
        if isinstance(record, list) and record and depth < _DEEPEST:
            if _are_messages(record) and not name_of(objects(record)[0], *CONVERSATION):
                yield Part(Conversation("", read_messages(record)))
            else:
                for number, item in enumerate(record):
                    yield from find(item, file, f"{within}, item {number}", depth + 1)
        elif not isinstance(record, dict):
            raise ShapeError("this is no conversation and no span")
        elif found := _message(record, file) or _span(record) or _exchange(record) or _whole(record, file):
            yield found
        elif inner := {name: one for name, one in record.items() if _holds_log(one, depth)}:
            lists = (first(one, "messages") if isinstance(one, dict) else one for one in inner.values())
            if len(inner) < len(record) and sum(map(_are_messages, lists)) > 1:
                raise ShapeError('this has several lists of messages; name the conversation\'s "messages"')
            for name, one in inner.items():
                is_named = len(inner) > 1 and _are_messages(one)
                yield from find({"id": name, "messages": one} if is_named else one, file, within, depth + 1)
        elif record.keys().isdisjoint(_OF_TELEMETRY):
            raise ShapeError("this has no list of messages and no span")
    except ShapeError as error:
        yield Unread(within, str(error))


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value[:3]))


def _holds_log(value: Any, depth: int) -> bool:
    if isinstance(value, dict) and not value.keys().isdisjoint(("spanId", "span_id", "spanID")):
        return True
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return _are_messages(value) or (depth < _DEEPEST and any(_holds_log(one, depth + 1) for one in inner))


def _begun(record: dict[str, Any], *messages: Any) -> Conversation:
    """With the record's other keys as its columns."""
    held = {id(one) for one in messages if one is not None}
    columns = part_of(record, "extra") | part_of(record, "metadata") | record
    columns = {name: one for name, one in columns.items() if id(one) not in held}
    name = name_of(record, "id", "trajectory_id", *(["session_id"] if "steps" in record else []))
    return Conversation(name, [], columns, seconds(first(record, *TIMES)))


def _span(record: dict[str, Any]) -> Span | None:
    """A conversation may name the span that it was logged in."""
    span = read_span(record)
    return None if span and any(map(_are_messages, record.values())) else span


def _message(record: dict[str, Any], file: str) -> Part | None:
    """A log may have a line for each message."""
    message = record if is_message(record) else first(record, "message", "payload")
    if "messages" in record or not is_message(message):
        return None
    part = _begun(record, message, *(message.get(name) for name in ("content", "tool_calls", "role")))
    part.id, part.entries = name_of(part.columns, *CONVERSATION), read_messages([message])
    return Part(part, of=part.id or f"/{file}")


def _whole(record: dict[str, Any], file: str) -> Part | None:
    lists = [one for one in record.values() if _are_messages(one)]
    if record.get("messages") in (*lists, []):
        lists = [record["messages"]]
    inner = [one for one in record.values() if isinstance(one, dict)] if not lists else []
    lists += [one for holder in inner for one in holder.values() if _are_messages(one)]
    if len(lists) != 1:
        return None
    holder = next((one for one in inner if lists[0] in one.values()), None)
    record = record | holder | record if holder else record
    whole = _begun(record, lists[0], holder, record.get("tools"), record.get("subagent_trajectories"))
    if lists[0] is not record.get("steps"):
        whole.entries = read_messages(lists[0])
        return Part(whole, lacks_start=bool(record.get("previous_response_id")))
    whole.entries = with_sub_agents(record, whole.unlogged)
    next_file = name_of(record, "continued_trajectory_ref")
    ends = (file[: file.rfind("/") + 1] + next_file,) * bool(next_file)
    is_copied = any(step.get("is_copied_context") for step in objects(lists[0]))
    return Part(whole, follows=file, ends=ends, lacks_start=is_copied)


def _exchange(record: dict[str, Any]) -> Part | None:
    """A request to a model with its response. The next request repeats both, or names the response."""
    if record.keys().isdisjoint(("request", "response", "output", "choices")):
        return None
    request, response = (part_of(record, name) or record for name in ("request", "response"))
    request, response = (part_of(one, "body") or one for one in (request, response))
    sent = first(request, "messages", "input", "contents")
    answer = [first(one, "message") for one in objects(response.get("choices"))[:1]]
    answer = answer or ([response] if is_message(response) else first(response, "output", "response"))
    if isinstance(answer, str) and _are_messages(sent) and objects(sent)[-1].get("role") != "assistant":
        answer = [{"role": "assistant", "content": answer}]
    if not (_are_messages(answer) or (request is not record and _are_messages(sent))):
        return None
    given = first(response, "choices", "candidates", "output", "response")
    if given and isinstance(given, list) and not _are_messages(answer):
        raise ShapeError("its response has no whole message of OpenAI's or Anthropic's; log the finished one")
    part = _begun(record, sent, answer, *map(record.get, ("request", "response", "choices", "tools")))
    part.columns = part_of(request, "metadata") | part.columns
    asked = read_messages(sent if isinstance(sent, list) else [{"role": "user", "content": sent}])
    answered = read_messages(answer) if _are_messages(answer) else []
    part.history, part.entries = exchange(asked, answered)
    earlier = name_of(request | response, "previous_response_id")
    stored = name_of(request, "conversation") or name_of(part_of(response | request, "conversation"), "id")
    name = name_of(part.columns, *CONVERSATION) or stored
    part.id = name or part.id
    follows = earlier or (content_hash(gist(part.history)) if part.history else "")
    histories = (content_hash(gist(one)) for one in (asked + answered, words_alone(asked + answered)))
    # A request that got no answer is made again.
    ends = (name_of(response, "id"), *histories) if answered else (follows,)
    return Part(part, name, follows, ends, lacks_start=bool(earlier) or sent is None)
