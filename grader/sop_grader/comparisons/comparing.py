"""Compares two runs on the tasks that both planned and that are unchanged."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from sop_grader.checks.verdict import Mark, Result
from sop_grader.comparisons.edits import differences, mark_edits
from sop_grader.comparisons.gate import Judge, Limits
from sop_grader.comparisons.models import ChangedTask, Comparison, Flip, RuleChange, Side
from sop_grader.comparisons.movement import change, changes_by_sop
from sop_grader.comparisons.pairing import Pair, Pairing, pair_rules, pair_tasks
from sop_grader.comparisons.unpaired import compare_logs
from sop_grader.gates.one_run import check_metric
from sop_grader.gates.verdicts import no_compliance, within_margin
from sop_grader.grading import Graded
from sop_grader.metrics import paired
from sop_grader.metrics.formatting import shortfall
from sop_grader.metrics.models import Metric, Verdict
from sop_mcp.errors import SopError

__all__ = ["Comparison", "Limits", "compare", "same_tasks"]


def compare(base: Graded, new: Graded, limits: Limits) -> Comparison:
    """How `new` differs from `base`, with a gate if `limits` has one.

    Raises SopError if the runs have no task in common, or one lacks the metric.
    """
    if base.grade.log or new.grade.log:
        return compare_logs(base.grade, new.grade, limits)
    metric, margin = limits.metric, limits.margin
    check_metric(new.grade, metric, is_used=True)
    pairings = _pairings(base, new, metric)
    if not any(pairing.same or pairing.changed for pairing in pairings.values()):
        raise _nothing_shared(base, new, pairings)
    compared = {sop: pairing for sop, pairing in pairings.items() if pairing.same}
    for side in (base, new) if metric is Metric.COMPLIANT_TSR else ():
        if lacking := [sop for sop in compared if not side.outcomes[sop].knows_compliance]:
            raise no_compliance(side.grade.run, lacking)
    worst = [Counter(pair.at_worst(metric) for pair in p.same) for p in compared.values()]
    best = [Counter(pair.at_best(metric) for pair in p.same) for p in compared.values()]
    bounds = paired.widest_interval(worst, best) if compared else (-1.0, 1.0)
    needed = None
    all_known = bool(compared) and worst == best
    if all_known and margin is not None and within_margin(bounds, margin) is Verdict.INCONCLUSIVE:
        needed = paired.tasks_to_settle(worst, margin)
    pairs = _by_task(pair for pairing in compared.values() for pair in pairing.same)
    changed = _by_task(pair for pairing in pairings.values() for pair in pairing.changed)
    harmed = [pair for pair in pairs if pair.rise("harm_rate") > 0]
    no_worse = [pair for pair in pairs if pair.rise("tsr") >= 0 and pair.rise("harm_rate") <= 0]
    lapsed = [pair for pair in no_worse if pair.rise("compliant_tsr") < 0]
    comparison = Comparison(
        base=Side.of(base.grade),
        new=Side.of(new.grade),
        partial=any((pair.base.ended, pair.new.ended) != pair.trials for pair in pairs),
        only_base=sum(sop.tasks for sop in base.grade.sops.values()) - len(pairs) - len(changed),
        only_new=sum(sop.tasks for sop in new.grade.sops.values()) - len(pairs) - len(changed),
        overall=change(list(compared.values())),
        bounds=bounds,
        sops=changes_by_sop(pairings),
        broke=[_flip(pair) for pair in pairs if pair.rise("tsr") < 0],
        fixed=[_flip(pair) for pair in pairs if pair.rise("tsr") > 0],
        differences=list(differences(base, new, pairings)),
        notes=[*_notes("Base", base), *_notes("New", new)],
        tasks_to_settle=needed,
        changed=tuple(ChangedTask(sop=pair.sop, task_id=pair.task_id) for pair in changed),
        displaced=sum(pairing.displaced for pairing in pairings.values()),
        metric=metric,
        harmed=tuple(_shown_by(harmed, (mark for mark in new.marks if mark.harmed))),
        lapsed=tuple(_shown_by(lapsed, (m for m in new.marks if m.correct and m.result is not Result.RIGHT))),
        rules=_rule_changes(compared, base, new),
    )
    return comparison.model_copy(update={"gate": Judge(comparison, pairings, base, new, limits).gate()})


def same_tasks(one: Graded, other: Graded) -> bool:
    """Whether two runs planned the same SOPs and tasks, none of which has changed, nor has its answer."""
    pairings = _pairings(one, other, Metric.TSR).values()
    differ = any(p.unpaired or p.changed or not p.same_answers for p in pairings)
    return one.outcomes.keys() == other.outcomes.keys() and not differ


def _pairings(base: Graded, new: Graded, metric: Metric) -> dict[str, Pairing]:
    shared = sorted(base.outcomes.keys() & new.outcomes.keys())
    pairings = {sop: pair_tasks(base.outcomes[sop], new.outcomes[sop]) for sop in shared}
    for pairing in pairings.values():
        mark_edits(pairing, base, new, metric)
    return pairings


def _nothing_shared(base: Graded, new: Graded, pairings: Mapping[str, Pairing]) -> SopError:
    if not pairings:
        why = "They share no SOP."
    elif all(p.base.setup.chosen == p.new.setup.chosen for p in pairings.values()):
        why = "They have the same options, so the tasks themselves have changed. Record the base again."
    else:
        why = "Use the same --seed, --cases, --size and --max-tasks for both."
    return SopError(f"The runs {base.grade.run!r} and {new.grade.run!r} have no task in common. {why}")


def _by_task(pairs: Iterable[Pair]) -> list[Pair]:
    return sorted(pairs, key=lambda pair: (pair.sop, len(pair.task_id or ""), pair.task_id or ""))


def _flip(pair: Pair) -> Flip:
    """It names the rules that were broken, unless a scores-only export has only their hashes."""
    base, new = pair.base, pair.new
    if pair.rise("tsr") < 0:
        return Flip.of(pair, base.right_episode, new.wrong_episode, new.broken if new.wrong_episode else ())
    return Flip.of(pair, base.wrong_episode, new.right_episode, base.broken if base.wrong_episode else ())


def _shown_by(pairs: Iterable[Pair], marks: Iterable[Mark]) -> Iterator[Flip]:
    """`marks` are those of the new run that show what got worse."""
    showing = {(mark.sop, mark.task_id): mark for mark in marks}
    for pair in pairs:
        mark = showing.get((pair.sop, pair.new.task_id or ""))
        before = pair.base.right_episode or pair.base.wrong_episode
        yield Flip.of(pair, before, mark.id if mark else None, mark.broken_rules if mark else ())


def _rule_changes(pairings: Mapping[str, Pairing], base: Graded, new: Graded) -> tuple[RuleChange, ...]:
    """Of the rules that both runs have."""
    changes = []
    for sop in pairings.keys() & {*base.graders, *new.graders}:  # two baselines name no rule
        shared = {before: rule for rule, before in pair_rules(sop, base, new).items() if before}
        tallies = _tallies(pairings[sop].same, shared)
        for before, rule in shared.items():
            if rule in tallies:
                named, name = (new, rule) if sop in new.graders else (base, before)
                says = named.grade.sops[sop].rules[name].says
                changes.append(RuleChange(sop=sop, rule=name, base_rule=before, says=says, **tallies[rule]))
    return tuple(sorted(changes, key=lambda one: (-one.worse, -one.better, one.sop, one.rule)))


def _tallies(pairs: Iterable[Pair], new_names: Mapping[str, str]) -> Mapping[str, Counter[str]]:
    """By rule, the counts of a `RuleChange`. An attempt that gave up or is undecided did not keep one."""
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for was, now in ((pair.base, pair.new) for pair in pairs):
        if was.ended and now.ended and (was.broken or was.lapsed or now.broken or now.lapsed):
            before = Counter(new_names[rule] for rule in was.broken + was.lapsed if rule in new_names)
            after = Counter(now.broken + now.lapsed)
            for rule in before | after:
                rise = after[rule] / now.ended - before[rule] / was.ended
                better = rise < 0 and now.completed == now.ended and not now.undecided
                counts = {"base": before[rule], "new": after[rule], "worse": rise > 0, "better": better}
                tallies[rule].update({name: int(bool(n)) for name, n in counts.items()})
    return tallies


def _notes(side: str, graded: Graded) -> list[str]:
    return [f"{side}: {note}" for note in (shortfall(graded.grade), *graded.grade.notes) if note]
