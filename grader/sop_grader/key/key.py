"""An answer key as grading holds it: compact, and with what the reference program did beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sop_bundles.key.key import KeyedBundle
from sop_grader.key.step_matching import RulePool, Rules, StepRule
from sop_mcp.changes import ExpectedChange, TableSpec
from sop_mcp.decision import Decision
from sop_mcp.records import AnswerKey, TaskKey

_NO_RULES = Rules()


class Answer(NamedTuple):
    """What is right for one task."""

    labels: Decision
    tags: dict[str, str]
    rules: Rules | None
    """As the bundle declares them."""
    changes: tuple[ExpectedChange, ...] | None = None

    @property
    def graded(self) -> TaskKey:
        """The part that decides whether an episode is right."""
        return TaskKey(labels=self.labels, changes=self.changes)

    def as_record(self) -> TaskKey:
        rules = self.rules.as_record() if self.rules else None
        return TaskKey(labels=self.labels, tags=self.tags, rules=rules, changes=self.changes)


class Solved(NamedTuple):
    """What the reference program did on one task."""

    decision: Decision | None
    """None if it failed."""
    steps: tuple[StepRule, ...]
    fruitful: tuple[str, ...] = ()
    """The tools with which it found something."""
    wrong_changes: bool = False
    """Whether its changes to tables were not the expected ones."""


@dataclass
class Key:
    """The answers of one plan, by task id."""

    answers: dict[str, Answer] = field(default_factory=dict)
    reference: dict[str, Solved] = field(default_factory=dict)
    """Empty when there is no reference program, or it is out of reach."""
    distractors: tuple[str, ...] = ()
    answer_tools: tuple[str, ...] = ()
    question_tools: tuple[str, ...] = ()
    tables: tuple[TableSpec, ...] = ()
    notes: list[str] = field(default_factory=list)
    """What a reader of the scores should know about where these answers came from."""

    @classmethod
    def of_bundle(cls, bundle: KeyedBundle) -> "Key":
        """A key with no answers yet."""
        key = cls()
        key.describe(bundle)
        return key

    def describe(self, source: AnswerKey | KeyedBundle) -> None:
        """Take what holds for all tasks."""
        self.distractors, self.answer_tools = source.distractors, source.answer_tools
        self.question_tools, self.tables = source.question_tools, source.tables

    def put(self, task_id: str, task: TaskKey, pool: RulePool) -> None:
        self.answers[task_id] = Answer(task.labels, task.tags, pool.rules(task.rules), task.changes)

    def add(self, record: AnswerKey, pool: RulePool) -> None:
        self.describe(record)
        for task_id, task in record.tasks.items():
            self.put(task_id, task, pool)

    def as_record(self, task_ids: Sequence[str] | None = None) -> AnswerKey:
        return AnswerKey(
            tasks={task_id: self.answers[task_id].as_record() for task_id in task_ids or self.answers},
            distractors=self.distractors,
            answer_tools=self.answer_tools,
            question_tools=self.question_tools,
            tables=self.tables,
        )

    def rules(self, task_id: str) -> Rules | None:
        """The declared rules, else the calls of a reference program that reached a decision.

        Expected changes may be reached by any route, so beside them no step is inferred.
        """
        answer = self.answers[task_id]
        if answer.rules is not None:
            return answer.rules
        if answer.changes is not None:
            return _NO_RULES
        solved = self.reference.get(task_id)
        return Rules(solved.steps) if solved and solved.decision is not None else None

    def judges_harm(self, task_id: str) -> bool:
        answer = self.answers[task_id]
        return answer.changes is not None or bool(answer.rules and answer.rules.writes)

    def questions(self, task_id: str) -> Sequence[StepRule] | None:
        """The questions that the rules require, else the reference program's; None if nothing says."""
        if not self.question_tools:
            return None
        declared, solved = self.answers[task_id].rules, self.reference.get(task_id)
        required = (
            [step for step in declared.required if step.tool in self.question_tools] if declared else []
        )
        if solved and solved.decision is not None:
            asked = {step.tool for step in required}
            return required + [step for step in solved.steps if step.tool not in asked]
        return required if declared else None

    def needs_reference(self, task_id: str) -> bool:
        """Whether compliance, or which questions were needed, rests on the reference program."""
        answer = self.answers[task_id]
        return bool(self.question_tools) or (answer.rules is None and answer.changes is None)
