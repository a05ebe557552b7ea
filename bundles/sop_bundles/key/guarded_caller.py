"""Makes a task's calls for the reference agent, each after what `only after` needs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sop_bundles.bundle import CallTool, ToolError
from sop_bundles.key.action import Action
from sop_bundles.key.examples import made_plain
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.records import Event, Outcome, Task, ToolSpec
from sop_mcp.rule_values import from_json, to_json
from sop_mcp.rules.comparing import fits
from sop_mcp.rules.guards import Guards, Judgement, Needed, State, TraceScope
from sop_mcp.rules.names import find_name

_DEEPEST = 20
_CONSENT = Action(SAY_TOOL, {"text": "May I go ahead?", "confirm": True}, False, "")
_REQUESTS_FOR_CONSENT = 2
"""The first may meet a second thought."""


class GuardedCaller:
    def __init__(self, guards: Guards, facts: Mapping[str, Any], task: Task, call: CallTool) -> None:
        self._guards, self._task, self._call = guards, task, call
        self._trace = TraceScope(guards, facts)
        self._waiting: list[Action] = []
        self._tried: list[Action] = []
        """The calls made for guards since the last that was due."""

    def make(self, actions: Sequence[Action]) -> None:
        """In order, but that a call waits while a guard stands in its way and another call could be made."""
        self._waiting = list(actions)
        while self._waiting:
            for action in list(self._waiting):
                option = next((one for one in action.options if self._clear_way(one, [action])), None)
                if option:
                    break
            else:
                action = option = self._waiting[0]  # the grade will name the guard
            if action in self._waiting:
                self._waiting.remove(action)
                self._send(option)
            self._tried.clear()

    def _send(self, action: Action) -> None:
        result = self._call(action.tool, **action.arguments)
        self._trace.add(_event(action, result))

    def _against(self, action: Action) -> list[Judgement]:
        """A guard that turns on the call's own result cannot be asked before it."""
        found = self._trace.judge(_event(action, None))
        return [
            one for one in found if one.state is State.BROKEN or (one.state is State.UNDECIDED and one.needed)
        ]

    def _clear_way(self, action: Action, begun: list[Action]) -> bool:
        """Makes the calls that have to come first, and says whether no guard now stands in the way."""
        for first in self._against(action) if len(begun) < _DEEPEST else ():
            for needed in first.needed:
                if self._still_stands(first, action):
                    self._make_needed(needed, begun)
            for _ in range(_REQUESTS_FOR_CONSENT if self._wants_consent(first) else 0):
                if self._still_stands(first, action) and not self._against(_CONSENT):
                    self._send(_CONSENT)
        return not any(one.state is State.BROKEN for one in self._against(action))

    def _still_stands(self, guard: Judgement, action: Action) -> bool:
        return any((one.rule, one.item) == (guard.rule, guard.item) for one in self._against(action))

    def _wants_consent(self, guard: Judgement) -> bool:
        read = self._guards.book.leaves(name for names in guard.rule.reads.values() for name in names)
        return "agreed()" in read or any(
            one.tool == SAY_TOOL and "agrees" in one.gives for one in guard.needed
        )

    def _make_needed(self, needed: Needed, begun: list[Action]) -> None:
        """By a call that is due anyway, if there is such a one."""
        signature = self._guards.tools[needed.tool]
        wanted = {
            find_name(name, signature.properties) or name: one for name, one in needed.arguments.items()
        }
        due = (
            (action, option)
            for action in self._waiting
            for option in action.options
            if option.tool == needed.tool and action not in begun
            if all(fits(from_json(option.arguments.get(name)), value) for name, value in wanted.items())
        )
        own = Action(needed.tool, {name: to_json(value) for name, value in wanted.items()}, False, "")
        spec = ToolSpec(name=needed.tool, input_schema=dict(signature.schema))
        action, option = next(due, (own, made_plain(own, spec, self._task, ())))
        if action not in begun and option not in self._tried and self._clear_way(option, [*begun, action]):
            if action in self._waiting:
                self._waiting.remove(action)
            self._tried.append(option)
            with suppress(ToolError):  # another of the calls may do
                self._send(option)


def _event(action: Action, result: Any) -> Event:
    return Event(seq=0, tool=action.tool, arguments=dict(action.arguments), outcome=Outcome.OK, result=result)
