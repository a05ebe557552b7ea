"""One SQLite database in memory for all of a bundle's tables, tasks and episodes.

Each stored record has an owner: the bundle (0), a task, or an episode. A record hides those of earlier
owners at the same position, and may say that the row is gone. A view of the table's own name shows the
records of the current owners, so an episode costs only the rows that it changed, and switching is free.
"""

import re
import secrets
import sqlite3
import threading
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache, cached_property, partial
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.files.words import phrases, spaced
from sop_bundles.tables import sql_text
from sop_bundles.tables.columns import Column, Page, Row, Schema
from sop_bundles.tables.sql_clock import remove_clock
from sop_bundles.tables.sql_sums import add_decimal_sum
from sop_bundles.tables.sql_values import collation, fold_all_letters, in_sql
from sop_bundles.tables.statements import Statement, check_statement, run_statement
from sop_mcp.notation import ANY, digits_of

MAX_QUERY_WORDS = 32

_LONGEST_VALUE = 16 * 2**20
_POSITIONS = 2**32
_AFFINITY = {"number": "NUMERIC", "integer": "NUMERIC", "boolean": "NUMERIC"}

Owners = tuple[int, int]
"""A task's number and an episode's."""
Record = tuple[Any, ...]
"""Whether the row is gone, and then its cells as SQLite holds them."""


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class _Stored:
    """The names and statements of one table.

    Columns are stored as c0, c1 and so on, as they are shown. Beside one that spells amounts, dates, times or
    yes and no is its value, as v0 and so on, which is what the view has.
    """

    def __init__(self, schema: Schema, name: str, suffix: str) -> None:
        self.schema, self.name, self.words = schema, name, f"{name}_words"
        self.cell = {column: f"c{number}" for number, column in enumerate(schema.columns)}
        self.cells = ", ".join(self.cell.values())
        self.value = dict(self.cell)
        self.form = dict(self.cell)
        """By column, the expression by which equal cells are found."""
        self.searched: list[str] = []
        self.unindexed: dict[int, set[int]] = {}
        """By episode, the records whose words are not indexed yet. Few episodes search what they wrote."""
        self.indexes: set[tuple[str, ...]] = set()
        task, episode = f"task_{suffix}()", f"episode_{suffix}()"
        unhidden = f"NOT EXISTS (SELECT 1 FROM {name} WHERE id = {{}} * {_POSITIONS} + r.id % {_POSITIONS})"
        self.owned = f"r.owner IN (0, {task}, {episode})"
        self.visible = (
            f"{self.owned} AND NOT r.gone AND (r.owner = {episode} OR {unhidden.format(episode)}) "
            f"AND (r.owner OR NOT {task} OR {unhidden.format(task)})"
        )
        self.insert = f"INSERT INTO {name} VALUES (?, ?, ?{', ?' * len(self.cell)})"

    @cached_property
    def has_key(self) -> str:
        return " AND ".join(f"{self.form[column]} = ?" for column in self.schema.keys)


