"""Finds tools whose results contradict the task's own row."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from sop_bundles.audit.findings import Flaw, Kind, short
from sop_bundles.audit.probe import Survey
from sop_bundles.audit.probe_arguments import Basis
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import same_value
from sop_mcp.records import Origin
from sop_mcp.rules.names import name_form
from sop_mcp.values import exact, fold_choice


def find_contradictions(survey: Survey) -> Iterator[Flaw]:
    """Compare each value at the top of a result with the column of its name, where there is one."""
    bundle = survey.bundle
    skipped = {*survey.outputs, *survey.keys[bundle.tasks[0].id].tags}
    if bundle.generated or bundle.origin is Origin.OVERLAY:
        return  # there a row may hold what the tools start from, under the names of their results
    tools = {tool.name for tool in bundle.procedure.tools if tool.writes is None}  # declared ones repeat data
    tried: Counter[tuple[str, str]] = Counter()
    differing: dict[tuple[str, str], dict[str, tuple[Any, Any]]] = defaultdict(dict)
    for probe in survey.probes:
        row = probe.task.row
        columns = {name_form(name): name for name in row if name not in skipped}
        for _, event, basis in probe.own:
            fair = basis is Basis.KNOWN and event.tool in tools and event.tool not in bundle.distractors
            for name, value in event.result.items() if fair and isinstance(event.result, dict) else ():
                if (column := columns.get(name_form(name))) and _comparable(value, row[column]):
                    tried[event.tool, column] += 1
                    if not _agree(value, row[column]):
                        differing[event.tool, column][probe.task.id] = (value, row[column])
    for (tool, column), found in differing.items():
        task, (value, cell) = next(iter(found.items()))
        yield Flaw(
            kind=Kind.CONTRADICTION,
            message=f"{tool} contradicts the column {column} on {len(found)} of {tried[tool, column]} tasks.",
            evidence=f"Task {task}: it returns {short(dumps(value), 80)}, "
            f"and the row has {short(dumps(cell), 80)}.",
            remedy="If the labels rest on the column, make the tool return it. If the two mean different "
            "things, rename one.",
            tool=tool,
            column=column,
            tasks=tuple(found),
        )


def _comparable(value: Any, cell: Any) -> bool:
    kinds = {float if type(one) is int else type(one) for one in (value, cell)}
    return kinds in ({float}, {bool}, {str})


def _agree(value: Any, cell: Any) -> bool:
    """A tool may round a number, and change a word's case or separators."""
    if isinstance(value, str):
        return fold_choice(value) == fold_choice(cell)
    digits = max(0, -int(exact(value).as_tuple().exponent))
    return same_value(value, cell) or (isinstance(value, float) and bool(round(cell, digits) == value))
