"""Turns a tree into closures, once. A kind of node that is not handled here is not in the language."""

import ast
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sop_mcp.rule_errors import RuleError, UnknownError
from sop_mcp.rule_values import Loose, Record, Table, Value, from_json, record
from sop_mcp.rules import operators
from sop_mcp.rules.comparing import equal, truth
from sop_mcp.rules.functions import FUNCTIONS
from sop_mcp.rules.names import name_form, suggestion
from sop_mcp.rules.picks import picks
from sop_mcp.rules.syntax import names_in

if TYPE_CHECKING:
    from sop_mcp.rules.scope import Scope

CONSTANTS: dict[str, Value] = {
    "blank": None,
    "filled": Loose("filled"),
    "anything": Loose("anything"),
    "true": True,
    "false": False,
}
TRACE_FUNCTIONS = ("earlier", "calls", "agreed")

_COMPARISONS: dict[type[ast.cmpop], Callable[["Scope", Value, Value], bool]] = {
    ast.Eq: lambda scope, left, right: equal(left, right),
    ast.NotEq: lambda scope, left, right: not equal(left, right),
    ast.In: lambda scope, left, right: operators.contains(right, left, scope.budget),
    ast.NotIn: lambda scope, left, right: not operators.contains(right, left, scope.budget),
    ast.Lt: lambda scope, left, right: scope.order(left, right) < 0,
    ast.LtE: lambda scope, left, right: scope.order(left, right) <= 0,
    ast.Gt: lambda scope, left, right: scope.order(left, right) > 0,
    ast.GtE: lambda scope, left, right: scope.order(left, right) >= 0,
}
_STEPS_OF_A_ROW = 10

Locals = dict[str, Value]
"""The variables of `for_each` and of comprehensions."""
Run = Callable[["Scope", Locals], Value]
Loop = Callable[["Scope", Locals], Iterator[Locals]]
"""It gives one dictionary again and again, with its variables set anew."""


