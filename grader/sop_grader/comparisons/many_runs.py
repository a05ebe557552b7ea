"""Sets several graded runs side by side. Only runs that had the same tasks are ranked together."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sop_grader.checks.verdict import Mark
from sop_grader.comparisons.comparing import Limits, compare, same_tasks
from sop_grader.gates.verdicts import ROUNDING
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import agent_and_run, dollars, number
from sop_grader.metrics.intervals import ratio
from sop_grader.metrics.models import Rates, RunGrade, SopGrade, Verdict
from sop_mcp.records import Status

DEFAULT_MARGIN = 0.05

_PICK_TASKS = {"max_tasks", "cases", "seed", "trials"}
"""Options that matter only by the tasks that they pick."""


def _tokens(mark: Mark) -> int | None:
    if mark.input_tokens is None or mark.output_tokens is None:
        return None
    return mark.input_tokens + mark.output_tokens


def _calls(mark: Mark) -> int:
    return 0 if mark.status is Status.LOST else mark.calls


@dataclass(frozen=True)
class Unit:
    """A way to measure what an episode costs."""

    name: str
    of: Callable[[Mark], float | None]
    shown: Callable[[float], str]
    sign: str = ""


_UNITS = (
    Unit("US dollars", lambda mark: mark.cost_usd, dollars, "$"),
    Unit("tokens", _tokens, number),
    Unit("calls", _calls, lambda calls: number(calls, 1)),
)


@dataclass(frozen=True, eq=False)
class Entry:
    graded: Graded
    name: str
    """The agent's name, with the run's where that alone would not tell two runs apart."""

    @property
    def grade(self) -> RunGrade:
        return self.graded.grade

    @property
    def tsr(self) -> float:
        return self.grade.macro.tsr or 0

    def figures(self, sop: str | None) -> tuple[Rates, RunGrade | SopGrade]:
        """Its rates and its counts, in one SOP or in all."""
        return (self.grade.sops[sop], self.grade.sops[sop]) if sop else (self.grade.macro, self.grade)

    def cost(self, unit: Unit) -> float | None:
        """Of an attempt. Where most episodes have a figure, each other counts as the dearest of those."""
        marks = self.graded.marks
        known = [one for one in map(unit.of, marks) if one is not None]
        if (unknown := len(marks) - len(known)) >= len(known):
            return None
        return ratio(sum(known) + unknown * max(known), len(marks) - self.grade.lost)

    @property
    def fault(self) -> str | None:
        """Why it is never recommended, if so."""
        sops = self.grade.sops.values()
        if any(sop.harm_rate for sop in sops):
            return "did harm"
        strayed = any(mark.correct and mark.compliant is False for mark in self.graded.marks)
        strayed |= any(sop.compliant_tsr is not None and sop.compliant_tsr != sop.tsr for sop in sops)
        return "broke the procedure" if strayed else None


@dataclass(frozen=True)
class Choice:
    """Among finished runs on the same tasks."""

    best: Entry
    unit: Unit
    costs: dict[Entry, float]
    """Of those whose cost in that unit is known."""
    cheapest: Entry | None
    """Of those without a fault that tie with the best, or are shown to be within the margin of it."""


@dataclass(frozen=True)
class Curve:
    """One agent on one SOP at several sizes, smallest first."""

    sop: str
    agent: str
    points: list[SopGrade]


def _alike(one: Graded, other: Graded, sop: str | None) -> bool:
    """Whether two runs had the same tasks under the same conditions, in one SOP or in all."""
    if sop:
        one, other = (replace(graded, outcomes={sop: graded.outcomes[sop]}) for graded in (one, other))
    return _conditions(one) == _conditions(other) and same_tasks(one, other)


def _conditions(graded: Graded) -> object:
    setups = (one.setup for one in graded.outcomes.values())
    return {s.sop: (s.origin, s.procedure_hash, s.options.model_dump(exclude=_PICK_TASKS)) for s in setups}


def _groups(entries: Iterable[Entry], sop: str | None) -> list[list[Entry]]:
    """Runs that are alike. Each group has its finished runs first, best first."""
    groups: list[list[Entry]] = []
    for entry in entries:
        if group := next((group for group in groups if _alike(group[0].graded, entry.graded, sop)), None):
            group.append(entry)
        else:
            groups.append([entry])

    def rank(entry: Entry) -> tuple[bool, float]:
        rates, counts = entry.figures(sop)
        return counts.partial, -(rates.tsr or 0)

    return [sorted(group, key=rank) for group in groups]


class ManyRuns:
    def __init__(self, runs: Sequence[Graded], margin: float | None = None) -> None:
        labels = Counter(graded.grade.label for graded in runs)
        self.margin = DEFAULT_MARGIN if margin is None else margin
        self.entries = [
            Entry(g, label if label and labels[label] == 1 else agent_and_run(label, g.grade.run))
            for g in runs
            for label in [g.grade.label]
        ]
        self.groups = _groups(self.entries, None)
        self.by_sop = {
            sop: _groups((entry for entry in self.entries if sop in entry.graded.outcomes), sop)
            for sop in sorted({sop for graded in runs for sop in graded.outcomes})
        }

    def sets(self, group: Sequence[Entry]) -> list[int]:
        """The numbers of the `groups` that hold these runs. Runs of several may be alike in one SOP."""
        return [number for number, one in enumerate(self.groups, 1) if set(one) & set(group)]

    @cached_property
    def choices(self) -> list[Choice | None]:
        """For each group; None where it has fewer than two finished runs."""
        return [self._choice([e for e in group if not e.grade.partial]) for group in self.groups]

    def _choice(self, finished: list[Entry]) -> Choice | None:
        for unit in _UNITS:
            costs = {entry: cost for entry in finished if (cost := entry.cost(unit)) is not None}
            if len(costs) > 1:
                highest = [entry for entry in finished if entry.tsr >= finished[0].tsr - ROUNDING]
                best = min(highest, key=lambda entry: (bool(entry.fault), costs.get(entry, math.inf)))
                within = [entry for entry in costs if not entry.fault and self._within(best, entry)]
                return Choice(best, unit, costs, min(within, key=costs.__getitem__, default=None))
        return None

    def _within(self, best: Entry, other: Entry) -> bool:
        """On few tasks nothing can be shown, so a tie is enough unless the gate fails."""
        gate = compare(best.graded, other.graded, Limits(self.margin)).gate
        verdict = gate and gate.verdict
        tied = best.tsr > 0 and (other is best or other.grade.macro.tsr_bounds[0] >= best.tsr - ROUNDING)
        return verdict is Verdict.PASS or (tied and verdict is not Verdict.FAIL)

    @cached_property
    def curves(self) -> list[Curve]:
        """Runs make one curve if they differ in nothing but their size and the tasks that they drew."""
        series: dict[tuple[str, str, str], list[SopGrade]] = {}
        for entry in self.entries:
            for sop, grade in entry.grade.sops.items():
                setup = entry.graded.outcomes[sop].setup
                others = setup.options.model_dump_json(exclude=_PICK_TASKS | {"size"})
                if grade.size and grade.attempted:
                    series.setdefault((sop, setup.label, others), []).append(grade)
        return [
            Curve(sop, agent or "unnamed agent", sorted(grades, key=lambda grade: grade.size or 0))
            for (sop, agent, _), grades in sorted(series.items())
            if len({grade.size for grade in grades}) > 1
        ]
