"""Finds a reply that gives two decisions. Sent one by one, the first would be final and could earn credit."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sop_clients.agents.baselines.final_answer import (
    MORE_THAN_ONE,
    UnclearAnswerError,
    object_pairs,
    tagged_values,
)
from sop_mcp.decision import DecisionField, InvalidDecisionError


def find_hedge(fields: Sequence[DecisionField], submissions: Sequence[str], text: str) -> str | None:
    """What to tell the model if its submissions (as JSON) and tags give two valid values for a field.

    What is no valid value, such as a sentence or a template's placeholder, is no rival to a submission.
    """
    objects = (object_pairs(each.strip()) for each in submissions)
    return conflict_among(fields, [pairs for pairs in objects if pairs is not None], text)


def conflict_among(
    fields: Sequence[DecisionField], submissions: Sequence[Sequence[tuple[Any, Any]]], text: str
) -> str | None:
    """The same for submissions that have been read into their members."""
    names = [field.name for field in fields]
    given: list[tuple[str, Any]] = []
    for pairs in submissions:  # a field that is left out is blank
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
