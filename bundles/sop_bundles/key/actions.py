"""Reads expected actions, from their CSV file or sheet or from a generated row."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, ID_COLUMN, REMARKS, RULE_COLUMN
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.cells import NumberCell
from sop_bundles.files.sheets.columns import Column as Cells
from sop_bundles.files.sheets.columns import ColumnType, read_columns
from sop_bundles.files.sheets.notations import Doubt
from sop_bundles.files.sheets.table_file import Table, column_form, read_table
from sop_bundles.folder.folder import Folder
from sop_bundles.folder.places import only_place, places_of_actions
from sop_bundles.key.action import EARLIER_KEY, Action, Actions, named_clauses, single_values
from sop_bundles.tables.bundle_tables import BundleTables
from sop_bundles.tables.columns import ANY_VALUE, Column
from sop_bundles.tables.files import read_as
from sop_bundles.tables.keys import respelt
from sop_mcp.changes import Clause
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.mentions import read_mentions
from sop_mcp.notation import ANY
from sop_mcp.records import Task, ToolSpec
from sop_mcp.rule_errors import RuleError, UnknownError
from sop_mcp.rule_values import record, to_json
from sop_mcp.rules.compiler import Compiler
from sop_mcp.rules.functions import LOOSE_FUNCTIONS
from sop_mcp.rules.rulebook import Rulebook
from sop_mcp.rules.scope import Scope
from sop_mcp.rules.syntax import parse, plain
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
_LOOSE = re.compile(rf"({'|'.join(LOOSE_FUNCTIONS)})\(.*\)", re.DOTALL | re.IGNORECASE)
_MARKS = YES_OR_NO | {"x": True, "1": True, "optional": True, "": False, "0": False, "required": False}


Schemas = Mapping[str, Mapping[str, Any]]
"""By tool and argument."""


def read_actions(
    folder: Folder, specs: Sequence[ToolSpec], tables: BundleTables, problems: Problems
) -> Actions | None:
    """What gives each task's typed actions; None if the bundle has none, or after a fault."""
    place, metadata = only_place(places_of_actions(folder), "the actions", problems), folder.metadata
    schemas = {spec.name: spec.input_schema.get("properties", {}) for spec in specs}
    if folder.generated:
        if place:
            remedy = f"Have make_case give {EXPECTED_ACTIONS}."
            problems.add(place.path.name, f"cannot name generated tasks. {remedy}")
        return partial(_generated, schemas, tables) if EXPECTED_ACTIONS in folder.cases.columns else None
    if place is None:
        return None
    named = [metadata.task_id_column, "tool"]
    table = read_table(place.path, named, metadata.encoding, problems, sheet=place.sheet, what="record")
    if table and not table.rows and not problems:
        remedy = "Add a row for each; or, if no task is to change anything, one row with a task's id alone."
        problems.add(table.file, f"has a header and no actions. {remedy}")
    by_task = {} if table is None else _Sheet(table, folder, schemas, tables, problems).actions()
    return lambda task: by_task.get(task.id)


def _clauses(cells: dict[str, Any], arguments: Collection[str]) -> tuple[Clause, ...]:
    """Takes out `rule` and `item`, unless they are the tool's arguments. Such an `item` is both."""
    rule = None if RULE_COLUMN in arguments else cells.pop(RULE_COLUMN, None)
    item = cells.get(_ITEM) if _ITEM in arguments else cells.pop(_ITEM, None)
    return named_clauses(rule, str(item) if item not in (None, "") else None)


def _generated(schemas: Schemas, tables: BundleTables, task: Task) -> list[Action]:
    given, actions = task.row.get(EXPECTED_ACTIONS) or [], []
    for number, entry in enumerate(given if isinstance(given, list) else [None], 1):
        where = f"cases.py, task {task.id}, expected action {number}"
        if not isinstance(entry, dict) or not isinstance(entry.get("tool"), str):
            raise BundleError(f'{where}: {EXPECTED_ACTIONS} must be a list of dicts, each with a "tool".')
        cells = {name: value for name, value in entry.items() if name not in ("tool", "optional")}
        clauses = _clauses(cells, () if "arguments" in cells else schemas.get(entry["tool"], ()))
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
    """The value of a cell such as `one_of("a", "b")`, or RuleError. Any other cell is as it is."""
    if not (isinstance(cell, str) and _LOOSE.fullmatch(cell)):
        return cell
    compiler = Compiler()
    run = compiler(parse(plain(cell)))
    for name in compiler.names:
        remedy = f'Put text in quotes, as in "{name}".'
        raise RuleError(f"has the name {name}, which only a rule can use. {remedy}")
    scope = Scope(Rulebook([], []), record({}), {})
    try:
        scope.budget.weigh(value := run(scope, {}))
    except UnknownError as error:
        raise RuleError(f"has no value: {error}") from None
    return to_json(value)


class _Argument(NamedTuple):
    name: str
    type: ColumnType
    column: Column | None
    """Of the table that gets it."""


