"""Gives a table's text its types, a column at a time.

A column is a number, boolean or JSON column only if every filled cell is one, and nothing would be
lost: `00123`, `NA` and `None` are text. A blank cell is None.
"""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sop_bundles.files.json_values import to_json
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.spellings import YES_OR_NO, read_dates, without_unit
from sop_bundles.files.sheets.table_file import Table, column_form
from sop_bundles.files.sheets.workbook import FormattedCell, NumberCell, as_shown
from sop_mcp.values import read_list, read_number, spells_blank

ColumnType = Literal["text", "number", "integer", "boolean", "json", "file", "date", "list", "shown"]

_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,30}([eE][+-]?[0-9]{1,3})?|[eE][+-][0-9]{1,3})?")
_SHORTENED = re.compile(r"[1-9][.,][0-9]{1,5}E\+[12][0-9]")
_SPACES = "\u00a0\u202f\u2019'"
_EXPONENT = "([eE][+-][0-9]{1,3})?"
_WRITTEN = {
    ".": re.compile(
        rf"-?(0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}([,{_SPACES}][0-9]{{3}}){{1,4}})(\.[0-9]+)?{_EXPONENT}"
    ),
    ",": re.compile(
        rf"-?(0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}([.{_SPACES}][0-9]{{3}}){{1,4}})(,[0-9]+)?{_EXPONENT}"
    ),
}
_TO_PLAIN = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}
_BOOLEANS = {"true": True, "false": False}
_EXPECTED = {
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "date": "a date",
    "list": "a list",
    "json": "JSON or a Python list or dict",
}


@dataclass(frozen=True)
class Column:
    type: ColumnType
    values: list[Any]
    """One for each row. A blank cell is None."""
    texts: Sequence[str]
    natural: Mapping[str, Any]
    """What each distinct text is when taken by itself, whatever the column's type."""


