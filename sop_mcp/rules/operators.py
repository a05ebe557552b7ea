"""Arithmetic, indexes, `in` and the formats of f-strings."""

import ast
import datetime
import decimal
import operator
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Arguments, Loose, Number, Record, Table, Value, described, number, to_text
from sop_mcp.rules.budget import Budget
from sop_mcp.rules.comparing import (
    any_holds,
    as_moment,
    as_quantity,
    as_value,
    equal,
    is_blank,
    refuse_two_units,
    time_between,
    value_kind,
)
from sop_mcp.rules.names import find_name, suggestion
from sop_mcp.values import fold_text

ARITHMETIC: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
LARGEST = 10**100

_MOST_BITS = 1000
"""Of a fraction's denominator. Beyond that it is rounded to the digits of `_DIGITS`."""
_DIGITS = decimal.Context(prec=120, rounding=decimal.ROUND_HALF_UP, Emax=200, Emin=-100)
_TOO_LARGE = "a number has over 100 digits. Check the arithmetic."
_SECONDS_A_DAY = 86_400
_STEPS_OF_A_POWER = 200
_FORMAT = re.compile(r"(.?[<>=^])?[-+ ]?0?[0-9]{0,3}[,_]?(\.[0-9]{1,2})?[dfeg%s]?")
_DATE_FORMAT = re.compile(r"(%[aAbBdHIjmMpSyY]|[ -$&-~]){1,40}")


def bounded(value: Number) -> Number:
    if abs(value.numerator) // value.denominator >= LARGEST:
        raise UnknownError(_TOO_LARGE)
    if value.denominator.bit_length() > _MOST_BITS:
        return number(_as_decimal(value))
    return value.numerator if value.denominator == 1 else value


def _as_decimal(value: Number) -> Decimal:
    return _DIGITS.divide(Decimal(value.numerator), Decimal(value.denominator))


def _power(base: Number, exponent: Number) -> Number:
    bits = max(base.numerator.bit_length(), base.denominator.bit_length())
    if isinstance(exponent, int) and bits * abs(exponent) <= _MOST_BITS:
        return Fraction(base) ** exponent
    try:
        return number(_DIGITS.power(_as_decimal(base), _as_decimal(exponent)))
    except decimal.Overflow:
        raise UnknownError(_TOO_LARGE) from None
    except (decimal.InvalidOperation, OverflowError):
        raise UnknownError(f"{described(base)} has no power {described(exponent)}. Check both.") from None


