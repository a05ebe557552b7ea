"""Works out what is right for one task, from its typed answers, `process` and the bundle's rules."""

import copy
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sop_bundles.bundle import Bundle
from sop_bundles.files.problems import Problems
from sop_bundles.folder.folder import Folder
from sop_bundles.key.action import Action, Actions, named_clauses
from sop_bundles.key.decision_fields import Output
from sop_bundles.key.process_rules import StepMaker
from sop_mcp.changes import Clause, ExpectedChange
from sop_mcp.decision import Decision, Value
from sop_mcp.errors import BundleError
from sop_mcp.records import ProcessRules, Step, Task, TaskKey
from sop_mcp.values import exact

if TYPE_CHECKING:  # only a bundle that has tables or rules imports their code
    from sop_bundles.key.rules import BundleRules
    from sop_bundles.tables.bundle_tables import BundleTables
    from sop_mcp.rules.rulebook import Rulebook

ENDLESS = "whose digits never end. Round it as the SOP says, or give it a tolerance."
_MOST_KEPT = 50_000
"""Answers and their actions, each of which takes a few kilobytes."""
Named = dict[str, tuple[Clause, ...]]
"""By output column."""


class Answer(NamedTuple):
    key: TaskKey
    actions: Sequence[Action] = ()
    """Every call that is expected or allowed, in the order typed."""
    idle: Sequence[Action] = ()
    """The typed ones that change nothing."""


class Ruled(NamedTuple):
    """What the rules give for one task."""

    decision: dict[str, Any]
    """By each output column that they set."""
    decided_by: dict[str, Clause]
    """By output column, each after those on which it rests."""
    actions: Sequence[Action] = ()
    """Every call that is asked for or allowed, whether it writes or not."""
    facts: Mapping[str, Any] = {}
    unasked: tuple[Step, ...] = ()
    applied: tuple[str, ...] = ()
    topics: tuple[str, ...] | None = None


UNRULED = Ruled({}, {})


def is_endless(value: Any) -> bool:
    """Whether no agent could be expected to give this very number, as with a third."""
    return isinstance(value, float) and float(exact(value)) != value


@contextmanager
def refusing(problems: Problems) -> Iterator[None]:
    """Refuses the bundle at the first task that fails, since the others would mostly say the same."""
    try:
        yield
    except BundleError as error:
        place, _, message = str(error).partition(": ")
        problems.add(place, message)
        raise problems.error() from None


