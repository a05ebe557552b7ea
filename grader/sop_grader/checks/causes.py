"""Gives a failed episode its one cause and its first bad step, by rule."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from sop_grader.checks.process import Review, expected_calls, is_stray
from sop_grader.key.step_matching import overlap, wrong_argument
from sop_mcp.effects.compare import ChangeDiff
from sop_mcp.records import Episode, Event, Outcome, ProcessRules, Status, Step


class Cause(StrEnum):
    NO_DECISION = "no_decision"
    SKIPPED_STEP = "skipped_step"
    WRONG_TOOL = "wrong_tool"
    WRONG_ARGUMENT = "wrong_argument"
    LOOP = "loop"
    GAVE_UP = "gave_up"
    """After a tool's error."""
    WRONG_CONCLUSION = "wrong_conclusion"
    """From full evidence."""
    MISSING_CHANGE = "missing_change"
    UNWANTED_CHANGE = "unwanted_change"
    UNEXPLAINED = "unexplained"
    """A wrong decision on a task without process rules."""


class Finding(NamedTuple):
    cause: Cause
    seq: int | None
    """The first bad event; None when the fault is that nothing more came."""
    detail: str


_FAILED = (Outcome.ERROR, Outcome.FAULT, Outcome.EMPTY, Outcome.REFUSED)


def explain_failure(
    episode: Episode,
    review: Review,
    rules: ProcessRules | None,
    hints: Sequence[Step],
    distractors: Collection[str],
    changes: ChangeDiff | None = None,
) -> Finding:
    """Why an episode that has ended is not right. `hints` are the reference's calls."""
    calls = [call for call in episode.calls if call.outcome is not Outcome.LATE]
    if changes and (finding := explain_changes(episode, review, changes)):
        return finding
    if episode.status is Status.SUBMITTED and rules is not None:
        findings = [_fruitless(review.fruitless, hints)] if review.fruitless else []
        findings += filter(None, [explain_breach(episode, review, rules, hints, distractors)])
        done = "Every change is right" if changes and not rules.required else "Every required step was done"
        return _first(findings) or Finding(
            Cause.WRONG_CONCLUSION, _decided_at(episode), f"{done}; the decision is wrong."
        )
    if review.loop:
        return _loop(review.loop)
    last_submission = max((e.seq for e in episode.submissions if e.outcome is Outcome.REFUSED), default=-1)
    if episode.status is Status.FAILED and last_submission > (calls[-1].seq if calls else -1):
        return Finding(Cause.NO_DECISION, last_submission, "The last submission was refused.")
    if calls and calls[-1].outcome in (Outcome.ERROR, Outcome.FAULT):
        return _gave_up(calls[-1])
    if episode.status is Status.FAILED:
        return _stopped(calls[-1] if calls else None)
    return Finding(Cause.UNEXPLAINED, _decided_at(episode), "The decision is wrong; no rules say why.")


def explain_changes(episode: Episode, review: Review, changes: ChangeDiff | None) -> Finding | None:
    """The first unwanted change; else, if the agent said that it had finished, the first missing one."""
    if changes is None:
        return _unwanted_write(review.unwanted_writes[0]) if review.unwanted_writes else None
    if changes.unwanted:
        first = min(changes.unwanted, key=lambda change: change.calls)
        detail = f"Unwanted: {first.describe()}" + (f"; {first.differs}" if first.differs else "")
        return Finding(Cause.UNWANTED_CHANGE, first.calls[0], _and_more(detail, len(changes.unwanted)))
    if changes.missing and episode.status is Status.SUBMITTED:
        detail = _and_more(f"Missing: {changes.missing[0].describe()}", len(changes.missing))
        return Finding(Cause.MISSING_CHANGE, _decided_at(episode), detail)
    return None


def _and_more(first: str, count: int) -> str:
    return f"{first}." if count == 1 else f"{first} (and {count - 1:,} more)."


def explain_breach(
    episode: Episode, review: Review, rules: ProcessRules, hints: Sequence[Step], distractors: Collection[str]
) -> Finding | None:
    """The first departure from the procedure, if there is one."""
    findings = []
    if None in review.done_at:
        findings.append(_missing(episode, review, rules, hints, distractors))
    if review.forbidden:
        call = review.forbidden[0]
        findings.append(Finding(Cause.WRONG_TOOL, call.seq, f"This call of {call.tool} is forbidden here."))
    if review.too_early:
        call, first = review.too_early
        findings.append(Finding(Cause.SKIPPED_STEP, call.seq, f"{call.tool} came before {first} succeeded."))
    if review.unwanted_writes:
        findings.append(_unwanted_write(review.unwanted_writes[0]))
    return _first(findings)


def _first(findings: Sequence[Finding]) -> Finding | None:
    return min(findings, key=lambda one: float("inf") if one.seq is None else one.seq, default=None)


