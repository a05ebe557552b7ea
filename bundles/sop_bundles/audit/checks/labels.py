"""Finds labels that conflict, repeat, are lopsided, or disagree with the text or the reference program."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sop_bundles.audit.findings import Finding, Kind, Severity, error_if, short, some
from sop_bundles.audit.probe import Probe, is_small_sample, leaves
from sop_bundles.bundle import Bundle
from sop_mcp._util.strict_json import content_hash, dumps
from sop_mcp.decision import Decision, FieldKind, normalise_label, same_decision
from sop_mcp.records import Origin

Labels = Mapping[str, Decision]
"""By task id."""

_LOPSIDED = 0.8
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid)$|[a-z](Id|ID)$|^$|^column_\d+$")
_ID_VALUE = re.compile(r"[^\W\d]+[\w-]*\d[\w-]*")
# SOP-Bench's labels are not the user's to change.
_MISMATCH_EXCUSES = {
    Origin.OVERLAY: "Read scores with this in mind. SOP-Bench's labels are left as they are.",
    Origin.ORIGINAL: "The unrepaired tools may be the cause. To judge the labels, leave out --original.",
}


def find_label_faults(bundle: Bundle, labels: Labels, probes: Sequence[Probe]) -> Iterator[Finding]:
    yield from _equal_cases(bundle, labels, probes)
    yield from _unnamed_labels(bundle, labels)
    if not is_small_sample(bundle, len(labels)):
        yield from _imbalance(labels)
    yield from _reference_mismatches(bundle, labels, probes)


def _is_id(column: str, values: Sequence[Any]) -> bool:
    if any(isinstance(value, list | dict) for value in values):
        return False
    distinct = set(values)
    if _ID_NAME.search(column):
        return 2 * len(distinct) > len(values)
    return len(distinct) == len(values) and all(isinstance(v, str) and _ID_VALUE.fullmatch(v) for v in values)


def _shape(value: Any) -> str:
    """An id without its number, so that a malformed one still differs from the rest."""
    return re.sub(r"[^\W_]+", "x", "" if value is None else str(value))


def _cases(bundle: Bundle, probes: Sequence[Probe]) -> dict[str, str]:
    """By task id, a hash of all that could decide the task. Ids do not count."""
    first = bundle.tasks[0]
    withheld = {"task_id", *(field.column for field in bundle.procedure.fields), *bundle.key(first).tags}
    columns = [name for name in dict.fromkeys(n for p in probes for n in p.task.row) if name not in withheld]
    results = {
        probe.task.id: {f"{e.tool} {path}": v for e in probe.events for path, v in leaves(e.result)}
        for probe in probes
    }
    if bundle.origin is Origin.USER and not (bundle.path / "tools.py").is_file():
        # Look-ups name their columns, so a column that no agent sees cannot hide a conflict.
        seen = {key for p in probes for e in p.events if isinstance(e.result, dict) for key in e.result}
        columns = [name for name in columns if name in first.input or name in seen]
    # A user's code may hold data of its own, so there only tasks that were run can be compared.
    own_code = bundle.toolbox.blocking
    tasks = [probe.task for probe in probes] if own_code else bundle.tasks
    ids = {name for name in columns if _is_id(name, [task.row.get(name) for task in tasks])}
    cases = {}
    for task in tasks:
        case = [_shape(task.row.get(name)) if name in ids else task.row.get(name) for name in columns]
        own_ids = [task.row.get(name) for name in ids]
        shown = {k: v for k, v in results[task.id].items() if v not in own_ids} if own_code else {}
        cases[task.id] = content_hash([case, shown])
    return cases


def _equal_cases(bundle: Bundle, labels: Labels, probes: Sequence[Probe]) -> Iterator[Finding]:
    groups: dict[str, list[str]] = defaultdict(list)
    for task, case in _cases(bundle, probes).items():
        groups[case].append(task)
    conflicts: list[tuple[str, str]] = []
    repeats: list[tuple[str, str]] = []
    for first, *others in groups.values():
        for other in others:
            agree = same_decision(bundle.procedure.fields, labels[first], labels[other])
            (repeats if agree else conflicts).append((first, other))
    if conflicts:
        first, other = conflicts[0]
        tasks = tuple(dict.fromkeys(task for pair in conflicts for task in pair))
        yield Finding(
            kind=Kind.LABEL_CONFLICT,
            severity=Severity.ERROR,
            message=f"{len(tasks)} tasks have the same facts as a task with another label.",
            evidence=f"Tasks {first} and {other} are equal, ids aside, but are labelled "
            f"{short(dumps(labels[first]))} and {short(dumps(labels[other]))}.",
            remedy="Correct the labels, or give the agent the fact that tells the cases apart.",
            tasks=tasks,
        )
    if repeats:
        yield Finding(
            kind=Kind.DUPLICATE,
            severity=Severity.WARNING,
            message=f"{len(repeats)} of {len(labels)} tasks repeat another, ids aside.",
            evidence=f"Task {some([f'{other} repeats {first}' for first, other in repeats], 3)}.",
            remedy="Remove or vary them. Repeats make a score look more certain than it is.",
            tasks=tuple(other for _, other in repeats),
        )


def _unnamed_labels(bundle: Bundle, labels: Labels) -> Iterator[Finding]:
    for field in (field for field in bundle.procedure.fields if field.kind is FieldKind.LABEL):
        text = normalise_label(f"{bundle.procedure.text} {field.description}")
        unnamed = {
            label
            for label in field.labels
            if not re.search(rf"(?<!\w){re.escape(normalise_label(label))}(?!\w)", text)
        }
        found = {task: one[field.name] for task, one in labels.items() if one[field.name] in unnamed}
        if found:
            names = sorted(set(map(repr, found.values())))
            yield Finding(
                kind=Kind.LABEL_NOT_IN_SOP,
                severity=Severity.WARNING,
                message=f"The SOP never mentions {some(names)}, which {field.column} expects.",
                evidence=f"{len(found)} of {len(labels)} tasks are labelled so: {some(list(found))}.",
                remedy="Say in the SOP when each label applies, or correct those tasks' labels.",
                column=field.column,
                tasks=tuple(found),
            )


def _imbalance(labels: Labels) -> Iterator[Finding]:
    ((answer, count),) = Counter(map(dumps, labels.values())).most_common(1)
    if len(labels) > 1 and count >= _LOPSIDED * len(labels):
        yield Finding(
            kind=Kind.IMBALANCE,
            severity=error_if(count == len(labels)),
            message=f"One constant answer scores {count / len(labels):.1%}.",
            evidence=f"{count} of {len(labels)} tasks are labelled {short(answer)}.",
            remedy="Add cases of the other outcomes.",
        )


def _reference_mismatches(bundle: Bundle, labels: Labels, probes: Sequence[Probe]) -> Iterator[Finding]:
    solutions = {probe.task.id: probe.solution for probe in probes if probe.solution}
    failed = {task: f"{one.error}" for task, one in solutions.items() if one.decision is None}
    differing = {
        task: f"the label is {dumps(labels[task])} and the program answers {dumps(one.decision)}."
        for task, one in solutions.items()
        if one.decision is not None and not same_decision(bundle.procedure.fields, one.decision, labels[task])
    }
    for verb, found in (("reaches no decision", failed), ("disagrees with the label", differing)):
        if found:
            task, detail = next(iter(found.items()))
            yield Finding(
                kind=Kind.REFERENCE_MISMATCH,
                severity=error_if(bundle.origin not in _MISMATCH_EXCUSES),
                message=f"The reference program {verb} on {len(found)} of {len(solutions)} tasks.",
                evidence=f"Task {task}: {short(detail, 400)}",
                remedy=_MISMATCH_EXCUSES.get(
                    bundle.origin,
                    "Read those tasks against the SOP, and correct the label, the program or the text.",
                ),
                tasks=tuple(found),
            )
