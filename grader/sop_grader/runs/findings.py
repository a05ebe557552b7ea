"""An episode's findings in words, each under its rule: what the agent did, and what was due.

A `RuleReport` is for JSON and the terminal. A `Fault` is for pages, as the SOP's owner would put it.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from sop_grader.checks.changes import MISSING_CHANGE
from sop_grader.checks.decision import WRONG_FIELD
from sop_grader.checks.finding import Finding, Penalty
from sop_grader.checks.guards import UNDECIDED
from sop_grader.checks.trace import Trace
from sop_grader.checks.verdict import Marking
from sop_grader.metrics.formatting import value_text
from sop_mcp.changes import ExpectedChange, RowChange, shown
from sop_mcp.conversation import is_spoken
from sop_mcp.decision import same_value
from sop_mcp.effects.compare import MadeChange
from sop_mcp.records import Event, Record, Status, Step
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Loose, Value, from_key, has_loose, to_text
from sop_mcp.rules.forms import parse_then
from sop_mcp.rules.guards import State

RuleState = Literal["broken", "undecided", "attempted"]
"""An attempted one would have been broken, had the tool not refused the call."""

_LOOSE = {
    "mentions": "text that mentions {}",
    "together": "{} in one sentence",
    "at_least": "at least {}",
    "at_most": "at most {}",
    "exactly": "exactly {}",
    "filled": "any value",
}
_COMPARISONS = {ast.Eq: "is", ast.NotEq: "is not", ast.In: "is in", ast.NotIn: "is not in"}
_COMPARISONS |= {ast.Gt: "is over", ast.GtE: "is at least", ast.Lt: "is under", ast.LtE: "is at most"}


class RuleFinding(Record):
    item: str | None
    call: int | None
    """The `seq` of the event; None for what was left out."""
    tool: str | None
    detail: str
    expected: str | None
    """This and `done` are of a decision or a change."""
    done: str | None

    @property
    def heading(self) -> str:
        where = [self.item and f"for {self.item}", self.tool and f"call {self.call}, {self.tool}"]
        return ": ".join(filter(None, (", ".join(filter(None, where)), self.detail)))


class RuleReport(Record):
    rule: str
    says: str
    state: RuleState
    findings: tuple[RuleFinding, ...]
    """None are here if it was broken in an earlier try that the agent dropped."""


class Side(NamedTuple):
    words: str
    cells: Mapping[str, str] = {}


class Fault(NamedTuple):
    rule: str | None
    item: str | None
    harm: bool
    call: Event | None
    """None for what was left out."""
    did: Side
    due: Side | None
    differing: Sequence[str] = ()
    """The cells in which the two differ."""


def counted(marking: Marking) -> list[Finding]:
    """Of an open or lost episode only the harm, since it may yet have done the rest."""
    unended = marking.mark.status in (Status.OPEN, Status.LOST)
    return [one for one in marking.findings if not unended or Penalty.HARM in one.kind.penalty]


def told(marking: Marking) -> list[Finding]:
    """The findings to tell. A change that was nearly made is told once, and not also as missing."""
    findings = counted(marking)
    if not marking.trace.key.rule_rows:
        findings = [
            f._replace(expected=f.done.near) if isinstance(f.done, MadeChange) else f for f in findings
        ]
    nearly = {(one.rule, id(one.expected)) for one in findings if isinstance(one.done, MadeChange)}
    return [
        one
        for one in findings
        if one.kind is not MISSING_CHANGE or (one.rule, id(one.expected)) not in nearly
    ]


def report_rules(marking: Marking) -> tuple[RuleReport, ...]:
    """The first cause first."""
    mark, trace, findings = marking.mark, marking.trace, told(marking)
    named: list[tuple[str | None, RuleState]] = [(rule, "broken") for rule in mark.broken_rules]
    named += [(rule, "undecided") for rule in mark.undecided_rules]
    named += [(rule, "attempted") for rule in mark.tried_rules]
    tools = {event.seq: event.tool for event in (*trace.episode.calls, *trace.episode.submissions)}
    says, reports = trace.key.says, dict[str, RuleReport]()
    for rule, state in named:
        if rule and rule not in reports:
            under = tuple(_rule_finding(one, tools) for one in findings if one.rule == rule)
            reports[rule] = RuleReport(rule=rule, says=says.get(rule, ""), state=state, findings=under)
    return tuple(reports.values())


def _rule_finding(finding: Finding, tools: dict[int, str]) -> RuleFinding:
    call, detail, expected, done = finding.call, finding.detail, None, None
    due = finding.expected.describe() if isinstance(finding.expected, ExpectedChange) else None
    if finding.kind is WRONG_FIELD:
        detail = ""
        expected, done = (f"{finding.about} {shown(one)}" for one in (finding.expected, finding.done))
    elif isinstance(finding.done, MadeChange):
        detail, expected, done = finding.done.differs, due or "no such change", finding.done.describe()
    elif due:
        call, detail, expected, done = None, "left out", due, "nothing"
    tool = None if call is None else tools.get(call)
    return RuleFinding(item=finding.item, call=call, tool=tool, detail=detail, expected=expected, done=done)


def faults(marking: Marking) -> dict[str | None, list[Fault]]:
    """By rule. Harm comes first, but under one rule a wrong decision stays above what follows from it."""
    grouped: dict[str | None, list[Fault]] = {}
    ordered = sorted(told(marking), key=lambda one: (one.kind is not WRONG_FIELD, not _harms(one)))
    for finding in ordered:
        grouped.setdefault(finding.rule, []).append(_fault(finding, marking.trace))
    return dict(sorted(grouped.items(), key=lambda group: not any(one.harm for one in group[1])))


def _harms(finding: Finding) -> bool:
    return Penalty.HARM in finding.kind.penalty


def _fault(finding: Finding, trace: Trace) -> Fault:
    done, expected = finding.done, finding.expected
    events = (*trace.episode.calls, *trace.episode.submissions)
    call = next((event for event in events if event.seq == finding.call), None)
    did, due, differing = Side(finding.detail), None, list[str]()
    if finding.kind is WRONG_FIELD:
        differing = [finding.about or ""]
        did = Side("Decided", {differing[0]: _plain(done)})
        due = Side("Decide", {differing[0]: _plain(expected)})
    elif isinstance(done, MadeChange):
        did = _change(done, f"Called {' and '.join(dict.fromkeys(done.tools))}", "Changed", "Deleted")
        due = Side("Make no such change")
        if expected and done.differs and not done.columns:
            due = Side("Make this change only once")
        elif expected:
            due, differing = _due(expected, trace), list(done.columns)
    elif isinstance(expected, ExpectedChange):
        call, did, due = None, Side("Left this out"), _due(expected, trace)
    elif isinstance(expected, Step):
        ways = [f"call {one.tool}{_with(one.arguments)}" for one in (expected, *expected.others)]
        due = Side(", or ".join(ways) + (f", after {expected.after}" if expected.after else ""))
        if call is None or call in trace.episode.submissions or is_spoken(call):
            call, did = None, Side("Left this out")
    elif isinstance(done, Event) and finding.kind is not UNDECIDED and finding.rule:
        did, due = _guarded(finding, done, trace)
    return Fault(finding.rule, finding.item, _harms(finding), call, did, due, differing)


def _guarded(finding: Finding, call: Event, trace: Trace) -> tuple[Side, Side]:
    cells = {name: _plain(value, loose=False) for name, value in call.arguments.items()}
    did = f"Called {call.tool}" if call.returned else f"Tried {call.tool}, which refused,"
    did = "Said this" if is_spoken(call) else did
    own = (one for one in trace.judgements if one.rule.name == finding.rule and one.item == finding.item)
    judged = [one for one in own if one.call and one.call.seq == call.seq and one.state is not State.KEPT]
    needed = next((one.needed for one in judged if one.needed), ())
    ways = [
        f"call {one.tool}{_with(one.arguments)}{_with(one.gives, ', and get the answer')}" for one in needed
    ]
    if ways:
        return Side(f"{did} too soon", cells), Side(f"First {', or '.join(ways)}. Only then call {call.tool}")
    conditions = "; ".join(_condition(one.rule.when) for one in judged if one.rule.when)
    when = {"forbidden when": conditions} if conditions else {}
    due = "Leave this unsaid" if is_spoken(call) else "Make no such call"
    return Side(f"{did} where that is forbidden", cells), Side(due, when)


def _condition(node: ast.expr, within: str = "{}") -> str:
    """In words, as far as it is simple. `within` brackets a part that could be misread without."""
    match node:
        case ast.BoolOp(op, parts):
            joiner = " and " if isinstance(op, ast.And) else " or "
            return within.format(joiner.join(_condition(part, "({})") for part in parts))
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("agreed"))):
            return "the customer has not agreed"
        case ast.Compare(left, [ast.Eq()], [ast.Call(ast.Name("mentions"), parts)]):
            return f"{_condition(left, '({})')} mentions {', '.join(map(_condition, parts))}"
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            return f"{_condition(left, '({})')} {_COMPARISONS[type(op)]} {_condition(right, '({})')}"
        case ast.Attribute(ast.Name() as owner, name):
            return f"the {'call' if owner.id == 'args' else owner.id}'s {name}"
    return within.format(ast.unparse(node)) if isinstance(node, ast.IfExp) else ast.unparse(node)


def _due(change: ExpectedChange, trace: Trace) -> Side:
    """A key does not record the tool, so a new row names one only if its rules ask for no other."""
    rules = {clause.rule or "" for clause in change.clauses}
    thens = [parse_then(row.then) for row in trace.key.rule_rows if row.then and row.rule in rules]
    tools = {call.tool for then in thens if not then.tools for call in then.calls}
    steps = {step.tool for step in trace.rules.required} if trace.rules else set()
    adding = (
        f"Call {tools.pop()}" if len(tools) == 1 and not tools & steps else f"Enter this in {change.table}"
    )
    return _change(change, adding, "Change", "Delete")


def _with(values: Mapping[str, Any], lead: str = " with") -> str:
    return f"{lead} {', '.join(f'{n} = {_plain(v)}' for n, v in values.items())}" if values else ""


def _change(change: RowChange, adding: str, changing: str, deleting: str) -> Side:
    if change.after is None:
        return Side(f"{deleting} {change.row} in {change.table}")
    cells, is_due = {}, isinstance(change, ExpectedChange)
    for column in change.changed:
        value, wording = change.after[column], change.wording(column)
        if change.generated and value == change.row and (is_due or isinstance(value, str)):
            continue  # the new row's id
        has_latitude = is_due and not has_loose(value) and wording != shown(value)
        cells[column] = wording if has_latitude else _plain(value, loose=is_due)
    return Side(adding if change.before is None else f"{changing} {change.row} in {change.table}", cells)


def _plain(value: Any, *, loose: bool = True) -> str:
    with suppress(UnknownError):
        if loose and has_loose(value):
            return _in_words(from_key(value))
    return value_text(value) if isinstance(value, str | dict | list | float | None) else _in_words(value)


def _in_words(value: Value) -> str:
    if isinstance(value, Loose) and (value.kind in _LOOSE or value.kind == "one_of"):
        joiner = " or " if value.kind == "one_of" else " and "
        return _LOOSE.get(value.kind, "{}").format(joiner.join(map(_in_words, value.operands)))
    return to_text(value)


def wrong_rows(call: Event, unwanted: Sequence[MadeChange]) -> Iterator[int]:
    """The `id` of each row among a call's arguments, and of each of its changes, that was not wanted."""
    own = [change for change in unwanted if call.seq in change.calls]
    rows = [row for value in call.arguments.values() if own and isinstance(value, list) for row in value]
    for change in own:
        yield from (id(one) for one in call.changes if (one.table, one.row) == (change.table, change.row))
        cells = change.after or change.before or {}
        for row in (row for row in rows if isinstance(row, dict)):
            named = [name for name in row if name in cells and row[name] is not None]
            if named and all(same_value(row[name], cells[name]) for name in named):
                yield id(row)
