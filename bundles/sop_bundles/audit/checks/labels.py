"""Finds labels that are lopsided, or that disagree with the text or the reference program."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sop_bundles.audit.checks.repeats import find_equal_cases
from sop_bundles.audit.findings import Flaw, Kind, Severity, error_if, short, some
from sop_bundles.audit.probe import Probe, is_small_sample
from sop_bundles.audit.wording import Wording
from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.shortfalls import shortfalls
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import ConstantAnswer, Decision, constant_answer, same_decision
from sop_mcp.records import Event, Origin, TaskKey

_LOPSIDED = 0.8
# SOP-Bench's labels are not the user's to change.
_MISMATCH_EXCUSES = {
    Origin.OVERLAY: "Read scores with this in mind. SOP-Bench's labels are left as they are.",
    Origin.ORIGINAL: "The unrepaired tools may be the cause. To judge the labels, leave out --original.",
}


def find_label_faults(
    bundle: KeyedBundle, keys: Mapping[str, TaskKey], probes: Sequence[Probe]
) -> Iterator[Flaw]:
    """`keys` is by task id."""
    wording = Wording(bundle)
    yield from find_equal_cases(bundle, keys, probes, wording)
    yield from _unnamed_labels(bundle, keys, wording)
    if not is_small_sample(bundle, len(keys)):
        yield from _imbalance(bundle, keys)
    yield from _reference_mismatches(bundle, keys, probes)


def _unnamed_labels(bundle: KeyedBundle, keys: Mapping[str, TaskKey], wording: Wording) -> Iterator[Flaw]:
    for field in bundle.procedure.fields:
        unnamed = {choice for choice in field.choices if not wording.mentions(choice, field.description)}
        labels = ((task, key.labels[field.name]) for task, key in keys.items() if unnamed)
        used = {task: unnamed.intersection(one if isinstance(one, tuple) else [one]) for task, one in labels}
        if found := [task for task, choices in used.items() if choices]:
            names = sorted({repr(choice) for choices in used.values() for choice in choices})
            yield Flaw(
                kind=Kind.LABEL_NOT_IN_SOP,
                severity=Severity.WARNING,
                message=f"The SOP never mentions {some(names)}, which {field.column} expects.",
                evidence=f"{len(found)} of {len(keys)} tasks are labelled so: {some(found)}.",
                remedy="Say in the SOP when each choice applies, or correct those tasks' labels.",
                column=field.column,
                tasks=tuple(found),
            )


def idle_answer(bundle: KeyedBundle, keys: Iterable[TaskKey]) -> ConstantAnswer:
    """The best that an agent can do without reading or changing anything."""
    idle = (key.labels for key in keys if key.needs_no_call)
    return constant_answer(bundle.procedure.fields, idle)


def _imbalance(bundle: KeyedBundle, keys: Mapping[str, TaskKey]) -> Iterator[Flaw]:
    answer, count = idle_answer(bundle, keys.values())
    if len(keys) > 1 and count >= _LOPSIDED * len(keys):
        acts = any(key.changes is not None for key in keys.values())
        facts = ["expect no change"] * acts + [f"are labelled {short(dumps(answer))}"] * bool(answer)
        yield Flaw(
            kind=Kind.IMBALANCE,
            severity=error_if(count == len(keys)),
            message=f"{'Doing nothing' if acts else 'One constant answer'} scores {count / len(keys):.1%}.",
            evidence=f"{count} of {len(keys)} tasks {' and '.join(facts)}.",
            remedy="Add cases of the other outcomes.",
        )


def _disagreement(
    bundle: KeyedBundle, key: TaskKey, decision: Decision, events: Sequence[Event]
) -> str | None:
    if not same_decision(bundle.procedure.fields, decision, key.labels):
        return f"the label is {dumps(key.labels)} and the program answers {dumps(decision)}."
    faults = list(shortfalls(bundle, key, events))
    return f"the program {some(faults, 2)}." if faults else None


def _reference_mismatches(
    bundle: KeyedBundle, keys: Mapping[str, TaskKey], probes: Sequence[Probe]
) -> Iterator[Flaw]:
    solutions = {probe.task.id: probe.solution for probe in probes if probe.solution}
    failed = {task: f"{one.error}" for task, one in solutions.items() if one.decision is None}
    differing = {
        task: how
        for task, one in solutions.items()
        if one.decision is not None and (how := _disagreement(bundle, keys[task], one.decision, one.events))
    }
    follower = "follows the rules" if bundle.rule_rows else "makes the expected actions"
    program = "The reference program" if bundle.key.reference else f"An agent that {follower}"
    differs = "does not pass" if bundle.rule_rows else "disagrees with the label"
    for verb, found in (("reaches no decision", failed), (differs, differing)):
        if found:
            task, detail = next(iter(found.items()))
            yield Flaw(
                kind=Kind.REFERENCE_MISMATCH,
                severity=error_if(bundle.origin not in _MISMATCH_EXCUSES),
                message=f"{program} {verb} on {len(found)} of {len(solutions)} tasks.",
                evidence=f"Task {task}: {short(detail, 400)}",
                remedy=_MISMATCH_EXCUSES.get(
                    bundle.origin,
                    "Read those tasks against the SOP, and correct the label, the program or the text.",
                ),
                tasks=tuple(found),
            )
