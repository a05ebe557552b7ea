"""Whether free text mentions what an expected action lists.

A part is mentioned as whole words in any case, or as that number or date in a usual spelling. Digits within
a code (`PO-171`), a date or a longer number are not that number.
"""

import contextlib
import datetime
import re
from collections.abc import Hashable, Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

from sop_mcp.values import fold_text

SEPARATOR = re.compile("[;\n]")
"""Between the parts of a list."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MAY = r"may(?! (?:not|be|take|have|need|appear|arrive|show|apply|still|also)\b)"
_MONTH = (
    f"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|{_MAY}|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"([0-9]{1,2})(?:st|nd|rd|th)?\b"
_DAYS = rf"{_DAY}(?: ?(?:-|to|and|through|until) ?{_DAY})?"
_YEAR = r"(?:,?[ -]([0-9]{4})\b)?"
_YEAR_FIRST = re.compile(r"(?<![\w.-])([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?![0-9])")
_YEAR_LAST = re.compile(r"(?<![\w.-])([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})\b")
_DAY_FIRST = re.compile(rf"(?<![\w.,$€£¥-]){_DAYS}\.?(?: of)?[ -]{_MONTH}{_YEAR}")
_MONTH_FIRST = re.compile(rf"\b{_MONTH} (?:the )?{_DAYS}(?![.,][0-9]{{1,3}}\b){_YEAR}")
_DATES = (_YEAR_FIRST, _YEAR_LAST, _DAY_FIRST, _MONTH_FIRST)
_NO_MULTIPLE = r"(?!k\b| (?:hundred|thousand|million|billion)\b)"
_CURRENCY = re.compile(r"\b(?:usd|eur|gbp|chf|cad|aud|inr|jpy)(?=[0-9])|(?<=[0-9])(?:usd|eur|gbp|chf)\b")
_DIGITS = re.compile(
    r"(?<![\w.,'])(?<!\w[-/])(?<![0-9]:)(-?)[$€£¥]?"
    r"((?>[0-9]{1,3}(?:[ '][0-9]{3})+(?![0-9])|[0-9]+)(?>(?:[.,][0-9]+)*))(?![-/:]?[0-9]|[a-z]+[0-9])"
    + _NO_MULTIPLE
)
_THOUSANDS = re.compile(r"-?([$£¥][1-9][0-9]{0,2},[0-9]{3}|€?[1-9][0-9]{0,2},000)")
"""Where nobody means a decimal comma."""
_SPELLINGS = (
    (re.compile(r"([0-9]+|[1-9][0-9]{0,2}([, '][0-9]{2,3})*[, '][0-9]{3})(\.[0-9]+)?"), ", '", "."),
    (re.compile(r"([0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?"), ". '", ","),
)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SMALL_WORD = re.compile(rf"(?<!ty-)(?<!\bno[ -])\b({'|'.join(_SMALL)})\b{_NO_MULTIPLE}")
_NUMBER_PART = re.compile(r"(?:(-?)[$€£¥]?|([$€£¥] ))((?!0[0-9])[0-9][0-9.,']*)(?:%?|( ?[$€£¥]| %))")
_WORD = re.compile(
    r"[\u2e80-\u9fff\uac00-\ud7af\u0e00-\u0e7f]|[^\W_\u2e80-\u9fff\uac00-\ud7af\u0e00-\u0e7f]+"
)
"""A word, or one character of a script that is written without spaces."""
_WORD_BEGINS = r"(?<![a-z0-9])"
_SIGN = re.compile(r"(?<=\w)[+#-]+$")
"""As in the grade `A+`, which is not `A-`."""
_CODE_ENDS = r"(?![0-9]|-[0-9]|-[a-z][0-9]*\b)"
"""`PO-101-B` is another order than `PO-101`."""
_DASHES = str.maketrans("\u2010\u2011\u2012\u2013\u2212\u2019\u00a0\u202f", "-----'  ")


class Part(NamedTuple):
    written: str
    wanted: bool
    """False for a part that must not be mentioned."""
    value: Decimal | datetime.date | tuple[str, ...]

    @property
    def tokens(self) -> tuple[Hashable, ...]:
        """What `Text.tokens` holds of any text that mentions this."""
        if isinstance(self.value, datetime.date):
            return ((self.value.month, self.value.day),)
        return self.value if isinstance(self.value, tuple) else (self.value,)


@lru_cache(maxsize=4096)
def parts(listed: str) -> tuple[Part, ...]:
    """The parts of a list such as `171.30; PO-7; !rejected`."""
    found = []
    for item in map(str.strip, SEPARATOR.split(listed)):
        if written := item.removeprefix("!").strip():
            found.append(Part(written, not item.startswith("!"), _value(_folded(written))))
    return tuple(found)


def _value(text: str) -> Decimal | datetime.date | tuple[str, ...]:
    if amount := _NUMBER_PART.fullmatch(text):
        minus, spaced, digits, sign_last = amount.groups()
        numbers = _spelt(digits)
        # Who writes 1.200 € means a decimal comma as often as not.
        if numbers and (len(set(numbers)) == 1 or not (spaced or sign_last)):
            return -numbers[0] if minus else numbers[0]
    readings = {one for pattern in _DATES if (match := pattern.fullmatch(text)) for one in _readings(match)}
    if len(readings) == 1:
        year, month, day = readings.pop()
        with contextlib.suppress(ValueError):  # no such day, or no year
            return datetime.date(year or 0, month, day)
    return tuple(_WORD.findall(text))


def _folded(text: str) -> str:
    return " ".join(fold_text(text.translate(_DASHES)).split())


class Text:
    """What an agent wrote."""

    def __init__(self, text: str) -> None:
        self._text = _folded(text)
        self._words = _WORD.findall(self._text)
        self._dates: set[tuple[int | None, int, int]] = set()
        rest = self._text
        for pattern in _DATES:
            rest = pattern.sub(self._take_date, rest)
        self._numbers = set(_numbers(rest))
        self._numbers.update(Decimal(_SMALL.index(word)) for word in _SMALL_WORD.findall(self._text))

    def _take_date(self, match: re.Match[str]) -> str:
        readings = _readings(match)
        self._dates.update(readings)
        return " ; " if readings else match[0]

    @cached_property
    def tokens(self) -> set[Hashable]:
        return {*self._words, *self._numbers, *((month, day) for _, month, day in self._dates)}

    def mentions(self, part: Part) -> bool:
        value = part.value
        if isinstance(value, Decimal):
            return value in self._numbers
        if isinstance(value, datetime.date):
            return any((year, value.month, value.day) in self._dates for year in (value.year, None))
        if not value:
            return _folded(part.written) in self._text
        if f" {' '.join(value)} " not in f" {' '.join(self._words)} ":
            return False
        if sign := _SIGN.search(_folded(part.written)):
            ending = re.escape(sign[0]) + r"(?![+\w])"
        elif value[-1][-1].isdigit():
            ending = _CODE_ENDS
        else:
            return True
        return bool(re.search(_WORD_BEGINS + r"[\W_]*".join(value) + ending, self._text))

    def faults(self, listed: str) -> list[Part]:
        """The parts that it lacks, or has and must not."""
        return [part for part in parts(listed) if self.mentions(part) != part.wanted]


def _readings(match: re.Match[str]) -> list[tuple[int | None, int, int]]:
    return [(year, month, day) for year, month, day in _orders(match) if 1 <= month <= 12 and 1 <= day <= 31]


def _orders(match: re.Match[str]) -> list[tuple[int | None, int, int]]:
    """Year, month and day. Where the order of day and month is in doubt, both."""
    if match.re is _YEAR_FIRST:
        return [(int(match[1]), int(match[2]), int(match[3]))]
    if match.re is _YEAR_LAST:
        year, one, other = int(match[4].rjust(4, "0")), int(match[1]), int(match[3])
        year += 2000 if year < 100 else 0
        return [(year, one, other), (year, other, one)]
    month, *days = match.group(3, 1, 2) if match.re is _DAY_FIRST else match.group(1, 2, 3)
    named = int(match[4]) if match[4] else None
    return [(named, _MONTHS.index(month[:3]) + 1, int(day)) for day in days if day]


def _numbers(text: str) -> Iterator[Decimal]:
    for match in _DIGITS.finditer(_CURRENCY.sub(" ", text)):
        most = 1 if _THOUSANDS.fullmatch(match[0]) else None
        # "2 150.00" may be two numbers.
        for digits in {match[2], *match[2].split(" ")}:
            for number in _spelt(digits)[:most]:
                yield from (number, -number) if match[1] else (number,)


def _spelt(digits: str) -> list[Decimal]:
    """What they are with a decimal point, then with a decimal comma, where each is possible."""
    return [
        Decimal(digits.translate(str.maketrans(point, ".", groups)))
        for spelling, groups, point in _SPELLINGS
        if spelling.fullmatch(digits)
    ]
