"""How the text of the rules uses columns. A column goes by the form of its name, whatever its table."""

import ast
import itertools
from collections import defaultdict
from fractions import Fraction

from sop_mcp.rule_values import Value, from_json
from sop_mcp.rules.forms import Form
from sop_mcp.rules.names import name_form
from sop_mcp.rules.rulebook import Rule, Rulebook
from sop_mcp.rules.syntax import names_in

_MOST_TERMS = 200
_MOST_MET = 12
_ORDERS = ast.Lt, ast.LtE, ast.Gt, ast.GtE
_LITERAL = {"blank", "true", "false", "date", "oneof"}
"""The names that a value may have which rests on no column."""


class Uses:
    def __init__(self, book: Rulebook) -> None:
        self.assumed: set[str] = set()
        self.measured: set[str] = set()
        """Ordered or reckoned with, as a code that is a number is not."""
        self.tested: set[str] = set()
        """In a condition or an index."""
        self.compared: set[str] = set()
        self.may_be_blank: set[str] = set()
        """Rules ask whether it is."""
        self.met: set[tuple[str, str]] = set()
        """Pairs that one comparison has, in both orders."""
        self.opposed: set[tuple[str, str]] = set()
        """Those of them that stand on its two sides."""
        self.values: dict[str, list[tuple[str, Value]]] = defaultdict(list)
        """What each is compared with or looked up among, after the name of its row, as `order` is."""
        self.figures: list[int | Fraction] = []
        self._stands_for: dict[str, list[ast.AST]] = {}
        for form in book.in_order:
            values = (rule.then.value for rule in book.setters[form] if rule.then.value)
            self._stands_for[form] = [term for value in values for term in self._terms(value)][:_MOST_TERMS]
        for rule in book.rules:
            for tree in _trees(rule):
                self._note(tree, rule)

    def _terms(self, tree: ast.AST) -> list[ast.AST]:
        """Its nodes, and those of the names that it reads."""
        return [term for node in ast.walk(tree) for term in self._meant(node)]

    def _meant(self, node: ast.AST) -> list[ast.AST]:
        return self._stands_for.get(name_form(node.id), [node]) if isinstance(node, ast.Name) else [node]

    def _columns(self, tree: ast.AST) -> list[str]:
        return list(filter(None, map(column_of, self._terms(tree))))

    def _note(self, tree: ast.AST, rule: Rule) -> None:
        self.assumed.update(self._columns(tree) if rule.then.form is Form.ASSUME else ())
        self.tested.update(self._columns(tree) if tree is rule.when else ())
        for node in ast.walk(tree):
            if isinstance(node, ast.BinOp) or any(isinstance(op, _ORDERS) for op in getattr(node, "ops", ())):
                self.measured.update(self._columns(node))
            if isinstance(node, ast.Constant) and type(node.value) in (int, float):
                self.figures.append(Fraction(str(node.value)))
            elif isinstance(node, ast.IfExp):
                self.tested.update(self._columns(node.test))
            elif isinstance(node, ast.Subscript):
                tables = (one for one in self._terms(node.value) if isinstance(one, ast.Dict))
                self._compared(node.slice, ast.List([key for one in tables for key in one.keys if key]), rule)
            elif isinstance(node, ast.Compare):
                for one, other in itertools.permutations([node.left, *node.comparators], 2):
                    self._compared(one, other, rule)

    def _compared(self, side: ast.expr, other: ast.expr, rule: Rule) -> None:
        own, others = self._columns(side), self._columns(other)
        self.tested.update(own)
        self.compared.update(own)
        if rule.then.form is not Form.ASSUME:
            self.opposed.update(itertools.product(set(own), set(others)))
            self.met.update(itertools.permutations([*own, *others][:_MOST_MET], 2))
        aliased = self._meant(side)
        if aliased and (column := column_of(aliased[0])) and _LITERAL.issuperset(others):
            row = name_form("".join(names_in(aliased[0])[:1])) if not isinstance(aliased[0], ast.Name) else ""
            for node in self._terms(other):
                if isinstance(node, ast.Constant) or column_of(node) == "blank":
                    self.values[column].append((row, value := from_json(getattr(node, "value", None))))
                    self.may_be_blank.update([column] * (value is None and rule.then.form is not Form.ASSUME))


def _trees(rule: Rule) -> list[ast.AST]:
    given = (one for call in rule.then.calls for one in (*call.arguments.values(), *call.gives.values()))
    return list(filter(None, [*rule.for_each, rule.when, rule.then.value, *given]))


def column_of(node: ast.AST) -> str | None:
    """The name by which a node may stand for a column."""
    name = getattr(node, "id", None) or getattr(node, "attr", None)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        name = node.slice.value
    return name_form(name) if isinstance(name, str) else None