class _Sheet:
    """One row an action. A cell is read in the type of its own tool's argument."""

    def __init__(
        self, table: Table, folder: Folder, schemas: Schemas, tables: BundleTables, problems: Problems
    ) -> None:
        self._table, self._folder, self._tables, self._problems = table, folder, tables, problems
        self._forms = [column_form(name) for name in table.header]
        self._arguments: dict[str, dict[str, _Argument]] = {tool: {} for tool in schemas}
        """By tool, and by the form of a header."""
        self._given: dict[tuple[str, str], dict[int, tuple[str, dict[str, Any]]]] = defaultdict(dict)
        """By tool and form, and then by row: a cell yet to be read, and its action's arguments."""
        for tool, known in self._arguments.items():
            for name, schema in schemas[tool].items():
                column = tables.tools[tool].arguments.get(name) if tool in tables.tools else None
                argument = _Argument(name, read_as(column) if column else _type_of(schema), column)
                known[column_form(column.name if column else name)] = known[column_form(name)] = argument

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
        for index, cells in enumerate(table.rows):
            row = {form: cell for form, cell in zip(self._forms, cells, strict=True) if form not in remarks}
            task_id, tool, mark = row.pop(id_form), row.pop("tool"), row.pop("optional", "").casefold()
            tool = next((name for name in self._arguments if name.casefold() == tool.casefold()), tool)
            clauses = _clauses(row, self._arguments.get(tool, ()))
            if fault := self._fault(task_id, ids, tool, mark, row):
                self._problems.add(table.where(index), fault, kind="bad expected actions")
                continue
            actions = by_task[task_id]
            if tool:
                arguments = self._arguments_in(index, tool, row | {id_form: task_id})
                number = len(actions) + 1
                actions.append(Action(tool, arguments, _MARKS[mark], table.where(index), clauses, number))
        self._read_cells()
        return by_task

    def _arguments_in(self, index: int, tool: str, row: Mapping[str, str]) -> dict[str, Any]:
        """Cells that are to be read with the rest of their column are put by for that."""
        arguments: dict[str, Any] = {}
        for form, text in row.items():
            if not text or form not in self._arguments[tool]:
                continue
            name = self._arguments[tool][form].name
            try:
                arguments[name] = _loose_or_plain(str(text))
            except RuleError as error:
                self._problems.add(self._table.where(index), f"{name} {error}", kind="bad expected actions")
            if text != ANY_VALUE and not EARLIER_KEY.fullmatch(text) and not _LOOSE.fullmatch(text):
                self._given[tool, form][index] = text, arguments
        return arguments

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
            known = ", ".join(dict.fromkeys(one.name for one in self._arguments[tool].values())) or "none"
            header = self._table.header[self._forms.index(form)]
            return f"{tool} has no argument {quote(header)}, so leave that cell blank. It takes {known}."
        return None

    def _read_cells(self) -> None:
        """Read each tool's cells of an argument as one column, and put their values in the actions."""
        table, given, header, types = self._table, self._given, [], {}
        for tool, form in given:
            name, kind, column = self._arguments[tool][form]
            header.append(f"{name} of {tool}" if [other for _, other in given].count(form) > 1 else name)
            if not (column and column.notation):
                types[header[-1]] = kind
        places = range(len(table.rows))
        rows = [tuple(cells[at][0] if at in cells else "" for cells in given.values()) for at in places]
        by_tool = replace(table, header=header, rows=rows)
        read = read_columns(by_tool, types, self._folder.metadata.decimal, self._problems, entry="tables")
        for ((tool, form), cells), own in zip(given.items(), read.values(), strict=False):
            name, _, column = self._arguments[tool][form]
            if column and column.free_text:
                self._read_lists(name, cells)
                continue
            if doubt := _doubt(own, column, self._known(form)):
                where = table.where(own.texts.index(doubt.text))
                self._problems.add(where, f"{name} is {quote(doubt.text)}, {doubt.cause}.")
            for text, arguments in cells.values():
                arguments[name] = _value(text, own, column)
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
    if schema.get("format") == "date":
        return "date"
    kinds = single_values([one.get("type") for one in schema.get("anyOf") or [schema]])
    kinds = [kind for kind in kinds if kind != "null"]
    return _TYPES.get(kinds[0], "text") if len(kinds) == 1 else "text"


def _value(text: str, own: Cells, column: Column | None) -> Any:
    """The value of a cell among its `own`, for the table's column that gets it, if any. None is blank."""
    value = own.served[text]
    if not (column and column.notation):
        return value
    if own.notation is None:
        return value if own.type in ("number", "integer") and "," in text else str(text)
    alike = own.doubt or own.notation.value(value) == column.notation.value(text)
    return str(text) if alike else own.notation.value(value) or str(text)


def _doubt(own: Cells, column: Column | None, known: Sequence[object]) -> Doubt | None:
    """A cell that could mean two values. `known` is what the tasks and tables hold under its name."""
    if column and column.notation == ANY:
        if own.codes and (text := next((text for text in own.served if "." in text), None)):
            return Doubt(text, 'which is a code or a number. Give its column the type "text" or "number"')
        return own.doubt
    if own.type == "text" and not (column and column.notation) and (pair := respelt(own.served, known)):
        cell = next(text for text in own.served if text == pair[0])
        return Doubt(cell, f"which the tasks or tables spell {quote(pair[1])}. Write them alike")
    numbers = [cell for cell in known if isinstance(cell, int | float)]
    if any(numbers) and all(0 <= number <= 1 for number in numbers):
        cause = "but the tables hold fractions there. Write the very number that the tool is to get"
        return next((Doubt(text, cause) for text in own.served if text.endswith("%")), None)
    return None
