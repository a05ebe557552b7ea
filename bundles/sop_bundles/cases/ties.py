"""What holds among the cells of all a bundle's own cases, and so is kept in made ones.

A cell that is a copy, sum, product, share or span of others follows them. Dates and times keep their order.
Among a few small numbers some formula often holds by chance. To keep it would then give senseless cases, and
to break it perhaps unfair ones, so its columns are left alone.
"""

import datetime
import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from sop_bundles.cases.facts import Facts
from sop_bundles.cases.trials import Cell, Changes, Role, Source
from sop_bundles.cases.values import measure
from sop_mcp.rule_values import Value
from sop_mcp.rules.comparing import as_value
from sop_mcp.rules.names import name_form

_HALF_A_CENT = Fraction(1, 200)
_MOST_ROLES = 24
_MOST_PARTS = 12
"""Columns among which a sum of three is sought."""
_CHANCE = 0.01
_FEW_CASES = 8
"""With fewer, no figure is fitted between two columns that rules read as separate facts."""
_VERDICT = re.compile("late|overdue|expired|early|over|under|past|within|exceed|large|high|ontime")


class UnfitError(Exception):
    """A case is not sensible, or not fair. Another value in `cell` might mend it."""

    def __init__(self, cell: Cell | None = None) -> None:
        self.cell = cell


class Tie(NamedTuple):
    sources: tuple[Role, ...]
    formula: Callable[..., Any]
    """For one row. A cell of another table is the sum over the rows."""
    is_fitted: bool = False
    """Whether the formula has a figure taken from one case, which then is no evidence for it."""

    def values(self, target: Role, count: int, columns: list[list[Any]]) -> list[Any] | None:
        """For so many cells of the target; None where it does not apply."""
        tables = {role[0] for role, column in zip(self.sources, columns, strict=True) if len(column) > 1}
        if not all(columns) or len(tables) > 1 or any(None in column for column in columns):
            return None
        rows = max(map(len, columns))
        found = [self.formula(*(column[at % len(column)] for column in columns)) for at in range(rows)]
        if rows == 1 or tables == {target[0]}:
            return found * count if rows == 1 else found
        return [sum(found)] if count == 1 and None not in map(measure, found) else None


def _plain(value: Value) -> Any:
    return value if (number := measure(value := as_value(value))) is None else number


def _agree(one: Any, other: Any) -> bool:
    both = measure(one) is not None and measure(other) is not None
    return bool(abs(one - other) <= _HALF_A_CENT if both else type(one) is type(other) and one == other)


def _by_shuffling(counts: Collection[int]) -> float:
    """The chance of one order, among values that occur so many times each."""
    return math.prod(map(math.factorial, counts)) / math.factorial(sum(counts))


