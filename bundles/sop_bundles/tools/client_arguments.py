"""Tells the arguments that a client adds for its own ends, such as an id for the call, from the agent's."""

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from sop_bundles.bundle import Bundle
from sop_bundles.submit_tool import submit_tool
from sop_mcp.records import Task, ToolSpec

_MOST_ADDED = 16
_LONGEST_NAME = 64
_ALIKE = 0.7
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_A-Za-z]+")

_specs: WeakKeyDictionary[Bundle, dict[str, ToolSpec]] = WeakKeyDictionary()


def added_by_client(bundle: Bundle, task: Task, tool: str, arguments: Mapping[str, Any]) -> Collection[str]:
    """Those whose names mean nothing in this procedure, and are no misspelling of one that was left out."""
    if (specs := _specs.get(bundle)) is None:
        all_specs = (*bundle.procedure.tools, submit_tool(bundle.procedure))
        specs = _specs[bundle] = {spec.name: spec for spec in all_specs}
    if (spec := specs.get(tool)) is None:
        return ()
    schema = spec.input_schema
    declared = schema.get("properties", {}).keys()
    if arguments.keys() <= declared:
        return ()
    strange = arguments.keys() - declared
    takes_any = schema.get("additionalProperties", False) is not False or "patternProperties" in schema
    # A call that lacks what it needs is refused anyway, and the error should name what was sent instead.
    if takes_any or len(strange) > _MOST_ADDED or not arguments.keys() >= set(schema.get("required", ())):
        return ()
    meant = {
        *task.row,
        *(column.column for table in bundle.tables for column in table.columns),
        *(name for one in specs.values() for name in one.input_schema.get("properties", ())),
        *re.findall(r"\w*_\w*|(?<=`)\w+", spec.description),
    }
    left_out = declared - arguments.keys()
    return {
        name
        for name in strange - meant
        if len(name) <= _LONGEST_NAME and not any(_resembles(name, other) for other in left_out)
    }


def _resembles(name: str, other: str) -> bool:
    """Nearly the same letters, or the same words with some added, as in `refundAmount` and `amount`."""
    one, two = ([word.casefold() for word in _WORD.findall(text)] for text in (name, other))
    fewer, more = sorted((set(one) - {"id"}, set(two) - {"id"}), key=len)
    if fewer and fewer <= more:
        return True
    return difflib.SequenceMatcher(None, "".join(one), "".join(two)).ratio() >= _ALIKE
