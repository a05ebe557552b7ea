"""Stage 3, the test cases, which must cover every branch, limit and outcome of the schema."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import Field

from sop_clients.author.stages.parsing import Part, Sentence, parse_json, refuse, unknown
from sop_clients.author.stages.schema import NUMERIC, Schema, object_problems
from sop_mcp._util.strict_json import content_hash


class Case(Part):
    data: dict[str, Any]
    branches: list[str] = Field(min_length=1)
    """Those that it takes, the deciding one last."""
    kind: Literal["ordinary", "boundary", "failure"]
    why: Sentence
    outcome: dict[str, Any]

    @property
    def task_id(self) -> str:
        """Not its place in the file, where cases with one outcome tend to stand together."""
        return f"t{content_hash(self.data)[:10]}"


class _File(Part):
    cases: list[Case]


def read_cases(text: str, schema: Schema) -> list[Case]:
    cases = parse_json(text, _File).cases
    refuse([*_case_problems(cases, schema), *_gaps(cases, schema)])
    return cases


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
    used = [schema.data[name] for point in schema.decision_points for name in point.uses]
    if "boundary" not in kinds and any(datum.type in (*NUMERIC, "date") for datum in used):
        yield 'No case is of the kind "boundary".'
    if "failure" not in kinds and any(branch.failure for branch in schema.branches):
        yield 'No case is of the kind "failure".'
