"""The tools under `lookups`, which give columns of the task's own row."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sop_bundles.bundle import Arguments, Attempt, Tool, ToolError, ToolResult
from sop_bundles.declarations.metadata import Lookup
from sop_bundles.files.json_values import to_json
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.folder import Folder, ToolSet
from sop_mcp.decision import same_value
from sop_mcp.notation import Notation
from sop_mcp.records import ToolSpec


def lookup_tools(folder: Folder, problems: Problems) -> ToolSet:
    tools = []
    for name, lookup in folder.metadata.lookups.items():
        column = folder.cases.compared.get(lookup.key)
        run = partial(_look_up, lookup, column.notation if column else None)
        tools.append(Tool(_spec(name, lookup, folder.cases.rows), run))
    return ToolSet(tools)


def _look_up(lookup: Lookup, notation: Notation | None, attempt: Attempt, arguments: Arguments) -> ToolResult:
    """The look-up's columns of the task's row, if the key is that row's."""
    row = attempt.task.row
    given, own = arguments.get(lookup.key), row.get(lookup.key)
    if given is None and (given := arguments.get(lookup.argument)) is None:
        raise ToolError(f"Give {lookup.argument}, the key to look up.")
    if own is None or not (notation.equal(given, own) if notation else same_value(given, own)):
        raise ToolError(f"{lookup.key} {quote(given)} was not found. Check the value against the task.")
    return ToolResult({column: to_json(row.get(column)) for column in lookup.columns})


def _spec(name: str, lookup: Lookup, rows: Sequence[Mapping[str, Any]]) -> ToolSpec:
    kinds = {type(row.get(lookup.key)) for row in rows} - {type(None)}
    key_type = "integer" if kinds == {int} else "number" if kinds and kinds <= {int, float} else "string"
    return ToolSpec(
        name=name,
        description=lookup.description or f"Look up {', '.join(lookup.columns)} by {lookup.key}.",
        input_schema={
            "type": "object",
            "properties": {
                lookup.argument: {"type": key_type, "description": f"The {lookup.key} to look up."}
            },
            "required": [lookup.argument],
        },
        writes=False,
    )
