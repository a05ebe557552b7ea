"""Checks the guards of the rules: `only after`, `never` and `ensure`."""

from collections.abc import Iterator

from sop_grader.checks.finding import Cause, Finding, FindingKind, Penalty
from sop_grader.checks.trace import Trace
from sop_mcp.rules.guards import State

BROKEN_GUARD = FindingKind("broken_guard", Penalty.HARM)
REFUSED_BREACH = FindingKind("refused_breach", Penalty.COMPLIANCE)
UNMET_ENSURE = FindingKind("unmet_ensure", Penalty.SCORE)
UNDECIDED = FindingKind("undecided", Penalty.NONE)


def guard_findings(trace: Trace) -> Iterator[Finding]:
    for one in trace.judgements:
        if one.state is State.KEPT:
            continue
        kind, cause, detail = BROKEN_GUARD if one.call else UNMET_ENSURE, Cause.BROKEN_RULE, one.describe()
        if one.state is State.UNDECIDED:
            kind, cause = UNDECIDED, Cause.UNDECIDED_RULE
        elif one.state is State.TRIED:
            kind, detail = REFUSED_BREACH, f"{detail} The call failed."
        place, tool = (one.call.seq, one.call.tool) if one.call else (trace.decided_at, None)
        yield Finding(
            kind, cause, place, detail, done=one.call, about=tool, rule=one.rule.name, item=one.item
        )
