"""Decision fields, and the one definition of when two answers are equal.

Nothing here matches by substring, picks from a list or repairs a sentence: an answer is one value.
"""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

Value = str | bool | int | float | None
"""The value of one decision field. None is blank."""

Decision = dict[str, Value]
"""Values by field name."""

_SEPARATORS = re.compile(r"[\s_-]+")
_NUMBER = re.compile(r"[+-]?([0-9]{1,100}(\.[0-9]{0,100})?|\.[0-9]{1,100})([eE][+-]?[0-9]{1,3})?")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_BOOLEANS = {"true": True, "false": False}


class InvalidDecisionError(ValueError):
    """An answer is not a value of its field. The message never depends on the task's label."""


class FieldKind(StrEnum):
    LABEL = "label"
    NUMBER = "number"
    BOOLEAN = "boolean"
    TEXT = "text"


def field_name(column: str) -> str:
    """The argument of `submit_decision` that stands for an output column."""
    return re.sub(r"[^A-Za-z0-9_]", "_", column)


def normalise_label(label: str) -> str:
    """Fold case, surrounding space and separators. Separators stay, so `A-` is not `A`."""
    return _SEPARATORS.sub(" ", label.strip().casefold())


class DecisionField(BaseModel):
    """One graded value of a decision."""

    model_config = ConfigDict(frozen=True)

    name: str
    """The argument of `submit_decision`."""
    column: str
    """The output column that holds the label."""
    kind: FieldKind
    labels: tuple[str, ...] = ()
    """The possible answers of a label field, sorted."""
    optional: bool = False
    """Whether blank is a possible answer."""
    tolerance: float = 0.0
    """The largest absolute difference at which two numbers are still equal."""
    description: str = ""
    """What the agent is told about the field."""

    @cached_property
    def _labels_by_form(self) -> dict[str, str]:
        return {normalise_label(label): label for label in self.labels}

    @property
    def expects(self) -> str:
        """What the field takes, in words."""
        return {
            FieldKind.LABEL: "exactly one of " + ", ".join(f'"{label}"' for label in self.labels),
            FieldKind.NUMBER: "one finite number, with no unit or thousands separator",
            FieldKind.BOOLEAN: "true or false",
            FieldKind.TEXT: "one string",
        }[self.kind]

    def read(self, answer: Any) -> Value:
        """The value that an answer names, or InvalidDecisionError."""
        if answer is None or (isinstance(answer, str) and not answer.strip()):
            if self.optional:
                return None
            raise InvalidDecisionError(f"{self.name} is required: give {self.expects}.")
        value = self._parse(answer) if isinstance(answer, str | int | float) else None
        if value is None:
            raise InvalidDecisionError(f"{self.name} must be {self.expects}.")
        return value

    def _parse(self, answer: str | int | float) -> Value:
        if isinstance(answer, float) and not math.isfinite(answer):
            return None
        text = str(answer).strip()
        if self.kind is FieldKind.LABEL:
            return self._labels_by_form.get(normalise_label(text))
        if self.kind is FieldKind.BOOLEAN:
            return _BOOLEANS.get(text.casefold())
        if self.kind is FieldKind.TEXT:
            return text
        if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            return None
        return int(text) if _INTEGER.fullmatch(text) else float(text)

    def equal(self, answer: Any, label: Any) -> bool:
        """Whether two answers name the same value. One that names no value equals nothing."""
        try:
            left, right = self.read(answer), self.read(label)
        except InvalidDecisionError:
            return False
        if left is None or right is None:
            return left is right
        if self.kind is FieldKind.NUMBER:
            return abs(_decimal(left) - _decimal(right)) <= _decimal(self.tolerance)
        if self.kind is FieldKind.TEXT:
            return str(left).casefold() == str(right).casefold()
        return left == right


def _decimal(number: str | int | float) -> Decimal:
    # Fifteen digits drop binary rounding (0.1 + 0.2) and nothing that was written on purpose.
    return Decimal(f"{number:.15g}") if isinstance(number, float) else Decimal(number)


def read_decision(fields: Sequence[DecisionField], answers: Mapping[str, Any]) -> Decision:
    """A whole decision from answers by field name, or InvalidDecisionError with every fault."""
    names = [field.name for field in fields]
    faults = [
        f"{name[:80]!r} is not a decision field; the fields are {', '.join(names)}."
        for name in [name for name in answers if name not in names][:5]
    ]
    decision: Decision = {}
    for field in fields:
        try:
            decision[field.name] = field.read(answers.get(field.name))
        except InvalidDecisionError as error:
            faults.append(str(error))
    if faults:
        raise InvalidDecisionError(" ".join(faults))
    return decision


def same_decision(fields: Sequence[DecisionField], left: Mapping[str, Any], right: Mapping[str, Any]) -> bool:
    """Whether two decisions are equal in every field."""
    return all(field.equal(left.get(field.name), right.get(field.name)) for field in fields)
