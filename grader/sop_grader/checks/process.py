"""Reviews how an episode went about its task. Nothing here looks at the decision or changes a score.

Late calls count for nothing. A call that met an injected fault counts only among the faults.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sop_grader.checks.extra_calls import calls_beyond
from sop_grader.key.step_matching import found_nothing, overlap, settled_calls, wrong_argument
from sop_mcp.decision import same_value
from sop_mcp.records import Episode, Event, Outcome, ProcessRules, Step

LOOP_LENGTH = 3
"""The same call with the same reply this many times is a loop."""
_LOOK_BACK = 200
_OK, _FAULT, _LATE, _UNCERTAIN = Outcome.OK, Outcome.FAULT, Outcome.LATE, Outcome.UNCERTAIN


@dataclass(slots=True)
class Review:
    """What an episode's calls show. Places are the `seq` of events."""

    calls: int = 0
    succeeded: int = 0
    distractor_calls: int = 0
    repeats: int = 0
    loop: Event | None = None
    """The first repeat of a call that went on to make a loop."""
    faults: int = 0
    recovered: int = 0
    done_at: list[int | None] = field(default_factory=list)
    """For each required step, where it was done."""
    arguments_checked: int = 0
    arguments_right: int = 0
    too_early: tuple[Event, str] | None = None
    """The first call that came before a tool that it must follow, and that tool."""
    forbidden: Sequence[Event] = ()
    unwanted_writes: Sequence[Event] = ()
    fruitless: Event | None = None
    """The first call that did a required step in name only: with wrong arguments, it found nothing."""

    @property
    def followed(self) -> bool:
        return not (self.too_early or self.forbidden or self.unwanted_writes or None in self.done_at)


def settled(episode: Episode) -> Episode:
    for call in episode.calls:
        if call.outcome is _UNCERTAIN:
            return episode.model_copy(update={"calls": settled_calls(episode.calls)})
    return episode


def review(
    calls: Sequence[Event],
    rules: ProcessRules | None,
    hints: Sequence[Step],
    distractors: Collection[str],
    fruitful: Collection[str] = (),
) -> Review:
    """`hints` are the reference's calls, which give the arguments where a rule names none.

    `fruitful` are the tools with which the reference found something. Neither changes compliance.
    """
    found = Review()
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
    found.calls, found.succeeded = counted, succeeded
    if distractors:
        found.distractor_calls = sum(len(made) for tool, made in by_tool.items() if tool in distractors)
    if rules is not None:
        _check_required(found, rules.required, hints, fruitful, by_tool, first_success)
        _check_limits(found, rules, by_tool, first_success)
        if rules.writes:
            found.unwanted_writes = calls_beyond(calls, rules.writes, rules.required, found.done_at)
    if len(by_tool) < counted:
        _count_repeats(found, by_tool)
    if faults:
        required = rules.required if rules else ()
        found.faults = len(faults)
        found.recovered = sum(_recovered(fault, by_tool.get(fault.tool, ()), required) for fault in faults)
    return found


def _check_required(
    found: Review,
    required: Sequence[Step],
    hints: Sequence[Step],
    fruitful: Collection[str],
    by_tool: dict[str, list[Event]],
    first_success: dict[str, int],
) -> None:
    for rule in required:
        tool, arguments, after = rule.tool, rule.arguments, rule.after
        done = first_success.get(tool)
        if done is not None and (arguments or after is not None):
            done, earliest = None, -1 if after is None else first_success.get(after)
            for call in by_tool[tool]:
                in_time = earliest is not None and call.seq > earliest
                if in_time and call.outcome is _OK and wrong_argument(rule, call) is None:
                    done = call.seq
                    break
        found.done_at.append(done)
        right = True if done is not None else _tried_rightly(rule, by_tool.get(tool, ()), required, hints)
        judged_by_name = done is not None and not arguments
        if judged_by_name and hints and (empty := _fruitless(rule, by_tool[tool], hints, fruitful)):
            right = False
            if found.fruitless is None or empty.seq < found.fruitless.seq:
                found.fruitless = empty
        if right is not None:
            found.arguments_checked += 1
            found.arguments_right += right


