"""Compares two runs on the tasks that both planned and that are unchanged, and gates on a margin."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sop_grader.comparisons.models import Change, ChangedTask, Comparison, Flip, Side
from sop_grader.grading import Graded
from sop_grader.metrics import paired
from sop_grader.metrics.formatting import count, percent, point_span, shortfall
from sop_grader.metrics.gates import DROPPED_ADVICE, chosen_metric, no_compliance
from sop_grader.metrics.intervals import Interval
from sop_grader.metrics.models import Gate, Metric, Verdict
from sop_grader.metrics.movement import SIGNIFICANT, Movement, compliance, harm, movement, success
from sop_grader.metrics.pairing import Pairing, pair_tasks
from sop_grader.metrics.replies import conflict
from sop_grader.metrics.setup_diff import differences
from sop_mcp.errors import SopError

__all__ = ["Change", "Comparison", "Flip", "Movement", "Side", "compare", "same_tasks"]

_SHAPE_REPLIES = {"seed", "noise", "original", "pictures"}
_CONDUCT = {"compliant_tsr": "compliant TSR fell", "harm_rate": "the harm rate rose"}


def compare(
    base: Graded,
    new: Graded,
    margin: float | None = None,
    *,
    shared_only: bool = False,
    metric: Metric | str = Metric.TSR,
) -> Comparison:
    """How `new` differs from `base`, with a gate on `metric` if there is a `margin`.

    Tasks that have changed, or that only `base` planned, keep the gate from passing, unless `shared_only`.
    Raises SopError if the runs have no task in common, or one lacks the metric.
    """
    metric = chosen_metric(metric)
    pairings = _pairings(base, new)
    if not any(pairing.same or pairing.changed for pairing in pairings.values()):
        raise _nothing_shared(base, new, pairings)
    compared = {sop: pairing for sop, pairing in pairings.items() if pairing.same}
    for side in (base, new) if metric is Metric.COMPLIANT_TSR else ():
        if lacking := [sop for sop in compared if not side.outcomes[sop].knows_compliance]:
            raise no_compliance(side.grade.run, lacking)
    extremes = [_extremes(pairing, metric) for pairing in compared.values()]
    worst, best = [one for one, _ in extremes], [one for _, one in extremes]
    verdict, bounds = judge(worst, best, margin or 0.0) if compared else (Verdict.INCONCLUSIVE, (-1.0, 1.0))
    unsettled = verdict is Verdict.INCONCLUSIVE and worst == best and bool(compared)
    both = sum(len(pairing.same) + len(pairing.changed) for pairing in pairings.values())
    only_base, only_new = (
        sum(len(one.tasks) for one in side.outcomes.values()) - both for side in (base, new)
    )
    flips = sorted((flip for pairing in compared.values() for flip in _flips(pairing)), key=_by_task)
    changed = (
        ChangedTask(sop=sop, task_id=pair.task_id) for sop, p in pairings.items() for pair in p.changed
    )
    comparison = Comparison(
        base=_side(base),
        new=_side(new),
        partial=any(
            (pair.base.ended, pair.new.ended) != p.trials for p in compared.values() for pair in p.same
        ),
        only_base=only_base,
        only_new=only_new,
        overall=_change(list(compared.values())),
        bounds=bounds,
        sops=_corrected({sop: _change([p]) for sop, p in pairings.items() if p.same or p.changed}),
        broke=[flip for flip in flips if flip.new_tsr < flip.base_tsr],
        fixed=[flip for flip in flips if flip.new_tsr > flip.base_tsr],
        differences=list(differences(base.outcomes, new.outcomes, pairings)),
        notes=[*_notes("Base", base), *_notes("New", new)],
        tasks_to_settle=paired.tasks_to_settle(worst, margin) if unsettled and margin is not None else None,
        changed=tuple(sorted(changed, key=_by_task)),
        displaced=sum(pairing.displaced for pairing in pairings.values()),
        metric=metric,
    )
    if margin is None:
        return comparison
    gate = _gate(comparison, verdict, margin, shared_only, doubtful=worst != best)
    return comparison.model_copy(update={"gate": gate})


def same_tasks(one: Graded, other: Graded) -> bool:
    """Whether two runs planned the same SOPs and tasks, none of which has changed."""
    pairings = _pairings(one, other).values()
    return one.outcomes.keys() == other.outcomes.keys() and not any(p.unpaired or p.changed for p in pairings)


def _pairings(base: Graded, new: Graded) -> dict[str, Pairing]:
    shared = sorted(base.outcomes.keys() & new.outcomes.keys())
    pairings = {sop: pair_tasks(base.outcomes[sop], new.outcomes[sop]) for sop in shared}
    for sop, pairing in pairings.items():
        options = [
            side.outcomes[sop].setup.options.model_dump(include=_SHAPE_REPLIES) for side in (base, new)
        ]
        if pairing.files_differ and options[0] == options[1]:
            pairs, pairing.same = pairing.same, []
            for pair in pairs:
                reached = conflict(base.replies(sop, pair.base), new.replies(sop, pair.new))
                (pairing.changed if reached else pairing.same).append(pair)
    return pairings


def _nothing_shared(base: Graded, new: Graded, pairings: Mapping[str, Pairing]) -> SopError:
    if not pairings:
        why = "They share no SOP."
    elif all(p.base.setup.options == p.new.setup.options for p in pairings.values()):
        why = "They have the same options, so the tasks themselves have changed. Record the base again."
    else:
        why = "Use the same --seed, --cases, --size and --max-tasks for both."
    return SopError(f"The runs {base.grade.run!r} and {new.grade.run!r} have no task in common. {why}")


def _by_task(task: Flip | ChangedTask) -> tuple[str, int, str]:
    return task.sop, len(task.task_id or ""), task.task_id or ""


def _extremes(pairing: Pairing, metric: Metric) -> tuple[Counter[float], Counter[float]]:
    """The differences if every unknown attempt went against the new run, and if all went its way."""
    (before, now), pairs = pairing.trials, pairing.same
    worst = Counter(
        new.at_worst(metric) / now - base.at_best(before, metric) / before for _, base, new in pairs
    )
    best = Counter(new.at_best(now, metric) / now - base.at_worst(metric) / before for _, base, new in pairs)
    return worst, best


def _flips(pairing: Pairing) -> Iterator[Flip]:
    for pair in pairing.same:
        digest, base, new = pair
        before, now = success(base), success(new)
        if before is not None and now is not None and before != now:
            yield Flip(
                sop=pairing.new.setup.sop,
                task_id=pair.task_id,
                hash=digest,
                base_tsr=before,
                new_tsr=now,
                base_episode=base.right_episode if now < before else base.wrong_episode,
                new_episode=new.wrong_episode if now < before else new.right_episode,
            )


def _change(pairings: Sequence[Pairing]) -> Change:
    tsr = movement(pairings, success)
    if tsr is None:
        return Change(tasks=0, broke=0, fixed=0, harm_rate=movement(pairings, harm))
    flips = [flip for pairing in pairings for flip in _flips(pairing)]
    known = all(pairing.base.knows_compliance and pairing.new.knows_compliance for pairing in pairings)
    return Change(
        broke=sum(flip.new_tsr < flip.base_tsr for flip in flips),
        fixed=sum(flip.new_tsr > flip.base_tsr for flip in flips),
        base_tsr=tsr.base,
        new_tsr=tsr.new,
        compliant_tsr=movement(pairings, compliance) if known else None,
        harm_rate=movement(pairings, harm),
        **tsr.model_dump(exclude={"base", "new", "worse"}),
    )


def _corrected(changes: dict[str, Change]) -> dict[str, Change]:
    """Allow for the number of SOPs that were tested."""
    tested = {sop: change.p_value for sop, change in changes.items() if change.p_value is not None}
    for sop, corrected in zip(tested, paired.holm(list(tested.values())), strict=True):
        changes[sop] = changes[sop].model_copy(update={"p_holm": corrected})
    for name in _CONDUCT:
        moved = {sop: one for sop, change in changes.items() if (one := getattr(change, name))}
        for sop, corrected in zip(moved, paired.holm([one.p_value for one in moved.values()]), strict=True):
            if corrected >= SIGNIFICANT:
                unproven = moved[sop].model_copy(update={"worse": False})
                changes[sop] = changes[sop].model_copy(update={name: unproven})
    return changes


def judge(
    worst: Sequence[paired.Differences], best: Sequence[paired.Differences], margin: float
) -> tuple[Verdict, Interval]:
    """Pass if even the worst case's interval is above minus the margin; fail if even the best's is below."""
    intervals = paired.difference_interval(worst), paired.difference_interval(best)
    low, high = min(low for low, _ in intervals), max(high for _, high in intervals)
    verdict = Verdict.PASS if low > -margin else Verdict.FAIL if high < -margin else Verdict.INCONCLUSIVE
    return verdict, (low, high)


def _gate(comparison: Comparison, verdict: Verdict, margin: float, shared_only: bool, doubtful: bool) -> Gate:
    """`verdict` is that of the tasks compared, and `doubtful` says whether some attempts are unknown."""
    metric, changed = comparison.metric, len(comparison.changed)
    unseen = []
    if lacking := comparison.only_base - comparison.displaced:
        unseen.append(f"The new run did not plan {count(lacking, 'task')} of the base run")
    if changed:
        unseen.append(f"The content of {count(changed, 'task')} has changed")
    if verdict is Verdict.PASS and unseen and not shared_only:
        verdict = Verdict.INCONCLUSIVE
        reason = (
            f"{'. '.join(unseen)}, so a drop there cannot be seen. Run the same SOPs and tasks, record the "
            "base again, or add --shared-only to judge by the others, on which the gate passes."
        )
    elif changed and not (comparison.overall.tasks or comparison.partial):
        reason = f"{'. '.join(unseen)}, and no other is left to compare. Record the base again."
    else:
        reason = _finding(comparison, verdict, margin, doubtful)
        for side, left_out in (("base", comparison.only_base), ("new", comparison.only_new)):
            if left_out:
                reason += f" This says nothing of {count(left_out, 'task')} that only the {side} run planned."
        if changed:
            reason += f" It leaves out {count(changed, 'task')} whose content has changed."
    if verdict is not Verdict.FAIL:
        reason += "".join(_worse_conduct(comparison))
    return Gate(verdict=verdict, threshold=margin, reason=reason, metric=metric)


def _finding(comparison: Comparison, verdict: Verdict, margin: float, doubtful: bool) -> str:
    drop, needed = f"{margin * 100:g} points", comparison.tasks_to_settle
    reason = f"The change in {comparison.metric.words} lies within {point_span(comparison.bounds)} points"
    if comparison.partial:
        reason += ", however the unfinished attempts end"
        advice = "Finish the runs, and compare again"
    elif doubtful:
        reason += ", with the attempts that an agent dropped as unknown"
        advice = DROPPED_ADVICE
    else:
        more = f"About {needed:,} tasks would" if needed else "No number of tasks is likely to"
        advice = f"{more} settle it, if they went as these did"
    if verdict is Verdict.FAIL:
        return f"{reason}: a regression beyond the margin of {drop}."
    if verdict is Verdict.INCONCLUSIVE:
        return f"{reason}, so a drop of {drop} is neither shown nor ruled out. {advice}."
    reason += f", so any drop is smaller than the margin of {drop}."
    if len(comparison.sops) > 1 and (worse := [sop for sop, c in comparison.sops.items() if c.dropped]):
        reason += f" That is the mean over SOPs: {', '.join(worse)} did get worse, beyond noise."
    return reason


def _worse_conduct(comparison: Comparison) -> Iterator[str]:
    for name, words in _CONDUCT.items():
        overall = getattr(comparison.overall, name)
        sops = [
            sop for sop, change in comparison.sops.items() if (one := getattr(change, name)) and one.worse
        ]
        if overall and overall.worse:
            yield f" But {words} from {percent(overall.base)} to {percent(overall.new)}, beyond noise."
        elif sops:
            yield f" But {words} in {', '.join(sops)}, beyond noise."


def _side(graded: Graded) -> Side:
    return Side(**graded.grade.model_dump(include=set(Side.model_fields)))


def _notes(side: str, graded: Graded) -> Iterator[str]:
    grade = graded.grade
    for note in (shortfall(grade, grade.macro.tsr_bounds), *grade.notes):
        if note:
            yield f"{side}: {note}"
