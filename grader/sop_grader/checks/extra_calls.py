"""Finds the writes and the questions that no required step called for."""

from collections.abc import Collection, Sequence

from sop_grader.key.step_matching import StepRule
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
    free = _distinct(tools, steps, done_at)
    served: list[tuple[StepRule, Event]] = []
    left: list[Event] = []
    for call in made:
        again = bool(left) and (call.tool, call.arguments) == (left[-1].tool, left[-1].arguments)
        if again or not _serve(call, free, served):
            left.append(call)
    return left


def _meets(call: Event, step: StepRule) -> bool:
    return step.tool == call.tool and step.wrong_argument(call) is None


def _serve(call: Event, free: list[StepRule], served: list[tuple[StepRule, Event]]) -> bool:
    """Give the call a free step, or a taken one whose call can move on to another (an augmenting path)."""
    waiting: list[tuple[Event, tuple[int, ...]]] = [(call, ())]
    unseen = set(range(len(served)))
    while waiting and free:
        mover, path = waiting.pop()
        place = next((place for place, step in enumerate(free) if _meets(mover, step)), None)
        if place is not None:
            for at in path:
                served[at], call = (served[at][0], call), served[at][1]
            served.append((free.pop(place), call))
            return True
        reached = sorted(at for at in unseen if _meets(mover, served[at][0]))
        unseen.difference_update(reached)
        waiting += [(served[at][1], (*path, at)) for at in reached]
    return False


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
