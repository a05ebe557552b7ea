"""Pairs the changes that were made with the expected ones. Candidates come from indexes, not from a scan."""

import bisect
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sop_mcp.changes import ExpectedChange, RowChange, RowId, TableSpec, shown
from sop_mcp.decision import DecisionField, InvalidDecisionError, same_value
from sop_mcp.effects.augmenting import largest_matching
from sop_mcp.mentions import Part, Text, parts
from sop_mcp.rule_values import has_loose
from sop_mcp.rules.loose import accepts, is_wording

Keys = Mapping[RowId, RowId]
"""By the id of an expected new row, the id that the episode's row got."""
_Referrers = Mapping[RowId, list[ExpectedChange]]
"""By the id of an expected new row, the changes that name it."""

_MOST_ROUNDS = 6
_DEEPEST_LOOK = 3


class CellEquality:
    """When two cells of one table are equal."""

    def __init__(self, spec: TableSpec) -> None:
        self.spec = spec
        self.fields = {field.column: field for field in spec.columns}

    def equal(self, column: str, given: Any, wanted: Any) -> bool:
        if given == wanted:
            return True
        if column in self.spec.free_text:
            return False
        field = self.fields.get(column)
        return same_value(given, wanted) if field is None else field.equal(given, wanted)

    def row_form(self, row: RowId) -> Hashable:
        """What equal keys share."""
        fields = [self.fields[name] for name in self.spec.keys if name in self.fields]
        return tuple(map(_form, fields, _cells(row))) if fields else row

    def alters(self, change: RowChange) -> bool:
        """Whether it does more than spell values in another way."""
        if change.before is None or change.after is None:
            return True
        return not all(self.equal(c, change.after[c], change.before.get(c)) for c in change.changed)


def _cells(row: RowId) -> tuple[Any, ...]:
    return row if isinstance(row, tuple) else (row,)


def _form(field: DecisionField, value: Any) -> Hashable:
    try:
        return field.form(field.read(value))
    except InvalidDecisionError:
        return repr(value)


def _resolved(value: Any, keys: Keys) -> Any:
    if isinstance(value, list):
        return [_resolved(item, keys) for item in value]
    if isinstance(value, dict):
        return {name: _resolved(item, keys) for name, item in value.items()}
    for expected, made in keys.items():
        if value == expected:
            return made
        if isinstance(value, str):
            value = value.replace(str(expected), str(made))
    return value


def _added(change: RowChange, column: str, text: str) -> str | None:
    """What follows the text that the row began with; None if that was replaced."""
    old = str((change.before or {}).get(column) or "")
    if not text.startswith(old):
        return None
    added = text[len(old) :]
    return None if old[-1:].isalnum() and added[:1].isalnum() else added


class Wanted:
    """An expected change, with the ids that are known so far put in. Cells that name others are `open`."""

    def __init__(self, change: ExpectedChange, rules: CellEquality, keys: Keys) -> None:
        self.change, self.rules = change, rules
        known = {key: keys[key] for key in change.references if key in keys}
        unknown = [str(key) for key in change.references if key not in keys]
        after = change.after or {}
        self.cells = _resolved(after, known) if known else after
        self.alternatives = {c: _resolved(list(v), known) for c, v in change.alternatives.items()}
        self.open = {c for c, value in after.items() if any(key in str(value) for key in unknown)}
        self.row: RowId | None = None
        if not change.generated and not any(str(cell) in unknown for cell in _cells(change.row)):
            cells: tuple[Any, ...] = tuple(known.get(cell, cell) for cell in _cells(change.row))
            self.row = cells if isinstance(change.row, tuple) else cells[0]
        skipped = {*change.any_value, *change.loose, *self.open, *rules.spec.free_text, *rules.spec.keys}
        self.compared = [column for column in after if column not in skipped]
        self.mentions = [c for c in change.mentions if c not in self.open and c not in change.any_value]
        self.loose = [c for c in change.loose if c not in self.open and c not in change.any_value]
        self.settled = not unknown


