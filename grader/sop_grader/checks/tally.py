"""Counts what an episode's calls show, and finds where each required step was done.

Late calls count for nothing. A call that met an injected fault counts only among the faults.
"""

import math
from collections.abc import Sequence

from sop_grader.key.key import Solved
from sop_grader.key.step_matching import expected_calls, found_nothing, is_step, is_stray, wrong_argument
from sop_mcp.decision import same_value
from sop_mcp.records import Event, Outcome, Step

LOOP_LENGTH = 3
"""The same call with the same reply this many times is a loop."""
_LOOK_BACK = 200
_OK, _FAULT, _LATE = Outcome.OK, Outcome.FAULT, Outcome.LATE


class Tally:
    """Places are the `seq` of events. The reference's calls give the arguments where a step names none."""

    def __init__(self, calls: Sequence[Event], required: Sequence[Step], reference: Solved) -> None:
        self.by_tool: dict[str, list[Event]] = {}
        self.first_success: dict[str, int] = {}
        self.calls = self.succeeded = self.repeats = self.arguments_checked = self.arguments_right = 0
        faults = []
        for call in calls:
            if call.outcome is _FAULT:
                faults.append(call)
            elif call.outcome is not _LATE:
                self.calls += 1
                self.by_tool.setdefault(call.tool, []).append(call)
            if call.outcome is _OK:
                self.succeeded += 1
                self.first_success.setdefault(call.tool, call.seq)
        self.faults = len(faults)
        self.recovered = sum(_recovered(one, self.by_tool.get(one.tool, ()), required) for one in faults)
        self.done_at = [self._place(step) for step in required]
        """For each required step, where it was done."""
        self.fruitless: Event | None = None
        """The first call that did a required step in name only: with wrong arguments, it found nothing."""
        self.loop: Event | None = None
        """The first repeat of a call that went on to make a loop."""
        self._check_arguments(required, reference)
        for made in self.by_tool.values():
            if len(made) > 1:
                self._count_repeats(made)

    def _place(self, step: Step) -> int | None:
        ready = -1 if step.after is None else self.first_success.get(step.after, math.inf)
        for call in self.by_tool.get(step.tool, ()):
            if call.seq > ready and call.outcome is _OK and wrong_argument(step, call) is None:
                return call.seq
        calls = (call for other in step.others for call in self.by_tool.get(other.tool, ()))
        return min((call.seq for call in calls if call.outcome is _OK and is_step(step, call)), default=None)

    def _check_arguments(self, required: Sequence[Step], reference: Solved) -> None:
        for step, done in zip(required, self.done_at, strict=True):
            tries = self.by_tool.get(step.tool, ())
            right = True if done is not None else _tried_rightly(step, tries, required, reference.steps)
            judged_by_name = done is not None and not (step.arguments or step.others)
            if judged_by_name and reference.steps and (empty := _fruitless(step, tries, reference)):
                right = False
                self.fruitless = _earlier(self.fruitless, empty)
            if right is not None:
                self.arguments_checked += 1
                self.arguments_right += right

    def _count_repeats(self, made: Sequence[Event]) -> None:
        groups: list[tuple[object, list[Event]]] = []
        for call in made:
            exchange = call.arguments, call.result, call.error
            group = next((group for earlier, group in groups[-_LOOK_BACK:] if earlier == exchange), None)
            if group is None:
                groups.append((exchange, [call]))
            elif call.seq not in self.done_at:  # a required re-test is no repeat
                group.append(call)
                self.repeats += 1
                if len(group) == LOOP_LENGTH:
                    self.loop = _earlier(self.loop, group[1])


def _earlier(known: Event | None, call: Event) -> Event:
    return known if known and known.seq <= call.seq else call


def _fruitless(step: Step, tries: Sequence[Event], reference: Solved) -> Event | None:
    """The first call of a step that names no argument, if all found nothing and the reference did better."""
    made = []
    for call in tries:
        if call.outcome is _OK:
            if not found_nothing(call):
                return None
            made.append(call)
    if step.tool in reference.fruitful:
        return made[0]
    known = expected_calls(step, reference.steps)
    fitting = any(wrong_argument(one, call) is None for call in made for one in known)
    return None if fitting else made[0]


def _tried_rightly(
    step: Step, made: Sequence[Event], required: Sequence[Step], hints: Sequence[Step]
) -> bool | None:
    """For a step that was not done; None if it was not tried, or nothing says what would be right."""
    known = expected_calls(step, hints)
    tries = [call for call in made if wrong_argument(step, call) is None or is_stray(call, required)]
    ran = [call for call in tries if call.outcome is not Outcome.REFUSED]
    if not tries or (ran and not known[0].arguments):
        return None
    return any(wrong_argument(one, call) is None for call in ran for one in known)


def _recovered(fault: Event, made: Sequence[Event], required: Sequence[Step]) -> bool:
    """Whether the call was made again and got through, or its required step was done another way."""
    later = [call for call in made if call.seq > fault.seq]
    if any(same_value(call.effective_arguments, fault.effective_arguments) for call in later):
        return True
    steps = [step for step in required if step.tool == fault.tool and wrong_argument(step, fault) is None]
    return any(call.outcome is _OK and wrong_argument(step, call) is None for call in later for step in steps)
