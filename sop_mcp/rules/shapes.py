"""What is known of a value before any task is: its kind, its fields, and the texts that it can be."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.notation import SEVERAL_UNITS
from sop_mcp.rule_values import Value
from sop_mcp.rules.comparing import value_kind


@dataclass(frozen=True, eq=False)
class Shape:
    kind: str = "any"
    """Else number, date, time, boolean, text, blank, list, record or table."""
    item: "Shape | None" = None
    """Of a list's items, a table's rows or a dictionary's values."""
    fields: "Mapping[str, Shape] | None" = None
    """All that a record has, if that is known."""
    choices: tuple[str, ...] | None = None
    """All the texts that it can be, if they are known."""
    title: str = field(default="", kw_only=True)
    """For messages on a record or a table."""
    doubt: str | None = field(default=None, kw_only=True)
    """Why a column's cells have no sure values."""
    keyed: bool = field(default=False, kw_only=True)


_PLAIN = {kind: Shape(kind) for kind in ("any", "blank", "number", "date", "time", "boolean", "text")}
ANY, BLANK, NUMBER, DATE, TIME, BOOLEAN, TEXT = _PLAIN.values()


def either(shapes: Iterable[Shape]) -> Shape:
    """The shape of a value that has one of these."""
    filled = list(dict.fromkeys(shape for shape in shapes if shape.kind != "blank"))
    if len(filled) <= 1:
        return filled[0] if filled else BLANK
    if len({shape.kind for shape in filled}) > 1:
        return ANY
    choices = None
    if all(shape.choices is not None for shape in filled):
        choices = tuple(dict.fromkeys(choice for shape in filled for choice in shape.choices or ()))
    items = [shape.item or ANY for shape in filled]
    return Shape(
        filled[0].kind, either(items) if any(shape.item for shape in filled) else None, None, choices
    )


def of_value(value: Value) -> Shape:
    if kind := value_kind(value):
        return _PLAIN[kind]
    if isinstance(value, str):
        return TEXT
    return BLANK if value is None else Shape("list", ANY) if isinstance(value, list) else ANY


def of_field(column: DecisionField | None) -> Shape:
    if column is None:
        return ANY
    if column.kind is FieldKind.LABEL:
        shape = Shape("text", choices=column.choices)
    elif column.notation and column.notation.unit != SEVERAL_UNITS:
        shape = Shape(column.notation.kind)
    else:
        shape = Shape(column.kind.value)
    return Shape("list", shape) if column.is_list else shape


def of_argument(schema: Mapping[str, Any]) -> Shape:
    """A tool may take a number or a date as text, so only a list of choices says anything."""
    choices = schema.get("enum")
    if isinstance(choices, list) and all(isinstance(choice, str | None) for choice in choices):
        return Shape("text", choices=tuple(filter(None, choices)))
    return ANY
