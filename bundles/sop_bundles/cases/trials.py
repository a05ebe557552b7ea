"""Works out a case with some cells changed, in memory, and watches what the rules read and ask on the way."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from sop_bundles.key.rules import BundleRules
from sop_mcp.records import Task
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Record, Table, Value, to_text
from sop_mcp.rules.budget import MAX_STEPS
from sop_mcp.rules.compiler import Locals, Run
from sop_mcp.rules.rulebook import Rule, Rulebook
from sop_mcp.rules.scope import Scope

_LOOP_STEPS_A_STEP = 10
_STEPS_OF_A_REFUSAL = 100_000
"""A table gives up on a loop only after reading so many rows."""

Role = tuple[str, str]
"""A table and a column. The table is empty for a task's own columns."""


class Cell(NamedTuple):
    table: str
    row: str
    """By `row_name`; empty for a task's own row."""
    column: str

    @property
    def role(self) -> Role:
        return self.table, self.column

    def __str__(self) -> str:
        return f"{self.table}[{self.row}].{self.column}" if self.table else self.column


Changes = Mapping[Cell, Value]


def row_name(row: Record) -> str:
    """Its key or, in a table that has none, its cells."""
    return row.label or repr(row.cells)


class Work:
    """Counts steps, each about one cell of a rule. Unlike a clock, this gives every machine one answer."""

    def __init__(self) -> None:
        self.steps = 0


class Source:
    """A task as it stands, and the rows that rules have reached from it."""

    def __init__(self, rules: BundleRules, task: Task, work: Work) -> None:
        self.rules, self.task, self.work = rules, task, work
        self.rows: dict[tuple[str, str], Record] = {("", ""): rules.world.columns(task.row)}
        """By table and `row_name`."""
        self.keys: set[str] = set()
        """The values, in lower case, by which rows were sought."""
        self._answers: dict[tuple[str, str, str], Any] = {}

    def __getitem__(self, cell: Cell) -> Value:
        return self.rows[cell.table, cell.row][cell.column]

    def ask(self, table: str, method: str, sought: Iterable[Value], *arguments: Any) -> Any:
        """What a method of `Table` gives. The database is asked once."""
        texts = [to_text(one) for one in sought]
        question = table, method, repr([texts, *(list(one) for one in arguments if isinstance(one, dict))])
        if question not in self._answers:
            self.keys.update(text.casefold() for text in texts)
            with self.rules.world.tables(self.task) as tables:
                try:
                    self._answers[question] = found = getattr(tables[table], method)(*arguments)
                except UnknownError as error:
                    self._answers[question] = found = error
                    self.work.steps += _STEPS_OF_A_REFUSAL if method == "rows" else 0
            for row in found if isinstance(found, list) else [found] if isinstance(found, Record) else ():
                self.work.steps += 1
                self.rows.setdefault((table, row_name(row)), row)
        if isinstance(found := self._answers[question], UnknownError):
            raise UnknownError(str(found))
        return found


class Trial(Scope):
    """The names of a source with some cells changed, by one reading of the rules."""

    def __init__(self, book: Rulebook, source: Source, changes: Changes, steps: int = MAX_STEPS) -> None:
        self.source, self.changes = source, changes
        self.read: dict[Cell, Value] = {}
        """In the order of reading."""
        self.is_backwards = False
        """Whether tables give their last row first."""
        self.asked: dict[Rule, bool] = {}
        """The rows that were looked at, and whether each applied."""
        self.sides: list[int] = []
        """On which side of each limit it fell."""
        tables = {name: _Table(self, name) for name in source.rules.world.names.tables}
        super().__init__(book, self.changed("", source.rows["", ""]), tables)
        self.allow(steps)

    def allow(self, steps: int) -> None:
        self.budget.left = self._paid_to = steps

    def __getitem__(self, cell: Cell) -> Value:
        return self.changes[cell] if cell in self.changes else self.source[cell]

    def changed(self, table: str, row: Record) -> Record:
        name = row_name(row) if table else ""
        record = Record(row.cells, partial(self._read, table, name, row), row.label)
        record.identity = f"{table} {name}"  # which would else read every cell
        return record

    def _read(self, table: str, name: str, row: Record, column: str, _: Any) -> Value:
        cell = Cell(table, name, column)
        self.read[cell] = value = self.changes[cell] if cell in self.changes else row[column]
        return value

    def run(self, rule: Rule, column: str, run: Run, local: Locals) -> Value:
        self.asked[rule] = column == "then" or self.asked.get(rule, False)
        try:
            return super().run(rule, column, run, local)
        finally:
            self.source.work.steps += 1 + max(0, self._paid_to - self.budget.left) // _LOOP_STEPS_A_STEP
            self._paid_to = self.budget.left

    def order(self, left: Value, right: Value) -> int:
        self.sides.append(side := super().order(left, right))
        return side

    def effect(self, rule: Rule | None) -> list[Any] | None:
        """What one row gives by itself, for each item to which it applies; None if that is unknown."""
        if rule is None:
            return []
        runs = [rule.value] if rule.value and rule.then.name else []
        runs += [run for call in rule.calls if not rule.then.tools for run in call.arguments.values()]
        try:
            return [
                [*map(to_text, item.values()), *(self.as_json(rule, run, item) for run in runs)]
                for item in self.applying(rule)
            ]
        except UnknownError:
            return None


class _Table(Table):
    def __init__(self, trial: Trial, name: str) -> None:
        self._trial, self._name = trial, name

    def get(self, key: Value) -> Record | None:
        row = self._trial.source.ask(self._name, "get", key if isinstance(key, list) else [key], key)
        return row and self._trial.changed(self._name, row)

    def rows(self, equal: Mapping[str, Value]) -> Iterable[Record]:
        """A changed row may now have the values, and then comes last."""
        sought = (one for value in equal.values() for one in getattr(value, "operands", [value]))
        rows = self._trial.source.ask(self._name, "rows", sought, dict(equal))
        if others := self._changed_rows:
            found = set(map(row_name, rows))
            rows = [*rows, *(row for row in others if row_name(row) not in found)]
        ordered = reversed(rows) if self._trial.is_backwards else rows
        return (self._trial.changed(self._name, row) for row in ordered)

    @cached_property
    def _changed_rows(self) -> list[Record]:
        keys = dict.fromkeys(cell.row for cell in self._trial.changes if cell.table == self._name)
        return [self._trial.source.rows[self._name, key] for key in keys]

    def count(self) -> int:
        return int(self._trial.source.ask(self._name, "count", ()))
