"""Finds the rows that can never set their name, as `total > 500` cannot after `total > 200`.

It searches for values that reach the row. Whatever is compared with constants is tried at and between them,
and any other condition as true and as false. So it may miss such a row, but never blames a sound one.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Value, from_json
from sop_mcp.rules.comparing import as_value, equal, order
from sop_mcp.rules.rulebook import Rule

_MOST_TESTS = 200_000
"""For one name."""
_MOST_SUBJECTS = 100
_OTHER_TEXT = "\0"
_ORDERS: dict[type, tuple[int, ...]] = {ast.Lt: (-1,), ast.LtE: (-1, 0), ast.Gt: (1,), ast.GtE: (0, 1)}

Trial = dict[str, Value]
"""By the source of what is compared, the value that it is given."""
Test = Callable[[Trial], bool | None]
"""None where the trial does not say."""


def unreachable(rules: Sequence[Rule]) -> Iterator[Rule]:
    search = _Search()
    earlier: list[tuple[list[str], Test, list[str]]] = []
    for rule in rules:
        subjects: list[str] = []
        items, test = (
            list(map(ast.dump, rule.for_each)),
            search.test(rule.when or ast.Constant(True), subjects),
        )
        rivals = [(other, theirs) for its, other, theirs in earlier if its in ([], items)]
        tried = dict.fromkeys([*subjects, *(subject for _, theirs in rivals for subject in theirs)])
        if not search.reaches(test, [other for other, _ in rivals], list(tried), {}):
            yield rule
        earlier.append((items, test, subjects))


class _Search:
    def __init__(self) -> None:
        self._constants: dict[str, list[Value]] = {}
        self._left = _MOST_TESTS

    def test(self, node: ast.expr, subjects: list[str]) -> Test:
        if isinstance(node, ast.Constant):
            return lambda trial: bool(node.value)
        if isinstance(node, ast.BoolOp):
            return _joined([self.test(one, subjects) for one in node.values], isinstance(node.op, ast.Or))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _negated(self.test(node.operand, subjects))
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            links = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
            return _joined([self.test(ast.Compare(a, [op], [b]), subjects) for (a, b), op in links], False)
        if isinstance(node, ast.Compare) and (test := self._comparison(node, subjects)):
            return test
        subjects.append(subject := f"bool({ast.unparse(node)})")
        return lambda trial: bool(trial[subject]) if subject in trial else None

    def _comparison(self, node: ast.Compare, subjects: list[str]) -> Test | None:
        left, op, right, side = node.left, node.ops[0], node.comparators[0], 1
        listed = isinstance(op, ast.In | ast.NotIn)
        if not listed and isinstance(left, ast.Constant):
            left, right, side = right, left, -1
        given = getattr(right, "elts", [None]) if listed else [right]
        values = [as_value(from_json(one.value)) for one in given if isinstance(one, ast.Constant)]
        if len(values) < len(given):
            return None
        plain = (isinstance(one, int | Fraction) and not isinstance(one, bool) for one in values)
        if type(op) in _ORDERS and not all(plain):
            return None
        subjects.append(subject := ast.unparse(left))
        self._constants.setdefault(subject, []).extend(values)

        def test(trial: Trial) -> bool | None:
            if subject not in trial:
                return None
            if type(op) not in _ORDERS:
                return any(equal(trial[subject], one) for one in values) is isinstance(op, ast.Eq | ast.In)
            try:
                return side * order(trial[subject], values[0]) in _ORDERS[type(op)]
            except UnknownError:
                return None

        return test

    def _samples(self, subject: str) -> list[Value]:
        if subject not in self._constants:
            return [True, False]
        constants = self._constants[subject]
        numbers = sorted({one for one in constants if isinstance(one, int | Fraction)})
        between = [Fraction(low + high, 2) for low, high in pairwise(numbers)]
        beyond: list[Value] = [numbers[0] - 1, numbers[-1] + 1] if numbers else [_OTHER_TEXT]
        return [*constants, *between, *beyond]

    def reaches(self, test: Test, rivals: list[Test], subjects: list[str], trial: Trial) -> bool:
        self._left -= 1
        if test(trial) is False:
            return False
        results = [rival(trial) for rival in rivals]
        self._left -= len(rivals)
        if True in results:
            return False
        if not subjects or self._left < 0 or len(trial) > _MOST_SUBJECTS:
            return True
        undecided = [rival for rival, result in zip(rivals, results, strict=True) if result is None]
        trials = ({**trial, subjects[0]: value} for value in self._samples(subjects[0]))
        return any(self.reaches(test, undecided, subjects[1:], one) for one in trials)


def _negated(test: Test) -> Test:
    return lambda trial: None if (result := test(trial)) is None else not result


def _joined(tests: list[Test], decisive: bool) -> Test:
    def test(trial: Trial) -> bool | None:
        results = [one(trial) for one in tests]
        return decisive if decisive in results else None if None in results else not decisive

    return test
