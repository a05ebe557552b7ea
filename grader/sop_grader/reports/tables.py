"""The tables that the terminal, Markdown and HTML all show, as plain text cells."""

from collections.abc import Sequence
from dataclasses import dataclass

from sop_grader.comparing import Change, Comparison, Flip
from sop_grader.models import Rates, RunGrade, SopGrade
from sop_grader.reports.formatting import (
    CAUSES,
    NOTHING,
    number,
    p_value,
    percent,
    point_span,
    points,
    span,
    value_text,
)

_FLIPS_SHOWN = 10


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    """The columns that hold words; the others hold figures."""


def _name(name: str, sop: SopGrade) -> str:
    return name + (" *" if sop.copies_answers else "")


def score_table(grade: RunGrade) -> Table:
    def row(name: str, right: str, rates: Rates) -> list[str]:
        figures = [percent(rates.ecr), percent(rates.c_tsr), percent(rates.tsr), span(rates.tsr_interval)]
        return [name, right, *figures, *([span(rates.tsr_bounds)] if grade.partial else [])]

    rows = [row(_name(name, sop), f"{sop.correct}/{sop.attempted}", sop) for name, sop in grade.sops.items()]
    if len(rows) > 1:
        rows.append(row("Macro average", "", grade.macro))
    if grade.macro_without_answer_tools:
        rows.append(row("Macro without *", "", grade.macro_without_answer_tools))
    header = ["SOP", "Right", "ECR", "C-TSR", "TSR", "95% interval"]
    return Table("Scores", header + (["Whole plan"] if grade.partial else []), rows)


def context_table(grade: RunGrade) -> Table:
    trials = max((k for sop in grade.sops.values() for k in sop.pass_k), default=0)

    def row(name: str, rates: Rates, unearned: int | None) -> list[str]:
        figures = [percent(rates.majority_tsr), percent(rates.reference_tsr), percent(rates.compliant_tsr)]
        every = [percent(rates.pass_k[trials].rate) if trials in rates.pass_k else NOTHING] if trials else []
        return [name, *figures, number(unearned), *every]

    rows = [row(name, sop, sop.process.unearned if sop.process else None) for name, sop in grade.sops.items()]
    if len(rows) > 1:
        rows.append(row("Macro average", grade.macro, None))
    header = [
        "SOP",
        "Majority",
        "Reference",
        "Compliant",
        "Unearned",
        *([f"pass^{trials}"] if trials else []),
    ]
    return Table("Beside the TSR", header, rows)


def cause_table(grade: RunGrade) -> Table:
    rows = [
        [name, ", ".join(f"{n} {CAUSES[cause]}" for cause, n in sop.causes.items())]
        for name, sop in grade.sops.items()
        if sop.causes
    ]
    return Table("Why episodes failed", ["SOP", "Causes"], rows, (0, 1))


def fault_table(grade: RunGrade) -> Table:
    rows = [
        [name, number(faults.fired), number(faults.recovered), percent(faults.recovery_rate)]
        for name, sop in grade.sops.items()
        if (faults := sop.faults) and faults.fired
    ]
    return Table("Injected faults", ["SOP", "Fired", "Recovered", "Share"], rows)


def process_table(grade: RunGrade) -> Table:
    rows = [
        [
            name,
            *map(percent, (p.tool_accuracy, p.steps_done, p.arguments_right, p.order_kept)),
            *map(number, (p.forbidden_calls, p.distractor_calls, p.repeats, p.loops)),
        ]
        for name, sop in grade.sops.items()
        if (p := sop.process)
    ]
    header = [
        "SOP",
        "Calls ok",
        "Steps",
        "Arguments",
        "Order",
        "Forbidden",
        "Distractors",
        "Repeats",
        "Loops",
    ]
    return Table("Process", header, rows)


