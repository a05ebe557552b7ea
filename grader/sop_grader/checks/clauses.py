"""Orders findings, the first cause first, and lists the rules that they name."""

import math
from collections.abc import Iterable, Sequence

from sop_grader.checks.changes import SHORT_CHANGE, UNWANTED_CHANGE
from sop_grader.checks.decision import WRONG_FIELD
from sop_grader.checks.finding import Finding, Penalty
from sop_grader.checks.guards import BROKEN_GUARD, REFUSED_BREACH, UNDECIDED
from sop_grader.checks.process import EARLY_CALL, FORBIDDEN_CALL, FRUITLESS_CALL, UNDONE_STEP
from sop_grader.checks.trace import Trace

Names = tuple[str, ...]

_OF_PROCESS = (FRUITLESS_CALL, FORBIDDEN_CALL, EARLY_CALL, UNDONE_STEP)
_AT_A_CALL = (BROKEN_GUARD, UNWANTED_CHANGE, SHORT_CHANGE)


def by_first_cause(trace: Trace, findings: Sequence[Finding]) -> list[Finding]:
    """A wrong decision comes first, and what follows from it is put under its rule."""
    fields = list(trace.answer.decided_by)
    wrong = [one for one in findings if one.kind is WRONG_FIELD and one.about in fields]
    wrong.sort(key=lambda one: fields.index(one.about or ""))
    columns = {field.name: field.column for field in trace.fields}
    causes: dict[str, Finding] = {}
    for at, finding in enumerate(wrong):
        wrong[at] = _under_cause(finding, causes)
        causes.setdefault(columns[finding.about or ""], wrong[at])
    guards = {one.call: one for one in reversed(findings) if one.kind is BROKEN_GUARD}
    others = []
    for finding in (one for one in findings if not (one.kind is WRONG_FIELD and one.about in fields)):
        if finding.kind is UNWANTED_CHANGE and not finding.expected and finding.call in guards:
            finding = finding._replace(rule=guards[finding.call].rule, item=guards[finding.call].item)
        elif finding.kind is UNWANTED_CHANGE and finding.rule is None:
            finding = finding._replace(follows=tuple(causes))
        others.append(_under_cause(finding, causes))
    # A departure from `process` names no rule, and explains a wrong decision as it does without rules.
    explaining = [one for one in others if wrong and one.kind in _OF_PROCESS and one.rule is None]
    return [*explaining, *wrong, *sorted((one for one in others if one not in explaining), key=_rank)]


def _under_cause(finding: Finding, causes: dict[str, Finding]) -> Finding:
    cause = next((one for column, one in causes.items() if column in finding.follows and one.rule), None)
    return finding._replace(rule=cause.rule) if cause else finding


def _rank(finding: Finding) -> tuple[bool, float, bool]:
    """What makes an episode wrong comes first, and of that what happened at a call, in order."""
    is_wrong = bool(finding.kind.penalty & (Penalty.SCORE | Penalty.HARM))
    place = finding.call if finding.kind in _AT_A_CALL and finding.call is not None else math.inf
    return not is_wrong, place, finding.kind is not BROKEN_GUARD


def rules_named(trace: Trace, findings: Sequence[Finding]) -> tuple[Names, Names, Names, Names]:
    """Those that are broken, undecided, tried and applied. A refused call breaks none, and only tries."""
    broken = _names(one.rule for one in findings if one.kind not in (UNDECIDED, REFUSED_BREACH))
    undecided = _names(one.rule for one in findings if one.kind is UNDECIDED and one.rule not in broken)
    tried = _names(one.rule for one in findings if one.kind is REFUSED_BREACH)
    asked = (one.rule.name for one in trace.judgements)
    return broken, undecided, tried, _names([*trace.answer.applied, *asked, *broken])


def _names(rules: Iterable[str | None]) -> Names:
    return tuple(filter(None, dict.fromkeys(rules)))
