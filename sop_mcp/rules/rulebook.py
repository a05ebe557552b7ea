"""A table of rules, parsed and compiled. It needs no bundle, so a recorded key's rules compile too."""

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from sop_mcp.records import RuleRow
from sop_mcp.rule_errors import RuleError
from sop_mcp.rules.compiler import CONSTANTS, Compiler, Loop, Run
from sop_mcp.rules.forms import DEMANDS, GUARDS, Form, Then, parse_for_each, parse_then
from sop_mcp.rules.names import name_form
from sop_mcp.rules.picks import picks
from sop_mcp.rules.syntax import conjuncts, names_in, parse, plain


class Fault(NamedTuple):
    row: int
    """The index in the table."""
    column: str
    message: str


class CompiledCall(NamedTuple):
    tool: str
    arguments: dict[str, Run]
    gives: dict[str, Run]


@dataclass(eq=False)
class Rule:
    """A row that has a `then`."""

    index: int
    name: str | None
    """Of the clause; None for a helper."""
    then: Then
    when: ast.expr | None
    for_each: list[ast.comprehension]
    items_key: str = ""
    """The same for rows that have the same items."""
    loop: Loop | None = None
    holds: Run | None = None
    value: Run | None = None
    calls: list[CompiledCall] = field(default_factory=list)
    reads: dict[str, list[str]] = field(default_factory=dict)
    """By column, the names that its cell reads."""
    conditions: Sequence[tuple[Run, list[str]]] = ()
    """Of a demand, each part of `when` that has to hold, with the names that it reads."""

    def __post_init__(self) -> None:
        self.variables = tuple(name for loop in self.for_each for name in names_in(loop.target))

    @property
    def trees(self) -> list[tuple[str, ast.AST]]:
        """Each of its expressions, with the column that has it."""
        given = [one for call in self.then.calls for one in (*call.arguments.values(), *call.gives.values())]
        cells: dict[str, Sequence[ast.AST | None]] = {
            "for_each": self.for_each,
            "when": [self.when],
            "then": [self.then.value, *given],
        }
        return [(column, tree) for column, trees in cells.items() for tree in trees if tree]


