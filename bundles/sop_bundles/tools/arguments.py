"""Coerces a call's arguments where nothing is lost, and says how they break the tool's schema."""

import json
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

from sop_bundles.tools.json_values import as_sent

Schema = Mapping[str, Any]
Check = Callable[[Any], bool]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?")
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
        self._schema = schema
        self._plainly_valid = compile_check(schema)

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator  # slow to import, and valid calls seldom need it
        from referencing import Registry

        return Draft202012Validator(self._schema, registry=Registry())  # an empty registry fetches nothing

    def _valid(self, arguments: dict[str, Any]) -> bool:
        if self._plainly_valid is None:
            return bool(self._validator.is_valid(arguments))
        return self._plainly_valid(arguments)

    def check(self, arguments: dict[str, Any]) -> tuple[dict[str, Any] | None, str | None]:
        """The coerced arguments, if they differ, and the violation that remains, if any."""
        if self._valid(arguments):
            return None, None
        coerced = coerce(arguments, self._schema)
        changed = coerced if json.dumps(coerced) != json.dumps(arguments) else None
        if changed is not None and self._valid(changed):
            return changed, None
        problems = sorted({self._describe(error) for error in self._validator.iter_errors(coerced)})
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


def coerce(value: Any, schema: Schema) -> Any:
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
        value = coerce(value, part)
    if isinstance(value, list):
        first, rest = schema.get("prefixItems", ()), schema.get("items", {})
        return [coerce(item, first[i] if i < len(first) else rest) for i, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    properties, required = schema.get("properties", {}), schema.get("required", ())
    # Models in strict mode send null for an optional argument that they mean to leave out.
    return {
        name: coerce(item, properties.get(name, {}))
        for name, item in value.items()
        if item is not None or name in required or _fits(None, _allowed_types(properties.get(name, {})))
    }


def _convert(value: Any, types: set[str]) -> Any:
    if type(value) in (int, float) and "string" in types:
        return str(value)
    if not isinstance(value, str):
        return value
    text = value.strip()
    if "boolean" in types and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _NUMBER.fullmatch(text):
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


_NOTES = {"title", "description", "default", "examples", "format", "deprecated", "readOnly", "writeOnly"}
_BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[Any, Any], bool]]] = {
    "minimum": ((int, float), lambda value, bound: value >= bound),
    "maximum": ((int, float), lambda value, bound: value <= bound),
    "exclusiveMinimum": ((int, float), lambda value, bound: value > bound),
    "exclusiveMaximum": ((int, float), lambda value, bound: value < bound),
    "minLength": ((str,), lambda value, bound: len(value) >= bound),
    "maxLength": ((str,), lambda value, bound: len(value) <= bound),
    "minItems": ((list,), lambda value, bound: len(value) >= bound),
    "maxItems": ((list,), lambda value, bound: len(value) <= bound),
    "pattern": ((str,), lambda value, pattern: re.search(pattern, value) is not None),
    "required": ((dict,), lambda value, names: all(name in value for name in names)),
}


def compile_check(schema: Schema) -> Check | None:
    """A quick test that agrees with jsonschema on every value; None for a schema with rarer keywords."""
    checks = [_keyword(key, schema) for key in schema if key not in _NOTES]
    known = [check for check in checks if check is not None]
    if len(known) < len(checks):
        return None
    if len(known) == 1:
        return known[0]

    def check_all(value: Any) -> bool:
        for check in known:  # noqa: SIM110 - a generator costs more than the checks
            if not check(value):
                return False
        return True

    return check_all


def _keyword(key: str, schema: Schema) -> Check | None:
    setting = schema[key]
    if key in _BOUNDS:
        kinds, holds = _BOUNDS[key]
        return lambda value: type(value) not in kinds or holds(value, setting)
    if key == "type":
        types = _allowed_types(schema)
        return lambda value: _fits(value, types)
    if key == "enum" and all(isinstance(option, str) for option in setting):
        options = frozenset(setting)
        return lambda value: type(value) is str and value in options
    if key == "additionalProperties" and isinstance(setting, bool):
        names = set(schema.get("properties", ()))
        return lambda value: setting or type(value) is not dict or value.keys() <= names
    if key == "items" and isinstance(setting, dict) and (each := compile_check(setting)):
        return lambda value: type(value) is not list or all(map(each, value))
    if key == "properties":
        parts = {name: check for name, part in setting.items() if (check := compile_check(part))}
        if len(parts) == len(setting):
            return lambda value: (
                type(value) is not dict or all(parts[k](v) for k, v in value.items() if k in parts)
            )
    return None
