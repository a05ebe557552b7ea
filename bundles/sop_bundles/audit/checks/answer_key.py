"""Finds faults of the answer key: expected actions that fail or mislead, and assumptions that cases break."""

from collections import defaultdict
from collections.abc import Iterator

from sop_bundles.audit.findings import Flaw, Kind, Severity, short, some
from sop_bundles.audit.probe import Survey
from sop_bundles.key.key import KeyedBundle
from sop_mcp.errors import BundleError
from sop_mcp.records import TaskKey
from sop_mcp.rules.answers import unmet_assumptions
from sop_mcp.rules.forms import Form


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


def find_idle_actions(survey: Survey) -> Iterator[Flaw]:
    """An action is graded by what it changes, so an agent may skip one that changes nothing."""
    probes, answers = survey.probes, survey.bundle.key.answers
    idle = {probe.task.id: action for probe in probes for action in answers(probe.task).idle}
    if idle:
        action = next(iter(idle.values()))
        yield Flaw(
            kind=Kind.EXPECTED_ACTION,
            message=f"An expected action changes nothing on {len(idle)} of {len(probes)} tasks.",
            evidence=f"{action.where}: {action.tool} leaves the tables as they were, so it is not graded.",
            remedy="Put the tables back as they were before the work was done. To require a call that only "
            "reads, use a process rule.",
            tool=action.tool,
            tasks=tuple(idle),
        )


def find_unmet_assumptions(survey: Survey) -> Iterator[Flaw]:
    bundle, rules = survey.bundle, survey.bundle.key.answers.rules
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


def find_unsaid_arguments(survey: Survey) -> Iterator[Flaw]:
    """In a new row, a cell that the rule says nothing of must stay blank, unless it is free text."""
    bundle = survey.bundle
    tools = bundle.key.tables.tools if bundle.key.tables else {}
    unsaid: dict[str, dict[str, str]] = defaultdict(dict)
    for action in (action for task in bundle.tasks for action in bundle.key.answers(task).actions):
        tool, is_due = tools.get(action.tool), action.advised or not action.optional
        if tool and tool.kind == "insert" and is_due and action.number is None:
            said = {name for option in action.options for name in option.arguments}
            for name in (n for n, column in tool.arguments.items() if n not in said and not column.free_text):
                unsaid[action.tool].setdefault(name, action.where)
    for name, places in unsaid.items():
        first = next(iter(places))
        yield Flaw(
            kind=Kind.EXPECTED_ACTION,
            message=f"An agent fails if it gives {name} what a rule leaves out: {', '.join(places)}.",
            evidence=f"{places[first]}: then says nothing of {first}, so that must stay blank.",
            remedy=f"Write {first}=anything to allow it, or {first}=blank if that is meant.",
            tool=name,
        )
