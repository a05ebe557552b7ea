"""Finds inputs and tool results that give a label away."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from sop_bundles.audit.findings import Flaw, Kind, Severity, error_if, some
from sop_bundles.audit.probe import Probe, SeenCall, Survey
from sop_bundles.audit.probe_arguments import Basis, is_blank
from sop_bundles.files.json_values import leaves
from sop_bundles.key.copied_labels import copied_labels
from sop_bundles.key.predictors import HINTS, Prediction, Target
from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.records import Event, Origin, TaskKey

Results = dict[tuple[str, str], dict[str, Any]]
"""By tool and path in its result, then by task id."""
Targets = dict[DecisionField, Target]

# The share of the constant answer's mistakes that a rule must avoid.
_DECIDES = 0.9
# A tool that answers on few tasks says something about those alone.
_LEAST_COVERAGE = 0.5
_ACTIONS = DecisionField(name="actions", column="the expected actions", kind=FieldKind.TEXT)


class _Clue(NamedTuple):
    """A value that predicts a field."""

    path: str
    field: DecisionField
    prediction: Prediction

    @property
    def gives(self) -> str:
        return f"{'gives away' if self.prediction.mirror else 'mostly gives away'} {self.field.column}"

    @property
    def is_label(self) -> bool:
        return self.prediction.mirror and self.field is not _ACTIONS


def find_leaks(survey: Survey) -> Iterator[Flaw]:
    results = _results(survey.probes)
    yield from _listed_outputs(survey)
    leaks = {one.column: one for one in _input_leaks(survey, results)}
    # What `run` refuses is an error, however few were probed.
    for column, field, prediction in copied_labels(survey.bundle):
        if column not in leaks or leaks[column].severity is not Severity.ERROR:
            leaks[column] = _leak(column, [_Clue("", field, prediction)], None)
    yield from leaks.values()
    yield from _answer_tools(survey, results)


def _targets(survey: Survey, tasks: Collection[str]) -> Targets:
    """The labels of the tasks with these ids."""
    keys = [survey.keys[task] for task in tasks]
    fields = survey.bundle.procedure.fields
    labels = {field: [key.labels[field.name] for key in keys] for field in fields}
    return {
        field: Target(field, values, small_sample=survey.small_sample)
        for field, values in (labels or {_ACTIONS: [_actions(key) for key in keys]}).items()
    }


def _actions(key: TaskKey) -> str:
    """The kinds of change that a task requires, which stand for its label where nothing is decided."""
    kinds = {f"{change.kind} {change.table}" for change in key.changes or () if not change.optional}
    return ", ".join(sorted(kinds)) or "no change"


def _listed_outputs(survey: Survey) -> Iterator[Flaw]:
    """We withhold output columns whatever the metadata says. SOP-Bench's own harness does not."""
    bundle = survey.bundle
    listed = bundle.key.metadata.input_columns
    for column in (field.column for field in bundle.procedure.fields):
        if listed is None and bundle.origin is Origin.ORIGINAL:
            evidence = "metadata.json has no input_columns, which SOP-Bench's harness takes as the whole row."
        elif listed and column in listed and bundle.origin is not Origin.OVERLAY:
            evidence = "metadata.json lists it under both input_columns and output_columns."
        else:
            continue
        yield Flaw(
            kind=Kind.LEAK,
            message=f"The label column {column} is declared as input. It is withheld here.",
            evidence=evidence,
            remedy="List the inputs under input_columns, without the label.",
            column=column,
        )


def _results(probes: Sequence[Probe]) -> Results:
    """What the tools tell an agent that has not brought the answer with it."""
    results: Results = defaultdict(dict)
    echoes: dict[tuple[str, str], set[str]] = {}
    answered: dict[str, list[str]] = defaultdict(list)
    for probe in probes:
        for event in _innocent_calls(probe):
            answered[event.tool].append(probe.task.id)
            sent = dict(leaves(event.effective_arguments))
            for path, value in _facts(event.result):
                results[event.tool, path][probe.task.id] = value
                same = {name for name, argument in sent.items() if argument == value}
                echoes[event.tool, path] = echoes.get((event.tool, path), same) & same
    return {
        (tool, path): {task: values.get(task) for task in answered[tool]}
        for (tool, path), values in results.items()
        if not echoes[tool, path] and len(answered[tool]) >= _LEAST_COVERAGE * len(probes) and len(values) > 1
    }


def _facts(result: Any) -> Iterator[tuple[str, Any]]:
    """The values of a result. In a page of a table's rows, those are the cells that all rows share."""
    for path, value in leaves(result):
        if path == "rows" and isinstance(value, list) and value and all(isinstance(v, dict) for v in value):
            shared = (item for item in value[0].items() if all(item in row.items() for row in value))
            yield from ((f"rows.{column}", cell) for column, cell in shared)
        else:
            yield path, value


def _reads(calls: Sequence[SeenCall]) -> list[Event]:
    """Those that returned before any write, after which a table may only be giving back what it was told."""
    before_writes = takewhile(lambda call: not call.event.changes, calls)
    return [event for _, event, basis in before_writes if event.returned and basis is not Basis.LABEL]


