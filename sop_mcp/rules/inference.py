"""Finds the shape of an expression, and refuses one that no task could make sense of."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sop_mcp.conversation import SAY_TOOL
from sop_mcp.rule_errors import RuleError, UnknownError
from sop_mcp.rule_values import from_json
from sop_mcp.rules.comparing import as_value, equal
from sop_mcp.rules.compiler import CONSTANTS, TRACE_FUNCTIONS, tools_named
from sop_mcp.rules.functions import LOOSE_FUNCTIONS
from sop_mcp.rules.names import find_name, suggestion
from sop_mcp.rules.shapes import ANY, BOOLEAN, DATE, NUMBER, TEXT, Shape, either, of_value

_GIVES = dict.fromkeys(("len", "abs", "round", "floor", "ceil"), NUMBER)
_GIVES |= {"any": BOOLEAN, "all": BOOLEAN, "date": DATE, "workday": DATE}
_ARITHMETIC = {
    ("number", "number"): NUMBER,
    ("date", "date"): NUMBER,
    ("date", "number"): DATE,
    ("number", "date"): DATE,
}
_VALUES = ("number", "date", "time", "boolean")
_WHOLES = {
    "list": "a list. Count it with len, or look in it with: in",
    "record": "a row or a call. Name one of its fields, after a dot",
}
_WORDS = {
    "number": "a number",
    "date": "a date",
    "time": "a time",
    "boolean": "true or false",
    "text": "text",
}


def known_name(name: str, known: Mapping[str, Any], lack: str) -> str:
    """As it is spelt there, or RuleError. `lack` begins the message."""
    try:
        found = find_name(name, known)
    except UnknownError as error:
        raise RuleError(f"is unclear: {error}") from None
    if found is None:
        raise RuleError(f"{lack}.{suggestion(name, known)}")
    return found


@dataclass(frozen=True)
class Inference:
    """For a tree that compiles."""

    named: Callable[[str], Shape]
    call_to: Callable[[Sequence[str]], Shape]
    """The shape of a call to one of these tools."""
    variables: Mapping[str, Shape]

    def __call__(self, node: ast.expr) -> Shape:
        shape = self._or_table(node)
        if shape.doubt:
            raise RuleError(f"uses {_source(node)}, whose cells are unclear. {shape.doubt}")
        if shape.kind == "table":
            name = shape.title
            raise RuleError(
                f"uses the whole table {name} as a value. Write {name}[KEY], KEY in {name}, "
                f"or [row.COLUMN for row in {name}]."
            )
        return shape

    def _or_table(self, node: ast.expr) -> Shape:
        method: Callable[[Any], Shape] | None = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is not None:
            return method(node)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self(child)
        if isinstance(node, ast.UnaryOp):
            return BOOLEAN if isinstance(node.op, ast.Not) else NUMBER
        return ANY

    def _constant(self, node: ast.Constant) -> Shape:
        value = from_json(node.value)
        return Shape("text", choices=(value,)) if isinstance(value, str) else of_value(value)

    def _name(self, node: ast.Name) -> Shape:
        if node.id in self.variables:
            return self.variables[node.id]
        return of_value(CONSTANTS[node.id.lower()]) if node.id.lower() in CONSTANTS else self.named(node.id)

    def _attribute(self, node: ast.Attribute) -> Shape:
        return self._field(self(node.value), node.attr, node.value)

    def _field(self, base: Shape, name: str, node: ast.expr) -> Shape:
        if base.fields is not None:
            return base.fields[known_name(name, base.fields, f"uses {name}, which {base.title} lacks")]
        if base.kind in _WORDS or base.kind == "list":
            what = _WORDS.get(base.kind, "a list")
            raise RuleError(f"asks for .{name} of {_source(node)}, which is {what}. Leave that out.")
        return base.item or ANY

    def _subscript(self, node: ast.Subscript) -> Shape:
        base, key = self._or_table(node.value), self(node.slice)
        if base.kind == "table":
            return _row_by_key(base, sliced=isinstance(node.slice, ast.Slice))
        if isinstance(node.slice, ast.Slice):
            return base if base.kind == "list" else ANY
        if base.fields is not None and isinstance(node.slice, ast.Constant) and key.choices:
            if not any(equal(key.choices[0], name) for name in base.fields):
                lacking = key.choices[0]
                raise RuleError(
                    f"uses {lacking!r}, which {base.title} lacks.{suggestion(lacking, base.fields)}"
                )
            return base.fields.get(key.choices[0], ANY)
        return base.item or ANY

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> Shape:
        return Shape("list", either(map(self, node.elts)))

    _tuple = _set = _list

    def _dict(self, node: ast.Dict) -> Shape:
        for key in filter(None, node.keys):
            self(key)
        return Shape("record", either(map(self, node.values)))

    def _ifexp(self, node: ast.IfExp) -> Shape:
        self.condition(node.test)
        return either([self(node.body), self(node.orelse)])

    def _boolop(self, node: ast.BoolOp) -> Shape:
        return either(map(self, node.values))

    def condition(self, node: ast.expr) -> None:
        """Refuses `tier == "gold" or "silver"`, which always holds."""
        self(node)
        waiting = [node]
        while waiting:
            one = waiting.pop()
            if isinstance(one, ast.BoolOp):
                waiting += one.values
            elif isinstance(one, ast.UnaryOp) and isinstance(one.op, ast.Not):
                waiting.append(one.operand)
            elif isinstance(one, ast.Call) and _source(one.func).lower() in LOOSE_FUNCTIONS:
                raise RuleError(f"has {_source(one)} as a condition. Compare a value with it, by ==.")
            elif isinstance(one, ast.Constant) and not isinstance(one.value, bool):
                raise RuleError(f"has {_source(one)} as a condition. Compare with it, as in: x in [a, b].")

    def _binop(self, node: ast.BinOp) -> Shape:
        left, right = self(node.left), self(node.right)
        if left.kind == right.kind == "list":
            return either([left, right])
        return _ARITHMETIC.get((left.kind, right.kind), ANY)

    def _compare(self, node: ast.Compare) -> Shape:
        for left, op, right in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
            if isinstance(op, ast.Eq | ast.NotEq):
                self.equated(self(left), right, _source(left))
                self.equated(self(right), left, _source(right))
            elif not isinstance(op, ast.In | ast.NotIn):
                self._ordered(left, right)
            elif (container := self._or_table(right)).kind == "table":
                self(left)
                _row_by_key(container, sliced=False)
            else:
                shape = self(left)
                if container.kind == "list" and container.item and container.item.kind == "record":
                    self.equated(container.item, left, f"an item of {_source(right)}")
                for item in right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else ():
                    self.equated(shape, item, _source(left))
        return BOOLEAN

    def _kind(self, node: ast.expr) -> str:
        """A text whose every choice spells a date, say, is a date."""
        shape = self(node)
        return either(of_value(as_value(one)) for one in shape.choices).kind if shape.choices else shape.kind

    def _ordered(self, left: ast.expr, right: ast.expr) -> None:
        kinds = ["number" if kind == "boolean" else kind for kind in map(self._kind, (left, right))]
        if "blank" in kinds and any(getattr(side, "id", "") == "blank" for side in (left, right)):
            raise RuleError("orders a blank. Ask for one with == blank.")
        if "list" in kinds and "number" in kinds:
            raise RuleError("orders a list against a number. Count it with len.")
        if kinds[0] != kinds[1] and all(kind in _WORDS for kind in kinds):
            raise RuleError(
                f"orders {_source(left)}, which is {_WORDS[kinds[0]]}, against {_source(right)}, which is "
                f"{_WORDS[kinds[1]]}. Correct the rule, or the column's cells or type."
            )

    def equated(self, shape: Shape, node: ast.expr, what: str) -> None:
        """Refuses a value that one of this shape can never equal."""
        other = self(node)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "one_of":
            for option in node.args:
                self.equated(shape, option, what)
        elif isinstance(node, ast.Constant) and other.choices and shape.choices is not None:
            if not any(equal(other.choices[0], choice) for choice in shape.choices):
                hint = suggestion(other.choices[0], shape.choices)
                raise RuleError(f"has {_source(node)}, which {what} never is.{hint}")
        elif shape.kind in _WHOLES and other.kind in _WORDS and getattr(node, "value", None) != "":
            raise RuleError(f"has {_source(node)} for {what}, which is {_WHOLES[shape.kind]}.")
        elif shape.kind != other.kind and shape.kind in _VALUES and other.kind in _VALUES:
            raise RuleError(
                f"has {_source(node)}, which is {_WORDS[other.kind]}, for {what}, which is "
                f"{_WORDS[shape.kind]}. They are never equal, so make them alike."
            )

    def within(self, generators: Sequence[ast.comprehension]) -> "Inference":
        inner = self
        for loop in generators:
            source = inner._or_table(loop.iter)
            if source.kind in _WORDS:
                raise RuleError(
                    f"takes items from {_source(loop.iter)}, which is {_WORDS[source.kind]}. "
                    'If it is a list, give its column the type "list".'
                )
            item = source.item if source.item and source.kind != "record" else ANY
            inner = replace(inner, variables={**inner.variables, _source(loop.target): item})
            for test in loop.ifs:
                inner.condition(test)
        return inner

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Shape:
        return Shape("list", self.within(node.generators)(node.elt))

    _generatorexp = _listcomp

    def _dictcomp(self, node: ast.DictComp) -> Shape:
        inner = self.within(node.generators)
        inner(node.key)
        return Shape("record", inner(node.value))

    def _call(self, node: ast.Call) -> Shape:
        name = _source(node.func).lower()
        if name == "agreed":
            self.call_to([SAY_TOOL])  # refused where nobody could agree
            return BOOLEAN
        if name in TRACE_FUNCTIONS:
            return Shape("list", self.call_to(tools_named(node)))
        given = [self._or_table(one) if name == "len" else self(one) for one in node.args]
        others = [self(keyword.value) for keyword in node.keywords]
        if name in ("min", "max"):
            return either([*(given if len(given) > 1 else [given[0].item or ANY]), *others])
        if name == "sum":
            return NUMBER if (given[0].item or ANY).kind in ("number", "boolean") else ANY
        return ANY if name in LOOSE_FUNCTIONS else _GIVES.get(name, TEXT)


def _row_by_key(table: Shape, *, sliced: bool) -> Shape:
    if sliced or not table.keyed:
        raise RuleError(
            f'names a row of {table.title} without a key. Give the table a "key", '
            f"or write: [row for row in {table.title} if ...]."
        )
    return table.item or ANY


def _source(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ast.unparse(node)[:60]
