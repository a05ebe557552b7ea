"""Has SQL add up in decimal, so that payments of 0.10 and 0.70 equal a total of 0.80."""

import re
import sqlite3
from decimal import Decimal
from typing import Any

from sop_bundles.tables.sql_text import QUOTED
from sop_mcp.values import as_decimal, read_number

IN_DECIMAL = "in_decimal__"

_SUM = re.compile(rf"{QUOTED}|\b(sum)(?=\s*\()", re.IGNORECASE | re.DOTALL)
_WINDOW = re.compile(r"\)\s*over\b", re.IGNORECASE)


class _Sum:
    def __init__(self) -> None:
        self._total: int | Decimal | None = None

    def step(self, value: Any) -> None:
        if value is not None:
            number = value if isinstance(value, int | float) else read_number(str(value)) or 0.0
            so_far = 0 if self._total is None else self._total
            self._total = so_far + (number if isinstance(number, int) else Decimal(repr(number)))

    def finalize(self) -> Any:
        return as_decimal(float(self._total)) if isinstance(self._total, Decimal) else self._total


def add_decimal_sum(db: sqlite3.Connection) -> None:
    db.create_aggregate(f"{IN_DECIMAL}sum", 1, _Sum)


def with_decimal_sums(text: str) -> str:
    """Not in a statement with a window: Python 3.11 crashes where the frame of its function is empty."""
    if _WINDOW.search(text):
        return text
    return _SUM.sub(lambda token: IN_DECIMAL + token[1] if token[1] else token[0], text)
