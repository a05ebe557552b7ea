"""Finds expected actions that cannot be made."""

from sop_bundles.audit.findings import Finding, Kind, Severity, short
from sop_bundles.bundle import Bundle
from sop_mcp.errors import BundleError
from sop_mcp.records import TaskKey


def read_keys(bundle: Bundle) -> tuple[dict[str, TaskKey], list[Finding]]:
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
    finding = Finding(
        kind=Kind.EXPECTED_ACTION,
        severity=Severity.ERROR,
        message=f"An expected action fails on {len(failed)} of {len(bundle.tasks)} tasks.",
        evidence=" ".join(reasons[:3]) + (f" And {len(reasons) - 3} more." if len(reasons) > 3 else ""),
        remedy="Correct the action, or the table that it works on.",
        tasks=tuple(failed),
    )
    return keys, [finding]