class Database:
    """Every method but the constructor and `statement` is called within `using`."""

    def __init__(self, schemas: Collection[Schema]) -> None:
        self.lock = threading.RLock()
        self._db, plain = self._connect(), self._connect()
        remove_clock(self._db, plain)
        if not all(column.is_ascii for schema in schemas for column in schema.columns.values()):
            fold_all_letters(self._db, plain)
        add_decimal_sum(self._db)
        self._db.execute("PRAGMA temp_store = FILE")
        self._db.execute("PRAGMA automatic_index = OFF")  # it would index a whole table for each statement
        # No statement can spell these names, so the views are the only way in.
        self._suffix = suffix = secrets.token_hex(8)
        self._owners = owners = [0, 0]
        self._db.create_function(f"task_{suffix}", 0, lambda: owners[0], deterministic=True)
        self._db.create_function(f"episode_{suffix}", 0, lambda: owners[1], deterministic=True)
        self._tables = {one.name: _Stored(one, f"t{n}_{suffix}", suffix) for n, one in enumerate(schemas)}
        self._statements: dict[str, tuple[Statement, list[str]]] = {}
        """Each with the declared types of its result's columns."""
        self._shown: dict[str, tuple[_Stored, str]] = {}
        """By the declared type of a column of values, which is its own: its table and its name."""
        for table in self._tables.values():
            cells = ", ".join(self._definition(table, column) for column in table.schema.columns.values())
            self._db.executescript(
                f"CREATE TABLE {table.name} (id INTEGER PRIMARY KEY, owner INTEGER, gone INTEGER, {cells});"
                f"CREATE INDEX {table.name}_owner ON {table.name} (owner);"
            )
        self._make_views()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        weakref.finalize(self, db.close)
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        return db

    def _make_views(self, ending: str = "") -> None:
        for name, table in self._tables.items():
            named = ", ".join(f"{cell} AS {_quoted(column)}" for column, cell in table.value.items())
            rows = f"SELECT {named} FROM {table.name} AS r WHERE {table.visible} {ending}"
            self._db.execute(f"DROP VIEW IF EXISTS {_quoted(name)}")
            self._db.execute(f"CREATE VIEW {_quoted(name)} AS {rows}")

    def _definition(self, table: _Stored, column: Column) -> str:
        cell = table.cell[column.name]
        name = f"{table.name}_{cell}"
        if column.folded:
            self._db.create_function(f"form_{name}", 1, column.form, deterministic=True)
            self._db.create_collation(name, collation(column))
            table.form[column.name] = f"form_{name}({cell})"
        if notation := column.sql_notation:
            self._db.create_function(f"value_{name}", 1, partial(in_sql, notation), deterministic=True)
            kind = f"{'NUMERIC' if notation.kind in ('number', 'any') else 'TEXT'}_{len(self._shown)}"
            self._shown[kind] = table, column.name
            value = table.value[column.name] = f"v{cell[1:]}"
            return f"{cell}, {value} {kind} COLLATE {name} AS (value_{name}({cell})) STORED"
        if column.nested or column.type in _AFFINITY:
            return f"{cell} {'TEXT' if column.nested else _AFFINITY[column.type]}"
        return f"{cell} TEXT COLLATE {name if column.folded and not column.is_ascii else 'NOCASE'}"

    def using(self, owners: Owners) -> "Database":
        """For a `with` block, in which the views show these owners' records to this thread alone."""
        self.lock.acquire()
        self._owners[:] = owners
        return self

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def add(self, name: str, owner: int, rows: Iterable[tuple[int, Sequence[Any]]]) -> None:
        """Store all of an owner's rows, each at its position."""
        table, start = self._tables[name], owner * _POSITIONS
        self._db.execute("BEGIN")
        with self._db:
            self._db.executemany(table.insert, ((start + at, owner, 0, *row) for at, row in rows))
            self._index_words(table, start, start + _POSITIONS - 1)

    def shared_cells(self, name: str, column: str) -> list[Any]:
        """A column of the rows that every task has."""
        table = self._tables[name]
        with self.lock:
            found = self._db.execute(f"SELECT {table.cell[column]} FROM {table.name} WHERE id < {_POSITIONS}")
            return [cell for (cell,) in found]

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
            table.unindexed.setdefault(owner, set()).add(at)
        return previous

    def forget(self, owner: int, names: Iterable[str]) -> None:
        for name in names:
            self._tables[name].unindexed.pop(owner, None)
            self._remove(self._tables[name], owner * _POSITIONS, (owner + 1) * _POSITIONS - 1)

    def _remove(self, table: _Stored, first: int, last: int) -> None:
        for name in (table.name, table.words) if table.searched else (table.name,):
            self._db.execute(f"DELETE FROM {name} WHERE rowid BETWEEN ? AND ?", (first, last))

    def index(self, name: str, columns: Iterable[str]) -> None:
        """For finding rows by these columns."""
        table = self._tables[name]
        self._index(table, tuple(sorted(table.form[column] for column in columns)))

    def _index(self, table: _Stored, cells: tuple[str, ...]) -> None:
        if cells and cells not in table.indexes:
            table.indexes.add(cells)
            index = f"{table.name}_{len(table.indexes)}"
            self._db.execute(f"CREATE INDEX {index} ON {table.name} ({', '.join(cells)}, owner)")

    def make_searchable(self, name: str, columns: Sequence[str]) -> None:
        """Once for a table, with every column that will be searched."""
        table = self._tables[name]
        table.searched = list(columns)
        cells = ", ".join(table.cell[column] for column in columns)
        self._db.execute(f"CREATE VIRTUAL TABLE {table.words} USING fts5({cells}, tokenize = ascii)")
        self._db.execute("BEGIN")
        with self._db:
            self._index_words(table, 0, 2**63 - 1)

    def _index_words(self, table: _Stored, first: int, last: int) -> None:
        if table.searched:
            cells = ", ".join(table.cell[column] for column in table.searched)
            query = f"SELECT id, {cells} FROM {table.name} WHERE id BETWEEN ? AND ?"
            columns = [table.schema.columns[column] for column in table.searched]
            rows = (
                (at, *map(_searched, columns, row)) for at, *row in self._db.execute(query, (first, last))
            )
            marks = ", ?" * len(table.searched)
            self._db.executemany(f"INSERT INTO {table.words} (rowid, {cells}) VALUES (?{marks})", rows)

    def find(self, name: str, key: Sequence[Any]) -> tuple[int, Row] | None:
        """The position and cells of the row whose key has these cells."""
        table = self._tables[name]
        where = f"{table.has_key} AND {table.visible}"
        query = f"SELECT id % {_POSITIONS}, {table.cells} FROM {table.name} AS r WHERE {where}"
        found = self._db.execute(query, table.schema.key_form(key)).fetchone()
        return None if found is None else (found[0], table.schema.row(found[1:]))

    def ever_held(self, name: str, key: Sequence[Any]) -> bool:
        table = self._tables[name]
        query = f"SELECT 1 FROM {table.name} AS r WHERE {table.has_key} AND {table.owned}"
        return bool(self._db.execute(query, table.schema.key_form(key)).fetchone())

    def select(self, name: str, among: Mapping[str, Sequence[Any]], part: range) -> Page:
        """Some of the rows that have one of these values in each column, and the number of all that do."""
        table, where, values = self._tables[name], "", []
        self.index(name, among)
        for column_name, cells in among.items():
            column = table.schema.columns[column_name]
            test = "IS ?" if len(cells) == 1 else f"IN ({', '.join('?' * len(cells))})"
            where += f"{table.form[column_name]} {test} AND "
            values += [column.form(column.stored(cell)) for cell in cells]
        return self._page(table, f"{table.name} AS r WHERE {where}", values, part)

    def search(self, name: str, columns: Sequence[str] | None, query: str, part: range) -> Page:
        """As `select`, for the rows that have all the words of `query` in these columns."""
        table, wanted = self._tables[name], set(phrases(query))
        if not table.searched:
            raise ToolError(f"{name} cannot be searched, since no search tool is declared on it.")
        if not 0 < len(wanted) <= MAX_QUERY_WORDS:
            raise ToolError(f"query must have 1 to {MAX_QUERY_WORDS} words.")
        for at in table.unindexed.pop(self._owners[1], ()):
            self._index_words(table, at, at)
        cells = " ".join(table.cell[column] for column in columns or table.searched)
        terms = [query] if ANY.value(query) else dict.fromkeys(filter(phrases, query.split()))
        match = f"{{{cells}}}: ({' AND '.join(map(_term, terms))})"
        joined = f"{table.words} AS w CROSS JOIN {table.name} AS r ON r.id = w.rowid"
        source = f"{joined} WHERE {table.words} MATCH ? AND "
        return self._page(table, source, [match], part)

    def _page(self, table: _Stored, source: str, values: list[Any], part: range) -> Page:
        source += table.visible
        cells = ", ".join(f"r.{cell}" for cell in table.cell.values())
        query = f"SELECT {cells} FROM {source} ORDER BY r.id % {_POSITIONS} LIMIT ? OFFSET ?"
        rows = [table.schema.row(row) for row in self._db.execute(query, (*values, len(part), part.start))]
        if len(rows) < len(part) and (rows or not part.start):
            return rows, part.start + len(rows)
        return rows, self._db.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0]

    def statement(self, text: str) -> Statement:
        """Check that a statement only reads these tables, or raise ToolError."""
        with self.lock:
            if text not in self._statements:
                if len(self._statements) >= 1000:
                    self._statements.clear()
                self._statements[text] = self._prepare(text)
            return self._statements[text][0]

    def _prepare(self, text: str) -> tuple[Statement, list[str]]:
        schemas = {name: one.schema for one in self._tables.values() for name in (one.name, one.schema.name)}
        statement = check_statement(self._db, text, schemas)
        tables = [self._tables[name] for name in sorted(statement.tables)]
        for table in tables:
            for column in (column for column in table.value if sql_text.is_compared(column, text)):
                self._index(table, (table.value[column],))
        if all(table.value == table.cell for table in tables):
            return statement, []
        view = f"result_{self._suffix}"
        self._db.execute(f"CREATE VIEW {view} AS {sql_text.for_checking(text)}")
        kinds = [column[2] for column in self._db.execute(f"PRAGMA table_info({view})")]
        self._db.execute(f"DROP VIEW {view}")
        return statement, kinds

    def run(self, text: str, values: Mapping[str, Any], part: range) -> Page:
        """As `select`, for a statement's rows. A column that is merely selected is given as it is shown."""
        run = partial(run_statement, self._db, self.statement(text), values, part)
        try:
            rows, total = run()
        except ToolError as error:
            if error.__cause__ is None:
                raise
            # SQLite may have failed on a hidden row, as it tests conditions in any order. It moves none
            # into a view with an OFFSET, which is slower: https://sqlite.org/optoverview.html#flattening
            self._make_views("LIMIT -1 OFFSET 0")
            try:
                rows, total = run()
            finally:
                self._make_views()
        as_shown = cache(self._as_shown)
        for row in rows:
            for name, kind in zip(row, self._statements[text][1], strict=False):
                if kind in self._shown and row[name] is not None:
                    row[name] = as_shown(kind, row[name])
        return rows, total

    def _as_shown(self, kind: str, value: Any) -> Any:
        table, column = self._shown[kind]
        self._index(table, (table.value[column],))
        where = f"{table.value[column]} = ?1 AND {table.visible}"
        query = f"SELECT {table.cell[column]} FROM {table.name} AS r WHERE {where} LIMIT 1"
        return (self._db.execute(query, (value,)).fetchone() or [value])[0]


def _searched(column: Column, cell: Any) -> str:
    """A cell's words and its value. An amount is found only whole, so its digits are no words."""
    if cell is None:
        return ""
    notation = column.notation or (ANY if column.type in ("number", "integer") else None)
    if notation and (amount := notation.amount(cell)):
        return f"{_amount_word(amount[0])} {spaced(re.sub('[0-9]', '', str(cell)))}"
    return spaced(f"{cell} {(notation and notation.value(cell)) or ''}")


def _amount_word(number: Decimal) -> str:
    """One word, which also holds the sign and the decimal mark."""
    return digits_of(number).replace("-", "minus").replace(".", "point")


def _term(term: str) -> str:
    """Words hold only letters and digits, so in quotes they cannot be read as FTS5's own syntax."""
    if value := ANY.value(term):
        words = _amount_word(amount[0]) if (amount := ANY.amount(term)) else spaced(value)
        return f'("{spaced(term)}" OR "{words}")'
    return " AND ".join(f'"{phrase}"' for phrase in phrases(term))
