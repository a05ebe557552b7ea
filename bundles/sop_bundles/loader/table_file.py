"""Reads a CSV or .xlsx file into a header and rows of text, as people and spreadsheets save them."""

import csv
import datetime
import io
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from sop_bundles.loader.files import read_bytes, read_text
from sop_bundles.loader.problems import Problems, quote
from sop_mcp.errors import did_you_mean

TABLE_FILES = tuple(
    f"{stem}.{suffix}" for stem in ("test_set_with_outputs", "test_set", "data") for suffix in ("csv", "xlsx")
)
MAX_BYTES = 512 * 2**20
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2000
MAX_CELL = 2**20
_HEADER_WITHIN = 30
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_FORMULA = re.compile(rb"[<:]f[ >/]")

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


@dataclass(frozen=True)
class Table:
    """Trimmed text. Every row is as long as the header."""

    file: str
    header: list[str]
    rows: list[tuple[str, ...]]
    lines: list[int]
    delimiter: str | None
    """None for a workbook."""
    sheet: str | None = None

    def where(self, index: int) -> str:
        return f"{self.file}, {'line' if self.delimiter else 'row'} {self.lines[index]}"


def column_form(name: str) -> str:
    """What two spellings of a header have in common."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(
    path: Path,
    expected: Collection[str],
    encoding: str | None,
    problems: Problems,
    *,
    sheet: str | None = None,
    unlikely: Collection[str] = (),
    what: str = "task",
) -> Table | None:
    """The table, or None if it cannot be read at all.

    The `expected` columns help to find the header, and the sheet if none is named; of sheets that fit
    equally well, the `unlikely` ones lose. `what` is a row's name in messages. Only tasks may not be absent.
    """
    forms = {column_form(name) for name in expected}
    if path.suffix.lower() == ".xlsx":
        found = _read_workbook(path, forms, sheet, {column_form(name) for name in unlikely}, problems)
        if found is None:
            return None
        file = path.name if sheet is None else f"{path.name}, sheet {found[0]}"
        table = _table(file, iter(found[1]), forms, None, what, problems)
        return table and replace(table, sheet=found[0])
    text = read_text(path, problems, encoding=encoding, limit=MAX_BYTES)
    if text is None:
        return None
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    if declared := _SEP_LINE.match(text):
        text, delimiter = text[declared.end() - 1 :], declared[1]
    else:
        delimiter = max(",;\t|", key=lambda one: _score(_head(text, one, path), forms))
    return _table(path.name, _records(text, delimiter, path.name, problems), forms, delimiter, what, problems)


def _head(text: str, delimiter: str, path: Path) -> list[Record]:
    return list(itertools.islice(_records(text, delimiter, path.name, Problems(path)), _HEADER_WITHIN))


def _records(text: str, delimiter: str, file: str, problems: Problems) -> Iterator[Record]:
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            trimmed = [cell.strip() for cell in cells]
            if any(trimmed):
                yield line, trimmed
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"has a cell of more than {MAX_CELL} characters, or a quote that is never closed."
        else:
            cause = 'has a quote that is not closed where its cell ends. Write a quote in a cell as "".'
        problems.add(f"{file}, line {line}", cause)


def _matches(cells: Iterable[str], forms: set[str]) -> int:
    return len(forms.intersection(column_form(cell) for cell in cells if len(cell) < 200))


def _score(head: list[Record], forms: set[str]) -> tuple[int, int]:
    """How much like the table a reading is: the expected columns found, then the usual width."""
    if not head:
        return 0, 0
    width = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    return max(_matches(cells, forms) for _, cells in head), width


def _find_header(head: list[Record], forms: set[str]) -> int:
    """The row with most of the expected names; failing any, the first that is as full as rows usually are."""
    scores = [(_matches(cells, forms), sum(map(bool, cells))) for _, cells in head]
    if max(scores)[0]:
        return scores.index(max(scores))
    usual = sorted(filled for _, filled in scores)[len(scores) // 2]
    return next(index for index, (_, filled) in enumerate(scores) if filled >= usual)


def _table(
    file: str,
    records: Iterator[Record],
    forms: set[str],
    delimiter: str | None,
    what: str,
    problems: Problems,
) -> Table | None:
    before = len(problems)
    head = list(itertools.islice(records, _HEADER_WITHIN))
    if not head:
        if len(problems) == before:
            problems.add(file, f"is empty. It needs a header, and a row for each {what}.")
        return None
    start = _find_header(head, forms)
    header_line, header = head[start]
    unit = "line" if delimiter else "row"
    width = max(index for index, name in enumerate(header) if name) + 1
    if width > MAX_COLUMNS:
        problems.add(file, f"has more than the limit of {MAX_COLUMNS} columns.")
        return None
    for line, cells in head[:start]:
        if sum(map(bool, cells)) >= max(width, 3):
            message = f"looks like a {what}, above the header in {unit} {header_line}. Move or remove it."
            problems.add(f"{file}, {unit} {line}", message, kind="rows above the header")
    rows: list[tuple[str, ...]] = []
    lines = []
    for line, cells in itertools.chain(head[start + 1 :], records):
        if delimiter is None:
            cells += [""] * (width - len(cells))
        if len(cells) < width or any(cells[width:]):
            remedy = f"Add what is missing, and put quotes round a cell that holds {delimiter!r}."
            message = f"has {len(cells)} cell{'s' * (len(cells) > 1)} where the header has {width}. "
            message += remedy if delimiter else "Name each column that holds values."
            problems.add(f"{file}, {unit} {line}", message, kind="ragged rows")
        elif cells[:width] == header[:width]:
            problems.add(f"{file}, {unit} {line}", "repeats the header. Remove it.", kind="repeated headers")
        elif len(rows) == MAX_ROWS:
            problems.add(file, f"has more than the limit of {MAX_ROWS} rows.")
            return None
        else:
            rows.append(tuple(cells[:width]))  # the garbage collector soon stops scanning a tuple
            lines.append(line)
    if not rows and what == "task" and len(problems) == before:
        problems.add(file, "has a header and no tasks. Add a row for each task.")
    named = _named_columns(header[:width], rows, f"{file}, {unit} {header_line}", problems)
    if len(named) < width:
        rows = [tuple(row[index] for index in named) for row in rows]
    return Table(file, [" ".join(header[index].split()) for index in named], rows, lines, delimiter)


def _named_columns(
    header: list[str], rows: list[tuple[str, ...]], where: str, problems: Problems
) -> list[int]:
    named: dict[str, int] = {}
    for index, name in enumerate(header):
        if name and column_form(name) in named:
            problems.add(where, f"has the column {quote(name)} twice. Rename or remove one.")
        elif name:
            named[column_form(name)] = index
        # pandas writes its row numbers as a first column without a name.
        elif any(row[index] and not (index == 0 and row[index].isdigit()) for row in rows):
            problems.add(where, f"column {index + 1} has values and no name. Name it or remove it.")
    return list(named.values())


def sheet_names(path: Path) -> list[str]:
    """The names of a workbook's sheets; none if it is no readable workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            root = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    except (OSError, KeyError, zipfile.BadZipFile, ElementTree.ParseError):
        return []
    return [sheet.get("name", "") for sheet in root.iterfind("{*}sheets/{*}sheet")]


