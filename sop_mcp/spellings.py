"""The usual spellings of amounts, dates, times and yes and no, in cells and in prose.

A spelling may have two readings, as `1.200` and `6/7/2026` have, so each reader gives all of them, by the
convention that leads to each. Prose accepts any. A column takes those that `conventions` leaves, and refuses
two. The patterns have no groups, and are for searching prose with `re.IGNORECASE`.
"""

import contextlib
import datetime
import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|KRW|RUB|AED|ILS"
)
CURRENCY = rf"(?:US|CA|AU|NZ|HK|[CARS])?\$|[€£¥₹₩₽₺₪₫฿₱₴円元원]|{_CODES}|zł|Kč|kr\.?|Rs\.?|euros?|dollars?"
PERCENT = "%|per ?cent"
MEASURE = "[mk]?g|lbs?|oz|[mck]?m|mi|ft|ml|l|kWh|°[CF]|h|hrs?|mins?|pcs|(?:minute|hour|day|week|month|year)s?"
_SAME_UNITS = {
    "$": ("usd", "us$", "dollar"),
    "€": ("eur", "euro"),
    "£": ("gbp",),
    "¥": ("jpy", "円"),
    "cny": ("rmb", "元"),
    "₹": ("inr", "rs"),
    "₩": ("krw", "원"),
    "%": ("percent", "per cent"),
    "h": ("hr", "hour"),
    "min": ("minute",),
}
_UNITS = {name: unit for unit, names in _SAME_UNITS.items() for name in names}

