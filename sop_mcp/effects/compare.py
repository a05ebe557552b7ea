"""Compares what an episode did to the tables with what its task expects. It needs only the records."""

from collections import defaultdict
from collections.abc import Sequence

from sop_mcp.changes import ExpectedChange, RowChange, TableSpec, net_changes
from sop_mcp.effects.matching import CellEquality, Matcher, Wanted
from sop_mcp.records import Event, Record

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
    def ok(self) -> bool:
        return not self.missing and not self.unwanted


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
    matcher = Matcher(rules, made)
    pairs, keys = matcher.pair(expected)
    missing = [
        change
        for place, change in enumerate(expected)
        if place not in pairs and not change.optional and rules[change.table].alters(change)
    ]
    taken = set(pairs.values())
    unwanted = [p for p, change in enumerate(made) if p not in taken and rules[change.table].alters(change)]
    similar: dict[tuple[str, str, bool], list[Wanted]] = defaultdict(list)
    for place, change in enumerate(expected if unwanted else ()):
        similar[change.table, change.kind, place in pairs].append(matcher.wanted(change, keys))
    required = sum(not change.optional for change in expected)
    most = max(1, _MOST_COMPARED // max(1, len(unwanted)))
    return ChangeDiff(
        expected=required,
        right=required - len(missing),
        missing=tuple(missing),
        unwanted=tuple(_explained(matcher, made[place], place, similar, most) for place in unwanted),
        made=tuple(made[place] for place in sorted(taken)),
    )


def _explained(
    matcher: Matcher,
    change: MadeChange,
    place: int,
    similar: dict[tuple[str, str, bool], list[Wanted]],
    most: int,
) -> MadeChange:
    done, undone = (similar[change.table, change.kind, paired] for paired in (True, False))
    if any(matcher.fits(wanted, place) for wanted in done[:most]):
        return change.model_copy(update={"differs": "it repeats a change that was expected once"})
    if change.kind != "insert":
        undone = [wanted for wanted in undone[:most] if wanted.row == change.row] or undone
    # With too many to look at, the nearest is not known, and a wrong one would mislead.
    found = [list(matcher.differences(wanted, place)) for wanted in undone] if len(undone) <= most else []
    nearest = min(found, key=len) if found else []
    return change.model_copy(update={"differs": "; ".join(nearest)})
