"""What a check finds. An episode's result, harm, cause and explanation are drawn from findings alone."""

from enum import Flag, StrEnum, auto
from typing import Any, NamedTuple

from sop_mcp.changes import Clause
from sop_mcp.records import Event


class Cause(StrEnum):
    NO_DECISION = "no_decision"
    SKIPPED_STEP = "skipped_step"
    WRONG_TOOL = "wrong_tool"
    WRONG_ARGUMENT = "wrong_argument"
    LOOP = "loop"
    GAVE_UP = "gave_up"
    """After a tool's error."""
    WRONG_CONCLUSION = "wrong_conclusion"
    """From full evidence."""
    MISSING_CHANGE = "missing_change"
    UNWANTED_CHANGE = "unwanted_change"
    BROKEN_RULE = "broken_rule"
    """A guard's."""
    UNDECIDED_RULE = "undecided_rule"
    UNEXPLAINED = "unexplained"
    """A wrong decision on a task without process rules."""


class Penalty(Flag):
    """What a finding costs. Each of them also costs compliance."""

    NONE = 0
    """It only explains another finding."""
    COMPLIANCE = auto()
    HARM = auto()
    """An episode that did harm is never right."""
    SCORE = auto()


class FindingKind(NamedTuple):
    """A way to go wrong. Each check declares its own."""

    name: str
    penalty: Penalty


class Finding(NamedTuple):
    """One thing in a trace that is not as it should be."""

    kind: FindingKind
    cause: Cause
    call: int | None
    """The `seq` of the first bad event; None when the fault is that nothing more came."""
    detail: str
    """For people. A check may leave it empty in a finding that comes after another of its kind."""
    expected: Any = None
    """A label, a step or a change; None where nothing was to be done."""
    done: Any = None
    """An answer, a call or a change; None where nothing was done."""
    about: str | None = None
    """A decision field, a table or a tool."""
    rule: str | None = None
    """The SOP's clause, where the key names one."""
    item: str | None = None
    """The one of a task's items to which the rule applied."""
    follows: tuple[str, ...] = ()
    """The output columns on which the rule rests."""

    def under(self, clause: Clause | None, *names: str) -> "Finding":
        """With the rule that set one of these arguments or columns, else with the clause's own."""
        if clause is None:
            return self
        rule = next((clause.values[name] for name in names if name in clause.values), clause.rule)
        return self._replace(rule=rule, item=clause.item, follows=clause.follows)


Blame = tuple[Cause, int | None, str]
"""A finding's cause, call and detail."""


def refused(call: Event) -> Blame:
    return Cause.WRONG_ARGUMENT, call.seq, f"{call.tool} refused its arguments."


def loop(call: Event) -> Blame:
    return Cause.LOOP, call.seq, f"{call.tool} was called again and again with the same reply."


def gave_up(call: Event) -> Blame:
    return Cause.GAVE_UP, call.seq, f"{call.tool} failed, and no later try succeeded."
