"""Several runs as one table: for the terminal, Markdown and CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sop_grader.comparisons.many_runs import Choice, Entry, ManyRuns
from sop_grader.metrics.formatting import (
    count,
    dollars,
    margin_words,
    number,
    percent,
    shortfall,
)
from sop_grader.metrics.intervals import ratio
from sop_grader.metrics.models import Rates, RunGrade, SopGrade
from sop_grader.reports.rows import Row, grade_rows
from sop_grader.reports.tables import Cells, Summary, Table, rate_cells

_SCORES = ("ECR", "C-TSR", "TSR", "95% interval", "Compliant", "Harm", "Changes right")
_COSTS = ("Calls", "Tokens", "Cost", "Median s", "p95 s")
_BY_SIZE = ("Size", "Tasks", "TSR", "95% interval", "Changes right", "Harm", "Calls")


def _cells(rates: Rates, counts: RunGrade | SopGrade, column: str, name: str) -> Cells:
    cells = {column: name + " (partial)" * counts.partial} | rate_cells(rates)
    if cost := counts.cost:
        cells["Calls"] = number(cost.mean_calls, 1)
        cells["Median s"], cells["p95 s"] = number(cost.median_seconds, 2), number(cost.p95_seconds, 2)
        if cost.input_tokens is not None and cost.output_tokens is not None:
            cells["Tokens"] = number(ratio(cost.input_tokens + cost.output_tokens, cost.episodes_with_tokens))
        if cost.cost_usd is not None:  # else the episodes with no price may have been the dear ones
            cells["Cost"] = dollars(cost.mean_cost_usd, cost.cost_estimated)
    return cells


def heading(many: ManyRuns, place: int, sop: str | None = None) -> str:
    """What one group's runs were tried on, with the options that set it apart from the other groups."""
    groups = many.by_sop[sop] if sop else many.groups
    sops = groups[place][0].grade.sops
    names = [sop] if sop else list(sops)
    star = " *" * any(sops[name].copies_answers for name in names)
    title = names[0] if len(names) == 1 else f"Macro average of {len(names)} SOPs"
    parts = [title + star, count(sum(sops[name].tasks for name in names), "task")]
    if len(groups) > 1:
        outcomes = [group[0].graded.outcomes for group in groups]
        options = [(one[sop] if sop else next(iter(one.values()))).setup.chosen for one in outcomes]
        parts += [
            name.replace("_", "-") + ("" if value is True else f" {value}")
            for name, value in options[place].items()
            if name not in ("trials", "max_tasks", "cases")
            and value is not None
            and value is not False
            and any(other[name] != value for other in options)
        ]
    first, *others = many.sets(groups[place])
    sets = f" (set{'s' * bool(others)} {', '.join(map(str, (first, *others)))})"
    return ", ".join(parts) + sets * (len(groups) > 1)


def score_table(many: ManyRuns) -> Table:
    """A section for each SOP and set of tasks, then the macro averages."""
    rows: list[Cells] = []
    sections = {}
    for sop, groups in [*many.by_sop.items(), (None, many.groups)]:
        for place, group in enumerate(groups):
            if sop or len(group[0].graded.outcomes) > 1:
                sections[len(rows)] = heading(many, place, sop)
                rows += [_cells(*entry.figures(sop), "Agent", entry.name) for entry in group]
    title = "Scores, best first; calls, tokens and cost are means an episode"
    table = Table.of(title, rows, header=["Agent", *_SCORES, *_COSTS])
    return replace(table, sections=sections).without_blank("Changes right")


def size_table(many: ManyRuns) -> Table:
    rows: list[Cells] = []
    sections = {}
    for curve in many.curves:
        sections[len(rows)] = f"{curve.sop}, {curve.agent}"
        rows += [
            _cells(one, one, "Size", number(one.size)) | {"Tasks": number(one.tasks)} for one in curve.points
        ]
    return replace(Table.of("By the size of a task", rows, header=_BY_SIZE), sections=sections)


def advice(choice: Choice, group: Sequence[Entry], margin: float) -> str:
    """Which run is the cheapest that is good enough, and what that leaves out."""
    best, cheapest, unit = choice.best, choice.cheapest, choice.unit
    near = f"tied with it or shown to be within {margin_words(margin)} of it"
    text = f"The highest TSR is that of {best.name}, {percent(best.grade.macro.tsr)}."
    faulty = [f"{entry.name} {entry.fault}" for entry in choice.costs if entry.fault]
    if faulty:
        text += f" Not recommended: {', '.join(faulty)}."
    other = "other " if faulty else ""
    if not best.tsr:
        text += " No run got anything right."
    elif cheapest is None:
        text += f" No {other}run with a known cost in {unit.name} is {near}."
    elif cheapest is best:
        text += f" No {other}run that costs less in {unit.name} is {near}."
    else:
        price = unit.shown(choice.costs[cheapest]) + ("" if unit.sign else f" {unit.name}")
        score = percent(cheapest.tsr)
        text += f" The cheapest {other}run {near} is {cheapest.name}: {score} at {price} an episode."
    if gaps := [entry.name for entry in choice.costs if None in map(unit.of, entry.graded.marks)]:
        text += f" An episode of unknown cost counts as its run's dearest, in {', '.join(gaps)}."
    if others := [entry.name for entry in group if entry not in choice.costs]:
        text += f" Not weighed, being partial or of unknown cost: {', '.join(others)}."
    return text


def _all_advice(many: ManyRuns) -> Iterator[str]:
    for place, (group, choice) in enumerate(zip(many.groups, many.choices, strict=True)):
        if choice:
            where = f"{heading(many, place)}: " if len(many.groups) > 1 else ""
            yield where + advice(choice, group, many.margin)


def warnings(many: ManyRuns) -> Iterator[str]:
    if len(many.groups) > 1:
        yield (
            "These runs differ in their tasks, labels, SOPs or options. "
            "Only runs under one heading can be compared."
        )
    for entry in many.entries:
        if warning := shortfall(entry.grade):
            yield f"{entry.name}: {warning}"


def notes(many: ManyRuns) -> Iterator[str]:
    if any(sop.copies_answers for entry in many.entries for sop in entry.grade.sops.values()):
        yield "* Tools return graded values, so copying scores."
    for entry in many.entries:
        yield from (f"{entry.name}: {note}" for note in entry.grade.notes)


def many_summary(many: ManyRuns) -> Summary:
    runs = [
        f"{one.name} is the run {one.grade.run}." for one in many.entries if one.grade.run not in one.name
    ]
    return Summary(
        count(len(many.entries), "run"),
        list(warnings(many)),
        [score_table(many), size_table(many)],
        [*notes(many), *runs],
        [(entry.name, entry.grade.gate) for entry in many.entries],
        list(_all_advice(many)),
    )


def many_rows(many: ManyRuns) -> list[Row]:
    """The rows of each run's CSV. Those of one SOP with the same `task_set` can be compared."""
    rows = []
    for entry in many.entries:
        for row in grade_rows(entry.grade):
            groups = many.by_sop.get(row["sop"], many.groups)
            group = next(group for group in groups if entry in group)
            rows.append(row | {"task_set": many.sets(group)[0]})
    return rows
