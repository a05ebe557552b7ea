"""The functions of the language, but for `any` and `all`, which do not work out all their items."""

import datetime
import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Loose, Number, Record, Table, Value, described
from sop_mcp.rules.budget import Budget
from sop_mcp.rules.comparing import as_value, order, refuse_two_units
from sop_mcp.rules.operators import bounded, calculate, items, whole

_ANY_NUMBER = 1000
_MOST_PLACES = 100
_MOST_MENTIONED = 1000
_SATURDAY = 5


class Function(NamedTuple):
    run: Callable[..., Value]
    """It takes the budget first."""
    fewest: int
    most: int
    usage: str
    keywords: tuple[str, ...] = ()


def _number(value: Value, function: str) -> Number:
    value = as_value(value)
    if not isinstance(value, int | Fraction):
        raise UnknownError(f"{function} is given {described(value)}. Give it a number.")
    return value


def _sum(budget: Budget, values: Value) -> Value:
    refuse_two_units(items(values))
    total: Value = 0
    for value in items(values):
        total = calculate("+", total, value, budget)
    return total


def _extreme(direction: int, budget: Budget, *given: Value, **keywords: Value) -> Value:
    values = list(items(given[0]) if len(given) == 1 else given)
    if not values:
        if "default" in keywords:
            return keywords["default"]
        raise UnknownError("min or max is given no items. Give it a default, as in max(..., default=0).")
    best = values[0]
    for value in values:
        if order(value, best) * direction > 0:
            best = value
    return best


def _len(budget: Budget, value: Value) -> int:
    if isinstance(value, list | str):
        return len(value)
    if isinstance(value, Record):
        return len(value.cells)
    if isinstance(value, Table):
        return value.count()
    raise UnknownError(f"len is given {described(value)}. Give it a list or a text.")


def _round(budget: Budget, value: Value, places: Value = 0) -> Number:
    """Halves go away from 0, as in a spreadsheet."""
    given, digits = _number(value, "round"), whole(places, "the number of places")
    if abs(digits) > _MOST_PLACES:
        raise UnknownError(f"round is given {digits} places. Give it at most {_MOST_PLACES}.")
    scale = Fraction(10) ** digits
    rounded = math.floor(abs(given * scale) + Fraction(1, 2)) / scale
    return bounded(rounded if given >= 0 else -rounded)


def _date(budget: Budget, *parts: Value) -> datetime.date:
    if len(parts) == 3:
        try:
            return datetime.date(*(whole(part, "a part of a date") for part in parts))
        except (ValueError, OverflowError):
            pass
    elif len(parts) == 1 and isinstance(day := as_value(parts[0]), datetime.date):
        return day.date() if isinstance(day, datetime.datetime) else day
    raise UnknownError(f'{", ".join(map(described, parts))} is no date. Write one as "2026-01-31".')


def _workday(budget: Budget, start: Value, days: Value, holidays: Value = None) -> datetime.date:
    day, left = _date(budget, start), whole(days, "the number of working days")
    listed = [] if holidays is None else holidays if isinstance(holidays, list) else [holidays]
    closed = {_date(budget, holiday) for holiday in listed}
    budget.spend(2 * abs(left))
    step = 1 if left > 0 else -1
    try:
        while left:
            day += datetime.timedelta(days=step)
            if day.weekday() < _SATURDAY and day not in closed:
                left -= step
    except OverflowError:
        raise UnknownError("a date falls outside the years 1 to 9999. Check the number of days.") from None
    return day


def _limit(kind: str, budget: Budget, value: Value) -> Loose:
    value = as_value(value)
    if not isinstance(value, int | Fraction | datetime.date | datetime.timedelta):
        raise UnknownError(f"{kind} is given {described(value)}. Give it a number, a date or a time.")
    return Loose(kind, (value,))


def _about(budget: Budget, value: Value, distance: Value) -> Loose:
    """A distance is in days from a date, and in minutes from a time or from a date with a time."""
    middle, distance = _limit("about", budget, value).operands[0], as_value(distance)
    if isinstance(distance, datetime.timedelta):
        distance = Fraction(round(distance.total_seconds()), 60)
        in_minutes = True
    else:
        in_minutes = isinstance(middle, datetime.datetime)
    reach = abs(Fraction(_number(distance, "about")))
    if in_minutes and isinstance(middle, datetime.date):
        reach /= 24 * 60
    ends = (calculate(sign, middle, bounded(reach), budget) for sign in "-+")
    return Loose("about", (middle, *ends))


def _listing(kind: str, budget: Budget, *given: Value) -> Loose:
    """A list among the things to mention stands for its items, and so does the only one of `one_of`."""
    if kind == "one_of" and len(given) > 1:
        return Loose(kind, given)
    loose = Loose(kind, tuple(item for one in given for item in (one if isinstance(one, list) else [one])))
    if kind in ("mentions", "together") and budget.weigh(loose) > _MOST_MENTIONED:
        raise UnknownError(f"{kind} is given more than a message could hold. Ask for less.")
    return loose


LOOSE_FUNCTIONS = {
    "blank": Function(lambda _: None, 0, 0, "blank()"),
    "filled": Function(lambda _: Loose("filled"), 0, 0, "filled()"),
    "anything": Function(lambda _: Loose("anything"), 0, 0, "anything()"),
    "one_of": Function(partial(_listing, "one_of"), 1, _ANY_NUMBER, "one_of(a, b)"),
    "about": Function(_about, 2, 2, "about(value, distance)"),
    "at_least": Function(partial(_limit, "at_least"), 1, 1, "at_least(value)"),
    "at_most": Function(partial(_limit, "at_most"), 1, 1, "at_most(value)"),
    "mentions": Function(partial(_listing, "mentions"), 1, _ANY_NUMBER, "mentions(a, b)"),
    "together": Function(partial(_listing, "together"), 1, _ANY_NUMBER, "together(a, b)"),
    "including": Function(partial(_listing, "including"), 1, _ANY_NUMBER, "including(a, b)"),
    "exactly": Function(lambda _, text: Loose("exactly", (text,)), 1, 1, 'exactly("text")'),
}
FUNCTIONS = LOOSE_FUNCTIONS | {
    "sum": Function(_sum, 1, 1, "sum(line.amount for line in lines)"),
    "min": Function(partial(_extreme, -1), 1, _ANY_NUMBER, "min(a, b) or min(list, default=0)", ("default",)),
    "max": Function(partial(_extreme, 1), 1, _ANY_NUMBER, "max(a, b) or max(list, default=0)", ("default",)),
    "len": Function(_len, 1, 1, "len(list)"),
    "abs": Function(lambda _, value: abs(_number(value, "abs")), 1, 1, "abs(number)"),
    "round": Function(_round, 1, 2, "round(number) or round(number, places)"),
    "floor": Function(lambda _, value: math.floor(_number(value, "floor")), 1, 1, "floor(number)"),
    "ceil": Function(lambda _, value: math.ceil(_number(value, "ceil")), 1, 1, "ceil(number)"),
    "date": Function(_date, 1, 3, 'date("2026-01-31") or date(year, month, day)'),
    "workday": Function(_workday, 2, 3, "workday(start, days) or workday(start, days, holidays)"),
}
