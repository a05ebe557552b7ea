"""What a reference program did on a plan's tasks: found by running it, and kept in stores and exports."""

from collections.abc import Iterable, Mapping

from pydantic import TypeAdapter

from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.reference import run_reference
from sop_grader.key.key import Answer, Solved
from sop_grader.key.step_matching import RulePool, found_nothing, settled_calls, steps_taken
from sop_mcp.decision import Decision
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import Outcome, Record, Step, Task


class ReferenceEntry(Record):
    """`Solved`, as it is written."""

    decision: Decision | None = None
    steps: tuple[Step, ...] = ()
    fruitful: tuple[str, ...] = ()
    wrong_changes: bool = False


ENTRIES = TypeAdapter(dict[str, ReferenceEntry])


def solve(bundle: KeyedBundle, task: Task, answer: Answer, pool: RulePool) -> tuple[Solved, str | None]:
    """What the program did on a task, and the error that stopped it."""
    solution = run_reference(bundle, task)
    calls = settled_calls(solution.events)
    changes = None if answer.changes is None else compare_changes(bundle.tables, answer.changes, calls)
    fruitful = {call.tool for call in calls if call.outcome is Outcome.OK and not found_nothing(call)}
    solved = Solved(
        solution.decision,
        pool.step_rules(steps_taken(calls, task.input, bundle.procedure.tools)),
        pool.share(tuple(sorted(fruitful))),
        changes is not None and not changes.ok,
    )
    return solved, solution.error


def as_entries(reference: Mapping[str, Solved], task_ids: Iterable[str]) -> dict[str, ReferenceEntry]:
    return {
        task_id: ReferenceEntry.model_validate(
            one._asdict() | {"steps": [step.as_step() for step in one.steps]}
        )
        for task_id in task_ids
        if (one := reference.get(task_id))
    }


def from_entries(entries: Mapping[str, ReferenceEntry], pool: RulePool) -> dict[str, Solved]:
    return {
        task_id: Solved(one.decision, pool.step_rules(one.steps), pool.share(one.fruitful), one.wrong_changes)
        for task_id, one in entries.items()
    }
