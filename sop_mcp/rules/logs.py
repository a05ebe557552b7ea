"""Judges rules on a log, which has no key and may lack a result, arguments, words or earlier calls."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from sop_mcp.conversation import SAY_TOOL
from sop_mcp.records import Episode, Event, Outcome, RuleRow, Unlogged
from sop_mcp.rule_errors import UnknownError
from sop_mcp.rule_values import Record, Value, from_json, row
from sop_mcp.rules import operators
from sop_mcp.rules.comparing import all_hold, any_holds, fits
from sop_mcp.rules.compiler import TRACE_FUNCTIONS, Locals, tools_named
from sop_mcp.rules.forms import GUARDS, Form
from sop_mcp.rules.guards import (
    CALL_PARTS,
    END_PARTS,
    Guards,
    Judgement,
    State,
    TracedCall,
    TraceScope,
    attempt,
    needed,
)
from sop_mcp.rules.rulebook import CompiledCall, Rule, Rulebook
from sop_mcp.rules.scope import Scope, item_name
from sop_mcp.rules.signatures import Signature

JUDGED = (*GUARDS, Form.MUST)
ANY_TOOL = ""
_NO_RESULT = "the log has no result for {}."
_AT_ONCE = "{} was called at the same time, so it may not have come first."


def judge_log(guards: Guards, episode: Episode, calls: Sequence[Event]) -> list[Judgement]:
    """The guards, and each `must` that the conversation's columns settle."""
    scope, found = _LogScope(guards, episode), list[Judgement]()
    for call in calls:
        if call.tool in guards.by_tool and (call.tool != SAY_TOOL or call.arguments.get("text") != ""):
            found += scope.judge_unanswered(call) if call.outcome is Outcome.UNKNOWN else scope.judge(call)
        scope.add(call)
    for tool, rules in guards.by_tool.items() if episode.unlogged else ():
        if tool and (gap := scope.gap(tool)):
            found += [Judgement(rule, State.UNDECIDED, unknown=gap) for rule in rules]
    found += scope.judge(None)
    musts = (rule for rule in guards.book.demands if rule.then.form is Form.MUST)
    return found + [one for rule in musts if not any(map(_asks, rule.calls)) for one in scope.must(rule)]


def _asks(call: CompiledCall) -> bool:
    """No log tells what an agent's words ask."""
    return call.tool.lower() == SAY_TOOL and any(name.lower() != "text" for name in call.arguments)


class _LogScope(TraceScope):
    """A call that may have succeeded stands among those that did, and makes what rests on it unknown."""

    def __init__(self, guards: Guards, episode: Episode) -> None:
        super().__init__(guards, {}, in_log=True)
        self._columns, self._unlogged = row(episode.input, {}), episode.unlogged
        self._unanswered = set[str]()

    def gap(self, tool: str) -> str | None:
        """Why the log may lack calls to this tool."""
        if tool == SAY_TOOL:
            return "the log lacks what was said." if Unlogged.WORDS in self._unlogged else None
        return "the log lacks some of the calls." if Unlogged.CALLS in self._unlogged else None

    def judge_unanswered(self, event: Event) -> Iterator[Judgement]:
        """The tool may have refused it."""
        for one in self.judge(event.model_copy(update={"outcome": Outcome.OK})):
            state = State.UNDECIDED if one.state is State.BROKEN else one.state
            yield one._replace(call=event, state=state, unknown=one.unknown or _NO_RESULT.format("it"))

    def add(self, event: Event) -> None:
        if event.outcome is Outcome.UNKNOWN:
            self._unanswered.add(event.tool)
            self._by_tool.setdefault(event.tool, []).append(self._call(event))
        super().add(event)

    def calls(self, function: str, tools: tuple[str, ...]) -> Value:
        named = [SAY_TOOL] if function == "agreed" else [*map(self.guards.tool, tools)]
        own = (SAY_TOOL, self._current and self._current.tool)
        for tool in named or [ANY_TOOL, *self._by_tool]:
            if doubt := self.gap(tool) or (tool in self._unanswered and _NO_RESULT.format(tool)):
                raise UnknownError(doubt)
            # Of two calls to one tool, either is the second.
            if any(map(self._is_alongside, self._by_tool.get(tool, ())[-1:])) and tool not in own:
                raise UnknownError(_AT_ONCE.format(tool))
        return super().calls(function, tools)

    def _is_alongside(self, call: TracedCall) -> bool:
        if self._current is None:
            return False
        then, now = call.event, self._current.event
        outlasts = then.seconds > 0 and now.tool != SAY_TOOL and then.at <= now.at < then.at + then.seconds
        return outlasts or then.seq >= now.seq - now.alongside

    def came_first(self, rule: Rule, item: Locals, wanted: CompiledCall) -> bool:
        """Known if it is the same whichever of the doubtful calls was the last such call."""
        tool = self.guards.tool(wanted.tool)
        made, doubt = self._by_tool.get(tool, ()), self.gap(tool)
        values = self.values(rule, wanted.arguments, item) if made else {}
        answers, is_described = set(), bool(self.guards.tools.get(tool, Signature()).properties)
        for call in reversed(made):
            self.budget.spend(1 + len(values))
            is_such = attempt(all_hold, partial(_has, call, is_described), values.items())
            if is_such is False:
                continue
            answers.add(all_hold(partial(self._gave, rule, item, call), wanted.gives.items()))
            if call.event.outcome is Outcome.UNKNOWN:
                doubt = _NO_RESULT.format(tool)
            elif self._is_alongside(call):
                doubt = _AT_ONCE.format(tool)
            elif is_such is not True:
                doubt = str(is_such)
            else:
                break
        else:
            answers |= {False, bool(self.gap(tool))}
        if len(answers) > 1:
            raise UnknownError(doubt)
        return answers.pop()

    def must(self, rule: Rule) -> Iterator[Judgement]:
        self.turn_to(None)
        items = attempt(self.items, rule)
        for item in () if isinstance(items, UnknownError) else items:
            values = (attempt(self.values, rule, call.arguments, item) for call in rule.calls)
            if attempt(self.holds, rule, item) is True and all(isinstance(one, dict) for one in values):
                met = attempt(any_holds, partial(self.came_first, rule, item), rule.calls)
                state = {True: State.KEPT, False: State.BROKEN}.get(met, State.UNDECIDED)
                yield Judgement(rule, state, None, item_name(rule, item), needed(self, rule, item), str(met))


