"""Finds the conditions by which a loop picks a table's rows, so that an index can find them."""

import ast
from collections.abc import Collection, Iterator, Sequence

from sop_mcp.rules.names import name_form
from sop_mcp.rules.syntax import conjuncts, names_in

_LOOPS = (ast.ListComp, ast.GeneratorExp, ast.DictComp)


def picks(
    loop: ast.comprehension, conditions: Sequence[ast.expr], unset: Collection[str], per_item: Collection[str]
) -> Iterator[tuple[str, ast.expr]]:
    """Each column that must equal a value, with that value. `unset` are the variables that it cannot use."""
    if not isinstance(loop.target, ast.Name) or not isinstance(loop.iter, ast.Name):
        return
    for test in (part for condition in conditions for part in conjuncts(condition)):
        for cell, value in _equated(test):
            column = _column(cell, loop.target.id)
            varies = any(name in unset or name_form(name) in per_item for name in names_in(value))
            # A value is compiled once more here, which for loops within loops would double at each depth.
            if column and not varies and not any(isinstance(node, _LOOPS) for node in ast.walk(value)):
                yield column, value


def _equated(test: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    if not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return []
    left, right = test.left, test.comparators[0]
    if isinstance(test.ops[0], ast.In):
        return [(left, ast.Call(ast.Name("one_of"), [_if_listed(right)], []))]
    return [(left, right), (right, left)] if isinstance(test.ops[0], ast.Eq) else []


def _if_listed(container: ast.expr) -> ast.expr:
    """The same if it is a list. Of a text or a table this cannot be worked out, and so picks nothing."""
    return ast.BinOp(container, ast.Add(), ast.List([]))


def _column(node: ast.expr, variable: str) -> str | None:
    if not isinstance(node, ast.Attribute | ast.Subscript) or getattr(node.value, "id", None) != variable:
        return None
    if isinstance(node, ast.Attribute):
        return node.attr
    named = node.slice.value if isinstance(node.slice, ast.Constant) else None
    return named if isinstance(named, str) else None
