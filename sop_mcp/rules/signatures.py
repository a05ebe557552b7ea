"""What a call's arguments and result stand for, by the schema's defaults and the columns that hold them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from sop_mcp.changes import TableSpec
from sop_mcp.decision import DecisionField
from sop_mcp.notation import Notation
from sop_mcp.rule_values import Approximate, Arguments, Record, Value, from_cell, from_json, number, spelt
from sop_mcp.values import exact


@dataclass(frozen=True)
class Signature:
    """One tool."""

    schema: Mapping[str, Any] = field(default_factory=dict)
    fields: Mapping[str, DecisionField] = field(default_factory=dict)
    """By argument, the column whose values it takes."""

    @cached_property
    def properties(self) -> dict[str, Mapping[str, Any]]:
        given = self.schema.get("properties")
        listed = given.items() if isinstance(given, dict) else ()
        return {name: one if isinstance(one, dict) else {} for name, one in listed}

    @cached_property
    def _left_out(self) -> dict[str, Any]:
        return dict.fromkeys(self.properties) | defaults(self.schema)

    def arguments(self, sent: Mapping[str, Any]) -> Arguments:
        cells = {**self._left_out, **sent}
        return Arguments(cells, lambda name, cell: from_argument(cell, self.fields.get(name)))


def defaults(schema: Mapping[str, Any]) -> dict[str, Any]:
    """By each argument that has one."""
    found = {name: one.get("default") for name, one in Signature(schema).properties.items()}
    return {name: value for name, value in found.items() if value is not None}


def from_argument(sent: Any, column: DecisionField | None) -> Value:
    value = from_cell(sent, column)
    if column is None or not column.tolerance:
        return value
    if isinstance(value, list):
        return [_approximate(item, column.tolerance) for item in value]
    return _approximate(value, column.tolerance)


def _approximate(value: Value, tolerance: float) -> Value:
    if isinstance(value, bool) or not isinstance(value, int | Fraction):
        return value
    near = Approximate(value)
    near.tolerance = number(exact(tolerance))
    return near


def column_notations(tables: Iterable[TableSpec]) -> dict[str, Notation]:
    """By a column's name, unless two tables write it in different ways."""
    found = {(one.column, one.notation) for table in tables for one in table.columns if one.notation}
    names = [name for name, _ in found]
    return {name: notation for name, notation in found if names.count(name) == 1}


def from_result(result: Any, notations: Mapping[str, Notation], column: str = "") -> Value:
    """A cell with two readings, such as `04/05/2026` or `1.250 €`, has that of its column."""
    if isinstance(result, list | tuple):
        return [from_result(item, notations, column) for item in result]
    if isinstance(result, Mapping):
        return Record(result, lambda name, cell: from_result(cell, notations, name))
    meant = spelt(result, notations[column]) if isinstance(result, str) and column in notations else None
    return from_json(result) if meant is None or meant == spelt(result) else meant
