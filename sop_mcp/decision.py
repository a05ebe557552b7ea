"""Decision fields, and the one definition of when two answers are equal and of the constant answer.

Nothing here matches by substring, picks from a list or repairs a sentence: an answer is one value.
"""

import bisect
import datetime
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from sop_mcp.notation import ANY, Notation
from sop_mcp.values import (
    as_decimal,
    clean_text,
    exact,
    fold_cell,
    fold_choice,
    read_date,
    read_list,
    read_number,
    spells_blank,
)

Scalar = str | bool | int | float
Value = Scalar | tuple[Scalar, ...] | None
"""The value of one decision field. None is blank, and a date is ISO 8601 text."""

Decision = dict[str, Value]
"""Values by field name."""

_BOOLEANS = {"true": True, "false": False}
_THOUSANDS = re.compile(r"[0-9],[0-9]{3}\b")
_ISO_MOMENT = re.compile(r"[0-9-]{10}[T ][0-9]{2}:[0-9:.]{2,15}(Z|(?<=:..:..)[+-]..:..)?")
_MOST_CONSTANTS_TRIED = 200


class InvalidDecisionError(ValueError):
    """An answer is not a value of its field. The message never depends on the task's label."""


class FieldKind(StrEnum):
    LABEL = "label"
    """One of the field's choices."""
    NUMBER = "number"
    BOOLEAN = "boolean"
    TEXT = "text"
    DATE = "date"


def field_name(column: str) -> str:
    """The argument of `submit_decision` that stands for an output column."""
    return re.sub(r"[^A-Za-z0-9_]", "_", column)


def _text_form(text: str) -> str:
    """ISO 8601 has several spellings of a date with a time, and no type names one of them."""
    if _ISO_MOMENT.fullmatch(text):
        with suppress(ValueError):  # there is no such day or time
            return str(datetime.datetime.fromisoformat(text)).removesuffix("+00:00")
    return fold_cell(text)


