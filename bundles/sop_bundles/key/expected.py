"""Runs a task's expected actions through the bundle's tools, and keeps what they come to."""

import itertools
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_bundles.bundle import Attempt, Bundle, ToolError
from sop_bundles.key.actions import EARLIER_KEY, Action, Actions
from sop_bundles.tables.bundle_tables import TASK_TABLES
from sop_bundles.tables.columns import ANY_VALUE
from sop_bundles.tables.state import TableState
from sop_bundles.tools.arguments import coerce
from sop_mcp.changes import ExpectedChange, RowChange, RowId, net_changes
from sop_mcp.effects.mentions import SEPARATOR
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.records import Event, Outcome, Task

# New rows get numbers that nothing else would hold, so that a cell that names one can be told by its value.
_FIRST_NUMBER = 731 * 10**10
_NUMBERS_AN_ACTION = 10_000
_NUMBER = re.compile(r"731[0-9]{10}")

Rewrite = Callable[[Action], Mapping[str, Any]]


class ExpectedActions:
    """What is right to do in each task."""

    def __init__(self, bundle: Bundle, state: TableState, actions: Actions) -> None:
        self.of = actions
        self._tools, self._state = bundle.tools, state
        self._tables = {table.name: table for table in bundle.tables}
        self.schemas = {tool.name: tool.input_schema for tool in bundle.procedure.tools}

    def play(self, task: Task, *, optional: bool = True, rewrite: Rewrite | None = None) -> list[Event]:
        """Run the actions. Each event's `seq` is its action's place. With `rewrite`, as an agent would."""
        events: list[Event] = []
        attempt = Attempt(f"expected-{secrets.token_hex(8)}", task, history=events)
        keys: dict[int, RowId] = {}
        try:
            if TASK_TABLES in task.row:
                self._check_tables(attempt)
            for place, action in enumerate(self.of(task)):
                if optional or not action.optional:
                    events.append(self._run(attempt, place, action, keys, rewrite))
        finally:
            self._state.forget(attempt)
        return events

    def _check_tables(self, attempt: Attempt) -> None:
        try:
            with self._state.open(attempt):
                pass
        except ToolError as error:
            raise BundleError(f"cases.py, task {attempt.task.id}: {error}") from None

    def _run(
        self, attempt: Attempt, place: int, action: Action, keys: dict[int, RowId], rewrite: Rewrite | None
    ) -> Event:
        numbers = itertools.count(_FIRST_NUMBER + place * _NUMBERS_AN_ACTION)
        try:
            if action.tool not in self.schemas:
                raise ToolError(f"There is no such tool.{did_you_mean(action.tool, self.schemas)}")
            given = _with_keys(dict(rewrite(action) if rewrite else action.arguments), keys)
            arguments = coerce(given, self.schemas[action.tool])
            planned = attempt if rewrite else replace(attempt, planning=numbers.__next__)
            result = self._tools[action.tool].run(planned, arguments)
            _check_wildcards(action, result.changes)
        except ToolError as error:
            raise BundleError(f"{action.where}: the expected action {action.tool} fails: {error}") from None
        for change in result.changes:
            if change.generated and self._tables[change.table].key:
                keys.setdefault(place + 1, change.row)
        return Event(
            seq=place,
            tool=action.tool,
            arguments=arguments,
            outcome=Outcome.OK,
            result=result.value,
            changes=result.changes,
        )

    def changes(self, task: Task) -> tuple[ExpectedChange, ...]:
        """The net changes that are right, or BundleError if an action fails."""
        actions = self.of(task)
        fullest = self._net(self.play(task))
        some_optional = any(action.optional for action in actions)
        least = self._net(self.play(task, optional=False)) if some_optional else fullest
        new_rows = {
            number: change.row
            for change, _ in (*fullest.values(), *least.values())
            if change.generated and self._tables[change.table].key
            for number in _NUMBER.findall(str(change.row))[-1:]
        }
        changes = []
        for name in dict.fromkeys([*fullest, *least]):
            change, steps = least.get(name) or fullest[name]
            others = fullest[name][1] if some_optional and name in fullest else []
            last = fullest[name][0] if name in fullest else None
            if name in least and last and last.kind != change.kind:
                where = next(actions[place].where for place, _ in others if actions[place].optional)
                raise BundleError(
                    f"{where}: an optional action cannot remove a row that a required one writes."
                )
            optional = name not in least or last is None
            alternatives = _alternatives(change, steps if optional else [], others, actions) if others else {}
            changes.append(self._expected(change, optional, alternatives, new_rows))
        return tuple(changes)

    def _net(self, events: Sequence[Event]) -> dict[Any, tuple[RowChange, "Steps"]]:
        """By a name that is the same with and without the optional actions: each net change and its steps."""
        writes = [(event.seq, change) for event in events for change in event.changes]
        net = {}
        for change, numbers in net_changes(enumerate(change for _, change in writes), self._tables.values()):
            name: tuple[Any, ...] = (change.table, change.row)
            if self._tables[change.table].irreversible:
                name += (writes[numbers[0]][0],)
            while name in net:
                name += (0,)
            net[name] = change, [writes[number] for number in numbers]
        return net

    def _expected(
        self,
        change: RowChange,
        optional: bool,
        alternatives: dict[str, list[Any]],
        new_rows: Mapping[str, RowId],
    ) -> ExpectedChange:
        after, before, free_text = (
            change.after or {},
            change.before or {},
            self._tables[change.table].free_text,
        )
        choices = {column: [after[column]] for column in change.changed}
        choices |= {column: [after[column], *others] for column, others in alternatives.items()}
        # Free text that may stay as it was is held to nothing.
        loose = [c for c, values in choices.items() if c in free_text and {None, before.get(c)} & set(values)]
        any_value = [column for column, values in choices.items() if ANY_VALUE in values or column in loose]
        named = _NUMBER.findall(str([change.row, *choices.values()])) if new_rows else []
        references = [new_rows[number] for number in dict.fromkeys(named) if number in new_rows]
        return ExpectedChange(
            **dict(change),
            optional=optional,
            any_value=tuple(any_value),
            mentions=tuple(column for column in choices if column in free_text and column not in any_value),
            alternatives={c: tuple(values) for c, values in alternatives.items() if c not in any_value},
            references=tuple(key for key in references if not (change.generated and key == change.row)),
        )