class Rulebook:
    """`outputs` are the output columns. A book that has `faults` must not be used."""

    def __init__(self, rows: Sequence[RuleRow], outputs: Iterable[str]) -> None:
        self.rows = rows
        self.outputs = {name_form(column): column for column in outputs}
        self.faults: list[Fault] = []
        self.rules = [rule for index, row in enumerate(rows) if (rule := self._parse(index, row))]
        self.setters: dict[str, list[Rule]] = {}
        """By the form of a name, the rows that set it."""
        for rule in self.of(Form.SET):
            self.setters.setdefault(name_form(rule.then.name), []).append(rule)
        self.per_item = {form: found for form in self.setters if (found := self._variables(form))}
        for rule in self.rules:
            self._compile(rule)
        self.guards, self.demands = self.of(*GUARDS), self.of(*DEMANDS)
        self._leaves: dict[str, frozenset[str]] = {}
        self._follows: dict[Rule, tuple[str, ...]] = {}
        self._find_leaves()

    def of(self, *forms: Form) -> list[Rule]:
        return [rule for rule in self.rules if rule.then.form in forms]

    @contextmanager
    def cell(self, index: int, column: str) -> Iterator[None]:
        """Notes a RuleError as a fault of this cell."""
        try:
            yield
        except RuleError as error:
            self.faults.append(Fault(index, column, str(error)))

    def _parse(self, index: int, row: RuleRow) -> Rule | None:
        before, then, when, for_each = len(self.faults), None, None, []
        with self.cell(index, "for_each"):
            for_each = parse_for_each(row.for_each) if row.for_each else []
        with self.cell(index, "when"):
            when = parse(plain(row.when)) if row.when else None
        with self.cell(index, "then"):
            then = parse_then(row.then) if row.then else None
            if then is None and (row.when or row.for_each):
                raise RuleError("is blank, though the row has a condition. Say what follows from it.")
            if then and then.name.lower() in CONSTANTS:
                raise RuleError(f"sets {then.name}, which is a word of the language. Choose another name.")
        sound = len(self.faults) == before
        return Rule(index, row.rule or None, then, when, for_each) if then and sound else None

    def _variables(self, form: str) -> tuple[str, ...]:
        """A name whose rows have `for_each` has a value for each item, unless it is the decision's."""
        first, *others = self.setters[form]
        if form in self.outputs:
            return ()
        for rule in (rule for rule in others if rule.variables != first.variables):
            message = (
                f"differs from that of an earlier row that sets {rule.then.name}. Give all such rows "
                "the same variable, or none. To ask about all the items at once, use any(...) or all(...)."
            )
            self.faults.append(Fault(rule.index, "for_each", message))
        return first.variables

    def _compile(self, rule: Rule) -> None:
        when, then = (Compiler(self.per_item, frozenset(rule.variables)) for _ in range(2))
        with self.cell(rule.index, "when"):
            rule.holds = when.condition(rule.when) if rule.when else None
            if rule.when and rule.then.form in DEMANDS:
                rule.conditions = [self._condition(rule, part) for part in conjuncts(rule.when)]
        with self.cell(rule.index, "then"):
            if tree := rule.then.value:
                rule.value = then(tree) if rule.then.name else then.condition(tree)
            for call in rule.then.calls:
                arguments = {name: then(tree) for name, tree in call.arguments.items()}
                gives = {name: then(tree) for name, tree in call.gives.items()}
                rule.calls.append(CompiledCall(call.tool, arguments, gives))
        rule.reads = {"when": list(when.names), "then": list(then.names)}
        if rule.for_each:
            also, row = [rule.when] if rule.when and rule.holds else [], self.rows[rule.index]
            picked = any(any(picks(loop, also, (), self.per_item)) for loop in rule.for_each)
            rule.items_key = f"for {row.for_each}" + (f" when {row.when}" if picked else "")
            body, compiler = ast.ListComp(ast.Constant(None), rule.for_each), Compiler(self.per_item)
            with self.cell(rule.index, "for_each"):
                rule.loop, _ = compiler.loop(rule.for_each, body, also)
            # The names of `when` are left out, as they only help to find the items.
            rule.reads["for_each"] = [name for name in compiler.names if name.rstrip("()") in names_in(body)]

    def variant(
        self, rule: Rule, then: Then, when: ast.expr | None, for_each: list[ast.comprehension]
    ) -> Rule:
        """The row with other cells, which read no more than its own do."""
        other = Rule(rule.index, rule.name, then, when, for_each)
        self._compile(other)
        other.items_key += f" {id(other)}" if for_each else ""
        return other

    def replacing(self, rules: Mapping[Rule, Rule | None]) -> "Rulebook":
        """A book for working out tasks, with other rows in place of these. None takes a row out."""

        def replaced(among: list[Rule]) -> list[Rule]:
            return [new for rule in among if (new := rules.get(rule, rule))]

        book, forms = copy.copy(self), {name_form(rule.then.name) for rule in rules if rule.then.name}
        book.setters = self.setters | {form: replaced(self.setters[form]) for form in forms}
        book.guards, book.demands = replaced(self.guards), replaced(self.demands)
        return book

    def _condition(self, rule: Rule, tree: ast.expr) -> tuple[Run, list[str]]:
        compiler = Compiler(self.per_item, frozenset(rule.variables))
        return compiler.condition(tree), list(compiler.names)

    def _find_leaves(self) -> None:
        """Visits each name after those that it reads, which shows any circle."""
        for start in self.setters:
            path = [] if start in self._leaves else [start]
            while path:
                reads = [
                    (r, c, n) for r in self.setters[path[-1]] for c, names in r.reads.items() for n in names
                ]
                waiting = (
                    one for one in reads if self.sets(one[2]) and name_form(one[2]) not in self._leaves
                )
                if (found := next(waiting, None)) is None:
                    self._leaves[path.pop()] = self.leaves(name for _, _, name in reads)
                elif (form := name_form(found[2])) not in path:
                    path.append(form)
                else:
                    names = [self.setters[one][0].then.name for one in (*path[path.index(form) :], form)]
                    message = (
                        f"makes a circle: {' needs '.join(names)}. Give one of the steps a name of its own."
                    )
                    self.faults.append(Fault(found[0].index, found[1], message))
                    self._leaves[path.pop()] = frozenset()

    @property
    def in_order(self) -> list[str]:
        """The forms of the names that are set, each after those that it reads."""
        return list(self._leaves)

    def sets(self, name: str) -> bool:
        return not name.endswith("()") and name_form(name) in self.setters

    def leaves(self, names: Iterable[str]) -> frozenset[str]:
        """The columns, outputs, tables and parts of the trace on which these names rest."""
        found: set[str] = set()
        for name in names:
            if self.sets(name):
                found |= self._leaves[name_form(name)]
            if not self.sets(name) or name_form(name) in self.outputs:
                found.add(name)
        return frozenset(found)

    def follows(self, rule: Rule) -> tuple[str, ...]:
        """The other output columns on which a row rests, or the name that it sets."""
        if rule not in self._follows:
            own = name_form(rule.then.name)
            read = [name for names in rule.reads.values() for name in names]
            forms = set(map(name_form, self._leaves[own] if rule.then.name else self.leaves(read)))
            self._follows[rule] = tuple(column for form, column in self.outputs.items() if form in forms)
        return self._follows[rule]
