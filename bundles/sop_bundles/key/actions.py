"""Reads expected actions, from their CSV file or sheet or from a generated row."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, ID_COLUMN
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.column_types import ColumnType, typed_columns
from sop_bundles.files.sheets.spellings import YES_OR_NO
from sop_bundles.files.sheets.table_file import Table, column_form, read_table
from sop_bundles.files.sheets.workbook import as_shown
from sop_bundles.folder.folder import Folder
from sop_bundles.folder.places import Place, only_place, same_name, sheets_named, table_files
from sop_bundles.key.action_warnings import (
    Cells,
    Doubts,
    format_doubts,
    mention_doubts,
    percent_doubts,
    spelling_doubts,
    untyped_doubts,
)
from sop_bundles.tables.bundle_tables import BundleTables
from sop_bundles.tables.columns import ANY_VALUE, Column
from sop_bundles.tables.files import read_as
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.records import Task, ToolSpec

EARLIER_KEY = re.compile(r"@([1-9][0-9]{0,5})")
"""Stands for the key that the task's action of this number generated."""

_TYPES: dict[Any, ColumnType] = {
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
    "array": "list",
    "object": "json",
}
_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks"}
"""Columns that are for people, unless a tool has such an argument."""
_MARKS = YES_OR_NO | {"x": True, "1": True, "optional": True, "": False, "0": False, "required": False}
_MOST_DOUBTS = 3


@dataclass(frozen=True)
class Action:
    tool: str
    arguments: Mapping[str, Any]
    optional: bool
    where: str


Actions = Callable[[Task], Sequence[Action]]


def read_actions(
    folder: Folder, specs: Sequence[ToolSpec], tables: BundleTables, problems: Problems
) -> Actions | None:
    """What gives each task's actions; None if the bundle has none, or after a fault."""
    actions = _read(folder, specs, tables, problems)
    if actions is None and not problems:
        remedy = f"Add {EXPECTED_ACTIONS}.csv, or a sheet of that name."
        if not folder.metadata.output_columns:
            message = 'has no "output_columns" and no expected actions, so nothing is graded.'
            problems.add(FILE, f"{message} {remedy}")
        if writers := [name for name, tool in tables.tools.items() if tool.writes]:
            problems.warn(f"What {', '.join(writers)} changes is not graded. {remedy}")
    return actions


def _read(
    folder: Folder, specs: Sequence[ToolSpec], tables: BundleTables, problems: Problems
) -> Actions | None:
    files = [
        Place(path) for path in table_files(folder.source.path) if same_name(path.stem, EXPECTED_ACTIONS)
    ]
    place = only_place(
        [*files, *sheets_named(EXPECTED_ACTIONS, [folder.tasks_file])], "the actions", problems
    )
    if folder.generated:
        if place:
            problems.add(
                place.path.name, f"cannot name generated tasks. Have make_case give {EXPECTED_ACTIONS}."
            )
        return _generated if EXPECTED_ACTIONS in folder.cases.columns else None
    if place is None:
        return None
    named = [folder.metadata.task_id_column, "tool"]
    table = read_table(
        place.path, named, folder.metadata.encoding, problems, sheet=place.sheet, what="record"
    )
    by_task = {} if table is None else _Sheet(table, folder, specs, tables, problems).actions()
    return lambda task: by_task.get(task.id, ())


def _generated(task: Task) -> list[Action]:
    given, actions = task.row.get(EXPECTED_ACTIONS) or [], []
    for number, entry in enumerate(given if isinstance(given, list) else [None], 1):
        where = f"cases.py, task {task.id}, expected action {number}"
        if not isinstance(entry, dict) or not isinstance(entry.get("tool"), str):
            raise BundleError(f'{where}: {EXPECTED_ACTIONS} must be a list of dicts, each with a "tool".')
        cells = {name: value for name, value in entry.items() if name not in ("tool", "optional")}
        if cells.keys() == {"arguments"} and isinstance(cells["arguments"], dict):
            cells = cells["arguments"]
        arguments = {name: value for name, value in cells.items() if value is not None}
        actions.append(Action(entry["tool"], arguments, bool(entry.get("optional")), where))
    return actions


