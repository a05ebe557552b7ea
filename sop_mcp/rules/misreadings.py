"""Misreadings: each is one small change to one rule."""

import ast
import copy
import datetime
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from sop_mcp.rule_values import spelt, to_text
from sop_mcp.rules.forms import GUARDS, Form
from sop_mcp.rules.names import name_form
from sop_mcp.rules.picks import picks
from sop_mcp.rules.rulebook import Rule, Rulebook
from sop_mcp.rules.syntax import conjuncts, names_in

_NEIGHBOURS: dict[type, tuple[ast.cmpop, str]] = {
    ast.Gt: (ast.GtE(), ">= for >"),
    ast.GtE: (ast.Gt(), "> for >="),
    ast.Lt: (ast.LtE(), "<= for <"),
    ast.LtE: (ast.Lt(), "< for <="),
}
_LONGEST_SHOWN = 70
_Edit = tuple[ast.AST, ast.expr, str]
"""A node, what takes its place, and that in words."""


@dataclass(eq=False)
class Misreading:
    """It is compiled only if it is tried. With no `edit` and no `later`, the row is ignored."""

    right: Rulebook
    rule: Rule
    change: str
    """Words that can follow "with"."""
    edit: tuple[ast.AST, ast.expr] | None = None
    later: Rule | None = None
    """The row with which it changes places."""

    @cached_property
    def misread(self) -> Rule | None:
        """What stands in the row's place."""
        if self.edit is None:
            return self.later
        cells = self.rule.then, self.rule.when, self.rule.for_each
        return self.right.variant(self.rule, *copy.deepcopy(cells, {id(self.edit[0]): self.edit[1]}))

    @property
    def book(self) -> Rulebook:
        swapped = {self.later: self.rule} if self.later else {}
        return self.right.replacing({self.rule: self.misread, **swapped})


def title(rule: Rule) -> str:
    """A helper has no name, and goes by what it sets."""
    return rule.name or rule.then.name or rule.then.form


def by_facts(book: Rulebook, trace_parts: frozenset[str]) -> Rulebook:
    """The book with each guard cut down to the conditions that a case's facts settle, if it has any."""

    def is_settled(node: ast.AST) -> bool:
        names = [name for one in names_in(node) for name in (one, f"{one}()")]
        return trace_parts.isdisjoint(book.leaves(names))

    def cut(rule: Rule) -> Rule | None:
        parts = list(filter(is_settled, conjuncts(rule.when))) if rule.when else []
        if (rule.when and not parts) or not all(map(is_settled, rule.for_each)):
            return None
        return book.variant(rule, rule.then, _joined(ast.And(), parts) if parts else None, rule.for_each)

    return book.replacing({rule: cut(rule) for rule in book.guards})


def misreadings(book: Rulebook) -> list[Misreading]:
    """Those of a book that `by_facts` gave, in the order of its rows."""
    found = []
    for rule in [*itertools.chain(*book.setters.values()), *book.demands, *book.guards]:
        trees = [tree for column, tree in rule.trees if column != "then" or rule.then.form not in GUARDS]
        edits = [edit for tree in trees for edit in _edits(tree, tree, _links(tree))]
        if rule.when and len(conjuncts(rule.when)) == 1:
            edits += [_dropped(rule.when, ast.Constant(True), rule.when)]
        found += [Misreading(book, rule, change, (old, new)) for old, new, change in edits]
        is_default = rule.then.name and not rule.when and book.setters[name_form(rule.then.name)][-1] is rule
        if rule.then.form is not Form.MAY and not is_default:
            found.append(Misreading(book, rule, f"the row {_row(book, rule)} ignored"))
    for rules in book.setters.values():
        for rule, later in itertools.pairwise(rules):
            change = f"the row {_row(book, rule)} put after that of {title(later)}"
            found.append(Misreading(book, rule, change, later=later))
    return sorted(found, key=lambda one: one.rule.index)


