"""An episode's view of the tables: the shared rows, its task's rows, and the changes in its recorded calls.

The recorded calls are authoritative. What is kept here is a cache, which any process can rebuild from them.
"""

import itertools
import re
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sop_bundles.bundle import Attempt, ToolError
from sop_bundles.files.json_values import to_json
from sop_bundles.tables.columns import ANY_VALUE, Page, Row, Schema, schema_of
from sop_bundles.tables.database import Database, Record
from sop_mcp.changes import RowChange, RowId
from sop_mcp.records import Event, Task

MAX_WRITES_IN_CALL = 5000
MAX_ROWS_READ = 100_000
_CACHED_EPISODES = 2000
_CACHED_CHARACTERS = 128 * 2**20
"""Of the rows that those episodes have written."""
_CACHED_TASK_ROWS = 500_000
"""Tasks' own rows that are kept loaded."""

StoredRows = Mapping[str, Sequence[Sequence[Any]]]
"""By table, rows as SQLite holds them."""


@dataclass
class _Layer:
    """The rows that the bundle or a task brings."""

    owner: int
    counts: Counter[str]
    """Rows by table, with those of the layer below."""
    highest: dict[str, Any]
    """By table, the key that new ones follow."""
    size: int = 0


class TableState:
    """A bundle's tables. It is safe to use from several threads."""

    def __init__(
        self, schemas: Mapping[str, Schema], shared: StoredRows, task_rows: Callable[[Task], StoredRows]
    ) -> None:
        self.schemas = schemas
        self.database = Database(schemas.values())
        self._task_rows = task_rows
        self.characters = 0
        """Those of all cached episodes."""
        self._owners = itertools.count(1)
        self._episodes: OrderedDict[tuple[str, str], EpisodeTables] = OrderedDict()
        self._tasks: OrderedDict[str, _Layer] = OrderedDict()
        self._shared = self._layer(0, _Layer(0, Counter(), {}), shared)
        for schema in schemas.values():
            self.database.index(schema.name, schema.keys)

    def _layer(self, owner: int, below: _Layer, rows: StoredRows) -> _Layer:
        layer = _Layer(owner, below.counts.copy(), dict(below.highest))
        for name, stored in rows.items():
            schema, last = self.schemas[name], below.counts[name]
            positions: Sequence[int] = range(last + 1, last + len(stored) + 1)
            if schema.keys and last:  # a row stands where the shared one did, so that its place tells nothing
                with self.database.using((0, 0)) as database:
                    shared = [database.find(name, key) for key in schema.stored_keys(stored)]
                new = iter(positions)
                positions = [found[0] if found else next(new) for found in shared]
            self.database.add(name, owner, zip(positions, stored, strict=True))
            layer.counts[name] = max(last, max(positions, default=0))
            layer.size += len(stored)
            if stored and isinstance(schema.key, str):
                at = list(schema.columns).index(schema.key)
                keys = [row[at] for row in stored] + ([below.highest[name]] if name in below.highest else [])
                layer.highest[name] = max(keys, key=lambda k: (len(k) if isinstance(k, str) else 0, k))
        return layer

    @contextmanager
    def open(self, attempt: Attempt) -> Iterator["EpisodeTables"]:
        """The tables for one call. Its writes are undone at the next, unless the history then has them."""
        with self.database.lock:
            episode = self._episode(attempt)
            episode.begin_call(attempt)
            self._evict()
        try:
            yield episode
        finally:
            with self.database.lock:
                episode.in_use = False
                if self._episodes.get((attempt.id, attempt.task.hash)) is not episode:
                    episode.free()

    @contextmanager
    def scratch(self, task: Task, history: Sequence[Event] = ()) -> Iterator[Attempt]:
        """An episode of our own, which holds nothing after the block."""
        attempt = Attempt.fresh(task, history)
        try:
            yield attempt
        finally:
            with self.database.lock:
                self._drop((attempt.id, task.hash))

    def _drop(self, key: tuple[str, str]) -> None:
        if (episode := self._episodes.pop(key, None)) and not episode.in_use:
            episode.free()

    def _episode(self, attempt: Attempt) -> "EpisodeTables":
        key = (attempt.id, attempt.task.hash)
        if key in self._episodes and not self._episodes[key].can_follow(attempt.history):
            self._drop(key)
        task = self._task(attempt.task)
        if key not in self._episodes:
            self._episodes[key] = EpisodeTables(self, next(self._owners), task)
        self._episodes.move_to_end(key)
        return self._episodes[key]

    def _task(self, task: Task) -> _Layer:
        if task.hash not in self._tasks:
            if not (rows := self._task_rows(task)):
                return self._shared
            self._tasks[task.hash] = self._layer(next(self._owners), self._shared, rows)
        self._tasks.move_to_end(task.hash)
        return self._tasks[task.hash]

    def _evict(self) -> None:
        while len(self._episodes) > (1 if self.characters > _CACHED_CHARACTERS else _CACHED_EPISODES):
            self._drop(next(iter(self._episodes)))
        while len(self._tasks) > _CACHED_EPISODES // 10 or self._too_many_task_rows():
            task_hash, layer = next(iter(self._tasks.items()))
            keys = [key for key, episode in self._episodes.items() if episode.task is layer]
            if any(self._episodes[key].in_use for key in keys):
                return
            for key in keys:
                self._drop(key)
            self.database.forget(self._tasks.pop(task_hash).owner, self.schemas)

    def _too_many_task_rows(self) -> bool:
        return len(self._tasks) > 1 and sum(layer.size for layer in self._tasks.values()) > _CACHED_TASK_ROWS


