"""Counts each task's attempts. An attempt is one trial of a task, with any tries of it that were lost."""

from collections.abc import Mapping, Sequence

from sop_bundles.planning import sample_rank
from sop_grader.checks.verdict import Mark, Result
from sop_grader.key.key import Key
from sop_grader.metrics.outcomes import TaskOutcome
from sop_mcp.identity import id_hash
from sop_mcp.records import Plan, Status


def count_tasks(
    plan: Plan, key: Key, marks: Sequence[Mark], lost: Mapping[tuple[str, int], Sequence[Mark]]
) -> tuple[dict[str, TaskOutcome], list[Mark]]:
    """The outcomes by task id, and the lost episodes that stand for attempts which they made wrong.

    `marks` are of the episodes that were not lost, and take in the `lost` tries of their task and trial.
    """
    has_rules = any(key.rules(task_id) is not None for task_id in plan.tasks)
    sampled = plan.own_ids and len(plan.tasks) == plan.options.max_tasks
    tasks = {
        task_id: TaskOutcome(
            task_id=task_id,
            compliant=0 if has_rules else None,
            visible=plan.visible.get(task_id),
            id_hash=id_hash(plan.sop, task_id) if plan.own_ids else None,
            rank=sample_rank(plan.options.seed, plan.sop, task_id) if sampled else None,
        )
        for task_id in plan.tasks
    }
    unrepeated = dict(lost)
    for mark in marks:
        if tries := unrepeated.pop((mark.task_id, mark.trial), None):
            mark.follow(tries)
        _count(tasks[mark.task_id], mark)
    for (task_id, _), tries in lost.items():
        tasks[task_id].lost += len(tries)
    spoilt = []
    for (task_id, _), tries in unrepeated.items():
        if spoiler := next((one for one in tries if one.spoils_attempt), None):
            _count(tasks[task_id], spoiler)
            spoilt.append(spoiler)
    return tasks, spoilt


def _count(task: TaskOutcome, mark: Mark) -> None:
    task.attempted += 1
    task.completed += mark.status is Status.SUBMITTED
    task.repeated += bool(mark.lost_before)
    if mark.harmed is not None:
        task.harm_judged += 1
        task.harmed += mark.harmed
    task.applied = tuple({*task.applied, *mark.applied_rules}) if task.applied else mark.applied_rules
    if mark.status is Status.OPEN:
        task.open += 1
    elif mark.result is Result.UNDECIDED:
        task.undecided += 1
    elif not mark.correct:
        task.wrong_episode = task.wrong_episode or mark.id
        task.broken += mark.broken_rules
    else:
        task.lapsed += mark.broken_rules
        task.correct += 1
        task.dropped += mark.dropped
        task.right_episode = task.right_episode or mark.id
        if mark.compliant is None or task.compliant is None:
            task.compliant = None
        elif mark.compliant:
            task.compliant += 1
            task.dropped_compliant += mark.dropped
