"""All that belongs to each of a bundle's own cases: its cells, its rows, and what each column holds."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from sop_bundles.cases.results import Readings
from sop_bundles.cases.served import Served
from sop_bundles.cases.trials import Cell, Role, Source, Trial, row_name
from sop_bundles.cases.uses import Uses
from sop_bundles.cases.values import Values
from sop_bundles.tables.own_rows import OWN_ROWS
from sop_bundles.tables.state import MAX_ROWS_READ
from sop_mcp.records import Task
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Record, Value, to_text
from sop_mcp.rules.comparing import as_value
from sop_mcp.rules.names import name_form

_ID = re.compile(r"(^|[\W_])(?i:id|uuid|no|nr|ref|sku)\W*$|[a-z](Id|ID)$")
_MOST_SOURCES = 50
_MOST_SAMPLED = 500
"""Rows from which a column's values are taken."""
_MOST_ROWS = 50
"""Of one table in one case."""


class Facts:
    def __init__(self, readings: Readings, tasks: Sequence[Task]) -> None:
        self.readings, self.metadata = readings, readings.key.metadata
        self.uses, self.served = Uses(readings.rules.book), Served(readings.key)
        self.schemas = readings.key.tables.state.schemas if readings.key.tables else {}
        self._ids = [self.metadata.task_id_column, *(one.key for one in self.metadata.lookups.values())]
        keys = (key for schema in self.schemas.values() for key in schema.keys)
        self._keys = set(map(name_form, [*self._ids, *keys]))
        self._tasks = tasks[:_MOST_SAMPLED]
        chosen = tasks[:: -(-len(tasks) // _MOST_SOURCES)]
        self.sources = [Source(readings.rules, task, readings.work) for task in chosen]
        self.read: set[Role] = set()
        """By some rule, in some case."""
        self.values, self._sample = cache(self._values), cache(self._first_rows)
        for source in self.sources:
            self._reach(source)
        self.cells = {source: self._cells(source) for source in self.sources}
        """Those that rules or agents may meet, by role."""

    def _reach(self, source: Source) -> None:
        """Asks every row, whatever the case's path through them, to find all that it may read."""
        trial = Trial(self.readings.book, source, {})
        for rule in self.readings.rules.book.rules:
            runs = [rule.holds, rule.value, *(run for call in rule.calls for run in call.arguments.values())]
            with suppress(UnknownError):
                for item in trial.items(rule) if rule.then.form != "assume" else ():
                    for run in filter(None, runs):
                        with suppress(UnknownError):
                            trial.run(rule, "then", run, item)
        self.read.update(cell.role for cell in trial.read)

    def _cells(self, source: Source) -> dict[Role, list[Cell]]:
        reached = {table for table, _ in source.rows}
        own = source.rows["", ""]
        source.keys.update(to_text(own[name]).casefold() for name in self._ids if name in own.cells)
        links = [(name, row[name]) for row in source.rows.values() for name in filter(self.is_key, row.cells)]
        for table in (table for table in self.schemas if table not in reached and self._may_be_seen(table)):
            for row in self._related(source, table, links[:_MOST_ROWS]):
                source.rows.setdefault((table, row_name(row)), row)
        cells: dict[Role, list[Cell]] = defaultdict(list)
        for (table, name), row in source.rows.items():
            for column in (column for column in row.cells if table or self._counts(column)):
                cells[table, column].append(Cell(table, name, column))
        return {role: found for role, found in cells.items() if len(found) <= _MOST_ROWS}

    def _counts(self, column: str) -> bool:
        met = column in self.served.columns or column in self.served.worked_on or ("", column) in self.read
        return met and column not in self.metadata.output_columns

    def _may_be_seen(self, table: str) -> bool:
        has_sql = any(tool.sql for tool in self.metadata.table_tools.values())
        return table in self.served.tables or has_sql or bool(self.served.code)

    def is_key(self, column: str) -> bool:
        """Whether a column names a row or a task, or has the name of one that does."""
        return name_form(column) in self._keys or bool(_ID.search(column))

    def _related(self, source: Source, table: str, links: list[tuple[str, Value]]) -> Iterator[Record]:
        """The rows that no rule reads but that are about the case, as a mail that names its order is."""
        columns = set(map(name_form, self.schemas[table].columns))
        with self.readings.rules.world.tables(source.task) as tables:
            for name, value in links:
                if value is not None and name != "row" and name_form(name) in columns:
                    yield from tables[table].first({name: value}, _MOST_ROWS)
            yield from map(tables[table].record, source.task.row.get(OWN_ROWS, {}).get(table, ()))
        names = self.names(source)
        has_prose = any(column.free_text for column in self.schemas[table].columns.values())
        rows = self._sample(table, MAX_ROWS_READ if has_prose else _MOST_SAMPLED)
        naming = (row for row, text in rows if any(name in text for name in names))
        yield from itertools.islice(naming, _MOST_ROWS)

    def names(self, source: Source) -> set[str]:
        """The codes and addresses by which a text would speak of the case."""
        texts = (cell for row in source.rows.values() for cell in row.cells.values() if isinstance(cell, str))
        addresses = {text.casefold() for text in texts if "@" in text and " " not in text}
        return addresses | {key for key in source.keys if len(key) > 2 and any(map(str.isdigit, key))}

    def some_rows(self, table: str) -> list[Record]:
        return [row for row, _ in self._sample(table, _MOST_SAMPLED)]

    def _first_rows(self, table: str, most: int) -> list[tuple[Record, str]]:
        with self.readings.rules.world.tables(self.sources[0].task) as tables:
            return [(row, repr(row.cells).casefold()) for row in tables[table].first({}, most)]

    def _values(self, role: Role) -> Values:
        table, column = role
        if table:
            rows = [row for one in self.sources for (name, _), row in one.rows.items() if name == table]
            rows = [*rows[:_MOST_SAMPLED], *self.some_rows(table)]
        else:
            rows = [self.readings.rules.world.columns(task.row) for task in self._tasks]
        named, form = self.named(role), name_form(column)
        is_code = form in self.uses.values and form not in self.uses.measured and named != [None] * len(named)
        named += self.schemas[table].columns[column].declared.choices or () if table else ()
        cells = [(row.cells[column], row[column]) for row in rows]
        is_asked = form in self.uses.tested - self.uses.compared - self.uses.measured
        if is_asked and {repr(value) for _, value in cells} - {"None"} in ({"0"}, {"1"}, {"0", "1"}):
            is_code, named = True, [*named, 0, 1]  # a yes or no
        return Values(cells, named, max(self.uses.figures, default=0), is_code=is_code)

    def named(self, role: Role) -> list[Value]:
        """What rules compare a column with. Of two with one name, `order.status` is that of `orders`."""
        table, form = map(name_form, role)
        is_shared = sum(name_form(column) == form for _, column in self.read) > 1
        found = self.uses.values.get(form, ())
        return [one for row, one in found if not is_shared or (table.startswith(row) if row else not table)]

    def read_cells(self, source: Source) -> list[Cell]:
        return [cell for role, cells in self.cells[source].items() if role in self.read for cell in cells]

    def column(self, source: Source, role: Role) -> list[Value]:
        """A case's cells of one column, with text that spells a value as that."""
        return [as_value(source[cell]) for cell in self.cells[source].get(role, ())]
