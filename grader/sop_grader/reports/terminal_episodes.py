"""Prints runs, a run's episodes and one episode on a terminal."""

from collections.abc import Sequence

from rich.console import Console

from sop_grader.episode.report import EpisodeReport
from sop_grader.episode.verdict import Mark
from sop_grader.reports.formatting import CAUSES, NOTHING, clipped, count, moment, value_text
from sop_grader.reports.tables import Table
from sop_grader.reports.terminal import print_table, say
from sop_mcp.records import Outcome, RunSummary

_LONGEST_VALUE = 400


def is_partial(run: RunSummary) -> bool:
    return run.submitted + run.failed < run.planned


def run_record(run: RunSummary) -> dict[str, object]:
    """A run as `runs --format json` gives it."""
    return dict(run) | {"partial": is_partial(run)}


def print_runs(runs: Sequence[RunSummary], console: Console) -> None:
    rows = [
        [
            run.name,
            run.label or NOTHING,
            run.sops[0] if len(run.sops) == 1 else count(len(run.sops), "SOP"),
            f"{run.submitted + run.failed}/{run.planned}",
            ", ".join(
                (["partial"] if is_partial(run) else ["complete"])
                + [f"{n} {word}" for n, word in ((run.open, "open"), (run.lost, "lost")) if n]
            ),
            moment(run.active_at),
        ]
        for run in runs
    ]
    header = ["Run", "Agent", "SOPs", "Ended", "State", "Last active"]
    print_table(Table("", header, rows, (0, 1, 2, 4, 5)), console)


def print_marks(marks: Sequence[Mark], console: Console) -> None:
    rows = [
        [m.id, m.sop, m.task_id, str(m.trial), str(m.calls), m.result, CAUSES[m.cause] if m.cause else ""]
        for m in marks
    ]
    header = ["Episode", "SOP", "Task", "Trial", "Calls", "Result", "Cause"]
    print_table(Table("", header, rows, (0, 1, 5, 6)), console)


def print_episode(report: EpisodeReport, console: Console, *, full: bool = False) -> None:
    """`full` shows long values whole, and what the agent printed and said."""

    def shown(value: object) -> str:
        text = value_text(value) if full else clipped(value_text(value), _LONGEST_VALUE)
        return text.replace("\n", "\n       | ")  # so that no value can pass for a line of ours

    mark = report.mark
    say(console, f"Episode {report.id}: {report.sop}, task {report.task_id}, trial {report.trial}", "bold")
    say(console, f"Run {report.run}" + (f", agent {report.agent_label}" if report.agent_label else ""))
    verdict = mark.result.upper() if mark else f"{report.status.upper()}, with no key to mark it by"
    cause = f" ({CAUSES[mark.cause]})" if mark and mark.cause else ""
    detail = f": {shown(mark.detail)}" if mark and mark.detail else ""
    say(console, verdict + cause + detail, "bold green" if mark and mark.result == "right" else "bold yellow")
    if report.reason:
        say(console, f"Reason: {shown(report.reason)}")
    say(console, "\nInput", "bold")
    for name, value in report.input.items():
        say(console, f"  {shown(name)}: {shown(value)}")
    say(console, "\nCalls" if report.events else "\nNo calls", "bold")
    for event in report.events:
        bad = mark is not None and event.seq == mark.first_bad_step
        flag = "   <-- first bad step" if bad else ""
        say(
            console,
            f"{event.seq:>4} {shown(event.tool)} {shown(event.arguments)}{flag}",
            "red" if bad else "",
        )
        if event.outcome is not Outcome.OK:
            say(console, f"       {event.outcome}: {shown(event.error or 'no result')}", "yellow")
        elif event.result is not None:
            say(console, f"       {shown(event.result)}", "dim")
    rows = [
        [
            name,
            value_text(report.decision.get(name)) if report.decision else NOTHING,
            value_text(report.labels.get(name)) if report.labels else NOTHING,
            {True: "right", False: "wrong", None: NOTHING}[
                report.fields_right.get(name) if report.decision else None
            ],
        ]
        for name in report.labels or report.decision or ()
    ]
    print_table(Table("Decision", ["Field", "Answer", "Label", ""], rows, (0, 1, 2, 3)), console)
    if report.disputed:
        say(console, f"Disputed: the reference program decides {shown(report.reference_decision)}.", "yellow")
    if report.rationale:
        say(console, f"Rationale: {shown(report.rationale)}")
    if full and report.agent:
        say(console, "\nThe agent's side", "bold")
        for message in report.agent.messages:
            say(console, f"  {shown(message)}")
        if report.agent.output:
            say(console, f"  Output: {shown(report.agent.output)}")
