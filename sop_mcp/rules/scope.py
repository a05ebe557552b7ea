"""Works out names when they are needed, as a spreadsheet does, and remembers which rule set each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Record, Table, Value, described, identity, record, to_json, to_text
from sop_mcp.rules import operators
from sop_mcp.rules.budget import Budget
from sop_mcp.rules.comparing import equal, order
from sop_mcp.rules.compiler import Locals, Run
from sop_mcp.rules.names import find_name, name_form
from sop_mcp.rules.rulebook import Rule, Rulebook


class Setting(NamedTuple):
    value: Value
    row: Rule | None = None
    """None if no row's `when` holds, which leaves a name blank."""
    rule: str | None = None
    """The clause behind the value."""
    item: str | None = None


class Scope:
    """The names of one task."""

    in_trace = False
    """Whether `and`, `or`, `any` and `all` go on past what is unknown."""

    def __init__(self, book: Rulebook, columns: Record, tables: Mapping[str, Table]) -> None:
        self.book = book
        self.budget: Budget = Budget()
        self._columns, self._tables = columns, tables
        self.known: dict[str, Setting] = {}
        """By `key`."""
        self._members: dict[str, set[str]] = {}

    def key(self, name: str, local: Locals) -> str:
        """What tells a name's value from all others."""
        if (form := name_form(name)) not in self.book.setters:
            return name
        if variables := self.book.per_item.get(form):
            return f"{form} {self._identity(variables, local)}"
        return form

    def _identity(self, variables: tuple[str, ...], local: Locals) -> str:
        values = [local[variable] for variable in variables]
        self.budget.weigh(values)
        return " ".join(map(identity, values))

    def value(self, name: str, local: Locals) -> Value:
        return self.setting(name, local).value

    def setting(self, name: str, local: Locals) -> Setting:
        key = self.key(name, local)
        if (found := self.known.get(key)) is None:
            found = self.known[key] = self.work_out(key, name, local)
        return found

    def work_out(self, key: str, name: str, local: Locals) -> Setting:
        if (form := name_form(name)) not in self.book.setters:
            return Setting(self.given(name))
        for rule in self.book.setters[form]:
            if form not in self.book.per_item:
                items = list(self.applying(rule))
            else:
                item = {variable: local[variable] for variable in rule.variables}
                items = [item] if self._has(rule, item) and self.holds(rule, item) else []
            if items:
                return self._set(rule, items)
        return Setting(None)

    def given(self, name: str) -> Value:
        if (column := find_name(name, self._columns.cells)) is not None:
            return self._columns[column]
        if (table := find_name(name, self._tables)) is not None:
            return self._tables[table]
        raise UnknownError(f"{name} is not known.")

    def calls(self, function: str, tools: tuple[str, ...]) -> Value:
        raise UnknownError(f"{function}() needs a trace.")

    def order(self, left: Value, right: Value) -> int:
        """Every limit is asked here, so that a search can watch them."""
        return order(left, right)

    def _set(self, rule: Rule, items: list[Locals]) -> Setting:
        assert rule.value is not None
        first, *others = (self.run(rule, "then", rule.value, item) for item in items)
        for other in others:
            self.budget.weigh([first, other])
            if not equal(first, other):
                error = UnknownError(
                    f"{rule.then.name} is {described(first)} for one item and {described(other)} for "
                    "another. Make one value of them, with sum, min, max, any or all."
                )
                error.cell = rule.index, "then"
                raise error
        clause = rule.name or self._only_clause(rule.reads["then"], items[0])
        return Setting(first, rule, clause, item_name(rule, items[0]))

    def _only_clause(self, names: list[str], local: Locals) -> str | None:
        """A helper's value is that of a clause if it rests on no other."""
        whole = (name for name in names if local.keys() >= set(self.book.per_item.get(name_form(name), ())))
        clauses = {found.rule for name in whole if (found := self.known.get(self.key(name, local)))} - {None}
        return clauses.pop() if len(clauses) == 1 else None

    def clause_behind(self, names: Sequence[str], local: Locals) -> str | None:
        """The clause that set a name, if these are one name that rules set."""
        is_set = len(names) == 1 and names[0] not in local and self.book.sets(names[0])
        return self.setting(names[0], local).rule if is_set else None

    def run(self, rule: Rule, column: str, run: Run, local: Locals) -> Value:
        try:
            return run(self, local)
        except RecursionError:
            error = UnknownError("names or lists rest on one another too deeply. Use fewer steps.")
            error.cell = rule.index, column
            raise error from None
        except UnknownError as error:
            error.cell = error.cell or (rule.index, column)
            raise

    def as_json(self, rule: Rule, run: Run, local: Locals | None = None) -> Any:
        def written(scope: Scope, local: Locals) -> Any:
            self.budget.weigh(value := run(scope, local))
            return to_json(value)

        return self.run(rule, "then", written, local or {})

    def holds(self, rule: Rule, local: Locals, column: str = "when") -> bool:
        """Whether the condition in this column does. A blank one does."""
        condition = rule.holds if column == "when" else rule.value
        return condition is None or self.run(rule, column, condition, local) is True

    def items(self, rule: Rule) -> list[Locals]:
        """A row without `for_each` has one item, with no variables."""
        if rule.loop is None:
            return [{}]
        if (found := self.known.get(rule.items_key)) is None:
            found = self.known[rule.items_key] = Setting(self.list_items(rule))
        items = operators.items(found.value)
        return [{name: operators.field(item, name) for name in rule.variables} for item in items]

    def list_items(self, rule: Rule) -> Value:
        loop = rule.loop
        assert loop is not None
        return self.run(
            rule, "for_each", lambda _, local: [record(dict(one)) for one in loop(self, local)], {}
        )

    def applying(self, rule: Rule) -> Iterator[Locals]:
        """The items for which a row's `when` holds."""
        return (item for item in self.items(rule) if self.holds(rule, item))

    def _has(self, rule: Rule, item: Locals) -> bool:
        if rule.items_key not in self._members:
            self._members[rule.items_key] = {self._identity(rule.variables, one) for one in self.items(rule)}
        return self._identity(rule.variables, item) in self._members[rule.items_key]

    def forget(self) -> None:
        self.known.clear()
        self._members.clear()


def item_name(rule: Rule, item: Locals) -> str | None:
    """What a finding calls an item."""
    return ", ".join(to_text(item[variable])[:100] for variable in rule.variables) or None
