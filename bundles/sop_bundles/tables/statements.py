"""Checks that an SQL statement only reads the tables, and runs it within bounds."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.files.problems import quote
from sop_bundles.tables import sql_clock, sql_text
from sop_bundles.tables.columns import Column, Page, Schema
from sop_bundles.tables.sql_division import TRUE_DIVISION, with_true_division
from sop_bundles.tables.sql_sums import IN_DECIMAL, with_decimal_sums
from sop_bundles.tables.sql_values import bound
from sop_mcp.notation import SEVERAL_UNITS
from sop_mcp.values import as_decimal

MAX_STEPS = 200_000_000
"""Of SQLite's virtual machine, for one statement. A count, unlike a clock, gives every machine one answer."""
MAX_SCRATCH = 512 * 2**20
"""Bytes of temporary files. SQLite sorts and groups in those, and keeps only a few MiB in memory."""
MAX_RESULT = 64 * 2**20

_STEPS_AT_A_TIME = 5000
_UNREPEATABLE = {"random", "randomblob", "changes", "total_changes", "last_insert_rowid", "load_extension"}


@dataclass(frozen=True)
class Statement:
    """A SELECT statement that has been checked."""

    text: str
    parameters: Mapping[str, Callable[[Any], Any]]
    """By name, what gives the value to bind."""
    tables: frozenset[str]


def check_statement(db: sqlite3.Connection, text: str, schemas: Mapping[str, Schema]) -> Statement:
    """Or ToolError. `schemas` has each table by its own name, and by the one under which it is stored."""
    if sql_clock.reads_clock(text):
        raise ToolError("The statement reads the clock. Take the date from a table or an argument.")
    if sql_clock.reads_time_zone(text):
        raise ToolError(
            "The statement reads the machine's time zone. Leave out 'localtime', or write such as '+9 hours'."
        )
    if not re.match(r"(\s|--[^\n]*|/\*.*?\*/)*+(select|with|values)\b", text, re.IGNORECASE | re.DOTALL):
        raise ToolError("The statement does more than read; it must be one SELECT.")
    tables = _tables_read(db, text, schemas)
    columns = [column for name in sorted(tables) for column in schemas[name].columns.values()]
    for column in (one for one in columns if one.notation and sql_text.is_worked_on(one.name, text)):
        if column.doubt or (column.stray and sql_text.is_ranked(column.name, text)):
            # The cell may be another task's, so only the cause, which is for the owner, quotes it.
            stray = f"{column.name} holds {quote(column.stray)}, which is neither more nor less."
            raise ToolError(
                f"{column.name} has a cell that SQL cannot compare, as TBD or 01/02/2026 is. Correct it."
            ) from ValueError(column.doubt or f"{stray} Correct the cell, or leave it blank.")
        if column.notation and column.notation.unit == SEVERAL_UNITS:
            raise ToolError(
                f"{column.name} has several units, so SQL can only select it. Give it a column each."
            )
    parameters = {name: _binder(name, text, columns) for name in sql_text.parameters(text)}
    text = with_true_division(text, [schemas[name] for name in tables])
    for name in _yes_or_no(columns):
        text = sql_text.with_number_for(name, text)
    return Statement(with_decimal_sums(text), parameters, tables)


def _yes_or_no(columns: Sequence[Column]) -> set[str]:
    """The names under which the tables hold nothing else."""
    others = (one for one in columns if one.stray or not one.notation or one.notation.kind != "boolean")
    return {one.name.lower() for one in columns} - {one.name.lower() for one in others}


def _binder(parameter: str, text: str, columns: Sequence[Column]) -> Callable[[Any], Any]:
    if sql_text.is_used_as_text(parameter, text):
        return lambda value: str(value) if type(value) in (int, float) else value
    compared = (column for column in columns if sql_text.is_compared_with(column.name, parameter, text))
    binder = partial(bound, next(compared, None))
    return partial(_time, parameter, binder) if sql_clock.is_used_as_time(parameter, text) else binder


def _time(parameter: str, binder: Callable[[Any], Any], value: Any) -> Any:
    if sql_clock.means_now(value):
        raise ToolError(f"{parameter} is {quote(value)}, but there is no clock here. Write YYYY-MM-DD.")
    return binder(value)


