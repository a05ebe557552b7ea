"""What the rules give for one task: its decision, the calls that they ask for, and what its guards need."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import MARK, Value
from sop_mcp.rules.compiler import Locals, Run
from sop_mcp.rules.forms import CallPattern, Form
from sop_mcp.rules.names import name_form
from sop_mcp.rules.rulebook import CompiledCall, Rule
from sop_mcp.rules.scope import Scope, Setting, item_name


class Option(NamedTuple):
    """One call that meets a demand. Its names are as the rule spells them."""

    tool: str
    arguments: dict[str, Any]
    """JSON, in which a loose value is marked."""
    clauses: dict[str, str]
    """By argument, the clause that set its value, if another than the demand's did."""
    outputs: dict[str, str]
    """By argument, the output column whose value it is."""


class Demand(NamedTuple):
    """A `must`, `should` or `may` that applies."""

    rule: Rule
    item: str | None
    options: tuple[Option, ...]


class Unasked(NamedTuple):
    """A call that a row would ask for or allow, were the facts otherwise."""

    rule: Rule
    item: str | None
    because: str | None
    """The clause by which it does not."""
    tool: str
    arguments: dict[str, Any]
    """As JSON, those that are one plain value."""


def decision(scope: Scope) -> dict[str, tuple[Any, Setting]]:
    """By each output column that rules set, its value as JSON, and how it was set."""
    found = {}
    for form, column in scope.book.outputs.items():
        if rules := scope.book.setters.get(form):
            found[column] = scope.as_json(rules[0], _reading(column)), scope.setting(column, {})
    return found


def _reading(name: str) -> Run:
    return lambda scope, local: scope.value(name, local)


def demands(scope: Scope) -> Iterator[Demand]:
    for rule in scope.book.demands:
        for item in scope.applying(rule):
            calls = zip(rule.calls, rule.then.calls, strict=True)
            options = tuple(_option(scope, rule, item, call, pattern) for call, pattern in calls)
            yield Demand(rule, item_name(rule, item), options)


def _option(scope: Scope, rule: Rule, item: Locals, call: CompiledCall, pattern: CallPattern) -> Option:
    option = Option(call.tool, {}, {}, {})
    for name, tree in pattern.arguments.items():
        option.arguments[name] = scope.as_json(rule, call.arguments[name], item)
        if isinstance(tree, ast.Name) and tree.id not in item:
            if (clause := scope.clause_behind([tree.id], item)) and clause != rule.name:
                option.clauses[name] = clause
            if column := scope.book.outputs.get(name_form(tree.id)):
                option.outputs[name] = column
    return option


def unasked(scope: Scope) -> Iterator[Unasked]:
    """They tell which clause an unwanted write goes against."""
    for rule in scope.book.demands:
        for item in (item for item in scope.items(rule) if not scope.holds(rule, item)):
            because = rule.name
            with suppress(UnknownError):
                unmet = (
                    names for run, names in rule.conditions if scope.run(rule, "when", run, item) is not True
                )
                because = scope.clause_behind(next(unmet, ()), item) or because
            for call in rule.calls:
                arguments = _plain_arguments(scope, rule, call, item)
                yield Unasked(rule, item_name(rule, item), because, call.tool, arguments)
        for call in rule.calls if rule.for_each else ():
            yield Unasked(rule, None, rule.name, call.tool, {})


def _plain_arguments(scope: Scope, rule: Rule, call: CompiledCall, item: Locals) -> dict[str, Any]:
    found = {}
    for name, run in call.arguments.items():
        with suppress(UnknownError):
            if isinstance(value := scope.as_json(rule, run, item), str | int | float):
                found[name] = value
    return found


def unmet_assumptions(scope: Scope) -> Iterator[tuple[Rule, str | None]]:
    """Each `assume` that does not hold, with its item."""
    for rule in scope.book.of(Form.ASSUME):
        failing = (item for item in scope.applying(rule) if not scope.holds(rule, item, "then"))
        yield from ((rule, item_name(rule, item)) for item in failing)


def guard_facts(scope: Scope, trace_parts: frozenset[str]) -> dict[str, Any]:
    """As JSON, the values that guards may ask for. One that cannot be worked out is kept as unknown."""
    keeper = _Keeper(scope, trace_parts)
    for rule in scope.book.guards:
        keeper.keep_for(rule)
    return keeper.facts


class _Keeper:
    def __init__(self, scope: Scope, trace_parts: frozenset[str]) -> None:
        self._scope, self._trace_parts = scope, trace_parts
        self._seen: set[str] = set()
        self.facts: dict[str, Any] = {}

    def _sees_trace(self, names: list[str]) -> bool:
        return not self._trace_parts.isdisjoint(self._scope.book.leaves(names))

    def keep_for(self, rule: Rule) -> None:
        for column, names in rule.reads.items():
            if column == "for_each" and not self._sees_trace(names):
                self._keep(rule, rule.items_key, partial(self._scope.list_items, rule))
                continue
            for name in names:
                if name not in self._seen and name not in self._trace_parts:
                    self._seen.add(name)
                    self._keep_name(rule, name)

    def _keep_name(self, user: Rule, name: str) -> None:
        scope, form = self._scope, name_form(name)
        if self._sees_trace([name]):
            for rule in scope.book.setters[form]:
                self.keep_for(rule)
        elif form not in scope.book.per_item:
            self._keep(user, scope.key(name, {}), partial(scope.value, name, {}))
        else:
            for rule in scope.book.setters[form]:
                self._keep(rule, rule.items_key, partial(scope.list_items, rule))
                with suppress(UnknownError):  # the items are then kept as unknown
                    for item in scope.items(rule):
                        self._keep(rule, scope.key(name, item), partial(scope.value, name, item))

    def _keep(self, rule: Rule, key: str, work_out: Callable[[], Value]) -> None:
        try:
            if key not in self.facts:
                self.facts[key] = self._scope.as_json(rule, lambda scope, local: work_out())
        except UnknownError as error:
            if self._scope.budget.left < 0:
                raise
            self.facts[key] = {MARK: "unknown", "of": str(error)}
