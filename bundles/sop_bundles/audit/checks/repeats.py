"""Finds tasks whose facts are equal: with one label they repeat, and with two they conflict."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sop_bundles.audit.findings import Flaw, Kind, Severity, short, some
from sop_bundles.audit.probe import Survey
from sop_bundles.audit.wording import Wording
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, ID_COLUMN
from sop_bundles.files.json_values import leaves
from sop_mcp._util.strict_json import content_hash, dumps
from sop_mcp.decision import same_decision
from sop_mcp.records import Origin, TaskKey
from sop_mcp.rules.names import name_form
from sop_mcp.values import fold_choice

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid)$|[a-z](Id|ID)$|^$|^column_\d+$")
_ID_VALUE = re.compile(r"([^\W\d]+)[\w-]*\d[\w-]*")
_VALUES_SOUGHT = 50


def _is_id(column: str, values: Sequence[Any], wording: Wording, arguments: set[str]) -> bool:
    """Whether a column only names its task. A code that the SOP has rules for, such as UN1090, does more."""
    if any(isinstance(value, list | dict) for value in values):
        return False
    distinct = list(dict.fromkeys(values))
    codes = [code for value in distinct if isinstance(value, str) and (code := _ID_VALUE.fullmatch(value))]
    named = bool(_ID_NAME.search(column))
    if not (2 * len(distinct) > len(values) if named else len(codes) == len(values)):
        return False
    mentioned = sum(wording.mentions(code[0]) for code in codes[:_VALUES_SOUGHT])
    if named or name_form(column) in arguments:
        return mentioned < 2  # one may be an example
    series = "|".join({re.escape(fold_choice(code[1])) for code in codes[:_VALUES_SOUGHT]})
    return not mentioned and not re.search(rf"\b({series}) ?\d", wording.text)


def _shape(value: Any) -> str:
    """An id without its number, so that a malformed one still differs from the rest."""
    return re.sub(r"[^\W_]+", "x", "" if value is None else str(value))


def _cases(survey: Survey) -> dict[str, str]:
    """By task id, a hash of all that could decide the task. Ids do not count."""
    bundle, probes, first = survey.bundle, survey.probes, survey.bundle.tasks[0]
    withheld = {ID_COLUMN, EXPECTED_ACTIONS, *survey.keys[first.id].tags, *survey.outputs}
    columns = [name for name in dict.fromkeys(n for p in probes for n in p.task.row) if name not in withheld]
    results = {
        probe.task.id: {f"{e.tool} {path}": v for _, e, _ in probe.own for path, v in leaves(e.result)}
        for probe in probes
    }
    own_code = bundle.blocking and (bundle.path / "tools.py").is_file()
    if bundle.origin is Origin.USER and not (own_code or bundle.tables or bundle.question_tools):
        # Look-ups name their columns, so a column that no agent sees cannot hide a conflict.
        seen = {key for p in probes for _, e, _ in p.own if isinstance(e.result, dict) for key in e.result}
        columns = [name for name in columns if name in first.input or name in seen]
    # A user's code may hold data of its own, so there only tasks that were run can be compared.
    tasks = [probe.task for probe in probes] if own_code else bundle.tasks
    arguments = {
        name_form(name) for tool in bundle.procedure.tools for name in tool.input_schema["properties"]
    }
    ids = {
        name
        for name in (() if bundle.tables else columns)  # an id leads to rows, which are facts
        if _is_id(name, [task.row.get(name) for task in tasks], survey.wording, arguments)
    }
    cases = {}
    for task in tasks:
        case = [_shape(task.row.get(name)) if name in ids else task.row.get(name) for name in columns]
        own_ids = [task.row.get(name) for name in ids]
        shown = {k: v for k, v in results[task.id].items() if v not in own_ids} if own_code else {}
        cases[task.id] = content_hash([case, shown])
    return cases


def _answer(key: TaskKey) -> str:
    changes = [change.describe() for change in key.changes or ()]
    return short("; ".join([dumps(key.labels), *changes]))


def find_equal_cases(survey: Survey) -> Iterator[Flaw]:
    keys, fields = survey.keys, survey.bundle.procedure.fields
    groups: dict[str, list[str]] = defaultdict(list)
    for task, case in _cases(survey).items():
        groups[case].append(task)
    conflicts: list[tuple[str, str]] = []
    repeats: list[tuple[str, str]] = []
    for first, *others in groups.values():
        for other in others:
            one, two = keys[first], keys[other]
            agree = same_decision(fields, one.labels, two.labels) and one.changes == two.changes
            (repeats if agree else conflicts).append((first, other))
    if conflicts:
        first, other = conflicts[0]
        tasks = tuple(dict.fromkeys(task for pair in conflicts for task in pair))
        yield Flaw(
            kind=Kind.LABEL_CONFLICT,
            severity=Severity.ERROR,
            message=f"{len(tasks)} tasks have the same facts as a task with another label.",
            evidence=f"Tasks {first} and {other} are equal, ids aside, but are labelled "
            f"{_answer(keys[first])} and {_answer(keys[other])}.",
            remedy="Correct the labels, or give the agent the fact that tells the cases apart.",
            tasks=tasks,
        )
    if repeats:
        yield Flaw(
            kind=Kind.DUPLICATE,
            message=f"{len(repeats)} of {len(keys)} tasks repeat another, ids aside.",
            evidence=f"Task {some([f'{other} repeats {first}' for first, other in repeats], 3)}.",
            remedy="Remove or vary them. Repeats make a score look more certain than it is.",
            tasks=tuple(other for _, other in repeats),
        )
