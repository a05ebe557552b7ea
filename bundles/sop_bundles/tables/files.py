"""Finds and reads a table's rows: in `tables/`, in a sheet of the tasks' workbook, or in a generated task."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from sop_bundles.bundle import ToolError
from sop_bundles.documents.archive import DocumentError
from sop_bundles.loader.column_types import typed_columns
from sop_bundles.loader.metadata import EXPECTED_ACTIONS
from sop_bundles.loader.parts import Parts
from sop_bundles.loader.problems import Problems, quote
from sop_bundles.loader.section import FILE, ColumnType
from sop_bundles.loader.table_file import Table, column_form, read_table, sheet_names
from sop_bundles.tables.columns import Column, Schema
from sop_bundles.tables.declarations import ColumnDeclaration, TableDeclaration
from sop_mcp.errors import did_you_mean
from sop_mcp.values import read_date

FOLDER = "tables"
MAX_COLUMNS = 500
_TOTALS = ("total", "totals", "grand_total", "sum")

FileCell = Callable[[Any], str]
"""Gives what agents get in place of a `file` cell, or raises DocumentError."""
Rows = list[tuple[Any, ...]]


class Place(NamedTuple):
    path: Path
    sheet: str | None = None


def table_files(folder: Path) -> list[Path]:
    """The CSV files and workbooks in a folder, without the locks that Office leaves."""
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [p for p in found if p.suffix.lower() in (".csv", ".xlsx") and not p.name.startswith(("~$", "."))]


def sheets_named(name: str, workbooks: Sequence[Path | None]) -> list[Place]:
    books = [path for path in workbooks if path and path.suffix.lower() == ".xlsx"]
    return [Place(p, sheet) for p in books for sheet in sheet_names(p) if same_name(sheet, name)]


def same_name(one: str, other: str) -> bool:
    """`order_lines` is the sheet OrderLines, and the file `Order lines.csv`."""
    return column_form(one).replace("_", "") == column_form(other).replace("_", "")


def only_place(places: Sequence[Place], what: str, problems: Problems) -> Place | None:
    if len(places) > 1:
        named = " and ".join(p.path.name + (f", sheet {p.sheet}" if p.sheet else "") for p in places)
        problems.add(FILE, f"{what} could come from {named}. Keep one.")
    return places[0] if places else None


def _locate(name: str, declared: TableDeclaration, parts: Parts, problems: Problems) -> Place | None:
    files = table_files(parts.source.path / FOLDER)
    own = [path for path in files if same_name(path.stem, name)]
    books: Sequence[Path | None] = own or [parts.tasks_file, *files]
    if own and not declared.sheet:
        places = [(sheets_named(name, [path]) or [Place(path)])[0] for path in own]
        places += sheets_named(name, [parts.tasks_file])
    else:
        places = sheets_named(declared.sheet or name, books)
    place = only_place(places, f"tables.{name}", problems)
    if place is None and (declared.sheet or not declared.columns):
        sheets = [s for path in books if path and path.suffix.lower() == ".xlsx" for s in sheet_names(path)]
        hint = did_you_mean(declared.sheet or name, [*sheets, *(path.stem for path in files)])
        lack = f"There is no sheet {quote(declared.sheet)}." if declared.sheet else ""
        remedy = f'Add {FOLDER}/{name}.csv or a sheet of that name, or give it "columns" to begin empty.'
        problems.add(FILE, f"tables.{name} has no rows to read. {lack or remedy}{hint}")
    elif place is not None and _holds_answers(place, parts):
        message = (
            "is the tasks or their expected actions, which hold the answers. Give it a sheet of its own."
        )
        problems.add(FILE, f"tables.{name} {message}")
        return None
    return place


def _holds_answers(place: Place, parts: Parts) -> bool:
    path = place.path.resolve()
    if same_name(place.sheet or path.stem, EXPECTED_ACTIONS):
        return True
    is_tasks_file = parts.tasks_file is not None and path == parts.tasks_file.resolve()
    return is_tasks_file and place.sheet in (None, parts.tasks_sheet)


def _column(name: str, declared: ColumnDeclaration, inferred: str, table: TableDeclaration) -> Column:
    kind = declared.type or ("label" if declared.choices else "number" if declared.tolerance else inferred)
    if kind == "list" or (declared.is_list and kind == "json"):
        kind, declared = (
            "label" if declared.choices else "text",
            declared.model_copy(update={"is_list": True}),
        )
    return Column(
        name, {"choice": "label", "shown": "text"}.get(kind, kind), declared, name in table.free_text
    )


def read_as(column: Column) -> ColumnType:
    """The type in which the loader is to read a column's text."""
    kind = "shown" if column.declared.type == "shown" else column.type.replace("label", "text")
    return "list" if column.declared.is_list else cast("ColumnType", kind)


