"""Cells are the text that a sheet shows. Those of a workbook may know more than their text."""

from decimal import Decimal
from itertools import accumulate

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


class NumberCell(str):
    """One that a workbook holds as a number, so that its text needs no guess at a decimal mark."""

    __slots__ = ("adds_up", "number")
    number: Decimal
    """As it is shown: rounded, and 15 for 15%."""
    adds_up: bool
    """Whether it is a formula that sums up cells above it."""


class _Covered(str):
    __slots__ = ()


COVERED = _Covered()
"""A blank that the cell to its left is merged over. It is known by identity."""


def uncovered(cells: tuple[str, ...]) -> tuple[str, ...]:
    """With a cell that is merged across columns in each of them."""
    return tuple(accumulate(cells, lambda left, cell: left if cell is COVERED else cell))
