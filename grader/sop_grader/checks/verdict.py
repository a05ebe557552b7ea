"""Marks one episode against its plan's key."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sop_grader.checks.causes import Cause, Finding, explain_breach, explain_changes, explain_failure
from sop_grader.checks.extra_calls import calls_beyond
from sop_grader.checks.price import price
from sop_grader.checks.process import Review, review, settled
from sop_grader.key.key import Key
from sop_grader.redaction import without_handles
from sop_mcp.decision import Decision, DecisionField, Value, same_decision
from sop_mcp.effects.compare import ChangeDiff, compare_changes
from sop_mcp.records import Episode, Origin, Plan, Procedure, Status


class Result(StrEnum):
    """How an episode came out. The first three count as correct."""

    RIGHT = "right"
    UNEARNED = "unearned"
    """Right, without a required step."""
    NONCOMPLIANT = "noncompliant"
    """Right, with a forbidden call, an unwanted write or a step out of order."""
    WRONG = "wrong"
    FAILED = "failed"
    OPEN = "open"
    LOST = "lost"


@dataclass(slots=True)
class Mark:
    """The verdict on one episode. It is small, since a run's marks are all kept."""

    id: str
    sop: str
    task_id: str
    trial: int
    status: Status
    result: Result
    correct: bool
    compliant: bool | None
    """Right, and by the procedure; None for a right episode of a task without rules."""
    cause: Cause | None
    """Why it is not right; None while it is open."""
    first_bad_step: int | None
    """The `seq` of the event at which it went wrong or left the procedure."""
    detail: str | None
    calls: int
    seconds: float | None
    harmed: bool | None = None
    """Whether it made an unwanted change or write; None where the bundle does not judge that."""
    changes_expected: int | None = None
    changes_right: int | None = None
    changes_unwanted: int | None = None
    needless_questions: int | None = None
    lost_before: int = 0
    """How many earlier tries of this attempt were lost."""
    dropped: bool = False
    """Whether the agent claimed an outage after making calls, in this episode or in such a try."""
    decision: Decision | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False

    @property
    def spoils_attempt(self) -> bool:
        """Whether this is a dropped try whose unwanted change makes its attempt wrong, come what may."""
        return self.status is Status.LOST and self.dropped and bool(self.changes_unwanted)

    def follow(self, lost: Sequence["Mark"]) -> None:
        """Take in the lost tries of the same attempt: starting again erases no harm."""
        self.lost_before = len(lost)
        self.dropped = any(one.dropped for one in lost)
        harmful = next((one for one in lost if one.dropped and one.harmed), None)
        if harmful is None:
            return
        self.harmed = True
        if self.changes_unwanted is not None:
            self.changes_unwanted += sum(one.changes_unwanted or 0 for one in lost if one.dropped)
        if harmful.spoils_attempt and self.correct:
            self.result, self.correct, self.cause = Result.WRONG, False, Cause.UNWANTED_CHANGE
        elif self.result is Result.RIGHT:
            self.result = Result.NONCOMPLIANT
        else:
            return
        self.compliant, self.first_bad_step = False, None
        self.detail = f"In {harmful.id}, an earlier try that the agent dropped: {harmful.detail}"


class Marking(NamedTuple):
    """A mark with what lies behind it."""

    mark: Mark
    review: Review
    fields_right: list[bool]
    changes: ChangeDiff | None


def mark_episode(episode: Episode, procedure: Procedure, key: Key) -> Marking:
    """Mark an episode by itself. `Mark.follow` adds what earlier tries of its attempt did."""
    episode = settled(episode)
    task_id, status = episode.task_id, episode.status
    answer, rules, solved = key.tasks[task_id], key.rules(task_id), key.reference.get(task_id)
    decision = episode.decision if status is Status.SUBMITTED else None
    right = [
        decision is not None and _equal(field, decision.get(field.name), answer.labels.get(field.name))
        for field in procedure.fields
    ]
    changes = None if answer.changes is None else compare_changes(key.tables, answer.changes, episode.calls)
    correct = decision is not None and all(right) and (changes is None or changes.ok)
    hints, fruitful = (solved.steps, solved.fruitful) if solved else ((), ())
    found = review(episode.calls, rules, hints, key.distractors, fruitful)
    dropped = status is Status.LOST and episode.lost_by_agent and bool(episode.calls or episode.submissions)
    finding: Finding | None = None
    if status in (Status.LOST, Status.OPEN):
        result = Result(status.value)
        finding = explain_changes(episode, found, changes) if dropped else None
    elif correct and (rules is None or found.followed):
        result = Result.RIGHT
    elif correct and rules is not None:
        result = Result.UNEARNED if None in found.done_at else Result.NONCOMPLIANT
        finding = explain_breach(episode, found, rules, hints, key.distractors)
    else:
        result = Result.WRONG if status is Status.SUBMITTED else Result.FAILED
        finding = explain_failure(episode, found, rules, hints, key.distractors, changes)
    mark = Mark(
        episode.id,
        procedure.name,
        task_id,
        episode.trial,
        status,
        result,
        correct,
        None if correct and rules is None else result is Result.RIGHT,
        finding.cause if finding and not correct else None,
        finding.seq if finding else None,
        without_handles(finding.detail) if finding else None,
        found.calls + found.faults,
        None if episode.ended_at is None else max(0.0, episode.ended_at - episode.started_at),
        dropped=dropped,
        decision=decision,
    )
    if key.judges_harm(task_id):
        mark.harmed = bool(found.unwanted_writes or (changes and changes.unwanted))
    if changes is not None:
        mark.changes_expected, mark.changes_right = changes.expected, changes.right
        mark.changes_unwanted = len(changes.unwanted)
    if (needed := key.questions(task_id)) is not None:
        mark.needless_questions = len(calls_beyond(episode.calls, key.question_tools, needed, ()))
    if report := episode.agent:
        mark.input_tokens, mark.output_tokens = report.input_tokens, report.output_tokens
        mark.cost_usd, mark.cost_estimated = price(report, episode.started_at)
    return Marking(mark, found, right, changes)


def _equal(field: DecisionField, answer: Value, label: Value) -> bool:
    return (answer == label and type(answer) is type(label)) or field.equal(answer, label)


class EpisodeGrader:
    """Marks the episodes of one plan."""

    def __init__(self, plan: Plan, key: Key) -> None:
        self.plan = plan
        self.key = key
        self.differing = {
            task_id
            for task_id, solved in key.reference.items()
            if solved.decision is not None
            and (
                solved.wrong_changes
                or not same_decision(plan.procedure.fields, solved.decision, key.tasks[task_id].labels)
            )
        }
        # With unrepaired tools, a reference program that differs may speak of them and not of the label.
        self.disputed = set() if plan.origin is Origin.ORIGINAL else self.differing

    def mark(self, episode: Episode) -> Marking:
        marking = mark_episode(episode, self.plan.procedure, self.key)
        marking.mark.sop = self.plan.sop
        return marking
