"""Tool schemas come out in a form that clients accept, and arguments are checked against them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from sop_bundles.catalog import builtin_sources, load_bundles
from sop_bundles.files.problems import Problems
from sop_bundles.loader.json_schema import normalise_schema, schema_faults
from sop_bundles.loader.toolspecs import read_toolspecs
from sop_bundles.tools.arguments import ArgumentChecker
from sop_bundles.tools.call import recordable
from sop_mcp.records import Outcome
from tests.bundles.loader.support import Play, load, refusal, spec
from tests.support import sop_bench

TEXT, NUMBER, INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}


def arguments(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    "specs",
    [
        [{"toolSpec": {"name": "f", "description": "d", "inputSchema": {"json": arguments(a=TEXT)}}}],
        {"tools": [{"name": "f", "description": "d", "inputSchema": arguments(a=TEXT)}]},
        [
            {
                "type": "function",
                "function": {"name": "f", "description": "d", "parameters": arguments(a=TEXT)},
            }
        ],
        [{"type": "function", "name": "f", "description": "d", "parameters": arguments(a=TEXT)}],
        [{"name": "f", "description": "d", "input_schema": arguments(a=TEXT)}],
    ],
)
def test_every_form_of_spec_gives_the_same_tool(tmp_path, specs):
    (tool,) = load(tmp_path, {"toolspecs.json": specs}, lookups={}).procedure.tools
    assert (tool.name, tool.description, tool.input_schema) == ("f", "d", arguments(a=TEXT))


@pytest.mark.parametrize(
    ("given_schema", "served"),
    [
        ({}, arguments()),
        ({"$schema": "x", "properties": {"a": True}}, arguments(a={})),
        (arguments(a={"type": "array"}), arguments(a={"type": "array", "items": {}})),
        (arguments(a=TEXT | {"nullable": True}), arguments(a={"type": ["string", "null"]})),
        (arguments(a={"minimum": 0, "exclusiveMinimum": True}), arguments(a={"exclusiveMinimum": 0})),
        (arguments(a={"items": [TEXT]}), arguments(a={"prefixItems": [TEXT], "items": {}})),
        (arguments(definitions=TEXT, **{"$ref": TEXT}), arguments(definitions=TEXT, **{"$ref": TEXT})),
        (
            arguments(a={"$ref": "#/$defs/t", "description": "d"}) | {"$defs": {"t": TEXT}},
            arguments(a=TEXT | {"description": "d"}),
        ),
        ({"$ref": "#/definitions/r", "definitions": {"r": arguments(a=TEXT)}}, arguments(a=TEXT)),
        (arguments(up={"$ref": "#"}), arguments(up=arguments(up={"type": "object"}))),
        (
            {"allOf": [arguments(a=TEXT) | {"required": ["a"]}, arguments(b=NUMBER)]},
            arguments(a=TEXT, b=NUMBER) | {"required": ["a"]},
        ),
        (
            {"oneOf": [arguments(k=TEXT, **{name: NUMBER}) | {"required": ["k", name]} for name in "ab"]},
            arguments(k=TEXT, a=NUMBER, b=NUMBER) | {"required": ["k"], "description": "Give a, or b."},
        ),
    ],
)
def test_a_schema_is_normalised_for_clients(given_schema, served):
    assert schema_faults(given_schema) == []
    assert normalise_schema(given_schema) == served == normalise_schema(served)


def nested(depth):
    return arguments(a=nested(depth - 1)) if depth else TEXT


def doubling(times):
    parts = {
        f"d{n}": arguments(**{side: {"$ref": f"#/$defs/d{n + 1}"} for side in "abcd"}) for n in range(times)
    }
    return {"$ref": "#/$defs/d0", "$defs": parts | {f"d{times}": TEXT}}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (arguments(a={"type": "text"}), "at $.properties.a.type"),
        (arguments(a={"pattern": "("}), "is not a 'regex'"),
        (arguments(a={"required": True}), "at $.properties.a.required"),
        (arguments(a={"$ref": "other.json#/a"}), "is remote"),
        (arguments(a={"$ref": "#/$defs/gone"}), "names no schema"),
        ({"type": "array"}, 'must have "type": "object"'),
        ({"a": TEXT}, '"properties"'),
        ("object", "invalid schema"),
        (nested(26), "24 levels"),
        (doubling(10), "10000 parts"),
    ],
)
def test_a_schema_that_cannot_be_served_is_refused(tmp_path, schema, expected):
    assert expected in refusal(tmp_path, {"toolspecs.json": [{"name": "f", "inputSchema": schema}]})


def test_built_in_schemas_pass_the_check_that_loading_skips():
    paths = [path for source in builtin_sources() for path in source.path.glob("toolspecs.json")]
    for path in paths:
        faults = Problems(path)
        assert read_toolspecs(path, faults, validate=True)
        faults.raise_any()
    assert paths


def test_repaired_schemas_pass_the_check_that_loading_skips():
    tools = [tool for bundle in load_bundles(["all"], [sop_bench()]) for tool in bundle.procedure.tools]
    assert len(tools) > 100
    for tool in tools:
        Draft202012Validator.check_schema(tool.input_schema)
        assert normalise_schema(tool.input_schema) == tool.input_schema


@pytest.mark.parametrize(
    ("schema", "sent", "received"),
    [
        (NUMBER, "5", 5),
        (NUMBER, " -2.50", -2.5),
        (INTEGER, "5.0", 5),
        (TEXT, 123, "123"),
        ({"type": "boolean"}, "False", False),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "2", 2),
        ({"type": "array", "items": INTEGER}, '["1", 2]', [1, 2]),
        (arguments(b=NUMBER, c=TEXT), '{"b": "1.5", "c": null}', {"b": 1.5}),
    ],
)
def test_an_argument_is_coerced_where_nothing_is_lost(schema, sent, received):
    checked = ArgumentChecker(arguments(a=schema)).check({"a": sent})
    assert repr(checked) == repr(({"a": received}, None))


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        (INTEGER, "5.5"),
        (INTEGER, "007"),
        (INTEGER, True),
        (NUMBER, "1,000"),
        (NUMBER, "NaN"),
        (NUMBER, "0.12345678901234567890123"),
        (TEXT, True),
        ({"type": "boolean"}, 1),
        ({"type": "array", "items": {}}, "a, b"),
        ({"type": "array", "items": {}}, "[NaN]"),
        ({"type": "array", "items": {}}, "{}"),
    ],
)
def test_an_argument_is_not_coerced_by_guessing(schema, sent):
    coerced, violation = ArgumentChecker(arguments(a=schema)).check({"a": sent})
    assert coerced is None and violation.startswith("a: ")


KEYS = st.sampled_from("abc")
SCALARS = st.sampled_from(
    [None, True, False, 0, 1, 2, -1, 1.0, 1.5, 10**30, "", "a", "ab", "1", "1.5", "true", "[1]"]
)
VALUES = SCALARS | st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=4
)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "array", "object", "null"])
BOUNDS = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
]


def schemas(depth):
    keywords = [
        st.tuples(st.just("type"), TYPES | st.lists(TYPES, min_size=1, max_size=2, unique=True)),
        st.tuples(st.sampled_from(BOUNDS), st.integers(0, 2)),
        st.tuples(st.just("enum"), st.lists(SCALARS, min_size=1, max_size=2)),
        st.tuples(st.just("required"), st.lists(KEYS, max_size=2, unique=True)),
        st.sampled_from([("pattern", "^a"), ("pattern", "b"), ("format", "date"), ("multipleOf", 2)]),
        st.tuples(st.just("additionalProperties"), st.booleans()),
    ]
    if depth:
        inner = schemas(depth - 1)
        keywords += [
            st.tuples(st.just("items"), inner),
            st.tuples(st.just("properties"), st.dictionaries(KEYS, inner)),
            st.tuples(st.sampled_from(["anyOf", "allOf"]), st.lists(inner, min_size=1, max_size=2)),
        ]
    return st.lists(st.one_of(keywords), max_size=3).map(dict)


PROBES = [
    None,
    True,
    0,
    1,
    2,
    3,
    1.0,
    1.5,
    "",
    "a",
    "ba",
    "abc",
    "1",
    "[1]",
    [],
    [1],
    ["a", True],
    [[], 1.5, 2],
]
PROBES += [{}, {"a": 1}, {"a": "a", "b": None}, {"c": [1], "d": 0}]


@settings(max_examples=250)
@given(schemas(2), VALUES)
def test_the_checker_agrees_with_jsonschema(schema, drawn):
    whole = normalise_schema(arguments(a=schema))
    original, served = Draft202012Validator(schema), Draft202012Validator(whole)
    checker = ArgumentChecker(whole)
    for value in [drawn, *PROBES]:
        valid = original.is_valid(value)
        assert served.is_valid({"a": value}) == valid
        coerced, violation = checker.check({"a": value})
        assert not valid or (coerced, violation) == (None, None)
        assert (violation is None) == served.is_valid({"a": value} if coerced is None else coerced)


def lookups(tmp_path, mode):
    tool = spec("get_order", ["order"], order=TEXT | {"pattern": "^B"}, copies=INTEGER)
    return Play(load(tmp_path, {"toolspecs.json": [tool]}, arguments=mode))


def test_a_violation_is_refused_or_recorded_as_the_bundle_says(tmp_path):
    refused = lookups(tmp_path, "enforce")("get_order", order="A1", copies="2")
    assert (refused.outcome, refused.result) == (Outcome.REFUSED, None)
    assert "order: 'A1' does not match '^B'" in refused.error
    passed = lookups(tmp_path, "record")("get_order", order="A1", copies="2")
    assert (passed.outcome, passed.result, passed.violation) == (
        Outcome.OK,
        {"amount": 12.5},
        refused.violation,
    )
    assert (passed.arguments["copies"], passed.coerced["copies"]) == ("2", 2)


def test_nan_and_unknown_tools_are_refused_in_every_bundle(tmp_path):
    play = lookups(tmp_path, "record")
    event = play("get_order", order="A1", copies=[float("nan"), float("-inf")])
    assert (event.outcome, event.arguments["copies"]) == (Outcome.REFUSED, ["NaN", "-Infinity"])
    event = play("get_ordr")
    assert (event.seq, event.outcome) == (1, Outcome.UNKNOWN_TOOL) and "'get_order'" in event.error


def test_whatever_is_sent_can_be_recorded(tmp_path):
    play = lookups(tmp_path, "record")
    deep = []
    for _ in range(5000):
        deep = [deep]
    for value in ("\ud800", {"\udfff": float("inf")}, 10**5000, deep, b"bytes", "x" * 100_000):
        event = play("get_order", order=value)
        assert not event.returned and len(event.error) < 1000
        assert json.loads(event.model_dump_json())["arguments"] == recordable({"order": value})
