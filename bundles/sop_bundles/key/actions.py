"""Reads expected actions, from their CSV file or sheet or from a generated row."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, ID_COLUMN, REMARKS, RULE_COLUMN
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.cells import NumberCell
from sop_bundles.files.sheets.columns import ColumnType, read_columns
from sop_bundles.files.sheets.table_file import Table, column_form, read_table
from sop_bundles.folder.folder import Folder
from sop_bundles.folder.places import only_place, places_of_actions
from sop_bundles.key.action import EARLIER_KEY, Action, Actions, named_clauses
from sop_bundles.key.action_cells import argument, cell_fault, is_loose_cell, read_loose_cell
from sop_bundles.tables.bundle_tables import BundleTables
from sop_bundles.tables.columns import ANY_VALUE, Column
from sop_bundles.tables.files import read_as
from sop_mcp.changes import Clause
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.mentions import read_mentions
from sop_mcp.records import Task, ToolSpec
from sop_mcp.rule_errors import RuleError
from sop_mcp.spellings import YES_OR_NO
from sop_mcp.values import spells_blank

_TYPES: dict[Any, ColumnType] = {
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
    "array": "list",
    "object": "json",
}
_ITEM = "item"
_MARKS = YES_OR_NO | {"x": True, "1": True, "optional": True, "": False, "0": False, "required": False}


Given = dict[tuple[str, str], dict[int, tuple[str, dict[str, Any]]]]
"""By tool and column, and then by row: a cell, and the arguments of that row's action."""


def read_actions(
    folder: Folder, specs: Sequence[ToolSpec], tables: BundleTables, problems: Problems
) -> Actions | None:
    """What gives each task's typed actions; None if the bundle has none, or after a fault."""
    place = only_place(places_of_actions(folder), "the actions", problems)
    if folder.generated:
        if place:
            problems.add(
                place.path.name, f"cannot name generated tasks. Have make_case give {EXPECTED_ACTIONS}."
            )
        has_actions = EXPECTED_ACTIONS in folder.cases.columns
        return partial(_generated, _arguments_of(specs), tables) if has_actions else None
    if place is None:
        return None
    named = [folder.metadata.task_id_column, "tool"]
    table = read_table(
        place.path, named, folder.metadata.encoding, problems, sheet=place.sheet, what="record"
    )
    if table and not table.rows and not problems:
        remedy = "Add a row for each; or, if no task is to change anything, one row with a task's id alone."
        problems.add(table.file, f"has a header and no actions. {remedy}")
    by_task = {} if table is None else _Sheet(table, folder, specs, tables, problems).actions()
    return lambda task: by_task.get(task.id)


def _arguments_of(specs: Sequence[ToolSpec]) -> dict[str, Collection[str]]:
    return {spec.name: spec.input_schema.get("properties", {}) for spec in specs}


def _clauses(cells: dict[str, Any], arguments: Collection[str]) -> tuple[Clause, ...]:
    """Takes out `rule` and `item`, unless they are the tool's arguments. Such an `item` is both."""
    rule = None if RULE_COLUMN in arguments else cells.pop(RULE_COLUMN, None)
    item = cells.get(_ITEM) if _ITEM in arguments else cells.pop(_ITEM, None)
    return named_clauses(rule, str(item) if item not in (None, "") else None)


def _generated(known: Mapping[str, Collection[str]], tables: BundleTables, task: Task) -> list[Action]:
    given, actions = task.row.get(EXPECTED_ACTIONS) or [], []
    for number, entry in enumerate(given if isinstance(given, list) else [None], 1):
        where = f"cases.py, task {task.id}, expected action {number}"
        if not isinstance(entry, dict) or not isinstance(entry.get("tool"), str):
            raise BundleError(f'{where}: {EXPECTED_ACTIONS} must be a list of dicts, each with a "tool".')
        cells = {name: value for name, value in entry.items() if name not in ("tool", "optional")}
        clauses = _clauses(cells, () if "arguments" in cells else known.get(entry["tool"], ()))
        if cells.keys() == {"arguments"} and isinstance(cells["arguments"], dict):
            cells = cells["arguments"]
        try:
            arguments = {name: _loose_or_plain(value) for name, value in cells.items() if value is not None}
        except RuleError as error:
            raise BundleError(f"{where}: an argument {error}") from None
        declared = tables.tools.get(entry["tool"])
        for name, column in declared.arguments.items() if declared else ():
            if column.free_text and isinstance(arguments.get(name), str):
                try:
                    arguments[name] = read_mentions(arguments[name], None)
                except ValueError as error:
                    raise BundleError(f"{where}: {name} is {quote(arguments[name])}. {error}") from None
        optional = _MARKS.get(str(entry.get("optional")).strip().casefold(), bool(entry.get("optional")))
        actions.append(Action(entry["tool"], arguments, optional, where, clauses, number))
    return actions