def load_table(
    name: str, declared: TableDeclaration, parts: Parts, file_cell: FileCell, problems: Problems
) -> tuple[Schema, Rows] | None:
    """A table's columns and its shared rows, as SQLite holds them. None after a fault."""
    before = len(problems)
    columns: dict[str, Column] = {}
    cells: dict[str, list[Any]] = {}
    table = None
    if place := _locate(name, declared, parts, problems):
        named = [*filter(None, [declared.key]), *declared.columns, *declared.free_text, *_used(name, parts)]
        table = read_table(
            place.path, named, parts.metadata.encoding, problems, sheet=place.sheet, what="record"
        )
        if table is not None:
            columns, cells = _typed(table, declared, named, parts.metadata.decimal, problems)
    elif declared.key:
        columns[declared.key] = Column(declared.key, "text", ColumnDeclaration())
    columns |= {c: _column(c, one, "text", declared) for c, one in declared.columns.items() if c not in cells}
    if len(problems) > before:
        return None
    schema = Schema(name, columns, declared.key, declared.irreversible)
    _check_columns(schema, declared, problems)
    if table is None or len(problems) > before:
        return None if len(problems) > before else (schema, [])
    stored = [
        _stored(column, cells[c], file_cell, table, problems) if c in cells else [None] * len(table.rows)
        for c, column in columns.items()
    ]
    if declared.key and (fault := key_fault(declared.key, stored[list(columns).index(declared.key)])):
        problems.add(table.where(fault[0]), fault[1])
    return None if len(problems) > before else (schema, list(zip(*stored, strict=True)))


def _used(name: str, parts: Parts) -> list[str]:
    tools = [tool for tool in parts.metadata.table_tools.values() if tool.target == name]
    return [c for tool in tools for c in (*tool.by, *(tool.within or ()), *(tool.columns or ()), *tool.set)]


def _typed(
    table: Table, declared: TableDeclaration, named: Sequence[str], decimal: str | None, problems: Problems
) -> tuple[dict[str, Column], dict[str, list[Any]]]:
    types: dict[str, ColumnType] = dict.fromkeys(declared.free_text, "text")
    for name, one in declared.columns.items():
        if (column := _column(name, one, "", declared)).type or one.is_list:
            types[name] = read_as(column)
    typed = typed_columns(table, types, decimal, problems, spellings=named)
    columns = {}
    for name, found in typed.items():
        inferred: str = found.type
        if inferred == "integer" and name != declared.key and not name.lower().endswith("id"):
            inferred = "number"  # amounts that happen to be whole must not make a tool refuse cents
        elif inferred == "text" and name not in (*types, declared.key) and _all_dates(found.values):
            inferred = "date"
        elif inferred == "text" and name not in (*types, declared.key) and (odd := _odd_cell(found.natural)):
            problems.warn(
                f"{table.where(found.texts.index(odd))}: {name} is {quote(odd)}, so its column of numbers is "
                'read as text. Correct the cell, or give the column its type under "columns".'
            )
        columns[name] = _column(name, declared.columns.get(name, ColumnDeclaration()), inferred, declared)
    if table.rows and column_form(next(filter(None, table.rows[-1]), "")).rstrip(":") in _TOTALS:
        problems.warn(f"{table.where(len(table.rows) - 1)} looks like a total, and is served as a record.")
    return columns, {name: found.values for name, found in typed.items()}


def _odd_cell(natural: Mapping[str, Any]) -> str | None:
    """One of a few cells that keep a column from being numbers. Leading zeros mean that it is codes."""
    odd = [text for text, value in natural.items() if type(value) not in (int, float)]
    few = 0 < 4 * len(odd) <= len(natural)
    return odd[0] if few and not any(text.isdigit() for text in odd) else None