def _tables_read(db: sqlite3.Connection, text: str, schemas: Mapping[str, Schema]) -> frozenset[str]:
    read: set[str] = set()
    refused: list[str] = []

    def authorize(action: int, first: str | None, second: str | None, database: str | None, _: Any) -> int:
        if action == sqlite3.SQLITE_READ and first and first in schemas:
            read.add(schemas[first].name)
        elif action == sqlite3.SQLITE_READ:
            # With no database, it is one of the statement's own WITH tables.
            if first != "json_each" and (database or str(first).lower().startswith(("sqlite_", "pragma_"))):
                refused.append(f"reads {first}, which is not one of the tables")
        elif action == sqlite3.SQLITE_FUNCTION:
            if second in _UNREPEATABLE:
                refused.append(f"calls {second}(), whose result could not be repeated")
        elif action not in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE):
            refused.append("does more than read; it must be one SELECT")
        return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK

    db.execute("SELECT * FROM json_each('[]')")  # its first use writes its own declaration
    db.set_authorizer(authorize)
    try:
        db.execute(f"EXPLAIN {sql_text.for_checking(text)}").close()
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        cause = refused[0] if refused else f"is not valid: {str(error).rstrip('.')}"
        raise ToolError(f"The statement {cause}.") from None
    finally:
        db.set_authorizer(None)
    return frozenset(read)


class _Budget:
    """SQLite's progress handler, which stops the statement by giving true."""

    def __init__(self) -> None:
        self._steps = 0
        self._free: int | None = None
        self.exceeded = ""

    def __call__(self) -> bool:
        self._steps += _STEPS_AT_A_TIME
        free = shutil.disk_usage(_scratch_folder()).free
        self._free = max(self._free or 0, free)
        if self._steps > MAX_STEPS:
            self.exceeded = "ran too long"
        elif self._free - free > MAX_SCRATCH:
            self.exceeded = (
                f"needs more than the limit of {MAX_SCRATCH // 2**20} MiB to sort or group its rows"
            )
        return bool(self.exceeded)


@cache
def _scratch_folder() -> str:
    """The one that SQLite chooses: https://sqlite.org/tempfiles.html, section 5."""
    named = [os.environ.get("SQLITE_TMPDIR", ""), os.environ.get("TMPDIR", ""), "/var/tmp", "/usr/tmp"]
    return next((one for one in named if os.access(one, os.W_OK | os.X_OK)), None) or tempfile.gettempdir()


def run_statement(
    db: sqlite3.Connection, statement: Statement, values: Mapping[str, Any], part: range
) -> Page:
    binders = statement.parameters
    given = {name: binders[name](value) for name, value in values.items() if name in binders}
    rows, total, size, budget = [], 0, 0, _Budget()
    db.set_progress_handler(budget, _STEPS_AT_A_TIME)
    cursor = db.cursor()
    try:
        cursor.execute(statement.text, given)
        names = [_as_written(column[0]) for column in cursor.description]
        if len(set(names)) < len(names):
            raise ToolError("The statement gives two columns of one name. Rename one with AS.")
        for total, row in enumerate(cursor, 1):
            if total - 1 in part:
                size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
                if size > MAX_RESULT:
                    raise ToolError(f"The statement gives over {MAX_RESULT // 2**20} MiB. Ask it for less.")
                rows.append(dict(zip(names, map(_plain, row), strict=True)))
    except (sqlite3.Error, OverflowError) as error:
        if budget.exceeded:
            raise ToolError(f"The statement {budget.exceeded}, and was stopped. Ask it for less.") from None
        raise ToolError(f"The statement failed: {error}.") from error
    finally:
        cursor.close()
        db.set_progress_handler(None, 0)
    return rows, total


def _as_written(name: str) -> str:
    """A result's column that has no alias is named by its text, which was rewritten."""
    return name.replace(TRUE_DIVISION, "/").replace(IN_DECIMAL, "").replace(sql_text.AS_NUMBER, "")


def _plain(value: Any) -> Any:
    """An amount loses its binary rounding, and what JSON cannot hold becomes text."""
    if isinstance(value, float):
        return float(f"{as_decimal(value):.15g}") if abs(value) < 1e308 else str(value)
    return value.hex() if isinstance(value, bytes) else value
