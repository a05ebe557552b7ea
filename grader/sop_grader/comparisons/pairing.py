"""Finds the same task in two runs of one SOP: by its own id where it has one, and by its content."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sop_grader.grading import Graded
from sop_grader.key.places import Place
from sop_grader.metrics.models import Metric
from sop_grader.metrics.outcomes import SopOutcomes, TaskOutcome

Rate = Literal["tsr", "compliant_tsr", "harm_rate"]

# A run of format 1 has only the whole hash, which is the visible one for as long as no column is hidden.
_SAME = (
    (["id", "whole"], ["id", "whole"]),
    (["id", "visible"], ["id", "visible"]),
    (["whole"], ["whole"]),
    (["visible"], ["visible"]),
    (["whole"], ["visible"]),
    (["visible"], ["whole"]),
)
"""Which hashes of the base's task must equal which of the new one's, the strongest evidence first."""


class Pair(NamedTuple):
    sop: str
    hash: str
    base: TaskOutcome
    new: TaskOutcome
    trials: tuple[int, int]

    @property
    def task_id(self) -> str | None:
        return self.base.task_id if self.new.task_id is None else self.new.task_id

    def rates(self, rate: Rate) -> tuple[float, float] | None:
        """None unless both runs have the rate."""
        before, now = getattr(self.base, rate), getattr(self.new, rate)
        return None if before is None or now is None else (before, now)

    def rise(self, rate: Rate) -> float:
        before, now = self.rates(rate) or (0, 0)
        return now - before

    def at_worst(self, metric: Metric) -> float:
        """The new rate minus the old one, if every unknown attempt went against the new run."""
        before, now = self.trials
        return self.new.at_worst(metric) / now - self.base.at_best(before, metric) / before

    def at_best(self, metric: Metric) -> float:
        before, now = self.trials
        return self.new.at_best(now, metric) / now - self.base.at_worst(metric) / before

    def with_most_harm(self) -> "Pair":
        """As if every unknown attempt of the new run did harm."""
        trials = self.trials[1]
        return self._replace(new=replace(self.new, harmed=self.new.most_harm(trials), harm_judged=trials))


@dataclass
class Pairing:
    """One SOP in both runs."""

    base: SopOutcomes
    new: SopOutcomes
    same: list[Pair]
    changed: list[Pair]
    """One task, which an agent would not find the same in both runs, or whose answer was edited."""
    missing: list[TaskOutcome]
    """Tasks of the base that the new run lacks, but for those that added cases pushed out of its sample."""
    displaced: int
    key_edited: bool = False
    """Whether some task's answer or rules were edited."""
    same_answers: bool | None = True
    """Of the tasks in `same`. A baseline may show only that some differ (False), or nothing (None)."""
    text_edits: list[str] = field(default_factory=list)
    """How the SOP's text differs, for people."""

    @property
    def unpaired(self) -> int:
        return len(self.base.tasks) + len(self.new.tasks) - 2 * (len(self.same) + len(self.changed))

    @property
    def files_differ(self) -> bool:
        hashes = self.base.setup.files_hash, self.new.setup.files_hash
        return None not in hashes and hashes[0] != hashes[1]


def _hashes(place: Place, task: TaskOutcome, names: list[str]) -> tuple[str | None, ...]:
    hashes = {"id": task.id_hash, "whole": place[0], "visible": task.visible}
    return tuple(map(hashes.get, names))


def pair_tasks(base: SopOutcomes, new: SopOutcomes) -> Pairing:
    """Each task is paired at most once, by the strongest evidence. A row's number is none."""
    left, right = dict(sorted(base.tasks.items())), dict(sorted(new.tasks.items()))
    trials = base.setup.options.trials, new.setup.options.trials

    def take(of_base: list[str], of_new: list[str]) -> list[Pair]:
        waiting: defaultdict[object, deque[Place]] = defaultdict(deque)
        for place, task in right.items():
            if None not in (hashes := _hashes(place, task, of_new)):
                waiting[hashes].append(place)
        pairs = []
        for place, task in list(left.items()) if waiting else ():
            if places := waiting.get(_hashes(place, task, of_base)):
                other = places.popleft()
                pairs.append(Pair(new.setup.sop, other[0], left.pop(place), right.pop(other), trials))
        return pairs

    same = [pair for names in _SAME for pair in take(*names)]
    changed, missing = take(["id"], ["id"]), list(left.values())
    # A task that ranks after the whole new sample would not be in it, whether or not it is still there.
    last = max((task.rank for task in new.tasks.values() if task.rank), default=None)
    is_full = len(new.tasks) == new.setup.options.max_tasks
    alike = all(base.setup.chosen[name] == new.setup.chosen[name] for name in ("seed", "max_tasks"))
    if last and is_full and alike:
        missing = [task for task in missing if task.rank is None or task.rank <= last]
    return Pairing(base, new, same, changed, missing, len(left) - len(missing))


def pair_rules(sop: str, base: Graded, new: Graded) -> dict[str, str | None]:
    """By what the new run calls each of its rules, what the base does; None if the base lacks it.

    An edit may have renumbered the rules. Then only their words pair them, and a baseline holds none.
    """
    known, ids = base.rule_ids(sop), new.rule_ids(sop)
    was, now = base.outcomes[sop].setup, new.outcomes[sop].setup
    rewritten = was.rules_hash != now.rules_hash and was.procedure_hash != now.procedure_hash
    by_id = {rule_id: name for name, rule_id in known.items()}
    by_name = {rule: rule if rule in known else by_id.get(rule_id) for rule, rule_id in ids.items()}
    if set(by_name.values()) == known.keys() and not rewritten:
        return by_name
    before, after = _by_words(base, sop), _by_words(new, sop)
    return dict.fromkeys(ids) | {rule: before.get(says) for says, rule in after.items()}


def _by_words(graded: Graded, sop: str) -> dict[str, str]:
    """The names of the rules whose words are no other's."""
    rules = graded.grade.sops[sop].rules
    quoted = Counter(one.says for one in rules.values())
    return {one.says: name for name, one in rules.items() if one.says and quoted[one.says] == 1}
