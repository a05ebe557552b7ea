"""Finds a largest matching, in which each of some things gets a place of its own."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

Options = Mapping[int, Sequence[int]]
Test = Callable[[int, int], bool]
"""Of a thing and a place."""


def largest_matching(options: Options, fits: Test, is_best: Test = lambda one, place: True) -> dict[int, int]:
    """By each thing that gets one, its place. No thing takes the place of an earlier one.

    `options` are the places that each may fit. Of the free ones that do, it gets the first that `is_best`.
    """
    owners: dict[int, int] = {}
    taken_up_to: dict[int, int] = defaultdict(int)
    dead_ends: set[int] = set()
    for one, places in options.items():
        while (first := taken_up_to[id(places)]) < len(places) and places[first] in owners:
            taken_up_to[id(places)] += 1
        free = (places[at] for at in range(first, len(places)) if places[at] not in owners)
        fitting = (place for place in free if fits(one, place))
        if (place := next(fitting, None)) is None:
            _make_room(one, options, fits, owners, dead_ends)
        else:
            owners[next((at for at in chain([place], fitting) if is_best(one, at)), place)] = one
    return {one: place for place, one in owners.items()}


def _make_room(start: int, options: Options, fits: Test, owners: dict[int, int], dead_ends: set[int]) -> None:
    """Give `start` a place by moving others on, if that can be done: an augmenting path, as in Kuhn's method.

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
                return
            waiting.append((owners[place], place))
    dead_ends.update(asked_by)
