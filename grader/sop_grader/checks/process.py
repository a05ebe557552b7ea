"""Checks how an episode went about its task. Nothing here looks at the decision."""

import math
from collections.abc import Iterator

from sop_grader.checks.extra_calls import calls_beyond
from sop_grader.checks.finding import Cause, Finding, FindingKind, Penalty
from sop_grader.checks.trace import Trace
from sop_grader.checks.undone_steps import undone_steps
from sop_grader.key.step_matching import wrong_argument
from sop_mcp.records import Event, ProcessRules

FRUITLESS_CALL = FindingKind("fruitless_call", Penalty.NONE)
FORBIDDEN_CALL = FindingKind("forbidden_call", Penalty.COMPLIANCE)
EARLY_CALL = FindingKind("early_call", Penalty.COMPLIANCE)
UNWANTED_WRITE = FindingKind("unwanted_write", Penalty.HARM)


def departures(trace: Trace) -> list[Finding]:
    """Each departure from the process rules, the earliest first."""
    rules, found = trace.rules, []
    if rules is None:
        return []
    if trace.tally.fruitless:
        found.append(_fruitless_call(trace, trace.tally.fruitless))
    if None in trace.tally.done_at:
        found += undone_steps(trace, rules.required)
    if rules.forbidden:
        found += _forbidden_calls(trace, rules)
    if rules.order:
        found += _early_calls(trace, rules)
    if rules.writes:
        found += _unwanted_writes(trace, rules)
    found.sort(key=lambda one: math.inf if one.call is None else one.call)
    return found


def _fruitless_call(trace: Trace, call: Event) -> Finding:
    for hint in trace.reference.steps:
        if hint.tool == call.tool and (name := wrong_argument(hint, call)):
            detail = f"{call.tool} found nothing; it needed {name} {hint.arguments[name]!r}."
            break
    else:
        detail = f"{call.tool} found nothing with these arguments, where there was something to find."
    return Finding(FRUITLESS_CALL, Cause.WRONG_ARGUMENT, call.seq, detail, done=call, about=call.tool)


def _forbidden_calls(trace: Trace, rules: ProcessRules) -> Iterator[Finding]:
    barred = {}
    for step in rules.forbidden:
        for call in trace.tally.by_tool.get(step.tool, ()):
            if wrong_argument(step, call) is None:
                barred[call.seq] = call
    for call in barred.values():
        detail = f"This call of {call.tool} is forbidden here."
        yield Finding(FORBIDDEN_CALL, Cause.WRONG_TOOL, call.seq, detail, done=call, about=call.tool)


def _early_calls(trace: Trace, rules: ProcessRules) -> Iterator[Finding]:
    by_tool, first_success = trace.tally.by_tool, trace.tally.first_success
    for first, second in rules.order:
        if second in by_tool and (call := by_tool[second][0]).seq < first_success.get(first, math.inf):
            detail = f"{second} came before {first} succeeded."
            yield Finding(
                EARLY_CALL, Cause.SKIPPED_STEP, call.seq, detail, expected=first, done=call, about=second
            )


def _unwanted_writes(trace: Trace, rules: ProcessRules) -> Iterator[Finding]:
    for call in calls_beyond(trace, rules.writes, rules.required, trace.tally.done_at):
        detail = f"No required step called for this {call.tool}."
        yield Finding(UNWANTED_WRITE, Cause.UNWANTED_CHANGE, call.seq, detail, done=call, about=call.tool)
