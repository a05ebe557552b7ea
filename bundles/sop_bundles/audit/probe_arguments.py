"""Finds arguments for a tool, by name, in what a task holds and what earlier calls returned."""

import json
from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from sop_bundles.files.sheets.columns import literal
from sop_mcp.records import Task, ToolSpec
from sop_mcp.rules.names import name_form

Schema = Mapping[str, Any]


class Basis(IntEnum):
    """Where a call's arguments came from, judged by the least trustworthy of them."""

    KNOWN = 0
    """The task's row or an earlier result."""
    GUESSED = 1
    """Made up from the schema, so a refusal says nothing about the tool."""
    LABEL = 2
    """The task's label, so a result that gives the label back is no leak."""
    REFERENCE = 3
    """The reference program."""


class Arguments(NamedTuple):
    values: dict[str, Any]
    basis: Basis


def is_blank(value: Any) -> bool:
    return value is None or value == ""


def _named_values(value: Any) -> Iterator[tuple[str, Any]]:
    """Every named value at any depth, the outer ones first."""
    if isinstance(value, dict):
        yield from value.items()
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_values(item)


def shaped(value: Any, schema: Schema) -> Any:
    """A cell as an agent would send it: text as the list that it spells, or one item of a list."""
    wanted = schema.get("type")
    if wanted == "array" and isinstance(value, str):
        return _as_list(value)
    if wanted == "array" and not isinstance(value, list):
        return [value]
    if wanted in ("string", "number", "integer") and isinstance(value, list):
        return value[0] if value else None
    if wanted == "string" and isinstance(value, bool | dict):
        return json.dumps(value)
    return value


def _as_list(text: str) -> Any:
    if not text.startswith("["):
        return [part.strip() for part in text.split(",")]
    return text if (parsed := literal(text)) is None else parsed


def invent(schema: Schema) -> Any:
    """A value that the schema suggests, or else a plain one of its type."""
    for keyword in ("const", "default"):
        if schema.get(keyword) is not None:
            return schema[keyword]
    for keyword in ("enum", "examples"):
        if isinstance(schema.get(keyword), list) and schema[keyword]:
            return schema[keyword][0]
    if branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return invent(branches[0])
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        properties = schema.get("properties", {})
        return {name: invent(properties.get(name, {})) for name in schema.get("required", ())}
    if kind == "array":
        return [invent(schema.get("items", {}))]
    if kind in ("number", "integer"):
        return schema.get("minimum", schema.get("maximum", 1))
    return True if kind == "boolean" else "test".ljust(min(schema.get("minLength", 0), 1000), "x")


class Knowledge:
    """The values at hand in one episode. What an agent could know comes before the rest of the row."""

    def __init__(self, task: Task, outputs: Collection[str]) -> None:
        self._task_id = task.id
        self._seen: dict[str, Any] = {}
        self._hidden: dict[str, Any] = {}
        self._labels = {name_form(column): task.row.get(column) for column in outputs}
        self.learn(dict(task.input))
        for name, value in _named_values({k: v for k, v in task.row.items() if k not in outputs}):
            if not is_blank(value):
                self._hidden.setdefault(name_form(name), value)
        self._columns = {name_form(column) for column in task.row}

    def learn(self, result: Any) -> None:
        for name, value in _named_values(result):
            if not is_blank(value):
                self._seen.setdefault(name_form(name), value)

    def arguments(self, tool: ToolSpec) -> Arguments | None:
        """Arguments for the tool; None if the task's own cell for a required one is blank."""
        properties, required = tool.input_schema["properties"], tool.input_schema.get("required", ())
        values, basis = {}, Basis.KNOWN
        for name in dict.fromkeys([*properties, *required]):
            form, schema = name_form(name), properties.get(name, {})
            value = shaped(self._seen.get(form, self._hidden.get(form)), schema)
            if value is not None and value != [None]:
                values[name] = value
            elif name not in required:
                continue
            elif not is_blank(self._labels.get(form)):
                values[name], basis = shaped(self._labels[form], schema), Basis.LABEL
            elif form in self._columns:
                return None
            else:
                guess = self._task_id if name == "query" and tool.writes is False else invent(schema)
                values[name], basis = guess, max(basis, Basis.GUESSED)
        return Arguments(values, basis)
