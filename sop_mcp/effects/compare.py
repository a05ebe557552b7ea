"""Compares what an episode did to the tables with what its task expects. It needs only the records."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from pydantic import Field

from sop_mcp.changes import ExpectedChange, RowChange, TableSpec, net_changes
from sop_mcp.effects.matching import CellEquality, Keys, Matcher, Wanted
from sop_mcp.records import Event, Record
from sop_mcp.rules.loose import same_argument
from sop_mcp.rules.names import name_form

_PASSES = 3
_MOST_COMPARED = 5000
"""Pairs of a missing and an unwanted change that are looked at to say how the two differ."""


class MadeChange(RowChange):
    """A net change of an episode."""

    calls: tuple[int, ...] = ()
    """The `seq` of each call that had a part in it."""
    tools: tuple[str, ...] = ()
    """The tool of each of those calls."""
    differs: str = ""
    """For an unwanted change, how it departs from the nearest missing one, or that it repeats a right one."""
    misworded: bool = False
    """It is a message that was due, and is unwanted only for its wording."""
    partial: bool = False
    """It makes some of what several rules ask for on one row, in any wording, and nothing else."""
    near: ExpectedChange | None = Field(default=None, exclude=True)
    """The change that `differs` speaks of."""
    columns: tuple[str, ...] = Field(default=(), exclude=True)
    """Those in which it differs."""


class ChangeDiff(Record):
    """An episode's net changes beside the expected ones."""

    expected: int
    """Required changes. Optional ones are not counted."""
    right: int
    missing: tuple[ExpectedChange, ...] = ()
    unwanted: tuple[MadeChange, ...] = ()
    made: tuple[MadeChange, ...] = ()
    """The changes that were wanted, optional ones too."""

    @property
    def faults(self) -> int:
        return len(self.missing) + len(self.unwanted)

    @property
    def ok(self) -> bool:
        return not self.faults


def compare_changes(
    tables: Sequence[TableSpec], expected: Sequence[ExpectedChange], calls: Sequence[Event]
) -> ChangeDiff:
    """Neither the route nor the order counts. A write with a wrong value is one missing and one unwanted."""
    rules = {table.name: CellEquality(table) for table in tables}
    writes = [(place, change) for place, call in enumerate(calls) for change in call.changes]
    for name in {change.table for change in (*expected, *(change for _, change in writes))} - set(rules):
        rules[name] = CellEquality(TableSpec(name=name))
    made = [
        MadeChange.model_construct(
            **dict(change),
            calls=tuple(calls[place].seq for place in places),
            tools=tuple(calls[place].tool for place in places),
        )
        for change, places in net_changes(writes, tables)
    ]
    if any(call.coerced is not None for call in calls):
        made = [_with_nulls(change, expected, calls) for change in made]
    return _best_ways(Matcher(rules, made), expected, made)


def _best_ways(
    matcher: Matcher, expected: Sequence[ExpectedChange], made: Sequence[MadeChange]
) -> ChangeDiff:
    """Where a task may be done in several ways, by the one way of each choice that leaves fewest faults."""
    choices: dict[int, dict[int, list[ExpectedChange]]] = defaultdict(lambda: defaultdict(list))
    for change in expected:
        if change.way:
            choices[change.way[0]][change.way[1]].append(change)
    likeliest = {choice: _likeliest(ways, matcher) for choice, ways in choices.items()}

    def taking(ways: dict[int, int]) -> ChangeDiff:
        chosen = [one for one in expected if one.way is None or ways[one.way[0]] == one.way[1]]
        return _compare(matcher, chosen, made)

    taken = {choice: ways[0] for choice, ways in likeliest.items()}
    best = taking(taken)
    # Two choices may claim one change. A move that gains nothing may free another choice to gain.
    for choice, ways in list(likeliest.items()) * _PASSES:
        for way in [way for way in ways if way != taken[choice]]:
            if not best.ok and (diff := taking(taken | {choice: way})).faults <= best.faults:
                taken[choice], best = way, diff
    return best


def _likeliest(ways: dict[int, list[ExpectedChange]], matcher: Matcher) -> list[int]:
    """The ways that were taken whole; failing any, the one that came nearest."""

    def made(change: ExpectedChange) -> bool:
        return matcher.is_made(change, {})

    def begun(changes: list[ExpectedChange]) -> int:
        return sum(made(change) + made(matcher.unworded(change)) for change in changes)

    whole = [
        way
        for way, changes in ways.items()
        if any(map(made, changes)) and all(change.optional or made(change) for change in changes)
    ]
    return whole or [max(ways, key=lambda way: (begun(ways[way]), all(one.optional for one in ways[way])))]


