"""Where a text has words, amounts, dates and times. `spellings` reads them; this finds where each ends.

Digits within a code (`PO-171`), a date, a time or a longer number are no number. Where a spelling has two
readings, both are found.
"""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from sop_mcp import spellings
from sop_mcp._util.patterns import deferred
from sop_mcp.spellings import CURRENCY, DAY, MEASURE, MONTH, MULTIPLES, NUMBER_IN_WORDS, THROUGH, TIME
from sop_mcp.values import fold_text

SOME_CURRENCY = "¤"
"""The unit of a number that has two decimals and nothing else to say what it counts."""

_UNSPACED = r"\u2e80-\u2fff\u3040-\u9fff\uac00-\ud7af\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
WORD = deferred(rf"[{_UNSPACED}]|[0-9]+(?=[\u0370-\u1dff])|{_LETTER}+")
"""A word, or one character of a script that is written without spaces."""
_UNSEEN = deferred(
    r"(?<!\S)([*_`]++)(?!\S)|(?<![^\W_])[*_`]+|[*_`]++(?![^\W_])|(?<![0-9])\*+|\*+(?![0-9])|[\u200e\u200f]"
)
"""Markdown's emphasis, unless it stands alone, and marks of direction."""
_MASK = deferred(r"(?<![\w-])x{4}[x-]{0,16}(?=[0-9]{4}\b)")
"""What hides all but the last four digits of a card's number."""
_OF_CODE = r"[0-9a-z\u00df-\u00f6\u00f8-\u017f\u0430-\u045f]"
_BEGINS = rf"(?<!{_OF_CODE})(?<![0-9][.,:/'])"
_ENDS = rf"(?:(?<![0-9a-z])|(?!{_OF_CODE}|[.,:/][0-9]))"

# The long patterns are compiled on first use, since most commands need none.
_NO_MONTH = r"(?!(?<=may) (?:not|be|take|have|need|appear|arrive|reach|show|apply|still|also)\b)"
_BEFORE_DATE = (
    r"(?<=\b(?:on|by) )|(?<=\bdue )|(?<=\b(?:until|since) )|(?<=\bbefore )|(?<=[a-z]day )|(?<=[a-z]day, )"
)
_DATES = [
    rf"{_BEGINS}(?<![$€£¥])(?<![a-z]-)(?:{date})(?:(?=t[0-9])|{_ENDS}){_NO_MONTH}"
    for date in (*spellings.DATES, rf"(?:{_BEFORE_DATE}|(?=0|../0))[0-9]{{1,2}}/[0-9]{{1,2}}")
]
"""`6/12` may be a fraction, so it needs a zero or a word before it."""
_BETWEEN_DATES = deferred(rf"\b((?:{MONTH})(?: {DAY})?)-(?=(?:{DAY} )?(?:{MONTH})\b)")
_TWO_DAYS = deferred(rf"(?<![0-9])({DAY})\.?{THROUGH}({DAY})(?![0-9])")
_TIMES = (
    rf"(?:(?<=\0t)|{_BEGINS})(?:(?P<start>[0-9]{{1,2}}(?::[0-9]{{2}})?){THROUGH}(?=[0-9:]+ ?[ap]\.?m))?"
    rf"(?P<time>{TIME})(?:(?<=:..:..)\.[0-9]+)?(?:(?=z\b)|{_ENDS})"
)

