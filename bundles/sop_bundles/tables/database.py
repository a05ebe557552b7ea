"""One SQLite database in memory for all of a bundle's tables, tasks and episodes.

Each stored record has an owner: the bundle (0), a task, or an episode. An episode's record hides the one
at the same position, and may say that the row is gone. A view of the table's own name shows the records
of the current owners, so an episode costs only the rows that it changed, and switching costs nothing.
"""

import re
import secrets
import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.tables.columns import Row, Schema

MAX_STEPS = 200_000_000
"""Of SQLite's virtual machine, for one statement. A count, unlike a clock, gives every machine one answer."""
MAX_QUERY_WORDS = 32

_STEPS_AT_A_TIME = 100_000
_LONGEST_VALUE = 16 * 2**20
_POSITIONS = 2**32
_AFFINITY = {"number": "NUMERIC", "integer": "NUMERIC", "boolean": "NUMERIC"}
_WORD = re.compile(r"[\u2e80-\u9fff\u0e00-\u0e7f]|[^\W_\u2e80-\u9fff\u0e00-\u0e7f]+")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"}
    | dict.fromkeys(map(chr, range(0x300, 0x370)))
)
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|:(\w+)""", re.DOTALL)
_UNREPEATABLE = {"random", "randomblob", "changes", "total_changes", "last_insert_rowid", "load_extension"}
_CLOCK = re.compile(
    r"'now'|\bcurrent_(date|time|timestamp)\b|\b(date|time|datetime)\s*\(\s*\)", re.IGNORECASE
)

Owners = tuple[int, int]
"""A task's number and an episode's."""
Record = tuple[Any, ...]
"""Whether the row is gone, and then its cells as SQLite holds them."""


def words(text: str) -> list[str]:
    """The words of a text, without case or accents."""
    plain = text if text.isascii() else unicodedata.normalize("NFKD", text)
    return _WORD.findall(plain.casefold().translate(_PLAIN_LETTERS))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Statement:
    """A SELECT statement that has been checked."""

    text: str
    parameters: tuple[str, ...]
    tables: frozenset[str]


class _Stored:
    """The names and statements of one table. Columns are stored as c0, c1 and so on."""

    def __init__(self, schema: Schema, name: str, suffix: str) -> None:
        self.schema, self.name, self.words = schema, name, f"{name}_words"
        self.cell = {column: f"c{number}" for number, column in enumerate(schema.columns)}
        self.cells = ", ".join(self.cell.values())
        self.searched: list[str] = []
        self.indexes: set[tuple[str, ...]] = set()
        episode = f"episode_{suffix}()"
        self.owned = f"r.owner IN (0, task_{suffix}(), {episode})"
        self.visible = (
            f"{self.owned} AND NOT r.gone AND (r.owner = {episode} OR NOT EXISTS "
            f"(SELECT 1 FROM {name} WHERE id = {episode} * {_POSITIONS} + r.id % {_POSITIONS}))"
        )
        self.insert = f"INSERT INTO {name} VALUES (?, ?, ?{', ?' * len(self.cell)})"


class Database:
    """Every method but the constructor and `statement` is called within `using`."""

    def __init__(self, schemas: Iterable[Schema]) -> None:
        self.lock = threading.RLock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        weakref.finalize(self, self._db.close)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        self._db.execute("PRAGMA temp_store = MEMORY")
        self._db.execute("PRAGMA automatic_index = OFF")  # it would index a whole table for each statement
        # No statement can spell these names, so the views are the only way in.
        self._suffix = suffix = secrets.token_hex(8)
        self._owners = owners = [0, 0]
        self._db.create_function(f"task_{suffix}", 0, lambda: owners[0], deterministic=True)
        self._db.create_function(f"episode_{suffix}", 0, lambda: owners[1], deterministic=True)
        self._tables = {one.name: _Stored(one, f"t{n}_{suffix}", suffix) for n, one in enumerate(schemas)}
        self._statements: dict[str, Statement] = {}
        for table in self._tables.values():
            columns = table.schema.columns.values()
            kinds = ("TEXT" if column.nested else _AFFINITY.get(column.type, "TEXT") for column in columns)
            cells = ", ".join(f"c{number} {kind}" for number, kind in enumerate(kinds))
            named = ", ".join(f"{cell} AS {_quoted(column)}" for column, cell in table.cell.items())
            self._db.executescript(
                f"CREATE TABLE {table.name} (id INTEGER PRIMARY KEY, owner INTEGER, gone INTEGER, {cells});"
                f"CREATE INDEX {table.name}_owner ON {table.name} (owner);"
                f"CREATE VIEW {_quoted(table.schema.name)} AS SELECT {named} FROM {table.name} AS r "
                f"WHERE {table.visible}"
            )

    def using(self, owners: Owners) -> "Database":
        """For a `with` block, in which the views show these owners' records to this thread alone."""
        self.lock.acquire()
        self._owners[:] = owners
        return self

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def add(self, name: str, owner: int, first: int, rows: Iterable[Sequence[Any]]) -> None:
        """Store rows at the positions from `first`."""
        table, start = self._tables[name], owner * _POSITIONS + first
        self._db.execute("BEGIN")
        with self._db:
            self._db.executemany(table.insert, ((at, owner, 0, *row) for at, row in enumerate(rows, start)))
            self._index_words(table, start, (owner + 1) * _POSITIONS - 1)

    def put(self, name: str, position: int, record: Record | None) -> Record | None:
        """Set or remove the episode's own record at a position, and give the one that it had."""
        table, owner = self._tables[name], self._owners[1]
        at = owner * _POSITIONS + position
        query = f"SELECT gone, {table.cells} FROM {table.name} WHERE id = ?"
        previous: Record | None = self._db.execute(query, (at,)).fetchone()
        if previous is not None:
            self._remove(table, at, at)
        if record is not None:
            self._db.execute(table.insert, (at, owner, *record))
            self._index_words(table, at, at)
        return previous

    def forget(self, owner: int, names: Iterable[str]) -> None:
        for name in names:
            self._remove(self._tables[name], owner * _POSITIONS, (owner + 1) * _POSITIONS - 1)

    def _remove(self, table: _Stored, first: int, last: int) -> None:
        for name in (table.name, table.words) if table.searched else (table.name,):
            self._db.execute(f"DELETE FROM {name} WHERE rowid BETWEEN ? AND ?", (first, last))

    def index(self, name: str, columns: Iterable[str]) -> None:
        table = self._tables[name]
        cells = tuple(sorted(table.cell[column] for column in columns))
        if cells and cells not in table.indexes:
            table.indexes.add(cells)
            index = f"{table.name}_{len(table.indexes)}"
            self._db.execute(f"CREATE INDEX {index} ON {table.name} ({', '.join(cells)}, owner)")

    def make_searchable(self, name: str, columns: Sequence[str]) -> None:
        """Once for a table, with every column that will be searched."""
        table = self._tables[name]
        table.searched = list(columns)
        cells = ", ".join(table.cell[column] for column in columns)
        self._db.execute(
            f"CREATE VIRTUAL TABLE {table.words} USING fts5({cells}, tokenize = ascii, detail = column)"
        )
        self._db.execute("BEGIN")
        with self._db:
            self._index_words(table, 0, 2**63 - 1)

    def _index_words(self, table: _Stored, first: int, last: int) -> None:
        if table.searched:
            cells = ", ".join(table.cell[column] for column in table.searched)
            query = f"SELECT id, {cells} FROM {table.name} WHERE id BETWEEN ? AND ?"
            rows = (
                (at, *("" if cell is None else " ".join(words(str(cell))) for cell in row))
                for at, *row in self._db.execute(query, (first, last))
            )
            marks = ", ?" * len(table.searched)
            self._db.executemany(f"INSERT INTO {table.words} (rowid, {cells}) VALUES (?{marks})", rows)

    def find(self, name: str, key: Any) -> tuple[int, Row] | None:
        """The position and cells of the row with this key."""
        table = self._tables[name]
        where = f"{table.cell[table.schema.key or '']} = ? AND {table.visible}"
        query = f"SELECT id % {_POSITIONS}, {table.cells} FROM {table.name} AS r WHERE {where}"
        found = self._db.execute(query, (key,)).fetchone()
        return None if found is None else (found[0], table.schema.row(found[1:]))

    def ever_held(self, name: str, key: Any) -> bool:
        table = self._tables[name]
        where = f"{table.cell[table.schema.key or '']} = ? AND {table.owned}"
        return bool(self._db.execute(f"SELECT 1 FROM {table.name} AS r WHERE {where}", (key,)).fetchone())

    def select(self, name: str, equal: Mapping[str, Any], skip: int, most: int) -> tuple[list[Row], int]:
        """Some of the rows that have these values, and the number of all that do."""
        table = self._tables[name]
        self.index(name, equal)
        where = "".join(f"{table.cell[column]} IS ? AND " for column in equal)
        values = [table.schema.columns[column].stored(value) for column, value in equal.items()]
        return self._page(table, f"{table.name} AS r WHERE {where}", values, skip, most)

    def search(
        self, name: str, columns: Sequence[str] | None, query: str, skip: int, most: int
    ) -> tuple[list[Row], int]:
        """As `select`, for the rows that have all the words of `query` in these columns."""
        table, wanted = self._tables[name], list(dict.fromkeys(words(query)))
        if not table.searched:
            raise ToolError(f"{name} cannot be searched, since no search tool is declared on it.")
        if not 0 < len(wanted) <= MAX_QUERY_WORDS:
            raise ToolError(f"query must have 1 to {MAX_QUERY_WORDS} words.")
        cells = " ".join(table.cell[column] for column in columns or table.searched)
        # Words hold only letters and digits, so in quotes they cannot be read as FTS5's own syntax.
        match = " AND ".join(f'{{{cells}}}: "{word}"' for word in wanted)
        joined = f"{table.words} AS w CROSS JOIN {table.name} AS r ON r.id = w.rowid"
        source = f"{joined} WHERE {table.words} MATCH ? AND "
        return self._page(table, source, [match], skip, most)

    def _page(
        self, table: _Stored, source: str, values: list[Any], skip: int, most: int
    ) -> tuple[list[Row], int]:
        source += table.visible
        cells = ", ".join(f"r.{cell}" for cell in table.cell.values())
        query = f"SELECT {cells} FROM {source} ORDER BY r.id % {_POSITIONS} LIMIT ? OFFSET ?"
        rows = [table.schema.row(row) for row in self._db.execute(query, (*values, most, skip))]
        if len(rows) < most and (rows or not skip):
            return rows, skip + len(rows)
        return rows, self._db.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0]

    def statement(self, text: str) -> Statement:
        """Check that a statement only reads these tables, or raise ToolError."""
        with self.lock:
            if text not in self._statements:
                if len(self._statements) >= 1000:
                    self._statements.clear()
                self._statements[text] = self._check(text)
            return self._statements[text]

    def _check(self, text: str) -> Statement:
        parameters = tuple(dict.fromkeys(filter(None, _PARAMETER.findall(text))))
        read: set[str] = set()
        refused: list[str] = []
        names = {table.name: name for name, table in self._tables.items()} | {n: n for n in self._tables}

        def authorize(
            action: int, first: str | None, second: str | None, database: str | None, _: Any
        ) -> int:
            if action == sqlite3.SQLITE_READ and first in names:
                read.add(names[first])
            elif action == sqlite3.SQLITE_READ:
                # With no database, it is one of the statement's own WITH tables.
                if first != "json_each" and (
                    database or str(first).lower().startswith(("sqlite_", "pragma_"))
                ):
                    refused.append(f"reads {first}, which is not one of the tables")
            elif action == sqlite3.SQLITE_FUNCTION:
                if second in _UNREPEATABLE:
                    refused.append(f"calls {second}(), whose result could not be repeated")
            elif action not in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE):
                refused.append("does more than read; it must be one SELECT")
            return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK

        if _CLOCK.search(text):
            raise ToolError("The statement reads the clock. Take the date from a table or an argument.")
        if not re.match(r"(\s|--[^\n]*|/\*.*?\*/)*+(select|with|values)\b", text, re.IGNORECASE | re.DOTALL):
            raise ToolError("The statement does more than read; it must be one SELECT.")
        self._db.execute("SELECT * FROM json_each('[]')")  # its first use writes its own declaration
        self._db.set_authorizer(authorize)
        try:
            self._db.execute(f"EXPLAIN {_PARAMETER.sub(_as_name, text)}", dict.fromkeys(parameters)).close()
        except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
            cause = refused[0] if refused else f"is not valid: {str(error).rstrip('.')}"
            raise ToolError(f"The statement {cause}.") from None
        finally:
            self._db.set_authorizer(None)
        for name in sorted(read):
            for column in (column for column in self._tables[name].cell if _is_compared(column, text)):
                self.index(name, [column])
        return Statement(text, parameters, frozenset(read))

    def run(
        self, statement: Statement, values: Mapping[str, Any], skip: int, most: int
    ) -> tuple[list[Row], int]:
        """As `select`, for a statement's rows."""
        budget = iter(range(MAX_STEPS // _STEPS_AT_A_TIME, 0, -1))
        self._db.set_progress_handler(lambda: next(budget, None) is None, _STEPS_AT_A_TIME)
        rows, total = [], 0
        try:
            cursor = self._db.execute(statement.text, dict(values))
            names = [column[0] for column in cursor.description]
            if len(set(names)) < len(names):
                cursor.close()
                raise ToolError("The statement gives two columns of one name. Rename one with AS.")
            for total, row in enumerate(cursor, 1):
                if skip < total <= skip + most:
                    rows.append(dict(zip(names, map(_plain, row), strict=True)))
        except (sqlite3.Error, OverflowError) as error:
            if next(budget, None) is None:
                raise ToolError("The statement ran too long, and was stopped. Ask it for less.") from None
            raise ToolError(f"The statement failed: {error}.") from None
        finally:
            self._db.set_progress_handler(None, 0)
        return rows, total


def _as_name(token: re.Match[str]) -> str:
    """SQLite takes a misspelt column in double quotes for a string, but not one in backticks."""
    return f"`{token[0][1:-1]}`" if token[0].startswith('"') and "`" not in token[0] else token[0]


def _is_compared(column: str, text: str) -> bool:
    """A guess at which columns deserve an index. It can cost only time."""
    name = rf"(?<![\w:]){re.escape(column)}\b"
    before, after = (
        r"(?:[=<>]|\busing\s*\([^)]*?)\s*(?:\w+\.)?[\"`\[]?",
        r"[\"`\]]?\s*(?:[=<>]|in\b|between\b)",
    )
    return bool(re.search(f"{before}{name}|{name}{after}", text, re.IGNORECASE))


def _plain(value: Any) -> Any:
    """A sum of prices loses its binary rounding, and what JSON cannot hold becomes text."""
    if isinstance(value, float):
        return float(f"{value:.15g}") if abs(value) < 1e308 else str(value)
    return value.hex() if isinstance(value, bytes) else value
