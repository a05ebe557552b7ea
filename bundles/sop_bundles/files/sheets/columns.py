"""The one reader of columns, for tasks, labels, tables, replies and expected actions.

Plain numbers, true and false, and JSON are served as such, and a blank cell is None. Any other cell is served
as the sheet shows it, and its column's notation tells its value.
"""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any, Literal

from sop_bundles.files.json_values import to_json
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.cells import NumberCell
from sop_bundles.files.sheets.notations import Cells, Doubt, Evidence, ValueKind
from sop_bundles.files.sheets.table_file import Table, column_form
from sop_mcp.notation import SEVERAL_UNITS, Notation
from sop_mcp.spellings import number_readings
from sop_mcp.values import read_date, read_list, read_number, spells_blank

ColumnType = Literal["text", "number", "integer", "boolean", "json", "file", "date", "list", "shown"]

_PLAIN = re.compile(r"-?[0-9][0-9.,'\u2019\u00a0\u202f]*(?:[eE][-+]?[0-9]+)?")
"""An amount that has nothing but its digits and their separators."""
_BOOLEANS = {"true": True, "false": False}
_KINDS: dict[str, ValueKind] = {"number": "number", "integer": "number", "boolean": "boolean", "date": "date"}
_EXPECTED = {
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "date": "a date",
    "list": "a list with clear items, as 101; 102 is",
    "json": "JSON or a Python list or dict",
}
_MOST_FAULTS = 20


@dataclass(frozen=True)
class Column:
    type: ColumnType
    texts: Sequence[str]
    """One for each row, as the sheet shows it."""
    served: Mapping[str, Any]
    """What is served for each distinct, filled text."""
    notation: Notation | None = None
    """For text that spells amounts, dates, times, or yes and no."""
    doubt: Doubt | None = None
    """It is a fault only where the cells are compared."""
    fault: tuple[str, str] = ("", "")
    """The place and the words of that fault."""
    codes: bool = False
    """Whether it is text only because its cells, which spell numbers, are codes."""

    @property
    def stray(self) -> str | None:
        """A cell, such as TBD, that is no value of the notation and no word for blank."""
        notation = self.notation
        filled = (cell for cell in self.served.values() if not spells_blank(str(cell)))
        return next((str(cell) for cell in filled if notation and notation.value(cell) is None), None)

    @property
    def values(self) -> list[Any]:
        """One for each row."""
        return list(map(self.served.get, self.texts))


def read_columns(
    table: Table,
    types: Mapping[str, ColumnType],
    decimal: str | None,
    problems: Problems,
    *,
    spellings: Iterable[str] = (),
    entry: str = "column_types",
) -> dict[str, Column]:
    """The table's columns, named as `spellings` or `types` spell them. Other types are inferred.

    `entry` is where the metadata declares their types.
    """
    spelt = {column_form(name): name for name in reversed([*spellings, *types])}
    names = [spelt.get(column_form(name), name) for name in table.header]
    texts: dict[str, tuple[str, ...]] = dict.fromkeys(names, ())
    texts.update(zip(names, zip(*table.rows, strict=True), strict=False))
    evidence = Evidence(table.delimiter, decimal)
    distinct = {
        name: Cells(
            list(filter(None, dict.fromkeys(cells))),
            _KINDS.get(types.get(name, "")),
            in_workbook=not table.delimiter,
        )
        for name, cells in texts.items()
    }
    for cells in distinct.values():
        cells.testify(evidence)
    columns = {}
    for name, cells in distinct.items():

        def fault(doubt: Doubt, name: str = name) -> tuple[str, str]:
            remedy = f"{doubt.cause}, or set its type under {entry} in metadata.json."
            return table.where(texts[name].index(doubt.text)), f"{name} is {quote(doubt.text)}, {remedy}"

        notation, doubt = cells.notation(evidence)
        if kind := types.get(name):
            column = Column(kind, texts[name], _as_declared(cells, kind, notation))
        else:
            column = _inferred(texts[name], cells, notation, evidence)
        if doubt and column.type in _KINDS:
            problems.add(*fault(doubt))
        elif doubt and not kind:
            column = replace(column, doubt=doubt, fault=fault(doubt))
        if not doubt:
            misfits = (text for text in cells.filled if column.served[text] is None)
            for text in islice(misfits, _MOST_FAULTS):
                wrong = Doubt(text, f"not {_EXPECTED[column.type]}. Correct it")
                problems.add(*fault(wrong), kind=f"bad cells in {name}")
        columns[name] = column
    return columns


