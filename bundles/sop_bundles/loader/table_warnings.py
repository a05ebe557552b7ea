"""Notices rows and columns of a user's table that would load, and not mean what was intended."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles.declarations.metadata import Metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.cases import Cases
from sop_bundles.key.decision_fields import Output
from sop_mcp.values import read_number

TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE)
_CODE = re.compile(r"\+|0[0-9]|[0-9]{16}")


def check_outer_rows(cases: Cases, metadata: Metadata, problems: Problems) -> None:
    """Refuse a row of units, totals or notes, which would become a task whose right answer is blank."""
    outputs = [column for column in metadata.output_columns if column in cases.columns]
    if len(cases.rows) < 3 or not outputs or any(one.optional for one in metadata.decision.values()):
        return
    last = len(cases.rows) - 1
    while last > 2 and all(cases.rows[last - 1][column] is None for column in outputs):
        last -= 1  # notes may take several rows
    for index in (0, last):
        row, inner = cases.rows[index], cases.rows[1:last]
        total = any(isinstance(cell, str) and TOTAL.fullmatch(cell) for cell in row.values())
        answered = any(row[column] is not None for column in outputs)
        if (total or not answered) and _unlike(row, inner, outputs) >= (1 if total and not answered else 2):
            problems.add(
                cases.where(index),
                "looks like units, totals or a note, not a task. Remove it; or, if it is a task, "
                f'set "optional": true under decision in {FILE}.',
            )


def _unlike(row: Mapping[str, Any], others: Sequence[Mapping[str, Any]], outputs: Sequence[str]) -> int:
    """How far a row stands out: blank where the others are filled, or words where they have numbers."""
    blanks = [name for name in row if row[name] is None and all(other[name] is not None for other in others)]
    worded = any(
        isinstance(cell, str) and not _is_number(cell) and all(_is_number(other[name]) for other in others)
        for name, cell in row.items()
    )
    return worded + any(name in outputs for name in blanks) + sum(name not in outputs for name in blanks) // 2


def _is_number(cell: Any) -> bool:
    return isinstance(cell, str) and read_number(cell.replace(",", ".")) is not None and not _CODE.match(cell)


def table_warnings(cases: Cases, metadata: Metadata, outputs: Sequence[Output]) -> list[str]:
    """Blank labels that nobody declared, and columns of numbers that a few cells turn into text."""
    warnings = []
    for output in outputs:
        field = output.field
        if output.advice:
            warnings.append(f"{field.column} {output.advice} under decision.{field.column} in {FILE}.")
        declared = metadata.decision.get(field.column)
        if field.optional and not field.is_list and (declared is None or declared.optional is None):
            index = next(i for i, row in enumerate(cases.rows) if output.cell(row) is None)
            warnings.append(
                f"{cases.where(index)}: {field.column} is blank, so blank counts as the right answer. "
                f'If that is meant, set "optional": true under decision.{field.column} in {FILE}.'
            )
    typed = (
        metadata.column_types.keys()
        | metadata.decision.keys()
        | {one.field.column for one in outputs if one.values}
    )
    for column in (column for column in cases.columns if column not in typed):
        if (stray := _stray_cell(cases.rows, column)) is not None:
            warnings.append(
                f"{cases.where(stray)}: {column} is {quote(cases.rows[stray][column])}, so the column's "
                'numbers are served as text. Correct the cell, or make it "text" in column_types.'
            )
    return warnings


def unreachable_lookups(cases: Cases, metadata: Metadata, inputs: Sequence[str]) -> list[str]:
    """In a bundle with no other tools, the look-ups whose key an agent can learn on no task."""
    known, waiting = set(inputs), dict(metadata.lookups)
    while reached := [name for name, one in waiting.items() if _tells(cases.rows, known, one.key)]:
        for name in reached:
            known.update(waiting.pop(name).columns)
    return [
        f"No agent can use {name}: its key {quote(one.key)} is neither in the input nor in what "
        f"another look-up returns. Add it to input_columns in {FILE}."
        for name, one in waiting.items()
    ]


def _tells(rows: Sequence[Mapping[str, Any]], known: set[str], key: str) -> bool:
    """Whether the key is a known column, or stands within one, as an order's id may in an email."""
    return key in known or any(str(row.get(key)) in str(row.get(name)) for row in rows for name in known)


def _stray_cell(rows: Sequence[Mapping[str, Any]], column: str) -> int | None:
    """The first cell that is no number, in a text column in which four cells in five are."""
    strays: list[int] = []
    numbers = 0
    for index, row in enumerate(rows):
        cell = row[column]
        if cell is None:
            continue
        if not isinstance(cell, str) or len(strays) * 5 > len(rows):
            return None
        if _is_number(cell):
            numbers += 1
        elif not cell.isdigit():  # with leading zeros, the column is plainly one of codes
            strays.append(index)
    return strays[0] if strays and numbers >= 4 * len(strays) else None
