"""Judges `only after`, `never` and `ensure` on a list of calls, from the facts that a key keeps."""

import ast
import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from sop_mcp.changes import TableSpec
from sop_mcp.conversation import SAY_TOOL, agreed
from sop_mcp.records import Event, Outcome, Unlogged
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Record, Value, described, from_key, record, row
from sop_mcp.rules import operators
from sop_mcp.rules.comparing import all_hold, any_holds, equal, fits
from sop_mcp.rules.compiler import Locals, Run
from sop_mcp.rules.forms import CALL_GUARDS, Form
from sop_mcp.rules.names import find_name
from sop_mcp.rules.rulebook import CompiledCall, Rule, Rulebook
from sop_mcp.rules.scope import Scope, Setting, item_name
from sop_mcp.rules.signatures import Signature, column_notations, from_result

CALL_PARTS = frozenset({"args", "result", "earlier()", "agreed()"})
"""What `only after` and `never` see of a trace."""
END_PARTS = frozenset({"calls()"})

_STEPS_A_CALL = 10_000
_ANY_TOOL = Signature()


class State(StrEnum):
    KEPT = "kept"
    BROKEN = "broken"
    TRIED = "tried"
    """It would have been broken, had the tool not refused the call."""
    UNDECIDED = "undecided"


class Needed(NamedTuple):
    """A call that `only after` asks for. A value that is unknown is left out."""

    tool: str
    arguments: dict[str, Value]
    gives: dict[str, Value]

    def describe(self) -> str:
        arguments, gives = (", ".join(f"{n}={described(v)}" for n, v in one.items()) for one in self[1:])
        return f"{self.tool}({arguments})" + (f" giving {gives}" if gives else "")


class Judgement(NamedTuple):
    """Of a guard that applied, at one call or at the end."""

    rule: Rule
    state: State
    call: Event | None = None
    item: str | None = None
    needed: tuple[Needed, ...] = ()
    """Any one of these had to come first."""
    unknown: str = ""

    def describe(self) -> str:
        """For one that was not kept."""
        subject = f"This call of {self.call.tool}" if self.call else "The episode as a whole"
        subject += f", for {self.item}," if self.item else ""
        if self.state is State.UNDECIDED:
            return f"{subject} cannot be judged: {self.unknown}"
        if self.needed:
            verb = "may come only after" if self.call else "lacks a call of"
            return f"{subject} {verb} {' or '.join(one.describe() for one in self.needed)}."
        if self.call is None and self.rule.then.value:
            return f"{subject} does not ensure {ast.unparse(self.rule.then.value)}."
        return f"{subject} is forbidden" + (
            f" when {ast.unparse(self.rule.when)}." if self.rule.when else "."
        )


class Guards:
    """A book's guards, for the tools of one procedure."""

    def __init__(
        self, book: Rulebook, tools: Mapping[str, Signature], tables: Sequence[TableSpec] = ()
    ) -> None:
        self.book, self.tools, self.notations = book, tools, column_notations(tables)
        self.tool = cache(self._tool)
        self.by_tool: dict[str | None, list[Rule]] = {None: book.of(Form.ENSURE)}
        """Those that are asked at the end are under None."""
        for rule in book.of(*CALL_GUARDS):
            for tool in dict.fromkeys(map(self.tool, rule.then.tools)):
                self.by_tool.setdefault(tool, []).append(rule)

    @property
    def judge_calls(self) -> bool:
        """Whether any is asked at a call, and so can find harm."""
        return len(self.by_tool) > 1

    def _tool(self, name: str) -> str:
        """The tool that a rule means by this name."""
        with suppress(UnknownError):  # loading refuses a name that could be two
            return find_name(name, self.tools) or name
        return name

    def judge(self, facts: Mapping[str, Any], calls: Sequence[Event]) -> list[Judgement]:
        """In the order of the calls, which have been settled."""
        scope, found = TraceScope(self, facts), []
        for call in calls:
            found += scope.judge(call)
            scope.add(call)
        return found + scope.judge(None)

    def need_no_call(self, facts: Mapping[str, Any]) -> bool:
        """Whether an episode without a call keeps every `ensure`."""
        return not self.by_tool[None] or all(one.state is State.KEPT for one in self.judge(facts, ()))


class TracedCall:
    def __init__(self, event: Event, guards: Guards, in_log: bool) -> None:
        self.event, self.tool, self._guards, self._in_log = event, event.tool, guards, in_log

    @cached_property
    def args(self) -> Record:
        event = self.event
        if Unlogged.ARGUMENTS in event.unlogged:
            raise UnknownError(f"the log lacks the arguments of {event.tool}, or they are not JSON.")
        if self._in_log and event.tool == SAY_TOOL:
            return row(event.arguments, {})  # only a served one tells what it asks, so here that is unknown
        return self._guards.tools.get(event.tool, _ANY_TOOL).arguments(event.effective_arguments)

    @property
    def result(self) -> Value:
        if Unlogged.RESULT in self.event.unlogged:
            raise UnknownError(f"the log lacks the result of {self.tool}, or a part of it.")
        if not self.event.returned:
            raise UnknownError("the call gave no result.")
        return from_result(self.event.result, self._guards.notations)

    @cached_property
    def record(self) -> Record:
        event = self.event
        cells = {"tool": event.tool, "args": event.effective_arguments, "result": event.result}
        if self._in_log and event.at:
            cells["at"] = event.at
        return Record(cells, lambda name, _: getattr(self, name), f"{event.tool} (step {event.seq})")

    @property
    def at(self) -> datetime.datetime:
        return datetime.datetime.fromtimestamp(self.event.at, datetime.UTC).replace(tzinfo=None)


