"""Reads the sheets of an .xlsx file as rows of text."""

import datetime
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sop_bundles.files.archive import is_strict, open_archive
from sop_bundles.files.problems import Problems
from sop_bundles.files.sheets.number_formats import Shown, show_number

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

_LAST_ROW = 2**20
_FORMULA = re.compile(rb"[<:]f[ >/]")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})"')
_HIDDEN = re.compile(rb'[<:](row|col) [^<>]{0,300}\bhidden="(?:1|true)"')
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")


class NumberCell(str):
    """A fraction that the sheet holds as a number, so that its point is a decimal point."""

    __slots__ = ()


class FormattedCell(NumberCell):
    """A cell's value as text, where the sheet shows something else."""

    __slots__ = ("shown",)
    shown: Shown


def as_shown(cell: str) -> str:
    return cell.shown.text if isinstance(cell, FormattedCell) else str(cell)


def sheet_names(path: Path) -> list[str]:
    """The names of a workbook's sheets; none if it is no readable workbook."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as part:
            root = ElementTree.fromstring(part.read(2**24))
    except Exception:  # noqa: BLE001 - zipfile raises many kinds on a damaged file, which reading then reports
        return []
    return [sheet.get("name", "") for sheet in root.iterfind("{*}sheets/{*}sheet")]


class Workbook:
    """Raises DocumentError, or on a damaged file whatever openpyxl raises."""

    def __init__(self, data: bytes, most_xml_bytes: int) -> None:
        with open_archive(data, ".xlsx", most_xml_bytes) as archive:
            self._data = _as_transitional(archive) if is_strict(archive) else data
        self._book = self._load(data_only=True)
        self.sheets: dict[str, bool] = {s.title: s.sheet_state == "visible" for s in self._book.worksheets}
        """By name, whether the sheet is visible."""

    def _load(self, *, data_only: bool) -> Any:
        import openpyxl  # slow to import

        return openpyxl.load_workbook(io.BytesIO(self._data), read_only=True, data_only=data_only)

    def _rows(self, book: Any, name: str) -> Iterator[tuple[int, Any]]:
        book[name].reset_dimensions()  # some programs write a wrong size, which would cut rows off
        return zip(range(1, _LAST_ROW + 1), book[name].iter_rows(), strict=False)

    def plain_records(self, name: str) -> Iterator[Record]:
        """The filled rows, unchecked."""
        records = ((number, list(map(_cell_text, row))) for number, row in self._rows(self._book, name))
        return (record for record in records if any(record[1]))

    def records(self, name: str, file: str, problems: Problems) -> Iterator[Record]:
        """The filled rows. A cell that is merged down a column has its value in each row."""
        from openpyxl.utils import column_index_from_string, get_column_letter

        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            xml = archive.read(self._book[name]._worksheet_path)  # a read-only sheet knows no merged cells
        merged = {
            (int(top), column_index_from_string(letters.decode()) - 1): int(bottom)
            for letters, top, bottom in _MERGED.findall(xml)
        }
        if b" hidden=" in xml and (hidden := _HIDDEN.search(xml)):
            what = "rows" if hidden[1] == b"row" else "columns"
            problems.warn(f"{file} has hidden {what}, which are read like the others. Show or delete them.")
        formulas = self._formulas(name) if _FORMULA.search(xml) else set()
        del xml
        spans: dict[int, tuple[int, str]] = {}
        for number, row in self._rows(self._book, name):
            for column, cell in enumerate(row, 1):
                if cell.data_type == "e":
                    fault, kind = f"shows the error {cell.value}. Correct the cell.", "cells with errors"
                elif cell.value is None and cell.data_type == "n" and (number, column) in formulas:
                    fault = (
                        "is a formula with no saved value. Open and save the file in a spreadsheet program."
                    )
                    kind = "formulas with no value"
                else:
                    continue
                problems.add(f"{file}, cell {get_column_letter(column)}{number}", fault, kind=kind)
            cells = list(map(_cell_text, row))
            if any(cells):
                yield number, _fill_merged(cells, number, merged, spans) if merged else cells

    def _formulas(self, name: str) -> set[tuple[int, int]]:
        rows = self._rows(self._load(data_only=False), name)
        return {(cell.row, cell.column) for _, row in rows for cell in row if cell.data_type == "f"}


def _fill_merged(
    cells: list[str], number: int, merged: dict[tuple[int, int], int], spans: dict[int, tuple[int, str]]
) -> list[str]:
    """`spans` holds, by column, the last row and the value of the merged cell that was last met."""
    for column, (bottom, text) in spans.items():
        if number <= bottom:
            cells += [""] * (column + 1 - len(cells))
            cells[column] = text
    spans.update({at: (merged[number, at], text) for at, text in enumerate(cells) if (number, at) in merged})
    return cells


def _as_transitional(archive: zipfile.ZipFile) -> bytes:
    """Strict Open XML under the usual namespaces, which are the only ones that openpyxl knows."""
    converted = io.BytesIO()
    with zipfile.ZipFile(converted, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name.endswith((".xml", ".rels")):
                usual = rb"http://schemas.openxmlformats.org/\1/2006/"
                copy.writestr(name, _STRICT_NAMESPACE.sub(usual, archive.read(name)))
    return converted.getvalue()


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        timed = value.time() != datetime.time() or "h" in cell.number_format.lower()
        return value.isoformat(" ") if timed else value.date().isoformat()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        clock = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}"
        return _formatted(
            str(value), Shown(clock + f":{seconds:02}" * ("s" in cell.number_format), value.days != 0)
        )
    if type(value) not in (int, float):
        return unicodedata.normalize("NFC", str(value).replace("_x000D_", "").replace("\r\n", "\n").strip())
    whole = isinstance(value, int) or (value.is_integer() and abs(value) < 1e15)
    text, code = str(int(value)) if whole else f"{value:.15g}", cell.number_format
    if whole and re.fullmatch("00+", code):
        return text.zfill(len(code))  # shown with leading zeros
    return _formatted(text, show_number(value, code))


def _formatted(text: str, shown: Shown | None) -> str:
    if shown is None or shown.text == text:
        return NumberCell(text) if "." in text else text
    cell = FormattedCell(text)
    cell.shown = shown
    return cell
