"""Completes a plan's recorded key from bundles: today's labels, and the reference program's work.

Only this module runs a bundle's code: that of built-in bundles, of those under `--bundles`, and of the
folder that a plan in the store names. A plan read from a file names none.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sop_bundles.discovery import BundleSource, discover, shipped_sources
from sop_grader.key.key import Key, Solved
from sop_grader.key.places import occurrences
from sop_grader.key.step_matching import RulePool
from sop_mcp.decision import FieldKind
from sop_mcp.errors import BundleError, SopError
from sop_mcp.identity import labels_hash, text_hash
from sop_mcp.records import Origin, Plan, Procedure, Task

if TYPE_CHECKING:
    from sop_bundles.key.key import KeyedBundle


class MissingKeyError(SopError):
    """Nothing at hand says what is right for a plan's tasks."""


class KeyResolver:
    """Finds the key of any plan. `bundles` are the folders of `--bundles`.

    A generator is asked for at most `most_cases` tasks or items. With `reference="for_rules"`, the reference
    program is run only where compliance rests on it.
    """

    def __init__(
        self,
        bundles: Sequence[Path] = (),
        *,
        reference: bool | Literal["for_rules"] = True,
        most_cases: int | None = None,
    ) -> None:
        self._roots = bundles
        self._reference = reference
        self._most_cases = most_cases

    @cached_property
    def _found(self) -> list[BundleSource]:
        return discover(self._roots)

    def key(self, plan: Plan, recorded: Key | None) -> Key:
        """A key for every task of the plan, or MissingKeyError."""
        key = recorded.model_copy(update={"tasks": dict(recorded.tasks), "notes": []}) if recorded else Key()
        if not self._reference:
            key.reference = {}
        problems: list[str] = []
        for source, named in self._sources(plan):
            if not named and recorded and not self._may_gain_reference(key, plan, source):
                break
            try:
                bundle = _load(source, plan)
            except BundleError as error:
                if named:
                    raise
                problems.append(f"Its bundle cannot be loaded: {str(error).splitlines()[0]}")
                continue
            with closing(bundle):
                if self._use(bundle, plan, key, relabel=named or not recorded):
                    problems.clear()
                    break
            problems.append("Its bundle now has other tasks, tables or decision fields.")
            if named and recorded:
                key.notes.append("The bundle under --bundles has other tasks or fields, and was not used.")
        if unknown := sum(task_id not in key.tasks for task_id in plan.tasks):
            raise MissingKeyError(
                f"{plan.sop} in the run {plan.run!r} has no answer key for {unknown} of {len(plan.tasks)} "
                f"tasks. {' '.join([*problems[:1], 'Give'])} its bundle, as it was, with --bundles DIR, or "
                "export the run again with --with-key."
            )
        if problems and not key.reference:
            key.notes.append(f"The recorded key is used, without a reference program. {problems[0]}")
        if labels_hash(key.tasks[task_id] for task_id in plan.tasks) != plan.labels_hash:
            key.notes.append("The labels used differ from those that the run was planned with.")
        return key

    def places(self, plan: Plan, wanted: Collection[str]) -> dict[str, dict[str, Any]]:
        """By id, where these tasks and their answers stand in the bundle today, if they are unchanged."""
        for source, _ in self._sources(plan):
            with suppress(BundleError), closing(_load(source, plan)) as bundle:
                if tasks := _unchanged_tasks(bundle, plan):
                    return {one: _places(bundle, tasks[one]) for one in wanted if one in tasks}
        return {}

    def unchanged(self, plan: Plan, key: Key) -> "KeyedBundle | None":
        """The plan's bundle, for the caller to close, if its tasks, files and rules are as they were."""
        for source, _ in self._sources(plan):
            with suppress(BundleError):
                bundle = _load(source, plan)
                same_tasks = plan.tasks.items() <= {task.id: task.hash for task in bundle.tasks}.items()
                if same_tasks and (bundle.files_hash, bundle.rule_rows) == (plan.files_hash, key.rule_rows):
                    return bundle
                bundle.close()
        return None

    def _may_gain_reference(self, key: Key, plan: Plan, source: BundleSource) -> bool:
        with suppress(OSError):  # loading says what became of the folder
            folder = source.path
            if plan.origin is Origin.USER and folder.is_dir() and not (folder / "reference.py").exists():
                return False
        return not key.reference and self._wants_reference(key)

    def _wants_reference(self, key: Key) -> bool:
        if self._reference == "for_rules":
            return any(map(key.needs_reference, key.tasks))
        return bool(self._reference)

    def _sources(self, plan: Plan) -> Iterator[tuple[BundleSource, bool]]:
        """The bundles that may be the plan's, and whether the user named each."""
        if self._most_cases and (plan.options.cases or 1) * (plan.options.size or 1) > self._most_cases:
            return
        named = [source for source in self._found if source.name == plan.sop]
        for source in sorted(named, key=lambda source: str(source.path) != plan.bundle_path):
            yield source, True
        if plan.origin is Origin.BUILTIN:
            yield from ((source, False) for source in shipped_sources() if source.name == plan.sop)
        elif plan.bundle_path and all(str(source.path) != plan.bundle_path for source in named):
            yield BundleSource(plan.sop, Path(plan.bundle_path)), False

    def _use(self, bundle: "KeyedBundle", plan: Plan, key: Key, *, relabel: bool) -> bool:
        tasks, pool = _unchanged_tasks(bundle, plan), RulePool(plan.procedure.tools)
        if not tasks or _shapes(bundle.procedure) != _shapes(plan.procedure):
            return False
        same_procedure = bundle.procedure_hash == plan.procedure_hash
        same_files = None in (bundle.files_hash, plan.files_hash) or bundle.files_hash == plan.files_hash
        if bundle.tables and bundle.files_hash != plan.files_hash:  # expected changes rest on the tables
            return False
        if relabel and key.tasks and not _says_the_same(bundle, plan):
            key.notes.append("The SOP under --bundles has other words now, so the recorded labels are kept.")
        elif relabel:
            if not key.tasks:
                key.describe(bundle)
            # Guards go with the facts that are kept for them, so all tasks take today's rules or none does.
            same_rules = bundle.rule_rows == key.rule_rows or (
                same_procedure and len(tasks) == len(plan.tasks)
            )
            if same_rules:
                key.rule_rows, key.argument_fields = bundle.rule_rows, bundle.argument_fields
            for task_id, task in tasks.items():
                today, before = bundle.key(task), key.tasks.get(task_id)
                if not same_procedure:  # its rules may name steps that the agent was never asked for
                    today = today.model_copy(update={"rules": before.rules if before else None})
                if not same_rules:
                    today = today.model_copy(update={"facts": before.facts if before else {}})
                key.tasks[task_id] = pool.ready(today)
            if changed := len(plan.tasks) - len(tasks):
                key.notes.append(
                    f"{changed} tasks have changed in the bundle and keep their recorded labels."
                )
        if bundle.key.reference is None or not self._wants_reference(key):
            return True
        if same_procedure and same_files and len(tasks) == len(plan.tasks):
            key.reference = _solve(bundle, tasks, key)
        elif not key.reference:
            key.notes.append("The bundle has changed since the run, so its reference program was not run.")
        return True


