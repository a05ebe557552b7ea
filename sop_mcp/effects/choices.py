"""Where a task may be done in one of several ways, finds the ways that an episode took."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from sop_mcp.changes import ExpectedChange
from sop_mcp.effects.matching import Matcher

_Result = TypeVar("_Result")
_PASSES = 3


def best_result(
    expected: Sequence[ExpectedChange],
    matcher: Matcher,
    compare: Callable[[Sequence[ExpectedChange]], _Result],
    faults: Callable[[_Result], int],
) -> _Result:
    """What `compare` gives for the one way of each choice that leaves the fewest faults."""
    choices: dict[int, dict[int, list[ExpectedChange]]] = defaultdict(lambda: defaultdict(list))
    for change in expected:
        if change.way:
            choices[change.way[0]][change.way[1]].append(change)
    if not choices:
        return compare(expected)
    likeliest = {choice: _likeliest(ways, matcher) for choice, ways in choices.items()}

    def taking(ways: dict[int, int]) -> _Result:
        return compare([one for one in expected if one.way is None or ways[one.way[0]] == one.way[1]])

    taken = {choice: ways[0] for choice, ways in likeliest.items()}
    best = taking(taken)
    # Two choices may claim one change. A move that gains nothing may free another choice to gain.
    for choice, ways in [one for one in likeliest.items() if len(one[1]) > 1] * _PASSES:
        for way in [way for way in ways if way != taken[choice]]:
            if not faults(best):
                return best
            if faults(result := taking(taken | {choice: way})) <= faults(best):
                taken[choice], best = way, result
    return best


def _likeliest(ways: dict[int, list[ExpectedChange]], matcher: Matcher) -> list[int]:
    """The ways that were taken whole; failing any, the one that came nearest."""

    def made(change: ExpectedChange) -> bool:
        wanted = matcher.wanted(change, {})
        return any(matcher.fits(wanted, place) for place in matcher.candidates(wanted))

    def begun(changes: list[ExpectedChange]) -> int:
        return sum(made(change) + made(matcher.unworded(change)) for change in changes)

    whole = [
        way
        for way, changes in ways.items()
        if any(map(made, changes)) and all(change.optional or made(change) for change in changes)
    ]
    return whole or [max(ways, key=lambda way: (begun(ways[way]), all(one.optional for one in ways[way])))]
