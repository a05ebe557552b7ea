"""Shorthand for an overlay's metadata and its repairs to tool specs. Names are separated by spaces."""

import copy
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

from sop_mcp.records import ToolSpec


def types(**names_by_type: str) -> dict[str, str]:
    """`column_types`, from the columns of each type."""
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


def choices(*names: str, **more: Any) -> dict[str, Any]:
    """A field of `decision` with these choices."""
    return {"choices": list(names), **more}


def steps(tools: str, arguments: str = "", **conditions: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A process rule for each tool. Each argument must have the value of the column of its name."""
    values = {"arguments": {name: name for name in arguments.split()}} if arguments else {}
    return [{"tool": tool, **values, **conditions} for tool in tools.split()]


def in_order(tools: str) -> list[list[str]]:
    """Order rules that put each tool before the next."""
    return [list(pair) for pair in pairwise(tools.split())]


def all_before(tools: str, last: str) -> list[list[str]]:
    """Order rules that put every one of the tools before the last."""
    return [[tool, last] for tool in tools.split()]


def dropping(constraints: Mapping[str, str]) -> Callable[[list[ToolSpec]], list[ToolSpec]]:
    """A repair that drops schema keywords, given by `tool.argument`, or by `argument` for every tool."""

    def relax(spec: ToolSpec) -> ToolSpec:
        schema = copy.deepcopy(spec.input_schema)
        for name, rules in schema.get("properties", {}).items():
            keywords = f"{constraints.get(name, '')} {constraints.get(f'{spec.name}.{name}', '')}"
            for keyword in keywords.split():
                rules.pop(keyword, None)
        return spec.model_copy(update={"input_schema": schema})

    return lambda specs: [relax(spec) for spec in specs]
