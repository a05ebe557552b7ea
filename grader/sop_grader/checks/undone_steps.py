"""Says why a required step was not done."""

from collections.abc import Iterator, Sequence

from sop_grader.checks.finding import Blame, Cause, Finding, FindingKind, Penalty, gave_up, loop, refused
from sop_grader.checks.trace import Trace
from sop_grader.key.step_matching import expected_calls, is_stray, overlap, wrong_argument
from sop_mcp.changes import shown
from sop_mcp.records import Event, Outcome, Step
from sop_mcp.rule_values import has_loose

UNDONE_STEP = FindingKind("undone_step", Penalty.COMPLIANCE)
UNDONE_MUST = FindingKind("undone_must", Penalty.SCORE)

_FAILED = (Outcome.ERROR, Outcome.FAULT, Outcome.EMPTY, Outcome.REFUSED)
_FOLLOWS = (Cause.SKIPPED_STEP, None, "")


def undone_steps(trace: Trace, required: Sequence[Step]) -> Iterator[Finding]:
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
