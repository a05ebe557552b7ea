"""Keeps the machine's clock and time zone from SQL.

SQLite's date functions read the clock when given the word "now" or no time at all, and the zone when given
the modifier "localtime" or "utc".
"""

import re
import sqlite3
from functools import lru_cache, partial
from typing import Any

from sop_bundles.tables.sql_values import own_result

_TIMES = {
    **dict.fromkeys(("date", "time", "datetime", "julianday", "unixepoch"), slice(0, 1)),
    "strftime": slice(1, 2),
    "timediff": slice(0, 2),
}
"""By function, its arguments that are times: https://sqlite.org/lang_datefunc.html"""
_CALL = rf"\b(?:{'|'.join(_TIMES)})\s*\(\s*(?:'[^']*'\s*,\s*)?"
_CLOCK = re.compile(
    r"'now'|\bcurrent_(date|time|timestamp)\b|\b(date|time|datetime|julianday|unixepoch)\s*\(\s*\)"
    r"|\bstrftime\s*\(\s*'[^']*'\s*\)",
    re.IGNORECASE,
)
_NOW = re.compile(r"(now|subsec|subsecond)(\0|\Z)", re.IGNORECASE)
_ZONE = re.compile(r"(localtime|utc)(\0|\Z)", re.IGNORECASE)


def reads_clock(statement: str) -> bool:
    return bool(_CLOCK.search(statement))


def reads_time_zone(statement: str) -> bool:
    return "'localtime'" in statement.lower()


def is_used_as_time(parameter: str, statement: str) -> bool:
    return bool(re.search(rf"{_CALL}:{parameter}\s*[,)]", statement, re.IGNORECASE))


def means_now(value: Any) -> bool:
    return _spells(_NOW, value)


def _spells(word: re.Pattern[str], value: Any) -> bool:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return isinstance(text, str) and bool(word.match(text))


def remove_clock(db: sqlite3.Connection, plain: sqlite3.Connection) -> None:
    """Have the date functions of `db` give NULL for "now", and keep to UTC. `plain` works them out."""

    @lru_cache(maxsize=4096, typed=True)
    def result(function: str, *arguments: Any) -> Any:
        times = arguments[_TIMES[function]]
        if not times or any(map(means_now, times)):
            return None
        given = ["+0 seconds" if _spells(_ZONE, one) else one for one in arguments]
        return own_result(plain, function, given)

    for function, count in plain.execute("SELECT name, narg FROM pragma_function_list").fetchall():
        if function in _TIMES:
            db.create_function(function, max(count, -1), partial(result, function), deterministic=True)
