"""Well-formed values that mean nothing. The last word of a field's name gives its form."""

import datetime
from collections.abc import Iterable
from typing import Any

from sop_bundles.ablations._shared import draw

_FIRST_DAY = datetime.date(2024, 1, 1)
_LARGEST = {"ms": 900, "days": 365, "minutes": 240, "kb": 9000, "cents": 50_000, "count": 400, "percent": 99}


def filler(fields: Iterable[str], salt: str) -> dict[str, Any]:
    """A value for each field. None is a word or a boolean, which could be read as a verdict."""
    return {field: _value(field, draw(field, salt)) for field in fields}


def _value(field: str, bits: int) -> Any:
    stem, _, form = field.rstrip("_0123456789").rpartition("_")
    if form in _LARGEST:
        return 1 + bits % _LARGEST[form]
    if form == "on":
        return (_FIRST_DAY + datetime.timedelta(days=bits % 730)).isoformat()
    if form == "version":
        return f"{1 + bits % 9}.{(bits >> 8) % 20}.{(bits >> 16) % 10}"
    if form == "rows":
        return []
    if form == "checksum":
        return f"{bits % 16**16:016x}"
    return f"{stem[:3].upper()}-{bits % 16**8:08X}"
