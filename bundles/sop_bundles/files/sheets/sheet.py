"""One sheet of a workbook as a reader sees it: formatted, merged, without what is hidden or struck out."""

import datetime
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_excel, to_excel
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from sop_bundles.files.sheets.cells import COVERED, NumberCell, Record
from sop_bundles.files.sheets.number_formats import hides_text, show_duration, show_moment, show_number

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})"')
_FILTERED = re.compile(rb"[<:](filter|customFilter|top10|dynamicFilter|colorFilter|dateGroupItem) ")
_RESTYLED = re.compile(rb"[<:](tablePart|conditionalFormatting) ")
_SUM = re.compile(r"(?:SUM\(|SUBTOTAL\([0-9]+,|AVERAGE\(|COUNTA?\()\$?([A-Z]+)\$?[0-9]+:\$?\1\$?([0-9]+)\)")
_EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}
"""Built-in formats whose codes depend on the locale. Each is a date or a time."""
_WHITE, _BLACK = "FFFFFF", "000000"
_KNOWN_COLOURS = {("theme", 0): _WHITE, ("theme", 1): _BLACK, ("indexed", 9): _WHITE, ("indexed", 8): _BLACK}
_LAST_COLUMN = 2**14
_TOP_ROWS = 30


class _Style(NamedTuple):
    code: str | None
    """Its number format; None for an East Asian date or time."""
    is_date: bool
    unseen: bool
    background: object


class _Parser(WorkSheetParser):
    """It also gives each cell's formula. openpyxl's read-only sheets tell nothing of what is hidden."""

    def parse_cell(self, element: Any) -> Any:
        return {**super().parse_cell(element), "formula": element.findtext(FORMULA_TAG)}


class Sheet:
    def __init__(self, sheet: Any) -> None:
        self._sheet = sheet
        with sheet._get_source() as source:
            self._xml: bytes = source.read()
        self._restyled = bool(_RESTYLED.search(self._xml))
        self._style = cache(self._read_style)
        self.faults: list[tuple[str, str]] = []
        """Places, each with what is wrong there, of the rows that have been read."""
        self.unseen: set[str] = set()
        """What the first rows hold in hidden columns."""

    def records(self) -> Iterator[Record]:
        """The filled rows. A cell that is merged down a column has its value in each row."""
        parser: Any = _Parser(io.BytesIO(self._xml), self._sheet._shared_strings, True, rich_text=True)
        merges = _Merges(self._xml)
        filtered = _FILTERED.search(self._xml)
        hidden: set[int] | None = None
        for number, row in parser.parse():
            if hidden is None:
                hidden = _hidden_columns(parser.column_dimensions)
            shown = not _is_hidden(parser.row_dimensions.pop(str(number), {}), "ht")
            if filtered and not shown:
                self.faults.append((f"row {number}", "is hidden by a filter. Clear it, or delete the rows."))
                filtered = None
            texts = {
                cell["column"]: text
                for cell in row
                if (text := self._text(cell, checked=shown and cell["column"] not in hidden))
            }
            merges.note(number, texts)
            if number <= _TOP_ROWS:
                self.unseen.update(texts[column] for column in hidden.intersection(texts))
            if shown and texts:
                texts = merges.fill(number, texts, hidden)
                if any(texts.values()):
                    yield number, [texts.get(column, "") for column in range(1, max(texts) + 1)]

    def _read_style(self, style_id: int) -> _Style:
        cell: Any = ReadOnlyCell(self._sheet, 1, 1, None, style_id=style_id)
        code = None if cell.style_array.numFmtId in _EAST_ASIAN_DATES else cell.number_format
        pattern = getattr(cell.fill, "patternType", "gradient")
        background = _colour(cell.fill.fgColor) if pattern == "solid" else pattern or _WHITE
        if self._restyled and not pattern:
            background = "unknown"  # a table's style or a condition may fill the cell
        return _Style(
            code, code is None or is_date_format(code), _is_unseen(cell.font, background), background
        )

    def _text(self, cell: dict[str, Any], *, checked: bool) -> str:
        value = cell["value"]
        if value is None and cell["formula"] is None:
            return ""
        style = self._style(cell["style_id"] or 0)
        if isinstance(value, list):  # runs of text, of which some have fonts of their own
            value = "".join(str(run) for run in value if not _hides_run(run, style))
        elif style.unseen:
            return ""
        if checked and (fault := _fault(cell)):
            self.faults.append((f"cell {get_column_letter(cell['column'])}{cell['row']}", fault))
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            code = style.code if style.is_date else None
            return self._date(to_excel(value, self._sheet.parent.epoch), code)  # type: ignore[no-untyped-call]
        if type(value) in (int, float):
            return self._date(value, style.code) if style.is_date else _number(cell, style.code or "")
        if value is None or hides_text(style.code or ""):
            return ""
        return unicodedata.normalize("NFC", str(value).replace("_x000D_", "").replace("\r\n", "\n").strip())

    def _date(self, days: float, code: str | None) -> str:
        code = code or ("h:mm" if days < 1 else "yyyy-mm-dd")
        if is_timedelta_format(code):
            return show_duration(days, code)
        if not 0 <= days < 2_900_000:  # no calendar has the day
            return show_number(days, "General").text
        moment: Any = from_excel(days, self._sheet.parent.epoch)
        if isinstance(moment, datetime.time):
            moment = datetime.datetime.combine(self._sheet.parent.epoch, moment)
        return show_moment(moment, code)