_SPACED = r"[0-9]{1,3}(?:[ '][0-9]{3})+(?![0-9]| [0-9]{4})"
_FIGURES = rf"(?>(?:{_SPACED}|[0-9]+|(?<![\w.])(?=\.[0-9]))(?:[.,][0-9]+)*)"
_OTHER_UNITS = "mcg|iu|[mgt]b|[mg]bps|kw"
"""A column of cells with these is text."""
_UNIT = (
    rf"(?:{CURRENCY}|{spellings.PERCENT}|{MEASURE}|{_OTHER_UNITS})"
    rf"(?:(?<![a-z])|(?!{_OF_CODE}|[²³]))(?:(?<=%)|(?![0-9]))"
)
_MULTIPLE = rf" ?(?:{'|'.join(sorted(MULTIPLES, key=len, reverse=True))})(?![0-9a-z])"
_NEXT_AMOUNT = rf"(?<![.,][0-9]{{2}}) (?:{CURRENCY}) {_FIGURES}(?! ?{_UNIT})"
"""In `order 7 USD 120`, the currency is that of 120."""
_END_OF_CODE = rf"(?<=[0-9a-z][-/_]){_SPACED}"
"""In `PO-102 450.00`, the amount begins after the space."""
_AMOUNTS = (
    rf"(?P<minus>(?<![0-9a-z%$€£)\0-])-(?:(?=[$€£¥] )|(?! ))|\bnegative |\bminus )?"
    rf"(?:(?P<before>(?:(?<![a-z])|(?![a-z]))(?:{CURRENCY})) ?(?P<inner>-|\()?|{_BEGINS}(?!{_END_OF_CODE})x?)"
    rf"(?>(?P<words>(?<!point )(?:{NUMBER_IN_WORDS}))|(?P<figures>{_FIGURES})"
    rf"(?P<multiple>{_MULTIPLE}|(?(before) ?m\b|(?!)))?)"
    r"(?P<last>(?<=[.,][0-9]{2})-(?![\w$€£-]))?(?:[.,]-(?= ))?"
    rf"(?:(?!{_NEXT_AMOUNT})\)?[ -]?(?:calendar[ -])?(?P<after>{_UNIT})|x\b|(?![0-9a-z²³]|[:/][0-9]))"
)
_RANGE = rf"(?i){_BEGINS}(?<![0-9a-z][-/_])({_FIGURES})-({_FIGURES})(?![-/:][0-9])( ?{_UNIT})?"
_CODE = deferred(r"(?<=[0-9a-z][-/_])[0-9]+(?![0-9]|[.,][0-9]{2}\b)|(?<=[0-9]-).|[0-9.,]++-(?:[0-9]|[a-z]\b)")
_PRONOUN = deferred(
    r"(?:(?<=\bno[ -])|(?<=\b(?:the|any|new) )|(?<=\b(?:this|that|each) )|(?<=\b(?:which|every) ))one"
    r"|one(?:'s| (?:of|another|moment|by one|(?:more |last )?thing)|[- ](?:time|off|way))\b"
)
_FRACTION = deferred(r"[\u00bc-\u00be\u2150-\u215e]| (?:[1-7]/[2-8]|and a half|point (?!of)[a-z]+|thirds?)\b")
_STATED = deferred(r"(?:[:=|]|\b(?:is|was|of|now|at|to|be)) ?\(?$")
"""Before a value that is being stated, where brackets are no aside and `minus` is no subtraction."""
_THOUSANDS = deferred(r"[$£¥] ?[0-9]{1,3},[0-9]{3}|.*,000")
"""Where nobody means a decimal comma."""


class Found(NamedTuple):
    start: int
    end: int
    value: str | Decimal | tuple[int, int]
    """A word, a time as HH:MM, a number, or a month and a day."""
    unit: str = ""
    """An amount's unit or a date's year, if it has one."""


def fold_prose(text: str) -> str:
    """The text in which things are found. Lines are kept apart."""
    text = re.sub("(?<=[0-9])\uff0c", ", ", text)  # between narrow digits, a wide comma groups nothing
    text = (
        _UNSEEN.sub(r"\1", fold_text(spellings.plain_signs(text))).replace("n't", " not").replace("\0", " ")
    )
    text = _MASK.sub(" ", text)
    return re.sub(r"[^\S\n]+", " ", re.sub(r"(?<=[0-9])(?:\t|  +)(?=[0-9])", " | ", text))