def _has(call: TracedCall, is_described: bool, argument: tuple[str, Value]) -> bool:
    given = operators.field(call.args, argument[0])
    if given is None and argument[1] is None and not is_described:
        raise UnknownError(f"{argument[0]} is blank on both sides, so the log may name it otherwise.")
    return fits(given, argument[1])


def failure_book(condition: str) -> Rulebook:
    """`logs.failed` of `metadata.json`, as a rule."""
    return Rulebook([RuleRow(when=condition, then="failed = True")], ())


def failure_test(condition: str) -> Callable[[str, dict[str, Any], Any], bool]:
    """Of a tool, its arguments and its result. A result that lacks what is asked has not failed."""
    book = failure_book(condition)

    def has_failed(tool: str, arguments: dict[str, Any], result: Any) -> bool:
        call = Record({"tool": tool, "args": arguments, "result": result}, lambda _, cell: from_json(cell))
        scope = Scope(book, call, {})
        scope.in_trace = True
        return attempt(scope.holds, book.rules[0], {}) is True

    return has_failed


def given_names(book: Rulebook) -> list[str]:
    """Those that no rule sets and no call has, so that a log can only give them as columns."""
    names = (name for rule in book.rules for names in rule.reads.values() for name in names)
    return sorted({name for name in names if not book.sets(name)} - CALL_PARTS - END_PARTS)


def nodes_of(rule: Rule) -> Iterator[ast.AST]:
    return (node for _, tree in rule.trees for node in ast.walk(tree))


def tools_of(rule: Rule) -> Iterator[str]:
    """Those that a row names anywhere."""
    yield from (*rule.then.tools, *(call.tool for call in rule.then.calls))
    for node in nodes_of(rule):
        if isinstance(node, ast.Call) and (name := ast.unparse(node.func).lower()) in TRACE_FUNCTIONS:
            yield from [SAY_TOOL] if name == "agreed" else tools_named(node) or [ANY_TOOL]


def fields_of(rule: Rule) -> Iterator[tuple[str, str, str]]:
    """Each field that a row names: its tool, "args" or "result", and its name."""
    for call in rule.then.calls:
        yield from ((call.tool, "args", name) for name in call.arguments)
        yield from ((call.tool, "result", name.partition(".")[0]) for name in call.gives)
    for node in nodes_of(rule):
        if isinstance(node, ast.Attribute | ast.Subscript):
            name = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", None)
            part = getattr(node.value, "id", None) or getattr(node.value, "attr", None)
            if part in ("args", "result") and isinstance(name, str):
                tools = rule.then.tools if isinstance(node.value, ast.Name) else ()
                yield from ((tool, part, name) for tool in tools or [ANY_TOOL])
