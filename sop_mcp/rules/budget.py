"""Bounds the work of rules. Whatever is built is paid for, so this bounds their memory too.

A count, unlike a clock, gives every machine one answer.
"""

import datetime
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Loose, Record

MAX_STEPS = 2_000_000
"""For one task."""
_CHARACTERS_A_STEP = 16
_SHORT_TEXT = 100
_SMALL = frozenset({int, Fraction, bool, type(None), datetime.date})


class Budget:
    def __init__(self, steps: int = MAX_STEPS) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise UnknownError(
                "the rules take too many steps. Pick a table's rows by a column's value, "
                "as in: for o in orders if o.customer_id == customer_id."
            )

    def weigh(self, value: Any) -> int:
        """Pay for looking at all of a value. A list may hold one list many times, and each time counts."""
        if type(value) in _SMALL or (type(value) is str and len(value) < _SHORT_TEXT):
            return 0
        waiting, before = [value], self.left
        while waiting:
            one = waiting.pop()
            if type(one) is str:
                self.spend(len(one) // _CHARACTERS_A_STEP)
            elif parts := _parts(one):
                self.spend(len(parts))
                waiting += [part for part in parts if type(part) is not int]
        return before - self.left


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, Record):
        return [*value.cells, *value.cells.values()]
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, Loose):
        return value.operands
    return value if isinstance(value, list | tuple) else ()
