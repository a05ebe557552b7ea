"""jsonschema, with a bound on the time of the keywords that one argument could keep busy for hours."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

Schema = Mapping[str, Any]
Errors = Iterator[ValidationError]

PATTERN_SECONDS = 0.1
"""Processor time for all the patterns in one check."""

_STANDARD = Draft202012Validator.VALIDATORS
_KEYWORDS = {*_STANDARD, "$schema"} - {"format"}
"""Those that can make a value invalid."""
_PLAIN_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_seconds_left = ContextVar("seconds_left", default=PATTERN_SECONDS)


def _matches(pattern: str, text: str) -> bool:
    import regex  # unlike `re`, it can be stopped; few schemas need it

    compiled, left = regex.compile(pattern), _seconds_left.get()
    started = time.thread_time()
    try:
        if left <= 0:
            raise TimeoutError
        return compiled.search(text, timeout=left, concurrent=False) is not None
    except TimeoutError:
        raise TimeoutError(f"{text[:100]!r} could not be matched to {pattern[:200]!r} in time") from None
    finally:
        _seconds_left.set(left - (time.thread_time() - started))


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name, item in value.items() if isinstance(value, dict) else ():
        for pattern, part in patterns.items():
            if _matches(pattern, name):
                yield from validator.descend(item, part, path=name, schema_path=pattern)


def _without_patterns(schema: Any, value: Any) -> Any:
    """The schema with the names that its `patternProperties` match listed as `properties`."""
    if isinstance(schema, list):
        return [_without_patterns(part, value) for part in schema]
    if not isinstance(schema, dict) or not isinstance(value, dict):
        return schema
    plain = dict(schema)
    for keyword in schema.keys() & {"allOf", "anyOf", "oneOf", "if", "then", "else"}:
        plain[keyword] = _without_patterns(schema[keyword], value)
    if parts := schema.get("dependentSchemas"):
        plain["dependentSchemas"] = {name: _without_patterns(part, value) for name, part in parts.items()}
    if patterns := plain.pop("patternProperties", None):
        named = plain["properties"] = dict(schema.get("properties", {}))
        for name in value:
            if matched := [part for pattern, part in patterns.items() if _matches(pattern, name)]:
                named[name] = {"allOf": [named.get(name, {}), *matched]}
    return plain


def _for_other_names(keyword: str, validator: Any, setting: Any, value: Any, schema: Schema) -> Errors:
    yield from _STANDARD[keyword](validator, setting, value, _without_patterns(schema, value))


def _unique_items(validator: Any, setting: bool, value: Any, schema: Schema) -> Errors:
    """jsonschema compares every pair of objects, so it is shown only those that look alike."""
    alike = defaultdict(list)
    for item in value if setting and isinstance(value, list) else ():
        alike[json.dumps(json.loads(json.dumps(item), parse_float=_number), sort_keys=True)].append(item)
    for items in alike.values():
        yield from _STANDARD["uniqueItems"](validator, setting, items[:2], schema)


def _number(text: str) -> int | float:
    return int(number) if (number := float(text)).is_integer() else number


_Bounded = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": partial(_for_other_names, "additionalProperties"),
        "unevaluatedProperties": partial(_for_other_names, "unevaluatedProperties"),
        "uniqueItems": _unique_items,
    },
)


def _plain_types(part: Any) -> tuple[type, ...]:
    """Those of which every value is valid."""
    only_type = isinstance(part, dict) and part.keys() & _KEYWORDS == {"type"}
    return _PLAIN_TYPES.get(str(part["type"]), ()) if only_type else ()


class Validator:
    """Checks values against one schema. A check raises TimeoutError if its patterns take too long."""

    def __init__(self, schema: Schema) -> None:
        self._whole = _Bounded(schema, registry=Registry())  # an empty registry fetches nothing
        # jsonschema would make each property's validator anew for every call, which is most of its time.
        properties = schema.get("properties", {})
        self._outline = self._whole.evolve(schema={**schema, "properties": dict.fromkeys(properties, True)})
        self._properties = {name: self._whole.evolve(schema=part) for name, part in properties.items()}
        self._plain_types = {name: _plain_types(part) for name, part in properties.items()}
        self._required = set(schema.get("required", ()))
        others = schema.keys() & _KEYWORDS - {"properties", "required", "additionalProperties"}
        self._plain_outline = others == {"type"} and schema["type"] == "object"

    def is_valid(self, value: Any) -> bool:
        """jsonschema is asked about all that is not plainly valid."""
        _seconds_left.set(PATTERN_SECONDS)
        if not isinstance(value, dict):
            return bool(self._whole.is_valid(value))
        for name, item in value.items():
            part = self._properties.get(name)
            if part and type(item) not in self._plain_types[name] and not part.is_valid(item):
                return False
        plain = self._plain_outline and self._required <= value.keys() <= self._properties.keys()
        return plain or bool(self._outline.is_valid(value))

    def allows(self, value: Any, part: Schema) -> bool:
        """Whether a part of the schema allows the value."""
        return bool(self._whole.evolve(schema=part).is_valid(value))

    def errors(self, value: Any) -> list[ValidationError]:
        _seconds_left.set(PATTERN_SECONDS)
        return list(self._whole.iter_errors(value))
