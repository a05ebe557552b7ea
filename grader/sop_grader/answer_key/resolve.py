"""Completes a plan's recorded key from bundles: today's labels, and the reference program's work.

Only this module runs a bundle's code: that of built-in bundles, of those under `--bundles`, and of the
folder that a plan in the store names. A plan read from a file names none.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sop_bundles.bundle import Bundle
from sop_bundles.discovery import BundleSource, builtin_sources, discover
from sop_bundles.loader.load import load_bundle
from sop_bundles.reference import run_reference
from sop_grader.answer_key.key import Answer, Key, Solved
from sop_grader.episode.step_matching import RulePool, steps_taken
from sop_grader.metrics.outcomes import occurrences
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import BundleError, SopError
from sop_mcp.records import Origin, Plan, Task


class MissingKeyError(SopError):
    """Nothing at hand says what is right for a plan's tasks."""


class KeyResolver:
    """Finds the key of any plan. `bundles` are the folders of `--bundles`.

    A generator is not asked for more than `most_cases` tasks.
    """

    def __init__(
        self, bundles: Sequence[Path] = (), *, reference: bool = True, most_cases: int | None = None
    ) -> None:
        self._roots = bundles
        self._reference = reference
        self._most_cases = most_cases

    @cached_property
    def _found(self) -> list[BundleSource]:
        return discover(self._roots)

    def key(self, plan: Plan, recorded: Key | None) -> Key:
        """A key for every task of the plan, or MissingKeyError."""
        key = replace(recorded, answers=dict(recorded.answers), notes=[]) if recorded else Key()
        if not self._reference:
            key.reference = {}
        problems: list[str] = []
        for source, named in self._sources(plan):
            if not named and recorded and (key.reference or not self._reference):
                break
            try:
                bundle = load_bundle(source, plan.options)
            except BundleError as error:
                if named:
                    raise
                problems.append(f"Its bundle cannot be loaded: {str(error).splitlines()[0]}")
                continue
            try:
                if self._use(bundle, plan, key, relabel=named or not recorded):
                    problems.clear()
                    break
                problems.append("Its bundle now has other tasks or decision fields.")
                if named and recorded:
                    key.notes.append(
                        "The bundle under --bundles has other tasks or fields, and was not used."
                    )
            finally:
                bundle.close()
        if unknown := sum(task_id not in key.answers for task_id in plan.tasks):
            raise MissingKeyError(
                f"{plan.sop} in the run {plan.run!r} has no answer key for {unknown} of {len(plan.tasks)} "
                f"tasks. {' '.join([*problems[:1], 'Give'])} its bundle, as it was, with --bundles DIR, or "
                "export the run again with --with-key."
            )
        if problems and not key.reference:
            key.notes.append(f"The recorded key is used, without a reference program. {problems[0]}")
        if content_hash([key.answers[task_id].labels for task_id in plan.tasks]) != plan.labels_hash:
            key.notes.append("The labels used differ from those that the run was planned with.")
        return key

    def _sources(self, plan: Plan) -> Iterator[tuple[BundleSource, bool]]:
        """The bundles that may be the plan's, and whether the user named each."""
        if self._most_cases and (plan.options.cases or 0) > self._most_cases:
            return
        named = [source for source in self._found if source.name == plan.sop]
        for source in sorted(named, key=lambda source: str(source.path) != plan.bundle_path):
            yield source, True
        if plan.origin is Origin.BUILTIN:
            yield from ((source, False) for source in builtin_sources() if source.name == plan.sop)
        elif plan.bundle_path and all(str(source.path) != plan.bundle_path for source in named):
            yield BundleSource(plan.sop, Path(plan.bundle_path)), False

    def _use(self, bundle: Bundle, plan: Plan, key: Key, *, relabel: bool) -> bool:
        tasks, pool = _unchanged_tasks(bundle, plan), RulePool()
        names = [[field.name for field in one.procedure.fields] for one in (bundle, plan)]
        if not tasks or sorted(names[0]) != sorted(names[1]):
            return False
        same_procedure = bundle.procedure_hash == plan.procedure_hash
        if relabel:
            if not key.answers:
                key.distractors, key.answer_tools = bundle.distractors, bundle.answer_tools
            for task_id, task in tasks.items():
                today, before = bundle.key(task), key.answers.get(task_id)
                # The rules of a changed procedure may name steps that the agent was never asked for.
                rules = pool.rules(today.rules) if same_procedure else before.rules if before else None
                key.answers[task_id] = Answer(today.labels, today.tags, rules)
            if changed := len(plan.tasks) - len(tasks):
                key.notes.append(
                    f"{changed} tasks have changed in the bundle and keep their recorded labels."
                )
        if not self._reference or bundle.reference is None:
            return True
        if same_procedure and len(tasks) == len(plan.tasks):
            key.reference = _solve(bundle, tasks, pool, key.notes)
        elif not key.reference:
            key.notes.append("The bundle has changed since the run, so its reference program was not run.")
        return True


def _unchanged_tasks(bundle: Bundle, plan: Plan) -> dict[str, Task]:
    """The bundle's tasks by planned id. A row that has moved is found again by its hash."""
    now = bundle.tasks_by_id
    if all(task_id in now and now[task_id].hash == digest for task_id, digest in plan.tasks.items()):
        return {task_id: now[task_id] for task_id in plan.tasks}
    places = {place: now[i] for i, place in occurrences({t.id: t.hash for t in bundle.tasks}).items()}
    planned, present = Counter(plan.tasks.values()), Counter(task.hash for task in bundle.tasks)
    found = {}
    for task_id, place in occurrences(plan.tasks).items():
        if planned[place[0]] == present[place[0]]:
            found[task_id] = places[place]
        elif task_id in now and now[task_id].hash == place[0]:
            found[task_id] = now[task_id]
    return found


def _solve(bundle: Bundle, tasks: dict[str, Task], pool: RulePool, notes: list[str]) -> dict[str, Solved]:
    solved, errors = {}, []
    for task_id, task in tasks.items():
        solution = run_reference(bundle, task)
        steps = steps_taken(solution.events, task.input, bundle.procedure.tools)
        solved[task_id] = Solved(solution.decision, pool.step_rules(steps))
        if solution.error:
            errors.append(solution.error)
    if len(errors) == len(tasks):
        notes.append(f"The reference program failed on every task: {errors[0][:200]}")
        return {}
    return solved