class _Sheet:
    """One row an action. A cell is read in the type of its own tool's argument."""

    def __init__(
        self,
        table: Table,
        folder: Folder,
        specs: Sequence[ToolSpec],
        tables: BundleTables,
        problems: Problems,
    ) -> None:
        self._tools, self._tables = tables.tools, tables.shared
        self._table, self._parts, self._problems = table, folder, problems
        self._forms = [column_form(name) for name in table.header]
        self._arguments: dict[str, dict[str, tuple[str, ColumnType]]] = {}
        for spec in specs:
            known = self._arguments[spec.name] = {}
            for name, schema in spec.input_schema.get("properties", {}).items():
                if column := self._column(spec.name, name):
                    known[column_form(column.name)] = known[column_form(name)] = name, read_as(column)
                else:
                    known[column_form(name)] = name, _type_of(schema)

    def actions(self) -> dict[str, list[Action]]:
        table, id_column = self._table, self._parts.metadata.task_id_column
        id_form = next((f for f in (column_form(id_column), ID_COLUMN) if f in self._forms), None)
        if id_form is None or "tool" not in self._forms:
            lacking = "tool" if id_form else id_column
            self._problems.add(table.file, f"has no column {quote(lacking)}. It needs {id_column} and tool.")
            return {}
        if id_column not in self._parts.cases.columns:
            # Row numbers would silently name other tasks once a row is added.
            message = 'names tasks that have no ids. Set "id_column" to the column that names each task.'
            self._problems.add(table.file, message)
            return {}
        remarks = _REMARKS.difference([id_form], *self._arguments.values())
        ids = set(self._parts.cases.ids)
        by_task: dict[str, list[Action]] = defaultdict(list)
        texts: dict[tuple[str, ColumnType], dict[int, tuple[str, dict[str, Any]]]] = defaultdict(dict)
        given: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for index, cells in enumerate(table.rows):
            row = dict(zip(self._forms, cells, strict=True))
            for form in remarks:
                row.pop(form, None)
            task_id, tool, mark = row.pop(id_form), row.pop("tool"), row.pop("optional", "").casefold()
            tool = next((name for name in self._arguments if name.casefold() == tool.casefold()), tool)
            if fault := self._fault(task_id, ids, tool, mark, row):
                self._problems.add(table.where(index), fault, kind="bad expected actions")
            elif tool:
                arguments: dict[str, Any] = {}
                for form, text in (row | {id_form: task_id}).items():
                    if text and form in self._arguments[tool]:
                        name, kind = self._arguments[tool][form]
                        arguments[name] = self._as_text(tool, name, text)
                        if text == ANY_VALUE or EARLIER_KEY.fullmatch(text):
                            continue
                        given[tool, form][index] = text
                        if kind != "text":
                            texts[name, kind][index] = text, arguments
                by_task[task_id].append(Action(tool, arguments, _MARKS[mark], table.where(index)))
        self._give_types(texts)
        for (tool, form), cells_given in given.items():
            for index, doubt in islice(self._doubts(tool, form, cells_given), _MOST_DOUBTS):
                self._problems.warn(f"{table.where(index)}: {self._arguments[tool][form][0]} {doubt}")
        return by_task

    def _column(self, tool: str, name: str) -> Column | None:
        return self._tools[tool].arguments.get(name) if tool in self._tools else None

    def _as_text(self, tool: str, name: str, cell: str) -> str:
        """What is to be mentioned is what the sheet shows. Any other cell is its value, as in a table."""
        column = self._column(tool, name)
        return as_shown(cell) if column and column.free_text else str(cell)

    def _doubts(self, tool: str, form: str, cells: Cells) -> Doubts:
        (name, kind), metadata = self._arguments[tool][form], self._parts.metadata
        column = self._column(tool, name)
        if kind in ("number", "integer"):
            yield from chain(format_doubts(cells), percent_doubts(cells))
        elif column and column.free_text:
            comma = metadata.decimal == "," or (self._table.delimiter == ";" and not metadata.decimal)
            yield from mention_doubts({at: as_shown(cell) for at, cell in cells.items()}, decimal_comma=comma)
        elif kind == "text":
            yield from format_doubts(cells)
            yield from spelling_doubts(cells, self._known(form))
            if column and self._tools[tool].writes and column.type == "text" and not column.declared.type:
                schema = self._tools[tool].schema
                if column.name != schema.key:
                    yield from untyped_doubts(cells, f"tables.{schema.name}.columns")

    def _known(self, form: str) -> Iterator[object]:
        """What the tasks and the tables hold in columns of this name."""
        cases = self._parts.cases
        for name in (name for name in cases.columns if column_form(name) == form):
            yield from (str(row[name]) for row in cases.rows)
        for schema, rows in self._tables:
            for at in (at for at, name in enumerate(schema.columns) if column_form(name) == form):
                yield from (row[at] for row in rows)

    def _fault(self, task_id: str, ids: set[str], tool: str, mark: str, row: Mapping[str, str]) -> str | None:
        if task_id not in ids:
            return f"there is no task {quote(task_id)}. Give the task's id in each row."
        if mark not in _MARKS:
            return f"optional is {quote(mark)}. Write yes, or leave it blank."
        if not tool:
            return "tool is blank. Fill it in, or remove the row." if any(row.values()) else None
        if tool not in self._arguments:
            return f"there is no tool {quote(tool)}.{did_you_mean(tool, self._arguments)}"
        for form in (form for form, text in row.items() if text and form not in self._arguments[tool]):
            known = ", ".join(dict(self._arguments[tool].values())) or "none"
            header = self._table.header[self._forms.index(form)]
            return f"{tool} has no argument {quote(header)}, so leave that cell blank. It takes {known}."
        return None

    def _give_types(
        self, texts: Mapping[tuple[str, ColumnType], Mapping[int, tuple[str, dict[str, Any]]]]
    ) -> None:
        names = [name for name, _ in texts]
        header = [name if names.count(name) == 1 else f"{name} as {kind}" for name, kind in texts]
        blank = ("", None)
        rows = [
            tuple(cells.get(at, blank)[0] for cells in texts.values()) for at in range(len(self._table.rows))
        ]
        types = {column: kind for column, (_, kind) in zip(header, texts, strict=True)}
        table = replace(self._table, header=header, rows=rows)
        typed = typed_columns(table, types, self._parts.metadata.decimal, self._problems, entry="tables")
        for name, column, cells in zip(names, typed.values(), texts.values(), strict=False):
            for index, (_, arguments) in cells.items():
                arguments[name] = column.values[index]
                if arguments[name] is None:
                    del arguments[name]


def _type_of(schema: Mapping[str, Any]) -> ColumnType:
    branches = schema.get("anyOf") or [schema]
    kinds = [kind for one in branches for kind in _listed(one.get("type")) if kind != "null"]
    if schema.get("format") == "date":
        return "date"
    return _TYPES.get(kinds[0], "text") if len(kinds) == 1 else "text"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
