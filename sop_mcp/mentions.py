"""Whether, and where, free text mentions what an expected action lists.

A part is a row of words and values. It is mentioned where the text has the same row: each word in any case,
and each value whole, with its sign and unit, in any usual spelling.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from sop_mcp.prose import SOME_CURRENCY, WORD, Found, find_values, fold_prose, is_currency
from sop_mcp.spellings import DIGITS, number_readings, plain_signs

SEPARATOR = re.compile("[;\n]")
"""Between the parts of a list."""

_ITEM = re.compile("[^;\n]+")
_COMMA = re.compile("[,\uff0c\u3001\u060c]")
_NEGATED = re.compile(
    r"(?:\b(?:not|cannot|never|no|non|nicht|keine?|pas|não|niet|не) (?:(?:yet|longer|be|been|being) ){0,2}"
    r"|\bnot\n|\b(?:non|not|un)-|[不未非没無无]|没有)[\"']?\Z"
)
_ADDRESS = re.compile(r"\w(?:[.'+-]?\w){0,63}@[\w.-]{1,255}\.[a-z]+\b", re.ASCII)
_CODE_GOES_BACK = re.compile(r"(?<=[0-9a-z][-_])|(?<=[0-9][.,:/])[0-9]")
_CODE_GOES_ON = re.compile(r"(?<=[0-9])(?:[-_./:][0-9]|[-_][a-z]{1,2}[0-9]*\b)|(?<=[a-z])(?:-[0-9]|\.[a-z])")
"""`PO-101-B` is another order than `PO-101`."""
_GRADE = re.compile(r"(?<=\w)[+#-]+(?![\w+#-])")
"""As in `A+`, which is not `A-` or `A`."""
_DATE_THEN_TIME = re.compile(r"t|,? (?:(?:at|from|@|-) )?")
_TIME_THEN_DATE = re.compile(r"(?: [a-z]{2,4})? on ")


class Part(NamedTuple):
    written: str
    wanted: bool
    """False for a part that must not be mentioned."""
    pieces: tuple[tuple[Found, ...], ...]
    """Its words and values in order, each with what may stand for it."""

    @property
    def tokens(self) -> tuple[Hashable, ...]:
        """What `Text.tokens` holds of any text that mentions this."""
        return tuple(piece[0].value for piece in self.pieces if len(piece) == 1)


@lru_cache(maxsize=4096)
def parts(listed: str) -> tuple[Part, ...]:
    """The parts of a list such as `171.30; PO-7; !rejected`."""
    found = []
    for item in map(str.strip, SEPARATOR.split(listed)):
        if written := item.removeprefix("!").strip():
            found.append(Part(written, not item.startswith("!"), _pieces(fold_prose(written))))
    return tuple(found)


def _pieces(text: str) -> tuple[tuple[Found, ...], ...]:
    row: dict[int, tuple[Found, ...]] = {word.start: (word,) for word in _words(text)}
    starts = list(row)
    for (start, end), readings in _values(text).items():
        within = [at for at in starts if start <= at < end]
        is_whole, written = len(within) == len(starts), text[start:end]
        if within and (value := _meant(readings)) and (is_whole or re.search("[0-9]", written)):
            words = [row.pop(at)[0] for at in within]
            # Among words, digits may be those of a code: `PO 101` is `PO-101`.
            codes = words if written.isdecimal() and not is_whole else []
            row[within[0]] = (*(one for one in readings if one.value == value.value), *codes)
    return tuple(row[at] for at in sorted(row))


def _words(text: str) -> Iterator[Found]:
    return (Found(*word.span(), word[0]) for word in WORD.finditer(text))


def _is_word(found: Found) -> bool:
    return isinstance(found.value, str) and ":" not in found.value


def _is_date(found: Found) -> bool:
    return isinstance(found.value, tuple)


def _is_time(found: Found) -> bool:
    return isinstance(found.value, str) and ":" in found.value


def _stands_for(found: Found, listed: Found) -> bool:
    no_year = _is_date(found) and not found.unit
    no_currency = found.unit == SOME_CURRENCY and is_currency(listed.unit)
    same_unit = listed.unit in ("", SOME_CURRENCY, found.unit) or no_year or no_currency
    return found.value == listed.value and same_unit


def _values(text: str) -> dict[tuple[int, int], list[Found]]:
    """The readings at each place."""
    return {span: list(found) for span, found in groupby(find_values(text), lambda one: (one.start, one.end))}


def _meant(readings: list[Found]) -> Found | None:
    """What a stored list means by a value. None for a date with two readings, which is matched as words."""
    first = readings[0]
    if not isinstance(first.value, Decimal):
        return first if len(readings) == 1 else None
    if is_currency(first.unit) and first.unit not in "$£¥":  # both 1.200 € and 1,200 € are twelve hundred
        return max(readings, key=lambda one: abs(one.value) if isinstance(one.value, Decimal) else 0)
    return first


class Text:
    """What an agent wrote."""

    def __init__(self, text: str) -> None:
        self.folded = text = fold_prose(text)
        self.values = values = find_values(text)
        amounts = (one for one in values if isinstance(one.value, Decimal))
        wholes = (one for one in amounts if not text[one.start : one.end].isdecimal())
        taken = {at for one in wholes for at in range(one.start, one.end) if text[at].isdecimal()}
        self._found: dict[Hashable, dict[int, list[Found]]] = defaultdict(lambda: defaultdict(list))
        for one in (*values, *(word for word in _words(text) if word.start not in taken)):
            self._found[one.value][self._next_word(one.start)].append(one)
        self.tokens = set(self._found)

    def _next_word(self, at: int) -> int:
        return word.start() if (word := WORD.search(self.folded, at)) else len(self.folded)

    @cached_property
    def moments(self) -> list[tuple[Found, Found]]:
        """Each time with the date that it is joined to, or else with the nearest date on either side."""
        dates = [list(same) for _, same in groupby(filter(_is_date, self.values), lambda one: one.start)]
        found = []
        for time in filter(_is_time, self.values):
            at = bisect.bisect(dates, time.start, key=lambda readings: readings[0].start)
            near = [date for readings in dates[max(0, at - 1) : at + 1] for date in readings]
            joined = [
                date
                for date in near
                if _DATE_THEN_TIME.fullmatch(self.folded, date.end, time.start)
                or _TIME_THEN_DATE.fullmatch(self.folded, time.end, date.start)
            ]
            found += [(date, time) for date in joined or near]
        return found

    def places(self, part: Part) -> Iterator[tuple[int, int]]:
        """The start and end, in `folded`, of each mention."""
        if not part.pieces:
            signs = re.escape(fold_prose(part.written))
            yield from (found.span() for found in re.finditer(signs, self.folded))
            return
        if _ADDRESS.fullmatch(address := fold_prose(part.written)):
            yield from (found.span() for found in _ADDRESS.finditer(self.folded) if found[0] == address)
            return
        listed = [piece[0] for piece in part.pieces]
        if len(listed) == 2 and _is_date(listed[0]) and _is_time(listed[1]):
            pairs = (pair for pair in self.moments if all(map(_stands_for, pair, listed)))
            yield from ((min(date.start, time.start), max(date.end, time.end)) for date, time in pairs)
            return
        starts = {at for one in part.pieces[0] for at in self._found.get(one.value, ())}
        for start in sorted(starts):
            row: list[Found] = []
            for piece in part.pieces:
                if not (found := self._at(self._next_word(row[-1].end) if row else start, piece)):
                    break
                row.append(found)
            else:
                if self._is_whole(part, row[0], row[-1]):
                    yield row[0].start, row[-1].end

    def _at(self, at: int, piece: tuple[Found, ...]) -> Found | None:
        for listed in piece:
            for found in self._found.get(listed.value, {}).get(at, ()):
                if _stands_for(found, listed):
                    return found
        return None

    def _is_whole(self, part: Part, first: Found, last: Found) -> bool:
        """Whether words are neither negated nor within a longer code. A value is whole when it is found."""
        text, listed = self.folded, fold_prose(part.written)
        is_code = re.search("[0-9@]", listed)
        if _is_word(first):
            negated = not is_code and _NEGATED.search(text, max(0, first.start - 30), first.start)
            if negated or (is_code and _CODE_GOES_BACK.match(text, first.start)):
                return False
        if not _is_word(last):
            return True
        asked, given = _GRADE.match(listed, part.pieces[-1][0].end), _GRADE.match(text, last.end)
        if asked or (given and last.end - last.start <= 2 and text[last.start].isalpha()):
            return bool(asked and given and asked[0] == given[0])
        return not (is_code and _CODE_GOES_ON.match(text, last.end))

    def mentions(self, part: Part) -> bool:
        return any(self.places(part))

    def faults(self, listed: str) -> list[Part]:
        """The parts that it lacks, or has and must not."""
        return [part for part in parts(listed) if self.mentions(part) != part.wanted]


def read_mentions(cell: str, decimal: str | None) -> str:
    """The list to store for a typed cell. It is the same text, wherever `parts` reads that as meant.

    `decimal` is the author's decimal mark if that is known, and "?" if there is cause to suspect a comma.
    A ValueError says why the cell is unclear.
    """
    listed = _ITEM.sub(lambda item: _parted_at_commas(item[0], alone=item[0] == cell), cell)
    return _ITEM.sub(lambda item: _settled(item[0], decimal), listed)


def _parted_at_commas(item: str, *, alone: bool) -> str:
    """`K-3, 84.50` is a list, and `Smith, Ann` and `June 12, 2026` are not."""
    spans = _values(text := fold_prose(item))
    commas = [comma.start() for comma in _COMMA.finditer(text)]
    parting = [not any(start < at < end for start, end in spans) for at in commas]
    if not any(parting):
        return item
    marks = iter(parting)
    listed = _COMMA.sub(lambda comma: ";" if next(marks, False) else comma[0], item)
    found = parts(listed)
    if len(found) < 2:
        return item
    if not found[0].wanted and all(part.wanted for part in found[1:]):
        raise ValueError(
            "Put ; between things, each with its own !. Within one phrase, leave out the commas."
        )
    if not all(part.wanted for part in found) or any(map(_stands_alone, found)):
        return listed
    if alone and any(word[0].islower() for part in found for word in part.written.split()):
        raise ValueError("Put ; between things to be mentioned. Within one phrase, leave out the commas.")
    return item


def _stands_alone(part: Part) -> bool:
    """Whether it is one value or one code."""
    is_value = len(part.pieces) == 1 and not _is_word(part.pieces[0][0])
    return is_value or bool(re.search(r"[\d@]", part.written) and " " not in part.written)


def _settled(item: str, decimal: str | None) -> str:
    """With each number that `_meant` would misread written so that it has one reading."""
    for (start, end), readings in _values(text := fold_prose(item)).items():
        meant, figures = _meant(readings), re.search(DIGITS, text[start:end])
        if meant is None and re.search("/|[0-9]{4}", text[start:end]):
            raise ValueError("The day and the month could be either way round. Write the month's name.")
        if meant and decimal and figures and meant.value != readings[0 if decimal == "." else -1].value:
            numbers = number_readings(figures[0])
            if len(set(numbers.values())) == 2:
                if decimal not in numbers:
                    raise ValueError('That may be a fraction or thousands. Set "decimal" in metadata.json.')
                clear = f"{numbers[decimal]:f}" + "0" * (decimal in figures[0])
                item = re.sub(rf"(?<![0-9.,]){re.escape(figures[0])}(?![.,]?[0-9])", clear, plain_signs(item))
    return item
