"""Coerces a call's arguments where nothing is lost, and says how they break the tool's schema."""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from sop_bundles.files.json_values import as_sent
from sop_mcp.values import read_number

Schema = Mapping[str, Any]
Allows = Callable[[Any, Schema], bool]

_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class ArgumentChecker:
    """Checks the arguments of one tool, which must already be strict JSON."""

    def __init__(self, schema: Schema) -> None:
        from sop_bundles.tools.validator import Validator  # jsonschema is slow to import

        self._schema = schema
        self._validator = Validator(schema)

    def check(self, arguments: dict[str, Any]) -> tuple[dict[str, Any] | None, str | None]:
        """The coerced arguments, if they differ, and the violation that remains, if any."""
        try:
            if self._validator.is_valid(arguments):
                return None, None
            coerced = coerce(arguments, self._schema, self._validator.allows)
            problems = sorted({self._describe(error) for error in self._validator.errors(coerced)})
        except TimeoutError as error:
            return None, str(error)
        changed = coerced if json.dumps(coerced) != json.dumps(arguments) else None
        more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
        return changed, "; ".join(problems[:5]) + more or None

    @staticmethod
    def _describe(error: Any) -> str:
        message: str = error.message
        if len(message) > 600:
            message = f"{message[:150]} ... {message[-450:]}"
        if error.validator == "additionalProperties":
            message += f", the arguments are: {', '.join(error.schema.get('properties', ())) or 'none'}"
        path = ".".join(str(step)[:60] for step in error.absolute_path)
        return f"{path}: {message}" if path else message


def _allowed_types(schema: Schema) -> set[str] | None:
    """The JSON types that a schema can accept; None if it does not say."""
    if "type" in schema:
        return {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    if "enum" in schema or "const" in schema:
        return {_TYPE_NAMES[type(value)] for value in schema.get("enum", [schema.get("const")])}
    branches = [_allowed_types(branch) for branch in schema.get("anyOf") or schema.get("oneOf") or ()]
    if branches and None not in branches:
        return {name for branch in branches for name in branch or ()}
    return next(filter(None, map(_allowed_types, schema.get("allOf", ()))), None)


def _fits(value: Any, types: set[str] | None) -> bool:
    name = _TYPE_NAMES[type(value)]
    if types is None or name in types:
        return True
    return (name == "integer" and "number" in types) or (
        name == "number" and "integer" in types and value.is_integer()
    )


def takes_text(schema: Schema) -> bool:
    return _fits("", _allowed_types(schema))


def coerce(value: Any, schema: Schema, allows: Allows | None = None) -> Any:
    """The value in the type that the schema asks for, if it says exactly the same there."""
    types = _allowed_types(schema)
    if types is not None and not _fits(value, types):
        value = _convert(value, types)
    if not isinstance(value, list | dict):
        return value
    branches = [
        b for b in schema.get("anyOf") or schema.get("oneOf") or () if _fits(value, _allowed_types(b))
    ]
    for part in (*schema.get("allOf", ()), *(branches if len(branches) == 1 else ())):
        value = coerce(value, part, allows)
    if isinstance(value, list):
        first, rest = schema.get("prefixItems", ()), schema.get("items", {})
        return [coerce(item, first[i] if i < len(first) else rest, allows) for i, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    properties, required = schema.get("properties", {}), schema.get("required", ())

    def left_out(name: str, item: Any) -> bool:
        """Models send null or "" for an optional argument that they mean to leave out."""
        if name in required:
            return False
        if item is None:
            return not _fits(None, _allowed_types(properties.get(name, {})))
        return item == "" and allows is not None and not allows(item, properties.get(name, {}))

    return {
        name: coerce(item, properties.get(name, {}), allows)
        for name, item in value.items()
        if not left_out(name, item)
    }


def _convert(value: Any, types: set[str]) -> Any:
    if type(value) in (int, float) and "string" in types:
        return str(value)
    if not isinstance(value, str):
        return value
    text = value.strip()
    if "boolean" in types and text.lower() in ("true", "false"):
        return text.lower() == "true"
    is_code = re.match(r"\+|-?0[0-9]", text)  # a number would lose its plus or its zeros
    if read_number(text) is not None and not is_code:
        exact = Decimal(text)
        if exact == exact.to_integral_value() and ("integer" in types or "." not in text):
            return int(exact) if _fits(0, types) else value
        return float(text) if "number" in types and Decimal(repr(float(text))) == exact else value
    if text[:1] in ("[", "{"):
        flaws: list[str] = []
        try:
            parsed = as_sent(json.loads(text), flaws)
        except (ValueError, RecursionError):
            return value
        return parsed if not flaws and _fits(parsed, types) else value
    return value
