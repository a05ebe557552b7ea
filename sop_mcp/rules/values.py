"""The values of the language, and how they are read from JSON and written to it.

Numbers are integers or fractions, so that a third of a sum, times three, is that sum.
"""

import datetime
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, Protocol, TypeAlias, runtime_checkable

from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.notation import ANY, SEVERAL_UNITS, Notation, day_of
from sop_mcp.rules.errors import UnknownError
from sop_mcp.spellings import read_time
from sop_mcp.values import exact, read_number

Number: TypeAlias = int | Fraction
Value: TypeAlias = (
    "Number | str | datetime.date | datetime.timedelta | list[Value] | Record | Loose | Table | None"
)
"""None is blank. A time of day is the time since midnight."""

MARK = "$rule"
"""The key of a JSON object that stands for a value which JSON lacks. Only a key's JSON is read for it."""

DAMAGED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What is raised by JSON that has the mark and was not written here, such as an agent's."""

_LONGEST_SPELLING = 80


class Approximate(Fraction):
    """An argument whose column has a tolerance, within which it equals another number."""

    tolerance: Number


@dataclass(frozen=True)
class Loose:
    """Stands for all the values that it accepts, as `one_of(1, 2)` does."""

    kind: str
    operands: tuple[Value, ...] = ()
    """Those of `about` are the middle and the two ends."""


class Record:
    """A row, a call, a JSON object or a dictionary. A cell is read when it is asked for."""

    def __init__(self, cells: Mapping[Any, Any], read: Callable[[Any, Any], Value], label: str = "") -> None:
        self.cells = cells
        self._read = read
        self.label = label
        """What a finding calls it: a row's key."""

    def __getitem__(self, name: Any) -> Value:
        return self._read(name, self.cells[name])

    @cached_property
    def identity(self) -> str:
        return content_hash(to_kept(self))


class Arguments(Record):
    """A call's arguments. One that is not there is blank, and not unknown."""


@runtime_checkable
class Table(Protocol):
    """A table as the episode begins."""

    def get(self, key: Value) -> Record | None: ...

    def rows(self, equal: Mapping[str, Value]) -> Iterable[Record]:
        """In order, at least the rows that have these values, by the columns' names in a rule."""

    def count(self) -> int: ...


def record(values: Mapping[Any, Value], label: str = "") -> Record:
    return Record(values, lambda _, value: value, label)


def row(cells: Mapping[str, Any], fields: Mapping[str, DecisionField], label: str = "") -> Record:
    return Record(cells, lambda name, cell: from_cell(cell, fields.get(name)), label)


def identity(value: Value) -> str:
    return value.identity if isinstance(value, Record) else content_hash(to_kept(value))


def number(value: Decimal | Fraction) -> Number:
    numerator, denominator = value.as_integer_ratio()
    return numerator if denominator == 1 else Fraction(numerator, denominator)


def from_json(value: Any) -> Value:
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, float):
        return number(exact(value))
    if isinstance(value, list | tuple):
        return [from_json(item) for item in value]
    if isinstance(value, Mapping):
        return Record(value, lambda _, cell: from_json(cell))
    return value if isinstance(value, int) else None


def from_cell(cell: Any, field: DecisionField | None) -> Value:
    """What a cell of this column stands for: `$84.50` among amounts is the number."""
    if field is None:
        return from_json(cell)
    if field.is_list:
        items = cell if isinstance(cell, list | tuple) else [] if cell is None else [cell]
        return [_from_scalar(item, field) for item in items]
    return _from_scalar(cell, field)


def _from_scalar(cell: Any, field: DecisionField) -> Value:
    notation = ANY if field.kind is FieldKind.DATE else field.notation
    if not isinstance(cell, str) or notation is None or notation.unit == SEVERAL_UNITS:
        return from_json(cell)
    if field.kind is not FieldKind.DATE and notation.kind == "any":
        return from_json(cell)
    value = spelt(cell, notation)
    return value if value is not None or notation.form(cell) is None else from_json(cell)


def spelt(text: str, notation: Notation = ANY) -> Value:
    """The number, date, time, or yes or no that a text spells; else None."""
    return _spelt(text.strip(), notation) if len(text) <= _LONGEST_SPELLING else None