def _working_days(first: Any, last: Any) -> int:
    """Both count. Day 1 was a Monday."""
    before, through = (day // 7 * 5 + min(day % 7, 5) for day in (int(first) - 1, int(last)))
    return through - before


def _whole(months: int, first: Any, last: Any) -> int:
    """How many periods of so many months have passed."""
    start, end = (datetime.date.fromordinal(max(int(day), 1)) for day in (first, last))
    return (12 * (end.year - start.year) + end.month - start.month - (end.day < start.day)) // months


def _is_after(one: Any, other: Any) -> bool | None:
    """Cases in which two times always differ do not show on which side equal ones fall."""
    return None if one == other else bool(one > other)


_SPANS: tuple[Callable[[Any, Any], Any], ...] = (
    lambda first, last: last - first,
    lambda first, last: last - first + 1,
    _working_days,
    partial(_whole, 1),
    partial(_whole, 12),
    lambda first, last: (last - first) * 24,  # hours, from days
    lambda first, last: Fraction(last - first, 60),  # hours, from minutes
)


class Ties:
    """`unseen` are the roles that rules read and agents are not served. `apart` follow something else."""

    def __init__(self, facts: Facts, unseen: set[Role], apart: set[Role]) -> None:
        self._facts, self._unseen = facts, unseen
        met = dict.fromkeys(role for cells in facts.cells.values() for role in cells)
        self._own = {role: [[*map(_plain, facts.column(one, role))] for one in facts.sources] for role in met}
        self._filled = {role: [v for one in self._own[role] for v in one if v is not None] for role in met}
        roles = sorted(filter(self._filled.get, met), key=lambda role: role not in facts.read)
        measured = (role for role in roles if None not in map(measure, self._filled[role]))
        self._scales = [role for role in measured if facts.values(role).is_scale]
        self._dates = [role for role in self._scales if facts.values(role).is_like(datetime.date.min)]
        self._numbers = [role for role in self._scales if facts.values(role).is_like(0)]
        clocks = [role for role in self._scales if role in facts.read - {*self._dates, *self._numbers}]
        kinds = self._dates[:_MOST_ROLES], clocks[:_MOST_ROLES]
        pairs = (pair for kind in kinds for pair in itertools.permutations(kind, 2))
        self._orders = [pair for pair in pairs if self._precedes(*pair)]
        self.ties: dict[Role, Tie] = {}
        self.bound: dict[Role, Role] = {}
        """By a column, one that may go with it by a formula that is not known, and so would go stale."""
        for target in sorted(roles, key=lambda role: (role in facts.read, role not in unseen)):
            if target not in apart:
                self._tie(target, [role for role in roles if target not in self._behind(role)], apart)
        untied = [role for role in roles if role not in self.ties and role not in apart][: 2 * _MOST_ROLES]
        for pair in itertools.permutations(untied, 2):
            if len({*pair} & (facts.read - unseen)) == 1 and not any(facts.is_key(one) for _, one in pair):
                self.bound |= {pair[0]: pair[1], pair[1]: pair[0]} if self._go_together(*pair) else {}

    def _tie(self, target: Role, others: list[Role], apart: set[Role]) -> None:
        """By the simplest formula that holds. The more were tried before it, the less it shows."""
        name, is_fact = name_form(target[1]), target in self._facts.read - self._unseen
        for tried, tie in enumerate(self._candidates(target, others), 1):
            if not (shown := self._shown(target, tie)) or (target in self._numbers and {*shown} <= {0, 1}):
                continue
            is_namesake = [name] == [name_form(column) for _, column in tie.sources]
            is_sure = is_namesake or tried * self._chance(target, tie, shown) < _CHANCE
            if target in self._numbers and not is_sure:
                if apart.isdisjoint(tie.sources):
                    self.bound |= {target: tie.sources[0]} | dict.fromkeys(tie.sources, target)
                return
            # Some limit sets any few cases apart, so only its name can tell that a yes or no is a verdict.
            if is_sure or not (is_fact and isinstance(shown[0], bool)) or _VERDICT.search(name):
                self.ties[target] = tie
                return

    def _chance(self, target: Role, tie: Tie, shown: list[Any]) -> float:
        """That one formula gives these cells: numbers anywhere in its columns' range, others in any order."""
        if target not in self._numbers:
            return _by_shuffling(Counter(map(repr, shown)).values())
        columns = [self._filled[role] for role in (target, *tie.sources)]
        spread = max(max(column) - min(column) for column in columns) or abs(shown[0])
        distinct = min(len(shown), max(len(set(column)) for column in columns))
        return float(spread / self._facts.values(target).unit + 1) ** (tie.is_fitted - distinct)

    def _go_together(self, first: Role, second: Role) -> bool:
        """Whether the second follows from the first beyond chance: as a table, or in its order."""
        cases = zip(self._own[first], self._own[second], strict=True)
        pairs = [(a[0], repr(b[0]), b[0]) for a, b in cases if len(a) == len(b) == 1 and None not in (*a, *b)]
        counts = Counter(pair[1] for pair in pairs).values()
        if len(counts) < 2 or len({(repr(a), b) for a, b, _ in pairs}) > len({repr(a) for a, *_ in pairs}):
            return False
        chance = (max(counts) / len(pairs)) ** (len(pairs) - len({repr(a) for a, *_ in pairs}))
        if first in self._scales:
            runs = [value for value, _ in itertools.groupby(b for *_, b in sorted(pairs))]
            is_scale = second in self._scales
            if runs in (sorted(runs), sorted(runs)[::-1]) if is_scale else len(runs) == len(counts):
                chance = min(chance, (2 if is_scale else math.factorial(len(runs))) * _by_shuffling(counts))
        return 2 * chance < _CHANCE  # either may follow from the other

    def _behind(self, role: Role) -> list[Role]:
        sources = self.ties[role].sources if role in self.ties else ()
        return [role, *(one for source in sources for one in self._behind(source))]

    def movers(self, source: Source, cell: Cell) -> list[Cell]:
        """The cells by which this one is changed."""
        roles = [role for role in self._behind(cell.role) if role not in self.ties]
        found = [one for role in roles for one in self._facts.cells[source].get(role, ())]
        return [one for one in found if one.table != cell.table or one.row == cell.row] or [cell]

    def _precedes(self, first: Role, second: Role) -> bool:
        """A rule that orders the two itself foresees both orders."""
        cases = zip(self._own[first], self._own[second], strict=True)
        pairs = [pair for case in cases for pair in _paired(first, second, *case) if None not in pair]
        opposed = (name_form(first[1]), name_form(second[1])) in self._facts.uses.opposed
        return bool(pairs) and all(one <= other for one, other in pairs) and not opposed

    def _candidates(self, target: Role, others: list[Role]) -> Iterator[Tie]:
        facts, own = self._facts, self._filled[target]
        varies = len(set(map(repr, own))) > 1
        scales = [role for role in self._scales if role in others and {*self._filled[role]} - {0, 1}]
        numbers = [role for role in scales if role in self._numbers][:_MOST_ROLES]
        times = [role for role in scales if role not in self._numbers][:_MOST_ROLES]
        alike = numbers if target in self._numbers else times
        for role in others:
            names = name_form(target[1]), name_form(role[1])
            compared = names in facts.uses.met and {target, role} <= facts.read
            is_telling = names[0] == names[1] or (role in alike if target in self._scales else varies)
            if is_telling and not compared:
                yield Tie((role,), lambda one: one)
        if target in self._numbers:
            yield from (Tie(pair, span) for pair in itertools.permutations(times, 2) for span in _SPANS)
            for pair in itertools.combinations(numbers, 2):
                yield from (Tie(pair, operator.mul), Tie(pair, operator.add))
            for three in itertools.combinations(numbers[:_MOST_PARTS], 3):
                yield Tie(three, lambda *terms: sum(terms))
        elif target in self._scales:
            yield from (Tie(pair, operator.add) for pair in itertools.product(times, numbers))
        elif varies and all(isinstance(one, bool) for one in own):
            for holds in (_is_after, operator.gt, operator.ge):
                yield from (Tie(pair, holds) for pair in itertools.permutations(times, 2))
            for role, holds in itertools.product([*numbers, *times], (operator.lt, operator.ge)):
                limits = map(measure, facts.named(role))
                yield from (Tie((role,), partial(holds, limit)) for limit in limits if limit is not None)
        is_free = target in facts.read - self._unseen and len(facts.sources) < _FEW_CASES
        for role in alike if target in self._scales and varies and len(own) > 2 and not is_free else ():
            share = round(Fraction(max(own)) / (max(self._filled[role]) or 1), 3)
            yield Tie((role,), partial(operator.add, own[0] - self._filled[role][0]), is_fitted=True)
            yield Tie((role,), partial(operator.mul, share), is_fitted=True)

    def _shown(self, target: Role, tie: Tie) -> list[Any]:
        """The cells that bear a tie out; none if any belies it, or if only one case of several has them."""
        cases = []
        for own, *columns in zip(*(self._own[role] for role in (target, *tie.sources)), strict=True):
            if own and None not in own and (values := tie.values(target, len(own), columns)):
                if not all(map(_agree, own, values)):
                    return []
                cases.append(own)
        return [*itertools.chain(*cases)] if len(cases) >= min(2, len(self._facts.sources)) else []

    def followed(self, source: Source, changes: Changes) -> dict[Cell, Value]:
        """The changes, with those that follow from them; or UnfitError."""
        cells, now = self._facts.cells[source], dict(changes)

        def column(role: Role) -> list[Any]:
            return [_plain(now[cell] if cell in now else source[cell]) for cell in cells.get(role, ())]

        for target, tie in sorted(self.ties.items(), key=lambda one: len(self._behind(one[0]))):
            if not any(cell.role in tie.sources for cell in now) or not (own := cells.get(target)):
                continue
            values = tie.values(target, len(own), [*map(column, tie.sources)])
            if values is None or None in values:
                raise UnfitError
            for cell, value in zip(own, values, strict=True):
                if source[cell] is not None:
                    now[cell] = self._facts.values(target).at(value) if target in self._scales else value
                    if not _agree(_plain(now[cell]), value):
                        raise UnfitError
        return now

    def ordered(self, source: Source, changes: Changes) -> dict[Cell, Value]:
        """A date that no rule reads moves along with one that would pass it. Else UnfitError."""
        cells, now = self._facts.cells[source], dict(changes)
        if not any(cell.role in self._scales and cell.role not in self._numbers for cell in now):
            return now
        pairs = [pair for a, b in self._orders for pair in _paired(a, b, cells.get(a, []), cells.get(b, []))]
        for _ in range(len(self._dates) + 1):
            days = {cell: _plain(now.get(cell, source[cell])) for pair in pairs for cell in pair}
            known = (pair for pair in pairs if all(measure(days[cell]) is not None for cell in pair))
            if (crossed := next((pair for pair in known if days[pair[0]] > days[pair[1]]), None)) is None:
                return now
            moved, other = sorted(crossed, key=lambda cell: cell not in now)
            if other.role in self._facts.read or source[moved] is None:
                raise UnfitError(other)
            gap = _plain(source[other]) - _plain(source[moved])
            now[other] = self._facts.values(other.role).at(days[moved] + gap)
        raise UnfitError


def _paired(first: Role, second: Role, one: list[Any], other: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Within a table, row by row."""
    return zip(one, other, strict=False) if first[0] == second[0] else itertools.product(one, other)
