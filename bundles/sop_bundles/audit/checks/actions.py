"""Finds expected actions that cannot be made, or that change nothing."""

from collections.abc import Iterator, Sequence

from sop_bundles.audit.findings import Flaw, Kind, Severity, short
from sop_bundles.audit.probe import Probe
from sop_bundles.key.key import KeyedBundle
from sop_mcp.errors import BundleError
from sop_mcp.records import TaskKey


def read_keys(bundle: KeyedBundle) -> tuple[dict[str, TaskKey], list[Flaw]]:
    """By task id, the key of each task whose expected actions can be made; and a finding on the others."""
    keys, failed = {}, {}
    for task in bundle.tasks:
        try:
            keys[task.id] = bundle.key(task)
        except BundleError as error:
            failed[task.id] = short(str(error), 400)
    if not failed:
        return keys, []
    reasons = list(dict.fromkeys(failed.values()))
    finding = Flaw(
        kind=Kind.EXPECTED_ACTION,
        severity=Severity.ERROR,
        message=f"An expected action fails on {len(failed)} of {len(bundle.tasks)} tasks.",
        evidence=" ".join(reasons[:3]) + (f" And {len(reasons) - 3} more." if len(reasons) > 3 else ""),
        remedy="Correct the action, or the table that it works on.",
        tasks=tuple(failed),
    )
    return keys, [finding]


def find_idle_actions(bundle: KeyedBundle, probes: Sequence[Probe]) -> Iterator[Flaw]:
    """An action is graded by what it changes, so an agent may skip one that changes nothing."""
    idle = {probe.task.id: action for probe in probes for action in bundle.key.answers(probe.task).idle}
    if idle:
        action = next(iter(idle.values()))
        yield Flaw(
            kind=Kind.EXPECTED_ACTION,
            severity=Severity.WARNING,
            message=f"An expected action changes nothing on {len(idle)} of {len(probes)} tasks.",
            evidence=f"{action.where}: {action.tool} leaves the tables as they were, so it is not graded.",
            remedy="Put the tables back as they were before the work was done. To require a call that only "
            "reads, use a process rule.",
            tool=action.tool,
            tasks=tuple(idle),
        )
