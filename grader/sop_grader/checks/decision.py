"""Checks that a decision was given, and that each of its fields equals the label."""

from collections.abc import Iterator

from sop_grader.checks.finding import Blame, Cause, Finding, FindingKind, Penalty, gave_up, loop, refused
from sop_grader.checks.trace import Trace
from sop_mcp.changes import shown
from sop_mcp.records import Event, Outcome

NO_DECISION = FindingKind("no_decision", Penalty.SCORE)
WRONG_FIELD = FindingKind("wrong_field", Penalty.SCORE)


def no_decision(trace: Trace) -> Iterator[Finding]:
    if trace.decision is None:
        yield Finding(NO_DECISION, *_why_undecided(trace), expected=trace.answer.labels)


def wrong_fields(trace: Trace) -> Iterator[Finding]:
    if trace.decision is None:
        return
    labels, blame = trace.answer.labels, None
    for field in trace.fields:
        name = field.name
        answer, label = trace.decision.get(name), labels.get(name)
        identical = answer == label and type(answer) is type(label)
        if not (identical or field.equal(answer, label)):
            blame = blame or _why_wrong(trace)
            finding = Finding(WRONG_FIELD, *blame, expected=label, done=answer, about=name)
            if clauses := trace.answer.decided_by.get(name):
                detail = f"{field.column} is {shown(answer)}, not {shown(label)}."
                finding = finding._replace(cause=Cause.WRONG_CONCLUSION, call=trace.decided_at, detail=detail)
            yield from map(finding.under, clauses or [None])


def _why_undecided(trace: Trace) -> Blame:
    if trace.tally.loop:
        return loop(trace.tally.loop)
    last = _last_call(trace)
    submission = max((e.seq for e in trace.episode.submissions if e.outcome is Outcome.REFUSED), default=-1)
    if submission > (last.seq if last else -1):
        return Cause.NO_DECISION, submission, "The last submission was refused."
    if last and last.outcome in (Outcome.ERROR, Outcome.FAULT):
        return gave_up(last)
    if last and last.outcome is Outcome.UNKNOWN_TOOL:
        return Cause.WRONG_TOOL, last.seq, "The last call was to a tool that does not exist."
    # A refusal without a violation is a limit, such as that on calls.
    if last and last.outcome is Outcome.REFUSED and last.violation:
        return refused(last)
    return Cause.NO_DECISION, None, "The episode ended without a decision."


def _why_wrong(trace: Trace) -> Blame:
    """For an episode in which no earlier check found anything."""
    if trace.rules is not None:
        only_changes = trace.changes and not trace.rules.required
        done = "Every change is right" if only_changes else "Every required step was done"
        return Cause.WRONG_CONCLUSION, trace.decided_at, f"{done}; the decision is wrong."
    if trace.tally.loop:
        return loop(trace.tally.loop)
    if (last := _last_call(trace)) and last.outcome in (Outcome.ERROR, Outcome.FAULT):
        return gave_up(last)
    return Cause.UNEXPLAINED, trace.decided_at, "The decision is wrong; no rules say why."


def _last_call(trace: Trace) -> Event | None:
    return next((call for call in reversed(trace.calls) if call.outcome is not Outcome.LATE), None)