Steps = list[tuple[int, RowChange]]
"""The writes behind a net change, each with its action's place."""


def _alternatives(
    change: RowChange, own_steps: Steps, steps: Steps, actions: Sequence[Action]
) -> dict[str, list[Any]]:
    """By column, the other values that it may end with, as optional actions are done or not."""
    if change.after is None or len({place for place, _ in steps}) < 2:
        return {}
    values: dict[str, list[Any]] = defaultdict(list)
    for number, (place, step) in enumerate(steps):
        for column in step.changed:
            if not actions[place].optional or (number == 0 and step.before is None):
                values[column].clear()  # a required write hides what came before it
            elif own_steps and not values[column]:
                values[column].append((step.before or {}).get(column))
            values[column].append((step.after or {})[column])
    others = {c: [value for value in found if value != change.after.get(c)] for c, found in values.items()}
    return {column: found for column, found in others.items() if found}


def _with_keys(value: Any, keys: Mapping[int, RowId]) -> Any:
    """Put in the key that each `@N` stands for: a whole value, or a whole part of free text."""
    if isinstance(value, dict):
        return {name: _with_keys(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_keys(item, keys) for item in value]
    if not isinstance(value, str) or "@" not in value:
        return value
    if SEPARATOR.search(value):
        return re.sub("[^;\n]+", lambda part: str(_with_keys(part[0], keys)), value)
    if not (match := EARLIER_KEY.fullmatch(value.strip())):
        return value
    if int(match[1]) not in keys:
        raise ToolError(f"{match[0]} must name an earlier action of the task that is sure to generate a key.")
    return keys[int(match[1])]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def _check_wildcards(action: Action, changes: Sequence[RowChange]) -> None:
    """Code that builds a longer value from `*` would make a change that no agent can match."""
    given = list(_strings(dict(action.arguments)))
    for change in changes if ANY_VALUE in given else ():
        for column in change.changed:
            value = (change.after or {})[column]
            if (
                value != ANY_VALUE
                and value not in given
                and any(ANY_VALUE in text for text in _strings(value))
            ):
                raise ToolError(
                    f"* must be the whole of a cell, but here it is part of {column}. Give a value."
                )