class DecisionField(BaseModel):
    """One graded value of a decision."""

    model_config = ConfigDict(frozen=True)

    name: str
    """The argument of `submit_decision`."""
    column: str
    """The output column that holds the label."""
    kind: FieldKind
    labels: tuple[str, ...] = ()
    """The choices, sorted, under the name by which they are stored."""
    optional: bool = False
    """Whether blank is a possible answer."""
    tolerance: float = 0.0
    """The largest absolute difference at which two numbers are still equal."""
    description: str = ""
    """What the agent is told about the field."""
    is_list: bool = False
    """Whether the value is a list of items of this kind."""
    ordered: bool = False
    """Whether the order of a list counts."""
    literal: bool = False
    """Whether some label is a word such as None, so that such words are text here and not blank."""
    notation: Notation | None = Field(default=None, exclude_if=lambda notation: notation is None)
    """For text that spells amounts, dates, times, or yes and no, which are then compared by value."""

    @property
    def choices(self) -> tuple[str, ...]:
        """The values that the field allows, if it lists them."""
        return self.labels

    @cached_property
    def _choices_by_form(self) -> dict[str, str]:
        return {fold_choice(choice): choice for choice in self.choices}

    @property
    def expects(self) -> str:
        """What the field takes, in words."""
        item = {
            FieldKind.LABEL: "exactly one of " + ", ".join(f'"{choice}"' for choice in self.choices),
            FieldKind.NUMBER: "one finite number, with no unit or thousands separator",
            FieldKind.BOOLEAN: "true or false",
            FieldKind.TEXT: "one string",
            FieldKind.DATE: "one date, as YYYY-MM-DD",
        }[self.kind]
        return f"a list, each item {item}" if self.is_list else item

    def json_schema(self, description: str = "") -> dict[str, Any]:
        """The schema of a filled value. `description` gains what the schema's keywords do not say."""
        plain = self.kind in (FieldKind.NUMBER, FieldKind.BOOLEAN)
        item: dict[str, Any] = {"type": self.kind.value if plain else "string"}
        words = [description, "Write a date as YYYY-MM-DD." if self.kind is FieldKind.DATE else ""]
        if self.is_list:
            words.append("The order counts." if self.ordered else "In any order.")
        said = {"description": text} if (text := " ".join(filter(None, words))) else {}
        listed = {"enum": list(self.choices)} if self.kind is FieldKind.LABEL else {}
        return {"type": "array", **said, "items": item | listed} if self.is_list else item | said | listed

    def read(self, answer: Any) -> Value:
        """The value that an answer names, or InvalidDecisionError. A list in no order comes sorted."""
        if answer is None or (isinstance(answer, str) and not answer.strip()):
            if self.optional:
                return None
            raise InvalidDecisionError(f"{self.name} is required: give {self.expects}.")
        value = self._read_items(answer) if self.is_list else self._read_one(answer)
        if value is None and not (self.optional and isinstance(answer, str) and spells_blank(answer)):
            raise InvalidDecisionError(f"{self.name} must be {self.expects}.")
        return value

    def _read_items(self, answer: Any) -> tuple[Scalar, ...] | None:
        items = answer if isinstance(answer, list | tuple) else [answer]
        if isinstance(answer, str) and fold_choice(answer) not in self._choices_by_form:
            if self.kind is FieldKind.NUMBER and answer[0] != "[" and _THOUSANDS.search(answer):
                return None  # one number or two
            if (parts := read_list(answer.strip())) is None:
                return None
            items = parts
        values = [value for item in items if (value := self._read_one(item)) not in (None, "")]
        if len(values) < len(items):
            return None
        return tuple(values if self.ordered else sorted(values, key=self._form))

    def _read_one(self, answer: Any) -> Scalar | None:
        if not isinstance(answer, Scalar) or (isinstance(answer, float) and not math.isfinite(answer)):
            return None
        text = str(answer).strip()
        if self.kind is FieldKind.LABEL:
            return self._choices_by_form.get(fold_choice(text))
        if self.kind is FieldKind.BOOLEAN:
            return _BOOLEANS.get(text.casefold())
        if self.kind is FieldKind.TEXT:
            return clean_text(text)
        return read_date(text) if self.kind is FieldKind.DATE else read_number(text)

    def _form(self, value: Scalar) -> Any:
        if self.kind is FieldKind.TEXT:
            return self.notation.form(value) if self.notation else _text_form(str(value))
        if self.kind is FieldKind.NUMBER and not isinstance(value, str):
            return exact(as_decimal(value) if isinstance(value, float) else value)
        return value

    def _items(self, value: Value) -> Sequence[Scalar]:
        """A list of text whose only item is a word such as None is empty."""
        if not isinstance(value, tuple | list):
            return () if value is None else (value,)
        is_lone_text = len(value) == 1 and self.kind is FieldKind.TEXT and not self.literal
        return () if is_lone_text and spells_blank(str(value[0])) else value

    def form(self, value: Value) -> Hashable:
        """A key that values which have been read share if they are equal, tolerance aside."""
        if isinstance(value, tuple | list):
            return tuple(map(self._form, self._items(value))) or None
        return None if value is None else self._form(value)

    def equal(self, answer: Any, label: Any) -> bool:
        """Whether an answer names the label's value. One that names no value equals nothing."""
        try:
            left, right = self.read(answer), self.read(label)
        except InvalidDecisionError:
            return False
        if self.notation:
            return self.notation.equal(left, right)
        given, wanted = self._items(left), self._items(right)
        if not wanted and len(given) == 1 and self.kind is FieldKind.TEXT:
            return self.optional and not self.literal and spells_blank(str(given[0]))
        if len(given) != len(wanted):
            return False
        pairs = zip(map(self._form, given), map(self._form, wanted), strict=True)
        if self.tolerance and self.kind is FieldKind.NUMBER:
            return all(abs(one - other) <= exact(self.tolerance) for one, other in pairs)
        return all(one == other for one, other in pairs)


def read_decision(fields: Sequence[DecisionField], answers: Mapping[str, Any]) -> Decision:
    """A whole decision from answers by field name or column, or InvalidDecisionError with every fault."""
    names = [field.name for field in fields]
    keys = [field.name if field.name in answers else field.column for field in fields]
    known = f"the fields are {', '.join(names)}" if names else "there are none"
    faults = [
        f"{name[:80]!r} is not a decision field; {known}."
        for name in [name for name in answers if name not in keys][:5]
    ]
    decision: Decision = {}
    for field, key in zip(fields, keys, strict=True):
        try:
            decision[field.name] = field.read(answers.get(key))
        except InvalidDecisionError as error:
            faults.append(str(error))
    if faults:
        raise InvalidDecisionError(" ".join(faults))
    return decision


