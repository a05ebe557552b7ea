"""Finds the groups of tasks that fell, which the mean over all tasks would hide."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sop_grader.comparisons.pairing import Pair, Pairing, pair_rules
from sop_grader.gates.verdicts import ROUNDING
from sop_grader.grading import Graded
from sop_grader.metrics import paired
from sop_grader.metrics.intervals import SIGNIFICANT
from sop_grader.metrics.models import Metric
from sop_grader.metrics.outcomes import TaskOutcome

FEWEST_FLIPS = 5
"""With fewer, no p value is under 0.05. Such a group is no test, so it does not weigh on the others."""


class Group(NamedTuple):
    name: str
    pairs: Sequence[Pair]


class Fall(NamedTuple):
    group: Group
    difference: float
    p_holm: float


def groups(pairings: Mapping[str, Pairing], base: Graded, new: Graded, metric: Metric) -> Iterator[Group]:
    """Each SOP, and each of its tags and rules. The tags are those of the new run, if it can name them."""
    for sop, pairing in pairings.items():
        yield Group(f"the SOP {sop}", pairing.same)
        members: defaultdict[str, list[Pair]] = defaultdict(list)
        for pair in pairing.same:
            sides = [(new, pair.new), (base, pair.base)]
            sides.sort(key=lambda side: sop not in side[0].graders)
            for tag in next(filter(None, (graded.tags(sop, task) for graded, task in sides)), ()):
                members[f"the tag {tag}"].append(pair)
        yield from (Group(f"{name} of {sop}", pairs) for name, pairs in members.items())
        yield from _rules(sop, pairing.same, base, new, metric)


def _rules(sop: str, pairs: Sequence[Pair], base: Graded, new: Graded, metric: Metric) -> Iterator[Group]:
    """For each rule that was broken, the tasks to which it applied, scored by that rule alone.

    One that the base does not know is judged as a tag is, by the whole outcome of its tasks.
    """
    says = {name: one.says for name, one in new.grade.sops[sop].rules.items()}
    was_broken = {rule for pair in pairs for rule in _breaks(pair.base, metric)}
    is_broken = {rule for pair in pairs for rule in _breaks(pair.new, metric)}
    for rule, before in pair_rules(sop, base, new).items():
        if rule not in is_broken and before not in was_broken:
            continue
        applied = [pair for pair in pairs if rule in pair.new.applied or before in pair.base.applied]
        if before is not None:
            applied = [
                p._replace(base=_kept(p.base, before, metric), new=_kept(p.new, rule, metric))
                for p in applied
            ]
        name = rule if says else before or rule
        yield Group(f"the rule {name} of {sop}" + (f' ("{says[rule]}")' if says.get(rule) else ""), applied)


def _breaks(task: TaskOutcome, metric: Metric) -> tuple[str, ...]:
    return task.broken if metric is Metric.TSR else task.broken + task.lapsed


def _kept(task: TaskOutcome, rule: str, metric: Metric) -> TaskOutcome:
    """The outcome if the attempts that kept this rule were the right ones."""
    kept = task.ended - task.undecided - _breaks(task, metric).count(rule)
    return replace(task, correct=kept, compliant=kept)


def falls(tested: Sequence[Group], difference: Callable[[Pair], float], margin: float) -> list[Fall]:
    """Those that fell by more than the margin, and beyond noise after Holm's correction; the worst first."""
    means, p_values = {}, {}
    for at, group in enumerate(tested):
        moves = Counter(map(difference, group.pairs))
        if moves.total() - moves[0] >= FEWEST_FLIPS:
            whole = moves.keys() <= {-1, 0, 1}
            p_values[at] = paired.mcnemar(moves[1], moves[-1]) if whole else paired.sign_flip([moves])
            means[at] = paired.mean_difference([moves])
    p_values = paired.holm(p_values)
    fallen = [at for at, mean in means.items() if mean < -margin - ROUNDING and p_values[at] < SIGNIFICANT]
    return [Fall(tested[at], means[at], p_values[at]) for at in sorted(fallen, key=means.__getitem__)]