class EpisodeTables:
    """One episode's tables; `sop_bundles.Tables` describes them. They serve one call at a time.

    While expected actions are planned, `planning` gives the numbers of new rows, and `*` fits any column.
    """

    def __init__(self, state: TableState, owner: int, task: _Layer) -> None:
        self._state: TableState = weakref.proxy(state)  # or a cycle would keep the database in memory
        self._owner, self.task = owner, task
        self.in_use = False
        self.writes = 0
        """How many row changes the episode has made."""
        self._planning: Callable[[], int] | None = None
        self._applied = 0
        """How many events have been applied, of which `_last` is the last."""
        self._last: Event | None = None
        self._characters = 0
        self._inserts: Counter[str] = Counter()
        self._touched: set[str] = set()
        self._pending: list[tuple[RowChange, int, Record | None]] = []
        """The latest call's changes, which may never be recorded, with the position and record to restore."""

    @property
    def changes(self) -> tuple[RowChange, ...]:
        """What this call has changed so far."""
        return tuple(change for change, _, _ in self._pending)

    def _database(self) -> Database:
        return self._state.database.using((self.task.owner, self._owner))

    def can_follow(self, history: Sequence[Event]) -> bool:
        """Whether they are free, and this history goes on from the one that they have seen."""
        last = history[self._applied - 1] if 0 < self._applied <= len(history) else None
        return not self.in_use and (last is self._last or last == self._last)

    def begin_call(self, attempt: Attempt) -> None:
        history, made = attempt.history, self.changes
        recorded = [change for event in history[self._applied :] for change in event.changes]
        if tuple(recorded[: len(made)]) != made:
            with self._database() as database:
                for change, position, record in reversed(self._pending):
                    database.put(change.table, position, record)
                    self._inserts[change.table] -= change.before is None
                    self.writes -= 1
            made = ()
        self.redo(recorded[len(made) :])
        self._pending.clear()
        self._applied, self._last = len(history), history[-1] if history else None
        self._planning, self.in_use = attempt.planning, True

    def free(self) -> None:
        self._state.characters -= self._characters
        self._state.database.forget(self._owner, self._touched)

    def redo(self, changes: Sequence[RowChange]) -> None:
        """Make changes that a call to these same tables gave."""
        with self._database() as database:
            for change in changes:
                self._apply(database, change)

    def _apply(self, database: Database, change: RowChange, position: int | None = None) -> None:
        name = change.table
        if change.before is None:
            self._inserts[name] += 1
            position = self.task.counts[name] + self._inserts[name]
        elif position is None:
            position = self._find(database, self._state.schemas[name], change.row)[0]
        cells = self._state.schemas[name].stored(change.after or change.before or {})
        self._touched.add(name)
        self.writes += 1
        size = sum(len(str(cell)) for cell in cells)
        self._characters += size
        self._state.characters += size
        replaced = database.put(name, position, (change.after is None, *cells))
        self._pending.append((change, position, replaced))

    def _write(self, database: Database, change: RowChange, position: int | None = None) -> Row:
        if len(self._pending) >= MAX_WRITES_IN_CALL:
            raise ToolError(f"One call may change at most {MAX_WRITES_IN_CALL:,} rows. Send fewer at a time.")
        if change.before != change.after:
            self._apply(database, change, position)
        return dict(to_json(change.after or change.before))  # a copy, so that code cannot alter the record

    def _schema(self, table: str) -> Schema:
        return schema_of(table, self._state.schemas)

    def _find(self, database: Database, schema: Schema, key: Any) -> tuple[int, Row]:
        found = database.find(schema.name, schema.key_cells(to_json(key)))
        if found is None:
            raise ToolError(not_found(schema, key))
        return found

    def _values(self, schema: Schema, values: Mapping[str, Any]) -> Row:
        if not isinstance(values, Mapping):
            raise ToolError(f"The values for {schema.name} must be a dict by column.")
        row = {}
        for name, value in to_json(values).items():
            column = schema.column(name)
            anything = self._planning and value == ANY_VALUE and name not in schema.keys
            row[name] = value if anything else column.read_written(value)
            if self._planning and not anything:
                column.check_clear(value)
        return row

    def get(self, table: str, key: Any, /) -> Row | None:
        value = self._schema(table).key_cells(to_json(key))
        with self._database() as database:
            found = database.find(table, value)
        return None if found is None else found[1]

    def page(self, table: str, equal: Mapping[str, Any], part: range) -> Page:
        schema = self._schema(table)
        values = {name: [schema.column(name).read(to_json(value))] for name, value in equal.items()}
        with self._database() as database:
            return database.select(table, values, part)

    def picked(self, table: str, among: Mapping[str, Sequence[Any]], most: int) -> list[Row]:
        """The first rows whose cells are among these, which are as the table holds them."""
        with self._database() as database:
            return database.select(table, among, range(most))[0] if all(among.values()) else []

    def rows_at_start(self, table: str) -> int:
        return self.task.counts[table]

    def search_page(self, table: str, columns: Sequence[str] | None, query: str, part: range) -> Page:
        with self._database() as database:
            return database.search(self._schema(table).name, columns, str(query), part)

    def sql_page(self, text: str, values: Mapping[str, Any], part: range) -> Page:
        with self._database() as database:
            return database.run(text, to_json(values), part)

    def rows(self, table: str, /, **equal: Any) -> list[Row]:
        return _all(self.page(table, equal, range(MAX_ROWS_READ)))

    def search(self, table: str, query: str, /) -> list[Row]:
        return _all(self.search_page(table, None, query, range(MAX_ROWS_READ)))

    def sql(self, statement: str, /, **parameters: Any) -> list[Row]:
        return _all(self.sql_page(statement, parameters, range(MAX_ROWS_READ)))

    def insert(self, table: str, values: Mapping[str, Any], /) -> Row:
        schema = self._schema(table)
        if self._planning and isinstance(values, Mapping):  # where any key is right, one is generated
            values = {name: one for name, one in values.items() if (name, one) != (schema.key, ANY_VALUE)}
        row = dict.fromkeys(schema.columns) | self._values(schema, values)
        given = [row[name] for name in schema.keys]
        with self._database() as database:
            if isinstance(schema.key, tuple) and None in given:
                raise ToolError(f"A row of {table} needs {' and '.join(schema.keys)}, which are its key.")
            if generated := not given or None in given:
                key = self._new_key(database, schema)
                row |= dict.fromkeys(schema.keys, key)
            else:
                key = schema.key_of(row)
                if database.find(table, given):
                    raise ToolError(f"{table} already has a row whose {schema.key_words(key)}.")
            return self._write(database, RowChange(table=table, row=key, after=row, generated=generated))

    def _new_key(self, database: Database, schema: Schema) -> RowId:
        """The next in the style of the highest key. It is never one that the episode has seen."""
        name, added = schema.name, self._inserts[schema.name]
        if not isinstance(schema.key, str):
            return self._planning() if self._planning else self.task.counts[name] + added + 1
        highest, is_text = self.task.highest.get(name, 0), schema.columns[schema.key].type == "text"
        style = re.fullmatch(r"(.*?)([0-9]{1,15})", highest) if isinstance(highest, str) else None
        prefix, digits = style.groups() if style else (f"{name}-", "0" if is_text else str(int(highest)))
        number = self._planning() if self._planning else int(digits) + added + 1
        keys = (f"{prefix}{n:0{len(digits)}}" if is_text else n for n in itertools.count(number))
        return next(key for key in keys if not database.ever_held(name, [key]))

    def update(self, table: str, key: Any, values: Mapping[str, Any], /) -> Row:
        schema = self._schema(table)
        cells = self._values(schema, values)
        with self._database() as database:
            position, before = self._find(database, schema, key)
            after = before | {name: cell for name, cell in cells.items() if values[name] != before[name]}
            for name in schema.keys:
                if schema.columns[name].form(after[name]) != schema.columns[name].form(before[name]):
                    raise ToolError(f"{name} is the key of {table}, and cannot be changed.")
                after[name] = before[name]
            change = RowChange(table=table, row=schema.key_of(before), before=before, after=after)
            return self._write(database, change, position)

    def delete(self, table: str, key: Any, /) -> Row:
        schema = self._schema(table)
        with self._database() as database:
            position, before = self._find(database, schema, key)
            change = RowChange(table=table, row=schema.key_of(before), before=before)
            return self._write(database, change, position)


def not_found(schema: Schema, key: Any) -> str:
    return f"{schema.name} has no row whose {schema.key_words(key)}. Check the value."


def _all(page: Page) -> list[Row]:
    if page[1] > len(page[0]):
        raise ToolError(f"{page[1]:,} rows match, over the limit of {MAX_ROWS_READ:,}. Ask for fewer.")
    return page[0]
