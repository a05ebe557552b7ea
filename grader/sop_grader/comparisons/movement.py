"""How the rates moved between two runs, over their paired tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from sop_grader.comparisons.models import Change, Movement
from sop_grader.comparisons.pairing import Pairing, Rate
from sop_grader.metrics import paired
from sop_grader.metrics.intervals import SIGNIFICANT

SIGNIFICANT_HARM = SIGNIFICANT / 2
"""A gate tests harm twice, overall and by SOP, and the two share one level."""


def _is_worse(rate: str, difference: float, p: float) -> bool:
    if rate == "harm_rate":
        return difference > 0 and p < SIGNIFICANT_HARM
    return difference < 0 and p < SIGNIFICANT


def _movement(pairings: Sequence[Pairing], rate: Rate) -> Movement | None:
    """The mean over SOPs, or None if no task has the rate in both runs."""
    by_sop = ([rates for pair in pairing.same if (rates := pair.rates(rate))] for pairing in pairings)
    if not (samples := list(filter(None, by_sop))):
        return None
    strata = [Counter(new - base for base, new in rates) for rates in samples]
    # McNemar's test weighs all tasks alike, as the macro average does only if the SOPs are of one size.
    counts_suffice = all(p.same[0].trials == (1, 1) for p in pairings) and len(set(map(len, samples))) == 1
    difference, moves = paired.mean_difference(strata), sum(strata, Counter())
    p_value = paired.mcnemar(moves[1], moves[-1]) if counts_suffice else paired.sign_flip(strata)
    return Movement(
        tasks=moves.total(),
        base=fmean(fmean(base for base, _ in rates) for rates in samples),
        new=fmean(fmean(new for _, new in rates) for rates in samples),
        difference=difference,
        interval=paired.difference_interval(strata),
        test="mcnemar_mid_p" if counts_suffice else "sign_flip",
        p_value=p_value,
        worse=_is_worse(rate, difference, p_value),
    )


def change(pairings: Sequence[Pairing]) -> Change:
    """Of SOPs that each have a task in `same`."""
    tsr, harm = _movement(pairings, "tsr"), _movement(pairings, "harm_rate")
    if tsr is None:
        return Change(harm_rate=harm)
    rises = [pair.rise("tsr") for pairing in pairings for pair in pairing.same]
    known = all(pairing.base.knows_compliance and pairing.new.knows_compliance for pairing in pairings)
    return Change(
        broke=sum(rise < 0 for rise in rises),
        fixed=sum(rise > 0 for rise in rises),
        base_tsr=tsr.base,
        new_tsr=tsr.new,
        compliant_tsr=_movement(pairings, "compliant_tsr") if known else None,
        harm_rate=harm,
        **tsr.model_dump(exclude={"base", "new", "worse"}),
    )


def changes_by_sop(pairings: Mapping[str, Pairing]) -> dict[str, Change]:
    """These allow for the number of SOPs that were tested."""
    changes = {sop: change([p]) if p.same else Change() for sop, p in pairings.items() if p.same or p.changed}
    tested = {sop: one.p_value for sop, one in changes.items() if one.p_value is not None}
    for sop, p in paired.holm(tested).items():
        changes[sop] = changes[sop].model_copy(update={"p_holm": p})
    for rate in ("compliant_tsr", "harm_rate"):
        moved = {sop: found for sop, one in changes.items() if (found := getattr(one, rate))}
        for sop, p in paired.holm({sop: one.p_value for sop, one in moved.items()}).items():
            corrected = moved[sop].model_copy(update={"worse": _is_worse(rate, moved[sop].difference, p)})
            changes[sop] = changes[sop].model_copy(update={rate: corrected})
    return changes
