"""Makes one action of the rules' demands on one record."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_bundles.key.action import Action
from sop_bundles.tables.table_tools import DeclaredTool
from sop_mcp.errors import BundleError
from sop_mcp.mentions import parts
from sop_mcp.rule_values import has_loose, loose
from sop_mcp.rules.loose import accepts, kind_of, same_argument

_CLASH = object()


def added_up(actions: Sequence[Action], tools: Mapping[str, DeclaredTool]) -> list[Action]:
    """A `may` or a `should` is held to what the `must`s ask of its record."""
    kept: list[Action] = []
    places: dict[Hashable, int] = {}
    for action in actions:
        record = _record(action, tools.get(action.tool))
        if record and action.optional:  # each may be left out alone, so only those on the same cells add up
            record = (record, frozenset(action.arguments)) if action.advised else None
        if record in places and (shared := _shared(kept[places[record]], action, tools[action.tool])):
            kept[places[record]] = _joined(kept[places[record]], action, shared)
            continue
        if record is not None:
            places[record] = len(kept)
        kept.append(action)
    held = []
    for action in kept:
        place = places.get(_record(action, tools.get(action.tool))) if action.optional else None
        if place is None or kept[place].advised or tools[action.tool].schema.irreversible:
            held.append(action)
            continue
        shared = _shared(kept[place], action, tools[action.tool])
        if not shared.items() <= kept[place].arguments.items():  # else the `must` does all of it
            held.append(replace(action, arguments=shared))
    return held


def _record(action: Action, tool: DeclaredTool | None) -> Hashable:
    """What the actions have in common that a rule gives one tool on one row."""
    if tool is None or not tool.writes or action.others or action.number is not None:
        return None
    key = [(tool.arguments[name], action.arguments.get(name)) for name in tool.key_arguments]
    if not key or any(cell is None or kind_of(cell) == "anything" for _, cell in key):
        return None
    return tool.name, *(repr(cell) if has_loose(cell) else column.form(str(cell)) for column, cell in key)


def _shared(first: Action, second: Action, tool: DeclaredTool) -> dict[str, Any]:
    """The second's arguments, with values that meet the first too. Empty if they must stay two writes."""
    arguments = dict(second.arguments)
    for name in (name for name in second.arguments if name in first.arguments):
        arguments[name] = _both(first.arguments[name], arguments[name], tool.arguments[name].free_text)
        if arguments[name] is _CLASH:
            if first.optional or tool.schema.irreversible:
                return {}
            other = first.where.partition(", for task")[0]
            raise BundleError(
                f"{second.where}: then gives {name} another value than {other} does, and only a cell's last "
                "value is judged. Give them conditions that cannot both hold, or write one_of(a, b) for "
                "either. To ask for a value on the way, use only after."
            )
    return arguments


def _joined(first: Action, second: Action, shared: Mapping[str, Any]) -> Action:
    clauses = [
        clause.model_copy(update={"values": dict.fromkeys(action.arguments, clause.rule) | clause.values})
        if len(action.clauses) == 1 and clause.rule
        else clause
        for action in (first, second)
        for clause in action.clauses
    ]
    return replace(first, arguments={**first.arguments, **shared}, clauses=tuple(clauses))


def _both(one: Any, other: Any, is_text: bool) -> Any:
    if one == other or kind_of(other) == "anything":
        return one
    if kind_of(one) == "anything":
        return other
    if is_text and None not in (one, other):
        one, other = (_as_mentions(value) for value in (one, other))
    if has_loose(one) and has_loose(other):
        return loose("all_of", one, other)
    if has_loose(one):
        return other if accepts(one, other) else _CLASH
    return one if same_argument(one, other) else _CLASH


def _as_mentions(value: Any) -> Any:
    if has_loose(value):
        return value
    return loose("mentions", *(one.written for one in parts(str(value)) if one.wanted))
