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

from sop_mcp._util.patterns import deferred

_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|KRW|RUB|AED|ILS"
)
CURRENCY = rf"(?:US|CA|AU|NZ|HK|[CARS])?\$|[€£¥₹₩₽₺₪₫฿₱₴円元원]|{_CODES}|zł|Kč|kr\.?|Rs\.?|euros?|dollars?"
PERCENT = "%|per ?cent"
MEASURE = (
    "[mk]?g|lbs?|oz|[mck]?m|mi|ft|ml|l|kWh|°[CF]|h|hrs?|mins?|pcs|(?:minute|hour|day|week|month|year)s?"
    "|(?:(?:kilo|milli)?(?:gram|met(?:er|re)|lit(?:er|re))|kilo|kg|mile|pound)s?"
)
_SAME_UNITS = {
    "$": ("usd", "us$", "dollar"),
    "€": ("eur", "euro"),
    "£": ("gbp",),
    "cad": ("ca$", "c$"),
    "aud": ("au$", "a$"),
    "¥": ("jpy", "円"),
    "cny": ("rmb", "元"),
    "₹": ("inr", "rs"),
    "₩": ("krw", "원"),
    "%": ("percent", "per cent"),
    "h": ("hr", "hour"),
    "min": ("minute",),
    "mi": ("mile",),
    "kg": ("kilogram", "kilo"),
    "g": ("gram",),
    "mg": ("milligram",),
    "km": ("kilometer", "kilometre"),
    "m": ("meter", "metre"),
    "l": ("liter", "litre"),
    "ml": ("milliliter", "millilitre"),
}
_UNITS = {name: unit for unit, names in _SAME_UNITS.items() for name in names}

