"""Finds tools that are missing, empty, failing or random."""

import re
from collections.abc import Iterator, Sequence

from sop_bundles.audit.findings import Flaw, Kind, error_if, short
from sop_bundles.audit.probe import SeenCall, Survey
from sop_bundles.audit.probe_arguments import Basis
from sop_bundles.files.json_values import leaves
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import Event, Failure, ToolSpec

_REPEATED_TASKS = 40
# No arguments excuse these, whereas an exception may be a class's way to refuse bad ones.
_BROKEN = (Failure.BROKEN, Failure.UNAVAILABLE)
_UNKNOWN_TOOL = re.compile(
    r"NotImplementedError|(invalid|unknown|unsupported|unrecogni[sz]ed|no such) tool(_name)?\b"
    r"|\btool (\S+ )?(is )?not (found|supported)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"not (yet )?implemented|unimplemented|\btodo\b|\bstub\b|placeholder", re.IGNORECASE
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d|[0-9a-f]{8}|^[a-z]+[-_]?\d{4,}$", re.IGNORECASE)
_STAMP_NAME = re.compile(r"(^|[\W_])(id|uuid|token|time|timestamp|at)$", re.IGNORECASE)


def _is_fair(call: SeenCall, tool: ToolSpec) -> bool:
    """Whether the arguments were the task's own and fitted the schema, so that the tool should answer."""
    task, event, basis = call
    # A declared write rightly refuses a borrowed key, and a bare `id` may have come from any record.
    borrowed = tool.writes or ("id" in event.arguments and "id" not in task.row)
    return not event.violation and (basis is Basis.REFERENCE or not (basis is Basis.GUESSED or borrowed))


def find_tool_faults(survey: Survey) -> Iterator[Flaw]:
    for tool in survey.tools:
        calls, needed = survey.calls[tool.name], tool.name not in survey.bundle.distractors
        if calls and all(_is_unimplemented(call.event) for call in calls):
            task, event, _ = calls[0]
            yield Flaw(
                kind=Kind.UNIMPLEMENTED,
                severity=error_if(needed),
                message=f"{tool.name} is declared but not implemented.",
                evidence=f"Task {task.id}: {short(event.error or dumps(event.result))}",
                remedy="Write it in tools.py as a function, or as a method of a class named ...Manager; "
                "or declare it under lookups, or remove it from toolspecs.json.",
                tool=tool.name,
            )
        elif needed:
            yield from _stub(tool, calls, survey.small_sample)
            yield from _failure(tool, calls, survey.small_sample)


def unexercised(survey: Survey) -> Iterator[tuple[str, str]]:
    """Each tool that never gave a result, with the reason."""
    for tool in survey.tools:
        if not (calls := survey.calls[tool.name]):
            yield tool.name, "A required argument is blank in every task."
        elif all(_is_unimplemented(call.event) for call in calls):
            yield tool.name, "It is not implemented."
        elif not any(call.event.returned for call in calls):
            fair = [call for call in calls if _is_fair(call, tool)]
            guessed = "No task or result supplies valid arguments, and a guess failed"
            error = short((fair or calls)[-1].event.error or "")
            yield tool.name, f"{'Every call failed' if fair else guessed}: {error}"


def _is_unimplemented(event: Event) -> bool:
    """Whether the toolbox, or the dispatcher in a user's code, answered that it has no such tool."""
    answer = event.error or dumps(event.result)
    missed = rf"(KeyError: |has no attribute )'{re.escape(event.tool)}'"
    return event.failure is Failure.MISSING or bool(_UNKNOWN_TOOL.search(answer) or re.search(missed, answer))


def _stub(tool: ToolSpec, calls: Sequence[SeenCall], small_sample: bool) -> Iterator[Flaw]:
    returned = [call for call in calls if call.event.returned]
    results = {dumps(call.event.result) for call in returned}
    if len(results) != 1:
        return
    (result,) = results
    # A search may rightly find nothing for made-up arguments, or for the tasks of a small sample.
    empty = result in ('""', "{}", "[]") and not small_sample and any(_is_fair(one, tool) for one in returned)
    if result == "null" or empty or _PLACEHOLDER.search(result):
        yield Flaw(
            kind=Kind.STUB,
            message=f"{tool.name} never returns any data.",
            evidence=f"It returned {short(result)} on all {len({call.task.id for call in returned})} tasks.",
            remedy="Make it return a result, or list it under distractors if no task needs it.",
            tool=tool.name,
        )


def _failure(tool: ToolSpec, calls: Sequence[SeenCall], small_sample: bool) -> Iterator[Flaw]:
    """A tool that breaks on fair calls. To refuse some is a tool's right, as when a step does not apply."""
    answered = {call.task.id for call in calls if _complaint(call.event) is None}
    failed = {
        call.task.id: call.event
        for call in calls
        if call.task.id not in answered and (_is_fair(call, tool) or call.event.failure in _BROKEN)
    }
    broken = {task: event for task, event in failed.items() if event.failure}
    # A small sample may lack the tasks on which it accepts a call.
    if shown := broken or ({} if answered or small_sample else failed):
        task, event = next(iter(shown.items()))
        verb, tried = "fails" if broken else "refuses the call", len({call.task.id for call in calls})
        yield Flaw(
            kind=Kind.TOOL_ERROR,
            severity=error_if(bool(broken) and not answered),
            message=f"{tool.name} {verb} on {len(shown)} of {tried} tasks.",
            evidence=f"Task {task}, with {short(dumps(event.arguments))}: {short(_complaint(event) or '')}",
            remedy="Mend the tool or those tasks' data. A function takes `task` and `calls` before its "
            "arguments, and raises ToolError to refuse a call on purpose."
            if broken
            else "Mend the tool, or add a task in which this call is accepted.",
            tool=tool.name,
            tasks=tuple(shown),
        )


def _complaint(event: Event) -> str | None:
    """The call's error, be it raised or returned as {"error": ...}."""
    if isinstance(event.result, dict) and event.result.get("error"):
        return dumps(event.result)
    return event.error


def _differences(pairs: Sequence[tuple[Event, Event]]) -> Iterator[tuple[str, str, object, object]]:
    """The tool, the path in its result, and the two values there."""
    steady = True
    for first, second in pairs:
        one, two = dict(leaves(first.result)), dict(leaves(second.result))
        if second.returned:
            for path in (path for path in one | two if one.get(path) != two.get(path)):
                steady = False
                yield first.tool, path, one.get(path), two.get(path)
        elif steady:  # after one result has changed, a later call may fail for holding the old value
            steady = False
            yield first.tool, "", first.result, f"the error {second.error}"


def find_randomness(survey: Survey) -> Iterator[Flaw]:
    """Repeat some episodes as another trial, which reseeds the tools, and compare the results."""
    changed: dict[str, list[tuple[str, str, object, object]]] = {}
    for probe in survey.probes[:_REPEATED_TASKS]:
        for calls in (probe.own, probe.solving):
            for tool, path, before, after in _differences(survey.repeat(probe.task, calls)):
                changed.setdefault(tool, []).append((probe.task.id, path, before, after))
    for tool, changes in changed.items():
        grave = [change for change in changes if not _is_stamp(*change[1:])]
        task, path, before, after = (grave or changes)[0]
        yield Flaw(
            kind=Kind.NONDETERMINISTIC,
            severity=error_if(bool(grave)),
            message=f"{tool} gives different {'results' if grave else 'times or ids'} for the same call.",
            evidence=f"Task {task}: {path or 'the result'} was {short(dumps(before), 80)}, "
            f"then {short(dumps(after), 80)}.",
            remedy="Derive the result from the task and the call, not from random numbers or the clock.",
            tool=tool,
            tasks=tuple(dict.fromkeys(change[0] for change in changes)),
        )


def _is_stamp(path: str, before: object, after: object) -> bool:
    """Whether two values are times or ids, which seldom bear on a decision."""
    texts = all(isinstance(value, str) and _STAMP.search(value) for value in (before, after))
    return bool(texts or _STAMP_NAME.search(path))
