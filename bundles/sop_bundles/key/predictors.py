"""Measures how far one value for each task gives the task's label away.

No rule is scored on the rows that it was fitted to, and none may have many more parts than there are
labels. So ids and near-unique columns, which fit any labels, predict nothing.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError, Value, constant_answer
from sop_mcp.values import fold_choice

_CHANCE = 0.001
_LEAST_TASKS = 4
HINTS = 0.6
"""The least gain that is ever reported."""
# The share of the constant answer's mistakes that a mirror of the label avoids.
_COPY = 0.9
_RENAMED = 0.98
# Blanks in fewer tasks than this are more likely a branch of the SOP than an artefact of the data.
_COMMON = 0.2
_NOTHING = object()
_DIGITS = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Prediction:
    """How well one rule gets the labels from the values."""

    how: str
    """The rule, as the end of a sentence about the value."""
    right: int
    total: int
    constant: int
    """How many the best constant answer gets right."""
    mirror: bool = False
    """Whether the value is the label under this or another name, and not just strong evidence for it."""

    @property
    def gain(self) -> float:
        """The share of the constant answer's mistakes that the rule avoids."""
        return (self.right - self.constant) / (self.total - self.constant)

    def __str__(self) -> str:
        return (
            f"It {self.how} on {self.right} of {self.total} tasks; "
            f"the best constant answer gets {self.constant}."
        )


class Target:
    """One field's labels on some tasks. Each method takes one value for each of those tasks.

    In a `small_sample` a fair clue can be right every time, so a rule must prove itself better than one.
    """

    def __init__(self, field: DecisionField, labels: Sequence[Value], *, small_sample: bool = False) -> None:
        self._small_sample = small_sample
        self._field = field
        self._labels = labels
        self._counts = Counter(labels)
        self._constant = constant_answer([field], ({field.name: label} for label in labels)).right
        self._testable = len(labels) >= _LEAST_TASKS and self._constant < len(labels)

    def by_copying(self, values: Sequence[Any]) -> Prediction | None:
        """The value is the label, or is a text that names it and no other."""
        if not self._testable:
            return None
        named = self._naming()
        answers: dict[Hashable, Any] = {}
        right = 0
        for value, label in zip(values, self._labels, strict=True):
            key = _category(value)
            if key not in answers:
                try:
                    answers[key] = self._field.read(value)
                except InvalidDecisionError:
                    answers[key] = named(value)
            right += answers[key] is not _NOTHING and self._field.equal(answers[key], label)
        # Two unrelated columns of true and false agree too easily for a few rows to mean anything.
        by_luck = self._field.kind is FieldKind.BOOLEAN
        return self._scored("is or names the label", right, by_luck, self._gain(right) >= _COPY)

    def by_plain_copy(self, values: Sequence[Any]) -> Prediction | None:
        """A mirror that neither luck nor a fair clue explains, however few the tasks."""
        found = self.by_copying(values)
        if found is None or not found.mirror:
            return None
        fair = found.constant + (0 if found.right == found.total else HINTS * (found.total - found.constant))
        return found if chance(found.right, found.total, fair / found.total) <= _CHANCE else None

    def by_category(self, values: Sequence[Any]) -> Prediction | None:
        """Each of a few values, or of a few prefixes of ids, stands for one label."""
        if not self._testable:
            return None
        most = 2 * min(len(self._counts), 30) + 2
        keys = list(map(_category, values))
        if len(set(keys)) > most:
            keys = [
                _category(_DIGITS.sub("", v) if isinstance(v, str) and " " not in v else v) for v in values
            ]
        if len(set(keys)) > most:
            return None
        right = fitted = 0
        for counts in self._grouped(keys).values():
            # Leave one out: a row is right if its label still leads its group without it.
            (_, first), (_, second) = [*counts.most_common(2), (None, 0)][:2]
            right += first if first - 1 > second else 0
            fitted += first
        return self._scored("maps to the label", right, True, self._gain(fitted) >= _RENAMED)

    def by_range(self, values: Sequence[Any]) -> Prediction | None:
        """Ranges of a number stand for labels. Each distinct number is predicted from the next lower one."""
        if not self._testable or any(type(value) not in (int, float) for value in values):
            return None
        groups = self._grouped(values)
        if _is_serial(values):
            return None
        ordered = [groups[number] for number in sorted(set(values))]
        neighbours = [*pairwise(ordered), *([(ordered[1], ordered[0])] if len(ordered) > 1 else [])]
        right = sum(counts[other.most_common(1)[0][0]] for other, counts in neighbours)
        return self._scored("falls in a range that gives the label", right, True, False)

    def by_blank(self, values: Sequence[Any]) -> tuple[Value, int] | None:
        """The label that every task with a blank value has, and their number, if that is beyond chance."""
        labels = [label for value, label in zip(values, self._labels, strict=True) if value in (None, "")]
        if len(set(labels)) != 1 or labels[0] is None or not self._testable:
            return None
        rate = self._counts[labels[0]] / len(self._labels)
        common = len(labels) >= _COMMON * len(values)
        return (labels[0], len(labels)) if common and rate ** len(labels) < _CHANCE**2 else None

    def _grouped(self, keys: Sequence[Hashable]) -> dict[Hashable, Counter[Value]]:
        groups: dict[Hashable, Counter[Value]] = defaultdict(Counter)
        for key, label in zip(keys, self._labels, strict=True):
            groups[key][label] += 1
        return groups

    def _naming(self) -> Callable[[Any], object]:
        forms = {fold_choice(choice): choice for choice in self._field.choices}
        # The longest first, so that "permanent closure" is not also read as "closure".
        either = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        pattern = re.compile(rf"(?<!\w)({either})(?!\w)")

        def named(value: Any) -> object:
            text = value if isinstance(value, str) else dumps(value) if isinstance(value, list) else ""
            found = set(pattern.findall(fold_choice(text))) if forms else set()
            return forms[found.pop()] if len(found) == 1 else _NOTHING

        return named

    def _gain(self, right: int) -> float:
        return (right - self._constant) / (len(self._labels) - self._constant)

    def _scored(self, how: str, right: int, by_luck: bool, mirror: bool) -> Prediction | None:
        total = len(self._labels)
        luck = self._constant + (HINTS * (total - self._constant) if self._small_sample else 0)
        if right <= luck or (
            (by_luck or self._small_sample) and chance(right, total, luck / total) > _CHANCE
        ):
            return None
        return Prediction(how, right, total, self._constant, mirror)


def chance(right: int, total: int, rate: float) -> float:
    """An upper bound on the chance of `right` or more hits at this rate: Chernoff's, exact when all hit."""
    share = right / total
    if share <= rate:
        return 1.0
    misses = (1 - share) * math.log((1 - share) / (1 - rate)) if share < 1 else 0.0
    return math.exp(-total * (share * math.log(share / rate) + misses))


def _category(value: Any) -> Hashable:
    return dumps(value) if isinstance(value, list | dict) else (type(value) is bool, value)


def _is_serial(numbers: Sequence[Any]) -> bool:
    """Whether these are ids given out in order, which follow the label in a table that is sorted by it."""
    if len(set(numbers)) < len(numbers) or any(number != int(number) for number in numbers):
        return False
    steps = {later > earlier for earlier, later in pairwise(numbers)}
    return len(steps) == 1 or max(numbers) - min(numbers) < 2 * len(numbers)
