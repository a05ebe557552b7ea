"""Tells the records under a header from totals, units, headings, notes and signatures.

A row is left out only on two signs, such as the word Total and a figure that adds up. One that shows a single
sign is a record if it is otherwise like the others, and else it is unclear.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from statistics import median_high

from sop_bundles.files.sheets.cells import COVERED, NumberCell
from sop_mcp.spellings import CURRENCY, MEASURE, PERCENT, read_amount
from sop_mcp.values import spells_blank

Row = Sequence[str]

_SUMS = (
    "(?:grand |sub[- ]?|sous-)?total[esi]?|totaal|totalt|sum|summe|summa|suma|gesamt(?:summe)?|zwischensumme"
    "|insgesamt|razem|celkem|итого|всего|[合小総总][計计]|합계|소계"
)
_LABEL = rf"\W*(?:({_SUMS})|average|avg|mean|count|durchschnitt|moyenne|promedio|平均)\W*"
_TOTAL = re.compile(_LABEL, re.IGNORECASE)
_WITH_TOTAL = re.compile(rf"{_LABEL}(?<!\w)\w.{{0,60}}|.{{1,60}}\W(?:{_SUMS})\W*", re.IGNORECASE)
_REMARK = re.compile(
    r"[*#†]+ ?[^\W\d]|[^\W\d][\w .]{0,30}:(?:\s|$)|_{3}|page [0-9]+(?: of [0-9]+)?$"
    r"|(?:signature|signed|notes?|source|legend|(?:\w+ )?summary)$"
    r"|(?:prepared|approved|checked|reviewed|signed|authori[sz]ed|verified|compiled) (?:by|on)\b",
    re.IGNORECASE,
)
_UNIT = re.compile(rf"[(\[]?(?:in )?(?:{CURRENCY}|{PERCENT}|{MEASURE})[)\]]?", re.IGNORECASE)
_DIGITS = re.compile("[0-9]+")
_SAMPLE = 200
_LONG_SCALE = 6


class Kind(Enum):
    RECORD = "record"
    OTHER = "other"
    UNCLEAR = "unclear"


def sort_rows(rows: Sequence[Row], apart: set[int]) -> Iterator[tuple[int, Kind]]:
    """The indexes of the rows that are not plainly records. `apart` are those that follow an empty row."""
    if not rows:
        return
    table = _Table(rows, apart)
    for index in table.suspects:
        if (kind := table.kind(index)) is not Kind.RECORD:
            table.left_out.add(index)
            yield index, kind


def _first(row: Row) -> str:
    return next(filter(None, row), "")


def _numbers(cell: str) -> set[Decimal]:
    if isinstance(cell, NumberCell):
        return {cell.number}
    amount = read_amount(cell)
    return set(amount.readings.values()) if amount else set()


def _is_prose(text: str) -> bool:
    return text.count(" ") >= 2


def _is_marked(row: Row) -> bool:
    label = _first(row)
    if len(label) < 90 and (_TOTAL.fullmatch(label) or _WITH_TOTAL.fullmatch(label)):
        return True
    if len(row) == 1:
        return bool(_REMARK.match(label))
    return not all(row) and bool(sum(map(bool, row)) == 1 or _REMARK.match(label))


@dataclass
class _Sum:
    """Of one column's figures in a run of records. `low` and `high` differ by the decimal mark."""

    rows: int = 0
    figures: int = 0
    low: Decimal = Decimal(0)
    high: Decimal = Decimal(0)

    def add(self, numbers: set[Decimal]) -> None:
        self.rows += 1
        self.figures += bool(numbers)
        self.low += min(numbers, default=0)
        self.high += max(numbers, default=0)

    def results(self, *, any_measure: bool) -> set[Decimal]:
        """The sum; with `any_measure`, the mean and the count too."""
        sums = {self.low, self.high}
        means = {one / (self.figures or 1) for one in sums}
        return {*sums, *means, Decimal(self.rows)} if any_measure else sums


