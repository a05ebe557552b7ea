"""Holds a bundle's cases to its rules' assumptions, and its reference agent to their guards and steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sop_bundles.audit.findings import Flaw, Kind, Severity, short, some
from sop_bundles.key.key import KeyedBundle
from sop_mcp.errors import BundleError
from sop_mcp.records import Event, Outcome, Step, TaskKey
from sop_mcp.rules.answers import unmet_assumptions
from sop_mcp.rules.forms import Form
from sop_mcp.rules.guards import State
from sop_mcp.rules.loose import accepts
from sop_mcp.rules.signatures import defaults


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


def rule_breaches(bundle: KeyedBundle, key: TaskKey, events: Sequence[Event]) -> Iterator[str]:
    """Words that follow "the program"."""
    if (rules := bundle.key.answers.rules) is None:
        return
    for one in rules.guards.judge(key.facts, events):
        if one.state in (State.BROKEN, State.UNDECIDED):
            name = f"rule {one.rule.name}" if one.rule.name else rules.where(one.rule)
            yield f"does not keep {name} ({one.describe().removesuffix('.')})"
    for step in key.rules.required if key.rules else ():
        if step.clause and not step.clause.advised and not _is_done(bundle, step, events):
            yield f"has no call of {step.tool} that succeeds as rule {step.clause.rule} asks"


def _is_done(bundle: KeyedBundle, step: Step, events: Sequence[Event]) -> bool:
    for option in (step, *step.others):
        left_out = defaults(bundle.tools[option.tool].spec.input_schema)
        for event in (one for one in events if one.tool == option.tool and one.outcome is Outcome.OK):
            sent = left_out | event.effective_arguments
            if all(accepts(value, sent.get(name)) for name, value in option.arguments.items()):
                return True
    return False
