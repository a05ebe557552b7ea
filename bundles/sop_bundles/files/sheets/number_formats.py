"""What a spreadsheet shows for a number or a date, by its format code (ECMA-376 part 1, 18.8.31)."""

import datetime
import functools
import operator
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

from sop_mcp.values import exact

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<sign>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(?P<bare>.)'
)
_EXPONENT_OR_FRACTION = re.compile(r"e[+-]|[0#?]/[0-9#?]", re.IGNORECASE)
_GENERAL = re.compile("general|^@$", re.IGNORECASE)
_CONDITION = re.compile(r"\[([<>=]=?|<>)(-?[0-9]+(?:\.[0-9]+)?)\]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "<>": operator.ne}
_PLACES = "0#?"
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "dddd": "%A", "ddd": "%a"}


class Shown(NamedTuple):
    text: str
    number: Decimal | None
    """What a reader takes it for. None where it is shown as a code or a word."""


@functools.lru_cache(maxsize=256)
def _sections(code: str) -> list[list[tuple[bool, str]]]:
    """For positive, negative and zero values: each piece, and whether it is part of the format's syntax."""
    sections: list[list[tuple[bool, str]]] = [[]]
    for token in _TOKEN.finditer(code):
        if token["bare"] == ";":
            sections.append([])
        elif token.lastgroup:
            sections[-1].append((token.lastgroup == "bare" and token[0] in "0#?.,", token[token.lastgroup]))
    return sections


@functools.lru_cache(maxsize=256)
def _syntax(code: str) -> str:
    """A format without its quoted words, colours and locale."""
    return "".join(token["bare"] or "" for token in _TOKEN.finditer(code)).lower()


def hides_text(code: str) -> bool:
    return _sections(code)[3:] == [[]]


def _section_for(number: float, code: str) -> int:
    if conditions := _CONDITION.findall(code):
        met = (_TESTS.get(test, operator.eq)(number, float(limit)) for test, limit in conditions)
        return next((index for index, holds in enumerate(met) if holds), len(conditions))
    return 1 if number < 0 else 2 if number == 0 else 0


def show_number(number: int | float, code: str) -> Shown:
    """In place of a fraction or an exponent, it gives the number's digits."""
    if (
        code == "General"
        or len(code) > 255
        or abs(number) >= 1e15
        or _EXPONENT_OR_FRACTION.search(_syntax(code))
    ):
        digits = f"{number:.15g}".replace("e+", "E+") if isinstance(number, float) else str(number)
        return Shown(digits, exact(number) if abs(number) < 1e15 else None)
    sections = _sections(_GENERAL.sub("0." + "#" * 15, code, count=4))
    choice = _section_for(number, code)
    own = choice < len(sections)
    pieces = sections[choice if own else 0]
    pattern = "".join(text for syntax, text in pieces if syntax)
    words = "".join(text for syntax, text in pieces if not syntax)
    places = [index for index, (syntax, text) in enumerate(pieces) if syntax and text in _PLACES]
    if not places or (number == 0 and "0" not in pattern):
        dash = number == 0 and words.strip().endswith(("-", "\u2013", "\u2014"))
        return Shown(words.strip(), Decimal(0) if dash else None)
    whole, _, fraction = pattern.rstrip(",").partition(".")
    thousands = len(pattern) - len(pattern.rstrip(","))
    percent = "%" in words and "%" in _syntax(code)
    scaled = abs(exact(number)).scaleb(2 * percent - 3 * thousands)
    rounded = scaled.quantize(Decimal(1).scaleb(-len(fraction)), ROUND_HALF_UP, Context(prec=400))
    digits, _, decimals = f"{rounded:f}".partition(".")
    digits = digits.zfill(whole.count("0"))
    inner = pieces[places[0] : places[-1] + 1]
    masked = not fraction and not all(syntax for syntax, _ in inner)
    is_code = masked or (len(digits) > 1 and digits[0] == "0" and "," not in whole)
    digits = _mask(digits, inner) if masked else f"{int(digits):,}" if "," in whole else digits
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    before, after = (
        "".join(t for s, t in part if not s) for part in (pieces[: places[0]], pieces[places[-1] :])
    )
    signed = own and choice == 1 and re.search(r"[-(\u2212]|\b[CD]R\b", words)  # and not just red
    sign = "-" if number < 0 and rounded and not signed else ""
    text = f"{sign}{before}{digits}{'.' if decimals else ''}{decimals}{after}".strip()
    value = rounded.scaleb(3 * thousands)
    return Shown(text, None if is_code else -value if number < 0 else value)


def _mask(digits: str, pieces: list[tuple[bool, str]]) -> str:
    """Fill a pattern such as 000-00-0000 from the right."""
    left, filled = list(digits), []
    for syntax, text in reversed(pieces):
        filled.append(text if not syntax else left.pop() if left and text in _PLACES else "")
    return "".join([*left, *reversed(filled)])


def show_moment(moment: datetime.datetime, code: str) -> str:
    """A date as ISO 8601, since its order may follow the reader's locale. A time or a month is as shown."""
    syntax = _syntax(code).partition(";")[0]
    half_day = "am/pm" in syntax or "a/p" in syntax
    parts = set(re.findall("y+|m+|d+|h+|s+", syntax.replace("am/pm", "")))
    timed, seconds = bool(parts & {"h", "hh", "s", "ss"}), bool(parts & {"s", "ss"})
    moment += datetime.timedelta(milliseconds=500)
    moment = moment.replace(second=moment.second * seconds, microsecond=0)
    if parts & {"d", "dd"}:
        return moment.isoformat(" ") if timed else moment.date().isoformat()
    if not timed:
        pieces = "".join(text for _, text in _sections(code)[0]).replace("%", "%%")
        return moment.strftime(
            re.sub("(?i)y+|m+|d+", lambda part: _DATE_PARTS.get(part[0].lower(), "%m"), pieces)
        )
    hour = (moment.hour % 12 or 12) if half_day else moment.hour
    clock = f"{hour:0{2 if 'hh' in parts else 1}}:{moment:%M}" + (f":{moment:%S}" if seconds else "")
    return clock + (f" {'AM' if moment.hour < 12 else 'PM'}" if half_day else "")


def show_duration(days: float, code: str) -> str:
    minutes, seconds = divmod(round(abs(days) * 86400), 60)
    return f"{'-' * (days < 0)}{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in code.lower())
