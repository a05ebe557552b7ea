"""What a call's arguments stand for: defaults are filled in, and a column's tolerance is kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from sop_mcp.decision import DecisionField
from sop_mcp.rule_values import Approximate, Arguments, Value, from_cell, number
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
