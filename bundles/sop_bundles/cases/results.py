"""What a reading of the rules wants of a case, and which misreadings the case would catch."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sop_bundles.cases.trials import Changes, Source, Trial, Work
from sop_bundles.key.action import single_values
from sop_bundles.key.key import BundleKey
from sop_mcp.records import Task, TaskKey
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import from_key, has_loose
from sop_mcp.rules import answers
from sop_mcp.rules.budget import MAX_STEPS
from sop_mcp.rules.comparing import fits
from sop_mcp.rules.forms import Form
from sop_mcp.rules.misreadings import Misreading, by_facts, misreadings
from sop_mcp.rules.names import find_name
from sop_mcp.rules.rulebook import Rule
from sop_mcp.rules.scope import item_name

MOST_STEPS = 500_000
"""For trying a bundle's tasks, and again for a search."""
_LEEWAY = 10
"""A misreading may take so many times the steps of the rules themselves, and 10,000 more."""


class Result(NamedTuple):
    trial: Trial
    decision: dict[str, Any]
    """By output column, as JSON."""
    demands: list[answers.Demand]
    guarded: set[tuple[int, str | None]]
    """The row and item of each guard that has a bearing on the case."""

    @property
    def due(self) -> list[answers.Demand]:
        return [demand for demand in self.demands if demand.rule.then.form is not Form.MAY]


class Readings:
    """A bundle's rules, and their misreadings."""

    def __init__(self, key: BundleKey) -> None:
        assert key.answers.rules is not None
        self.key, self.rules, self.work = key, key.answers.rules, Work()
        self.book = by_facts(self.rules.book, self.rules.world.names.trace_parts(self.rules.book))
        self.misreadings = misreadings(self.book)
        self.fields = {field.column: field for field in key.plain.procedure.fields}

    def result(self, source: Source, changes: Changes) -> Result:
        """By the rules as they are; or UnknownError."""
        return self.of(Trial(self.book, source, changes))

    def of(self, trial: Trial) -> Result:
        decision = {name: one for name, (one, _) in answers.decision(trial).items() if name in self.fields}
        result = Result(trial, decision, list(answers.demands(trial)), set())
        due = {self.rules.guards.tool(option.tool) for one in result.due for option in one.options}
        for rule in trial.book.guards:
            tools = set(map(self.rules.guards.tool, rule.then.tools))
            if rule.then.form is not Form.ONLY_AFTER or tools & due or tools - {*self.rules.required_tools}:
                result.guarded.update((rule.index, item_name(rule, item)) for item in trial.applying(rule))
        return result

    def resting_on_order(self, task: Task) -> set[Hashable]:
        """The outputs and arguments that the order of rows settles, as when two offers are the cheapest."""
        source = Source(self.rules, task, Work())
        backwards = Trial(self.book, source, {})
        backwards.is_backwards = True
        try:
            one, other = self.result(source, {}), self.of(backwards)
        except UnknownError:
            return set()
        unlike = {*asked_values(one)} ^ {*asked_values(other)}
        return {place for place, _ in unlike} | {
            column
            for column, label in one.decision.items()
            if not self.fields[column].equal(other.decision[column], label)
        }

    def key_by(self, misreading: Misreading, task: Task) -> TaskKey:
        """What would be right if the misreading were the rule; or BundleError."""
        return self.key.answers.by(misreading.book, task).key

    def caught_by(self, task: Task, among: Iterable[Misreading], until: int) -> list[Misreading]:
        with suppress(UnknownError):  # only a guard's facts can be unknown
            if self.work.steps < until:
                return list(self.caught(self.result(Source(self.rules, task, self.work), {}), among, until))
        return []

    def caught(self, result: Result, among: Iterable[Misreading], until: int) -> Iterator[Misreading]:
        """It stops when the steps come to `until`. Only one that alters its own row's effect is tried."""
        trial, steps = result.trial, _LEEWAY * (MAX_STEPS - result.trial.budget.left) + 10_000
        aside = Trial(self.book, trial.source, trial.changes)
        aside.known.update(trial.known)
        effects: dict[Rule, Any] = {}
        # A demand or a guard is asked even where it has no cell to work out.
        for one in (one for one in among if one.rule in trial.asked or one.rule.then.form is not Form.SET):
            if self.work.steps >= until:
                return
            aside.allow(steps)
            if one.rule not in effects:
                effects[one.rule] = aside.effect(one.rule)
            if one.later:
                matters = effects[one.rule] and aside.effect(one.later)
            else:
                matters = aside.effect(one.misread) not in (None, effects[one.rule])
            with suppress(UnknownError):
                misread = self.of(Trial(one.book, trial.source, trial.changes, steps)) if matters else None
                if misread and self._differ(result, misread):
                    yield one

    def _differ(self, right: Result, misread: Result) -> bool:
        """Whether an agent that follows the misreading would be marked down. A needless read is free."""
        for column, label in right.decision.items():
            answer, field = misread.decision.get(column), self.fields[column]
            if answer is None and label is not None and not (field.optional or field.is_list):
                raise UnknownError("it gives no decision.")
            if answer != label and not field.equal(answer, label):
                return True
        if blanks(misread) - blanks(right):
            raise UnknownError("it asks for a call with a blank.")
        made, due = ([demand.options for demand in one.due] for one in (misread, right))
        if right.guarded != misread.guarded or len(made) < len(due):
            return True
        if any(one not in made and not any(self._meets(call[0], one) for call in made) for one in due):
            return True
        allowed = [option for demand in right.demands for option in demand.options]
        writes = filter(self._writes, (demand.options[0] for demand in misread.demands))
        return any(one not in allowed and not self._meets(one, allowed) for one in writes)

    def _writes(self, call: answers.Option) -> bool:
        return self.key.plain.tools[self.rules.guards.tool(call.tool)].spec.writes is not False

    def _meets(self, call: answers.Option, options: Collection[answers.Option]) -> bool:
        fields = self.rules.world.names.tools[self.rules.guards.tool(call.tool)].fields

        def same(name: str, wanted: Any) -> bool:
            given, field = call.arguments.get(name), fields.get(find_name(name, fields) or "")
            if given == wanted or has_loose(given):
                return bool(given == wanted)
            return fits(from_key(given), from_key(wanted)) or bool(field and field.equal(given, wanted))

        wanted = (one.arguments for one in options if one.tool == call.tool)
        return any(all(map(same, arguments, arguments.values())) for arguments in wanted)


def asked_values(result: Result) -> Iterator[tuple[tuple[int, str], Any]]:
    """Each single value in a call that is due, with its row and argument."""
    for demand in result.due:
        for name, value in (one for option in demand.options for one in option.arguments.items()):
            yield from (((demand.rule.index, name), leaf) for leaf in single_values(value))


def blanks(result: Result) -> set[tuple[int, str]]:
    return {place for place, value in asked_values(result) if value is None}
