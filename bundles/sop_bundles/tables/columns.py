"""A table's columns, and the values that each takes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.declarations.tables import ColumnDeclaration
from sop_bundles.files.problems import quote
from sop_mcp.changes import RowId, TableSpec, key_columns
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError
from sop_mcp.errors import did_you_mean
from sop_mcp.notation import SEVERAL_UNITS, Notation, day_of
from sop_mcp.spellings import date_readings
from sop_mcp.values import as_decimal, exact, fold_cell, read_number

ANY_VALUE = "*"
MAX_FREE_TEXT = 2000
MAX_WRITTEN_CELL = 10_000
_LARGEST_INTEGER = 2**63 - 1

Row = dict[str, Any]
Page = tuple[list[Row], int]
"""The rows at the places that were asked for, and the number of all."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """Text, number, integer, boolean, date, json, file or label; for a list, the type of its items."""
    declared: ColumnDeclaration
    free_text: bool = False
    notation: Notation | None = None
    """For text that is compared by value."""
    doubt: str | None = None
    """Why the cells have no sure values. They can be shown, but not compared."""
    stray: str | None = None
    """A cell, such as TBD, that is no value of the notation and no word for blank."""
    is_ascii: bool = True
    """Whether all its file's cells are, so that SQLite's own, faster folding of case will do."""

    @cached_property
    def field(self) -> DecisionField:
        """How its values are read and compared. A JSON column has no use for it."""
        kind = {"integer": "number", "file": "text", "json": "text"}.get(self.type, self.type)
        return DecisionField(
            name=self.name,
            column=self.name,
            kind=FieldKind(kind),
            labels=tuple(label.strip() for label in self.declared.choices or ()),
            tolerance=self.declared.tolerance,
            is_list=self.declared.is_list,
            ordered=self.declared.ordered,
            literal=True,
            notation=self.notation,
        )

    @cached_property
    def nested(self) -> bool:
        """Whether SQLite holds it as JSON text."""
        return self.type == "json" or self.field.is_list

    @cached_property
    def holds_amounts(self) -> bool:
        return self.notation.kind in ("number", "any") if self.notation else self.type == "number"

    def read(self, given: Any) -> Any:
        """The value as the table holds it, or ToolError. Blank is None."""
        if given is None or (isinstance(given, str) and not given.strip()):
            return None
        if self.type == "json":
            return given
        if self.notation and self.notation.kind == "number" and not self.notation.unit:
            number = read_number(str(given)) if self.notation.amount(given) else None
            if number is not None and abs(number) <= _LARGEST_INTEGER:
                return number
        try:
            value = self.field.read(given)
        except InvalidDecisionError:
            raise ToolError(f"{self.name} is {quote(given)}, but must be {self.field.expects}.") from None
        if isinstance(value, tuple):
            return [self._scalar(item) for item in value] or None
        return self._scalar(value)

    def _scalar(self, value: Any) -> Any:
        if self.field.kind is not FieldKind.NUMBER:
            return value
        if abs(value) > _LARGEST_INTEGER:
            raise ToolError(f"{self.name} is {quote(value)}, which is too large a number.")
        if value == int(value):
            return int(value)
        if self.type == "integer":
            raise ToolError(f"{self.name} is {quote(value)}, but must be a whole number.")
        rounded = exact(value)  # so that 0.1 + 0.2 can be found as 0.3
        return int(rounded) if rounded == int(rounded) else float(rounded)

    def read_written(self, given: Any) -> Any:
        """As `read`, for a value that a tool writes."""
        if self.type == "file" and given is not None:
            raise ToolError(f"{self.name} holds a file, which no tool can write.")
        number = read_number(str(given)) if self.holds_amounts else None
        if isinstance(number, float) and (meant := as_decimal(number)) != number:
            given = meant
        value, limit = self.read(given), MAX_FREE_TEXT if self.free_text else MAX_WRITTEN_CELL
        if isinstance(value, str | list | dict) and (length := len(self.stored(value))) > limit:
            raise ToolError(f"{self.name} has {length:,} characters, over the limit of {limit:,}. Send less.")
        return value

    @cached_property
    def folded(self) -> bool:
        """Whether equal cells may differ as they are stored, so that they are found by `form`."""
        return self.type == "text" and not self.nested

    def form(self, stored: Any) -> Any:
        """What equal cells share."""
        if stored is None or not self.folded:
            return stored
        return self.notation.form(stored) if self.notation else fold_cell(stored)

    @cached_property
    def sql_notation(self) -> Notation | None:
        """The notation by which SQL gets the cells' values in place of their text."""
        return (
            None if self.doubt or not self.notation or self.notation.unit == SEVERAL_UNITS else self.notation
        )

    def check_clear(self, value: Any) -> None:
        """ToolError if a value that is to be compared with this column has two readings."""
        if self.doubt:
            raise ToolError(self.doubt)
        text = str(value)
        if self.notation and date_readings(day_of(text)) and not self.notation.moment(text):
            raise ToolError(f"{self.name} is {quote(value)}, which could be two dates. Write YYYY-MM-DD.")

    def stored(self, value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if self.nested and value is not None else value

    def json_schema(self) -> dict[str, Any]:
        words = self.declared.description
        if self.type == "json":
            return {"description": f"{words} Any JSON value.".strip()}
        schema = self.field.json_schema(words)
        if self.type == "integer":
            schema.get("items", schema)["type"] = "integer"
        return schema | {"maxLength": MAX_FREE_TEXT} if self.free_text else schema


@dataclass(frozen=True)
class Schema:
    name: str
    columns: Mapping[str, Column]
    key: str | tuple[str, ...] | None = None
    irreversible: bool = False

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return key_columns(self.key)

    def key_of(self, row: Mapping[str, Any]) -> RowId:
        key: RowId = row[self.key] if isinstance(self.key, str) else tuple(row[name] for name in self.keys)
        return key

    def key_cells(self, key: Any) -> list[Any]:
        """A key as it is given, as the table holds it, with a cell for each column; or ToolError."""
        if not self.keys:
            raise ToolError(f"{self.name} has no key, by which one of its rows could be named.")
        given = [key] if isinstance(self.key, str) else key
        if not isinstance(given, list | tuple) or len(given) != len(self.keys):
            raise ToolError(f"The key of {self.name} is {' and '.join(self.keys)}. Give a value for each.")
        return [self.columns[name].read(cell) for name, cell in zip(self.keys, given, strict=True)]

    def key_form(self, cells: Sequence[Any]) -> tuple[Any, ...]:
        """What equal keys share."""
        return tuple(self.columns[name].form(cell) for name, cell in zip(self.keys, cells, strict=True))

    def key_words(self, key: Any) -> str:
        cells = [key] if isinstance(self.key, str) else key
        return " and ".join(f"{name} is {quote(cell)}" for name, cell in zip(self.keys, cells, strict=True))

    def stored_keys(self, rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
        places = [list(self.columns).index(name) for name in self.keys]
        return list(zip(*([row[at] for row in rows] for at in places), strict=True))

    def column(self, name: Any) -> Column:
        if not isinstance(name, str) or name not in self.columns:
            hint = did_you_mean(str(name), self.columns) or f" It has {', '.join(self.columns)}."
            raise ToolError(f"{self.name} has no column {quote(name)}.{hint}")
        return self.columns[name]

    @cached_property
    def _converted(self) -> list[Column]:
        return [column for column in self.columns.values() if column.nested or column.type == "boolean"]

    def stored(self, row: Mapping[str, Any]) -> list[Any]:
        return [column.stored(row.get(name)) for name, column in self.columns.items()]

    def row(self, stored: Iterable[Any]) -> Row:
        row = dict(zip(self.columns, stored, strict=True))
        for column in self._converted:
            if (value := row[column.name]) is not None:
                row[column.name] = (
                    json.loads(value) if column.nested else {0: False, 1: True}.get(value, value)
                )
        return row

    @property
    def spec(self) -> TableSpec:
        columns = self.columns.values()
        return TableSpec(
            name=self.name,
            key=self.key,
            columns=tuple(c.field.model_copy(update={"optional": True}) for c in columns if c.type != "json"),
            free_text=tuple(column.name for column in columns if column.free_text),
            irreversible=self.irreversible,
        )


def schema_of(table: Any, schemas: Mapping[str, Schema]) -> Schema:
    if not isinstance(table, str) or table not in schemas:
        hint = did_you_mean(str(table), schemas) or ' Declare it under "tables" in metadata.json.'
        raise ToolError(f"There is no table {quote(table)}.{hint}")
    return schemas[table]
