"""Equality, order and truth. A loose value equals whatever it accepts."""

import datetime
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache, partial
from itertools import permutations
from typing import TypeVar

from sop_mcp.decision import same_value
from sop_mcp.notation import ANY, Notation
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Approximate, Loose, Record, Value, described, spelt, to_text
from sop_mcp.rules.wording import has_wording
from sop_mcp.spellings import ORDERS
from sop_mcp.values import fold_cell, fold_text

_Item = TypeVar("_Item")
_LONGEST_CACHED = 200
_NO_TIME = datetime.timedelta()
_DATE_READINGS = [Notation(kind="date", order=one) for one in ORDERS]


def is_blank(value: Value) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def truth(value: Value) -> bool:
    """As in Python, except that text such as "No" is false."""
    if value is True or value is False:
        return value
    if isinstance(value, Loose):
        raise UnknownError(f"{described(value)} is no condition. Compare a value with it, by ==.")
    if isinstance(value, str):
        return not is_blank(value) and spelt(value) is not False
    return bool(value.cells if isinstance(value, Record) else value)


def any_holds(test: Callable[[_Item], bool], items: Iterable[_Item]) -> bool:
    """True if one holds, else unknown if one is, else false."""
    unknown = None
    for item in items:
        try:
            if test(item):
                return True
        except UnknownError as error:
            unknown = unknown or error
    if unknown:
        raise unknown
    return False


def all_hold(test: Callable[[_Item], bool], items: Iterable[_Item]) -> bool:
    return not any_holds(lambda item: not test(item), items)