_ON_NUMBERS: dict[str, Callable[[Any, Any], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _power,
}


def calculate(sign: str, left: Value, right: Value, budget: Budget) -> Value:
    if isinstance(left, int | Fraction) and isinstance(right, int | Fraction):
        if sign == "**":
            budget.spend(_STEPS_OF_A_POWER)
        try:
            return bounded(_ON_NUMBERS[sign](left, right))
        except ZeroDivisionError:
            raise UnknownError("it divides by 0. Ask first whether the divisor is 0.") from None
    if left is None or right is None:
        raise UnknownError(f"a blank is used with {sign}. Ask first whether it is there, with == blank.")
    one, other = as_quantity(left), as_quantity(right)
    if sign == "+" and isinstance(left, str) and isinstance(right, str):
        if isinstance(one, str) or isinstance(other, str):
            budget.spend(len(left) + len(right))
            return left + right
        if isinstance(one, int | Fraction) or isinstance(other, int | Fraction):
            raise UnknownError(
                f"{left!r} + {right!r} may add or join. Put 0 + before it, or use an f-string."
            )
    if one is not left or other is not right:
        if sign in ("+", "-"):
            refuse_two_units([left, right])
        return calculate(sign, one, other, budget)
    try:
        result = _on_sequences(sign, left, right, budget)
        result = _on_dates(sign, left, right) if result is None else result
    except OverflowError:
        raise UnknownError("a date falls outside the years 1 to 9999. Check the arithmetic.") from None
    if result is None:
        raise UnknownError(f"{described(left)} {sign} {described(right)} has no meaning. Check both sides.")
    return result


def _on_sequences(sign: str, left: Value, right: Value, budget: Budget) -> Value:
    if sign == "+" and isinstance(left, list) and isinstance(right, list):
        budget.spend(len(left) + len(right))
        return left + right
    if isinstance(left, int):
        left, right = right, left
    if sign == "*" and isinstance(left, str | list) and isinstance(right, int):
        budget.spend(max(1, len(left)) * max(0, right))
        return left * max(0, right)
    return None


def _on_dates(sign: str, left: Value, right: Value) -> Value:
    """A number is days beside a date, and minutes beside a time."""
    if sign not in ("+", "-"):
        return None
    if sign == "+" and (isinstance(left, int | Fraction) or isinstance(right, datetime.date)):
        left, right = right, left
    direction = 1 if sign == "+" else -1
    if isinstance(left, datetime.date):
        if isinstance(right, datetime.date) and sign == "-":
            return _seconds(time_between(right, left), _SECONDS_A_DAY)
        if isinstance(right, int):
            return left + datetime.timedelta(days=right * direction)
        if isinstance(right, Fraction):
            right = datetime.timedelta(seconds=round(right * _SECONDS_A_DAY))
        return as_moment(left) + right * direction if isinstance(right, datetime.timedelta) else None
    if isinstance(left, datetime.timedelta):
        if isinstance(right, datetime.timedelta):
            return left + right if sign == "+" else _seconds(left - right, 60)
        if isinstance(right, int | Fraction):
            return left + datetime.timedelta(seconds=round(right * 60) * direction)
    return None


def _seconds(span: datetime.timedelta, unit: int) -> Number:
    return bounded(Fraction(span // datetime.timedelta(microseconds=1), unit * 10**6))


def whole(value: Value, what: str) -> int:
    value = as_value(value)
    if not isinstance(value, int | Fraction) or value.denominator != 1:
        raise UnknownError(f"{what} is {described(value)}. Make it a whole number.")
    return value.numerator


def field(value: Value, name: str) -> Value:
    if not isinstance(value, Record):
        raise UnknownError(f"{described(value)} has no field {name}. Ask first whether it is there.")
    if (found := find_name(name, value.cells)) is not None:
        return value[found]
    if isinstance(value, Arguments):
        return None
    known = [one for one in value.cells if isinstance(one, str)]
    raise UnknownError(f"there is no field {name}.{suggestion(name, known[:50])}")


def _key(record: Record, key: Value, budget: Budget) -> list[Any]:
    """The record's key that equals this one, in a list that is empty if there is none."""
    if not isinstance(key, list | Loose) and key in record.cells:
        return [key]
    budget.spend(budget.weigh(list(record.cells)) * (1 + budget.weigh(key)))
    return [one for one in record.cells if equal(one, key)][:1]


def index(value: Value, key: Value, budget: Budget) -> Value:
    if isinstance(value, Record):
        if found := _key(value, key, budget):
            return value[found[0]]
        if isinstance(value, Arguments):
            return None
        raise UnknownError(f"there is no entry {described(key)}. Add it, or ask first with: in.")
    if isinstance(value, list | str):
        place = whole(key, "an index")
        if not -len(value) <= place < len(value):
            raise UnknownError(
                f"{described(value)} has no item {place}. Ask first how many it has, with len."
            )
        return value[place]
    if not isinstance(value, Table):
        raise UnknownError(f"{described(value)} has no entries. Only a table, list, dictionary or text has.")
    if (row := value.get(key)) is None:
        raise UnknownError(f"the table has no row {described(key)}. Add it, or ask first with: KEY in TABLE.")
    return row


def part(value: Value, limits: Iterable[Value], budget: Budget) -> Value:
    """A slice. A whole number is sliced as its digits, as the last four of a card's are."""
    start, stop, step = (None if one is None else whole(one, "an index") for one in limits)
    value = str(value) if type(value) is int else value
    if not isinstance(value, list | str) or step == 0:
        raise UnknownError(
            f"{described(value)} cannot be sliced so. Slice a list or a text, by a step not 0."
        )
    budget.spend(len(value))
    return value[start:stop:step]


def contains(container: Value, item: Value, budget: Budget) -> bool:
    if container is None:
        return False
    if isinstance(container, list):
        budget.spend(len(container) * budget.weigh(item))
        return any_holds(lambda one: equal(item, one), container)
    if isinstance(container, Record):
        return bool(_key(container, item, budget))
    if isinstance(container, str) and not isinstance(item, Loose | Record | list):
        if item is not None and fold_text(to_text(item)) in fold_text(container):
            return True
        return value_kind(as_quantity(item)) is not None and equal(container, Loose("mentions", (item,)))
    if isinstance(container, str) and isinstance(item, Loose):
        return equal(container, Loose("mentions", (item,)))
    if isinstance(container, Loose):
        return equal(item, container)
    if isinstance(container, Table):
        return container.get(item) is not None
    raise UnknownError(f"{described(item)} cannot be looked for in {described(container)}. Give a list.")


def items(value: Value) -> Iterable[Value]:
    if isinstance(value, list):
        return value
    if isinstance(value, Record):
        return list(value.cells)
    raise UnknownError(f'{described(value)} has no items. If it is a list, give its column the type "list".')


def formatted(value: Value, spec: str) -> str:
    if is_blank(value) and not isinstance(value, str):
        raise UnknownError("a blank is written into a text. Ask first whether it is there, with == blank.")
    if not spec:
        return to_text(value)
    if isinstance(day := as_value(value), datetime.date) and _DATE_FORMAT.fullmatch(spec):
        return format(day, spec)
    if _FORMAT.fullmatch(spec):
        try:
            if not isinstance(value, int | Fraction):
                return format(to_text(value), spec)
            with decimal.localcontext(_DIGITS):
                as_integer = isinstance(value, int) and spec[-1] not in "feg%"
                return format(value if as_integer else _as_decimal(value), spec)
        except ValueError:
            pass
    raise UnknownError(
        f"{described(value)} cannot have the format {spec[:40]!r}. Use one such as ,.2f or 03d."
    )
