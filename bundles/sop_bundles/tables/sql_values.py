"""The values that SQL works on: 84.5 for $84.50, ISO 8601 for a date, and 1 for Yes."""

import sqlite3
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.files.problems import quote
from sop_bundles.tables.columns import Column
from sop_mcp.notation import ANY, Notation, day_of
from sop_mcp.spellings import date_readings, fold_unit

_BOOLEAN = Notation(kind="boolean")


def in_sql(notation: Notation, cell: Any) -> Any:
    """A word such as N/A among values is NULL. Any other, or an amount in another unit, stays text."""
    amount = notation.amount(cell)
    if amount and (not notation.unit or amount[1] in ("", fold_unit(notation.unit))):
        whole = amount[0] == int(amount[0]) and abs(amount[0]) < 2**63
        return int(amount[0]) if whole else float(amount[0])
    if notation.form(cell) is None:
        return None
    if notation.kind == "boolean" and (truth := notation.truth(str(cell))) is not None:
        return int(truth)
    return cell if notation.truth(str(cell)) is not None else notation.value(cell) or cell


def bound(column: Column | None, value: Any) -> Any:
    """A parameter's value, as the column that it is compared with has its own; with none, as it is spelt."""
    if not isinstance(value, str):
        return value
    if column and column.sql_notation:
        notation = column.sql_notation
    elif column and column.type in ("text", "label"):
        return value
    else:
        notation = _BOOLEAN if column and column.type == "boolean" else ANY
    if date_readings(day_of(value)) and not notation.moment(value):
        raise ToolError(f"{quote(value)} could be two dates. Write YYYY-MM-DD.")
    return in_sql(notation, value)


def collation(column: Column) -> Callable[[str, str], int]:
    """Compares a column's texts by what equal cells share."""

    @lru_cache(maxsize=2**16)
    def key(text: str) -> str:
        return str(column.form(text) or "")

    return lambda one, other: (key(one) > key(other)) - (key(one) < key(other))


def own_result(plain: sqlite3.Connection, function: str, given: Sequence[Any]) -> Any:
    """What SQLite's own function gives, on a connection where it has not been replaced."""
    return plain.execute(f"SELECT {function}({', '.join('?' * len(given))})", given).fetchone()[0]


def fold_all_letters(db: sqlite3.Connection, plain: sqlite3.Connection) -> None:
    """SQLite's LIKE, lower and upper know the case of ASCII letters alone. `plain` does the rest."""

    def result(function: str, *arguments: Any) -> Any:
        fold = str.upper if function == "upper" else str.lower
        given = [fold(one) if isinstance(one, str) else one for one in arguments]
        return own_result(plain, function, given)

    for function, count in (("like", 2), ("like", 3), ("lower", 1), ("upper", 1)):
        db.create_function(function, count, partial(result, function), deterministic=True)
