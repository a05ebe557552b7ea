"""The tables that the terminal, Markdown and HTML all show, as plain text cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import NamedTuple

from sop_grader.checks.finding import Cause
from sop_grader.comparisons.models import Change, Comparison, Flip, Movement
from sop_grader.metrics.formatting import (
    CAUSES,
    NOTHING,
    TERMS,
    caveats,
    dollars,
    first_few,
    moment,
    number,
    p_value,
    percent,
    point_span,
    points,
    shortfall,
    span,
    value_text,
)
from sop_grader.metrics.models import Gate, LogGrade, Metric, Rates, RunGrade, SopGrade

_FLIPS_SHOWN = 10
_RULES_SHOWN = 10
_EXAMPLES_SHOWN = 3
_MOVED = ("Figure", "Base", "New", "Change", "95% interval", "p", "")


Cells = dict[str, str]
"""A row, by the names of its columns."""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    """The columns that hold words; the others hold figures."""
    sections: Mapping[int, str] = field(default_factory=dict)
    """Headings within the table, by the row that each stands above."""

    @classmethod
    def of(
        cls, title: str, rows: Sequence[Cells], words: Sequence[int] = (0,), header: Sequence[str] = ()
    ) -> "Table":
        """With the columns of `header`, or else those of the first row."""
        header = header or list(rows[0] if rows else ())
        return cls(title, header, [[row.get(name, NOTHING) for name in header] for row in rows], words)

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The columns that need explaining, and what each means."""
        return [(name, TERMS[key]) for name in self.header if (key := name.rstrip("0123456789")) in TERMS]

    def without_blank(self, *names: str) -> "Table":
        """Without those of the named columns that hold no figure."""
        kept = [
            place
            for place, name in enumerate(self.header)
            if name not in names or any(row[place] != NOTHING for row in self.rows)
        ]
        rows = [[row[place] for place in kept] for row in self.rows]
        words = [kept.index(place) for place in self.words if place in kept]
        return Table(self.title, [self.header[place] for place in kept], rows, words, self.sections)


class Summary(NamedTuple):
    title: str
    warnings: Sequence[str | None]
    """What a reader must know before the figures."""
    tables: Sequence[Table]
    """Those with no row are not shown."""
    notes: Sequence[str]
    gates: Sequence[tuple[str, Gate | None]]
    """Each after its run's name, which is empty where there is only one."""
    advice: Sequence[str] = ()


def first_of(shown: int | None, total: int, hint: str = " (--details lists all)") -> str:
    """The end of the title of a table that is cut short."""
    return f": the first {shown} of {total:,}{hint}" if shown and shown < total else ""


def rate_cells(rates: Rates) -> Cells:
    return {
        "ECR": percent(rates.ecr),
        "C-TSR": percent(rates.c_tsr),
        "TSR": percent(rates.tsr),
        "95% interval": span(rates.tsr_interval),
        "Harm": percent(rates.harm_rate),
        "Changes right": percent(rates.changes_right),
        "Constant answer": percent(rates.majority_tsr),
        "Reference": percent(rates.reference_tsr),
        "Compliant": percent(rates.compliant_tsr),
        **{f"pass^{k}": percent(one.rate) for k, one in rates.pass_k.items()},
    }


def score_table(grade: RunGrade) -> Table:
    def row(name: str, right: str, rates: Rates) -> Cells:
        whole = span(rates.tsr_bounds) if grade.partial else NOTHING
        return {"SOP": name, "Right": right, "Whole plan": whole} | rate_cells(rates)

    rows = [row(n + " *" * s.copies_answers, f"{s.correct}/{s.attempted}", s) for n, s in grade.sops.items()]
    if len(rows) > 1:
        rows.append(row("Macro average", "", grade.macro))
    if grade.macro_without_answer_tools:
        rows.append(row("Macro without *", "", grade.macro_without_answer_tools))
    optional = ("Whole plan", "Harm", "Changes right")
    header = ["SOP", "Right", "ECR", "C-TSR", "TSR", "95% interval", *optional]
    return Table.of("Scores", rows, header=header).without_blank(*optional)


def context_table(grade: RunGrade) -> Table:
    rows = [
        {"SOP": name, "Unearned": number(sop.process.unearned if sop.process else None)} | rate_cells(sop)
        for name, sop in grade.sops.items()
    ]
    if len(rows) > 1:
        rows.append({"SOP": "Macro average"} | rate_cells(grade.macro))
    header = ["SOP", "Constant answer", "Reference", "Compliant", "Unearned"]
    if trials := max((k for sop in grade.sops.values() for k in sop.pass_k), default=0):
        header.append(f"pass^{trials}")
    return Table.of("Beside the TSR", rows, header=header)


