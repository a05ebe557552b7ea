"""Runs expected actions through the bundle's tools, on tables of their own."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sop_bundles.bundle import Attempt, Bundle, ToolError, ToolResult
from sop_bundles.key.action import EARLIER_KEY, Action, single_values
from sop_bundles.tables.bundle_tables import TASK_TABLES, BundleTables
from sop_bundles.tables.columns import ANY_VALUE
from sop_bundles.tools.arguments import coerce
from sop_mcp.changes import RowChange, RowId
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.mentions import SEPARATOR
from sop_mcp.records import Event, Outcome, Task
from sop_mcp.rule_values import has_loose, loose
from sop_mcp.rules.loose import accepts, example, is_wording, kind_of, same_argument
from sop_mcp.rules.names import name_form

# New rows get numbers that nothing else would hold, so that a cell that names one can be told by its value.
_FIRST_NUMBER = 731 * 10**10
_NUMBERS_AN_ACTION = 10_000
NEW_NUMBER = re.compile(r"731[0-9]{10}")
_KEY_AMONG_WORDS = re.compile(rf"(?<!\S){EARLIER_KEY.pattern}(?!\S)")

_Cell = tuple[str, RowId, str]


class Player:
    def __init__(self, bundle: Bundle, tables: BundleTables) -> None:
        self._tools, self._state, self._declared = bundle.tools, tables.state, tables.tools
        self._has_code = any(tool.writes is None for tool in bundle.procedure.tools)
        self.schemas = {tool.name: tool.input_schema for tool in bundle.procedure.tools}

    def play(
        self, task: Task, actions: Sequence[Action], *, optional: bool = True, as_agent: bool = False
    ) -> list[Event]:
        """Each event's `seq` is its action's place, and a cell that a loose value fills holds that value.

        With `as_agent`, the actions have plain values, and new rows get the keys that an agent's would.
        """
        history: list[Event] = []
        events: list[Event] = []
        keys: dict[int, RowId] = {}
        loosened: dict[_Cell, tuple[Any, Any]] = {}
        with self._state.scratch(task, history) as attempt:
            if TASK_TABLES in task.row:
                self._check_tables(attempt)
            for place, action in enumerate(actions):
                if self.only_reads(action):
                    self._read(attempt, history, action)
                elif optional or not action.optional:
                    event, cells = self._run(attempt, place, action, keys, as_agent)
                    history.append(event)
                    events.append(_loosened(event, cells, loosened) if cells or loosened else event)
        return events

    def only_reads(self, action: Action) -> bool:
        return action.number is None and self._tools[action.tool].spec.writes is False

    def _read(self, attempt: Attempt, history: list[Event], action: Action) -> None:
        """It changes nothing, but a tool in Python may look for it among the earlier calls."""
        if self._has_code:
            with suppress(BundleError):  # a step may leave out what its tool needs
                history.append(self._run(attempt, len(history), action, {}, as_agent=True)[0])

    def column(self, tool: str, argument: str) -> str:
        """The column that an argument fills. For a tool in Python, that is taken to have its name."""
        column = self._declared[tool].arguments.get(argument) if tool in self._declared else None
        return column.name if column else argument

    def with_new_key(self, place: int, action: Action) -> Action:
        """Where any key is right for a new row, with one that no other row has."""
        arguments, declared = dict(action.arguments), self._declared.get(action.tool)
        for name in filter(declared.may_generate, declared.key_arguments) if declared else ():
            if arguments.get(name) == ANY_VALUE or kind_of(arguments.get(name)) == "anything":
                arguments[name] = str(_FIRST_NUMBER + place)
        return replace(action, arguments=arguments)

    def _check_tables(self, attempt: Attempt) -> None:
        try:
            with self._state.open(attempt):
                pass
        except ToolError as error:
            raise BundleError(f"cases.py, task {attempt.task.id}: {error}") from None

    def _run(
        self, attempt: Attempt, place: int, action: Action, keys: dict[int, RowId], as_agent: bool
    ) -> tuple[Event, dict[_Cell, Any]]:
        """The event, and the loose value that each cell stands for."""

        def run(arguments: Mapping[str, Any]) -> ToolResult:
            numbers = itertools.count(_FIRST_NUMBER + place * _NUMBERS_AN_ACTION)
            planned = attempt if as_agent else replace(attempt, planning=numbers.__next__)
            return self._tools[action.tool].run(planned, arguments)

        try:
            if action.tool not in self.schemas:
                raise ToolError(f"There is no such tool.{did_you_mean(action.tool, self.schemas)}")
            given = dict(action.arguments)
            given = given if action.number is None else _with_keys(given, keys)
            wanted = {} if as_agent else self._loose_arguments(action.tool, given)
            arguments = self._arguments(action.tool, given, wanted)
            result = run(arguments)
            _check_wildcards(given | arguments, result.changes)
            cells = self._cells(action.tool, arguments, wanted, result, run) if wanted else {}
        except ToolError as error:
            raise BundleError(f"{action.where}: the expected action {action.tool} fails: {error}") from None
        for change in result.changes:
            if change.generated and self._state.schemas[change.table].key and action.number:
                keys.setdefault(action.number, change.row)
        event = Event(
            seq=place,
            tool=action.tool,
            arguments=arguments,
            outcome=Outcome.OK,
            result=result.value,
            changes=result.changes,
        )
        return event, cells

    def _loose_arguments(self, tool: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """An emptied cell of free text is among them, since such text is otherwise held to nothing."""
        columns = self._declared[tool].arguments if tool in self._declared else {}
        wanted = {}
        for name, value in given.items():
            if value is None and name in columns and columns[name].free_text:
                wanted[name] = loose("one_of", None)
            elif has_loose(value):
                wanted[name] = value
        return wanted

    def _arguments(self, tool: str, given: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
        """A tool with no code takes `*` for a loose value. One in Python gets a value that it can work on."""
        schema, declared, arguments = self.schemas[tool], self._declared.get(tool), dict(given)
        for name, value in wanted.items():
            is_key = declared and name in declared.key_arguments
            if declared and is_key and not (kind_of(value) == "anything" and declared.may_generate(name)):
                raise ToolError(f"{name} names the row, so give one key or one_of some, or use for_each.")
            stand_in = example(value, schema.get("properties", {}).get(name, {}))
            possible = None not in value["of"] if is_wording(value) else accepts(value, stand_in)
            if not possible:
                raise ToolError(
                    f"no value of {name} can be what is asked. See that no blank is to be mentioned."
                )
            if declared and name in declared.arguments and kind_of(value) == "one_of":
                for option in (option for option in value["of"] if not has_loose(option)):
                    declared.arguments[name].read_written(option)
            arguments[name] = ANY_VALUE if declared or kind_of(value) == "anything" else stand_in
        blanks = {name: None for name, value in arguments.items() if value is None and declared}
        coerced: dict[str, Any] = coerce(arguments, schema)
        return coerced | blanks

    def _cells(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        wanted: Mapping[str, Any],
        result: ToolResult,
        run: Callable[[Mapping[str, Any]], ToolResult],
    ) -> dict[_Cell, Any]:
        cells: dict[_Cell, Any] = {}
        for name, value in wanted.items():
            if kind_of(value) == "anything" or not result.changes:
                continue
            if tool in self._declared:
                filled = [(change.table, change.row, self.column(tool, name)) for change in result.changes]
            else:
                filled = _holding(name, arguments.get(name), is_wording(value), result.changes)
                _check_stored_as_given(name, arguments, filled, result, run)
            cells |= dict.fromkeys(filled, value)
        return cells


def _holding(name: str, value: Any, as_part: bool, changes: Sequence[RowChange]) -> list[_Cell]:
    """The cells that hold an argument's value, or those of them that also have its name."""
    cells = [
        (change.table, change.row, column)
        for change in changes
        for column, cell in (change.after or {}).items()
        if column in change.changed or name_form(column) == name_form(name)
        if same_argument(cell, value) or (as_part and str(value) in str(cell))
    ]
    return [cell for cell in cells if name_form(cell[2]) == name_form(name)] or cells


