"""Compares two runs on the tasks that both planned, paired by content, and gates on a margin."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sop_grader import paired
from sop_grader.grades import Gate, Verdict
from sop_grader.grading import Graded
from sop_grader.outcomes import Place, Setup, SopOutcomes, TaskOutcome
from sop_grader.stats import Interval
from sop_grader.wording import count, point_span, shortfall
from sop_mcp.errors import SopError
from sop_mcp.records import Record

__all__ = ["Comparison", "compare"]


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


class Change(Record):
    """Over the tasks that both runs attempted; the figures are None when there are none."""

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


class Comparison(Record):
    """Its field names are the keys of `compare --format json`."""

    base: Side
    new: Side
    partial: bool
    """Whether a task that both runs planned has an attempt that is open or was not made."""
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


def _gate(
    verdict: Verdict, bounds: Interval, margin: float, partial: bool, needed: int | None, left_out: int
) -> Gate:
    drop = f"{margin * 100:g} points"
    reason = f"The change in TSR lies within {point_span(bounds)} points"
    reason += ", however the unfinished attempts end" if partial else ""
    if verdict is Verdict.PASS:
        reason += f", so any drop is smaller than the margin of {drop}."
    elif verdict is Verdict.FAIL:
        reason += f": a regression beyond the margin of {drop}."
    elif partial:
        reason += f", so a drop of {drop} is neither shown nor ruled out. Finish the runs, and compare again."
    else:
        more = (
            f"About {needed:,} tasks would settle it"
            if needed
            else "No number of tasks is likely to settle it"
        )
        reason += f", so a drop of {drop} is neither shown nor ruled out. {more}, if they went as these did."
    if left_out:
        reason += f" This says nothing of {count(left_out, 'task')} that only the base run planned."
    return Gate(verdict=verdict, threshold=margin, reason=reason)


def compare(base: Graded, new: Graded, margin: float | None = None) -> Comparison:
    """How `new` differs from `base`. Raises SopError if they have no task in common."""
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
    needed = gate = None
    if margin is not None:
        if verdict is Verdict.INCONCLUSIVE and not partial:
            needed = paired.tasks_to_settle(worst, margin)
        left_out = sum(len(one.tasks) for one in base.outcomes.values()) - sum(map(Counter.total, worst))
        gate = _gate(verdict, bounds, margin, partial, needed, left_out)
    flips = [flip for pairing in pairings.values() for flip in pairing.flips()]
    flips.sort(key=lambda flip: (flip.sop, len(flip.task_id or ""), flip.task_id or ""))
    return Comparison(
        base=_side(base),
        new=_side(new),
        partial=partial,
        overall=_change(list(pairings.values())),
        bounds=bounds,
        sops=changes,
        broke=[flip for flip in flips if flip.new_tsr < flip.base_tsr],
        fixed=[flip for flip in flips if flip.new_tsr > flip.base_tsr],
        differences=list(_differences(base.outcomes, new.outcomes)),
        notes=[*_notes("Base", base), *_notes("New", new)],
        gate=gate,
        tasks_to_settle=needed,
    )


def _side(graded: Graded) -> Side:
    return Side(**graded.grade.model_dump(include=set(Side.model_fields)))


def _notes(side: str, graded: Graded) -> Iterator[str]:
    grade = graded.grade
    for note in (shortfall(grade, grade.macro.tsr_bounds), *grade.notes):
        if note:
            yield f"{side}: {note}"


def _facts(setup: Setup) -> dict[str, Any]:
    options = {f"--{name.replace('_', '-')}": value for name, value in setup.options.model_dump().items()}
    return {"Agent": setup.label, "sop-mcp version": setup.version, "Origin": setup.origin.value, **options}


def _differences(base: Mapping[str, SopOutcomes], new: Mapping[str, SopOutcomes]) -> Iterator[str]:
    for side, only in (("base", base.keys() - new.keys()), ("new", new.keys() - base.keys())):
        if only:
            yield f"Only in the {side} run, and not compared: {', '.join(sorted(only))}"
    shared = sorted(base.keys() & new.keys())
    found: dict[str, list[str]] = {}
    for sop in shared:
        before, now = base[sop], new[sop]
        facts = _facts(before.setup), _facts(now.setup)
        lines = [
            f"{name}: {_shown(value)} -> {_shown(facts[1][name])}"
            for name, value in facts[0].items()
            if value != facts[1][name]
        ]
        if before.setup.procedure_hash != now.setup.procedure_hash:
            lines.append("The SOP's text, tools or decision fields differ")
        if unpaired := len(before.tasks.keys() ^ now.tasks.keys()):
            lines.append(f"Planned in one run only, and not compared: {count(unpaired, 'task')}")
        elif (
            before.setup.procedure_hash == now.setup.procedure_hash
            and before.setup.key_hash != now.setup.key_hash
        ):
            lines.append("The labels differ")
        for line in lines:
            found.setdefault(line, []).append(sop)
    for line, sops in found.items():
        yield line if len(sops) == len(shared) else f"{line} ({', '.join(sops)})"


def _shown(value: object) -> object:
    return "unset" if value is None or value == "" else value
