"""Grows a largest matching, in which each of some things gets a place of its own."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence


def make_room(
    start: int,
    options: Sequence[Iterable[int]],
    fits: Callable[[int, int], bool],
    owners: dict[int, int],
    dead_ends: set[int],
) -> bool:
    """Give `start` a place by moving others on, if that can be done: an augmenting path, as in Kuhn's method.

    `options` are the places that each may fit, and `owners` says who has each place that is taken.
    `dead_ends` gathers the places from which no path leads, for the next search.
    """
    asked_by: dict[int, tuple[int, int | None]] = {}
    waiting: deque[tuple[int, int | None]] = deque([(start, None)])
    while waiting:
        one, held = waiting.popleft()
        for place in options[one]:
            if place in asked_by or place in dead_ends or not fits(one, place):
                continue
            asked_by[place] = one, held
            if place not in owners:
                step: int | None = place
                while step is not None:
                    owners[step], step = asked_by[step]
                return True
            waiting.append((owners[place], place))
    dead_ends.update(asked_by)
    return False
