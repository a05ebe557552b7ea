"""The values of the language, and how they are read from JSON and written to it.

Numbers are integers or fractions, so that a third of a sum, times three, is that sum.
"""

import datetime
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.notation import ANY, SEVERAL_UNITS, Notation, day_of, zone_of
from sop_mcp.rule_errors import UnknownError
from sop_mcp.spellings import read_time
from sop_mcp.values import exact

Number: TypeAlias = int | Fraction
Value: TypeAlias = (
    "Number | str | datetime.date | datetime.timedelta | list[Value] | Record | Loose | Table | None"
)
"""None is blank. A time of day is the time since midnight. A date with a time and no zone is in UTC."""

MARK = "$rule"
"""The key of a JSON object that stands for a value which JSON lacks. Only a key's JSON is read for it."""

_OPERANDS = {"about": 3, "at_least": 1, "at_most": 1, "exactly": 1}
_LONGEST_SPELLING = 80
_FAR_SHORTER = 1000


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
        self.read = read
        """Gives the value of a column's cell."""
        self._values: dict[Any, Value] = {}
        self.label = label
        """What a finding calls it: a row's key."""

    def __getitem__(self, name: Any) -> Value:
        if name not in self._values:
            self._values[name] = self.read(name, self.cells[name])
        return self._values[name]

    @cached_property
    def identity(self) -> str:
        return content_hash(to_json(self))


class Arguments(Record):
    """A call's arguments. One that is not there is blank, and not unknown."""


class Table(ABC):
    """A table as the episode begins."""

    @abstractmethod
    def get(self, key: Value) -> Record | None: ...

    @abstractmethod
    def rows(self, equal: Mapping[str, Value]) -> Iterable[Record]:
        """In order, at least the rows that have these values, by the columns' names in a rule."""

    @abstractmethod
    def count(self) -> int: ...


def record(values: Mapping[Any, Value], label: str = "") -> Record:
    return Record(values, lambda _, value: value, label)


def row(cells: Mapping[str, Any], fields: Mapping[str, DecisionField], label: str = "") -> Record:
    return Record(cells, lambda name, cell: from_cell(cell, fields.get(name)), label)


def identity(value: Value) -> str:
    return value.identity if isinstance(value, Record) else content_hash(to_json(value))


def number(value: Decimal | Fraction) -> Number:
    numerator, denominator = value.as_integer_ratio()
    return numerator if denominator == 1 else Fraction(numerator, denominator)


def from_json(value: Any) -> Value:
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, float):
        if not math.isfinite(value):
            raise UnknownError("a number is too large.")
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
        if zone := zone_of(text):
            return timed.replace(tzinfo=datetime.UTC).astimezone(zone)
        return timed.date() if day_of(text) == text else timed
    if notation.kind in ("time", "any") and (time := read_time(text)):
        hours, minutes, seconds, *_ = *map(int, time.split(":")), 0
        return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return notation.truth(text) if notation.kind in ("boolean", "any") else None


def to_json(value: Value) -> Any:
    """A date is ISO 8601 text, which counts as a date again beside one. A loose value or a row is marked."""
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else float(value)
    if isinstance(value, datetime.date | datetime.timedelta):
        return to_text(value)
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, Record):
        cells = {to_text(name): to_json(value[name]) for name in value.cells}
        return {MARK: "row", "key": value.label, "of": cells} if value.label else cells
    if isinstance(value, Loose):
        return loose(value.kind, *map(to_json, value.operands))
    if value is None or isinstance(value, str | int):
        return value
    raise UnknownError("a whole table is no value. Pick a row, as in orders[order_id].")


def loose(kind: str, *operands: Any) -> dict[str, Any]:
    """A loose value as JSON."""
    return {MARK: kind, "of": list(operands)}


def has_loose(kept: Any) -> bool:
    """Whether any of this JSON is marked."""
    if isinstance(kept, dict):
        return MARK in kept or any(map(has_loose, kept.values()))
    return isinstance(kept, list) and any(map(has_loose, kept))


def from_key(kept: Any) -> Value:
    """What `to_json` wrote. An agent's JSON never comes here, so it cannot be loose."""
    if isinstance(kept, list | tuple):
        return [from_key(item) for item in kept]
    if not isinstance(kept, dict):
        return _fraction(kept) if isinstance(kept, float) and math.isfinite(kept) else from_json(kept)
    if MARK not in kept:
        return Record(kept, lambda _, cell: from_key(cell))
    kind, parts = str(kept[MARK]), kept.get("of")
    if kind == "unknown":
        raise UnknownError(parts)
    if kind == "row" and isinstance(parts, dict):
        return Record(parts, lambda _, cell: from_key(cell), str(kept.get("key")))
    if not isinstance(parts, list) or len(parts) != _OPERANDS.get(kind, len(parts)):
        raise UnknownError("a value in the key is damaged.")
    return Loose(kind, tuple(map(from_key, parts)))


def _fraction(kept: float) -> Number:
    """A third is kept as the nearest float. It is known again, as it is far shorter than those digits."""
    if (most := math.isqrt(Decimal(repr(kept)).as_integer_ratio()[1] // _FAR_SHORTER)) > 1:
        near = Fraction(kept).limit_denominator(most)
        if float(near) == kept:
            return near
    return number(exact(kept))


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
