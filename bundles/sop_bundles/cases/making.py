"""Fills a bundle's tasks up to `--cases` with made ones."""

import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.cases.coverage import uncaught_by
from sop_bundles.cases.facts import Facts
from sop_bundles.cases.results import Readings, Result
from sop_bundles.cases.search import Search
from sop_bundles.cases.trials import Cell, Source, Work
from sop_bundles.cases.values import pick
from sop_bundles.cases.variation import FairVariation
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, RULE_COLUMN
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.key.answers import is_endless
from sop_bundles.key.key import BundleKey
from sop_bundles.key.reference import run_reference
from sop_bundles.key.replay import follow
from sop_bundles.tables.own_rows import with_rows
from sop_mcp._util.progress import counted
from sop_mcp._util.strict_json import content_hash
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.decision import FieldKind
from sop_mcp.errors import BundleError
from sop_mcp.records import Task
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Value, to_text
from sop_mcp.rules.guards import State
from sop_mcp.rules.names import name_form

_TRIES = 80
_PATIENCE = 100
"""Tries in a row after which an outcome is taken to have no more cases."""
_ON_A_LIMIT = 0.4


def with_made_cases(key: BundleKey, problems: Problems) -> BundleKey:
    """The key, with a bundle of as many tasks as its options ask for."""
    bundle, count = key.plain, key.plain.options.cases or 0
    option = f"--cases {count}"
    if typed := next(_left_to_typing(key), None):
        message = f"changes nothing, as no rule gives {typed}, so a made case would have no answer."
        problems.warn("idle_option", option, message, "Write rules for it.")
        return key
    maker = _Maker(key)
    for column in maker.stale_columns():
        message = f"process reads {quote(column)}, which would go stale in the cases that {option} makes."
        problems.add(FILE, f"{message} Write that step as a rule.")
    problems.raise_any()
    tasks = [*bundle.tasks, *maker.tasks(count - len(bundle.tasks))]
    if len(tasks) < count:
        message = f"gives only {len(tasks)} tasks, as no more can be made that are fair and that differ."
        problems.warn("few_cases", option, message, "`sop-mcp check` says which cells are left alone.")
    return replace(key, plain=replace(bundle, tasks=tasks))


def _left_to_typing(key: BundleKey) -> Iterator[str]:
    rules = key.answers.rules
    assert rules is not None
    yield from (column for column in key.metadata.output_columns if column not in rules.outputs)
    for action in (action for task in key.plain.tasks for action in key.answers(task).actions):
        if action.number and not (action.optional and action.tool in rules.asked_tools):
            yield f"the typed calls of {action.tool}"


