"""Reads a CSV file or a workbook into a header and records of text, as people and spreadsheets save them."""

import csv
import itertools
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mode

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.cells import Record, uncovered
from sop_bundles.files.sheets.header import column_form, find_header, matches
from sop_bundles.files.sheets.records import Kind, sort_rows
from sop_bundles.files.sheets.workbook import WORKBOOK_SUFFIXES, Workbook, sheet_names
from sop_bundles.files.text import read_file, read_text
from sop_mcp.errors import did_you_mean

__all__ = ["TABLE_FILES", "TABLE_SUFFIXES", "Table", "column_form", "read_table", "sheet_names"]

TABLE_SUFFIXES = (".csv", *WORKBOOK_SUFFIXES)
TABLE_FILES = tuple(
    stem + suffix for stem in ("test_set_with_outputs", "test_set", "data") for suffix in TABLE_SUFFIXES
)
MAX_BYTES = 512 * 2**20
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2000
MAX_CELL = 2**20
_HEADER_WITHIN = 30
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)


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
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, forms, sheet, set(map(column_form, unlikely)), what, problems)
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


def _score(head: list[Record], forms: set[str]) -> tuple[int, int]:
    """How much like the table a reading is: the expected columns found, then the usual width."""
    if not head:
        return 0, 0
    return max(matches(cells, forms) for _, cells in head), mode(len(cells) for _, cells in head)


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
    start, sure = find_header(head, forms)
    header_line, header = head[start]
    unit = "line" if delimiter else "row"
    width = max(index for index, name in enumerate(header) if name) + 1
    if width > MAX_COLUMNS:
        problems.add(file, f"has more than the limit of {MAX_COLUMNS} columns.")
        return None
    if not sure:
        remedy = 'Remove any title and empty row above the records, or name a column under "columns".'
        problems.add(f"{file}, {unit} {header_line}", f"may or may not be the header. {remedy}")
    for line, cells in head[:start]:
        if sum(map(bool, cells)) >= max(width, 3):
            message = f"looks like a {what}, above the header in {unit} {header_line}. Move or remove it."
            problems.add(f"{file}, {unit} {line}", message, kind="rows above the header")
    table = Table(file, header[:width], [], [], delimiter)
    if not _add_records(table, itertools.chain(head[start + 1 :], records), header_line, what, problems):
        return None
    if not table.rows and what == "task" and len(problems) == before:
        problems.add(file, "has a header and no tasks. Add a row for each task.")
    named = _named_columns(table.header, table.rows, f"{file}, {unit} {header_line}", problems)
    rows = table.rows if delimiter else [row if all(row) else uncovered(row) for row in table.rows]
    if len(named) < width:
        rows = [tuple(row[index] for index in named) for row in rows]
    return replace(table, header=[" ".join(header[index].split()) for index in named], rows=rows)


def _add_records(
    table: Table, records: Iterable[Record], last_line: int, what: str, problems: Problems
) -> bool:
    """Fill a table with the records among the rows under its header. False if there are too many."""
    width, rows, lines = len(table.header), table.rows, table.lines
    apart: set[int] = set()
    ragged: dict[int, int] = {}
    for line, cells in records:
        if len(rows) == MAX_ROWS:
            problems.add(table.file, f"has more than the limit of {MAX_ROWS} rows.")
            return False
        if line > last_line + 1:
            apart.add(len(rows))
        last_line = line + ("".join(cells).count("\n") if table.delimiter else 0)
        if any(cells[width:]) or (table.delimiter and len(cells) < width):
            ragged[len(rows)] = len(cells)
        row = (*cells[:width], *[""] * (width - len(cells)))  # the collector soon stops scanning a tuple
        rows.append(row)
        lines.append(line)
    # A rule may fill one cell, as a note does.
    others = {} if what == "rule" else dict(sort_rows(rows, apart))
    for index in (index for index, kind in others.items() if kind is Kind.UNCLEAR):
        remedy = f"Remove the row; or, if it is a {what}, fill it in or rename it."
        message = f"{quote(next(filter(None, rows[index])))} may be a total or a note, or a {what}. {remedy}"
        problems.add(table.where(index), message, kind="unclear rows")
    for index in sorted(ragged.keys() - others.keys()):
        remedy = f"Add what is missing, and put quotes round a cell that holds {table.delimiter!r}."
        message = f"has {ragged[index]} cell{'s' * (ragged[index] > 1)} where the header has {width}. "
        message += remedy if table.delimiter else "Name each column that holds values."
        problems.add(table.where(index), message, kind="ragged rows")
    header = tuple(table.header)
    for index in (index for index, row in enumerate(rows) if row == header):
        problems.add(table.where(index), "repeats the header. Remove it.", kind="repeated headers")
    left_out = others.keys() | ragged.keys()
    rows[:] = (row for index, row in enumerate(rows) if index not in left_out)
    lines[:] = (line for index, line in enumerate(lines) if index not in left_out)
    return True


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


def _read_workbook(
    path: Path, forms: set[str], named: str | None, unlikely: set[str], what: str, problems: Problems
) -> Table | None:
    """The named sheet, or else the visible one that has most of the expected columns."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = Workbook(read_file(path, MAX_BYTES), 2 * MAX_BYTES)
            sheet = (
                _likeliest_sheet(book, forms, unlikely, what) if named is None else _named_sheet(book, named)
            )
            file = path.name if len(book.sheets) == 1 else f"{path.name}, sheet {sheet}"
            opened = book.sheet(sheet)
            records = list(opened.records())
    except DocumentError as error:
        problems.add(path.name, str(error))
        return None
    except Exception as error:  # noqa: BLE001 - openpyxl raises many kinds on a damaged file
        problems.add(
            path.name, f"is not a readable workbook ({str(error)[:200]}). Open it and save it again."
        )
        return None
    for place, fault in opened.faults:
        problems.add(f"{file}, {place}", fault, kind="cells with no value")
    table = _table(file, iter(records), forms, None, what, problems)
    lacking = forms.difference(map(column_form, table.header if table else ()))
    for name in sorted(name for name in opened.unseen if column_form(name) in lacking):
        problems.add(file, f"the column {quote(name)} is hidden, so it is not read. Show it.")
    return table and replace(table, sheet=sheet)


def _named_sheet(book: Workbook, named: str) -> str:
    for name in (named, *book.sheets):
        if name in book.sheets and column_form(name) == column_form(named):
            if not book.sheets[name]:
                raise DocumentError(f"the sheet {quote(name)} is hidden, so it is not read. Show it.")
            return name
    hint = did_you_mean(named, book.sheets) or f" It has {', '.join(book.sheets)}."
    raise DocumentError(f"has no sheet {quote(named)}.{hint}")


def _likeliest_sheet(book: Workbook, forms: set[str], unlikely: set[str], what: str) -> str:
    scores, headers = {}, {}
    for name in (name for name, visible in book.sheets.items() if visible):
        head = list(itertools.islice(book.sheet(name).records(), _HEADER_WITHIN))
        scores[name] = (_score(head, forms)[0], column_form(name) not in unlikely, bool(head))
        headers[name] = head[find_header(head, forms)[0]][1] if head else [name]
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if not scores[best[0]][0]:  # with no column to tell by, it is the first, unless another has its header
        best = [name for name in best if headers[name] == headers[best[0]]]
    if len(best) > 1:
        names = " and ".join(map(quote, best))
        raise DocumentError(f"the sheets {names} both look like the {what}s. Keep or show only one.")
    return best[0]
