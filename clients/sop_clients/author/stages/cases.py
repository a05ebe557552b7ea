"""Stage 3, the test cases, which must cover every branch, limit and outcome of the schema."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from sop_bundles.files.problems import quote
from sop_clients.author.stages.parsing import Part, Sentence, parse_json, refuse, repeated, unknown
from sop_clients.author.stages.records import Workbook
from sop_clients.author.stages.schema import NUMERIC, Schema, object_problems, sheet_cases
from sop_mcp._util.strict_json import content_hash

_ANY_VALUE = "*"


class Case(Part):
    row: int | None = None
    """Its row in the team's sheet of cases, from which its data and outcome are filled in."""
    data: dict[str, Any] = Field(default={})
    branches: list[str] = Field(min_length=1)
    """Those that it takes, the deciding one last."""
    kind: Literal["ordinary", "boundary", "failure"]
    why: Sentence
    outcome: dict[str, Any] = Field(default={})
    actions: list[dict[str, Any]] | None = None

    @property
    def task_id(self) -> str:
        """Not its place in the file, where cases with one outcome tend to stand together."""
        return f"t{content_hash(self.data)[:10]}"


class CaseFile(Part):
    cases: list[Case]
    records: dict[str, list[dict[str, Any]]] = Field(default={})
    """Rows to add to the workbook's tables."""


def read_cases(text: str, schema: Schema, workbook: Workbook | None = None) -> CaseFile:
    file, rows = parse_json(text, CaseFile), sheet_cases(schema, workbook or {})
    refuse([*_row_problems(file.cases, rows), *_record_problems(file, schema, workbook or {})])
    cases = [_filled(case, rows[case.row], schema) if case.row else case for case in file.cases]
    refuse([*_case_problems(cases, schema), *_action_problems(cases, schema), *_gaps(cases, schema)])
    return CaseFile(cases=cases, records=file.records)


def _filled(case: Case, row: Mapping[str, Any], schema: Schema) -> Case:
    data = {name: value for name, value in row.items() if name in schema.data}
    outcome = {name: value for name, value in row.items() if name not in data}
    return case.model_copy(update={"data": case.data | data, "outcome": case.outcome | outcome})


def _row_problems(cases: Sequence[Case], rows: Mapping[int, Mapping[str, Any]]) -> Iterator[str]:
    for number, case in enumerate(cases, 1):
        if case.row is not None and case.row not in rows:
            yield f"cases #{number}: the sheet of cases has no row {case.row}."
        for name, value in rows.get(case.row or 0, {}).items():
            if (case.data | case.outcome).get(name, value) != value:
                yield f"cases #{number}: {name} is {quote(value)} in the workbook. Leave it out here."
    if lacking := sorted(rows.keys() - {case.row for case in cases}):
        yield f"These rows of the sheet of cases have no case: {', '.join(map(str, lacking))}."


def _record_problems(file: CaseFile, schema: Schema, workbook: Workbook) -> Iterator[str]:
    yield from unknown(file.records, (table.name for table in schema.tables), "records", "a table")
    for table in schema.tables:
        sheet, added = workbook[table.sheet], file.records.get(table.name, [])
        for number, row in enumerate(added, 1):
            if row.keys() != sheet.columns.keys():
                yield f"records, {table.name} #{number}: it needs exactly {', '.join(sheet.columns)}."
        if table.key:
            keys = (str(row.get(table.key)) for row in (*sheet.records().values(), *added))
            yield from repeated(keys, f"In {table.name}, the key")


def _action_problems(cases: Sequence[Case], schema: Schema) -> Iterator[str]:
    actions, taken = {action.name: action for action in schema.actions}, set()
    for number, case in enumerate(cases, 1):
        if actions and case.actions is None:
            yield f"cases #{number}: actions is missing. Write [] if the agent is to do nothing."
        for place, given in enumerate(case.actions or (), 1):
            where, tool = f"cases #{number}, actions #{place}", str(given.get("tool"))
            yield from unknown([tool], actions, f"{where}, tool", "an action of the schema")
            taken.add(tool)
            if tool in actions:
                fields = [one for one in actions[tool].fields if given.get(one.name) != _ANY_VALUE]
                values = {
                    name: value for name, value in given.items() if name != "tool" and value != _ANY_VALUE
                }
                yield from object_problems(fields, values, where)
    yield from (f"No case takes the action {name}." for name in actions if name not in taken)


def _case_problems(cases: Sequence[Case], schema: Schema) -> Iterator[str]:
    first: dict[str, int] = {}
    for number, case in enumerate(cases, 1):
        where = f"cases #{number}"
        yield from object_problems(list(schema.data.values()), case.data, f"{where}, data")
        yield from object_problems(schema.outcomes, case.outcome, f"{where}, outcome")
        yield from unknown(case.branches, (one.id for one in schema.branches), where, "a branch's id")
        if first.setdefault(case.task_id, number) != number:
            yield f"{where}: has the same data as #{first[case.task_id]}."


def _gaps(cases: Sequence[Case], schema: Schema) -> Iterator[str]:
    taken = {branch for case in cases for branch in case.branches}
    kinds = {case.kind for case in cases}
    for branch in (branch for branch in schema.branches if branch.id not in taken):
        yield f"No case takes the branch {branch.id}."
    for outcome in schema.outcomes:
        reached = [case.outcome.get(outcome.name) for case in cases]
        if outcome.type == "list":
            reached = [item for items in reached if isinstance(items, list) for item in items]
        for value in (True, False) if outcome.type == "boolean" else outcome.values:
            if value not in reached:
                yield f"No case has {outcome.name} = {value!r}."
    for point in schema.decision_points:
        own = {branch.id for branch in point.branches}
        reaching = [case for case in cases if case.kind == "boundary" and own.intersection(case.branches)]
        for limit in point.limits:
            if not any(case.data.get(limit.field) == limit.value for case in reaching):
                yield (
                    f"No boundary case has {limit.field} = {limit.value} and takes one of the branches "
                    f"{', '.join(sorted(own))}."
                )
    used = [
        schema.data[name] for point in schema.decision_points for name in point.uses if name in schema.data
    ]
    if "boundary" not in kinds and any(datum.type in (*NUMERIC, "date") for datum in used):
        yield 'No case is of the kind "boundary".'
    if "failure" not in kinds and any(branch.failure for branch in schema.branches):
        yield 'No case is of the kind "failure".'
