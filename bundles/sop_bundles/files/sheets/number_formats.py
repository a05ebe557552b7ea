"""What a spreadsheet shows for a number, by its format code (ECMA-376 part 1, 18.8.31)."""

import functools
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

from sop_mcp.values import exact

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<sign>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(?P<bare>.)'
)
_NOT_SHOWN_HERE = re.compile(r"general|@|e[+-]|[0#?]/[0-9#?]|\[[<>=]", re.IGNORECASE)
_PLACES = "0#?"


class Shown(NamedTuple):
    text: str
    misleads: bool
    """Whether a reader would take it for another value than the number, and not just a decorated one."""


@functools.lru_cache(maxsize=256)
def _sections(code: str) -> list[list[tuple[bool, str]]]:
    """For positive, negative and zero values: each piece, and whether it is part of the format's syntax."""
    sections: list[list[tuple[bool, str]]] = [[]]
    for token in _TOKEN.finditer(code):
        if token["bare"] == ";":
            sections.append([])
        elif token.lastgroup:
            sections[-1].append((token.lastgroup == "bare" and token[0] in "0#?.,", token[token.lastgroup]))
    return [] if len(code) > 255 or _NOT_SHOWN_HERE.search(";".join(code.split(";")[:3])) else sections


def show_number(number: int | float, code: str) -> Shown | None:
    """None for the general format, and for fractions, exponents and conditions."""
    sections = _sections(code)
    if not sections or not abs(number) < 1e30:
        return None
    choice = 1 if number < 0 else 2 if number == 0 else 0
    own = choice < len(sections)
    pieces = sections[choice if own else 0]
    pattern = "".join(text for syntax, text in pieces if syntax)
    words = "".join(text for syntax, text in pieces if not syntax)
    places = [index for index, (syntax, text) in enumerate(pieces) if syntax and text in _PLACES]
    if not places or (number == 0 and "0" not in pattern):
        return Shown(words.strip(), number != 0)
    whole, _, fraction = pattern.rstrip(",").partition(".")
    thousands = len(pattern) - len(pattern.rstrip(","))
    value = abs(exact(number))
    scaled = value.scaleb(2 * ("%" in words and '"%' not in code and "\\%" not in code) - 3 * thousands)
    rounded = scaled.quantize(Decimal(1).scaleb(-len(fraction)), ROUND_HALF_UP, Context(prec=400))
    digits, _, decimals = f"{rounded:f}".partition(".")
    digits = digits.zfill(whole.count("0"))
    inner = pieces[places[0] : places[-1] + 1]
    masked = not fraction and not all(syntax for syntax, _ in inner)
    digits = _mask(digits, inner) if masked else f"{int(digits):,}" if "," in whole else digits
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    before, after = (
        "".join(t for s, t in part if not s) for part in (pieces[: places[0]], pieces[places[-1] :])
    )
    sign = "-" if number < 0 and not own else ""
    text = f"{sign}{before}{digits}{'.' if decimals else ''}{decimals}{after}".strip()
    return Shown(text, masked or rounded != value or any(map(str.isalpha, words)))


def _mask(digits: str, pieces: list[tuple[bool, str]]) -> str:
    """Fill a pattern such as 000-00-0000 from the right."""
    left, filled = list(digits), []
    for syntax, text in reversed(pieces):
        filled.append(text if not syntax else left.pop() if left and text in _PLACES else "")
    return "".join([*left, *reversed(filled)])
