"""Checks the net changes to tables against the expected ones."""

from collections.abc import Iterator

from sop_grader.checks.finding import Cause, Finding, FindingKind, Penalty
from sop_grader.checks.trace import Trace
from sop_mcp.changes import RowChange

UNWANTED_CHANGE = FindingKind("unwanted_change", Penalty.HARM)
MISSING_CHANGE = FindingKind("missing_change", Penalty.SCORE)


def unwanted_changes(trace: Trace) -> Iterator[Finding]:
    unwanted = sorted(trace.changes.unwanted, key=lambda change: change.calls) if trace.changes else ()
    for place, change in enumerate(unwanted):
        detail = "" if place else _summary("Unwanted", change, len(unwanted), change.differs)
        yield Finding(
            UNWANTED_CHANGE, Cause.UNWANTED_CHANGE, change.calls[0], detail, done=change, item=change.table
        )


def missing_changes(trace: Trace) -> Iterator[Finding]:
    missing = trace.changes.missing if trace.changes else ()
    for place, change in enumerate(missing):
        detail = "" if place else _summary("Missing", change, len(missing))
        yield Finding(
            MISSING_CHANGE, Cause.MISSING_CHANGE, trace.decided_at, detail, expected=change, item=change.table
        )


def _summary(heading: str, first: RowChange, count: int, differs: str = "") -> str:
    words = f"{heading}: {first.describe()}" + (f"; {differs}" if differs else "")
    return f"{words}." if count == 1 else f"{words} (and {count - 1:,} more)."
