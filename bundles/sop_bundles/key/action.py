"""One call that a task expects, whether it is typed, generated or asked for by a rule."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sop_mcp.changes import Clause
from sop_mcp.records import Task

EARLIER_KEY = re.compile(r"@([1-9][0-9]{0,5})")
"""Stands for the key that the task's typed action of this number generated."""


@dataclass(frozen=True)
class Action:
    tool: str
    arguments: Mapping[str, Any]
    """JSON, in which a value may be loose."""
    optional: bool
    where: str
    clauses: tuple[Clause, ...] = ()
    number: int | None = None
    """Among the task's typed actions, from 1; None for one that a rule gives."""
    others: tuple["Action", ...] = ()
    """Calls of which any one will do in its place."""
    outputs: Mapping[str, str] = field(default_factory=dict)
    """By argument, the output column whose value it is."""

    @property
    def advised(self) -> bool:
        """Whether it is optional only in that leaving it out costs no more than compliance."""
        return any(clause.advised for clause in self.clauses)

    @property
    def options(self) -> tuple["Action", ...]:
        return (replace(self, others=()), *self.others) if self.others else (self,)

    def each(self, change: Callable[["Action"], "Action"]) -> "Action":
        """With each of its options changed."""
        return any_of(map(change, self.options))


def any_of(options: Iterable[Action]) -> Action:
    first, *others = options
    return replace(first, others=tuple(others)) if others else first


Actions = Callable[[Task], Sequence[Action] | None]
"""It gives None for a task that has no row."""


def named_clauses(cell: Any, item: str | None = None, follows: tuple[str, ...] = ()) -> tuple[Clause, ...]:
    """Of a typed or generated `rule`, which may list several with `;` between."""
    names = cell if isinstance(cell, list) else [] if cell is None else str(cell).split(";")
    return tuple(Clause(rule=name, item=item, follows=follows) for one in names if (name := str(one).strip()))


def single_values(value: Any) -> list[Any]:
    """Those in an argument or a cell, at any depth."""
    if isinstance(value, dict):
        value = list(value.values())
    return [one for part in value for one in single_values(part)] if isinstance(value, list) else [value]