DIGITS = r"[.,]?[0-9](?:[0-9.,' ]{0,60}[0-9])?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<before>{CURRENCY}) ?)?(?P<inner>-?)(?P<digits>{DIGITS})"
    rf"(?P<power>(?:e[-+]|(?<=[.,][0-9])e|(?<=[.,][0-9]{{2}})e)[0-9]{{1,3}})?(?P<last>-?)"
    rf"(?: ?(?P<after>{CURRENCY}|{PERCENT}|(?<= )(?:{MEASURE})|kg|lbs?|km))?",
    re.IGNORECASE,
)
_NIL = re.compile(rf"({CURRENCY}) *-|- *({CURRENCY})")
_BRACKETED = re.compile(r"([^0-9()]{0,4})\((.+)\)([^0-9()]{0,4})")
_NUMBERS = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}((,[0-9]{2})+,[0-9]{3}|([, '][0-9]{3})+))(\.[0-9]+)?"),
    ",": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_CODE = re.compile(r"0[0-9]|[0-9]{16}")
_SIGNS = str.maketrans("\u2010\u2011\u2012\u2013\u2212\u2019\u066a\u066b\u066c", "-----'%.,")

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene gennaio janeiro januari",
    "february feb februar février févr febrero febbraio fevereiro februari",
    "march mar märz mrz mars marzo março maart",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio maio mei",
    "june jun juni juin junio giugno junho",
    "july jul juli juillet juil julio luglio julho",
    "august aug août agosto augustus",
    "september sept sep septembre septiembre settembre setembro",
    "october oct oktober okt octobre octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre déc diciembre dic dicembre dezembro",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_CLEAR_DATES = tuple(
    re.compile(_WEEKDAY + pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>[0-9]{4})(?P<gap>[-/. ]) ?(?P<month>[0-9]{1,2}|[^\W\d]+)(?P=gap) ?(?P<day>[0-9]{1,2})\.?",
        r"(?P<year>[0-9]{4}) ?[年년] ?(?P<month>[0-9]{1,2}) ?[月월] ?(?P<day>[0-9]{1,2}) ?[日일]",
        rf"{_DAY}\.?(?: of| de)?[-/. ]?(?P<month>{MONTH})\.?,?(?: de)?[-/. ]?{_YEAR}",
        rf"(?P<month>{MONTH})\.?[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    )
)
_FIGURES = re.compile(_WEEKDAY + r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})", re.IGNORECASE)
ORDERS = ("dmy", "mdy", "ymd")

_HALF_DAY = r" ?[ap]\.?m\.?"
TIME = (
    rf"[0-9]{{1,2}}(?:[:.][0-5][0-9]){{0,2}}{_HALF_DAY}|[0-9]{{1,3}}(?::[0-5][0-9]){{1,2}}(?:\.0+)?(?: Uhr)?"
    r"|[0-9]{1,2}h[0-5][0-9]|noon|midnight"
)
_TIME = re.compile(TIME, re.IGNORECASE)

YES_OR_NO = dict.fromkeys(("true", "yes", "y", "ja", "oui", "sí", "sim", "да", "はい", "是"), True)
YES_OR_NO |= dict.fromkeys(("false", "no", "n", "nein", "nee", "non", "não", "нет", "いいえ", "否"), False)
YES_OR_NO |= {"wahr": True, "falsch": False, "vrai": True, "faux": False}


class Amount(NamedTuple):
    readings: Mapping[str, Decimal]
    """By decimal mark. A percentage is its figure: 15% is 15."""
    unit: str = ""
    """As it is written."""


def plain_signs(text: str) -> str:
    """With the digits, dashes and spaces of any script as ASCII, which is what the patterns know."""
    if text.isascii():
        return text
    wide = (
        unicodedata.normalize("NFKC", one) if one.isspace() or "\uff00" < one < "\uffe7" else one
        for one in text.translate(_SIGNS)
    )
    return "".join(str(unicodedata.decimal(one)) if one.isdecimal() else one for one in wide)


def number_readings(digits: str) -> dict[str, Decimal]:
    """What digits with separators are, by each decimal mark with which they are a number."""
    return {
        mark: Decimal(digits.translate(_TO_PLAIN[mark]))
        for mark, spelling in _NUMBERS.items()
        if digits and spelling.fullmatch(digits)
    }


def read_amount(text: str) -> Amount | None:
    """A number with its sign and unit. `007`, `+4412` and sixteen digits are codes, and no amounts."""
    if len(text) > 80:
        return None
    text = plain_signs(text)
    if owed := _BRACKETED.fullmatch(text):  # as accountants write a negative amount
        text = "".join(owed.groups()).strip()
    if nil := _NIL.fullmatch(text):
        return Amount(dict.fromkeys(_NUMBERS, Decimal(0)), nil[1] or nil[2])
    match = _AMOUNT.fullmatch(text)
    if not match or _CODE.match(match["digits"]):
        return None
    signs = match["sign"] + match["inner"] + match["last"] + "-" * bool(owed)
    units = [unit for unit in match.group("before", "after") if unit]
    dialled = signs == "+" and not units and not re.search("[.,]", text)
    if (
        len(signs) > 1
        or dialled
        or (len(units) > 1 and units[0] != "$" and len(set(map(fold_unit, units))) > 1)
    ):
        return None
    readings = {
        mark: Decimal(f"{signs}{number:f}{match['power'] or ''}")
        for mark, number in number_readings(match["digits"]).items()
    }
    return Amount(readings, units[-1] if units else "") if readings else None


def fold_unit(unit: str) -> str:
    """What two spellings of one unit have in common, such as `EUR` and `€`."""
    name = unit.casefold().rstrip(".")
    name = name.removesuffix("s") if len(name) > 2 and name != "ils" else name
    return _UNITS.get(name, name)


def date_readings(text: str) -> dict[str, datetime.date]:
    """What a date with its year is, by each order of day, month and year in which it is one."""
    if len(text) > 50:
        return {}
    text = plain_signs(text)
    parts: dict[str, tuple[str, ...]] = {}
    if figures := _FIGURES.fullmatch(text):
        first, gap, second, last = figures.groups()
        parts["dmy"] = last, second, first
        if gap != "." or int(second) > 12:  # few who write dots put the month first
            parts["mdy"] = last, first, second
        if gap != "." and len(first) == len(last) == 2:
            parts["ymd"] = first, second, last
    elif clear := next(filter(None, (pattern.fullmatch(text) for pattern in _CLEAR_DATES)), None):
        parts = dict.fromkeys(ORDERS, clear.group("year", "month", "day"))
    readings = {}
    for order, (year, month, day) in parts.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        with contextlib.suppress(ValueError):  # there is no such day
            number = MONTHS.get(month.lower()) or int(month)
            readings[order] = datetime.date(century + int(year), number, int(day))
    return readings


def read_time(text: str) -> str | None:
    """A time of day or a duration as HH:MM, with its seconds if it has any."""
    if len(text) > 20 or not _TIME.fullmatch(text := plain_signs(text).lower()):
        return None
    if text.isalpha():
        return "12:00" if text == "noon" else "00:00"
    hours, minutes, seconds, *_ = *map(int, re.findall("[0-9]+", text)), 0, 0
    if "m" in text:
        if not 1 <= hours <= 12:
            return None
        hours = hours % 12 + 12 * ("p" in text)
    return f"{hours:02}:{minutes:02}" + (f":{seconds:02}" if seconds else "")


def conventions(cells: Iterable[Mapping[str, object]]) -> set[str]:
    """The decimal marks, or the orders of a date, by which every one of a column's cells has a reading."""
    found = {frozenset(readings) for readings in cells}
    return set(frozenset.intersection(*found)) if found else set()