class Answers:
    """Called with a task, it gives the answer or raises BundleError. With `acts`, changes are graded."""

    def __init__(
        self,
        bundle: Bundle,
        folder: Folder,
        outputs: Sequence[Output],
        rules: "BundleRules | None",
        tables: "BundleTables | None",
        typed: Actions | None,
        *,
        acts: bool,
    ) -> None:
        self.rules, self.changes = rules, None
        self.rule_rows = folder.rules.rows if folder.rules else ()
        self._bundle, self._metadata, self._outputs, self._typed = bundle, folder.metadata, outputs, typed
        self._field_names = {one.field.column: one.field.name for one in outputs}
        self._clauses = dict(zip(folder.cases.ids, folder.cases.clauses, strict=False))
        self._declared = tables.tools if tables else {}
        self._steps = StepMaker(bundle.tools, outputs, tables.argument_fields if tables else {}, folder.cases)
        self._kept: dict[tuple[str, int], tuple[Task, Answer]] = {}
        self._kept_size, self._lock = 0, threading.Lock()
        if tables and acts:
            from sop_bundles.key.expected import ExpectedChanges

            self.changes = ExpectedChanges(bundle, tables)

    def by(self, book: "Rulebook", task: Task) -> Answer:
        """By other rules, to which typed actions are not held."""
        other = copy.copy(self)
        other.rules, other._typed = copy.copy(self.rules), None
        assert other.rules is not None
        other.rules.book = book
        return other.work_out(task)

    def __call__(self, task: Task, *, keep: bool = True) -> Answer:
        """A trainer plays each task many times, and need not have its answer worked out each time."""
        name = task.id, id(task.row)
        if kept := self._kept.get(name):
            return kept[1]
        answer = self.work_out(task)
        with self._lock:
            if keep and name not in self._kept:
                while self._kept_size > _MOST_KEPT:  # the newest go, so that a long pass still finds some
                    self._kept_size -= 1 + len(self._kept.popitem()[1][1].actions)
                self._kept[name] = task, answer  # with the task, so that no other row gets its id
                self._kept_size += 1 + len(answer.actions)
        return answer

    def work_out(self, task: Task) -> Answer:
        metadata, ruled = self._metadata, self.rules(task) if self.rules else UNRULED
        row = {**task.row, **ruled.decision} if ruled.decision else task.row
        typed = self._typed(task) if self._typed else None
        # Typed actions stand for themselves on tools that no `must` or `should` names.
        required = self.rules.required_tools if self.rules else ()
        actions = [action for action in typed or () if action.tool not in required]
        actions += [action.each(self._with_tolerances) for action in ruled.actions]
        changes, idle = None, set(range(len(actions)))
        if self.changes:
            actions = self.changes.prepared(actions)
            changes, idle = self.changes(task, actions)
        idle_actions = [actions[place] for place in sorted(idle)]
        named = self._named(task)
        applied = [*ruled.applied, *self._known(task, named, typed or ())]
        key = TaskKey(
            labels=self.labels(task, row),
            tags={name: str(row[name]) for name in metadata.tag_columns if row.get(name) is not None},
            rules=self._process(row, idle_actions),
            changes=changes,
            advised=self._advised(task, actions, idle),
            decided_by=self._decided_by(named, ruled),
            unasked=ruled.unasked,
            facts=dict(ruled.facts),
            topics=None if self._typed and not required else ruled.topics,
            applied=tuple(dict.fromkeys(applied)),
        )
        # A task with no action and no label typed is left to the rules.
        is_typed = typed is not None or any(task.row.get(column) is not None for column in self._field_names)
        if self._typed and self.changes and required and is_typed:
            self.changes.hold_typed_to_rules(task, typed or (), actions)
        return Answer(key, actions, [action for action in idle_actions if action.number])

    def labels(self, task: Task, ruled: Mapping[str, Any] | None = None) -> Decision:
        """No tool is run for these. `ruled` is the task's row with what the rules give."""
        if ruled is None and self.rules and self.rules.outputs:
            ruled = {**task.row, **self.rules(task).decision}
        return {one.field.name: _label(one, task.row, ruled or task.row) for one in self._outputs}

    def _named(self, task: Task) -> Named:
        """`cases.py` may give a `rule` for each output column. Each then rests on those before it."""
        cell = self._clauses.get(task.id)
        if not isinstance(cell, dict):
            return dict.fromkeys(self._field_names, named_clauses(cell))
        if others := sorted(cell.keys() - self._field_names.keys()):
            where = self._bundle.where(task)
            raise BundleError(f"{where}: rule has {others[0]!r}. Name only output columns.")
        columns = tuple(cell)
        return {column: named_clauses(cell[column], follows=columns[:at]) for at, column in enumerate(cell)}

    def _known(self, task: Task, named: Named, typed: Sequence[Action]) -> Iterator[str]:
        """The names of the clauses that a task and its typed actions give. The rules must have each."""
        places = [(None, clauses) for clauses in named.values()] + [(one.where, one.clauses) for one in typed]
        for where, name in ((where, clause.rule or "") for where, clauses in places for clause in clauses):
            fault = self.rules.unknown_rule(name) if self.rules else None
            if not self.rule_rows:
                fault = "rule names a clause, and the bundle has no rules. Add rules.csv, with rule and says."
            if fault:
                raise BundleError(f"{where or self._bundle.where(task)}: {fault}")
            yield name

    def _decided_by(self, named: Named, ruled: Ruled) -> dict[str, tuple[Clause, ...]]:
        """By decision field. A typed clause counts where the rules name none."""
        found: Named = {column: (clause,) for column, clause in ruled.decided_by.items()}
        for column, clauses in named.items():
            if clauses and not (column in found and found[column][0].rule):
                found[column] = clauses
        return {self._field_names[column]: clauses for column, clauses in found.items()}

    def _with_tolerances(self, action: Action) -> Action:
        """A table's column has a tolerance of its own. For a tool in Python, an output's is used."""
        if action.outputs and action.tool not in self._declared:
            action = replace(action, arguments=self._steps.with_tolerances(action.arguments, action.outputs))
        for name, value in action.arguments.items():
            if is_endless(value) and is_endless(self._steps.arguments(action.tool, {name: value})[name]):
                raise BundleError(f"{action.where}: {name} is {value}, {ENDLESS}")
        return action

    def _advised(
        self, task: Task, actions: Sequence[Action], idle: set[int]
    ) -> tuple[ExpectedChange, ...] | None:
        writes = {name for name, tool in self._declared.items() if tool.writes}
        advised = (one.advised for at, one in enumerate(actions) if at not in idle or one.tool in writes)
        if self.changes is None or not any(advised):
            return None
        fuller = [one.each(partial(replace, optional=False)) if one.advised else one for one in actions]
        return self.changes(task, self.changes.prepared(fuller))[0]

    def _process(self, row: Mapping[str, Any], idle: Sequence[Action]) -> ProcessRules | None:
        """A call that need change nothing is a step, unless it is a write whose row is as it should be."""
        process = self._steps.for_row(self._metadata.process, row) if self._metadata.process else None
        if self.rules is None:
            return process
        required, allowed = [], []
        for action in idle:
            tools = (self._declared.get(option.tool) for option in action.options)
            if action.number is None and not all(tool and tool.writes for tool in tools):
                first, *others = (
                    Step(one.tool, self._steps.arguments(one.tool, one.arguments), clause=one.clauses[0])
                    for one in action.options
                )
                if action.optional and not action.advised:
                    allowed += [first, *others]
                else:
                    required.append(replace(first, others=tuple(others)))
        allowed += [
            Step(tool) for tool in self.rules.needed_tools if self._bundle.tools[tool].spec.writes is False
        ]
        if not (process or self.rules.book.demands or (allowed and self._metadata.people)):
            return None
        process = process or ProcessRules()
        return replace(process, required=(*process.required, *required), allowed=tuple(allowed))


def _label(output: Output, typed: Mapping[str, Any], ruled: Mapping[str, Any]) -> Value:
    """Where the two agree, the typed label keeps the hashes that it has without rules."""
    agrees = typed is ruled or output.field.equal(output.cell(ruled), output.cell(typed))
    return output.label(typed if agrees else ruled)
