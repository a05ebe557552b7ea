"""Says where a reference program's calls fall short of a task's key."""

from collections.abc import Iterator, Sequence

from sop_bundles.key.key import KeyedBundle
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import Event, Outcome, Step, TaskKey
from sop_mcp.rules.guards import State
from sop_mcp.rules.loose import accepts
from sop_mcp.rules.signatures import defaults


def shortfalls(bundle: KeyedBundle, key: TaskKey, events: Sequence[Event]) -> Iterator[str]:
    """Words that follow "the program", for each thing besides its decision that keeps it from being right."""
    if key.changes is not None:
        diff = compare_changes(bundle.tables, key.changes, events)
        yield from (f"misses the {change.describe()}" for change in diff.missing)
        yield from (f"makes the unwanted {change.describe()}" for change in diff.unwanted)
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
