"""Finds the writes and the questions that no required step called for."""

from collections.abc import Collection, Sequence

from sop_grader.episode.step_matching import StepRule
from sop_mcp.records import Event, Outcome


def calls_beyond(
    calls: Sequence[Event], tools: Collection[str], steps: Sequence[StepRule], done_at: Sequence[int | None]
) -> list[Event]:
    """The successful calls to `tools` that are left when each has been given a step of its own.

    Earlier calls are served first, so of two equal calls the second is left. `done_at` is where each step
    was done, if that is known.
    """
    made = [call for call in calls if call.tool in tools and call.outcome is Outcome.OK]
    if not made:
        return []
    wanted = _distinct(tools, steps, done_at)
    taken: dict[int, Event] = {}

    def place(call: Event, tried: set[int]) -> bool:
        fitting = [
            at for at, step in enumerate(wanted) if step.tool == call.tool and not step.wrong_argument(call)
        ]
        for at in sorted(fitting, key=taken.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = call
                    return True
        return False

    left: list[Event] = []
    for call in made:
        again = any(call.tool == one.tool and call.arguments == one.arguments for one in left[-1:])
        if again or not place(call, set()):
            left.append(call)
    return left


def _distinct(
    tools: Collection[str], steps: Sequence[StepRule], done_at: Sequence[int | None]
) -> list[StepRule]:
    """A step that only adds `after` to another, and was not done by a later call, allows no second call."""
    own = [(step, done_at[at] if done_at else None) for at, step in enumerate(steps) if step.tool in tools]
    kept: list[tuple[StepRule, int | None]] = []
    for step, done in sorted(own, key=lambda pair: pair[0].after is not None):
        restated = step.after is not None and any(
            other[:2] == step[:2] and other.after != step.after and done in (None, other_done)
            for other, other_done in kept
        )
        if not restated:
            kept.append((step, done))
    return [step for step, _ in kept]
