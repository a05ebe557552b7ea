"""Turns the schema's tables and actions into a bundle's `tables`, `table_tools` and expected actions."""

from collections.abc import Iterator
from typing import Any

from sop_clients.author.stage_order import Work
from sop_clients.author.stages.schema import Action, Datum

_TABLE_TYPES = ("text", "number", "integer", "boolean", "date", "json")


def table_declarations(work: Work) -> dict[str, Any]:
    """A table for each sheet of records, and one that begins empty for each action that adds a record."""
    tables: dict[str, Any] = {}
    for table in work.schema.tables:
        types = work.workbook[table.sheet].columns
        tables[table.name] = {
            **({"key": table.key} if table.key else {}),
            "columns": {name: kind for name, kind in types.items() if kind in _TABLE_TYPES},
        }
    for action in work.schema.actions:
        table = tables.setdefault(action.updates or action.name, {"columns": {}})
        table["columns"] |= {one.name: _column(one) for one in action.fields if one.name != table.get("key")}
        if action.free_text:
            table["free_text"] = list(dict.fromkeys([*table.get("free_text", ()), *action.free_text]))
        if action.irreversible:
            table["irreversible"] = True
    return tables


def _column(datum: Datum) -> dict[str, Any]:
    return {"labels": datum.values} if datum.values else {"type": datum.type}


def table_tools(work: Work) -> dict[str, Any]:
    tools: dict[str, Any] = {}
    for table in work.schema.tables:
        tools |= table.tools(work.workbook[table.sheet])
    keys = {table.name: table.key for table in work.schema.tables}
    for action in work.schema.actions:
        fields = [one for one in action.fields if one.name != keys.get(action.updates or "")]
        tools[action.name] = {
            **({"update": action.updates} if action.updates else {"insert": action.name}),
            "columns": [one.name for one in fields],
            "optional": [one.name for one in fields if one.nullable],
            "description": _description(action),
        }
    return tools


def _description(action: Action) -> str:
    return " ".join([action.description, *(f"{one.name}: {one.description}" for one in action.fields)])


def action_rows(work: Work) -> Iterator[list[Any]]:
    """The header of expected_actions.csv, then its rows."""
    columns = list(dict.fromkeys(one.name for action in work.schema.actions for one in action.fields))
    yield ["task_id", "tool", *columns]
    for case in sorted(work.cases, key=lambda case: case.task_id):
        for action in case.actions or ():
            yield [case.task_id, action["tool"], *(action.get(column) for column in columns)]