def _innocent_calls(probe: Probe) -> list[Event]:
    """For each tool the audit's own call, else one in which the reference only passed data on."""
    calls = {event.tool: event for event in _reads(probe.own)}
    known = [value for _, value in leaves(dict(probe.task.input))]
    for event in _reads(probe.solving):
        if all(value in known for value in event.arguments.values()):
            calls.setdefault(event.tool, event)
        known += [value for _, value in leaves(event.result)]
    return list(calls.values())


def _clues(path: str, field: DecisionField, target: Target, values: Sequence[Any]) -> Iterator[_Clue]:
    """The value as a clue, if it mirrors the label, nearly decides it, or mostly spells it out."""
    # A number or an id that is asked for is often one that the agent was meant to look up.
    least = HINTS if field.kind in (FieldKind.LABEL, FieldKind.BOOLEAN) else _DECIDES
    for prediction, bar in ((target.by_copying(values), least), (target.by_category(values), _DECIDES)):
        if prediction and (prediction.mirror or prediction.gain >= bar):
            yield _Clue(path, field, prediction)


def _strongest(clues: Iterable[_Clue]) -> _Clue:
    return max(clues, key=lambda clue: (clue.prediction.mirror, clue.prediction.gain))


def _also(names: Iterable[str], shown: str) -> str:
    return some([name for name in dict.fromkeys(names) if name != shown])


def _input_leaks(survey: Survey, results: Results) -> Iterator[Flaw]:
    ids = [probe.task.id for probe in survey.probes]
    columns: dict[str, dict[str, Any]] = defaultdict(dict)
    for probe in survey.probes:
        for column, value in leaves(dict(probe.task.input)):
            columns[column][probe.task.id] = value
    targets = _targets(survey, ids)
    for column, cells in columns.items():
        values = [cells.get(task) for task in ids]
        source = _tool_that_returns(cells, results)
        clues = []
        for field, target in targets.items():
            # What an agent is meant to get from a tool is a leak even where it decides fewer tasks.
            weaker = [target.by_range(values), target.by_category(values) if source else None]
            clues += [_Clue("", field, p) for p in weaker if p and p.gain >= (HINTS if source else _DECIDES)]
            clues += _clues("", field, target, values)
        if flaw := _leak(column, clues, source) if clues else _telling_blank(column, values, targets):
            yield flaw


def _tool_that_returns(cells: Mapping[str, Any], results: Results) -> str | None:
    for (tool, _), values in results.items():
        filled = {task: value for task, value in values.items() if not is_blank(value)}
        if len(filled) >= _LEAST_COVERAGE * len(cells) and all(filled[t] == cells.get(t) for t in filled):
            return tool
    return None


def _leak(column: str, clues: Sequence[_Clue], source: str | None) -> Flaw:
    best = _strongest(clues)
    others = _also((clue.field.column for clue in clues), best.field.column)
    return Flaw(
        kind=Kind.LEAK,
        severity=error_if(best.is_label),
        message=f"The input column {column} {best.gives}.",
        evidence=str(best.prediction)
        + (f" It also predicts {others}." if others else "")
        + (f" An agent is meant to get it from {source}." if source else ""),
        remedy="Take it out of input_columns, or add cases that it does not decide alone.",
        column=column,
    )


def _telling_blank(column: str, values: Sequence[Any], targets: Targets) -> Flaw | None:
    for field, target in targets.items():
        if found := target.by_blank(values):
            return Flaw(
                kind=Kind.LEAK,
                message=f"A blank in the input column {column} gives away {field.column}.",
                evidence=f"It is blank in {found[1]} of {len(values)} tasks, all labelled {found[0]!r}.",
                remedy="Unless the SOP has a rule for this blank, fill the column in.",
                column=column,
            )
    return None


def _answer_tools(survey: Survey, results: Results) -> Iterator[Flaw]:
    # An unrepaired folder declares none itself: the list is our overlay's.
    declared = () if survey.bundle.origin is Origin.ORIGINAL else survey.bundle.key.metadata.answer_tools
    clues: dict[str, list[_Clue]] = defaultdict(list)
    for (tool, path), by_task in results.items():
        for field, target in _targets(survey, by_task).items():
            for clue in _clues(path, field, target, list(by_task.values())):
                clues[tool].append(clue)
    for tool, found in clues.items():
        best = _strongest(found)
        others = _also((clue.path for clue in found if clue.prediction.mirror), best.path)
        place = f"{best.path} in the result" if best.path else "The result"
        yield Flaw(
            kind=Kind.ANSWER_TOOL,
            severity=error_if(best.is_label and tool not in declared),
            message=f"{place} of {tool} {best.gives}.",
            evidence=str(best.prediction) + (f" A label is also given away by {others}." if others else ""),
            remedy="None, if intended: it is under answer_tools, so grades flag the SOP."
            if tool in declared
            else "Return the evidence, and keep the verdict out of results and tables. "
            "If this is intended, list it under answer_tools.",
            tool=tool,
            column=best.field.column,
        )
