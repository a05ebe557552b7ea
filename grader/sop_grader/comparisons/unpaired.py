"""Compares two runs of logs. They share no conversation, so each is a sample of its own."""

import math

from sop_grader.comparisons.gate import Limits
from sop_grader.comparisons.models import Change, Comparison, Movement, Side
from sop_grader.gates.one_run import NOTHING_JUDGED, check_metric, log_gate, log_rulings, undecided_share
from sop_grader.gates.verdicts import Ruling, within_margin, worst
from sop_grader.metrics import paired
from sop_grader.metrics.formatting import caveats, first_few, margin_words, percent, point_span, shortfall
from sop_grader.metrics.intervals import SIGNIFICANT, wilson
from sop_grader.metrics.models import LogGrade, Metric, RuleGrade, RunGrade, Verdict
from sop_mcp.errors import SopError


def compare_logs(base: RunGrade, new: RunGrade, limits: Limits) -> Comparison:
    if not (base.log and new.log) or base.sops.keys() != new.sops.keys():
        raise SopError(
            f"Logs are compared with logs of the same SOP, and {base.run!r} and {new.run!r} are not."
        )
    if limits.max_broken is not None:
        raise SopError("--max-broken counts tasks that two runs share, and logs share none. Use --margin.")
    check_metric(new, limits.metric, is_used=limits.metric is not Metric.TSR)
    ((sop, before),), (after,) = base.sops.items(), new.sops.values()
    sizes = base.attempted, new.attempted
    change = Change()
    if None not in (before.rules_kept, after.rules_kept):
        worse = _kept(base.log.harmed, new.log.harmed, sizes).worse
        change = Change(
            rules_kept=_kept(base.log.broken, new.log.broken, sizes),
            harm_rate=_moved(base.log.harmed, new.log.harmed, sizes).model_copy(update={"worse": worse}),
            kept_by_rule=_kept_by_rule(before.rules, after.rules, sizes),
        )
    # Rules are paired by name, and their hash leaves out the names.
    edited = base.log.rules_hash != new.log.rules_hash or list(before.rules) != list(after.rules)
    differences = ["The rules differ."] * edited
    comparison = Comparison(
        base=Side.of(base),
        new=Side.of(new),
        partial=base.partial or new.partial,
        only_base=base.attempted,
        only_new=new.attempted,
        overall=change,
        bounds=change.rules_kept.interval if change.rules_kept else (-1.0, 1.0),
        sops={sop: change},
        broke=[],
        fixed=[],
        differences=differences,
        notes=differences
        + [
            f"{side}: {note}"
            for side, grade, log in (("Base", base, base.log), ("New", new, new.log))
            for note in filter(None, (shortfall(grade), undecided_share(log), *caveats(grade)))
        ],
        metric=Metric.RULES_KEPT,
    )
    if limits.main is None:
        return comparison
    ruling = _ruling(comparison, base.log, new.log, limits)
    # A rule that is no longer judged, as when a tool is renamed, is never broken.
    was, now = ({name: r.applied - r.undecided for name, r in one.rules.items()} for one in (before, after))
    lost = [rule for rule, n in was.items() if not now.get(rule) and _moved(n, 0, sizes).worse]
    if lost and ruling.verdict is Verdict.PASS:
        ruling = Ruling(
            Verdict.INCONCLUSIVE, f"Only the base has conversations that judge {first_few(lost)}."
        )
    return comparison.model_copy(update={"gate": log_gate(ruling, new.log, limits.main)})


def _ruling(comparison: Comparison, base: LogGrade, new: LogGrade, limits: Limits) -> Ruling:
    change, margin = comparison.overall, limits.margin
    if not (change.rules_kept and change.harm_rate):
        return Ruling(Verdict.INCONCLUSIVE, f"In one of the runs: {NOTHING_JUDGED}")
    if comparison.differences:
        return Ruling(
            Verdict.INCONCLUSIVE, "The rules differ. Import the base's logs again, with today's rules."
        )
    rulings = list(log_rulings(new, None, limits.max_harm))
    if limits.max_harm is None and (change.harm_rate.worse or (new.harmed and not base.harmed)):
        rates = f"from {percent(change.harm_rate.base)} to {percent(change.harm_rate.new)}"
        rulings.append(
            Ruling(Verdict.FAIL, f"The harm rate rose {rates}, and --max-harm allows none of that.")
        )
    if margin is not None:
        drop, bounds = f"the margin of {margin_words(margin)}", comparison.bounds
        fell = [rule for rule, one in change.kept_by_rule.items() if one.worse and one.difference < -margin]
        if fell:
            reason = f"Beyond noise and {drop}, these rules fell: {first_few(fell)}."
            rulings.append(Ruling(Verdict.FAIL, reason))
        reason = f"The change in rules kept lies within {point_span(bounds)} points, against {drop}."
        rulings.insert(0, Ruling(within_margin(bounds, margin), reason))
        unread = sum(1 if log.open_ended else log.unread / log.conversations for log in (base, new))
        if bounds[0] - unread <= -margin:
            rulings.append(Ruling(Verdict.INCONCLUSIVE, "What could not be read may hide a drop."))
    return worst(rulings)


def _kept_by_rule(
    before: dict[str, RuleGrade], after: dict[str, RuleGrade], sizes: tuple[int, int]
) -> dict[str, Movement]:
    broken = [rule for rule in after if rule in before and (before[rule].broken or after[rule].broken)]
    moved = {rule: _kept(before[rule].broken, after[rule].broken, sizes) for rule in broken}
    for rule, p in paired.holm({rule: one.p_value for rule, one in moved.items()}).items():
        moved[rule] = moved[rule].model_copy(
            update={"p_value": p, "worse": moved[rule].worse and p < SIGNIFICANT}
        )
    return moved


def _kept(broken_before: int, broken_now: int, sizes: tuple[int, int]) -> Movement:
    return _moved(sizes[0] - broken_before, sizes[1] - broken_now, sizes)


def _moved(before: int, now: int, sizes: tuple[int, int]) -> Movement:
    """The interval is Newcombe's hybrid of two Wilson intervals (1998, method 10). A fall is worse."""
    base, new = before / sizes[0], now / sizes[1]
    (base_low, base_high), (low, high) = wilson(base, sizes[0]) or (0, 1), wilson(new, sizes[1]) or (0, 1)
    difference, p = new - base, paired.fisher(before, now, *sizes)
    below, above = math.hypot(new - low, base_high - base), math.hypot(high - new, base - base_low)
    return Movement(
        tasks=sizes[1],
        base=base,
        new=new,
        difference=difference,
        interval=(difference - below, difference + above),
        test="fisher",
        p_value=p,
        worse=difference < 0 and p < SIGNIFICANT,
    )