def _inferred(texts: Sequence[str], cells: Cells, notation: Notation | None, evidence: Evidence) -> Column:
    shown: dict[str, Any] = dict(zip(cells.texts, map(str, cells.texts), strict=True))
    if cells.texts and all(text.lower() in _BOOLEANS for text in cells.texts):
        return Column("boolean", texts, {text: _BOOLEANS[text.lower()] for text in cells.texts})
    if cells.texts and all(text[0] in "[{" for text in cells.texts):
        parsed = {text: literal(text) for text in cells.texts}
        if all(isinstance(value, list | dict) for value in parsed.values()):
            return Column("json", texts, parsed)
    if notation is None:
        codes = all(map(_PLAIN.fullmatch, cells.texts)) and len(cells.amounts) == len(shown)
        return Column("text", texts, shown, codes=codes)
    if notation.kind != "number" or _may_be_lists(cells, evidence):
        return Column("text", texts, shown, notation)
    numbers = cells.numbers(notation.mark)
    finite = (text for text in cells.texts if text in numbers and math.isfinite(numbers[text]))
    plain = {text: _served(text, numbers[text]) for text in finite if _is_plain(text)}
    if len(plain) == len(shown):
        if all(isinstance(number, int) for number in plain.values()):
            return Column("integer", texts, plain)
        return Column("number", texts, {text: float(number) for text, number in plain.items()})
    # Beside a decimal comma, text such as 1.200 would later be taken for an agent's 1.2.
    among_blanks = not notation.unit and plain.keys() >= set(cells.filled)
    return Column("text", texts, shown | plain if among_blanks or notation.mark == "," else shown, notation)


def _is_plain(text: str) -> bool:
    if isinstance(text, NumberCell):
        return not text.strip("0123456789.,-()\u2013\u2014 ")
    return bool(_PLAIN.fullmatch(text))


def _may_be_lists(cells: Cells, evidence: Evidence) -> bool:
    """Where the decimal mark is a point, `3,4` is more likely two numbers than one."""
    pointed = evidence.delimiter is None or (evidence.delimiter == "," and "." in evidence.marks)
    mark = evidence.decimal or ("." if pointed and not cells.units else None)
    return not cells.marks or (mark is not None and mark not in cells.marks)


def _served(text: str, number: Decimal) -> int | float:
    """A whole number is a float if it was typed with a fraction or an exponent."""
    whole = number == number.to_integral_value() and abs(number) < 10**15
    if not whole or isinstance(text, NumberCell):
        return int(number) if whole else float(number)
    return int(number) if number.as_tuple().exponent == 0 and "e" not in text.lower() else float(number)


def _as_declared(cells: Cells, kind: ColumnType, notation: Notation | None) -> dict[str, Any]:
    """None for a cell that is not of the type, or is a word for blank."""
    if kind == "list":
        return {text: _items(text) for text in cells.texts}
    if kind == "json":
        return {text: _BOOLEANS.get(text.lower(), literal(text)) for text in cells.texts}
    if notation is None or kind not in _KINDS:
        return {text: str(text) for text in cells.texts}
    if kind == "boolean":
        return {text: notation.truth(text) for text in cells.texts}
    if kind == "date":
        return {text: read_date(text) or read_date(notation.moment(text) or "") for text in cells.texts}
    numbers = cells.numbers(notation.mark)
    if notation.unit == SEVERAL_UNITS:
        numbers = {text: number for text, number in numbers.items() if not cells.amounts[text].unit}
    return {text: _number(numbers.get(text, read_number(text)), kind) for text in cells.texts}


def _number(number: Decimal | float | None, kind: ColumnType) -> int | float | None:
    if number is None or not math.isfinite(number):
        return None
    if kind == "integer":
        return int(number) if number == int(number) else None
    long_id = isinstance(number, int) and float(number) != number and abs(number) < 2**63  # as SQLite holds
    return int(number) if long_id else float(number)


def _items(text: str) -> list[Any] | None:
    if text.startswith("[") and isinstance(parsed := literal(text), list):
        return parsed
    if "," in text and "." in number_readings(text):
        return None  # one number or several
    return read_list(text)


def literal(text: str) -> Any:
    """The value of JSON or of a Python literal; None if the text is neither."""
    try:
        try:
            return to_json(json.loads(text))
        except json.JSONDecodeError:
            with warnings.catch_warnings(action="ignore"):  # about backslashes
                return to_json(ast.literal_eval(text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