@lru_cache(maxsize=8192)
def _spelt(text: str, notation: Notation) -> Value:
    if amount := notation.amount(text):
        return number(amount[0])
    if notation.kind in ("date", "any") and (moment := notation.moment(text)):
        timed = datetime.datetime.fromisoformat(moment)
        return timed.date() if day_of(text) == text else timed
    if notation.kind in ("time", "any") and (time := read_time(text)):
        hours, minutes, seconds, *_ = *map(int, time.split(":")), 0
        return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    if notation.kind in ("boolean", "any") and (truth := notation.truth(text)) is not None:
        return truth
    plain = read_number(text) if notation.kind == "any" and "e" in text.lower() else None
    return None if plain is None else number(exact(plain))


def to_json(value: Value) -> Any:
    """As a label or an argument: a date is ISO 8601 text, and only a loose value is marked."""
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else float(value)
    if isinstance(value, datetime.date | datetime.timedelta):
        return to_text(value)
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, Record):
        return {to_text(name): to_json(value[name]) for name in value.cells}
    if isinstance(value, Loose):
        return {MARK: value.kind, "of": [to_json(operand) for operand in value.operands]}
    if value is None or isinstance(value, str | int):
        return value
    raise UnknownError("a whole table is no value. Pick a row, as in orders[order_id].")


def has_loose(kept: Any) -> bool:
    """Whether any of this JSON is marked."""
    if isinstance(kept, dict):
        return MARK in kept or any(map(has_loose, kept.values()))
    return isinstance(kept, list) and any(map(has_loose, kept))


def to_kept(value: Value) -> Any:
    """As JSON from which `from_kept` gives the very same value."""
    if isinstance(value, Fraction) and from_json(to_json(value)) != value:
        return {MARK: "fraction", "of": [value.numerator, value.denominator]}
    if isinstance(value, datetime.datetime):
        return {MARK: "moment", "of": value.isoformat()}
    if isinstance(value, datetime.date):
        return {MARK: "date", "of": value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {MARK: "time", "of": value.total_seconds()}
    if isinstance(value, list):
        return [to_kept(item) for item in value]
    if isinstance(value, Record):
        cells = [[to_kept(name), to_kept(value[name])] for name in value.cells]
        return {MARK: "record", "of": cells, "label": value.label}
    if isinstance(value, Loose):
        return {MARK: value.kind, "of": [to_kept(operand) for operand in value.operands]}
    return to_json(value)


def from_kept(kept: Any) -> Value:
    """What `to_kept` or `to_json` wrote. An agent's JSON never comes here, so it cannot be loose."""
    if isinstance(kept, list | tuple):
        return [from_kept(item) for item in kept]
    if not isinstance(kept, Mapping):
        return kept if isinstance(kept, str) else from_json(kept)
    if MARK not in kept:
        return Record(kept, lambda _, cell: from_kept(cell))
    kind, parts = kept[MARK], kept["of"]
    if kind == "record":
        cells = {from_kept(name): cell for name, cell in parts}
        return Record(cells, lambda _, cell: from_kept(cell), kept["label"])
    if kind in _MARKED:
        return _MARKED[kind](parts)
    return Loose(kind, tuple(map(from_kept, parts)))


_MARKED: dict[str, Callable[[Any], Value]] = {
    "fraction": lambda parts: Fraction(*parts),
    "moment": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": lambda seconds: datetime.timedelta(seconds=seconds),
}


def to_text(value: Value) -> str:
    """As in an f-string."""
    if isinstance(value, Fraction):
        return f"{exact(to_json(value)):f}"
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        sign = "-" if value < datetime.timedelta() else ""
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    if isinstance(value, list):
        return ", ".join(map(to_text, value))
    if isinstance(value, Record):
        return value.label or ", ".join(f"{to_text(name)} {to_text(value[name])}" for name in value.cells)
    if isinstance(value, Loose) and value.kind == "about":
        return "about {} ({} to {})".format(*map(to_text, value.operands))
    if isinstance(value, Loose):
        operands = ", ".join(map(described, value.operands))
        return f"{value.kind}({operands})" if operands else value.kind
    return "blank" if value is None else str(value)


def described(value: Value) -> str:
    """For a message."""
    text = repr(value) if isinstance(value, str) else to_text(value)
    text = f"[{text}]" if isinstance(value, list) else text
    return text if len(text) <= 200 else text[:197] + "..."