DIGITS = r"[.,]?[0-9](?:[0-9.,' ]{0,60}[0-9])?"
_AMOUNT = deferred(
    rf"(?P<sign>[-+]?) ?(?:(?P<before>{CURRENCY}) ?)?(?P<inner>-?)(?P<digits>{DIGITS})"
    rf"(?P<power>(?:e[-+]|(?<=[.,][0-9])e|(?<=[.,][0-9]{{2}})e)[0-9]{{1,3}})?(?P<last>-?)"
    rf"(?: ?(?P<after>{CURRENCY}|{PERCENT}|(?<= )(?:{MEASURE})|[km]g|lbs?|oz|[kcm]m|ml))?",
    re.IGNORECASE,
)
_SIMPLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]{1,2})?")
_NIL = deferred(rf"({CURRENCY}) *-|- *({CURRENCY})")
_BRACKETED = re.compile(r"([^0-9()]{0,4})\((.+)\)([^0-9()]{0,4})")
_NUMBERS = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}((,[0-9]{2})+,[0-9]{3}|([, '][0-9]{3})+))(\.[0-9]+)?"),
    ",": re.compile(r"([0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_CODE = re.compile(r"0[0-9]|[0-9]{16}")
_SIGNS = str.maketrans("\u2010\u2011\u2012\u2013\u2212\u2019\u066a\u066b\u066c", "-----'%.,")

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_ONES.split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_WORDS |= {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2}
MULTIPLES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
MULTIPLES |= {"k": 10**3, "lakh": 10**5, "mio": 10**6, "bn": 10**9, "百万": 10**6, "千万": 10**7}
MULTIPLES |= {"十": 10, "百": 100, "千": 10**3}
MULTIPLES |= dict.fromkeys("万萬만", 10**4) | dict.fromkeys("億亿", 10**8)
_LARGE = "(?:hundred|thousand|million|billion)"
_BELOW_100 = r"(?:(?:{})[- ](?:{})|{})\b".format(*map("|".join, (_TENS.split(), _ONES.split()[1:10], _WORDS)))
NUMBER_IN_WORDS = (
    rf"(?:{_BELOW_100}|a(?= {_LARGE}))(?:[- ]{_LARGE}\b(?:(?: and)?[- ]{_BELOW_100})?){{0,6}}"
    r"|(?:[0-9]{1,4}[千万萬만億亿]){1,3}[0-9]{1,4}[千万萬만]?"
    r"|[零一二两三四五六七八九十百千万萬億亿]{1,16}(?=[元円个個件箱天])"
)

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene gennaio janeiro januari января",
    "february feb februar février févr febrero febbraio fevereiro februari февраля",
    "march mar märz mrz mars marzo março maart марта",
    "april apr avril avr abril abr aprile апреля",
    "may mai mayo maggio maio mei мая",
    "june jun juni juin junio giugno junho июня",
    "july jul juli juillet juil julio luglio julho июля",
    "august aug août agosto augustus августа",
    "september sept sep septembre septiembre settembre setembro сентября",
    "october oct oktober okt octobre octubre ottobre outubro октября",
    "november nov novembre noviembre novembro ноября",
    "december dec dezember dez décembre déc diciembre dic dicembre dezembro декабря",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_CLEAR_DATES = tuple(
    deferred(_WEEKDAY + pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>[0-9]{4})(?P<gap>[-/. ]) ?(?P<month>[0-9]{1,2}|[^\W\d]+)(?P=gap) ?(?P<day>[0-9]{1,2})\.?",
        r"(?P<year>[0-9]{4}) ?[年년] ?(?P<month>[0-9]{1,2}) ?[月월] ?(?P<day>[0-9]{1,2}) ?[日일号]",
        rf"{_DAY}\.?(?: of| de)?[-/. ]?(?P<month>{MONTH})\.?,?(?: de)?[-/. ]?{_YEAR}",
        rf"(?P<month>{MONTH})\.?[-/ ](?:the )?{_DAY}(?:, ?|[-/ ]){_YEAR}",
    )
)
_FIGURES = deferred(_WEEKDAY + r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})", re.IGNORECASE)
ORDERS = ("dmy", "mdy", "ymd")
DAY = "[0-9]{1,2}(?:st|nd|rd|th|er)?"
THROUGH = "(?: ?- ?| (?:to|and|or|through|until|bis) )"
_NAMED_DAYS = (
    rf"{DAY}(?:\.?{THROUGH}{DAY})?\.?(?: of| de)?[- ]?(?:{MONTH})",
    rf"(?:{MONTH})\.?[- ](?:the )?{DAY}{THROUGH}{DAY}(?![0-9]| ?[ap]\.?m\b)",
    rf"(?:{MONTH})\.?[- ](?:the )?{DAY}",
)
DATES = (
    r"[0-9]{4}(?:[-/.][0-9]{1,2}){2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})",
    rf"[0-9]{{1,2}}-(?:{MONTH})-[0-9]{{2}}",
    r"(?:[0-9]{4} ?[年년] ?)?[0-9]{1,2} ?[月월] ?[0-9]{1,2} ?[日일号]",
    *(rf"{_WEEKDAY}{days}\.?,?(?: de)?[- ]?(?:19|20)[0-9]{{2}}" for days in _NAMED_DAYS),
    *(_WEEKDAY + days for days in _NAMED_DAYS),
)
"""What may be a date, or two days of a month, with the surest first."""

_HALF_DAY = r" ?[ap]\.?m\.?"
TIME = (
    rf"[0-9]{{1,2}}(?:[:.][0-5][0-9]){{0,2}}{_HALF_DAY}|[0-9]{{1,3}}(?::[0-5][0-9]){{1,2}}(?:\.0+)?"
    r"(?: Uhr|h)?|[0-9]{1,2}h[0-5][0-9]|noon|midnight|[0-9]{1,2}(?:\.[0-5][0-9])? Uhr|[0-9]{1,2} o'clock"
    r"|(?:午[前後]|[上下]午|오[전후] ?)?[0-9]{1,2}(?:[時시](?![間간半])|点(?=[0-9]))(?: ?[0-5]?[0-9][分분])?"
)
_TIME = deferred(TIME, re.IGNORECASE)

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


def read_number_in_words(text: str) -> Decimal:
    """What a match of `NUMBER_IN_WORDS` in lower case is."""
    terms: list[int] = []
    for word in re.findall("[a-z]+|[0-9]+|[^- ]", text):
        if multiple := MULTIPLES.get(word):
            smaller = 0
            while terms and terms[-1] < multiple:
                smaller += terms.pop()
            terms.append((smaller or 1) * multiple)
        else:
            terms.append(int(word) if word.isdecimal() else _WORDS.get(word, 0))
    return Decimal(sum(terms))


def read_amount(text: str) -> Amount | None:
    """A number with its sign and unit. `007`, `+4412` and sixteen digits are codes, and no amounts."""
    if len(text) > 80:
        return None
    if simple := _SIMPLE.fullmatch(text):  # most cells, for speed
        return Amount(dict.fromkeys("." if simple[1] else ".,", Decimal(text)))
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
    mixed = len(units) > 1 and units[0] != "$" and len(set(map(fold_unit, units))) > 1
    if len(signs) > 1 or dialled or mixed:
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


def day_readings(text: str) -> set[tuple[int, int]]:
    """The month and day that a date with no year may be."""
    in_leap_year = (f"{text} 2000", f"{text}/2000", f"2000年{text}")
    return {(date.month, date.day) for dated in in_leap_year for date in date_readings(dated).values()}


def read_time(text: str) -> str | None:
    """A time of day or a duration as HH:MM, with its seconds if it has any."""
    if len(text) > 20 or not _TIME.fullmatch(text := plain_signs(text).lower()):
        return None
    if text.isalpha():
        return "12:00" if text == "noon" else "00:00"
    hours, minutes, seconds, *_ = *map(int, re.findall("[0-9]+", text)), 0, 0
    if re.search("[m後下후]", text):
        if not 1 <= hours <= 12:
            return None
        hours = hours % 12 + 12 * ("a" not in text)
    return f"{hours:02}:{minutes:02}" + (f":{seconds:02}" if seconds else "")


def conventions(cells: Iterable[Mapping[str, object]]) -> set[str]:
    """The decimal marks, or the orders of a date, by which every one of a column's cells has a reading."""
    found = {frozenset(readings) for readings in cells}
    return set(frozenset.intersection(*found)) if found else set()