def _loose_or_plain(cell: Any) -> Any:
    return read_loose_cell(cell) if isinstance(cell, str) and is_loose_cell(cell) else cell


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
        self._tools, self._tables = tables.tools, tables
        self._table, self._folder, self._problems = table, folder, problems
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
        table, id_column = self._table, self._folder.metadata.task_id_column
        id_form = next((f for f in (column_form(id_column), ID_COLUMN) if f in self._forms), None)
        if id_form is None or "tool" not in self._forms:
            lacking = "tool" if id_form else id_column
            self._problems.add(table.file, f"has no column {quote(lacking)}. It needs {id_column} and tool.")
            return {}
        if id_column not in self._folder.cases.columns:
            # Row numbers would silently name other tasks once a row is added.
            message = 'names tasks that have no ids. Set "id_column" to the column that names each task.'
            self._problems.add(table.file, message)
            return {}
        remarks = REMARKS.difference([id_form], *self._arguments.values())
        ids = set(self._folder.cases.ids)
        by_task: dict[str, list[Action]] = defaultdict(list)
        given: Given = defaultdict(dict)
        for index, cells in enumerate(table.rows):
            row = dict(zip(self._forms, cells, strict=True))
            for form in remarks:
                row.pop(form, None)
            task_id, tool, mark = row.pop(id_form), row.pop("tool"), row.pop("optional", "").casefold()
            tool = next((name for name in self._arguments if name.casefold() == tool.casefold()), tool)
            clauses = _clauses(row, self._arguments.get(tool, ()))
            if fault := self._fault(task_id, ids, tool, mark, row):
                self._problems.add(table.where(index), fault, kind="bad expected actions")
                continue
            actions = by_task[task_id]
            if tool:
                arguments = self._arguments_in(index, tool, row | {id_form: task_id}, given)
                number = len(actions) + 1
                actions.append(Action(tool, arguments, _MARKS[mark], table.where(index), clauses, number))
        self._read_cells(given)
        return by_task

    def _arguments_in(self, index: int, tool: str, row: Mapping[str, str], given: Given) -> dict[str, Any]:
        """Cells that are to be read with the rest of their column are added to `given`."""
        arguments: dict[str, Any] = {}
        for form, text in row.items():
            if not text or form not in self._arguments[tool]:
                continue
            name = self._arguments[tool][form][0]
            try:
                arguments[name] = _loose_or_plain(str(text))
            except RuleError as error:
                self._problems.add(self._table.where(index), f"{name} {error}", kind="bad expected actions")
            if text != ANY_VALUE and not EARLIER_KEY.fullmatch(text) and not is_loose_cell(text):
                given[tool, form][index] = text, arguments
        return arguments

    def _column(self, tool: str, name: str) -> Column | None:
        return self._tools[tool].arguments.get(name) if tool in self._tools else None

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

    def _read_cells(self, given: Given) -> None:
        """Read each tool's cells of an argument as one column, and put their values in the actions."""
        table, decimal = self._table, self._folder.metadata.decimal
        header, types = [], {}
        for tool, form in given:
            name, kind = self._arguments[tool][form]
            header.append(f"{name} of {tool}" if [other for _, other in given].count(form) > 1 else name)
            if not (column := self._column(tool, name)) or not column.notation:
                types[header[-1]] = kind
        rows = [
            tuple(cells[at][0] if at in cells else "" for cells in given.values())
            for at in range(len(table.rows))
        ]
        read = read_columns(
            replace(table, header=header, rows=rows), types, decimal, self._problems, entry="tables"
        )
        for ((tool, form), cells), own in zip(given.items(), read.values(), strict=False):
            name = self._arguments[tool][form][0]
            column = self._column(tool, name)
            if column and column.free_text:
                self._read_lists(name, cells)
                continue
            if fault := cell_fault(own, column, self._known(form)):
                where = table.where(own.texts.index(fault.text))
                self._problems.add(where, f"{name} is {quote(fault.text)}, {fault.cause}.")
            for text, arguments in cells.values():
                arguments[name] = argument(text, own, column)
                if arguments[name] is None:
                    del arguments[name]

    def _read_lists(self, name: str, cells: Mapping[int, tuple[str, dict[str, Any]]]) -> None:
        """Put in the actions what their free text is to mention."""
        decimal = self._folder.metadata.decimal or ("?" if self._table.delimiter == ";" else None)
        for index, (text, arguments) in cells.items():
            try:
                arguments[name] = read_mentions(text, "." if isinstance(text, NumberCell) else decimal)
            except ValueError as error:
                message = f"{name} is {quote(text)}. {error}"
                self._problems.add(self._table.where(index), message, kind="unclear lists")
            if spells_blank(text):
                del arguments[name]

    def _known(self, form: str) -> list[object]:
        """What the tasks and the tables hold in columns of this name."""
        cases = self._folder.cases
        known = [row[name] for name in cases.columns if column_form(name) == form for row in cases.rows]
        return known + [cell for cells in self._tables.cells_named(form).values() for cell in cells]


def _type_of(schema: Mapping[str, Any]) -> ColumnType:
    branches = schema.get("anyOf") or [schema]
    kinds = [kind for one in branches for kind in _listed(one.get("type")) if kind != "null"]
    if schema.get("format") == "date":
        return "date"
    return _TYPES.get(kinds[0], "text") if len(kinds) == 1 else "text"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
