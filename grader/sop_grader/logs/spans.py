"""Reads spans: OpenTelemetry's GenAI and MCP conventions, Google ADK's attributes, and OpenInference."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sop_grader.logs.entries import (
    ABSENT,
    Call,
    Conversation,
    Entry,
    Said,
    ShapeError,
    first,
    name_of,
    objects,
    part_of,
    seconds,
)
from sop_grader.logs.messages import exchange, read_messages
from sop_grader.logs.pairing import parsed
from sop_mcp.records import Unlogged

_ADK = "gcp.vertex.agent."
_CONVERSATION = ("gen_ai.conversation.id", "session.id", f"{_ADK}session_id")
_ARGUMENTS = ("gen_ai.tool.call.arguments", f"{_ADK}tool_call_args", "tool_arguments", "input.value")
_RESULT = ("gen_ai.tool.call.result", f"{_ADK}tool_response", "tool_response", "output.value")
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type")
_AGENTS = ("chat", "generate_content", "text_completion", "invoke_agent", "llm", "agent")
_SENT = ("gen_ai.input.messages", f"{_ADK}llm_request", "llm.input_messages", "gen_ai.prompt")
_ANSWER = ("gen_ai.output.messages", f"{_ADK}llm_response", "llm.output_messages", "gen_ai.completion")
_FLAT_WRAPPERS = re.compile(r"(?<=\d\.)(message|message_content|tool_call)\.")
_PAUSES = {
    "pydantic_ai.tool.deferral.name": "ApprovalRequired",
    "exception.type": "langgraph.errors.GraphInterrupt",
}
"""Each marks a call that stopped to wait for a person. If it goes on, it gets another span."""
_DEEPEST = 200


@dataclass(slots=True)
class Span:
    trace: str
    id: str
    parent: str
    name: str
    maker: str
    """Tells the agent's span of a call from the client's and the server's."""
    start: float
    end: float
    failed: bool
    attributes: dict[str, Any]


def read_span(record: dict[str, Any]) -> Span | None:
    """From OTLP, Tempo, Jaeger, Phoenix or an SDK's own JSON; None if it is no span."""
    ids = record | part_of(record, "context") if "context" in record else record
    own = name_of(ids, "spanId", "span_id", "spanID", "context.span_id")
    if not own or record.keys().isdisjoint(("attributes", "tags", "name")):
        return None
    attributes = _attributes(first(record, "attributes", "tags"))
    attributes |= {name[11:]: one for name, one in record.items() if name.startswith("attributes.")}
    for event in objects(first(record, "events", "span_events")):
        attributes = _attributes(event.get("attributes")) | attributes
    parents = [name_of(one, "spanID") for one in objects(record.get("references"))]
    start = first(record, "startTimeUnixNano", "start_time", "startTime")
    end = first(record, "endTimeUnixNano", "end_time", "endTime")
    with suppress(TypeError, OverflowError):
        end = end or start + record.get("duration")
    status = name_of(record | part_of(record, "status"), "status_code", "code", "status")
    status = (status or name_of(attributes, "otel.status_code")).upper()
    if kind := record.get("span_kind"):
        attributes.setdefault("openinference.span.kind", kind)
    return Span(
        name_of(ids, "traceId", "trace_id", "traceID", "context.trace_id"),
        own,
        name_of(record, "parentSpanId", "parent_span_id", "parent_id") or "".join(parents[:1]),
        name_of(record, "name", "operationName"),
        f"{record.get('kind') or attributes.get('span.kind')} {'mcp.method.name' in attributes}",
        seconds(start),
        seconds(end),
        status in ("2", "ERROR", "STATUS_CODE_ERROR") or bool(first(attributes, "error.type", "error")),
        attributes,
    )


def _attributes(given: Any) -> dict[str, Any]:
    if isinstance(given, dict):
        return dict(given)
    return {name_of(one, "key"): _plain(one.get("value")) for one in objects(given)}