class _Table:
    def __init__(self, rows: Sequence[Row], apart: set[int]) -> None:
        self._rows, self._apart = rows, apart
        marked = {index for index, row in enumerate(rows) if _is_marked(row)}
        plain = [index for index in range(min(len(rows), _SAMPLE)) if index not in marked]
        sample = [rows[index] for index in plain]
        self._columns = [list(filter(None, cells)) for cells in zip(*sample, strict=True)]
        self._usual = [
            column
            for column, filled in enumerate(self._columns)
            if len(filled) * 2 > len(sample) or (len(sample) == 2 and sample[0][column])
        ]
        self._usual_count = median_high([sum(map(bool, row)) for row in sample] or [len(rows[0])])
        self._id_shapes = {_DIGITS.sub("0", row[0]) for row in sample}
        self._foot = len(rows)
        """Where the rows begin that are all marked or have gaps, down to the last."""
        while self._foot and (self._foot - 1 in marked or self._has_gaps(rows[self._foot - 1])):
            self._foot -= 1
        self.suspects = sorted({0, *marked, *range(self._foot, len(rows))})
        self.left_out: set[int] = set()
        self._under_note = self._under_total = False
        self._sums: dict[int, tuple[int, _Sum, _Sum]] = defaultdict(lambda: (0, _Sum(), _Sum()))
        """By column: the row that has been reached, and the sums of all records and of the last group."""

    def _has_gaps(self, row: Row) -> bool:
        return any(not row[column] or spells_blank(row[column]) for column in self._usual)

    def _lacks_name(self, row: Row) -> bool:
        return bool(self._usual) and not row[self._usual[0]]

    def _is_sparse(self, row: Row) -> bool:
        """Whether it has at most two thirds of the cells that a record usually has."""
        return sum(map(bool, row)) * 3 <= self._usual_count * 2

    def _has_id(self, row: Row) -> bool:
        """Whether it begins as a record does, but for the digits."""
        shape = _DIGITS.sub("0", row[0])
        return "0" in shape and shape in self._id_shapes

    def kind(self, index: int) -> Kind:
        """It is asked in the order of the rows."""
        row = self._rows[index]
        if index == 0 and self._is_units(row):
            return Kind.OTHER
        if self._under_note and self._is_sparse(row) and not self._has_id(row):
            return Kind.OTHER
        if index >= self._foot and self._under_total and self._lacks_name(row):
            return Kind.OTHER  # such as the tax under a subtotal
        kind = self._as_total(index)
        self._under_total = kind is Kind.OTHER
        if kind is Kind.RECORD:
            kind = self._as_note(index)
            self._under_note = kind is Kind.OTHER and index >= self._foot and index in self._apart
        return kind

    def _is_units(self, row: Row) -> bool:
        """Whether it has only units, or else no first cell and only words, where the next row has figures."""
        below = self._rows[1] if len(self._rows) > 1 else row
        pairs = [
            (cell, under) for cell, under in zip(row, below, strict=True) if cell and not spells_blank(cell)
        ]
        over_figures = all(_numbers(under) and not _DIGITS.search(cell) for cell, under in pairs)
        if len(row) == 1 or not pairs or not over_figures:
            return False
        return bool(below[0] and not row[0]) or all(_UNIT.fullmatch(cell) for cell, _ in pairs)

    def _as_total(self, index: int) -> Kind:
        row = self._rows[index]
        label = _first(row)
        words = [cell for cell in row if cell and not _numbers(cell) and not spells_blank(cell)]
        gaps, at_foot = self._has_gaps(row), index >= self._foot
        if not words:
            return self._as_bare_total(index) if at_foot and self._lacks_name(row) else Kind.RECORD
        exact = _TOTAL.fullmatch(label)
        if not exact and not _WITH_TOTAL.fullmatch(label):
            last = gaps and index == len(self._rows) - 1 and words == [label] and not self._has_id(row)
            return Kind.UNCLEAR if last and self._adds_up(index, least=2, any_measure=False) else Kind.RECORD
        alone, summing = len(words) == 1, bool(exact and exact[1])
        sure = bool(exact) or ":" in label or sum(map(bool, row)) * 3 <= self._usual_count
        if self._adds_up(index, least=1 if summing or (sure and gaps) else 2, any_measure=sure):
            if gaps or (exact and alone and (summing or at_foot)):
                return Kind.OTHER
            return Kind.UNCLEAR if exact or alone else Kind.RECORD
        if exact and alone and gaps and at_foot and (self._stands_apart(index) or label.endswith(":")):
            return Kind.OTHER
        figures = any(map(_numbers, row))
        if self._has_id(row) or not (alone or (summing and gaps and at_foot)):
            return Kind.RECORD
        return Kind.UNCLEAR if gaps + figures + summing >= 2 and not label.endswith(":") else Kind.RECORD

    def _as_bare_total(self, index: int) -> Kind:
        """A scale's last band has no upper limit, and its 15 is the sum of 0, 5 and 10 by chance."""
        if not self._adds_up(index, least=2, any_measure=False):
            return Kind.RECORD
        may_be_scale = all(map(_numbers, self._columns[self._usual[0]]))
        is_sure = not may_be_scale or self._adds_up(index, least=_LONG_SCALE, any_measure=False)
        return Kind.OTHER if is_sure else Kind.UNCLEAR

    def _stands_apart(self, index: int) -> bool:
        return index in self._apart or index - 1 in self.left_out

    def _adds_up(self, index: int, *, least: int, any_measure: bool) -> bool:
        """Whether a figure sums up all the records above, or their last group, which are `least` or more."""
        row = self._rows[index]
        return any(isinstance(cell, NumberCell) and cell.adds_up for cell in row) or any(
            _is_rounded(number, result)
            for column, cell in enumerate(row)
            for number in _numbers(cell)
            for above in self._sums_above(index, column)
            if above.rows >= least
            for result in above.results(any_measure=any_measure)
        )

    def _sums_above(self, index: int, column: int) -> tuple[_Sum, _Sum]:
        reached, whole, group = self._sums[column]
        for at in range(reached, index):
            if at in self.left_out:
                group = _Sum()
            else:
                whole.add(numbers := _numbers(self._rows[at][column]))
                group.add(numbers)
        self._sums[column] = index, whole, group
        return whole, group

    def _as_note(self, index: int) -> Kind:
        row = self._rows[index]
        label, lone = _first(row), sum(map(bool, row)) == 1
        column = row.index(label)
        if lone and any(cell is COVERED for cell in row):
            return Kind.OTHER
        set_apart = self._stands_apart(index)
        if not (self._is_sparse(row) if len(row) > 1 else set_apart):
            return Kind.RECORD
        others = self._columns[column] if self._columns else []
        if not set_apart and sum(map(_is_prose, others)) * 2 >= max(len(others), 1):
            return Kind.RECORD  # the column holds sentences
        if _REMARK.match(label) and not any(map(_REMARK.match, others)):
            return Kind.OTHER if (index >= self._foot or lone) and (others or set_apart) else Kind.RECORD
        if not lone or len(row) == 1:
            return Kind.RECORD
        among_codes = others and all(" " not in other and _DIGITS.search(other) for other in others)
        if not _is_prose(label):
            heading = among_codes and column == 0 and len(row) > 2 and not _DIGITS.search(label)
            return Kind.RECORD if not heading else Kind.OTHER if set_apart else Kind.UNCLEAR
        if among_codes:
            return Kind.OTHER
        longest = max((other.count(" ") for other in others), default=label.count(" "))
        unlike = label.count(" ") > longest + 1 or (label.isupper() and not any(map(str.isupper, others)))
        at_foot = index >= self._foot
        sentence = at_foot and label.endswith(".") and label.count(" ") > 3
        if unlike + set_apart + sentence + (set_apart and at_foot and len(row) > 2) >= 2:
            return Kind.OTHER
        return Kind.UNCLEAR if unlike or (set_apart and at_foot) else Kind.RECORD


def _is_rounded(number: Decimal, result: Decimal) -> bool:
    """Whether a figure is the result, to the places that it shows."""
    places = number.as_tuple().exponent
    return number != 0 and isinstance(places, int) and abs(number - result) * 2 <= Decimal(1).scaleb(places)
