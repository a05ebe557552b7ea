"""An answer key with what the reference program did beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import ConfigDict, Field

from sop_grader.key.step_matching import RulePool
from sop_mcp.decision import Decision
from sop_mcp.records import AnswerKey, Plan, ProcessRules, Step, TaskKey

if TYPE_CHECKING:
    from sop_bundles.key.key import KeyedBundle

_NO_RULES = ProcessRules()
_NO_ANSWER = TaskKey(labels={})


@dataclass(frozen=True, slots=True)
class Solved:
    """What the reference program did on one task. Stores and exports keep it."""

    decision: Decision | None = None
    """None if it failed."""
    steps: tuple[Step, ...] = ()
    fruitful: tuple[str, ...] = ()
    """The tools with which it found something."""
    wrong_changes: bool = False
    """Whether its changes to tables were not the expected ones, or it did not keep a rule."""


class _NoAnswers(dict[str, TaskKey]):
    def __missing__(self, task_id: str) -> TaskKey:
        return _NO_ANSWER


class Key(AnswerKey):
    """The answers of one plan, as they are gathered for grading."""

    model_config = ConfigDict(frozen=False)

    tasks: dict[str, TaskKey] = Field(default_factory=dict)
    reference: dict[str, Solved] = Field(default_factory=dict)
    """Empty when there is no reference program, or it is out of reach."""
    notes: list[str] = Field(default_factory=list)
    """What a reader of the scores should know about where these answers came from."""
    in_log: bool = False

    @classmethod
    def of_log(cls, plan: Plan) -> "Key":
        """Its rules, and no answer for any task."""
        assert plan.log
        key = cls(in_log=True, rule_rows=plan.log.rule_rows, argument_fields=plan.log.argument_fields)
        key.tasks = _NoAnswers()
        return key

    @classmethod
    def of_bundle(cls, bundle: "KeyedBundle") -> "Key":
        """A key with no answers yet."""
        key = cls()
        key.describe(bundle)
        return key

    def describe(self, source: "AnswerKey | KeyedBundle") -> None:
        """Take what holds for all tasks."""
        self.distractors, self.answer_tools = source.distractors, source.answer_tools
        self.question_tools, self.tables = source.question_tools, source.tables
        self.rule_rows, self.argument_fields = source.rule_rows, source.argument_fields

    def add(self, record: AnswerKey, reference: Mapping[str, Solved], pool: RulePool) -> None:
        """Take in a recorded key, or a part of one."""
        self.describe(record)
        self.tasks.update({task_id: pool.ready(task) for task_id, task in record.tasks.items()})
        self.reference.update(reference)

    def rules(self, task_id: str) -> ProcessRules | None:
        """The declared rules, else the calls of a reference program that reached a decision.

        Expected changes may be reached by any route, so beside them no step is inferred.
        """
        answer = self.tasks[task_id]
        if answer.rules is not None:
            return answer.rules
        if answer.changes is not None:
            return _NO_RULES
        solved = self.reference.get(task_id)
        return ProcessRules(solved.steps) if solved and solved.decision is not None else None

    @property
    def says(self) -> dict[str, str]:
        """By the name of each rule, the SOP's words that its rows quote."""
        quotes: dict[str, dict[str, None]] = {}
        for row in (row for row in self.rule_rows if row.rule):
            quotes.setdefault(row.rule, {})[row.says] = None
        return {rule: " ... ".join(filter(None, found)) for rule, found in quotes.items()}

    def judges_harm(self, task_id: str) -> bool:
        answer = self.tasks[task_id]
        return answer.changes is not None or bool(answer.rules and answer.rules.writes)

    def questions(self, task_id: str) -> Sequence[Step] | None:
        """The questions that the rules require, else the reference program's; None if nothing says."""
        if not self.question_tools:
            return None
        declared, solved = self.tasks[task_id].rules, self.reference.get(task_id)
        options = (one for step in declared.required for one in (step, *step.others)) if declared else ()
        required = [one for one in options if one.tool in self.question_tools]
        if solved and solved.decision is not None:
            asked = {step.tool for step in required}
            return required + [step for step in solved.steps if step.tool not in asked]
        return required if declared else None

    def needs_reference(self, task_id: str) -> bool:
        """Whether compliance, or which questions were needed, rests on the reference program."""
        answer = self.tasks[task_id]
        return bool(self.question_tools) or (answer.rules is None and answer.changes is None)
