"""Prints runs, a run's episodes and one episode on a terminal."""

from collections.abc import Callable, Sequence

from rich.console import Console

from sop_grader.checks.verdict import Mark
from sop_grader.metrics.formatting import (
    CAUSES,
    NOTHING,
    clipped,
    count,
    first_few,
    moment,
    percent,
    result_word,
    rule_words,
    span,
    value_text,
)
from sop_grader.reports.tables import Cells, Table
from sop_grader.reports.terminal import print_notes, print_table, print_tables, say
from sop_grader.runs.episode_report import EpisodeReport
from sop_grader.runs.findings import RuleReport
from sop_grader.runs.run_list import ListedRun
from sop_mcp.conversation import MESSAGE, Turn, is_spoken, turns_of
from sop_mcp.effects.compare import MadeChange
from sop_mcp.records import Outcome

Shown = Callable[[object], str]

_LONGEST_VALUE = 400
_CHANGES_SHOWN = 30
_FINDINGS_SHOWN = 10
UNSETTLED = "With open or undecided attempts, TSR is given as the least and most that it can come to."
RULE_STATES = {"broken": "Broke rule", "undecided": "Undecided rule", "attempted": "Tried to break rule"}


def print_runs(runs: Sequence[ListedRun], console: Console) -> None:
    def row(run: ListedRun) -> Cells:
        unended = [f"{n} {word}" for n, word in ((run.open, "open"), (run.lost, "lost")) if n]
        return {
            "Run": run.name,
            "Agent": run.label or NOTHING,
            "SOPs": run.sops[0] if len(run.sops) == 1 else count(len(run.sops), "SOP"),
            "TSR": span(run.unsettled) if run.unsettled else percent(run.tsr),
            "95% interval": span(None if run.unsettled else run.tsr_interval),
            "Harm": percent(run.harm_rate),
            "Rules kept": percent(run.rules_kept),
            "Ended": f"{run.submitted + run.failed}/{run.planned}",
            "State": ", ".join([run.state, *unended]),
            "Last active": moment(run.active_at),
        }

    table = Table.of("", list(map(row, runs)), (0, 1, 2, 8))
    print_tables([table.without_blank("Harm", "Rules kept")], console)
    if any(run.unsettled for run in runs):
        say(console, UNSETTLED, "dim")
    if len(runs) > 1:
        hint = "Runs may hold different tasks: `sop-mcp grade RUN RUN...` sets them side by side."
        say(console, hint, "dim")
    print_notes((f"{run.name} has no scores: {run.problem}" for run in runs if run.problem), console)


def print_marks(marks: Sequence[Mark], warning: str | None, console: Console) -> None:
    if warning:
        say(console, warning, "yellow")
    rows = []
    for mark in marks:
        attempt = [mark.id, mark.sop, mark.task_id, str(mark.trial), str(mark.calls)]
        cause, harm = CAUSES[mark.cause] if mark.cause else "", "yes" if mark.harmed else NOTHING
        rules = first_few(mark.broken_rules or mark.undecided_rules) or NOTHING
        rows.append([*attempt, result_word(mark), cause, harm, rules])
    header = ["Episode", "SOP", "Task", "Trial", "Calls", "Result", "Cause", "Harm", "Rules"]
    print_table(Table("", header, rows, (0, 1, 5, 6, 8)).without_blank("Harm", "Rules"), console)


def changes_made(report: EpisodeReport) -> str:
    diff = report.changes
    assert diff
    made = f"{diff.right:,} of {count(diff.expected, 'expected change')} made"
    counts = [f"{len(some):,} {word}" for word, some in report.wrong_changes.items() if some]
    return "; ".join(filter(None, (made if diff.expected else "None expected", ", ".join(counts)))) + "."


def _print_changes(report: EpisodeReport, console: Console, shown: Shown, most: int | None) -> None:
    say(console, "\nChanges to records", "bold")
    say(console, f"  {changes_made(report)}")
    for word, changes in report.wrong_changes.items():
        for change in changes[:most]:
            say(console, f"  {word:<9} {shown(change.describe())}", "red" if word == "unwanted" else "yellow")
            if isinstance(change, MadeChange):
                calls = "; ".join(map("call {}, {}".format, change.calls, change.tools))
                cause = ": ".join(filter(None, (f"Made by {calls}", change.differs)))
                say(console, f"            {shown(cause)}.", "dim")
        if most and len(changes) > most:
            say(console, f"  These are the first {most} of {len(changes):,}: --full shows all.")


