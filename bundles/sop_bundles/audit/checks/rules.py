"""Holds a bundle's cases to its rules' assumptions."""

from collections import defaultdict
from collections.abc import Iterator

from sop_bundles.audit.findings import Flaw, Kind, Severity, short, some
from sop_bundles.key.key import KeyedBundle
from sop_mcp.errors import BundleError
from sop_mcp.rules.answers import unmet_assumptions
from sop_mcp.rules.forms import Form


def find_unmet_assumptions(bundle: KeyedBundle) -> Iterator[Flaw]:
    rules = bundle.key.answers.rules
    if rules is None or not rules.book.of(Form.ASSUME):
        return
    unmet: dict[str, dict[str, str | None]] = defaultdict(dict)
    for task in bundle.tasks:
        try:
            with rules.scope(task) as scope:
                for rule, item in unmet_assumptions(scope):
                    unmet[f"{rules.where(rule)}: {rules.rows[rule.index].then}"].setdefault(task.id, item)
        except BundleError as error:
            unmet[str(error).replace(f" for task {task.id}", "")][task.id] = None
    for assumption, tasks in unmet.items():
        named = [f"{task} ({item})" if item else task for task, item in tasks.items()]
        yield Flaw(
            kind=Kind.ASSUMPTION,
            severity=Severity.ERROR,
            message=f"An assumption fails on {len(tasks)} of {len(bundle.tasks)} tasks: {some(named)}.",
            evidence=short(assumption, 400),
            remedy="Correct those cases or, if they are sensible, the assumption.",
            tasks=tuple(tasks),
        )
