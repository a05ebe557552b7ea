"""Amounts and dates as people type them in a column. A spelling is settled by the whole column."""

import contextlib
import re
from collections.abc import Collection, Iterable
from datetime import datetime

from sop_mcp.values import read_date

YES_OR_NO = dict.fromkeys(("true", "yes", "y"), True) | dict.fromkeys(("false", "no", "n"), False)

_UNIT = r"(?:US|CA|AU|NZ|HK|[CAR])?\$|[€£¥₹₩₽₺₪%]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|MXN"
_DIGITS = r"[0-9](?:[0-9.,'\u2019\s]{0,40}[0-9])?"
_AMOUNT = re.compile(rf"([-\u2212]?)(?:({_UNIT})\s?)?([-\u2212]?{_DIGITS})(?:\s?({_UNIT}))?")
_MIDNIGHT = re.compile(r",? (0?0:00(:00)?|12:00(:00)? AM)$")
_MONTH_NAMES = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %b %y", "%Y %m %d")
_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))


def without_unit(texts: Collection[str]) -> tuple[dict[str, str], str]:
    """Each amount without its currency or percent sign, and that sign. Nothing if they have several."""
    bare, units = {}, set[str]()
    for text in texts:
        owed = text.startswith("(") and text.endswith(")")  # as accountants write a negative amount
        if match := _AMOUNT.fullmatch(text[1:-1] if owed else text):
            units.update(filter(None, (match[2], match[4])))
            bare[text] = ("-" * owed + match[1] + match[3]).replace("\u2212", "-")
    # Beside 15%, a bare 0.2 could be 20% or 0.2%.
    mixed = "%" in units and any("%" not in text and text.strip("0.,") for text in bare)
    return (bare, "".join(units)) if len(units) <= 1 and not mixed else ({}, "")


def read_dates(texts: Collection[str]) -> tuple[dict[str, str], str | None]:
    """ISO 8601 for each text that is a date, and one that could be two dates, if there is any."""
    found = {text: day for text in texts if (day := read_date(text) or _parse(text, _MONTH_NAMES))}
    rest = [text for text in texts if text not in found]
    dotted = all("." in text for text in rest)  # nobody who writes dots puts the month first
    readings = [
        {text: day for text in rest if (day := _parse(text, formats))}
        for formats in (_ORDERS[:1] if dotted else _ORDERS)
    ]
    best = max(readings, key=len)
    rivals = (other for other in readings if len(other) == len(best))
    return found | best, next(
        (text for other in rivals for text in best if other.get(text) != best[text]), None
    )


def respelt(cells: Collection[object], known: Iterable[object]) -> list[tuple[str, str]]:
    """Each cell that is not among the known, with one that it is but for case, zeros, or TRUE for Yes."""
    held = set(known) - {None}
    strays = sorted(map(str, set(cells) - held - {None}))
    by_form = {_loose(text): text for text in sorted(map(str, held))} if strays else {}
    return [(text, other) for text in strays if (other := by_form.get(_loose(text), text)) != text]


def _loose(text: str) -> str | bool:
    whole = re.fullmatch(r"0*([0-9]+)(\.0)?", text) if len(text) < 40 else None
    return whole[1] if whole else YES_OR_NO.get(text.casefold(), text.casefold())


def _parse(text: str, formats: Collection[str]) -> str | None:
    if len(text) > 40:
        return None
    words = re.sub(r"[\s,./-]+", " ", re.sub(r"(?<=[0-9])(st|nd|rd|th)\b", "", _MIDNIGHT.sub("", text)))
    for one in formats:
        with contextlib.suppress(ValueError):
            return datetime.strptime(words, one).date().isoformat()
    return None
