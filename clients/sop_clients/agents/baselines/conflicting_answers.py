"""Finds a reply that gives two decisions. Sent one by one, the first would be final and could earn credit."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sop_clients.agents.baselines.final_answer import (
    MORE_THAN_ONE,
    UnclearAnswerError,
    object_pairs,
    tagged_values,
)
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError
from sop_mcp.records import RATIONALE_ARGUMENT

_KINDS = {"number": FieldKind.NUMBER, "boolean": FieldKind.BOOLEAN}


def decision_fields(schema: Mapping[str, Any]) -> list[DecisionField]:
    """The fields as a client knows them, from the input schema of `submit_decision`."""
    return [
        DecisionField(
            name=name,
            column=name,
            kind=FieldKind.LABEL if "enum" in own else _KINDS.get(own["type"], FieldKind.TEXT),
            labels=own.get("enum", ()),
            optional=name not in schema["required"],
        )
        for name, own in schema["properties"].items()
        if name != RATIONALE_ARGUMENT
    ]


def find_hedge(fields: Sequence[DecisionField], submissions: Sequence[str], text: str) -> str | None:
    """What to tell the model if its submissions (as JSON) and tags give two valid values for a field.

    What is no valid value, such as a sentence or a template's placeholder, is no rival to a submission.
    """
    names = [field.name for field in fields]
    given: list[tuple[str, Any]] = []
    for pairs in (object_pairs(each.strip()) for each in submissions):
        if pairs is not None:  # a field that is left out is blank
            named = [name for name, _ in pairs]
            given += [*pairs, *((name, None) for name in names if name not in named)]
    with suppress(UnclearAnswerError):
        given += tagged_values(text, names)
    for field in fields:
        values = []
        for value in (value for name, value in given if name == field.name):
            with suppress(InvalidDecisionError):
                values.append(field.read(value))
        if not all(field.equal(values[0], value) for value in values):
            return MORE_THAN_ONE.format(field=field.name)
    return None
