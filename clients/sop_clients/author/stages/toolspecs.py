"""Stage 5, the tool specifications: all that an agent is told about the tools."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from sop_bundles.loader.json_schema import SchemaError, normalise_schema, schema_faults
from sop_bundles.tools.arguments import ArgumentChecker
from sop_clients.author.stages.apis import Api
from sop_clients.author.stages.cases import Case
from sop_clients.author.stages.parsing import Part, Sentence, parse_json, refuse, repeated, unknown
from sop_clients.author.stages.schema import Datum, Schema, mentions

_JSON_TYPES = {"text": "string", "date": "string", "list": "array"}


class Spec(Part):
    name: str
    description: Sentence
    input_schema: dict[str, Any] = Field(alias="inputSchema")


class _File(Part):
    tools: list[Spec]


def read_toolspecs(text: str, schema: Schema, cases: Sequence[Case], apis: Sequence[Api]) -> list[Spec]:
    specs = parse_json(text, _File).tools
    by_name = {spec.name: spec for spec in specs}
    problems = [
        *repeated((spec.name for spec in specs), "The tool name"),
        *unknown(by_name, (api.name for api in apis), "tools", "one of the APIs"),
    ]
    for api in apis:
        if spec := by_name.get(api.name):
            problems += _argument_problems(spec, api, cases)
            terms = [term for fact in api.reveals for term in _terms(schema.data[fact])]
            if missing := [term for term in terms if not mentions(spec.description, term)]:
                problems.append(
                    f"{api.name}: the description must name, from its result: {', '.join(missing)}."
                )
        else:
            problems.append(f"{api.name} has no specification.")
    refuse(problems)
    return specs


def _terms(datum: Datum) -> list[str]:
    return [datum.name, *datum.values, *(term for field in datum.fields for term in _terms(field))]


def _argument_problems(spec: Spec, api: Api, cases: Sequence[Case]) -> Iterator[str]:
    where = f"{api.name}, inputSchema"
    try:
        faults = schema_faults(spec.input_schema)
        given = {} if faults else normalise_schema(spec.input_schema)
    except SchemaError as error:
        faults = [str(error)]
    if faults:
        yield from (f"{where}: {fault}" for fault in faults)
        return
    names = {argument.name for argument in api.arguments}
    if not names == set(given["properties"]) == set(given.get("required", ())):
        yield f"{where}: properties and required must both be exactly: {', '.join(sorted(names)) or 'empty'}."
        return
    for argument in api.arguments:
        declared, expected = given["properties"][argument.name], _JSON_TYPES.get(argument.type, argument.type)
        if declared.get("type") != expected or not declared.get("description"):
            yield f'{where}: {argument.name} needs "type": "{expected}" and a description.'
            continue
        checker = ArgumentChecker({"type": "object", "properties": {argument.name: declared}})
        values = (value for case in cases if (value := case.data.get(argument.name)) is not None)
        if violation := next(filter(None, (checker.check({argument.name: v})[1] for v in values)), None):
            yield f"{where}: it refuses a value that a case has. {violation}."