class _Maker:
    def __init__(self, key: BundleKey) -> None:
        self._key, self._bundle, self._metadata = key, key.joined(key.plain), key.metadata
        self._readings = Readings(key)
        self._facts = Facts(self._readings, key.plain.tasks)
        self._variation = FairVariation(self._facts)
        self._search = Search(self._variation, f"cases/{key.plain.options.seed}")
        self._seen = {self._content(result) for result in self._variation.own}
        self._unmet_by_own = cache(lambda task_id: self._unmet(self._bundle.tasks_by_id[task_id]))
        own = map(self._readings.resting_on_order, (source.task for source in self._facts.sources))
        self._ordered_in_own = set[Hashable]().union(*own)

    def stale_columns(self) -> list[str]:
        """Those that `process` reads, and that neither agents are served nor rules set."""
        named = (column for column, key in self._metadata.named_columns() if key.startswith("process"))
        return sorted({*named} - self._facts.served.columns - {*self._readings.rules.outputs})

    def tasks(self, count: int) -> list[Task]:
        """First those that catch what is uncaught, and then others, of whichever outcome is rarest."""
        uncaught, made = uncaught_by(self._readings, self._bundle.tasks), {}

        def accept(result: Result) -> bool:
            if task := self._task(result):
                made[result.trial] = task
            return bool(task)

        found = sorted(self._search.catching(uncaught, _TRIES, accept), key=lambda one: -len(one[1]))
        catching = [result for result, _ in found[:count]]
        tasks = [made[result.trial] for result in catching]
        others = itertools.islice(self._spread([*self._variation.own, *catching]), count - len(tasks))
        return list(counted(itertools.chain(tasks, others), count, f"Making cases of {self._bundle.name}"))

    def _spread(self, results: list[Result]) -> Iterator[Task]:
        by_outcome, rng, own = defaultdict(list), self._search.rng, self._variation.own
        for result in results:
            by_outcome[self._outcome(result)].append(result)
        failures: dict[Hashable, int] = defaultdict(int)
        while waiting := [outcome for outcome in by_outcome if failures[outcome] < _PATIENCE]:
            rarest = min(waiting, key=lambda outcome: len(by_outcome[outcome]))
            pools = [*(by_outcome[one] for one in (rarest, rarest, pick(rng, waiting))), own]
            start = pick(rng, pick(rng, pools))
            rule = pick(rng, [*start.trial.asked] or [None]) if rng.random() < _ON_A_LIMIT else None
            found = [*self._search.varied(start, rule)]
            failures[rarest] += 1
            for result in [pick(rng, found)] if found else ():
                alike = by_outcome.get(outcome := self._outcome(result), [])
                if len(alike) <= len(by_outcome[rarest]) + 1 and (task := self._task(result)):
                    by_outcome[outcome].append(result)
                    failures[outcome] = 0
                    yield task

    def _outcome(self, result: Result) -> Hashable:
        """The choices that are right and the tools that are due."""
        fields, kinds = self._readings.fields, (FieldKind.LABEL, FieldKind.BOOLEAN)
        choices = [repr(label) for column, label in result.decision.items() if fields[column].kind in kinds]
        return *choices, *sorted({demand.options[0].tool for demand in result.due})

    def _content(self, result: Result) -> str:
        """Equal for cases whose cells are, ids aside."""
        trial = result.trial
        cells = (cell for found in self._facts.cells[trial.source].values() for cell in found)
        own_id = Cell("", "", self._metadata.task_id_column)
        return content_hash([to_text(trial[cell]) for cell in cells if cell != own_id or cell in trial.read])

    def _task(self, result: Result) -> Task | None:
        """None if it repeats another, if no agent could be sure of its answer, or if the rules fail on it."""
        if (content := self._content(result)) in self._seen:
            return None
        self._seen.add(content)
        with suppress(BundleError, ToolError):
            task = self._written(result)
            labels, fields = self._key(task).labels, self._bundle.procedure.fields
            if any(is_endless(labels[field.name]) and not field.tolerance for field in fields):
                return None
            if self._readings.resting_on_order(task) - self._ordered_in_own:
                return None
            if self._may_end_unheard(result, task):
                return None
            if self._unmet(task) <= self._unmet_by_own(task.made_from):
                return task
        return None

    def _may_end_unheard(self, result: Result, task: Task) -> bool:
        """Whether the changes may settle the first wish, so that no agent asks and hears the second thought.

        No cell need hold the first wish, so those of the cases without a second thought stand for it.
        """
        fairness, calls = self._variation.fairness, (one for due in result.due for one in due.options)
        if not fairness.objects or task.row[fairness.objects] is None:
            return False
        if any(call.tool == SAY_TOOL and call.arguments.get("confirm") for call in calls):
            return False
        cells = [Cell("", "", column) for column in (fairness.objects, *fairness.hidden)]
        sources = [Source(self._readings.rules, one, Work()) for one in (result.trial.source.task, task)]
        for plain in (one for one in self._facts.sources if one[cells[0]] is None):
            with suppress(UnknownError):
                wish = {cell: plain[cell] for cell in cells}
                before, now = (self._outcome(self._readings.result(one, wish)) for one in sources)
                if now not in (before, self._outcome(result)):
                    return True
        return False

    def _unmet(self, task: Task) -> set[int]:
        """The guards that stand in the way of the calls that the rules ask for, and -1 if a tool does."""
        done = run_reference(self._bundle, task, partial(follow, self._bundle, task))
        judged = self._readings.rules.guards.judge(self._key(task).facts, done.events)
        unmet = {one.rule.index for one in judged if one.state is not State.KEPT}
        return unmet | {-1} if done.error or any(event.violation for event in done.events) else unmet

    def _written(self, result: Result) -> Task:
        source, metadata, served = result.trial.source, self._metadata, self._facts.served.columns
        own = source.task
        cells = {cell: self._cell(source, cell, one) for cell, one in result.trial.changes.items()}
        before = {cell: source.rows[cell[:2]].cells[cell.column] for cell in cells}
        changed = tuple((str(cell), before[cell], cells[cell]) for cell in sorted(cells))
        digest = content_hash([own.id, own.hash, changed])
        dropped = {*metadata.output_columns, *metadata.tag_columns, EXPECTED_ACTIONS, RULE_COLUMN}
        dropped -= served | {column for table, column in self._facts.read if not table}
        row = {name: None if name in dropped else cell for name, cell in own.row.items()}
        row |= {name: label for name, label in result.decision.items() if name in served}
        row |= {cell.column: value for cell, value in cells.items() if not cell.table}
        task_id, id_column, given = f"made-{digest[:10]}", metadata.task_id_column, dict(own.input)
        if self._is_only_a_name(source):
            row[id_column] = task_id
        elif id_column in row and self._is_id_needed():
            given[id_column] = row[id_column]  # agents had it as the task's id
        given |= {name: row[name] for name in given if row.get(name) != own.row.get(name)}
        task = replace(own, id=task_id, input=given, row=row, hash=digest, made_from=own.id, changed=changed)
        rows: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        for cell in (cell for cell in cells if cell.table):
            whole = rows[cell.table].setdefault(cell.row, dict(source.rows[cell[:2]].cells))
            whole[cell.column] = cells[cell]
        own_rows = {table: list(by_key.values()) for table, by_key in rows.items()}
        return with_rows(self._key.tables.state, task, own_rows) if rows and self._key.tables else task

    def _is_id_needed(self) -> bool:
        metadata, column = self._metadata, self._metadata.task_id_column
        is_sought = any(lookup.key == column for lookup in metadata.lookups.values())
        return is_sought or ("", column) in self._facts.read or bool(metadata.id_column)

    def _is_only_a_name(self, source: Source) -> bool:
        """Whether the case's id leads to nothing, so that a made case can have its own in that cell."""
        column, facts = self._metadata.task_id_column, self._facts
        own = source.task.row.get(column)
        if not isinstance(own, str) or facts.served.code or name_form(column) in facts.uses.tested:
            return False
        others = [cell for row in source.rows.values() for cell in row.cells.values()]
        has_place = any(name_form(column) in map(name_form, one.keys) for one in facts.schemas.values())
        texts = "\n".join([*map(str, others), *facts.readings.rules.texts.values()])
        elsewhere = len(re.findall(rf"(?<![^\W_]){re.escape(own)}(?![^\W_])", texts)) > 1
        return not (has_place or elsewhere or any(person.table for person in self._metadata.people.values()))

    def _cell(self, source: Source, cell: Cell, value: Value) -> Any:
        row = source.rows[cell[:2]]
        values = self._facts.values(cell.role)
        return values.written(value, row.cells[cell.column], partial(row.read, cell.column))