def _edits(node: ast.AST, within: ast.AST, links: set[ast.expr]) -> Iterator[_Edit]:
    """`within` is what a change is shown in. An index or a format is no figure of the SOP's."""
    within = node if isinstance(node, ast.Compare) or isinstance(within, ast.comprehension) else within
    if isinstance(node, ast.Compare):
        for at, op in enumerate(node.ops):
            if neighbour := _NEIGHBOURS.get(type(op)):
                ops = [*node.ops[:at], neighbour[0], *node.ops[at + 1 :]]
                yield node, ast.Compare(node.left, ops, node.comparators), f"{neighbour[1]} in {_shown(node)}"
    elif isinstance(node, ast.Constant):
        place = f" in {_shown(within)}" if within is not node else ""
        yield from (
            (node, ast.Constant(one), f"{one} for {node.value!s}{place}") for one in _moved(node.value)
        )
    yield from _without_parts(node, links)
    incidental = getattr(node, "slice", None), getattr(node, "format_spec", None)
    for child in ast.iter_child_nodes(node):
        if child not in incidental:
            yield from _edits(child, within, links)


def _moved(value: object) -> list[int | float | str]:
    """By its last digit, either way."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        number = Decimal(str(value))
        unit = Decimal(1).scaleb(min(0, int(number.normalize().as_tuple().exponent)))
        return [type(value)(number - unit), type(value)(number + unit)]
    moment = spelt(value) if isinstance(value, str) else None
    if isinstance(moment, datetime.timedelta):
        return [to_text(moment + datetime.timedelta(minutes=by)) for by in (-1, 1)]
    if isinstance(moment, datetime.date) and datetime.MINYEAR < moment.year < datetime.MAXYEAR:
        return [to_text(moment + datetime.timedelta(days=by)) for by in (-1, 1)]
    return []


def _without_parts(node: ast.AST, links: set[ast.expr]) -> Iterator[_Edit]:
    """With one condition or one term dropped."""
    if isinstance(node, ast.BoolOp):
        for part in (part for part in node.values if part not in links):
            yield _dropped(node, _joined(node.op, [one for one in node.values if one is not part]), part)
    elif isinstance(node, ast.comprehension):
        alone = (test for test in node.ifs if not isinstance(test, ast.BoolOp) and test not in links)
        yield from (_dropped(test, ast.Constant(True), test) for test in alone)
    elif isinstance(node, ast.IfExp):
        yield _dropped(node, node.orelse, node.body)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        yield _dropped(node, node.left, node.right)
        if isinstance(node.op, ast.Add):
            yield _dropped(node, node.right, node.left)
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("min", "max") and node.args[1:]:
        for part in node.args:
            rest = [one for one in node.args if one is not part]
            yield _dropped(node, ast.Call(node.func, rest, node.keywords) if rest[1:] else rest[0], part)
    elif isinstance(node, ast.Compare) and isinstance(listed := node.comparators[-1], ast.List | ast.Tuple):
        for part in listed.elts if listed.elts[1:] else ():
            yield _dropped(listed, ast.List([one for one in listed.elts if one is not part]), part)


def _links(tree: ast.AST) -> set[ast.expr]:
    """The conditions that find a case's own rows, as `line.order_id == order_id` does. None is overlooked."""
    loops = (node for node in ast.walk(tree) if isinstance(node, ast.comprehension))
    tests = ((loop, part) for loop in loops for test in loop.ifs for part in conjuncts(test))
    return {
        test
        for loop, test in tests
        if any(set(names_in(value)) - {"one_of", "blank"} for _, value in picks(loop, [test], (), ()))
    }


def _joined(op: ast.boolop, parts: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(op, parts) if parts[1:] else parts[0]


def _dropped(node: ast.expr, new: ast.expr, part: ast.expr) -> _Edit:
    return node, new, f"{_shown(part)} dropped" + (f" from {_shown(node)}" if node is not part else "")


def _row(book: Rulebook, rule: Rule) -> str:
    when = f" when {_shown(rule.when)}" if rule.when else ""
    return _shown(book.rows[rule.index].then) + when


def _shown(cell: ast.AST | str) -> str:
    text = " ".join((cell if isinstance(cell, str) else ast.unparse(cell)).split())
    return f"`{text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 3] + '...'}`"
