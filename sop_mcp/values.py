"""The strict grammar of answers: one definition each of a number, a date, a list, a blank and equal text."""

import datetime
import json
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

_NUMBER = re.compile(r"[+-]?([0-9]{1,100}(\.[0-9]{0,100})?|\.[0-9]{1,100})([eE][+-]?[0-9]{1,3})?")
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})([T ]00:00(:00(\.0{1,9})?)?(Z|\+00:00)?)?")
_ADDRESS = r"[^\s@<>,;\"]{1,64}@[^\s@<>,;\"]{1,255}"
_MAILBOX = re.compile(
    rf'\s*(?:(?:"[^"]{{0,200}}"|[^@<>,;"]{{0,200}}) ?<({_ADDRESS})>|({_ADDRESS}))\s*(?:[,;]|$)'
)
_SEPARATORS = re.compile(r"[\s_-]+")
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
)
_BLANKS = {"null", "none", "n/a", "nan", "blank", "(blank)", "(none)", "not applicable", "-", "--", "\u2014"}


def read_number(text: str) -> int | float | None:
    """The finite number that ASCII digits spell, with no unit or thousands separator; else None."""
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        return None
    return int(text) if text.lstrip("+-").isdigit() else number


def exact(number: int | float) -> Decimal:
    """Fifteen digits drop binary rounding (0.1 + 0.2) and nothing that was written on purpose."""
    return Decimal(f"{number:.15g}") if isinstance(number, float) else Decimal(number)


def as_decimal(value: float) -> float:
    """The decimal of up to six places that binary arithmetic just missed, as 100.10 - 100.05 does 0.05."""
    is_short = float(f"{value:.12g}") == value
    is_near = round(value, 8) == round(value, 6)
    return round(value, 6) + 0.0 if is_near and not is_short else value  # adding zero undoes -0.0


def read_date(text: str) -> str | None:
    """The day of an ISO 8601 date, or of its midnight as pandas and spreadsheets write it; else None."""
    match = _DATE.fullmatch(text)
    try:
        return datetime.date.fromisoformat(match[1]).isoformat() if match else None
    except ValueError:
        return None


def read_list(text: str) -> list[Any] | None:
    """A JSON list, or items parted by lines, else by semicolons, else by commas. None for broken JSON."""
    if text.startswith("["):
        try:
            return list(json.loads(text))
        except (ValueError, RecursionError):
            return None
    separator = next((one for one in "\n;" if one in text), ",")
    return [item for part in text.split(separator) if (item := part.strip(" \t\r,;\u00a0"))]


def clean_text(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode("utf-8")


def fold_text(text: str) -> str:
    """What texts that read the same have in common.

    Case, surrounding space, composed accents and the typographic forms of quotes, spaces and hyphens
    are folded. Accents themselves, superscripts, punctuation and inner space are not.
    """
    if text.isascii():
        return text.strip().lower()
    plain = unicodedata.normalize("NFD", text.translate(_LOOKALIKES)).strip()
    return unicodedata.normalize("NFC", plain.casefold())


def fold_cell(text: str) -> str:
    """As `fold_text`, and a list of email addresses is those addresses, without their names or order."""
    if "@" not in (folded := fold_text(text)):
        return folded
    addresses, at = [], 0
    while mailbox := _MAILBOX.match(folded, at):
        addresses.append(mailbox[1] or mailbox[2])
        at = mailbox.end()
    return ", ".join(sorted(addresses)) if at == len(folded) else folded


def fold_choice(choice: str) -> str:
    """As `fold_text`, and any run of space, `_` and `-` is one space. They stay, so `A-` is not `A`."""
    return _SEPARATORS.sub(" ", fold_text(choice))


def spells_blank(text: str) -> bool:
    """Whether this is a word for no value. `NA` is not, since it is also a country and a region."""
    return len(text) < 40 and fold_text(text) in _BLANKS