def _plain(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if "kvlistValue" in value:
        return _attributes(part_of(value, "kvlistValue").get("values"))
    if "arrayValue" in value:
        return [_plain(one) for one in objects(part_of(value, "arrayValue").get("values"))]
    return parsed(value["intValue"]) if "intValue" in value else next(iter(value.values()), None)


def read_trace(spans: list[Span]) -> Iterator[Conversation]:
    """A part of a conversation for each span that tells of one. Its columns are the trace's attributes."""
    by_id = {span.id: span for span in spans}
    ordered = sorted(by_id.values(), key=lambda span: (span.start, -span.end))
    above = {span.id: list(_ancestors(span, by_id)) for span in ordered}
    calls = {span.id: call for span in ordered if (call := _call(span))}
    turns, cut = {}, set()
    for span in (span for span in ordered if span.id not in calls):
        try:
            turns.update({span.id: found} if (found := _turn(span)) else {})
        except ShapeError:
            cut.add(span.id)
    # An agent's span, or a framework's around a provider's, repeats the messages of those within it.
    repeating = set()
    for inner in turns:
        ids = [one.id for one in above[inner]]
        repeating.update(ids[: next((at for at, one in enumerate(ids) if one in calls), len(ids))])
    _count_once(calls, sorted((by_id[one] for one in calls), key=lambda span: len(above[span.id])), above)
    shared = next(filter(None, (name_of(span.attributes, *_CONVERSATION) for span in ordered)), "")
    for span in ordered:
        names = (name_of(one.attributes, *_CONVERSATION) for one in (*reversed(above[span.id]), span))
        part = Conversation(next(filter(None, names), shared or span.trace), [], at=span.start)
        if span.id in calls:
            part.ran = [calls[span.id]]
        elif span.id in turns and span.id not in repeating:
            part.history, part.entries = exchange(*turns[span.id])
            during = (call.at < span.start and span.end < call.ended_at for call in calls.values())
            within = (_kind(one) in ("tool", "guardrail") for one in above[span.id])
            if any(during) or any(within):  # neither a sub-agent nor a guardrail has a user
                part.history, part.entries = [], [one for one in part.entries if not isinstance(one, Said)]
        elif span.id in cut and span.id not in repeating and _kind(span) != "chain":
            part.unlogged = {Unlogged.WORDS} if calls else {Unlogged.WORDS, Unlogged.CALLS}
        elif _kind(span) not in _AGENTS:
            continue
        for one in (span, *above[span.id]):
            part.columns |= one.attributes
        yield part


def _ancestors(span: Span, by_id: dict[str, Span]) -> Iterator[Span]:
    """The nearest first. A damaged trace may have a circle."""
    seen = {span.id}
    while span.parent in by_id and span.parent not in seen and len(seen) < _DEEPEST:
        seen.add(span.parent)
        yield (span := by_id[span.parent])


def _kind(span: Span) -> str:
    kinds = [name_of(span.attributes, name).lower() for name in _KINDS if name in span.attributes]
    named = not kinds and "gen_ai.tool.name" in span.attributes
    if named or "execute_tool" in kinds or span.attributes.get("mcp.method.name") == "tools/call":
        return "tool"
    return kinds[0] if kinds else ""


def _call(span: Span) -> Call | None:
    attributes = span.attributes
    if _kind(span) != "tool" or any(attributes.get(name) == mark for name, mark in _PAUSES.items()):
        return None
    tool = name_of(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    if (tool := tool or span.name.rpartition(" ")[2]) == "(merged tools)":  # ADK's sum of parallel calls
        return None
    arguments, result = (first(attributes, *names, default=ABSENT) for names in (_ARGUMENTS, _RESULT))
    if attributes.get(f"{_ADK}tool_response") == "{}":  # ADK's content is switched off
        arguments, result = ABSENT if arguments == "{}" else arguments, ABSENT
    if isinstance(sent := parsed(arguments), dict) and sent.keys() >= {"args", "kwargs"}:
        arguments = ABSENT if sent["args"] else sent["kwargs"]
    call_id = name_of(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    # OpenInference marks a call that awaits approval only by its lack of an output.
    is_open = "input.value" in attributes and result is ABSENT and not span.failed
    return Call(tool, call_id, arguments, span.start, result, None if is_open else span.failed, span.end)


def _count_once(calls: dict[str, Call], spans: list[Span], above: dict[str, list[Span]]) -> None:
    """Merges the spans of one call into the outermost, which is the first in `spans`."""
    made: list[tuple[Call, list[Span]]] = []
    for span in spans:
        call, ancestors = calls[span.id], {one.id for one in above[span.id]}
        latest = reversed(made[-_DEEPEST:])
        for known, merged in sorted(latest, key=lambda one: one[1][0].id not in ancestors):
            outer, *inner = merged
            # Beside a span of the same maker it is a second call, unless that one failed and is tried again.
            beside = [one for one in inner if one.maker == span.maker and one.id not in ancestors]
            if _is_same(call, known, span.maker == outer.maker, outer.id in ancestors) and all(
                one.failed for one in beside
            ):
                known.tool, known.id = call.tool, known.id or call.id
                known.failed = call.failed or (outer.failed if beside else known.failed)
                known.arguments = call.arguments if known.arguments is ABSENT else known.arguments
                known.result = call.result if known.result is ABSENT else known.result
                merged.append(span)
                del calls[span.id]
                break
        else:
            made.append((call, [span]))


def _is_same(call: Call, known: Call, has_same_maker: bool, is_nested: bool) -> bool:
    if not known.tool.endswith(call.tool):  # an agent may put the server's name before a tool's
        return False
    sent = [parsed(one.arguments) for one in (call, known) if one.arguments is not ABSENT]
    alike = call.tool == known.tool and sent[:1] == sent[-1:]
    if is_nested:
        return alike or not has_same_maker
    signs = (known.at <= call.at < call.ended_at <= known.ended_at, call.id != "" and call.id == known.id)
    return alike and (all(signs) if has_same_maker else any(signs))


def _turn(span: Span) -> tuple[list[Entry], list[Entry]] | None:
    """What a model was sent, and its answer. Raises ShapeError if the span holds only some of that."""
    sent, answer = (_messages(span.attributes, names) for names in (_SENT, _ANSWER))
    if not (sent or answer):
        return None
    if not (sent and (answer or span.failed)):
        raise ShapeError("half of its messages are missing")
    asked, answered = read_messages(sent), read_messages(answer)
    # A model's span may last until the calls that it asked for have ended.
    answered_at = span.start if any(isinstance(one, Call) for one in answered) else span.end
    for entries, at in ((exchange(asked, [])[1], span.start), (answered, answered_at)):
        for entry in (one for one in entries if isinstance(one, Said | Call)):
            entry.at = at
    return asked, answered


def _messages(attributes: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    value = parsed(first(attributes, *names))
    if isinstance(value, dict):
        value = first(value, "contents", default=[value["content"]] if "content" in value else None)
    if value is None:
        flat = {
            key[len(name) + 1 :]: one
            for name in names[2:]
            for key, one in attributes.items()
            if key.startswith(f"{name}.")
        }
        value = _nested({_FLAT_WRAPPERS.sub("", key): one for key, one in flat.items()}) or []
    if not isinstance(value, list):
        raise ShapeError("its messages are cut short")
    return value


def _nested(flat: dict[str, Any], depth: int = 0) -> Any:
    """`0.tool_calls.1.id` and its like, as lists and objects."""
    if "" in flat or depth > 8:
        return flat.get("")
    groups: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, _, rest = key.partition(".")
        groups.setdefault(head, {})[rest] = value
    if numbers := sorted(filter(str.isdigit, groups), key=lambda head: (len(head), head)):
        return [_nested(groups[head], depth + 1) for head in numbers]
    return {head: _nested(inner, depth + 1) for head, inner in groups.items()}