def _all_dates(values: Sequence[Any]) -> bool:
    first = next(filter(None, values), "")
    return read_date(first) == first and all(read_date(text) == text for text in set(values) - {None})


def _check_columns(schema: Schema, declared: TableDeclaration, problems: Problems) -> None:
    def fault(message: str) -> None:
        problems.add(FILE, f"tables.{schema.name}: {message}")

    try:
        key = schema.column(declared.key) if declared.key else None
        texts = [schema.column(name) for name in declared.free_text]
    except ToolError as error:
        return fault(str(error))
    if key and (key.nested or key.free_text or key.type not in ("text", "integer", "number")):
        fault(f"the key {quote(key.name)} must be plain text or a number.")
    for column in (column for column in texts if column.type != "text" or column.nested):
        fault(f"{quote(column.name)} is under free_text, so its type must be text.")
    if len({name.casefold() for name in schema.columns}) < len(schema.columns):
        fault("two columns differ only in case. Rename one.")
    if len(schema.columns) > MAX_COLUMNS:
        fault(f"it has more than the limit of {MAX_COLUMNS} columns.")
    for column in schema.columns.values():
        if (column.type == "label") != bool(column.declared.choices):
            fault(f'{quote(column.name)} needs both "choices" and the type "choice", or neither.')
        if column.declared.tolerance and column.type not in ("number", "integer"):
            fault(f'{quote(column.name)} has a tolerance, so its type must be "number".')
    return None


def _cell(column: Column, value: Any, file_cell: FileCell) -> Any:
    if column.type != "file" or value is None or value == "":
        return column.stored(column.read(value))
    try:
        return column.stored([file_cell(one) for one in value] if column.nested else file_cell(value))
    except DocumentError as error:
        raise ToolError(f"{column.name} is {quote(value)}, which {error}") from None


def _stored(
    column: Column, values: list[Any], file_cell: FileCell, table: Table, problems: Problems
) -> list[Any]:
    if not column.nested and column.type not in ("label", "file") and not column.declared.type:
        return values  # the loader's inference has vouched for each
    stored, known = [], dict[Any, Any]()
    for index, value in enumerate(values):
        if (form := repr(value) if column.nested else value) not in known:
            try:
                known[form] = _cell(column, value, file_cell)
            except ToolError as error:
                known[form] = None
                problems.add(table.where(index), str(error), kind=f"bad cells in {column.name}")
        stored.append(known[form])
    return stored


def key_fault(key: str, values: Sequence[Any]) -> tuple[int, str] | None:
    """The first row whose key is blank or taken, and what to say of it."""
    seen = set()
    for index, value in enumerate(values):
        if value is None:
            return index, f"{key} is blank, and is the table's key. Fill it in, or remove the row."
        if value in seen:
            return index, f"has the duplicate {key} {quote(value)}. Give each row its own key."
        seen.add(value)
    return None


def task_rows(given: Any, schemas: Mapping[str, Schema], file_cell: FileCell) -> dict[str, Rows]:
    """A generated task's own rows, as SQLite holds them, or ToolError."""
    if not isinstance(given, dict) or not all(isinstance(rows, list) for rows in given.values()):
        raise ToolError("tables must be a dict, with a list of rows for each table.")
    tables = {}
    for name, rows in given.items():
        if name not in schemas:
            hint = did_you_mean(name, schemas) or f" Declare it in {FILE}."
            raise ToolError(f"There is no table {quote(name)}.{hint}")
        schema, stored = schemas[name], []
        for number, row in enumerate(rows, 1):
            try:
                if not isinstance(row, dict):
                    raise ToolError("it must be a dict by column.")
                for unknown in row.keys() - schema.columns.keys():
                    schema.column(unknown)
                stored.append(tuple(_cell(c, row.get(c.name), file_cell) for c in schema.columns.values()))
            except ToolError as error:
                raise ToolError(f"{name}, row {number}: {error}") from None
        if schema.key:
            at = list(schema.columns).index(schema.key)
            if fault := key_fault(schema.key, [row[at] for row in stored]):
                raise ToolError(f"{name}, row {fault[0] + 1}: {fault[1]}")
        tables[name] = stored
    return tables