@dataclass
class Compiler:
    """Compiles the cells of one row."""

    per_item: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By the form of each name that is set for each item, the variables that say which."""
    bound: frozenset[str] = frozenset()
    names: dict[str, None] = field(default_factory=dict)
    """Gathers the names that are read, and the functions of the trace, as in `earlier()`."""

    def __call__(self, node: ast.expr) -> Run:
        method: Callable[[Any], Run] | None = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None:
            raise _lacking(node)
        return method(node)

    def condition(self, node: ast.expr) -> Run:
        run = self(node)
        return run if isinstance(node, ast.Compare) else lambda scope, local: truth(run(scope, local))

    def _weighed(self, node: ast.expr) -> Run:
        """For an operand, all of which may be looked at."""
        run = self(node)
        if isinstance(node, ast.Constant) and not isinstance(node.value, str):
            return run

        def weighed(scope: "Scope", local: Locals) -> Value:
            scope.budget.weigh(value := run(scope, local))
            return value

        return weighed

    def _constant(self, node: ast.Constant) -> Run:
        given = node.value
        if not isinstance(given, str | int | float | None):
            raise _lacking(node)
        if isinstance(given, int | float) and not (abs(given) < operators.LARGEST and math.isfinite(given)):
            raise RuleError("has a number of over 100 digits. Put a code in quotes.")
        value = given if isinstance(given, str) else from_json(given)
        return lambda scope, local: value

    def _name(self, node: ast.Name) -> Run:
        name = node.id
        if name in self.bound:
            return lambda scope, local: local[name]
        if name.lower() in CONSTANTS:
            value = CONSTANTS[name.lower()]
            return lambda scope, local: value
        if not self.bound.issuperset(variables := self.per_item.get(name_form(name), ())):
            each = " and ".join(variables)
            raise RuleError(f"uses {name}, which is set for each {each}. Use it within a for over {each}.")
        self.names[name] = None
        return lambda scope, local: scope.value(name, local)

    def _attribute(self, node: ast.Attribute) -> Run:
        base, name = self(node.value), node.attr
        return lambda scope, local: operators.field(base(scope, local), name)

    def _subscript(self, node: ast.Subscript) -> Run:
        base = self(node.value)
        if not isinstance(node.slice, ast.Slice):
            key = self._weighed(node.slice)
            return lambda scope, local: operators.index(base(scope, local), key(scope, local), scope.budget)
        limits = [
            self(one or ast.Constant(None)) for one in (node.slice.lower, node.slice.upper, node.slice.step)
        ]
        return lambda scope, local: operators.part(
            base(scope, local), [limit(scope, local) for limit in limits], scope.budget
        )

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> Run:
        parts = [self(item) for item in node.elts]
        return lambda scope, local: [part(scope, local) for part in parts]

    _tuple = _set = _list

    def _dict(self, node: ast.Dict) -> Run:
        if None in node.keys:
            raise _lacking(node)
        pairs = [(self(key), self(value)) for key, value in zip(node.keys, node.values, strict=True) if key]
        return lambda scope, local: record(
            {_entry(key(scope, local)): value(scope, local) for key, value in pairs}
        )

    def _ifexp(self, node: ast.IfExp) -> Run:
        test, body, other = self(node.test), self(node.body), self(node.orelse)
        return lambda scope, local: (body if truth(test(scope, local)) else other)(scope, local)

    def _unaryop(self, node: ast.UnaryOp) -> Run:
        if isinstance(node.op, ast.Invert):
            raise _lacking(node)
        if isinstance(node.op, ast.Not):
            operand = self(node.operand)
            return lambda scope, local: not truth(operand(scope, local))
        sign = ast.Sub() if isinstance(node.op, ast.USub) else ast.Add()
        return self._binop(ast.BinOp(ast.Constant(0), sign, node.operand))

    def _binop(self, node: ast.BinOp) -> Run:
        if (sign := operators.ARITHMETIC.get(type(node.op))) is None:
            raise RuleError("has a sign that rules lack. Write ** for a power, and the words and and or.")
        left, right = self._weighed(node.left), self._weighed(node.right)
        return lambda scope, local: operators.calculate(
            sign, left(scope, local), right(scope, local), scope.budget
        )

    def _boolop(self, node: ast.BoolOp) -> Run:
        parts, decisive = [self(value) for value in node.values], isinstance(node.op, ast.Or)
        return lambda scope, local: _decide(scope, decisive, ((part, local) for part in parts))

    def _compare(self, node: ast.Compare) -> Run:
        sides = [self._weighed(side) for side in (node.left, *node.comparators)]
        links = [_link(op, sides[at], sides[at + 1]) for at, op in enumerate(node.ops)]
        if len(links) == 1:
            return links[0]
        if any(isinstance(one, ast.Compare) for side in node.comparators[:-1] for one in ast.walk(side)):
            raise RuleError("has a comparison in the middle of a chain of them. Join them with and.")
        return lambda scope, local: _decide(scope, False, ((link, local) for link in links))

    def _joinedstr(self, node: ast.JoinedStr) -> Run:
        parts = [self(value) for value in node.values]

        def run(scope: "Scope", local: Locals) -> Value:
            texts = [str(part(scope, local)) for part in parts]
            scope.budget.spend(sum(map(len, texts)))
            return "".join(texts)

        return run

    def _formattedvalue(self, node: ast.FormattedValue) -> Run:
        if node.conversion != -1:
            raise RuleError("has a conversion in an f-string. Write the value alone, as in {total:.2f}.")
        value, spec = self._weighed(node.value), self(node.format_spec or ast.Constant(""))
        return lambda scope, local: operators.formatted(value(scope, local), str(spec(scope, local)))

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> Run:
        loop, inner = self.loop(node.generators, body=node)
        item = inner(node.elt)
        return lambda scope, local: [item(scope, each) for each in loop(scope, local)]

    _generatorexp = _listcomp

    def _dictcomp(self, node: ast.DictComp) -> Run:
        loop, inner = self.loop(node.generators, body=node)
        key, value = inner(node.key), inner(node.value)
        return lambda scope, local: record(
            {_entry(key(scope, each)): value(scope, each) for each in loop(scope, local)}
        )

    def _call(self, node: ast.Call) -> Run:
        name = node.func.id.lower() if isinstance(node.func, ast.Name) else ""
        if name in ("any", "all"):
            return self._quantifier(name, node)
        if name in TRACE_FUNCTIONS:
            if name == "agreed" and (node.args or node.keywords):
                raise RuleError("gives agreed arguments, and it takes none. Write agreed().")
            tools = tools_named(node)
            self.names[f"{name}()"] = None
            return lambda scope, local: scope.calls(name, tools)
        if name not in FUNCTIONS:
            known = ["any", "all", *reversed(FUNCTIONS), *TRACE_FUNCTIONS]
            raise RuleError(
                f"calls {ast.unparse(node.func)[:60]}, which is no function.{suggestion(name, known)}"
            )
        function, given = FUNCTIONS[name], list(map(self if name == "len" else self._weighed, node.args))
        keywords = {str(keyword.arg): self(keyword.value) for keyword in node.keywords}
        if not function.fewest <= len(given) <= function.most or keywords.keys() - function.keywords:
            raise RuleError(f"gives {name} the wrong arguments. Write {function.usage}.")
        return lambda scope, local: function.run(
            scope.budget,
            *[one(scope, local) for one in given],
            **{keyword: one(scope, local) for keyword, one in keywords.items()},
        )

    def _quantifier(self, name: str, node: ast.Call) -> Run:
        """An item whose `if` is unknown is as unknown as one whose condition is, so the two are made one."""
        if len(node.args) != 1 or node.keywords:
            raise RuleError(f"gives {name} the wrong arguments. Write {name}(line.held for line in lines).")
        given, decisive = node.args[0], name == "any"
        if isinstance(given, ast.List | ast.Tuple) and given.elts:
            return self.condition(ast.BoolOp(ast.Or() if decisive else ast.And(), given.elts))
        if not isinstance(given, ast.ListComp | ast.GeneratorExp):
            each = ast.Name("each item")
            given = ast.ListComp(each, [ast.comprehension(each, given, [], 0)])
        *outer, last = given.generators
        picked = [*last.ifs, given.elt] if decisive else [*last.ifs, ast.UnaryOp(ast.Not(), given.elt)]
        unfiltered = ast.comprehension(last.target, last.iter, [], last.is_async)
        loop, inner = self.loop([*outer, unfiltered], body=given, also=picked)
        test = inner.condition(ast.BoolOp(ast.And(), picked))
        return lambda scope, local: (
            _decide(scope, True, ((test, each) for each in loop(scope, local))) is decisive
        )

    def loop(
        self, generators: Sequence[ast.comprehension], body: ast.AST, also: Sequence[ast.expr] = ()
    ) -> tuple[Loop, "Compiler"]:
        """The loop, and the compiler for what is within it. Items that fail `also` may be left out."""
        first, *rest = generators
        if first.is_async or not isinstance(first.target, ast.Name):
            raise RuleError("has a for without one variable. Write it as in: for line in lines.")
        variable, source = first.target.id, self(first.iter)
        inner = Compiler(self.per_item, self.bound | {variable}, self.names)
        conditions = [*first.ifs, *(one for later in rest for one in later.ifs), *also]
        unset = {name for one in generators for name in names_in(one.target)}
        picked = {
            column: self._weighed(one) for column, one in picks(first, conditions, unset, self.per_item)
        }
        tests = [inner(test) for test in first.ifs]
        steps = sum(isinstance(one, ast.expr) for one in ast.walk(body))
        deeper, inner = inner.loop(rest, body, also) if rest else (None, inner)

        def run(scope: "Scope", local: Locals) -> Iterator[Locals]:
            each, cost = dict(local), steps
            values = source(scope, local)
            if isinstance(values, Table):
                found: Iterable[Value] = values.rows(_known(picked, scope, local))
                cost += _STEPS_OF_A_ROW
            else:
                found = operators.items(values)
            for item in found:
                scope.budget.spend(cost)
                each[variable] = item
                if all(truth(test(scope, each)) for test in tests):
                    yield from deeper(scope, each) if deeper else [each]

        return run, inner


def tools_named(node: ast.Call) -> tuple[str, ...]:
    """The arguments of `earlier` or `calls`."""
    names = [getattr(one, "id", None) or getattr(one, "value", None) for one in node.args]
    if node.keywords or not all(isinstance(name, str) for name in names):
        raise RuleError(f"gives {ast.unparse(node.func)} what is no tool. Give it names of tools alone.")
    return tuple(map(str, names))


def _lacking(node: ast.expr) -> RuleError:
    return RuleError(f"has {ast.unparse(node)[:60]}, which is not in the language of rules. Leave it out.")


def _entry(key: Value) -> Value:
    if isinstance(key, list | Record | Loose):
        raise UnknownError("a dictionary has a key that is no single value. Use a text, a number or a date.")
    return key


def _known(picked: Mapping[str, Run], scope: "Scope", local: Locals) -> dict[str, Value]:
    """A value that cannot be worked out picks nothing: its condition may never be asked."""
    known = {}
    for column, run in picked.items():
        with suppress(UnknownError):
            known[column] = run(scope, local)
    return known


def _decide(scope: "Scope", decisive: bool, parts: Iterator[tuple[Run, Locals]]) -> Value:
    """The first value whose truth is `decisive`, else unknown if any is, else the last."""
    value: Value = not decisive
    unknown = None
    for part, local in parts:
        try:
            if truth(value := part(scope, local)) is decisive:
                return value
        except UnknownError as error:
            if not scope.in_trace:
                raise
            unknown = unknown or error
    if unknown:
        raise unknown
    return value


def _link(op: ast.cmpop, left: Run, right: Run) -> Run:
    if (holds := _COMPARISONS.get(type(op))) is None:
        raise RuleError("compares with is. Write == or !=, as in: reason == blank.")
    return lambda scope, local: holds(scope, left(scope, local), right(scope, local))
