"""Grades one episode straight from its bundle, with no plan or store. Nothing is kept between calls."""

from sop_bundles.key.key import KeyedBundle
from sop_grader.checks.verdict import Mark, Result, mark_episode
from sop_grader.key.key import Key
from sop_grader.key.reference import solve
from sop_grader.key.step_matching import RulePool
from sop_mcp.records import Episode, Task


def grade_episode(bundle: KeyedBundle, task: Task, episode: Episode) -> Mark:
    """The mark that `grade` would give. The reference program runs only where it could change the mark."""
    key = Key.of_bundle(bundle)
    key.tasks[task.id] = RulePool(bundle.procedure.tools).ready(bundle.key(task))
    if bundle.key.reference is None:
        return mark_episode(episode, bundle.procedure, key).mark
    if not key.needs_reference(task.id):
        mark, trace, _ = mark_episode(episode, bundle.procedure, key)
        if mark.result is Result.RIGHT or not trace.tally.done_at:
            return mark
    key.reference[task.id] = solve(bundle, task, key.tasks[task.id])[0]
    return mark_episode(episode, bundle.procedure, key).mark