def _fruitless(
    rule: Step, tries: Sequence[Event], hints: Sequence[Step], fruitful: Collection[str]
) -> Event | None:
    """The first call of a step that names no argument, if all found nothing and the reference did better."""
    made = []
    for call in tries:
        if call.outcome is _OK:
            if not found_nothing(call):
                return None
            made.append(call)
    if rule.tool in fruitful:
        return made[0]
    known = expected_calls(rule, hints)
    fitting = any(wrong_argument(one, call) is None for call in made for one in known)
    return None if fitting else made[0]


def expected_calls(rule: Step, hints: Sequence[Step]) -> list[Step]:
    """The step with the arguments that the reference's calls add to it, else the step itself."""
    if not rule.arguments:
        return [hint for hint in hints if hint.tool == rule.tool] or [rule]
    named = rule.arguments
    return [
        Step(rule.tool, named | {n: v for n, v in hint.arguments.items() if n not in named}, rule.after)
        for hint in hints
        if overlap(rule, hint)
    ] or [rule]


def _tried_rightly(
    rule: Step, made: Sequence[Event], required: Sequence[Step], hints: Sequence[Step]
) -> bool | None:
    """For a step that was not done; None if it was not tried, or nothing says what would be right."""
    known = expected_calls(rule, hints)
    tries = [call for call in made if wrong_argument(rule, call) is None or is_stray(call, required)]
    ran = [call for call in tries if call.outcome is not Outcome.REFUSED]
    if not tries or (ran and not known[0].arguments):
        return None
    return any(wrong_argument(one, call) is None for call in ran for one in known)


def is_stray(call: Event, required: Sequence[Step]) -> bool:
    """Whether the call has the arguments of none of its tool's required steps."""
    return all(wrong_argument(rule, call) is not None for rule in required if rule.tool == call.tool)


def _check_limits(
    found: Review, rules: ProcessRules, by_tool: dict[str, list[Event]], first_success: dict[str, int]
) -> None:
    for first, second in rules.order:
        if second in by_tool:
            call, ready = by_tool[second][0], first_success.get(first)
            early = ready is None or call.seq < ready
            if early and (found.too_early is None or call.seq < found.too_early[0].seq):
                found.too_early = call, first
    barred = {}
    for rule in rules.forbidden:
        if rule.tool in by_tool:
            barred.update({c.seq: c for c in by_tool[rule.tool] if wrong_argument(rule, c) is None})
    if barred:
        found.forbidden = [barred[seq] for seq in sorted(barred)]


def _count_repeats(found: Review, by_tool: dict[str, list[Event]]) -> None:
    for made in by_tool.values():
        if len(made) == 1:
            continue
        groups: list[list[Event]] = []
        for call in made:
            for group in groups[-_LOOK_BACK:]:
                first = group[0]
                if call.arguments == first.arguments and (call.result, call.error) == (
                    first.result,
                    first.error,
                ):
                    if call.seq not in found.done_at:  # a required re-test is no repeat
                        group.append(call)
                        found.repeats += 1
                    break
            else:
                groups.append([call])
        for group in groups:
            if len(group) >= LOOP_LENGTH and (found.loop is None or group[1].seq < found.loop.seq):
                found.loop = group[1]


def _recovered(fault: Event, made: Sequence[Event], required: Sequence[Step]) -> bool:
    """Whether the call was made again and got through, or its required step was done another way."""
    later = [call for call in made if call.seq > fault.seq]
    if any(same_value(call.effective_arguments, fault.effective_arguments) for call in later):
        return True
    step_rules = [
        rule for rule in required if rule.tool == fault.tool and wrong_argument(rule, fault) is None
    ]
    return any(
        call.outcome is _OK and wrong_argument(rule, call) is None for call in later for rule in step_rules
    )
