"""Reads a CSV or .xlsx file into a header and rows of text, as people and spreadsheets save them."""

import csv
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.workbook import Record, Workbook, sheet_names
from sop_bundles.files.text import read_bytes, read_text
from sop_mcp.errors import did_you_mean

__all__ = ["TABLE_FILES", "Table", "column_form", "read_table", "sheet_names"]

TABLE_FILES = tuple(
    f"{stem}.{suffix}" for stem in ("test_set_with_outputs", "test_set", "data") for suffix in ("csv", "xlsx")
)
MAX_BYTES = 512 * 2**20
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2000
MAX_CELL = 2**20
_HEADER_WITHIN = 30
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
NOTE = re.compile(r"\S+ \S+ \S|^\*|^[^\W\d]+:")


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
    first = next(index for index, (_, filled) in enumerate(scores) if filled >= usual)
    # Titles and a form's pairs of name and value may outnumber the rows of the table under them.
    wide = next((index for index, (_, filled) in enumerate(scores) if filled > 3), first)
    worded = not any(cell[:1].isdigit() for cell in head[wide][1])
    return wide if scores[first][1] <= 2 and wide > first and worded else first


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
    if not _matches(header, forms) and (doubt := _header_doubt([cells for _, cells in head], start)):
        problems.warn(f"{file}, {unit} {header_line} is taken for the header. {doubt}")
    for line, cells in head[:start]:
        if sum(map(bool, cells)) >= max(width, 3):
            message = f"looks like a {what}, above the header in {unit} {header_line}. Move or remove it."
            problems.add(f"{file}, {unit} {line}", message, kind="rows above the header")
    rows: list[tuple[str, ...]] = []
    lines = []
    notes: list[Record] = []
    for line, cells in _without_notes(itertools.chain(head[start + 1 :], records), width, unit, notes):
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
    if notes:
        message = f"{quote(max(notes[0][1]))} is taken for a note under the table, and is no {what}."
        problems.warn(f"{file}, {unit} {notes[0][0]}: {message}")
    if not rows and what == "task" and len(problems) == before:
        problems.add(file, "has a header and no tasks. Add a row for each task.")
    named = _named_columns(header[:width], rows, f"{file}, {unit} {header_line}", problems)
    if len(named) < width:
        rows = [tuple(row[index] for index in named) for row in rows]
    return Table(file, [" ".join(header[index].split()) for index in named], rows, lines, delimiter)


def _header_doubt(rows: list[list[str]], start: int) -> str | None:
    """For a header that was found by its shape alone, which tells little in one or two columns."""
    filled = [sum(map(bool, cells)) for cells in rows]
    if sum(count > 1 for count in filled[:start]) > 1 or (start and filled[start] <= 2):
        return "What is above it is left out."
    numbered = [any(cell[:1].isdigit() for cell in cells) for cells in rows[start : start + 3]]
    could_be_title = numbered == [True, False, True] or (filled[start] == 1 and numbered[1:2] == [False])
    return "If it is a title, remove it." if could_be_title else None


def _without_notes(records: Iterable[Record], width: int, unit: str, notes: list[Record]) -> Iterator[Record]:
    """Moves the last rows to `notes`, if they follow an empty row, hold one cell each and are prose."""
    following = None
    for line, cells in records:
        lone = sum(map(bool, cells)) == 1 and (width > 2 or len(cells) < width)
        if lone and (notes or (following and line > following and NOTE.search(max(cells)))):
            notes.append((line, cells))
            continue
        yield from notes
        notes.clear()
        following = None if lone else line + 1 + ("".join(cells).count("\n") if unit == "line" else 0)
        yield line, cells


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
    data = read_bytes(path, problems, MAX_BYTES)
    if data is None:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = Workbook(data, 2 * MAX_BYTES)
            sheet = (
                _likeliest_sheet(book, forms, unlikely, what) if named is None else _named_sheet(book, named)
            )
            file = path.name if len(book.sheets) == 1 else f"{path.name}, sheet {sheet}"
            records = list(book.records(sheet, file, problems))
    except DocumentError as error:
        problems.add(path.name, str(error))
        return None
    except Exception as error:  # noqa: BLE001 - openpyxl raises many kinds on a damaged file
        problems.add(
            path.name, f"is not a readable workbook ({str(error)[:200]}). Open it and save it again."
        )
        return None
    table = _table(file, iter(records), forms, None, what, problems)
    return table and replace(table, sheet=sheet)


def _named_sheet(book: Workbook, named: str) -> str:
    for name in (named, *book.sheets):
        if name in book.sheets and column_form(name) == column_form(named):
            return name
    hint = did_you_mean(named, book.sheets) or f" It has {', '.join(book.sheets)}."
    raise DocumentError(f"has no sheet {quote(named)}.{hint}")


def _likeliest_sheet(book: Workbook, forms: set[str], unlikely: set[str], what: str) -> str:
    scores = {}
    for name in (name for name, visible in book.sheets.items() if visible):
        head = list(itertools.islice(book.plain_records(name), _HEADER_WITHIN))
        scores[name] = (_score(head, forms)[0], column_form(name) not in unlikely, bool(head))
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]][0]:
        names = " and ".join(map(quote, best))
        raise DocumentError(f"the sheets {names} both look like the {what}s. Keep or show only one.")
    return best[0]
