"""Counts what an episode's calls show, and finds where each required step was done.

Late calls count for nothing. A call that met an injected fault counts only among the faults.
"""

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
        by_tool: dict[str, list[Event]] = {}
        first_success: dict[str, int] = {}
        faults = []
        counted = succeeded = 0
        for call in calls:
            outcome, tool = call.outcome, call.tool
            if outcome is _OK:
                succeeded += 1
                if tool not in first_success:
                    first_success[tool] = call.seq
            elif outcome is _FAULT:
                faults.append(call)
                continue
            elif outcome is _LATE:
                continue
            counted += 1
            if tool in by_tool:
                by_tool[tool].append(call)
            else:
                by_tool[tool] = [call]
        self.by_tool, self.first_success = by_tool, first_success
        self.calls, self.succeeded, self.faults = counted, succeeded, len(faults)
        self.recovered = self.repeats = self.arguments_checked = self.arguments_right = 0
        self.done_at: list[int | None] = []
        """For each required step, where it was done."""
        self.fruitless: Event | None = None
        """The first call that did a required step in name only: with wrong arguments, it found nothing."""
        self.loop: Event | None = None
        """The first repeat of a call that went on to make a loop."""
        self._find_steps(required, reference)
        if len(by_tool) < counted:
            self._count_repeats()
        for fault in faults:
            self.recovered += _recovered(fault, by_tool.get(fault.tool, ()), required)

    def _find_steps(self, required: Sequence[Step], reference: Solved) -> None:
        by_tool, first_success, hints = self.by_tool, self.first_success, reference.steps
        for step in required:
            tool, after = step.tool, step.after
            done = first_success.get(tool)
            if done is not None and (step.arguments or after is not None):
                done, earliest = None, -1 if after is None else first_success.get(after)
                for call in by_tool[tool]:
                    in_time = earliest is not None and call.seq > earliest
                    if in_time and call.outcome is _OK and wrong_argument(step, call) is None:
                        done = call.seq
                        break
            if done is None and step.others:
                calls = (call for other in step.others for call in by_tool.get(other.tool, ()))
                done = min(
                    (one.seq for one in calls if one.outcome is _OK and is_step(step, one)), default=None
                )
            self.done_at.append(done)
            right = True if done is not None else _tried_rightly(step, by_tool.get(tool, ()), required, hints)
            judged_by_name = done is not None and not (step.arguments or step.others)
            if judged_by_name and hints and (empty := _fruitless(step, by_tool[tool], reference)):
                right = False
                if self.fruitless is None or empty.seq < self.fruitless.seq:
                    self.fruitless = empty
            if right is not None:
                self.arguments_checked += 1
                self.arguments_right += right

    def _count_repeats(self) -> None:
        for made in self.by_tool.values():
            if len(made) == 1:
                continue
            groups: list[tuple[object, list[Event]]] = []
            for call in made:
                exchange = call.arguments, call.result, call.error
                for earlier, group in groups[-_LOOK_BACK:]:
                    if exchange == earlier:
                        if call.seq not in self.done_at:  # a required re-test is no repeat
                            group.append(call)
                            self.repeats += 1
                        break
                else:
                    groups.append((exchange, [call]))
            for _, group in groups:
                if len(group) >= LOOP_LENGTH and (self.loop is None or group[1].seq < self.loop.seq):
                    self.loop = group[1]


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
