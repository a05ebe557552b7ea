"""Holds a task's typed actions to those that the rules give."""

from collections.abc import Sequence

from sop_bundles.bundle import Bundle
from sop_bundles.key.action import Action
from sop_bundles.key.examples import as_agent
from sop_bundles.key.expected import ExpectedChanges
from sop_mcp.changes import ExpectedChange
from sop_mcp.effects.compare import ChangeDiff, compare_changes
from sop_mcp.errors import BundleError
from sop_mcp.records import Task


def hold_typed_to_rules(
    bundle: Bundle, expected: ExpectedChanges, task: Task, typed: Sequence[Action], ruled: Sequence[Action]
) -> None:
    """One may be looser than the other, so they agree if following either meets the other."""

    def following(actions: Sequence[Action], others: Sequence[Action]) -> ChangeDiff:
        plain = as_agent(bundle, expected.player, task, actions, expected(task, actions)[0])
        events = expected.player.play(task, plain, as_agent=True)
        return compare_changes(bundle.tables, expected(task, others)[0], events)

    typed = expected.prepared(typed)
    if (diff := following(typed, ruled)).ok or following(ruled, typed).ok:
        return
    faults = [f"they lack the {one.describe()}{_asked_by(one)}" for one in diff.missing]
    faults += [f"no rule asks for the {one.describe()}" for one in diff.unwanted]
    raise BundleError(
        f"{typed[0].where if typed else bundle.where(task)}: the expected actions of task {task.id} differ "
        f"from the rules': {', and '.join(faults[:2])}. Correct whichever is wrong."
    )


def _asked_by(change: ExpectedChange) -> str:
    rule = next((clause.rule for clause in change.clauses if clause.rule), None)
    return f", which rule {rule} asks for" if rule else ""
