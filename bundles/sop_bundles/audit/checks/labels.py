"""Finds labels that are lopsided, or that disagree with the text or the reference program."""

from collections.abc import Iterator

from sop_bundles.audit.findings import Flaw, Kind, error_if, short, some
from sop_bundles.audit.probe import Survey
from sop_bundles.key.shortfalls import shortfalls
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import ConstantAnswer, constant_answer, same_decision
from sop_mcp.records import Origin

_LOPSIDED = 0.8
# SOP-Bench's labels are not the user's to change.
_MISMATCH_EXCUSES = {
    Origin.OVERLAY: "Read scores with this in mind. SOP-Bench's labels are left as they are.",
    Origin.ORIGINAL: "The unrepaired tools may be the cause. To judge the labels, leave out --original.",
}


def find_unnamed_labels(survey: Survey) -> Iterator[Flaw]:
    keys, wording = survey.keys, survey.wording
    for field in survey.bundle.procedure.fields:
        unnamed = {choice for choice in field.choices if not wording.mentions(choice, field.description)}
        labels = ((task, key.labels[field.name]) for task, key in keys.items() if unnamed)
        used = {task: unnamed.intersection(one if isinstance(one, tuple) else [one]) for task, one in labels}
        if found := [task for task, choices in used.items() if choices]:
            names = sorted({repr(choice) for choices in used.values() for choice in choices})
            yield Flaw(
                kind=Kind.LABEL_NOT_IN_SOP,
                message=f"The SOP never mentions {some(names)}, which {field.column} expects.",
                evidence=f"{len(found)} of {len(keys)} tasks are labelled so: {some(found)}.",
                remedy="Say in the SOP when each choice applies, or correct those tasks' labels.",
                column=field.column,
                tasks=tuple(found),
            )


def idle_answer(survey: Survey) -> ConstantAnswer:
    """The best that an agent can do without reading or changing anything."""
    idle = (key.labels for key in survey.keys.values() if key.needs_no_call)
    return constant_answer(survey.bundle.procedure.fields, idle)


def find_imbalance(survey: Survey) -> Iterator[Flaw]:
    keys, acts = survey.keys, survey.has_actions
    answer, count = idle_answer(survey)
    if len(keys) > 1 and count >= _LOPSIDED * len(keys) and not survey.too_few(len(keys)):
        facts = ["expect no change"] * acts + [f"are labelled {short(dumps(answer))}"] * bool(answer)
        yield Flaw(
            kind=Kind.IMBALANCE,
            severity=error_if(count == len(keys)),
            message=f"{'Doing nothing' if acts else 'One constant answer'} scores {count / len(keys):.1%}.",
            evidence=f"{count} of {len(keys)} tasks {' and '.join(facts)}.",
            remedy="Add cases of the other outcomes.",
        )


def find_reference_mismatches(survey: Survey) -> Iterator[Flaw]:
    bundle = survey.bundle
    solutions = {probe.task.id: probe.solution for probe in survey.probes if probe.solution}
    failed, differing = {}, {}
    for task, solution in solutions.items():
        key, decision = survey.keys[task], solution.decision
        if decision is None:
            failed[task] = f"{solution.error}"
        elif not same_decision(bundle.procedure.fields, decision, key.labels):
            differing[task] = f"the label is {dumps(key.labels)} and the program answers {dumps(decision)}."
        elif faults := list(shortfalls(bundle, key, solution.events)):
            differing[task] = f"the program {some(faults, 2)}."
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