class TraceScope(Scope):
    """The names at one point of a trace. Those that see the trace are worked out anew at each."""

    in_trace = True

    def __init__(self, guards: Guards, facts: Mapping[str, Any], in_log: bool = False) -> None:
        super().__init__(guards.book, record({}), {})
        self.guards, self._facts, self._in_log = guards, facts, in_log
        self._fact = cache(lambda key: from_key(facts[key]))
        self._succeeded: list[TracedCall] = []
        self._by_tool: dict[str, list[TracedCall]] = {}
        self._current: TracedCall | None = None

    def _call(self, event: Event) -> TracedCall:
        if self._current and self._current.event is event:
            return self._current
        return TracedCall(event, self.guards, self._in_log)

    def judge(self, event: Event | None) -> list[Judgement]:
        """What the guards say if this call comes next, or with None if the trace ends here."""
        rules = self.guards.by_tool.get(event.tool if event else None)
        if not rules or (event and event.outcome is Outcome.LATE):
            return []
        self.turn_to(event)
        return [found for rule in rules for found in _judge(self, rule, event)]

    def turn_to(self, event: Event | None) -> None:
        self._current = None if event is None else self._call(event)
        self.budget.left = max(self.budget.left, 0) + _STEPS_A_CALL
        self.forget()

    def add(self, event: Event) -> None:
        if event.outcome is Outcome.OK or (event.returned and event.changes):
            self._succeeded.append(call := self._call(event))
            self._by_tool.setdefault(event.tool, []).append(call)

    def work_out(self, key: str, name: str, local: Locals) -> Setting:
        return Setting(self._fact(key)) if key in self._facts else super().work_out(key, name, local)

    def list_items(self, rule: Rule) -> Value:
        return self._fact(rule.items_key) if rule.items_key in self._facts else super().list_items(rule)

    def given(self, name: str) -> Value:
        if self._current and name in ("args", "result"):
            return self._current.args if name == "args" else self._current.result
        return super().given(name)

    def calls(self, function: str, tools: tuple[str, ...]) -> Value:
        if function == "agreed":
            says = [call.event for call in self._by_tool.get(SAY_TOOL, ())]
            self.budget.spend(len(says))
            return agreed(says, in_log=self._in_log)
        named = {self.guards.tool(tool) for tool in tools}
        made = self._by_tool.get(next(iter(named)), []) if len(named) == 1 else self._succeeded
        self.budget.spend(len(made))
        return [call.record for call in made if not named or call.tool in named]

    def came_first(self, rule: Rule, item: Locals, wanted: CompiledCall) -> bool:
        """Whether such a call has succeeded, and the last such call gave the values."""
        made = self._by_tool.get(self.guards.tool(wanted.tool), ())
        values = self.values(rule, wanted.arguments, item) if made else {}
        for call in reversed(made):
            self.budget.spend(1 + len(values))
            if all(fits(operators.field(call.args, name), value) for name, value in values.items()):
                return all_hold(partial(self._gave, rule, item, call), wanted.gives.items())
        return False

    def _gave(self, rule: Rule, item: Locals, call: TracedCall, wanted: tuple[str, Run]) -> bool:
        found = call.result
        for name in wanted[0].split("."):
            found = operators.field(found, name)
        return equal(found, self.values(rule, dict([wanted]), item)[wanted[0]])

    def values(self, rule: Rule, runs: Mapping[str, Run], item: Locals) -> dict[str, Value]:
        values = {name: self.run(rule, "then", run, item) for name, run in runs.items()}
        for value in values.values():
            self.budget.weigh(value)
        return values


def _judge(scope: TraceScope, rule: Rule, call: Event | None) -> Iterator[Judgement]:
    refused = call is not None and not call.returned
    items = attempt(scope.items, rule)
    if isinstance(items, UnknownError):
        if not refused:
            yield Judgement(rule, State.UNDECIDED, call, unknown=str(items))
        return
    for item in items:
        holds = attempt(scope.holds, rule, item)
        if holds is False and rule.then.form is not Form.NEVER:
            continue
        met = holds is False or attempt(_is_met, scope, rule, item)
        if met is True:
            yield Judgement(rule, State.KEPT, call)
            continue
        found = Judgement(rule, State.BROKEN, call, item_name(rule, item), needed(scope, rule, item))
        if holds is True and met is False:
            yield found._replace(state=State.TRIED) if refused else found
        elif not refused:
            yield found._replace(state=State.UNDECIDED, unknown=str(met or holds))


def attempt(work_out: Callable[..., Any], *arguments: Any) -> Any:
    """The value, or the UnknownError."""
    try:
        return work_out(*arguments)
    except UnknownError as error:
        return error
    except RecursionError:
        return UnknownError("a value is nested too deeply.")


def _is_met(scope: TraceScope, rule: Rule, item: Locals) -> bool:
    if rule.value is not None:
        return scope.holds(rule, item, "then")
    return any_holds(partial(scope.came_first, rule, item), rule.calls)


def needed(scope: TraceScope, rule: Rule, item: Locals) -> tuple[Needed, ...]:
    def known(runs: Mapping[str, Run]) -> dict[str, Value]:
        values: dict[str, Value] = {}
        for name, run in runs.items():
            with suppress(UnknownError):
                values |= scope.values(rule, {name: run}, item)
        return values

    return tuple(
        Needed(scope.guards.tool(one.tool), known(one.arguments), known(one.gives)) for one in rule.calls
    )
