"""A review in words and tables."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.console import Console

from sop_grader.metrics.formatting import CAUSES, clipped, count, first_few, value_text
from sop_grader.reports.tables import Table, first_of
from sop_grader.reports.terminal import print_notes, print_tables, say
from sop_grader.review.models import Answer, DisputedTask, FittingMisreading, Kind, Review

KINDS = {Kind.SUSPECT_LABEL: "suspect label", Kind.SPLIT: "split"}

_IDS_SHOWN = 8
_GROUPS_SHOWN = 12
_TASKS_SHOWN = 20
_ATTEMPTS_SHOWN = 5
_LONGEST_TEXT = 300


def summary(review: Review) -> str:
    kinds = Counter(task.kind for task in review.tasks)
    return (
        f"{count(review.reviewed, 'task')} reviewed: {count(kinds[Kind.SUSPECT_LABEL], 'suspect label')} "
        f"(all gave the same other answer) and {count(kinds[Kind.SPLIT], 'split')} (good agents divide)."
    )


def misreading_text(one: FittingMisreading) -> str:
    fits = len(one.tasks)
    which = f"{fits} of its {one.failed}" if fits < one.failed else f"all {fits} of its"
    failures = "its one failure is" if one.failed == 1 else f"{which} failures are"
    return f"{one.run} on {one.sop}: {failures} what {one.rule} gives with {one.change}."


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in values.items())


def answer_text(answer: Answer) -> str:
    return "; ".join(filter(None, [pairs(answer.decision), *answer.changes])) or "the expected changes"


def remedy(task: DisputedTask) -> str:
    """What to edit."""
    row = task.where or f"the task {task.task_id} (name the bundle with --bundles to see its row)"
    first = task.answers[0]
    if first.right or 3 * len(first.attempts) < 2 * len(task.episodes):
        return f"If the SOP allows more than one of these, say in its text which holds. The task is {row}."
    wanted = {name: value for name, value in first.decision.items() if value != task.expected.get(name)}
    label = (
        f"make {task.label_where} give {pairs(wanted)}"
        if task.label_where
        else f"set {pairs(wanted)} in {row}"
    )
    actions = f"in {first_few(task.actions_where, '; ')}" if task.actions_where else "in expected_actions"
    steps = [label] * bool(wanted) + [f"correct the expected actions {actions}"] * bool(first.changes)
    text = f"If the agents are right, {' and '.join(steps)}. If not, the SOP misleads them."
    if task.reference is not None and wanted and task.reference in (first.decision, task.expected):
        side = "the label" if task.reference == task.expected else "them"
        text += f" The reference program agrees with {side}."
    return text


def group_tables(review: Review, most: int | None = None) -> list[Table]:
    def ids(task_ids: Sequence[str]) -> str:
        return ", ".join(task_ids[:_IDS_SHOWN]) + (", ..." if task_ids[_IDS_SHOWN:] else "")

    tags = [
        [g.sop, f"{g.column} = {g.value}", f"{len(g.task_ids)} of {g.of}", ids(g.task_ids)]
        for g in sorted(review.by_tag, key=lambda g: -(len(g.task_ids) ** 2) / g.of)
    ]
    confusions = [
        [g.sop, g.field, value_text(g.label), value_text(g.answer), str(len(g.task_ids)), ids(g.task_ids)]
        for g in sorted(review.by_confusion, key=lambda g: -len(g.task_ids))
    ]
    header = ["SOP", "Field", "Label", "Answer", "Tasks", "Which"]
    tables = [
        Table(
            "By tag" + first_of(most, len(tags), ""), ["SOP", "Tag", "Tasks", "Which"], tags[:most], (0, 1, 3)
        ),
        Table(
            "By confusion" + first_of(most, len(confusions), ""), header, confusions[:most], (0, 1, 2, 3, 5)
        ),
    ]
    return [table for table in tables if table.rows]


def print_review(review: Review, console: Console, *, details: bool = False) -> None:
    """`details` shows every task, group and rationale, and long texts whole."""

    def line(text: str, style: str = "") -> None:
        say(console, (text if details else clipped(text, _LONGEST_TEXT)).replace("\n", " "), style)

    say(console, f"Review of {', '.join(review.runs)}", "bold")
    say(console, summary(review))
    for misreading in review.misreadings:
        line(misreading_text(misreading), "bold")
    print_notes(review.notes, console, "yellow")
    print_tables(group_tables(review, None if details else _GROUPS_SHOWN), console)
    tasks = review.tasks if details else review.tasks[:_TASKS_SHOWN]
    for task in tasks:
        console.print()
        line(f"{task.sop}, task {task.task_id}: {KINDS[task.kind]}", "bold")
        for name, values in (("Input", task.input), ("Tags", task.tags), ("Label", task.expected)):
            if values:
                line(f"  {name}: {pairs(values)}")
        for answer in task.answers:
            share = f"{len(answer.attempts)} of {len(task.episodes)}"
            line(f"  {share} {'kept to the label' if answer.right else 'gave ' + answer_text(answer)}")
            for one in answer.attempts if details else answer.attempts[:_ATTEMPTS_SHOWN]:
                cause = f", {CAUSES[one.cause]}" if one.cause else ""
                rationale = f": {one.rationale}" if one.rationale else ""
                line(f"    {one.agent or one.run} ({one.episode[:8]}{cause}){rationale}", "dim")
            if not details and answer.attempts[_ATTEMPTS_SHOWN:]:
                line(f"    and {len(answer.attempts) - _ATTEMPTS_SHOWN:,} more", "dim")
        say(console, f"  {remedy(task)}".replace("\n", " "), "yellow")
    if more := len(review.tasks) - len(tasks):
        say(console, f"\nAnd {count(more, 'more task')}: --details shows all.")
