"""Several runs as one table: for the terminal, Markdown and CSV."""

from collections.abc import Iterator, Sequence

from sop_grader.comparisons.many_runs import Choice, Entry, ManyRuns, mean_dollars, mean_tokens
from sop_grader.metrics.formatting import (
    NOTHING,
    count,
    dollars,
    margin_words,
    number,
    percent,
    shortfall,
    span,
)
from sop_grader.reports.rows import Row, grade_rows
from sop_grader.reports.summary import Summary
from sop_grader.reports.tables import Table

_HEADER = (
    *("Agent", "ECR", "C-TSR", "TSR", "95% interval", "Compliant", "Harm", "Changes right"),
    *("Calls", "Tokens", "Cost", "Median s", "p95 s"),
)


def _row(entry: Entry, sop: str | None) -> list[str]:
    rates, counts = entry.figures(sop), entry.graded.grade.sops[sop] if sop else entry.graded.grade
    scores = [*map(percent, (rates.ecr, rates.c_tsr, rates.tsr)), span(rates.tsr_interval)]
    conduct = map(percent, (rates.compliant_tsr, rates.harm_rate, rates.changes_right))
    costs = [NOTHING] * 5
    if cost := counts.cost:
        money = dollars(mean_dollars(cost), cost.cost_estimated)
        times = number(cost.median_seconds, 2), number(cost.p95_seconds, 2)
        costs = [number(cost.mean_calls, 1), number(mean_tokens(cost)), money, *times]
    return [entry.name + " (partial)" * counts.partial, *scores, *conduct, *costs]


def heading(many: ManyRuns, place: int, sop: str | None = None) -> str:
    """What one group's runs were tried on, with the options that set it apart from the other groups."""
    groups = many.by_sop[sop] if sop else many.groups
    sops = groups[place][0].graded.grade.sops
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
    rows: list[list[str]] = []
    sections = {}
    for sop, groups in [*many.by_sop.items(), (None, many.groups)]:
        for place, group in enumerate(groups):
            if sop or len(group[0].graded.outcomes) > 1:
                sections[len(rows)] = heading(many, place, sop)
                rows += [_row(entry, sop) for entry in group]
    table = Table(
        "Scores, best first; calls, tokens and cost are means an episode", _HEADER, rows, (0,), sections
    )
    return table.without_blank("Changes right")


def size_table(many: ManyRuns) -> Table:
    rows: list[list[str]] = []
    sections = {}
    for curve in many.curves:
        sections[len(rows)] = f"{curve.sop}, {curve.agent}"
        rows += [
            [
                number(point.size) + " (partial)" * point.partial,
                number(point.tasks),
                percent(point.tsr),
                span(point.tsr_interval),
                percent(point.changes_right),
                percent(point.harm_rate),
                number(point.cost.mean_calls if point.cost else None, 1),
            ]
            for point in curve.points
        ]
    header = ["Size", "Tasks", "TSR", "95% interval", "Changes right", "Harm", "Calls"]
    return Table("By the size of a task", header, rows, (0,), sections)


def advice(choice: Choice, group: Sequence[Entry], margin: float) -> str:
    """Which run is the cheapest that is good enough, and what that leaves out."""
    best, cheapest, unit = choice.best, choice.cheapest, choice.unit
    near = f"tied with it or shown to be within {margin_words(margin)} of it"
    text = f"The highest TSR is that of {best.name}, {percent(best.figures().tsr)}."
    faulty = [f"{entry.name} {entry.fault}" for entry in choice.measured if entry.fault]
    if faulty:
        text += f" Not recommended: {', '.join(faulty)}."
    other = "other " if faulty else ""
    if not best.figures().tsr:
        text += " No run got anything right."
    elif cheapest is None:
        text += f" No {other}run with a known cost in {unit.name} is {near}."
    elif cheapest is best:
        text += f" No {other}run that costs less in {unit.name} is {near}."
    else:
        price = unit.shown(cheapest.cost(unit) or 0) + ("" if unit.sign else f" {unit.name}")
        score = percent(cheapest.figures().tsr)
        text += f" The cheapest {other}run {near} is {cheapest.name}: {score} at {price} an episode."
    if gaps := [e.name for e in choice.measured if (cost := e.graded.grade.cost) and unit.of(cost) is None]:
        text += f" An episode of unknown cost counts as its run's dearest, in {', '.join(gaps)}."
    weighed = {entry.graded.grade.run for entry in choice.measured}
    if others := [entry.name for entry in group if entry.graded.grade.run not in weighed]:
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
        if warning := shortfall(entry.graded.grade):
            yield f"{entry.name}: {warning}"


def notes(many: ManyRuns) -> Iterator[str]:
    grades = [entry.graded.grade for entry in many.entries]
    if any(sop.copies_answers for grade in grades for sop in grade.sops.values()):
        yield "* Tools return graded values, so copying scores."
    for entry, grade in zip(many.entries, grades, strict=True):
        yield from (f"{entry.name}: {note}" for note in grade.notes)


def many_summary(many: ManyRuns) -> Summary:
    grades = [(entry.name, entry.graded.grade) for entry in many.entries]
    runs = [f"{name} is the run {grade.run}." for name, grade in grades if grade.run not in name]
    return Summary(
        count(len(many.entries), "run"),
        list(warnings(many)),
        [table for table in (score_table(many), size_table(many)) if table.rows],
        [*notes(many), *runs],
        [(name, grade.gate) for name, grade in grades],
        list(_all_advice(many)),
    )


def many_rows(many: ManyRuns) -> list[Row]:
    """The rows of each run's CSV. Those of one SOP with the same `task_set` can be compared."""
    rows = []
    for entry in many.entries:
        for row in grade_rows(entry.graded.grade):
            groups = many.by_sop.get(row["sop"], many.groups)
            group = next(group for group in groups if any(one is entry for one in group))
            rows.append(row | {"task_set": many.sets(group)[0]})
    return rows