def _load(source: BundleSource, plan: Plan) -> "KeyedBundle":
    from sop_bundles.loader.load import load_bundle  # most grades need no bundle

    return load_bundle(source, plan.options)


def _says_the_same(bundle: "KeyedBundle", plan: Plan) -> bool:
    """An agent cannot be held to answers that follow from words which it was never given."""
    documents = bundle.documents if plan.documents is None else plan.documents
    return (
        text_hash(bundle.procedure.text) == text_hash(plan.procedure.text) and bundle.documents == documents
    )


def _places(bundle: "KeyedBundle", task: Task) -> dict[str, Any]:
    answer, rules = bundle.key.answers(task), bundle.key.answers.rules
    actions = [action.where.partition(", for task ")[0] for action in answer.actions]
    return {
        "where": bundle.where(task),
        "label_where": rules.file_name if rules and rules.outputs else None,
        "actions_where": tuple(
            dict.fromkeys(actions or ([rules.file_name] if rules and rules.asked_tools else []))
        ),
    }


def _shapes(procedure: Procedure) -> dict[str, tuple[FieldKind, bool]]:
    """Labels of one shape can be graded as the other's. Correcting one may turn choices into text."""
    return {
        f.name: (FieldKind.TEXT if f.kind is FieldKind.LABEL else f.kind, f.is_list) for f in procedure.fields
    }


def _unchanged_tasks(bundle: "KeyedBundle", plan: Plan) -> dict[str, Task]:
    """The bundle's tasks by planned id. A row is found again by its hash, or by what an agent sees of it."""
    now = bundle.tasks_by_id
    if all(task_id in now and now[task_id].hash == digest for task_id, digest in plan.tasks.items()):
        return {task_id: now[task_id] for task_id in plan.tasks}
    whole = _found_again(plan.tasks, {task.id: task.hash for task in bundle.tasks})
    seen = _found_again(
        plan.visible or plan.tasks, {task.id: bundle.visible_hash(task) for task in bundle.tasks}
    )
    return {task_id: now[today] for task_id, today in (seen | whole).items() if task_id in plan.tasks}


def _found_again(planned: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    """Today's ids by planned id, given the hashes of both."""
    places = {place: task_id for task_id, place in occurrences(present).items()}
    before, now = Counter(planned.values()), Counter(present.values())
    found = {}
    for task_id, place in occurrences(planned).items():
        if before[place[0]] == now[place[0]]:
            found[task_id] = places[place]
        elif present.get(task_id) == place[0]:
            found[task_id] = task_id
    return found


def _solve(bundle: "KeyedBundle", tasks: dict[str, Task], key: Key) -> dict[str, Solved]:
    from sop_grader.key.reference import solve

    solved, errors = {}, []
    for task_id, task in tasks.items():
        solved[task_id], error = solve(bundle, task, key.tasks[task_id])
        if error:
            errors.append(error)
    if len(errors) == len(tasks):
        key.notes.append(f"The reference program failed on every task: {errors[0][:200]}")
        return {}
    return solved