class Matcher:
    def __init__(self, rules: Mapping[str, CellEquality], made: Sequence[RowChange]) -> None:
        self._rules = rules
        self._made = made
        self._groups: dict[tuple[str, str], list[int]] = defaultdict(list)
        for place, change in enumerate(made):
            self._groups[change.table, change.kind].append(place)
        self._indexes: dict[Hashable, Any] = {}
        self._text = cache(Text)

    def wanted(self, change: ExpectedChange, keys: Keys) -> Wanted:
        return Wanted(change, self._rules[change.table], keys)

    def alters(self, change: RowChange) -> bool:
        return self._rules[change.table].alters(change)

    def unworded(self, change: ExpectedChange) -> ExpectedChange:
        """The change, with any wording where it adds text. Text that it would replace is not its wording."""
        after, before = change.after or {}, change.before or {}
        free_text = self._rules[change.table].spec.free_text
        texts = [*change.mentions, *(c for c in change.loose if c in free_text or is_wording(after[c]))]
        free = tuple(column for column in texts if before.get(column) is None)
        return change.model_copy(update={"any_value": (*change.any_value, *free)})

    def pair(self, expected: Sequence[ExpectedChange]) -> tuple[dict[int, int], Keys]:
        """By the place of each expected change that was made, the place of the change that made it."""
        referrers: dict[RowId, list[ExpectedChange]] = defaultdict(list)
        for change in expected:
            for key in change.references:
                referrers[key].append(change)
        keys: Keys = {}
        # Each round learns which new rows are which, and so what the rows that name them must hold.
        for _ in range(_MOST_ROUNDS):
            pairs, before = self._round(expected, referrers, keys), keys
            if (keys := self._keys(expected, pairs, referrers)) == before:
                break
        while referrers:
            wanted = {one: self.wanted(expected[one], keys) for one in pairs}
            sound = {one: p for one, p in pairs.items() if wanted[one].settled and self.fits(wanted[one], p)}
            if len(sound) == len(pairs):
                break
            pairs, keys = sound, self._keys(expected, sound, referrers)
        return pairs, keys

    def _keys(self, expected: Sequence[ExpectedChange], pairs: Mapping[int, int], named: _Referrers) -> Keys:
        new = ((expected[one], place) for one, place in pairs.items() if expected[one].generated)
        return {change.row: self._made[place].row for change, place in new if change.row in named}

    def _round(self, expected: Sequence[ExpectedChange], referrers: _Referrers, keys: Keys) -> dict[int, int]:
        """A largest matching, in which no optional change takes the place of a required one."""
        wanted = [self.wanted(change, keys) for change in expected]
        order = sorted(range(len(expected)), key=lambda one: expected[one].optional)
        options = {one: self.candidates(wanted[one]) for one in order}

        def is_best(one: int, place: int) -> bool:
            """Of rows that are alike, the one that the right other rows name."""
            return len(options[one]) == 1 or self._named_rightly(expected[one], place, referrers, {})

        return largest_matching(options, lambda one, place: self.fits(wanted[one], place), is_best)

    def _named_rightly(self, change: ExpectedChange, place: int, referrers: _Referrers, keys: Keys) -> bool:
        if not change.generated or change.row in keys or len(keys) >= _DEEPEST_LOOK:
            return True
        keys = {**keys, change.row: self._made[place].row}
        used: set[int] = set()
        for referrer in (one for one in referrers.get(change.row, ()) if not one.optional):
            found = (p for p in self.fitting(referrer, keys) if p not in used)
            other = next((p for p in found if self._named_rightly(referrer, p, referrers, keys)), None)
            if other is None:
                return False
            used.add(other)
        return True

    def candidates(self, wanted: Wanted) -> Sequence[int]:
        """The shortest list that is sure to hold every change that fits."""
        change, fields = wanted.change, wanted.rules.fields
        group = change.table, change.kind
        if wanted.row is not None:
            form = wanted.rules.row_form
            return self._index(group, (), lambda place: [form(self._made[place].row)]).get(
                form(wanted.row), ()
            )
        filled = [c for c in wanted.compared if c in fields and wanted.cells[c] is not None]
        plain = [c for c in filled if c not in wanted.alternatives and change.kind == "insert"]
        exact = tuple(c for c in plain if not fields[c].tolerance)

        def forms(cells: Mapping[str, Any] | None) -> Hashable:
            return tuple(_form(fields[column], (cells or {}).get(column)) for column in exact)

        index = self._index(group, ("=", exact), lambda place: [forms(self._made[place].after)])
        best: Sequence[int] = index.get(forms(wanted.cells), ())
        if len(best) > 2 and change.kind == "insert":
            best = min([best, *self._mentioning(wanted), *self._near(wanted, plain)], key=len)
        return best

    def _mentioning(self, wanted: Wanted) -> Iterator[Sequence[int]]:
        group = wanted.change.table, wanted.change.kind
        for column in (column for column in wanted.mentions if column not in wanted.alternatives):
            index = self._index(group, ("~", column), lambda p, c=column: self._text(self._cell(p, c)).tokens)
            for part in (part for part in parts(str(wanted.cells[column])) if part.wanted):
                yield from (index.get(token, ()) for token in part.tokens)

    def _near(self, wanted: Wanted, columns: Sequence[str]) -> Iterator[Sequence[int]]:
        group = wanted.change.table, wanted.change.kind
        for column in columns:
            value, tolerance = wanted.cells[column], wanted.rules.fields[column].tolerance
            if tolerance and isinstance(value, int | float):
                if (name := (group, "<", column)) not in self._indexes:
                    cells = (((self._made[p].after or {}).get(column), p) for p in self._groups[group])
                    self._indexes[name] = sorted(cell for cell in cells if isinstance(cell[0], int | float))
                ordered, reach = self._indexes[name], 2 * tolerance + abs(value) * 1e-12
                low, high = (bisect.bisect_left(ordered, (value + side * reach,)) for side in (-1, 1))
                if (window := (name, low, high)) not in self._indexes:
                    self._indexes[window] = [place for _, place in ordered[low:high]]
                yield self._indexes[window]

    def _index(self, group: tuple[str, str], name: Hashable, entries: Any) -> dict[Hashable, list[int]]:
        index: dict[Hashable, list[int]] | None = self._indexes.get((group, name))
        if index is None:
            index = self._indexes[group, name] = {}
            for place in self._groups[group]:
                for entry in entries(place):
                    index.setdefault(entry, []).append(place)
        return index

    def _cell(self, place: int, column: str) -> str:
        return str((self._made[place].after or {}).get(column) or "")

    def _faults(self, wanted: Wanted, place: int, column: str, listed: str) -> list[Part]:
        """Where both changes add to a row's text, as a tool for notes does, only the additions count."""
        text = self._cell(place, column)
        added, asked = _added(self._made[place], column, text), _added(wanted.change, column, listed)
        if added is None or asked is None:
            return self._text(text).faults(listed)
        return self._text(added).faults(asked)

    def _meets(self, wanted: Wanted, place: int, column: str, value: Any) -> bool:
        made, rules = self._made[place], wanted.rules
        given = (made.after or {}).get(column)
        if has_loose(value):
            return accepts(value, given, rules.fields.get(column))
        if column in rules.spec.free_text and value not in (None, (made.before or {}).get(column)):
            return not self._faults(wanted, place, column, str(value))
        return rules.equal(column, given, value)

    def fitting(
        self, change: ExpectedChange, keys: Keys, among: Container[int] | None = None
    ) -> Iterator[int]:
        """The places of the changes that make this one."""
        wanted = self.wanted(change, keys)
        for place in self.candidates(wanted):
            if (among is None or place in among) and self.fits(wanted, place):
                yield place

    def is_made(self, change: ExpectedChange, keys: Keys, among: Container[int] | None = None) -> bool:
        return next(self.fitting(change, keys, among), None) is not None

    def fits(self, wanted: Wanted, place: int) -> bool:
        return next(self.differences(wanted, place), None) is None

    def differences(self, wanted: Wanted, place: int) -> Iterator[tuple[str, str]]:
        """How a change of the right table and kind departs from an expected one: the column, and words."""
        made, change, rules = self._made[place], wanted.change, wanted.rules
        if wanted.row is not None and rules.row_form(made.row) != rules.row_form(wanted.row):
            yield "", f"the row is {shown(made.row)}, not {shown(wanted.row)}"
        if made.after is None:
            return
        asked = {*change.changed, *change.alternatives}
        only_any = made.before is not None and asked and asked.issubset(change.any_value)
        if only_any and asked.isdisjoint(made.changed):
            yield "", f"{' or '.join(sorted(asked))} is unchanged"
        for column in wanted.compared:
            given = made.after.get(column)
            right = [wanted.cells[column], *wanted.alternatives.get(column, ())]
            if made.before is not None and column not in asked:
                right = [made.before.get(column)]  # whatever an earlier write left there
            if not any(rules.equal(column, given, value) for value in right):
                yield column, f"{column} is {shown(given)}, not {shown(right[0])}"
        for column in wanted.loose:
            right = [wanted.cells[column], *wanted.alternatives.get(column, ())]
            if not any(self._meets(wanted, place, column, value) for value in right):
                yield column, f"{column} is {shown(made.after.get(column))}, not {shown(right[0])}"
        for column in wanted.mentions:
            lists = (wanted.cells[column], *wanted.alternatives.get(column, ()))
            faults = [self._faults(wanted, place, column, str(listed)) for listed in lists]
            if all(faults):
                for part in faults[0]:
                    yield column, f"{column} {'lacks' if part.wanted else 'mentions'} {shown(part.written)}"