def cause_table(grade: RunGrade) -> Table:
    rows = [
        [name, ", ".join(causes)]
        for name, sop in grade.sops.items()
        if (causes := [f"{n} {CAUSES[c]}" for c, n in sop.causes.items() if c is not Cause.UNDECIDED_RULE])
    ]
    return Table("Why episodes failed", ["SOP", "Causes"], rows, (0, 1))


def rule_table(grade: RunGrade, most: int | None = None) -> Table:
    found = [(name, *rule) for name, sop in grade.sops.items() for rule in sop.rules.items()]
    rows = [
        [name, rule, f"{one.broken}/{one.applied}", number(one.undecided or None), one.says]
        for name, rule, one in sorted(found, key=lambda row: (-row[2].broken, -row[2].undecided))
        if one.broken or one.undecided
    ]
    title = "Most broken rules" + first_of(most, len(rows))
    table = Table(title, ["SOP", "Rule", "Broken", "Undecided", "Says"], rows[:most], (0, 1, 4))
    return table.without_blank("Undecided")


def row_change_table(grade: RunGrade) -> Table:
    rows = [
        [name, *map(number, (c.expected, c.right, c.missing, c.unwanted))]
        for name, sop in grade.sops.items()
        if (c := sop.changes)
    ]
    return Table("Changes to records", ["SOP", "Expected", "Made", "Missing", "Unwanted"], rows)


def fault_table(grade: RunGrade) -> Table:
    rows = [
        [name, number(faults.fired), number(faults.recovered), percent(faults.recovery_rate)]
        for name, sop in grade.sops.items()
        if (faults := sop.faults) and faults.fired
    ]
    return Table("Injected faults", ["SOP", "Fired", "Recovered", "Share"], rows)


def process_table(grade: RunGrade) -> Table:
    rows = [
        {
            "SOP": name,
            "Calls ok": percent(process.tool_accuracy),
            "Steps": percent(process.steps_done),
            "Arguments": percent(process.arguments_right),
            "Order": percent(process.order_kept),
            "Forbidden": number(process.forbidden_calls),
            "Distractors": number(process.distractor_calls),
            "Repeats": number(process.repeats),
            "Loops": number(process.loops),
            "Needless questions": number(process.needless_questions),
        }
        for name, sop in grade.sops.items()
        if (process := sop.process)
    ]
    return Table.of("Process", rows).without_blank("Needless questions")


def cost_table(grade: RunGrade) -> Table:
    rows = [
        [
            name,
            *(number(seconds, 2) for seconds in (c.mean_seconds, c.median_seconds, c.p95_seconds)),
            number(c.mean_calls, 1),
            *map(number, (c.input_tokens, c.output_tokens)),
            dollars(c.cost_usd, c.cost_estimated),
        ]
        for name, sop in grade.sops.items()
        if (c := sop.cost)
    ]
    header = ["SOP", "Mean s", "Median s", "p95 s", "Mean calls", "Tokens in", "Tokens out", "Total cost"]
    return Table("Cost", header, rows)


