"""Puts values that an agent could send in place of what an action leaves open."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_bundles.bundle import Bundle
from sop_bundles.key.action import Action
from sop_bundles.key.player import Player
from sop_bundles.tables.columns import ANY_VALUE
from sop_mcp.changes import ExpectedChange
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.mentions import SEPARATOR
from sop_mcp.records import Task, ToolSpec
from sop_mcp.rules.loose import any_example, example, kind_of
from sop_mcp.rules.names import name_form

PLAIN_QUESTION = "Could you tell me more?"


def as_agent(
    bundle: Bundle,
    player: Player | None,
    task: Task,
    actions: Sequence[Action],
    changes: Sequence[ExpectedChange],
) -> list[Action]:
    """Those that are due, with plain values. `changes` are what they come to."""
    due = (action for action in actions if action.advised or not action.optional)
    plain = [
        one.each(lambda call: made_plain(call, bundle.tools[call.tool].spec, task, changes)) for one in due
    ]
    if player and any("@" in str(one.arguments) for one in plain if one.number):
        for event in player.play(task, plain, as_agent=True):  # for the keys that they generate
            if plain[event.seq].number:
                plain[event.seq] = replace(plain[event.seq], arguments=event.arguments)
    return plain


def made_plain(action: Action, spec: ToolSpec, task: Task, changes: Sequence[ExpectedChange]) -> Action:
    """An argument that the tool needs and a rule leaves open is the task's cell of its name, if any."""
    if spec.name == SAY_TOOL:
        action = replace(action, arguments={"text": PLAIN_QUESTION, **action.arguments})
    listed = {str((change.after or {})[column]) for change in changes for column in change.mentions}
    forbidding = [text for text in listed if "!" in text]
    schema, cells = spec.input_schema, {name_form(name): cell for name, cell in task.row.items()}
    arguments, properties = _plain(dict(action.arguments), schema, forbidding), schema.get("properties", {})
    for name in schema.get("required", ()) if action.number is None else ():
        if name not in arguments or kind_of(action.arguments[name]) == "anything":
            cell = cells.get(name_form(name))
            arguments[name] = any_example(properties.get(name, {})) if cell is None else cell
    return replace(action, arguments=arguments)


def _plain(value: Any, schema: Mapping[str, Any], forbidding: Sequence[str]) -> Any:
    if kind_of(value):
        return example(value, schema)
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        return {name: _plain(item, properties.get(name, {}), forbidding) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, schema.get("items", {}), forbidding) for item in value]
    if value == ANY_VALUE:
        return any_example(schema)
    parts = SEPARATOR.split(value) if isinstance(value, str) and "!" in value else []
    banned = [one for one in parts if one.strip().startswith("!") and any(one in text for text in forbidding)]
    return ";".join(part for part in parts if part not in banned) or "." if banned else value
