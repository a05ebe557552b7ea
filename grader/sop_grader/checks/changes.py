"""Checks the net changes to tables against the expected ones."""

from collections.abc import Iterator, Sequence

from sop_grader.checks.finding import Cause, Finding, FindingKind, Penalty
from sop_grader.checks.trace import Trace
from sop_mcp.changes import Clause, ExpectedChange, RowChange
from sop_mcp.decision import same_value
from sop_mcp.effects.compare import MadeChange, compare_changes
from sop_mcp.rules.names import name_form

UNWANTED_CHANGE = FindingKind("unwanted_change", Penalty.HARM)
SHORT_CHANGE = FindingKind("short_change", Penalty.SCORE)
"""One that was due and falls short, in its wording or by a cell left alone."""
MISSING_CHANGE = FindingKind("missing_change", Penalty.SCORE)
UNMADE_ADVICE = FindingKind("unmade_advice", Penalty.COMPLIANCE)


def unwanted_changes(trace: Trace) -> Iterator[Finding]:
    unwanted = sorted(trace.changes.unwanted, key=lambda change: change.calls) if trace.changes else ()
    for place, change in enumerate(unwanted):
        count = 1 if place else len(unwanted)
        detail = (
            "" if place and not trace.key.rule_rows else _summary("Unwanted", change, count, change.differs)
        )
        kind = SHORT_CHANGE if change.misworded or change.partial else UNWANTED_CHANGE
        finding = Finding(kind, Cause.UNWANTED_CHANGE, change.calls[0], detail, None, change, change.table)
        yield _blamed(trace, finding, change) if trace.key.rule_rows else finding


def _blamed(trace: Trace, finding: Finding, change: MadeChange) -> Finding:
    """Under the rule of the change that it came near, else the one by which such a write is not due."""
    if further := _further_cells(trace, change):
        return finding.under(further)
    near = _clause(change.near.clauses, change.columns) if change.near else None
    call = next(one for one in trace.calls if one.seq == change.calls[0])
    matches = [
        (
            sum(same_value(call.effective_arguments.get(name), one) for name, one in step.arguments.items()),
            step,
        )
        for step in trace.answer.unasked
        if step.tool == call.tool
    ]
    shared, step = max(matches, key=lambda one: (one[0], not one[1].arguments), default=(0, None))
    whole = step and step.arguments and shared == len(step.arguments)
    other_item = near and step and step.clause and step.clause.item != near.item and whole
    own = [] if step else _of_its_item(trace, change)
    if own and (near is None or near.item != own[0].item):
        return finding.under(own[0])
    if near and (change.misworded or not change.columns or not other_item):
        return finding._replace(expected=change.near).under(near, *change.columns)
    if step:
        return finding.under(step.clause)
    alike = (one for one in trace.answer.changes or () if one.table == change.table and one.clauses)
    rule = next((one.clauses[0].rule for one in alike if not one.clauses[0].item), None)
    return finding._replace(rule=rule)


def _further_cells(trace: Trace, change: MadeChange) -> Clause | None:
    """For an update that does all that was due and more, the clause by which the rest is not due."""
    if change.kind != "update" or not change.near or not set(change.columns).isdisjoint(change.near.changed):
        return None
    further, items = set(map(name_form, change.columns)), {one.item for one in change.near.clauses}
    steps = (step for step in trace.answer.unasked if step.tool in change.tools)
    setting = (step.clause for step in steps if further.intersection(map(name_form, step.arguments)))
    return next((clause for clause in setting if clause and clause.item in items), None)


def _of_its_item(trace: Trace, change: MadeChange) -> list[Clause]:
    """The clauses of the item that a change names, those on its own table first."""
    cells = [change.row, *(change.after or {}).values()]
    expected = sorted(trace.answer.changes or (), key=lambda one: one.table != change.table)
    return [clause for one in expected for clause in one.clauses if clause.item and clause.item in cells]


def _clause(clauses: Sequence[Clause], columns: Sequence[str]) -> Clause | None:
    """Of those that add up on one row, the last that sets one of these columns."""
    setting = (clause for column in columns for clause in reversed(clauses) if column in clause.values)
    return next(setting, clauses[0] if clauses else None)


def missing_changes(trace: Trace) -> Iterator[Finding]:
    missing = trace.changes.missing if trace.changes else ()
    for place, change in enumerate(missing):
        count = 1 if place else len(missing)
        detail = "" if place and not trace.key.rule_rows else _summary("Missing", change, count)
        finding = Finding(
            MISSING_CHANGE, Cause.MISSING_CHANGE, trace.decided_at, detail, change, None, change.table
        )
        yield from _under_clauses(trace, finding, change) if change.clauses else [finding]


def _under_clauses(trace: Trace, finding: Finding, change: ExpectedChange) -> list[Finding]:
    """One for each rule that asked for it or, if it was nearly made, for each rule behind what differs."""
    for made in trace.changes.unwanted if trace.changes else ():
        if made.near is change and made.columns:
            if further := _further_cells(trace, made):
                return [finding.under(further)]
            asked = [column for column in made.columns if column in change.changed] or made.columns
            found = (finding.under(_clause(change.clauses, [column]), column) for column in asked)
            return list({one.rule: one for one in found}.values())
    required = [clause for clause in change.clauses if not clause.advised]
    return [finding.under(clause) for clause in required or change.clauses]


def unmade_advice(trace: Trace) -> Iterator[Finding]:
    """The writes that a `should` asks for and that were left out."""
    if trace.changes is None or trace.answer.advised is None:
        return
    blamed = {(one.table, one.row) for one in trace.changes.missing}
    diff = compare_changes(trace.key.tables, trace.answer.advised, trace.calls)
    for change in diff.missing:
        columns = {column for made in diff.unwanted if made.near is change for column in made.columns}
        advised = [clause for clause in change.clauses if clause.advised]
        unmet = [clause for clause in advised if columns.intersection(clause.values)] or advised
        detail = _summary("Advised", change, 1)
        finding = Finding(
            UNMADE_ADVICE, Cause.MISSING_CHANGE, trace.decided_at, detail, change, None, change.table
        )
        if (change.table, change.row) not in blamed:
            yield from map(finding.under, unmet)


def _summary(heading: str, first: RowChange, count: int, differs: str = "") -> str:
    words = f"{heading}: {first.describe()}" + (f"; {differs}" if differs else "")
    return f"{words}." if count == 1 else f"{words} (and {count - 1:,} more)."
