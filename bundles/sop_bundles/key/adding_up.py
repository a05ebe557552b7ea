"""Makes one action of the rules' demands on one record."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_bundles.key.action import Action
from sop_bundles.tables.table_tools import DeclaredTool
from sop_mcp.mentions import parts
from sop_mcp.rule_values import has_loose, loose
from sop_mcp.rules.loose import accepts, kind_of, same_argument

_CLASH = object()


def added_up(actions: Sequence[Action], tools: Mapping[str, DeclaredTool]) -> list[Action]:
    """Two that give one cell different values stay apart, as one write after another."""
    kept: list[Action] = []
    places: dict[Hashable, int] = {}
    required = [
        (one.tool, one.arguments) for one in actions if not one.optional and _record(one, tools.get(one.tool))
    ]
    for action in actions:
        if action.optional and action.number is None and (action.tool, action.arguments) in required:
            continue
        record = _record(action, tools.get(action.tool))
        if record in places and (joined := _joined(kept[places[record]], action, tools[action.tool])):
            kept[places[record]] = joined
            continue
        if record is not None:
            places[record] = len(kept)
        kept.append(action)
    return kept


def _record(action: Action, tool: DeclaredTool | None) -> Hashable:
    """What the actions have in common that a rule needs of one tool on one row."""
    if tool is None or not tool.writes or action.others or (action.optional and not action.advised):
        return None
    key = action.arguments.get(tool.key_argument or "")
    if key is None or action.number is not None:
        return None
    return (
        tool.name,
        action.optional,
        repr(key) if has_loose(key) else tool.schema.columns[tool.schema.key or ""].form(str(key)),
    )


def _joined(first: Action, second: Action, tool: DeclaredTool) -> Action | None:
    arguments = dict(first.arguments)
    for name, value in second.arguments.items():
        is_text = tool.arguments[name].free_text
        arguments[name] = _both(arguments[name], value, is_text) if name in arguments else value
    if _CLASH in arguments.values():
        return None
    clauses = [
        clause.model_copy(update={"values": dict.fromkeys(action.arguments, clause.rule) | clause.values})
        if len(action.clauses) == 1 and clause.rule
        else clause
        for action in (first, second)
        for clause in action.clauses
    ]
    return replace(first, arguments=arguments, clauses=tuple(clauses))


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
    return (
        value
        if has_loose(value)
        else loose("mentions", *(one.written for one in parts(str(value)) if one.wanted))
    )