def breakdown_tables(name: str, sop: SopGrade) -> list[Table]:
    """One SOP by field and by tag."""
    accuracy = [[column, percent(one.accuracy)] for column, one in sop.fields.items()]
    mistakes = [
        [column, value_text(cell.label), value_text(cell.answer), number(cell.count)]
        for column, one in sop.fields.items()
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


def log_tables(grade: RunGrade, log: LogGrade, *, details: bool) -> list[Table]:
    ((name, sop),) = grade.sops.items()
    counts = map(number, (log.conversations, log.broken, log.undecided))
    worst = sop.rules_kept_bounds[0] if sop.rules_kept_bounds and log.undecided else None
    header = ["SOP", "Conversations", "Broke a rule", "Undecided", "Rules kept", "At worst", "Refused calls"]
    row = [name, *counts, percent(sop.rules_kept), percent(worst), number(log.refused_calls)]
    tables = [Table("Logs", header, [row]).without_blank("At worst"), rule_table(grade)]
    lists = {"Where rules were broken": log.examples, "Why rules are undecided": log.doubts}
    for title, examples in lists.items():
        by_rule = groupby(examples, lambda one: one.rule)
        shown = [one for _, group in by_rule for one in islice(group, None if details else _EXAMPLES_SHOWN)]
        rows = []
        for one in shown:
            episode = NOTHING if one.episode == one.task_id else one.episode
            rows.append([one.rule or NOTHING, one.task_id, episode, one.detail])
        title += f": the first {_EXAMPLES_SHOWN} of each" * (len(shown) < len(examples))
        header = ["Rule", "Conversation", "Episode", "Finding"]
        tables.append(Table(title, header, rows, range(4)).without_blank("Episode"))
    return tables


def grade_summary(grade: RunGrade, *, details: bool = False) -> Summary:
    """`details` adds process scores, cost, fields and tags."""
    if grade.log:
        tables = log_tables(grade, grade.log, details=details)
    else:
        tables = [make(grade) for make in (score_table, context_table, row_change_table, cause_table)]
        tables += [rule_table(grade, None if details else _RULES_SHOWN), fault_table(grade)]
        if details:
            tables += [process_table(grade), cost_table(grade)]
            tables += [table for name, sop in grade.sops.items() for table in breakdown_tables(name, sop)]
    agent = f", agent {grade.label}" if grade.label else ""
    title = f"Run {grade.run}{agent}, last active {moment(grade.active_at)}"
    return Summary(title, [shortfall(grade)], tables, caveats(grade), [("", grade.gate)])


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


def _moved_row(name: str, moved: Movement | None) -> list[str]:
    if moved is None:
        return [name, *[NOTHING] * 5, "not known for both runs"]
    rates = [percent(moved.base), percent(moved.new), points(moved.difference)]
    return [name, *rates, point_span(moved.interval), p_value(moved.p_value), "WORSE" * moved.worse]


def conduct_table(comparison: Comparison) -> Table:
    """How compliance and harm moved: overall, and in each SOP where they got worse."""
    rows = []
    for name, figure in (("Compliant TSR", "compliant_tsr"), ("Harm", "harm_rate")):
        rows.append(_moved_row(name, getattr(comparison.overall, figure)))
        for sop, change in comparison.sops.items() if len(comparison.sops) > 1 else ():
            if (moved := getattr(change, figure)) and moved.worse:
                rows.append(_moved_row(f"{name} in {sop}", moved))
    return Table("Compliance and harm; changes in points", _MOVED, rows, (0, 6))


def flip_table(title: str, flips: Sequence[Flip], most: int | None) -> Table:
    rows = [
        [
            flip.sop,
            flip.hash[:12] if flip.task_id is None else flip.task_id,
            percent(flip.base_tsr),
            percent(flip.new_tsr),
            flip.base_episode or NOTHING,
            flip.new_episode or NOTHING,
            first_few(flip.broken_rules) or NOTHING,
        ]
        for flip in flips[:most]
    ]
    header = ["SOP", "Task", "Base", "New", "Base episode", "New episode", "Rules"]
    return Table(title + first_of(most, len(flips)), header, rows, (0, 1, 4, 5, 6)).without_blank("Rules")


def kept_table(comparison: Comparison) -> Table:
    change = comparison.overall
    figures = {"Rules kept": change.rules_kept, "Harm": change.harm_rate}
    figures |= {f"Rule {rule} kept": moved for rule, moved in change.kept_by_rule.items()}
    title = f"Logs of {comparison.only_base:,} and {comparison.only_new:,} conversations; changes in points"
    return Table(title, _MOVED, [_moved_row(*figure) for figure in figures.items()], (0, 6))


def comparison_summary(comparison: Comparison, *, details: bool = False) -> Summary:
    """`details` lists every task that broke or was fixed."""
    most = None if details else _FLIPS_SHOWN
    if comparison.metric is Metric.RULES_KEPT:
        tables = [kept_table(comparison)]
    else:
        tables = [change_table(comparison), conduct_table(comparison)]
        tables += [flip_table("Broke", comparison.broke, most), flip_table("Fixed", comparison.fixed, most)]
        tables.append(Table("", ["What else differs"], [[line] for line in comparison.differences]))
    return Summary(comparison_title(comparison), comparison.notes, tables, (), [("", comparison.gate)])


def comparison_title(comparison: Comparison) -> str:
    base, new = (
        side.run + (f" ({side.label})" if side.label else "") for side in (comparison.base, comparison.new)
    )
    return f"{new} against {base}"