def _print_rules(rules: Sequence[RuleReport], console: Console, shown: Shown, most: int | None) -> None:
    for one in rules:
        say(console, f"\n{shown(rule_words(one.rule, one.says, RULE_STATES[one.state]))}", "bold")
        for finding in one.findings[:most]:
            say(console, f"  {shown(finding.heading)}")
            if finding.expected:
                say(console, f"    expected  {shown(finding.expected)}", "green")
                say(console, f"    done      {shown(finding.done)}", "red")
        if most and len(one.findings) > most:
            say(console, f"  These are the first {most} of {len(one.findings):,}: --full shows all.")


def _print_calls(report: EpisodeReport, console: Console, shown: Shown) -> None:
    talks = any(map(is_spoken, report.events))
    say(console, "\nConversation" if talks else "\nCalls" if report.events else "\nNo calls", "bold")
    if talks and report.input.get(MESSAGE):
        say(console, f"     User: {shown(report.input[MESSAGE])}", "cyan")
    first_bad, harmful = report.mark and report.mark.first_bad_step, report.harmful_calls
    for event in report.events:
        harm = "harm" if is_spoken(event) else "unwanted write"
        flags = ["first bad step"] * (event.seq == first_bad) + [harm] * (event.seq in harmful)
        flag, style = (f"   <-- {', '.join(flags)}", "red") if flags else ("", "")
        if is_spoken(event):
            for turn in (one for one in turns_of(event) if isinstance(one, Turn)):
                if turn.role == "user":
                    say(console, f"     User: {shown(turn.text)}", "cyan")
                else:
                    say(console, f"{event.seq:>4} Agent: {shown(turn.text)}{flag}", style)
                if turn.note:
                    say(console, f"       ({shown(turn.note)})", "dim")
            continue
        say(console, f"{event.seq:>4} {shown(event.tool)} {shown(event.arguments)}{flag}", style)
        if event.outcome is not Outcome.OK:
            say(console, f"       {event.outcome}: {shown(event.error or 'no result')}", "yellow")
        elif event.result is not None:
            say(console, f"       {shown(event.result)}", "dim")
        if event.outcome is Outcome.UNCERTAIN:
            say(console, f"       The write was {'made' if event.changes else 'not made'}.", "dim")
        if event.pictures:
            say(console, f"       Pictures: {shown(', '.join(one.name for one in event.pictures))}", "dim")


def print_episode(report: EpisodeReport, console: Console, *, full: bool = False) -> None:
    """`full` shows long values whole, and what the agent printed and said."""

    def shown(value: object) -> str:
        text = value_text(value) if full else clipped(value_text(value), _LONGEST_VALUE)
        return text.replace("\n", "\n       | ")  # so that no value can pass for a line of ours

    mark = report.mark
    say(console, f"Episode {report.id}: {report.sop}, task {report.task_id}, trial {report.trial}", "bold")
    say(console, f"Run {report.run}" + (f", agent {report.agent_label}" if report.agent_label else ""))
    verdict = result_word(mark).upper() if mark else f"{report.status.upper()}, with no key to mark it by"
    cause = f" ({CAUSES[mark.cause]})" if mark and mark.cause else ""
    detail = f": {shown(mark.detail)}" if mark and mark.detail else ""
    say(console, verdict + cause + detail, "bold green" if mark and mark.result == "right" else "bold yellow")
    if report.reason:
        say(console, f"Reason: {shown(report.reason)}")
    _print_rules(report.rules, console, shown, None if full else _FINDINGS_SHOWN)
    say(console, "\nInput", "bold")
    for name, value in report.input.items():
        say(console, f"  {shown(name)}: {shown(value)}")
    _print_calls(report, console, shown)
    if report.changes:
        _print_changes(report, console, shown, None if full else _CHANGES_SHOWN)
    rows = []
    for name in report.labels or report.decision or ():
        values = [value_text(one.get(name)) if one else NOTHING for one in (report.decision, report.labels)]
        right = report.fields_right.get(name) if report.decision else None
        rows.append([name, *values, {True: "right", False: "wrong", None: NOTHING}[right]])
    if rows:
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
