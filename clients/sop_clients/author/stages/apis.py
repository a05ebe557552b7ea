"""Stage 4, the tool APIs and their dependencies, through which an agent must be able to reach every fact."""

from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from pydantic import Field

from sop_clients.author.stages.parsing import Name, Part, Sentence, parse_json, refuse, repeated, unknown
from sop_clients.author.stages.schema import Schema, ValueType


class Argument(Part):
    name: Name
    type: ValueType
    description: Sentence


class Api(Part):
    name: Name
    purpose: Sentence
    arguments: list[Argument]
    reveals: list[str]
    """Facts of the schema."""
    depends_on: list[str] = Field(default=[])
    implementation: Literal["lookup", "code"]
    behaviour: str = ""


class _File(Part):
    tools: list[Api] = Field(min_length=1)


def read_apis(text: str, schema: Schema, taken: Collection[str] = ()) -> list[Api]:
    apis = parse_json(text, _File).tools
    refuse(f"The tool {api.name} already exists. Leave it out." for api in apis if api.name in taken)
    refuse(_problems(apis, schema))
    refuse(_unreachable(apis, schema))
    return apis


def _problems(apis: Sequence[Api], schema: Schema) -> Iterator[str]:
    facts = [fact.name for fact in schema.facts]
    yield from repeated((api.name for api in apis), "The tool name")
    for api in apis:
        yield from unknown(api.reveals, facts, f"{api.name}, reveals", "a fact of the schema")
        yield from unknown(api.depends_on, (one.name for one in apis), f"{api.name}, depends_on", "a tool")
        yield from repeated((argument.name for argument in api.arguments), f"In {api.name}, the argument")
        for argument in api.arguments:
            datum = schema.data.get(argument.name)
            if datum and datum.type != argument.type:
                yield f"{api.name}: {argument.name} is of type {datum.type} in the schema."
        if api.implementation == "code":
            if not api.behaviour.strip():
                yield f"{api.name}: a code tool needs its behaviour described."
            continue
        key = schema.data.get(api.arguments[0].name) if len(api.arguments) == 1 else None
        if key is None or key.type not in ("text", "integer") or not api.reveals:
            yield (
                f"{api.name}: a lookup takes one argument, which is an input or fact of type text or "
                "integer, and reveals at least one fact."
            )
    for fact in (fact for fact in facts if not any(fact in api.reveals for api in apis)):
        yield f"No tool reveals the fact {fact}."


def _unreachable(apis: Sequence[Api], schema: Schema) -> Iterator[str]:
    by_name = {api.name: api for api in apis}
    try:
        order = list(TopologicalSorter({api.name: api.depends_on for api in apis}).static_order())
    except CycleError as error:
        yield f"These tools depend on each other in a circle: {', '.join(error.args[1])}."
        return
    facts = {fact.name for fact in schema.facts}
    known_after: dict[str, set[str]] = {}
    for api in (by_name[name] for name in order):
        known = {fact for earlier in api.depends_on for fact in known_after[earlier]}
        for argument in (one.name for one in api.arguments if one.name in facts - known):
            yield f"{api.name} takes {argument}, but does not depend on a tool that reveals it."
        known_after[api.name] = known.union(api.reveals)
