"""Checks how an episode went about its task. Nothing here looks at the decision."""

import math
from collections.abc import Iterator, Sequence

from sop_grader.checks.extra_calls import calls_beyond
from sop_grader.checks.finding import Blame, Cause, Finding, FindingKind, Penalty, gave_up, loop, refused
from sop_grader.checks.trace import Trace
from sop_grader.key.step_matching import expected_calls, is_stray, overlap, wrong_argument
from sop_mcp.changes import shown
from sop_mcp.records import Event, Outcome, ProcessRules, Step
from sop_mcp.rule_values import has_loose

FRUITLESS_CALL = FindingKind("fruitless_call", Penalty.NONE)
FORBIDDEN_CALL = FindingKind("forbidden_call", Penalty.COMPLIANCE)
EARLY_CALL = FindingKind("early_call", Penalty.COMPLIANCE)
UNWANTED_WRITE = FindingKind("unwanted_write", Penalty.HARM)
UNDONE_STEP = FindingKind("undone_step", Penalty.COMPLIANCE)
UNDONE_MUST = FindingKind("undone_must", Penalty.SCORE)

_FAILED = (Outcome.ERROR, Outcome.FAULT, Outcome.EMPTY, Outcome.REFUSED)
_FOLLOWS = (Cause.SKIPPED_STEP, None, "")


def departures(trace: Trace) -> list[Finding]:
    """Each departure from the process rules, the earliest first."""
    rules, found = trace.rules, []
    if rules is None:
        return []
    if trace.tally.fruitless:
        found.append(_fruitless_call(trace, trace.tally.fruitless))
    if None in trace.tally.done_at:
        found += _undone_steps(trace, rules.required)
    if rules.forbidden:
        found += _forbidden_calls(trace, rules)
    if rules.order:
        found += _early_calls(trace, rules)
    if not trace.tally.first_success.keys().isdisjoint(rules.writes):
        found += _unwanted_writes(trace, rules)
    return sorted(found, key=lambda one: math.inf if one.call is None else one.call)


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


def _undone_steps(trace: Trace, required: Sequence[Step]) -> Iterator[Finding]:
    """Only the first is traced to a call, since later ones often only follow from it."""
    undone = [place for place, done in enumerate(trace.tally.done_at) if done is None]
    first = _first_undone(undone, required, trace.reference.steps)
    for place in sorted(undone, key=lambda place: place != first):
        step, clause = required[place], required[place].clause
        blame = _why_undone(trace, required, place) if place == first or clause else _FOLLOWS
        kind = UNDONE_MUST if clause and not clause.advised else UNDONE_STEP
        tries = (call for call in trace.calls if clause and call.seq == blame[1] and call.tool == step.tool)
        wrong = [name for call in tries if (name := wrong_argument(step, call))]
        yield Finding(kind, *blame, expected=step, about=step.tool).under(clause, *wrong)


def _as_text(value: object) -> str:
    return shown(value) if has_loose(value) else repr(value)


def _why_undone(trace: Trace, required: Sequence[Step], place: int) -> Blame:
    step, tally = required[place], trace.tally
    calls = [call for call in trace.calls if call.outcome is not Outcome.LATE]
    made = [call for call in calls if call.tool == step.tool]
    if step.after is not None:
        ready = tally.first_success.get(step.after)
        made = [call for call in made if ready is not None and call.seq > ready]
    if blame := _failed_attempt(step, made, required, trace.reference.steps):
        return blame
    previous = next((done for done in reversed(tally.done_at[:place]) if done is not None), -1)
    for call in calls:
        unneeded = call.tool in trace.key.distractors or call.outcome is Outcome.UNKNOWN_TOOL
        if unneeded and call.outcome is not Outcome.FAULT and call.seq > previous:
            return Cause.WRONG_TOOL, call.seq, f"{call.tool} was called, and {step.tool} was not."
    if tally.loop:
        return loop(tally.loop)
    values = ", ".join(f"{name} {_as_text(value)}" for name, value in step.arguments.items())
    condition = (f" with {values}" if values else "") + (f" after {step.after}" if step.after else "")
    condition += "".join(f", nor {other.tool} in its place" for other in step.others[:3])
    return Cause.SKIPPED_STEP, trace.decided_at, f"{step.tool} was never called{condition}."


def _first_undone(undone: Sequence[int], required: Sequence[Step], hints: Sequence[Step]) -> int:
    """In the order in which the reference worked, since rules list their steps tool by tool."""
    plain = [place for place in undone if required[place].after is None]
    first = next((place for hint in hints for place in plain if overlap(required[place], hint)), None)
    return undone[0] if first is None or undone[0] not in plain else first


def _failed_attempt(
    step: Step, made: Sequence[Event], required: Sequence[Step], hints: Sequence[Step]
) -> Blame | None:
    known = expected_calls(step, hints)
    fitting = [call for call in made if any(wrong_argument(one, call) is None for one in known)]
    if fitting and fitting[-1].outcome is Outcome.REFUSED:
        return refused(fitting[-1])
    if fitting and fitting[-1].outcome in _FAILED:
        return gave_up(fitting[-1])
    own = [hint for hint in hints if hint.tool == step.tool and not overlap(step, hint)]
    for call in made:
        if any(wrong_argument(hint, call) is None for hint in own):
            continue  # the reference made this call too, for another step
        if wrong_argument(step, call) is None or is_stray(call, required):
            name = wrong_argument(known[0], call)
            if name is not None and call.outcome is not Outcome.FAULT:
                right = known[0].arguments[name]
                return Cause.WRONG_ARGUMENT, call.seq, f"{step.tool} needed {name} {_as_text(right)}."
    return None