def _fault(cell: dict[str, Any]) -> str | None:
    if cell["data_type"] == "e":
        return f"shows the error {cell['value']}. Correct the cell."
    if cell["value"] is None and cell["data_type"] == "n":
        return "is a formula with no saved value. Open and save the file in a spreadsheet program."
    return None


def _number(cell: dict[str, Any], code: str) -> str:
    text, number = show_number(cell["value"], code)
    if number is None or (text.isdigit() and number == cell["value"] and not cell["formula"]):
        return text
    summed = _SUM.search(cell["formula"] or "")
    shown = NumberCell(text)
    shown.number = number
    shown.adds_up = bool(
        summed and summed[1] == get_column_letter(cell["column"]) and int(summed[2]) < cell["row"]
    )
    return shown


def _colour(colour: Any) -> object:
    if colour is None:
        return None
    name = colour.rgb[-6:].upper() if colour.type == "rgb" else (colour.type, colour.value)
    return (name, colour.tint) if colour.tint else _KNOWN_COLOURS.get(name, name)


def _is_unseen(font: Any, background: object) -> bool:
    return bool(font.strike) or _colour(font.color) == background


def _hides_run(run: Any, style: _Style) -> bool:
    return style.unseen if isinstance(run, str) else _is_unseen(run.font, style.background)


def _is_hidden(attributes: dict[str, str], size: str) -> bool:
    return attributes.get("hidden") in ("1", "true") or float(attributes.get(size, 1)) == 0


def _hidden_columns(dimensions: dict[str, dict[str, str]]) -> set[int]:
    spans = (one for one in dimensions.values() if _is_hidden(one, "width"))
    return {n for one in spans for n in range(int(one["min"]), min(int(one["max"]), _LAST_COLUMN) + 1)}


class _Merges:
    """The merged cells of a sheet whose rows are read in order."""

    def __init__(self, xml: bytes) -> None:
        self._by_top: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for cells in _MERGED.findall(xml):
            left, top, right, bottom = (bound or 0 for bound in range_boundaries(cells.decode()))
            self._by_top[top].append((left, right, bottom))
        self._open: dict[int, tuple[int, int, str]] = {}
        """By the first column of each that was last met: its last column, its last row and its text."""

    def note(self, number: int, texts: dict[int, str]) -> None:
        for left, right, bottom in self._by_top.pop(number, ()):
            self._open[left] = right, bottom, texts.get(left, "")

    def fill(self, number: int, texts: dict[int, str], hidden: set[int]) -> dict[int, str]:
        """A row's texts by column, in the columns that are shown."""
        filled = {column: text for column, text in texts.items() if column not in hidden}
        for left, (right, bottom, text) in self._open.items():
            if number <= bottom and text:
                columns = [column for column in range(left, right + 1) if column not in hidden]
                filled |= dict.fromkeys(columns, COVERED) | dict.fromkeys(columns[:1], text)
        return filled