def find_values(text: str) -> list[Found]:
    """The dates, times and amounts of a folded text. Of two readings, that with a decimal point is first."""
    found: list[Found] = []

    def take(pattern: str, read: Callable[[re.Match[str]], Iterator[Found]], text: str) -> str:
        def blank(match: re.Match[str]) -> str:
            found.extend(values := list(read(match)))
            return "\0" * len(match[0]) if values else match[0]

        return re.sub(pattern, blank, text, flags=re.IGNORECASE)

    text = _BETWEEN_DATES.sub(r"\1~", text)
    for pattern in _DATES if re.search("[0-9]", text) else ():
        text = take(pattern, _dates, text)
    take(_AMOUNTS, _amounts, re.sub(_RANGE, _parted, take(_TIMES, _times, text)))
    return sorted(found, key=lambda one: one.start)


def _dates(match: re.Match[str]) -> Iterator[Found]:
    written = [match[0]]
    if re.search("[a-z]", match[0]) and (days := _TWO_DAYS.search(match[0])):
        first, last = (int(day.rstrip("stndrhe")) for day in days.groups())
        written = [match[0].replace(days[0], day, 1) for day in days.groups() if first < last <= 31]
    for one in written:
        dates = spellings.date_readings(one)
        for date in {date for order, date in dates.items() if order != "ymd"}:
            yield Found(*match.span(), (date.month, date.day), str(date.year))
        yield from (Found(*match.span(), day) for day in (() if dates else spellings.day_readings(one)))


def _times(match: re.Match[str]) -> Iterator[Found]:
    if time := spellings.read_time(match["time"]):
        yield Found(match.start("time"), match.end(), time)
        # The start of "3-5 pm" is the last time before its end at which a clock shows 3.
        starts = [spellings.read_time(f"{match['start']}{half}") or "" for half in ("am", "pm")]
        if start := max((one for one in starts if one < time), default=starts[1]):
            yield Found(match.start(), match.start("time"), start)


def _parted(match: re.Match[str]) -> str:
    """With no hyphen if it is a range, as `3-5` is and `555-1234` is not."""
    low, high = (min(spellings.number_readings(end).values(), default=0) for end in match.group(1, 2))
    is_range = low < high and (high < 100 or match[3] or not match[2].isdecimal())
    return match[0].replace("-", "~", 1) if is_range else match[0]


def _amounts(match: re.Match[str]) -> Iterator[Found]:
    text, figures, before = match.string, match["figures"], match["before"] or ""
    unit = spellings.fold_unit(match["after"] or before)
    if before and not is_currency(unit):
        unit = spellings.fold_unit(before)
    start, end = match.span("figures" if figures else "words")
    if (not before and _CODE.match(text, start)) or _FRACTION.match(text, end):
        return
    if figures:
        amount = spellings.read_amount(figures)
        numbers = list(dict.fromkeys(amount.readings.values())) if amount else []
        numbers = numbers[:1] if _THOUSANDS.fullmatch(before + figures) else numbers
        if multiple := match["multiple"]:
            numbers = [number * MULTIPLES.get(multiple.strip(), 10**6) for number in numbers]
        elif not unit and re.search("[.,][0-9]{2}$", figures):
            unit = SOME_CURRENCY
    else:
        is_pronoun = match["words"] == "one" and not unit and _PRONOUN.match(text, start)
        numbers = [] if is_pronoun else [spellings.read_number_in_words(match["words"])]
    for sign in _signs(match, is_money=is_currency(unit)):
        for name in ("£", "lb") if unit == "pound" else (unit,):
            yield from (Found(*match.span(), sign * number, name) for number in numbers)


def _signs(match: re.Match[str], *, is_money: bool) -> tuple[int, ...]:
    lead = match.string[max(0, match.start() - 8) : match.start()]
    bracketed = is_money and lead.endswith("(") and ")" in match.string[match.start() : match.end() + 1]
    if bracketed or match["minus"] == "minus ":
        return (-1,) if not lead.strip("(") or _STATED.search(lead) else (1, -1)
    return (-1,) if match["minus"] or match["inner"] or match["last"] else (1,)


def is_currency(unit: str) -> bool:
    return unit == SOME_CURRENCY or bool(re.fullmatch(CURRENCY, unit, re.IGNORECASE))