def _with_nulls(change: MadeChange, expected: Sequence[ExpectedChange], calls: Sequence[Event]) -> MadeChange:
    """A null beside other values may mean to leave a cell or to empty it, so either reading counts."""
    sent = (call for call in calls if call.seq in change.calls) if change.kind == "update" else ()
    nulls = {
        name_form(name) for call in sent for name in call.arguments.keys() - call.effective_arguments.keys()
    }
    emptied = {
        column: None
        for wanted in (expected if nulls else ())
        if (wanted.table, wanted.row) == (change.table, change.row)
        for column in set(wanted.changed).difference(change.changed)
        if name_form(column) in nulls and same_argument(None, (wanted.after or {})[column])
    }
    return change.model_copy(update={"after": (change.after or {}) | emptied}) if emptied else change


def _compare(matcher: Matcher, expected: Sequence[ExpectedChange], made: Sequence[MadeChange]) -> ChangeDiff:
    pairs, keys = matcher.pair(expected)
    taken = set(pairs.values())
    undone = [change for place, change in enumerate(expected) if place not in pairs]
    if any(change.joins for change in undone):
        messages = {place for one, place in pairs.items() if expected[one].joins}
        undone = [one for one in undone if not (one.joins and matcher.is_made(one, keys, messages))]
    for change in (change for change in expected if change.repeats):
        taken.update(matcher.fitting(change, keys))
    missing = [change for change in undone if not change.optional and matcher.alters(change)]
    unwanted = {place: one for place, one in enumerate(made) if place not in taken and matcher.alters(one)}
    if unwanted:
        _explain(matcher, unwanted, [expected[one] for one in pairs], undone, keys)
    required = sum(not change.optional for change in expected)
    return ChangeDiff(
        expected=required,
        right=required - len(missing),
        missing=tuple(missing),
        unwanted=tuple(unwanted.values()),
        made=tuple(made[place] for place in sorted(taken)),
    )


def _explain(
    matcher: Matcher,
    unwanted: dict[int, MadeChange],
    done: Sequence[ExpectedChange],
    undone: Sequence[ExpectedChange],
    keys: Keys,
) -> None:
    """Says of each unwanted change how it departs from what was expected."""
    unexplained = set(unwanted)
    for change in undone:
        is_due = not change.optional or any(clause.advised for clause in change.clauses)
        if is_due and (unworded := matcher.unworded(change)).any_value != change.any_value:
            for place in islice(matcher.fitting(unworded, keys, unexplained), 1):
                unexplained.remove(place)
                departing = _departing(matcher, unwanted[place], place, [matcher.wanted(change, keys)])
                unwanted[place] = departing.model_copy(update={"misworded": True})
    similar: dict[tuple[str, str, bool], list[Wanted]] = defaultdict(list)
    for is_done, changes in ((True, done), (False, undone)):
        for change in changes:
            similar[change.table, change.kind, is_done].append(matcher.wanted(change, keys))
    most = max(1, _MOST_COMPARED // len(unwanted))
    for place in unexplained:
        made = unwanted[place]
        paired, others = similar[made.table, made.kind, True], similar[made.table, made.kind, False]
        if made.kind != "insert":
            others = [wanted for wanted in others[:most] if wanted.row == made.row] or others
        if repeated := next((wanted for wanted in paired[:most] if matcher.fits(wanted, place)), None):
            differs = "it repeats a change that was expected once"
            unwanted[place] = made.model_copy(update={"differs": differs, "near": repeated.change})
        elif 0 < len(others) <= most:  # of more, the nearest is not known, and a wrong one would mislead
            unwanted[place] = _departing(matcher, made, place, others)


def _departing(matcher: Matcher, change: MadeChange, place: int, undone: Sequence[Wanted]) -> MadeChange:
    found = [(list(matcher.differences(wanted, place)), wanted.change) for wanted in undone]
    differences, near = min(found, key=lambda one: len(one[0]))
    differs, columns = "; ".join(words for _, words in differences), tuple(one for one, _ in differences)
    miswritten = set(change.changed).difference(matcher.unworded(near).any_value)
    left_alone = change.kind == "update" and "" not in columns and miswritten.isdisjoint(columns)
    partial = left_alone and len(near.clauses) > 1 and not near.optional
    return change.model_copy(
        update={"differs": differs, "near": near, "columns": columns, "partial": partial}
    )
