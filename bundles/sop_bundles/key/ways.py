"""Lists the ways in which a task's actions may be done, where some of them leave a choice.

Actions on different rows are chosen apart, so the ways of twenty such choices add and do not multiply.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence

from sop_bundles.key.action import Action
from sop_mcp.errors import BundleError
from sop_mcp.records import Event

MAX_WAYS = 500

Way = tuple[int, int]
"""The number of a choice, and of one way to make it."""


def rounds(
    actions: Sequence[Action], play: Callable[[Sequence[Action]], Sequence[Event]]
) -> Iterator[tuple[list[Action], dict[int, Way | None]]]:
    """Lists of actions that leave no choice, which between them take every way.

    With each comes, by place, the way that an action is part of. One that an earlier list had is left out.
    """
    options = [action.options for action in actions]
    groups = _groups(options, play) if any(action.others for action in actions) else []
    ways = []
    for places in groups:
        if math.prod(len(options[place]) for place in places) > MAX_WAYS:
            raise BundleError(
                f"{actions[places[0]].where}: the actions on one row leave over {MAX_WAYS} ways. Offer fewer."
            )
        ways.append(list(itertools.product(*(options[place] for place in places))))
    for number in range(max(map(len, ways), default=1)):
        chosen = [own[0] for own in options]
        new: dict[int, Way | None] = dict.fromkeys(range(len(actions)) if number == 0 else ())
        for choice, (places, listed) in enumerate(zip(groups, ways, strict=True)):
            for place, action in zip(places, listed[number], strict=True) if number < len(listed) else ():
                chosen[place], new[place] = action, (choice, number)
        yield chosen, new


def _groups(
    options: Sequence[Sequence[Action]], play: Callable[[Sequence[Action]], Sequence[Event]]
) -> list[list[int]]:
    """The places of the actions that can touch the same rows, for each such group that has a choice."""
    groups = [[place] for place in range(len(options))]
    first_on: dict[Hashable, int] = {}
    for number in range(max(map(len, options))):
        for event in play([own[min(number, len(own) - 1)] for own in options]):
            for change in event.changes:
                first = first_on.setdefault((change.table, change.row), event.seq)
                group, joining = groups[first], groups[event.seq]
                for place in joining if joining is not group else ():
                    group.append(place)
                    groups[place] = group
    distinct = {id(group): group for group in groups}.values()
    return [sorted(group) for group in distinct if any(len(options[place]) > 1 for place in group)]