def cost_table(grade: RunGrade) -> Table:
    rows = [
        [
            name,
            number(c.mean_seconds, 2),
            number(c.mean_calls, 1),
            *map(number, (c.input_tokens, c.output_tokens)),
        ]
        for name, sop in grade.sops.items()
        if (c := sop.cost)
    ]
    return Table("Cost", ["SOP", "Mean seconds", "Mean calls", "Tokens in", "Tokens out"], rows)


def breakdown_tables(name: str, sop: SopGrade) -> list[Table]:
    """One SOP by field and by tag."""
    accuracy = [[field, percent(one.accuracy)] for field, one in sop.fields.items()]
    mistakes = [
        [field, value_text(cell.label), value_text(cell.answer), number(cell.count)]
        for field, one in sop.fields.items()
        for cell in sorted(one.confusion, key=lambda cell: -cell.count)
        if cell.label != cell.answer
    ]
    tables = [
        Table(f"{name}: fields", ["Field", "Accuracy"], accuracy),
        Table(f"{name}: confusions", ["Field", "Label", "Answer", "Episodes"], mistakes, (0, 1, 2)),
    ]
    return tables + tag_tables(name, sop)


def tag_tables(name: str, sop: SopGrade) -> list[Table]:
    tables = []
    for column, tags in sop.tags.items():
        worst_first = sorted(tags.items(), key=lambda item: (item[1].tsr is None, item[1].tsr or 0))
        rows = [[tag, f"{one.correct}/{one.attempted}", percent(one.tsr)] for tag, one in worst_first]
        tables.append(Table(f"{name}: by {column}", [column, "Right", "TSR"], rows))
    return tables


def grade_tables(grade: RunGrade, *, details: bool) -> list[Table]:
    tables = [score_table(grade), context_table(grade), cause_table(grade), fault_table(grade)]
    if details:
        tables += [process_table(grade), cost_table(grade)]
        tables += [table for name, sop in grade.sops.items() for table in breakdown_tables(name, sop)]
    return [table for table in tables if table.rows]


def change_table(comparison: Comparison) -> Table:
    def row(name: str, change: Change) -> list[str]:
        rates = [percent(change.base_tsr), percent(change.new_tsr), points(change.difference)]
        p = p_value(change.p_value if change.p_holm is None else change.p_holm)
        counts = [number(change.broke), number(change.fixed)]
        return [name, number(change.tasks), *rates, point_span(change.interval), *counts, p]

    rows = [row(name, change) for name, change in comparison.sops.items()]
    if len(rows) > 1:
        rows.append(row("Overall", comparison.overall))
    header = ["SOP", "Tasks", "Base", "New", "Change", "95% interval", "Broke", "Fixed", "p"]
    return Table("TSR on the same tasks; changes in points", header, rows)


def flip_table(title: str, flips: Sequence[Flip], most: int | None) -> Table:
    rows = [
        [
            flip.sop,
            flip.hash[:12] if flip.task_id is None else flip.task_id,
            percent(flip.base_tsr),
            percent(flip.new_tsr),
            flip.base_episode or NOTHING,
            flip.new_episode or NOTHING,
        ]
        for flip in flips[:most]
    ]
    if len(rows) < len(flips):
        title += f": the first {len(rows)} of {len(flips):,} (--details lists all)"
    return Table(title, ["SOP", "Task", "Base", "New", "Base episode", "New episode"], rows, (0, 1, 4, 5))


def comparison_tables(comparison: Comparison, *, details: bool) -> list[Table]:
    most = None if details else _FLIPS_SHOWN
    tables = [
        change_table(comparison),
        flip_table("Broke", comparison.broke, most),
        flip_table("Fixed", comparison.fixed, most),
        Table("", ["What else differs"], [[line] for line in comparison.differences]),
    ]
    return [table for table in tables if table.rows]


def comparison_title(comparison: Comparison) -> str:
    base, new = (
        side.run + (f" ({side.label})" if side.label else "") for side in (comparison.base, comparison.new)
    )
    return f"{new} against {base}"


Sheet = Table
