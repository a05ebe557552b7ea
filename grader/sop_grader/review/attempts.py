"""Gathers what several runs answered to each task of one SOP, and leaves out the weak runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, median
from typing import Any

from sop_grader.checks.finding import Cause
from sop_grader.checks.verdict import EpisodeGrader, Marking
from sop_grader.grading import Graded
from sop_grader.key.places import Place, occurrences
from sop_grader.metrics.formatting import percent
from sop_grader.redaction import public_episode
from sop_grader.review.models import Attempt
from sop_mcp._util.strict_json import content_hash
from sop_mcp.changes import TableSpec
from sop_mcp.decision import same_decision
from sop_mcp.effects.compare import ChangeDiff
from sop_mcp.records import Plan, Status, TaskKey

_FURTHEST_BEHIND = 0.2


@dataclass(frozen=True)
class Answered:
    """One attempt that reached a decision."""

    attempt: Attempt
    decision: dict[str, Any]
    changes: tuple[str, ...]
    departure: frozenset[str]
    """Equal for attempts whose changes depart from the expected ones in the same way."""
    right: bool


@dataclass
class TaskAnswers:
    """The label, tags and plan are those of the newest run that decided the task."""

    plan: Plan
    task_id: str
    input: dict[str, Any]
    key: TaskKey
    reference: dict[str, Any] | None
    answered: list[Answered] = field(default_factory=list)

    @cached_property
    def expects(self) -> str:
        """Equal for tasks with the same label, of which all or none expect changes."""
        return content_hash([self.key.labels, any(not change.optional for change in self.key.changes or ())])

    @cached_property
    def sides(self) -> list[list[Answered]]:
        """The attempts by what they came to, the commonest first. All that are right are one side."""
        sides: list[list[Answered]] = []
        for one in self.answered:
            if side := next((side for side in sides if self._agree(side[0], one)), None):
                side.append(one)
            else:
                sides.append([one])
        return sorted(sides, key=lambda side: (-len(side), side[0].right))

    def _agree(self, one: Answered, other: Answered) -> bool:
        if one.right or other.right:
            return one.right == other.right
        fields = self.plan.procedure.fields
        return one.departure == other.departure and same_decision(fields, one.decision, other.decision)


def _departure(diff: ChangeDiff, tables: Sequence[TableSpec]) -> frozenset[str]:
    """Wording and the keys of new rows are no part of it."""
    free = {table.name: {*table.free_text, table.key} for table in tables}
    unwanted = [
        [
            change.table,
            None if change.before is None else change.row,
            {n: v for n, v in (change.after or {}).items() if n not in free.get(change.table, ())},
        ]
        for change in diff.unwanted
    ]
    return frozenset([*map(content_hash, unwanted), *(change.describe() for change in diff.missing)])


def _answered(marking: Marking, agent: str, task: TaskAnswers) -> Answered:
    mark, trace, _ = marking
    episode, decision, diff = trace.episode, trace.decision or {}, trace.changes
    right = same_decision(task.plan.procedure.fields, decision, task.key.labels) and (diff is None or diff.ok)
    cause = None if right or mark.cause is Cause.UNEXPLAINED else mark.cause
    attempt = Attempt(episode=mark.id, run=episode.run, agent=agent, rationale=episode.rationale, cause=cause)
    if diff is None:
        return Answered(attempt, decision, (), frozenset(), right)
    changes = (
        *(f"missing: {change.describe()}" for change in diff.missing),
        *(f"unwanted: {change.describe()}" for change in diff.unwanted),
    )
    return Answered(attempt, decision, changes, _departure(diff, trace.key.tables), right)


def _same_version(runs: Sequence[Graded], sop: str, notes: list[str]) -> list[Graded]:
    """Newest first. Answers to an earlier text say nothing of today's."""
    newest_first = sorted(runs, key=lambda graded: -graded.graders[sop].plan.created_at)
    newest, kept = newest_first[0].graders[sop].plan, []
    for graded in newest_first:
        plan = graded.graders[sop].plan
        files = {plan.files_hash, newest.files_hash} - {None}
        if plan.procedure_hash == newest.procedure_hash and len(files) < 2:
            kept.append(graded)
        else:
            notes.append(
                f"{sop}: {plan.run} is left out, since it had another version of the SOP than {newest.run}."
            )
    return kept


def gather(runs: Sequence[Graded], sop: str, notes: list[str]) -> list[TaskAnswers]:
    """Each task with the answers of the runs that are mostly right. `notes` gets why others are left out."""
    runs = _same_version(runs, sop, notes)
    by_sight = all(graded.graders[sop].plan.visible for graded in runs)
    tasks: dict[Place, TaskAnswers] = {}
    newest: dict[Place, tuple[EpisodeGrader, str]] = {}  # its key marks the attempts of every run
    for graded in runs:
        grader = graded.graders[sop]
        places = occurrences(grader.plan.visible if by_sight else grader.plan.tasks)
        for episode in graded.recording.episodes():
            if episode.sop != sop or episode.status is not Status.SUBMITTED:
                continue
            place = places[episode.task_id]
            judge, task_id = newest.setdefault(place, (grader, episode.task_id))
            marking = judge.mark(public_episode(episode).model_copy(update={"task_id": task_id}))
            if place not in tasks:
                seen, key, solved = marking.trace.episode, marking.trace.answer, marking.trace.reference
                tasks[place] = TaskAnswers(grader.plan, task_id, seen.input, key, solved.decision)
            tasks[place].answered.append(_answered(marking, grader.plan.label, tasks[place]))
    weak = _weak_runs(list(tasks.values()))
    notes += [f"{sop}: {run} is left out, since it {why}." for run, why in weak.items()]
    for task in tasks.values():
        task.answered = [one for one in task.answered if one.attempt.run not in weak]
    return list(tasks.values())


def _weak_runs(tasks: Sequence[TaskAnswers]) -> dict[str, str]:
    """Why each is weak. A constant answer can be mostly right, but not on the tasks that expect another."""
    commonest = Counter(task.expects for task in tasks).most_common(1)
    overall: dict[str, list[bool]] = {}
    unusual: dict[str, list[bool]] = {}
    for task in tasks:
        for one in task.answered:
            overall.setdefault(one.attempt.run, []).append(one.right)
            if task.expects != commonest[0][0]:
                unusual.setdefault(one.attempt.run, []).append(one.right)
    weak, shares = {}, {run: fmean(right) for run, right in overall.items()}
    for run, share in shares.items():
        if share <= 0.5:
            weak[run] = f"is right in only {percent(share)} of its decisions"
        elif run in unusual and fmean(unusual[run]) < 1 / 3:
            weak[run] = "is seldom right unless the label is the commonest one"
    others = {run: share for run, share in shares.items() if run not in weak}
    for run, share in others.items():
        if share < median(others.values()) - _FURTHEST_BEHIND:
            weak[run] = f"is far behind the others, at {percent(share)} right"
    return weak
