"""An answer key as grading holds it: compact, and with what the reference program did beside it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sop_grader.episode.step_matching import RulePool, Rules, StepRule
from sop_mcp.decision import Decision
from sop_mcp.records import AnswerKey, TaskKey


class Answer(NamedTuple):
    """What is right for one task."""

    labels: Decision
    tags: dict[str, str]
    rules: Rules | None
    """As the bundle declares them."""

    def as_record(self) -> TaskKey:
        return TaskKey(
            labels=self.labels, tags=self.tags, rules=self.rules.as_record() if self.rules else None
        )


class Solved(NamedTuple):
    """What the reference program did on one task."""

    decision: Decision | None
    """None if it failed."""
    steps: tuple[StepRule, ...]


@dataclass
class Key:
    """The answers of one plan, by task id."""

    answers: dict[str, Answer] = field(default_factory=dict)
    reference: dict[str, Solved] = field(default_factory=dict)
    """Empty when there is no reference program, or it is out of reach."""
    distractors: tuple[str, ...] = ()
    answer_tools: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    """What a reader of the scores should know about where these answers came from."""

    def add(self, record: AnswerKey, pool: RulePool) -> None:
        self.distractors, self.answer_tools = record.distractors, record.answer_tools
        for task_id, task in record.tasks.items():
            self.answers[task_id] = Answer(task.labels, task.tags, pool.rules(task.rules))

    def as_record(self) -> AnswerKey:
        tasks = {task_id: answer.as_record() for task_id, answer in self.answers.items()}
        return AnswerKey(tasks=tasks, distractors=self.distractors, answer_tools=self.answer_tools)

    def rules(self, task_id: str) -> Rules | None:
        """The declared rules, else the calls of a reference program that reached a decision."""
        declared = self.answers[task_id].rules
        if declared is not None:
            return declared
        solved = self.reference.get(task_id)
        return Rules(solved.steps) if solved and solved.decision is not None else None
