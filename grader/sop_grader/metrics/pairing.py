"""Finds the same task in two runs of one SOP: by its own id where it has one, and by its content."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sop_grader.key.places import Place
from sop_grader.metrics.models import Metric
from sop_grader.metrics.outcomes import SopOutcomes, TaskOutcome

_Mark = Callable[[Place, TaskOutcome], Hashable]


class Pair(NamedTuple):
    hash: str
    base: TaskOutcome
    new: TaskOutcome

    @property
    def task_id(self) -> str | None:
        return self.base.task_id if self.new.task_id is None else self.new.task_id


@dataclass
class Pairing:
    """One SOP in both runs."""

    base: SopOutcomes
    new: SopOutcomes
    same: list[Pair] = field(default_factory=list)
    changed: list[Pair] = field(default_factory=list)
    """One task, which an agent would not find the same in both runs, or whose answer was edited."""
    displaced: list[TaskOutcome] = field(default_factory=list)
    """Tasks of the base that the new run's sample had no room for, as cases were added to the bundle."""
    key_edited: bool = False
    """Whether some task's answer or rules were edited."""
    same_answers: bool | None = True
    """Of the tasks in `same`. A baseline may show only that some differ (False), or nothing (None)."""
    text_edits: list[str] = field(default_factory=list)
    """How the SOP's text differs, for people."""

    def at_worst(self, pair: Pair, metric: Metric) -> float:
        """A task's new rate minus its old one, if every unknown attempt went against the new run."""
        before, now = self.trials
        return pair.new.at_worst(metric) / now - pair.base.at_best(before, metric) / before

    def at_best(self, pair: Pair, metric: Metric) -> float:
        before, now = self.trials
        return pair.new.at_best(now, metric) / now - pair.base.at_worst(metric) / before

    @property
    def trials(self) -> tuple[int, int]:
        return self.base.setup.options.trials, self.new.setup.options.trials

    @property
    def unpaired(self) -> int:
        return len(self.base.tasks) + len(self.new.tasks) - 2 * (len(self.same) + len(self.changed))

    @property
    def files_differ(self) -> bool:
        hashes = self.base.setup.files_hash, self.new.setup.files_hash
        return None not in hashes and hashes[0] != hashes[1]


def _whole(place: Place, _: TaskOutcome) -> Hashable:
    return place[0]


def _visible(_: Place, task: TaskOutcome) -> Hashable:
    return task.visible


def _own_id(_: Place, task: TaskOutcome) -> Hashable:
    return task.id_hash


def _with_id(content: _Mark) -> _Mark:
    return lambda place, task: task.id_hash and (seen := content(place, task)) and (task.id_hash, seen)


# A run of format 1 has only the whole hash, which is the visible one for as long as no column is hidden.
_SAME = (
    (_with_id(_whole), _with_id(_whole)),
    (_with_id(_visible), _with_id(_visible)),
    (_whole, _whole),
    (_visible, _visible),
    (_whole, _visible),
    (_visible, _whole),
)


def pair_tasks(base: SopOutcomes, new: SopOutcomes) -> Pairing:
    """Each task is paired at most once, by the strongest evidence. A row's number is none."""
    left, right = dict(sorted(base.tasks.items())), dict(sorted(new.tasks.items()))

    def take(of_base: _Mark, of_new: _Mark) -> list[Pair]:
        waiting: defaultdict[Hashable, deque[Place]] = defaultdict(deque)
        for place, task in right.items():
            waiting[of_new(place, task)].append(place)
        waiting.pop(None, None)
        pairs = []
        for place, task in list(left.items()):
            if places := waiting.get(of_base(place, task)):
                other = places.popleft()
                pairs.append(Pair(other[0], left.pop(place), right.pop(other)))
        return pairs

    same = [pair for marks in _SAME for pair in take(*marks)]
    changed = take(_own_id, _own_id)
    return Pairing(base, new, same, changed, _displaced(base, new, left.values()))


def _displaced(base: SopOutcomes, new: SopOutcomes, unpaired: Iterable[TaskOutcome]) -> list[TaskOutcome]:
    """A task that ranks after the whole new sample would not be in it, whether or not it is still there."""
    before, now = base.setup.chosen, new.setup.chosen
    last = max((task.rank for task in new.tasks.values() if task.rank), default=None)
    if last is None or any(before[name] != now[name] for name in ("seed", "max_tasks")):
        return []
    return [task for task in unpaired if task.rank is not None and task.rank > last]