def _check_stored_as_given(
    name: str,
    arguments: Mapping[str, Any],
    filled: Sequence[_Cell],
    result: ToolResult,
    run: Callable[[Mapping[str, Any]], ToolResult],
) -> None:
    """A cell that code works out from a loose argument would be right for the one example alone."""

    def others(changes: Sequence[RowChange]) -> dict[_Cell, Any]:
        cells = {(one.table, one.row, c): v for one in changes for c, v in (one.after or {}).items()}
        return {cell: value for cell, value in cells.items() if cell not in filled}

    value, again = arguments.get(name), result
    if isinstance(value, int | float):
        with suppress(ToolError):  # the tool may take no such number
            again = run({**arguments, name: value + 1})
    if others(again.changes) != others(result.changes):
        raise ToolError(f"{name} is loose, but the tool works other cells out from it. Give one value.")


def _loosened(event: Event, cells: Mapping[_Cell, Any], loosened: dict[_Cell, tuple[Any, Any]]) -> Event:
    """`loosened` keeps what each such cell holds and what it stands for, for later writes to its row."""

    def stood_for(change: RowChange, row: Mapping[str, Any] | None) -> dict[str, Any] | None:
        if row is None:
            return None
        held = {column: loosened.get((change.table, change.row, column)) for column in row}
        return {c: pair[1] if (pair := held[c]) and pair[0] == value else value for c, value in row.items()}

    changes = []
    for change in event.changes:
        before = stood_for(change, change.before)
        for column, value in (change.after or {}).items():
            if (cell := (change.table, change.row, column)) in cells:
                loosened[cell] = value, cells[cell]
        changes.append(change.model_copy(update={"before": before, "after": stood_for(change, change.after)}))
    return event.model_copy(update={"changes": tuple(changes)})


def _with_keys(value: Any, keys: Mapping[int, RowId]) -> Any:
    """Put in the key that each `@N` stands for: a whole value, a whole part of free text, or a word."""
    if isinstance(value, dict):
        return {name: _with_keys(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_keys(item, keys) for item in value]
    if not isinstance(value, str) or "@" not in value:
        return value
    if SEPARATOR.search(value):
        return re.sub("[^;\n]+", lambda part: str(_with_keys(part[0], keys)), value)
    if not (match := EARLIER_KEY.fullmatch(value.strip())):
        return _KEY_AMONG_WORDS.sub(lambda word: str(keys.get(int(word[1]), word[0])), value)
    if int(match[1]) not in keys:
        raise ToolError(f"{match[0]} must name an earlier action of the task that is sure to generate a key.")
    return keys[int(match[1])]


def _check_wildcards(arguments: Mapping[str, Any], changes: Sequence[RowChange]) -> None:
    """Code that builds a longer value from `*` would make a change that no agent can match."""
    given = single_values(dict(arguments))
    for change in changes if ANY_VALUE in given else ():
        for column in change.changed:
            value = (change.after or {})[column]
            has_wildcard = any(isinstance(one, str) and ANY_VALUE in one for one in single_values(value))
            if has_wildcard and value not in given:
                message = f"* must be the whole of a cell, but here it is part of {column}. Give a value."
                raise ToolError(message)