def typed_columns(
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
    fractions: dict[str, set[str]] = {}
    if table.delimiter is None:
        fractions = {name: set(filter(_has_decimal_point, cells)) for name, cells in texts.items()}
        texts = {
            name: _as_asked(table, name, cells, types.get(name), problems) for name, cells in texts.items()
        }
    distinct = {name: [text for text in dict.fromkeys(cells) if text] for name, cells in texts.items()}
    bare = {name: _bare(cells, types.get(name)) for name, cells in distinct.items()}
    marks = {name: _decimal_marks(list(cells.values())) for name, cells in bare.items()}
    evident = {mark for found in marks.values() if len(found) == 1 for mark in found}
    columns = {}
    for name, cells in texts.items():

        def fault(text: str, message: str, name: str = name) -> None:
            place = table.where(texts[name].index(text))
            problems.add(place, f"{name} is {quote(text)}, {message}", kind=f"bad cells in {name}")

        mark = _choose_mark(marks[name], evident, table.delimiter, decimal, types.get(name))
        if mark == "?":
            mark = "."  # which is right for a column with neither, such as 1'200
            example = next((text for text in distinct[name] if "," in text or "." in text), None)
            remedy = f'Set "decimal" to "," or "." in metadata.json, or the column to "text" under {entry}.'
            if example:
                fault(example, f"which could be a fraction or thousands. {remedy}")
        held = fractions.get(name, ())  # as numbers, so with a decimal point whatever the mark
        plain = {text: _plain(number, None if text in held else mark) for text, number in bare[name].items()}
        natural = {text: _natural(plain[text]) for text in plain}
        kind = types.get(name) or _infer(natural.values())
        guessed = table.delimiter is None and not (decimal or held) and len(marks[name]) > 1
        if doubt := _number_doubt(distinct[name], kind, guessed=guessed, declared=name in types):
            problems.warn(f"{table.where(cells.index(doubt[0]))}: {name} is {quote(doubt[0])}, {doubt[1]}")
        values = _convert(plain, natural, kind, fault, entry)
        natural |= {text: text for text in distinct[name] if text not in natural}
        columns[name] = Column(kind, list(map(values.get, cells)), cells, natural)
    return columns


def _number_doubt(
    texts: list[str], kind: ColumnType, *, guessed: bool, declared: bool
) -> tuple[str, str] | None:
    """A cell that may not be the number it is read as, and why. `guessed` is said of the decimal mark."""
    for text in texts if kind == "number" else ():
        if guessed and "." in text:
            return (
                text,
                'typed as text, and is read as a fraction. Set "decimal" to "," or "." in metadata.json.',
            )
        if not declared and "E+" in text and _SHORTENED.fullmatch(text):
            return text, "as a spreadsheet shortens a long code. If it is one, restore its digits as text."
    return None


def _has_decimal_point(cell: str) -> bool:
    return isinstance(cell, NumberCell) and "." in cell


def _as_asked(
    table: Table, name: str, cells: tuple[str, ...], declared: ColumnType | None, problems: Problems
) -> tuple[str, ...]:
    """A workbook's cells as they are stored, or as they are shown if the column's type says so."""
    if declared == "shown":
        return tuple(map(as_shown, cells))
    for index, cell in enumerate(() if declared in ("number", "integer") else cells):
        if isinstance(cell, FormattedCell) and cell.shown.misleads:
            how = "a percent format" if "%" in cell.shown.text else "its number format"
            problems.warn(
                f"{table.where(index)}: {name} is read as {cell}, though {how} shows {cell.shown.text}. "
                f'Give the column the type "shown" to get that, or "number" to keep the value.'
            )
            break
    return tuple(map(str, cells))


def _bare(texts: list[str], declared: ColumnType | None) -> dict[str, str]:
    """What is to be read of each text. Where a type is declared, N/A is blank and $5 is 5."""
    if declared in ("number", "integer", "boolean", "date"):
        texts = [text for text in texts if not spells_blank(text)]
    amounts = without_unit(texts)[0] if declared in ("number", "integer") else {}
    return {text: amounts.get(text, text) for text in texts}


def _decimal_marks(cells: list[str]) -> set[str]:
    """The decimal marks with which a whole column reads as numbers; none if it has no separator."""
    marks = {mark for mark, written in _WRITTEN.items() if all(map(written.fullmatch, cells))}
    if not marks or all(text.lstrip("-").isdigit() for text in cells):
        return set()
    dotted = all(text.count(".") > 1 and "," not in text for text in cells)  # addresses and versions
    return set() if dotted else marks


def _choose_mark(
    possible: set[str], evident: set[str], delimiter: str | None, decimal: str | None, declared: str | None
) -> str | None:
    """The column's decimal mark; None to take its cells as they are, and "?" where that is a guess.

    `evident` are the marks of the table's unambiguous columns.
    """
    if not possible or declared not in (None, "number", "integer"):
        return None
    if decimal:
        return decimal if decimal in possible else None
    if delimiter is None or (delimiter == "," and "." in evident):
        return "." if "." in possible else None  # here "3,4" is more likely a list than a number
    if len(possible) == 1:
        return next(iter(possible))
    if delimiter == ",":
        return "?" if evident else "."
    return next(iter(evident)) if len(evident) == 1 else "?"


def _plain(text: str, mark: str | None) -> str:
    return text.translate(_TO_PLAIN[mark]) if mark in _TO_PLAIN else text


def _natural(text: str) -> Any:
    """What a cell is, taken by itself."""
    if text[0] in "[{":
        parsed = literal(text)
        return text if parsed is None else parsed
    if number := _PLAIN.fullmatch(text):
        value = float(text) if number[2] else int(text)
        return value if math.isfinite(value) else text
    return _BOOLEANS.get(text.lower(), text) if len(text) <= 5 else text


def literal(text: str) -> Any:
    """The value of JSON or of a Python literal; None if the text is neither."""
    try:
        try:
            return to_json(json.loads(text))
        except json.JSONDecodeError:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about backslashes
                return to_json(ast.literal_eval(text))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def _infer(values: Collection[Any]) -> ColumnType:
    kinds = set(map(type, values))
    if kinds == {int}:
        return "integer"
    if kinds == {bool}:
        return "boolean"
    if kinds and kinds <= {int, float}:
        return "number"
    return "json" if kinds and kinds <= {list, dict} else "text"


def _convert(
    plain: Mapping[str, str],
    natural: Mapping[str, Any],
    kind: ColumnType,
    fault: Callable[[str, str], None],
    entry: str,
) -> dict[str, Any]:
    """The value of each distinct text."""
    if kind in ("text", "file", "shown"):
        return {text: text for text in plain}
    days, unclear = read_dates(plain) if kind == "date" else ({}, None)
    if unclear:
        fault(unclear, "and no cell shows whether the day or the month is first. Write dates as YYYY-MM-DD.")
    values, wrong = {}, 0
    for text, value in natural.items():
        values[text] = days.get(text) if kind == "date" else _as_type(plain[text], value, kind)
        if values[text] is None and wrong < 20 and not (kind == "json" and text in ("null", "None")):
            wrong += 1
            fault(text, f"not {_EXPECTED[kind]}. Correct it, or its type under {entry} in metadata.json.")
    return values


def _items(text: str) -> list[Any] | None:
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?", text):
        return [text]  # one number or several: a field of numbers will refuse it
    return read_list(text)


def _as_type(text: str, natural: Any, kind: ColumnType) -> Any:
    if kind == "boolean":
        return (YES_OR_NO | {"1": True, "0": False}).get(text.lower())
    if kind == "list":
        return natural if isinstance(natural, list) else _items(text)
    if kind == "json":
        return literal(text) if isinstance(natural, str) else natural
    if type(natural) not in (int, float) and (natural := read_number(text)) is None:
        return None
    if kind == "number":
        long_id = float(natural) != natural and abs(natural) < 2**63  # SQLite holds no longer integer
        return natural if long_id else float(natural)
    return int(natural) if natural == int(natural) else None