def _read_workbook(
    path: Path, forms: set[str], named: str | None, unlikely: set[str], problems: Problems
) -> tuple[str, list[Record]] | None:
    """The name and rows of the named sheet, or else of the one that has most of the expected columns."""
    import openpyxl  # slow to import

    data = read_bytes(path, problems, MAX_BYTES)
    if data is None:
        return None
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * MAX_BYTES:
                problems.add(path.name, f"unpacks to more than the limit of {2 * MAX_BYTES // 2**20} MiB.")
                return None
            parts = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
            has_formulas = any(map(_FORMULA.search, parts))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            if named is not None:
                sheets = [s for s in book.worksheets if column_form(s.title) == column_form(named)][:1]
                if not sheets:
                    hint = did_you_mean(named, book.sheetnames) or f" It has {', '.join(book.sheetnames)}."
                    problems.add(path.name, f"has no sheet {quote(named)}.{hint}")
                    return None
            heads = [
                list(itertools.islice(_sheet_records(s, path, Problems(path)), _HEADER_WITHIN))
                for s in sheets
            ]
            scores = [
                (_score(head, forms)[0], column_form(sheet.title) not in unlikely, bool(head))
                for sheet, head in zip(sheets, heads, strict=True)
            ]
            best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
            if len(best) > 1 and max(scores)[0]:
                names = " and ".join(quote(sheet.title) for sheet in best)
                problems.add(
                    path.name, f"the sheets {names} both look like the tasks. Keep or show only one."
                )
                return None
            records = list(
                itertools.islice(_sheet_records(best[0], path, problems), MAX_ROWS + _HEADER_WITHIN + 1)
            )
            if has_formulas:
                formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[best[0].title]
                _check_formulas(best[0], formulas, path, problems)
            return best[0].title, records
    except Exception as error:  # noqa: BLE001 - openpyxl raises many kinds on a damaged file
        problems.add(path.name, f"is not a readable workbook ({error}). Save it again, without a password.")
        return None


def _sheet_records(sheet: Any, path: Path, problems: Problems) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut rows off
    for number, row in enumerate(sheet.iter_rows(), 1):
        for cell in row:
            if cell.data_type == "e":
                message = f"shows the error {cell.value}. Correct the cell."
                problems.add(f"{path.name}, cell {cell.coordinate}", message, kind="cells with errors")
        cells = [_cell_text(cell) for cell in row]
        if any(cells):
            yield number, cells


def _check_formulas(values: Any, formulas: Any, path: Path, problems: Problems) -> None:
    """A formula that was never calculated reads as blank, which would be a wrong label or value."""
    formulas.reset_dimensions()
    places = {(c.row, c.column) for row in formulas.iter_rows() for c in row if c.data_type == "f"}
    for number, row in enumerate(values.iter_rows() if places else (), 1):
        for column, cell in enumerate(row, 1):
            if (number, column) in places and cell.value is None and cell.data_type == "n":
                message = "is a formula with no saved value. Open and save the file in a spreadsheet program."
                problems.add(f"{path.name}, cell {cell.coordinate}", message, kind="formulas with no value")


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        timed = value.time() != datetime.time() or "h" in cell.number_format.lower()
        return value.isoformat(" ") if timed else value.date().isoformat()
    if isinstance(value, float):
        value = int(value) if value.is_integer() and abs(value) < 1e15 else f"{value:.15g}"
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # shown with leading zeros
    return unicodedata.normalize("NFC", str(value).replace("_x000D_", "").replace("\r\n", "\n").strip())
