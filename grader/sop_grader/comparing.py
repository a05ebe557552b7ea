"""Compares two runs on the tasks that both planned, paired by content, and gates on a margin."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from sop_grader.grading import Graded
from sop_grader.metrics import paired
from sop_grader.metrics.intervals import Interval
from sop_grader.metrics.outcomes import Place, SopOutcomes, TaskOutcome
from sop_grader.metrics.setup_diff import differences
from sop_grader.models import Gate, Metric, Verdict
from sop_grader.reports.formatting import count, point_span, shortfall
from sop_mcp.errors import SopError
from sop_mcp.records import Record

__all__ = ["Comparison", "compare"]

_SIGNIFICANT = 0.05


class Side(Record):
    run: str
    label: str
    active_at: float
    partial: bool
    lost: int


class Flip(Record):
    """A task that did better or worse. The episodes, where known, show the change."""

    sop: str
    task_id: str | None
    hash: str
    base_tsr: float
    new_tsr: float
    base_episode: str | None
    new_episode: str | None


class Movement(Record):
    """How one rate moved, over the tasks for which both runs have it."""

    tasks: int
    base: float
    new: float
    difference: float
    interval: Interval
    p_value: float
    worse: bool
    """Whether it got worse beyond noise."""


class ChangedTask(Record):
    """A task of both runs whose content differs between them."""

    sop: str
    task_id: str | None


class Change(Record):
    """Over the tasks on which both runs have an attempt that has ended; None when there are none."""

    tasks: int
    broke: int
    fixed: int
    base_tsr: float | None = None
    new_tsr: float | None = None
    difference: float | None = None
    interval: Interval | None = None
    test: str | None = None
    """Either "mcnemar_mid_p" or "sign_flip"."""
    p_value: float | None = None
    p_holm: float | None = None
    """Corrected for the number of SOPs; for one SOP's row only."""
    compliant_tsr: Movement | None = None
    harm_rate: Movement | None = None

    @property
    def dropped(self) -> bool:
        """Whether one SOP's drop is significant after correction."""
        return (self.difference or 0) < 0 and self.p_holm is not None and self.p_holm < _SIGNIFICANT


class Comparison(Record):
    """Its field names are the keys of `compare --format json`."""

    base: Side
    new: Side
    partial: bool
    """Whether a task that both runs planned has an attempt that is open or was not made."""
    only_base: int
    """How many tasks the new run did not plan."""
    only_new: int
    overall: Change
    bounds: Interval
    """The interval, widened to take in the worst and the best that such attempts could bring."""
    sops: dict[str, Change]
    broke: list[Flip]
    fixed: list[Flip]
    differences: list[str]
    """What else differs between the runs."""
    notes: list[str]
    gate: Gate | None = None
    tasks_to_settle: int | None = None
    changed: tuple[ChangedTask, ...] = ()
    """These are left out of every figure."""
    metric: Metric = Metric.TSR
    """What `bounds` and the gate are of."""


@dataclass(frozen=True)
class _Pairing:
    """One SOP in both runs."""

    base: SopOutcomes
    new: SopOutcomes

    @property
    def planned(self) -> list[tuple[Place, TaskOutcome, TaskOutcome]]:
        base, new = self.base.tasks, self.new.tasks
        return [(place, base[place], new[place]) for place in sorted(base.keys() & new.keys())]

    @property
    def trials(self) -> tuple[int, int]:
        return self.base.setup.options.trials, self.new.setup.options.trials

    @property
    def rates(self) -> list[tuple[float, float]]:
        attempted = [(base, new) for _, base, new in self.planned if base.attempted and new.attempted]
        return [(base.correct / base.attempted, new.correct / new.attempted) for base, new in attempted]

    def extremes(self) -> tuple[Counter[float], Counter[float]]:
        """The differences if every unfinished attempt went against the new run, and if all went its way."""
        (before, now), planned = self.trials, self.planned
        worst = Counter(new.correct / now - base.at_best(before) / before for _, base, new in planned)
        best = Counter(new.at_best(now) / now - base.correct / before for _, base, new in planned)
        return worst, best

    def flips(self) -> Iterator[Flip]:
        for (digest, _), base, new in self.planned:
            if (
                base.attempted
                and new.attempted
                and base.correct * new.attempted != new.correct * base.attempted
            ):
                before, now = base.correct / base.attempted, new.correct / new.attempted
                yield Flip(
                    sop=self.new.setup.sop,
                    task_id=base.task_id if new.task_id is None else new.task_id,
                    hash=digest,
                    base_tsr=before,
                    new_tsr=now,
                    base_episode=base.right_episode if now < before else base.wrong_episode,
                    new_episode=new.wrong_episode if now < before else new.right_episode,
                )


def _change(pairings: Sequence[_Pairing]) -> Change:
    samples = [rates for pairing in pairings if (rates := pairing.rates)]
    if not samples:
        return Change(tasks=0, broke=0, fixed=0)
    strata = [Counter(new - base for base, new in rates) for rates in samples]
    broke = sum(n for one in strata for difference, n in one.items() if difference < 0)
    fixed = sum(n for one in strata for difference, n in one.items() if difference > 0)
    # McNemar's test weighs all tasks alike, as the macro average does only if the SOPs are of one size.
    counts_suffice = all(p.trials == (1, 1) for p in pairings) and len(set(map(len, samples))) == 1
    return Change(
        tasks=sum(map(len, samples)),
        broke=broke,
        fixed=fixed,
        base_tsr=fmean(fmean(base for base, _ in rates) for rates in samples),
        new_tsr=fmean(fmean(new for _, new in rates) for rates in samples),
        difference=paired.mean_difference(strata),
        interval=paired.difference_interval(strata),
        test="mcnemar_mid_p" if counts_suffice else "sign_flip",
        p_value=paired.mcnemar(fixed, broke) if counts_suffice else paired.sign_flip(strata),
    )


