"""Marks one episode against its plan's key."""

from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from sop_grader.answer_key.key import Key
from sop_grader.episode.causes import Cause, Finding, explain_breach, explain_failure
from sop_grader.episode.process import Review, review
from sop_grader.exports.redaction import without_handles
from sop_mcp.decision import Decision, same_decision
from sop_mcp.records import Episode, Origin, Plan, Status


class Result(StrEnum):
    """How an episode came out. The first three count as correct."""

    RIGHT = "right"
    UNEARNED = "unearned"
    """Right, without a required step."""
    NONCOMPLIANT = "noncompliant"
    """Right, with a forbidden call or a step out of order."""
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
    """Why it is not right."""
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


class EpisodeGrader:
    """Marks the episodes of one plan."""

    def __init__(self, plan: Plan, key: Key) -> None:
        self.plan = plan
        self.key = key
        self._distractors = frozenset(key.distractors)
        self._fields = [(f.name, lru_cache(4096, typed=True)(f.equal)) for f in plan.procedure.fields]
        self.differing = {
            task_id
            for task_id, solved in key.reference.items()
            if solved.decision is not None
            and not same_decision(plan.procedure.fields, solved.decision, key.answers[task_id].labels)
        }
        # With unrepaired tools, a reference program that differs may speak of them and not of the label.
        self.disputed = set() if plan.origin is Origin.ORIGINAL else self.differing

    def mark(self, episode: Episode) -> tuple[Mark, Review, list[bool]]:
        """The mark, the review of the calls, and whether each decision field is right."""
        task_id, status = episode.task_id, episode.status
        labels, rules = self.key.answers[task_id].labels, self.key.rules(task_id)
        decision = episode.decision if status is Status.SUBMITTED else None
        right = [decision is not None and eq(decision.get(n), labels.get(n)) for n, eq in self._fields]
        correct = decision is not None and all(right)
        solved = self.key.reference.get(task_id)
        hints = solved.steps if solved else ()
        found = review(episode.calls, rules, hints, self._distractors)
        finding: Finding | None = None
        if status is Status.LOST:
            result = Result.LOST
        elif correct and (rules is None or found.followed):
            result = Result.RIGHT
        elif correct and rules is not None:
            result = Result.UNEARNED if None in found.done_at else Result.NONCOMPLIANT
            finding = explain_breach(episode, found, rules, hints, self._distractors)
        else:
            result = Result.WRONG if status is Status.SUBMITTED else Result(status.value)
            finding = explain_failure(episode, found, rules, hints, self._distractors)
        mark = Mark(
            episode.id,
            self.plan.sop,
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
        )
        return mark, found, right