def equal(left: Value, right: Value) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        if left == right or not _may_be_same(left, right):
            return left == right
        _refuse_two_readings(left, right)
        return same_value(left, right) or same_value(right, left)
    if left is right and not isinstance(left, Loose):
        return True
    if isinstance(right, Loose):
        return _accepts(right, left)
    if isinstance(left, Loose):
        return _accepts(left, right)
    if is_blank(left) or is_blank(right):
        return is_blank(left) and is_blank(right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all_hold(lambda pair: equal(*pair), zip(left, right, strict=True))
    if isinstance(left, Record) and isinstance(right, Record):
        names = dict.fromkeys([*left.cells, *right.cells])
        return all_hold(lambda pair: equal(*pair), [(_cell(left, n), _cell(right, n)) for n in names])
    left, right = as_value(left), as_value(right)
    if not (kind := value_kind(left)) or kind != value_kind(right):
        _refuse_two_readings(left, right)
        return False
    if isinstance(left, int | Fraction) and isinstance(right, int | Fraction):
        tolerances = [one.tolerance for one in (left, right) if isinstance(one, Approximate)]
        return max(left - right, right - left) <= max(tolerances) if tolerances else left == right
    return left == right if isinstance(left, bool) else order(left, right) == 0


def _refuse_two_readings(left: Value, right: Value) -> None:
    """Text such as `03/04/2026` is not known to differ from a date that is one of its readings."""
    for text, day in permutations([as_value(left), as_value(right)]):
        if isinstance(day, datetime.date) and isinstance(text, str) and _forms(text) & _forms(str(day)):
            raise UnknownError(f"{text!r} may be {day} or another day. Write dates as in 2026-01-31.")


def _may_be_same(one: str, other: str) -> bool:
    """Most texts that rules compare differ, and this shows it without reading either again."""
    return len(one) + len(other) > _LONGEST_CACHED or not _forms(one).isdisjoint(_forms(other))


@lru_cache(maxsize=16384)
def _forms(text: str) -> frozenset[str | None]:
    dates = (reading.moment(text.strip()) for reading in _DATE_READINGS)
    return frozenset({fold_cell(text), ANY.form(text), *filter(None, dates)})


def _cell(record: Record, name: object) -> Value:
    return record[name] if name in record.cells else None


def as_value(value: Value) -> Value:
    """Text that spells a number, a date, a time, or yes or no is that, beside another of its kind."""
    found = spelt(value) if isinstance(value, str) else None
    return value if found is None else found


def as_quantity(value: Value) -> Value:
    """As `as_value`, but a word for yes or no stays a word."""
    found = as_value(value)
    return value if isinstance(found, bool) else found


def value_kind(value: Value) -> str | None:
    """Of those that a text may spell."""
    if isinstance(value, int | Fraction):
        return "boolean" if isinstance(value, bool) else "number"
    if isinstance(value, datetime.date):
        return "date"
    return "time" if isinstance(value, datetime.timedelta) else None


def as_moment(day: datetime.date) -> datetime.datetime:
    return day if isinstance(day, datetime.datetime) else datetime.datetime.combine(day, datetime.time())


def time_between(start: datetime.date, end: datetime.date) -> datetime.timedelta:
    """A date without a time is midnight in the zone of the other."""

    def zoned(day: datetime.date, other: datetime.date) -> datetime.datetime:
        zone = as_moment(day if isinstance(day, datetime.datetime) else other).tzinfo
        return as_moment(day).replace(tzinfo=zone or datetime.UTC)

    return zoned(end, start) - zoned(start, end)


def order(left: Value, right: Value) -> int:
    """Below, at or above 0 as the left is below, at or above the right."""
    if isinstance(left, int | Fraction) and isinstance(right, int | Fraction):
        return 0 if left == right else 1 if left > right else -1
    if isinstance(left, datetime.date) and isinstance(right, datetime.date):
        left, right = time_between(right, left), _NO_TIME
    if isinstance(left, datetime.timedelta) and isinstance(right, datetime.timedelta):
        return (left > right) - (left < right)
    if isinstance(left, list) and isinstance(right, list):
        return next(filter(None, map(order, left, right)), len(left) - len(right))
    if is_blank(left) or is_blank(right):
        raise UnknownError("a blank is ordered. Ask first whether it is there, with == blank or != blank.")
    one, other = as_quantity(left), as_quantity(right)
    if (kind := value_kind(one)) and kind == value_kind(other):
        refuse_two_units([left, right])
        return order(one, other)
    if isinstance(one, str) and isinstance(other, str):
        return _order_texts(one, other)
    raise UnknownError(f"{described(left)} cannot be ordered against {described(right)}. Make them alike.")


def _order_texts(left: str, right: str) -> int:
    """Two that are dates with several readings, as `03/04/2026` is, are ordered by each reading."""
    dates = [(reading.moment(left.strip()), reading.moment(right.strip())) for reading in _DATE_READINGS]
    pairs = [(one, other) for one, other in dates if one and other] or [(fold_text(left), fold_text(right))]
    if len(sides := {(one > other) - (one < other) for one, other in pairs}) > 1:
        raise UnknownError(f"{left!r} may be before or after {right!r}. Write dates as in 2026-01-31.")
    return sides.pop()


def refuse_two_units(values: Iterable[Value]) -> None:
    """Text such as `5 kg` is its number, which says nothing beside that of `300 g`."""
    amounts = (ANY.amount(value) for value in values if isinstance(value, str))
    if len(units := sorted({amount[1] for amount in amounts if amount} - {""})) > 1:
        raise UnknownError(f"amounts in {units[0]} and in {units[1]} are mixed. Write them in one unit.")


def _accepts(loose: Loose, value: Value) -> bool:
    kind, operands = loose.kind, loose.operands
    if isinstance(value, Loose):
        raise UnknownError(f"{described(loose)} is compared with {described(value)}. Make one side a value.")
    if kind == "anything":
        return True
    if kind == "filled":
        return not is_blank(value)
    if kind == "one_of":
        return any_holds(lambda option: equal(value, option), operands)
    if kind == "including":
        listed = value if isinstance(value, list) else [value]
        return all_hold(lambda part: any_holds(partial(equal, part), listed), operands)
    if kind == "exactly":
        return not is_blank(value) and to_text(value).strip() == to_text(operands[0]).strip()
    if kind == "at_least":
        return order(value, operands[0]) >= 0
    if kind == "at_most":
        return order(value, operands[0]) <= 0
    if kind == "about":
        return order(value, operands[1]) >= 0 and order(value, operands[2]) <= 0
    if kind == "all_of":
        return all_hold(lambda part: equal(value, part), operands)
    return has_wording("" if value is None else to_text(value), loose, fits)


def fits(value: Value, wanted: Value) -> bool:
    """As `equal`, for what is asked of an agent: a value that cannot be compared is not the one wanted."""
    try:
        return equal(value, wanted)
    except UnknownError:
        return False