def judge(
    worst: Sequence[paired.Differences], best: Sequence[paired.Differences], margin: float
) -> tuple[Verdict, Interval]:
    """Pass if even the worst case's interval is above minus the margin; fail if even the best's is below."""
    intervals = paired.difference_interval(worst), paired.difference_interval(best)
    low, high = min(low for low, _ in intervals), max(high for _, high in intervals)
    verdict = Verdict.PASS if low > -margin else Verdict.FAIL if high < -margin else Verdict.INCONCLUSIVE
    return verdict, (low, high)


def _gate(comparison: Comparison, verdict: Verdict, margin: float, shared_only: bool) -> Gate:
    """`verdict` is that of the shared tasks."""
    drop, needed = f"{margin * 100:g} points", comparison.tasks_to_settle
    reason = f"The change in TSR lies within {point_span(comparison.bounds)} points"
    reason += ", however the unfinished attempts end" if comparison.partial else ""
    if verdict is Verdict.PASS and comparison.only_base and not shared_only:
        reason = (
            f"The new run did not plan {count(comparison.only_base, 'task')} of the base run, so a drop "
            "there cannot be seen. Run the same SOPs and tasks, record the base again, or add "
            "--shared-only to judge by the others, on which the gate passes."
        )
        return Gate(verdict=Verdict.INCONCLUSIVE, threshold=margin, reason=reason)
    if verdict is Verdict.PASS:
        reason += f", so any drop is smaller than the margin of {drop}."
        if len(comparison.sops) > 1 and (worse := [sop for sop, c in comparison.sops.items() if c.dropped]):
            reason += f" That is the mean over SOPs: {', '.join(worse)} did get worse, beyond noise."
    elif verdict is Verdict.FAIL:
        reason += f": a regression beyond the margin of {drop}."
    elif comparison.partial:
        reason += f", so a drop of {drop} is neither shown nor ruled out. Finish the runs, and compare again."
    else:
        more = (
            f"About {needed:,} tasks would settle it"
            if needed
            else "No number of tasks is likely to settle it"
        )
        reason += f", so a drop of {drop} is neither shown nor ruled out. {more}, if they went as these did."
    for side, left_out in (("base", comparison.only_base), ("new", comparison.only_new)):
        if left_out:
            reason += f" This says nothing of {count(left_out, 'task')} that only the {side} run planned."
    return Gate(verdict=verdict, threshold=margin, reason=reason)


def compare(
    base: Graded, new: Graded, margin: float | None = None, *, shared_only: bool = False
) -> Comparison:
    """How `new` differs from `base`. Raises SopError if they have no task in common.

    Tasks that only `base` planned keep the gate from passing, unless `shared_only`.
    """
    shared = sorted(base.outcomes.keys() & new.outcomes.keys())
    pairings = {sop: p for sop in shared if (p := _Pairing(base.outcomes[sop], new.outcomes[sop])).planned}
    if not pairings:
        why = "Use the same --seed, --cases and --max-tasks for both." if shared else "They share no SOP."
        raise SopError(f"The runs {base.grade.run!r} and {new.grade.run!r} have no task in common. {why}")
    changes = {sop: _change([pairing]) for sop, pairing in pairings.items()}
    tested = {sop: change.p_value for sop, change in changes.items() if change.p_value is not None}
    for sop, corrected in zip(tested, paired.holm(list(tested.values())), strict=True):
        changes[sop] = changes[sop].model_copy(update={"p_holm": corrected})
    worst, best = zip(*(pairing.extremes() for pairing in pairings.values()), strict=True)
    partial = worst != best
    verdict, bounds = judge(worst, best, margin or 0.0)
    unsettled = verdict is Verdict.INCONCLUSIVE and not partial
    only_base, only_new = (
        sum(len(one.tasks) for one in side.outcomes.values()) - sum(map(Counter.total, worst))
        for side in (base, new)
    )
    flips = [flip for pairing in pairings.values() for flip in pairing.flips()]
    flips.sort(key=lambda flip: (flip.sop, len(flip.task_id or ""), flip.task_id or ""))
    comparison = Comparison(
        base=_side(base),
        new=_side(new),
        partial=partial,
        only_base=only_base,
        only_new=only_new,
        overall=_change(list(pairings.values())),
        bounds=bounds,
        sops=changes,
        broke=[flip for flip in flips if flip.new_tsr < flip.base_tsr],
        fixed=[flip for flip in flips if flip.new_tsr > flip.base_tsr],
        differences=list(differences(base.outcomes, new.outcomes)),
        notes=[*_notes("Base", base), *_notes("New", new)],
        tasks_to_settle=paired.tasks_to_settle(worst, margin) if unsettled and margin is not None else None,
    )
    if margin is None:
        return comparison
    return comparison.model_copy(update={"gate": _gate(comparison, verdict, margin, shared_only)})


def _side(graded: Graded) -> Side:
    return Side(**graded.grade.model_dump(include=set(Side.model_fields)))


def _notes(side: str, graded: Graded) -> Iterator[str]:
    grade = graded.grade
    for note in (shortfall(grade, grade.macro.tsr_bounds), *grade.notes):
        if note:
            yield f"{side}: {note}"