def same_decision(fields: Sequence[DecisionField], left: Mapping[str, Any], right: Mapping[str, Any]) -> bool:
    """Whether an answer, on the left, equals a label in every field."""
    return all(field.equal(left.get(field.name), right.get(field.name)) for field in fields)


_TEXT, _NUMBER, _BOOLEAN = (
    DecisionField(name="value", column="value", kind=kind, optional=True, literal=True)
    for kind in (FieldKind.TEXT, FieldKind.NUMBER, FieldKind.BOOLEAN)
)


def same_value(sent: Any, right: Any, *, ordered: bool = True) -> bool:
    """Whether a JSON value that has no field, such as an argument, equals the right one as answers do."""
    if isinstance(right, str):
        by_value = isinstance(sent, Scalar) and read_number(right) is None  # bare digits as text are a code
        return sent == right or _TEXT.equal(sent, right) or (by_value and ANY.equal(sent, right))
    if isinstance(right, list | tuple):
        if not isinstance(sent, list | tuple) or len(sent) != len(right):
            return False
        return all(map(same_value, sent, right)) or (not ordered and _same_items(list(sent), right))
    if isinstance(right, dict):
        return isinstance(sent, dict) and all(same_value(sent.get(n), right.get(n)) for n in {*sent, *right})
    return (_BOOLEAN if isinstance(right, bool) else _NUMBER).equal(sent, right)


def _same_items(left: list[Any], right: Sequence[Any]) -> bool:
    for wanted in right:
        place = next((place for place, item in enumerate(left) if same_value(item, wanted)), None)
        if place is None:
            return False
        del left[place]
    return True


class ConstantAnswer(NamedTuple):
    decision: Decision
    right: int
    """The number of tasks on which it is right."""


def constant_answer(fields: Sequence[DecisionField], labels: Iterable[Mapping[str, Value]]) -> ConstantAnswer:
    """The label that is right on the most tasks when it is given as the answer to all. Ties go to the first.

    With two or more fields that have a tolerance, only the 200 most promising labels are tried.
    """
    counts = Counter(tuple(one.get(field.name) for field in fields) for one in labels)
    loose = [place for place, field in enumerate(fields) if field.tolerance and not field.is_list]
    # Only labels that agree in the other fields can be equal.
    groups: dict[Hashable, list[tuple[Value, ...]]] = defaultdict(list)
    for values in counts:
        forms = enumerate(map(DecisionField.form, fields, values))
        groups[tuple(form is None if place in loose else form for place, form in forms)].append(values)
    first = {values: place for place, values in enumerate(counts)}
    windows = [window for group in groups.values() for window in _windows(fields, loose, group, counts)]
    windows.sort(key=lambda window: (-window.tasks, first[window.centre]))
    names = [field.name for field in fields]
    best = ConstantAnswer(dict.fromkeys(names), 0)
    for window in windows[:_MOST_CONSTANTS_TRIED]:
        if window.tasks <= best.right:
            break
        decision = dict(zip(names, window.centre, strict=True))
        near = (window.group[place] for place in window.places)
        right = sum(counts[v] for v in near if all(map(DecisionField.equal, fields, window.centre, v)))
        best = max(best, ConstantAnswer(decision, right), key=lambda answer: answer.right)
    return best


class _Window(NamedTuple):
    """A label, and those of its group that are within the first tolerance of it."""

    centre: tuple[Value, ...]
    group: Sequence[tuple[Value, ...]]
    places: range
    tasks: int


def _windows(
    fields: Sequence[DecisionField],
    loose: Sequence[int],
    group: list[tuple[Value, ...]],
    counts: Mapping[tuple[Value, ...], int],
) -> Iterable[_Window]:
    def number(values: tuple[Value, ...]) -> Any:
        value = values[loose[0]] if loose else None
        return exact(value) if isinstance(value, int | float) else 0

    group.sort(key=number)
    numbers, before = [number(values) for values in group], [0]
    for values in group:
        before.append(before[-1] + counts[values])
    reach = exact(fields[loose[0]].tolerance) if loose else 0
    for values, middle in zip(group, numbers, strict=True):
        low, high = bisect.bisect_left(numbers, middle - reach), bisect.bisect_right(numbers, middle + reach)
        yield _Window(values, group, range(low, high), before[high] - before[low])