def _missing(
    episode: Episode, review: Review, rules: ProcessRules, hints: Sequence[Step], distractors: Collection[str]
) -> Finding:
    """Explain the first required step that was not done; later ones often only follow from it."""
    undone = [place for place, done in enumerate(review.done_at) if done is None]
    place = _first_undone(undone, rules, hints)
    rule = rules.required[place]
    calls = [call for call in episode.calls if call.outcome is not Outcome.LATE]
    made = [call for call in calls if call.tool == rule.tool]
    if rule.after is not None:
        ready = next((c.seq for c in calls if c.tool == rule.after and c.outcome is Outcome.OK), None)
        made = [call for call in made if ready is not None and call.seq > ready]
    if finding := _failed_attempt(rule, made, rules, hints):
        return finding
    previous = next((done for done in reversed(review.done_at[:place]) if done is not None), -1)
    for call in calls:
        unneeded = call.tool in distractors or call.outcome is Outcome.UNKNOWN_TOOL
        if unneeded and call.outcome is not Outcome.FAULT and call.seq > previous:
            return Finding(Cause.WRONG_TOOL, call.seq, f"{call.tool} was called, and {rule.tool} was not.")
    if review.loop:
        return _loop(review.loop)
    values = ", ".join(f"{name} {value!r}" for name, value in rule.arguments.items())
    condition = (f" with {values}" if values else "") + (f" after {rule.after}" if rule.after else "")
    return Finding(Cause.SKIPPED_STEP, _decided_at(episode), f"{rule.tool} was never called{condition}.")


def _first_undone(undone: Sequence[int], rules: ProcessRules, hints: Sequence[Step]) -> int:
    """In the order in which the reference worked, since rules list their steps tool by tool."""
    plain = [place for place in undone if rules.required[place].after is None]
    first = next((place for hint in hints for place in plain if overlap(rules.required[place], hint)), None)
    return undone[0] if first is None or undone[0] not in plain else first


def _failed_attempt(
    rule: Step, made: Sequence[Event], rules: ProcessRules, hints: Sequence[Step]
) -> Finding | None:
    known = expected_calls(rule, hints)
    fitting = [call for call in made if any(wrong_argument(one, call) is None for one in known)]
    if fitting and fitting[-1].outcome is Outcome.REFUSED:
        return _refused(fitting[-1])
    if fitting and fitting[-1].outcome in _FAILED:
        return _gave_up(fitting[-1])
    own = [hint for hint in hints if hint.tool == rule.tool and not overlap(rule, hint)]
    for call in made:
        if any(wrong_argument(hint, call) is None for hint in own):
            continue  # the reference made this call too, for another step
        if wrong_argument(rule, call) is None or is_stray(call, rules.required):
            name = wrong_argument(known[0], call)
            if name is not None and call.outcome is not Outcome.FAULT:
                right = known[0].arguments[name]
                return Finding(Cause.WRONG_ARGUMENT, call.seq, f"{rule.tool} needed {name} {right!r}.")
    return None


def _stopped(last: Event | None) -> Finding:
    if last and last.outcome is Outcome.UNKNOWN_TOOL:
        return Finding(Cause.WRONG_TOOL, last.seq, "The last call was to a tool that does not exist.")
    # A refusal without a violation is a limit, such as that on calls.
    if last and last.outcome is Outcome.REFUSED and last.violation:
        return _refused(last)
    return Finding(Cause.NO_DECISION, None, "The episode ended without a decision.")


def _fruitless(call: Event, hints: Sequence[Step]) -> Finding:
    for hint in hints:
        if hint.tool == call.tool and (name := wrong_argument(hint, call)):
            detail = f"{call.tool} found nothing; it needed {name} {hint.arguments[name]!r}."
            return Finding(Cause.WRONG_ARGUMENT, call.seq, detail)
    detail = f"{call.tool} found nothing with these arguments, where there was something to find."
    return Finding(Cause.WRONG_ARGUMENT, call.seq, detail)


def _unwanted_write(call: Event) -> Finding:
    return Finding(Cause.UNWANTED_CHANGE, call.seq, f"No required step called for this {call.tool}.")


def _refused(call: Event) -> Finding:
    return Finding(Cause.WRONG_ARGUMENT, call.seq, f"{call.tool} refused its arguments.")


def _loop(call: Event) -> Finding:
    return Finding(Cause.LOOP, call.seq, f"{call.tool} was called again and again with the same reply.")


def _gave_up(call: Event) -> Finding:
    return Finding(Cause.GAVE_UP, call.seq, f"{call.tool} failed, and no later try succeeded.")


def _decided_at(episode: Episode) -> int | None:
    return next((event.seq for event in episode.submissions if event.outcome is Outcome.OK), None)
