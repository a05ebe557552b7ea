"""A bundle's columns, tables and tools, as its rules see them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.files.sheets.columns import Column as Cells
from sop_bundles.folder.folder import Folder
from sop_bundles.tables.bundle_tables import UNSEEN, BundleTables
from sop_bundles.tables.columns import Column, Row, Schema
from sop_bundles.tables.state import MAX_ROWS_READ, EpisodeTables
from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.errors import BundleError
from sop_mcp.records import Task, ToolSpec
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Loose, Record, Table, Value, described, from_json, row, to_json
from sop_mcp.rules.checking import World
from sop_mcp.rules.comparing import as_value
from sop_mcp.rules.names import find_name
from sop_mcp.rules.shapes import ANY, Shape, either, of_field, of_value
from sop_mcp.rules.signatures import Signature

_MOST_PICKED = 500
"""Values of one column in one statement."""
_KINDS = {
    "number": FieldKind.NUMBER,
    "integer": FieldKind.NUMBER,
    "boolean": FieldKind.BOOLEAN,
    "date": FieldKind.DATE,
}


class RuleWorld:
    def __init__(self, folder: Folder, specs: Sequence[ToolSpec], tables: BundleTables | None) -> None:
        read, self._state = folder.cases.compared, tables.state if tables else None
        self._fields = {name: field for name, column in read.items() if (field := _field(name, column))}
        schemas = tables.state.schemas if tables else {}
        self._table_fields = {name: _fields(schema) for name, schema in schemas.items()}
        hidden = UNSEEN if tables and folder.generated else ()
        self._columns = [name for name in folder.cases.columns if name not in hidden]
        filled = tables.argument_fields if tables else {}
        chosen = [name for name, one in folder.metadata.decision.items() if one.choices and not one.is_list]
        self.names = World(
            {name: self._shape(name, folder) for name in (*self._columns, *chosen)},
            {name: _table_shape(schema) for name, schema in schemas.items()},
            {spec.name: Signature(spec.input_schema, filled.get(spec.name, {})) for spec in specs},
        )

    def _shape(self, name: str, folder: Folder) -> Shape:
        declared = folder.metadata.decision.get(name)
        if declared and declared.choices and not declared.is_list:
            return Shape("text", choices=tuple(declared.choices))
        if (column := folder.cases.compared.get(name)) is None:
            return _generated_shape(cells.get(name) for cells in folder.cases.rows)
        if column.doubt:
            return Shape(doubt=": ".join(column.fault))
        return Shape("list", ANY) if column.type == "list" else of_field(self._fields.get(name))

    def columns(self, cells: Mapping[str, Any]) -> Record:
        """A task's row."""
        return row({name: cells.get(name) for name in self._columns}, self._fields)

    @contextmanager
    def tables(self, task: Task) -> Iterator[Mapping[str, "RuleTable"]]:
        """As the episode begins."""
        if self._state is None:
            yield {}
            return
        try:
            with self._state.scratch(task) as attempt, self._state.open(attempt) as tables:
                schemas = self._state.schemas.items()
                yield {name: RuleTable(tables, schema, self._table_fields[name]) for name, schema in schemas}
        except ToolError as error:
            raise BundleError(f"cases.py, task {task.id}: {error}") from None


def _field(name: str, column: Cells) -> DecisionField | None:
    """None where nothing tells what the cells hold."""
    if column.type == "json" or not (column.served or column.type in (*_KINDS, "list")):
        return None
    kind = _KINDS.get(column.type, FieldKind.TEXT)
    return DecisionField(
        name=name, column=name, kind=kind, is_list=column.type == "list", notation=column.notation
    )


def _generated_shape(cells: Iterable[Any]) -> Shape:
    """A generator's text may be a date or an amount, and other tasks may fill what these leave blank."""
    shape = either(of_value(from_json(cell)) for cell in cells if not isinstance(cell, dict | list))
    return shape if shape.kind in ("number", "boolean") else ANY


def _table_shape(schema: Schema) -> Shape:
    fields = _fields(schema)
    shapes = {
        name: Shape(doubt=column.doubt) if column.doubt else of_field(fields.get(name))
        for name, column in schema.columns.items()
    }
    rows = Shape("record", fields=shapes, title=schema.name)
    return Shape("table", rows, title=schema.name, keyed=schema.key is not None)


def _fields(schema: Schema) -> dict[str, DecisionField]:
    return {name: one.field for name, one in schema.columns.items() if one.type != "json" and not one.doubt}


class RuleTable(Table):
    """Rows that are picked by value come from an index."""

    def __init__(self, tables: EpisodeTables, schema: Schema, fields: Mapping[str, DecisionField]) -> None:
        self._tables, self._schema, self._fields = tables, schema, fields

    def record(self, cells: Row) -> Record:
        return row(cells, self._fields, ", ".join(str(cells[name]) for name in self._schema.keys))

    def get(self, key: Value) -> Record | None:
        name, keys = self._schema.name, self._schema.keys
        given = key if isinstance(key, list) and len(keys) > 1 else [key]
        if len(given) != len(keys) or any(isinstance(one, Loose | Record | list) for one in given):
            remedy = f"Give {name}[{', '.join(keys)}]." if len(keys) > 1 else "Give one value."
            raise UnknownError(f"{described(key)} is no key of {name}. {remedy}")
        columns = map(self._schema.column, keys)
        cells = [cell for column, one in zip(columns, given, strict=True) for cell in _cells(column, [one])]
        if len(cells) < len(keys) or None in cells:
            return None
        found = self._tables.get(name, cells if len(keys) > 1 else cells[0])
        return self.record(found) if found else None

    def first(self, equal: Mapping[str, Value], most: int) -> list[Record]:
        picked = {}
        for name, value in equal.items():
            column = self._schema.columns.get(find_name(name, self._schema.columns) or "")
            values = list(value.operands) if isinstance(value, Loose) and value.kind == "one_of" else [value]
            if column and _can_pick(column, values):
                picked[column.name] = _cells(column, values)
        return list(map(self.record, self._tables.picked(self._schema.name, picked, most)))

    def rows(self, equal: Mapping[str, Value]) -> list[Record]:
        if len(found := self.first(equal, MAX_ROWS_READ + 1)) > MAX_ROWS_READ:
            raise UnknownError(
                f"it goes through over {MAX_ROWS_READ:,} rows of {self._schema.name}. "
                "Pick them by a column's value, as in: if row.customer_id == customer_id."
            )
        return found

    def count(self) -> int:
        return self._tables.rows_at_start(self._schema.name)


def _can_pick(column: Column, values: list[Value]) -> bool:
    """Whether the index finds every cell that equals one of these. In plain text it finds only text."""
    if column.nested or len(values) > _MOST_PICKED or (None in values and len(values) > 1):
        return False
    if column.type in ("text", "label") and not column.sql_notation:
        return all(value is None or type(value) in (str, int) for value in values)
    return not any(isinstance(value, Loose | Record | list) for value in values)


def _cells(column: Column, values: list[Value]) -> list[Any]:
    """As the column would hold them. One that it cannot hold equals none of its cells."""
    cells = []
    for value in values:
        with suppress(ToolError):
            cells.append(column.read(to_json(value if column.type in ("text", "label") else as_value(value))))
    return cells
