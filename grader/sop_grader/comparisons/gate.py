"""The gate on a comparison. It passes only what a team would ship, and fails only for what the agent did."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sop_grader.comparisons.groups import FEWEST_FLIPS, Fall, falls, groups
from sop_grader.comparisons.models import Change, Comparison
from sop_grader.comparisons.movement import SIGNIFICANT_HARM, change, changes_by_sop
from sop_grader.comparisons.pairing import Pair, Pairing
from sop_grader.gates.harm import Harm
from sop_grader.gates.verdicts import Ruling, bad_calls, unknown_advice, within_margin, worst
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import count, first_few, margin_words, p_value, percent, point_span
from sop_grader.metrics.models import Gate, Metric, Verdict
from sop_grader.metrics.paired import fisher
from sop_mcp.errors import SopError


@dataclass(frozen=True)
class Limits:
    """What a gate tolerates. The fields are the options of `sop-mcp compare`."""

    margin: float | None = None
    max_broken: int | None = None
    max_harm: float | None = None
    metric: Metric = Metric.TSR
    shared_only: bool = False
    reworded: bool = False

    def __post_init__(self) -> None:
        if self.margin is not None and self.max_broken is not None:
            raise SopError("--max-broken takes the place of --margin. Give only one of them.")

    @property
    def main(self) -> tuple[str, float] | None:
        """The name and the value of the limit that the gate is known by; None if there is no gate."""
        limits = {"margin": self.margin, "max_broken": self.max_broken, "max_harm": self.max_harm}
        return next(((name, value) for name, value in limits.items() if value is not None), None)


class Judge:
    def __init__(
        self,
        comparison: Comparison,
        pairings: Mapping[str, Pairing],
        base: Graded,
        new: Graded,
        limits: Limits,
    ) -> None:
        self.comparison, self.pairings, self.limits = comparison, pairings, limits
        self.base, self.new = base, new
        self._pairs = [pair for pairing in pairings.values() for pair in pairing.same]
        self._at_worst = partial(Pair.at_worst, metric=limits.metric)
        self._at_best = partial(Pair.at_best, metric=limits.metric)

    def gate(self) -> Gate | None:
        if self.limits.main is None:
            return None
        changed = [pair for pairing in self.pairings.values() for pair in pairing.changed]
        harm = Harm(self.new, [pair.new for pair in changed])
        if obstacle := self._obstacle():
            ruling = Ruling(Verdict.INCONCLUSIVE, obstacle)
        else:
            ruling = self._ruling(self._harm(harm, Harm(self.base, [pair.base for pair in changed])))
        unchecked = [sop for sop, pairing in self.pairings.items() if pairing.same_answers is None]
        if ruling.verdict is Verdict.FAIL and unchecked:
            reason = (
                f"{ruling.reason} But the baseline cannot show that the answers of {first_few(unchecked)} "
                "are unedited, so that may not be the agent's doing. Export it again."
            )
            ruling = Ruling(Verdict.INCONCLUSIVE, reason, ruling.evidence)
        return ruling.as_gate(self.limits.main, self.limits.metric, harm.words)

    def _obstacle(self) -> str | None:
        """Why the base is no measure of the new run, if so."""
        for sop, pairing in self.pairings.items():
            if pairing.same_answers is False:
                return (
                    f"Answers of {sop} were edited, and the baseline cannot say which. Record the base again."
                )
            if pairing.text_edits and not (pairing.key_edited or self.limits.reworded):
                return (
                    f"The procedure {sop} was edited, and no answer is known to have been edited with it. "
                    f"{first_few(pairing.text_edits, '. ')}. If a rule changed, correct the answers and "
                    "record the base again. If none did, add --reworded."
                )
        if not self._pairs:
            return "Every shared task has changed, so none is left to compare. Record the base again."
        if not any(pair.base.right(self.limits.metric) for pair in self._pairs):
            return "Nothing of the base was right, so no run can do worse. Record a base that works."
        return None

    def _ruling(self, harm: Ruling) -> Ruling:
        margin, max_broken = self.limits.margin, self.limits.max_broken
        if harm.verdict is Verdict.FAIL:
            return harm
        if max_broken is not None:
            ruling = self._broken(max_broken)
        elif margin is not None:
            ruling = self._margin(margin)
        else:
            return harm
        if ruling.verdict is Verdict.PASS:
            ruling = Ruling(Verdict.PASS, " ".join([ruling.reason, *self._remarks()]))
        return worst([ruling, harm])

    def _harm(self, harm: Harm, before: Harm) -> Ruling:
        if self.limits.max_harm is not None or not harm.judged:
            return harm.against(self.limits.max_harm)
        if not before.harmful:
            if not harm.harmful:
                return harm.against(None)
            if before.judged or any(sop not in self.base.outcomes for sop, _ in harm.harmful):
                return harm.failure("There is new harm: the base did none.")
            return Ruling(Verdict.INCONCLUSIVE, "The base was not checked for harm. Record it again.")
        if rise := _harm_rise(self.comparison.overall, self.comparison.sops):
            return harm.failure(f"The harm rate{rise}, which is beyond noise.")
        return worst([self._added_harm(before), self._unknown_harm()])

    def _unknown_harm(self) -> Ruling:
        if any(pair.new.unknown(pair.trials[1]) for pair in self._pairs):
            pairings = {
                sop: replace(one, same=[pair.with_most_harm() for pair in one.same])
                for sop, one in self.pairings.items()
                if one.same
            }
            if rise := _harm_rise(change(list(pairings.values())), changes_by_sop(pairings)):
                reason = f"If the unfinished and undecided attempts did harm, the harm rate{rise}."
                return Ruling(Verdict.INCONCLUSIVE, reason)
        return Ruling(Verdict.PASS, "")

    def _added_harm(self, before: Harm) -> Ruling:
        """Tasks that only the new run has are in no pair, so they are held against all of the base's."""
        shared = [pair.new for one in self.pairings.values() for pair in (*one.same, *one.changed)]
        added = Harm(self.new, shared)
        for sop in sorted({sop for sop, _ in added.harmful}):
            (now, tasks), (was, base_tasks) = added.tally(sop), before.tally(sop)
            chance = fisher(now, was, tasks, base_tasks, one_sided=True)
            if chance * len(self.new.outcomes) < SIGNIFICANT_HARM:
                rise = f"is {percent(now / tasks)}, which is above the base's {percent(was / base_tasks)}"
                return added.failure(f"On the tasks added to {sop}, the harm rate {rise} beyond noise.")
        return Ruling(Verdict.PASS, "")

    def _broken(self, most: int) -> Ruling:
        broke = [pair for pair in self._pairs if self._at_best(pair) < 0]
        counted, allowed = f"{count(len(broke), 'task')} broke", f"the {most:,} allowed"
        if len(broke) > most:
            return self._failure(f"{counted}, which is more than {allowed}.", broke)
        open_to_doubt = sum(self._at_worst(pair) < 0 for pair in self._pairs) - len(broke)
        doubts = {"unfinished, dropped or undecided": open_to_doubt}
        if not self.limits.shared_only:
            doubts |= {"changed": len(self.comparison.changed), "missing from the new run": self._missed()}
        if len(broke) + sum(doubts.values()) <= most:
            return Ruling(Verdict.PASS, f"{counted}, which is within {allowed}.")
        others = ", ".join(f"{n:,} {why}" for why, n in doubts.items() if n)
        reason = f"{counted}, and others could take it past {allowed}: {others}."
        return Ruling(Verdict.INCONCLUSIVE, f"{reason} Finish the runs, or record the base again.")

    def _missed(self) -> int:
        """How many tasks that the base may have got right are not in the new run."""
        missed = 0
        for sop, one in self.base.outcomes.items():
            missing = self.pairings[sop].missing if sop in self.pairings else one.tasks.values()
            missed += sum(task.at_best(one.setup.options.trials, self.limits.metric) > 0 for task in missing)
        return missed

    def _margin(self, margin: float) -> Ruling:
        comparison, drop = self.comparison, margin_words(margin)
        tested = list(groups(self.pairings, self.base, self.new, self.limits.metric))
        doubtful = any(self._at_worst(pair) != self._at_best(pair) for pair in self._pairs)
        if comparison.partial:
            unknown, advice = ", however the unfinished attempts end", "Finish the runs, and compare again"
        elif doubtful:
            unknown = ", with dropped and undecided attempts as unknown"
            advice = unknown_advice(self.base.grade.dropped + self.new.grade.dropped)
        else:
            needed = comparison.tasks_to_settle
            more = f"About {needed:,} tasks would" if needed else "No number of tasks is likely to"
            unknown = ""
            advice = f"{more} settle it, if they went as these did; --max-broken suits a small set"
        bounds = point_span(comparison.bounds)
        mean = f"The change in {comparison.metric.words} lies within {bounds} points{unknown}"
        verdict, fallen = within_margin(comparison.bounds, margin), falls(tested, self._at_best, margin)
        if verdict is Verdict.FAIL or fallen:
            reasons = [f"{mean}: a regression beyond the margin of {drop}."] * (verdict is Verdict.FAIL)
            reasons += [f"Beyond noise and the margin, {_falls(fallen)}."] * bool(fallen)
            behind = fallen[0].group.pairs if fallen else self._pairs
            return self._failure(" ".join(reasons), [pair for pair in behind if self._at_best(pair) < 0])
        if verdict is Verdict.INCONCLUSIVE:
            return Ruling(verdict, f"{mean}, so a drop of {drop} is neither shown nor ruled out. {advice}.")
        if doubtful and (fallen := falls(tested, self._at_worst, margin)):
            return Ruling(
                Verdict.INCONCLUSIVE, f"If the unknown attempts are wrong, {_falls(fallen)}. {advice}."
            )
        if unseen := self._unseen():
            reason = (
                f"{'. '.join(unseen)}, so a drop there cannot be seen. Run the same SOPs and tasks, record "
                "the base again, or add --shared-only to judge by the others, on which the gate passes."
            )
            return Ruling(Verdict.INCONCLUSIVE, reason)
        return Ruling(Verdict.PASS, f"{mean}, so any drop is smaller than the margin of {drop}.")

    def _unseen(self) -> list[str]:
        comparison, unseen = self.comparison, []
        if lacking := comparison.only_base - comparison.displaced:
            unseen.append(f"The new run did not plan {count(lacking, 'task')} of the base run")
        if comparison.changed:
            unseen.append(
                f"The content or the answer of {count(len(comparison.changed), 'task')} has changed"
            )
        for sop, pairing in self.pairings.items():
            untagged = not (self.base.knows_tags(sop) or self.new.knows_tags(sop))
            if untagged and sum(self._at_worst(pair) < 0 for pair in pairing.same) >= FEWEST_FLIPS:
                unseen.append(f"Both files are too old to hold the tags of {sop}")
        return [] if self.limits.shared_only else unseen

    def _remarks(self) -> Iterator[str]:
        """What a pass does not speak of."""
        comparison = self.comparison
        for side, left_out in (("base", comparison.only_base), ("new", comparison.only_new)):
            if left_out:
                yield f"This says nothing of {count(left_out, 'task')} that only the {side} run planned."
        if comparison.changed:
            yield f"It leaves out {count(len(comparison.changed), 'changed task')}."
        for where, one in _by_place(comparison.overall, comparison.sops).items():
            if (moved := one.compliant_tsr) and moved.worse:
                fall = f"fell from {percent(moved.base)} to {percent(moved.new)}"
                yield f"But compliant TSR{where} {fall}, beyond noise."
                break

    def _failure(self, reason: str, broke: Iterable[Pair]) -> Ruling:
        tasks = [(pair.sop, pair.new.task_id) for pair in broke]
        return Ruling(Verdict.FAIL, reason, bad_calls(self.new, tasks, self.limits.metric))


def _by_place(overall: Change, sops: Mapping[str, Change]) -> dict[str, Change]:
    return {"": overall} | {f" in {sop}": one for sop, one in sops.items()}


def _harm_rise(overall: Change, sops: Mapping[str, Change]) -> str | None:
    """Where and how harm rose beyond noise, in words that follow "the harm rate"."""
    for where, one in _by_place(overall, sops).items():
        if (moved := one.harm_rate) and moved.worse:
            return f"{where} rose from {percent(moved.base)} to {percent(moved.new)}"
    return None


def _falls(fallen: Sequence[Fall]) -> str:
    return first_few(
        [f"{f.group.name} fell by {-f.difference * 100:.1f} points (p {p_value(f.p_holm)})" for f in fallen]
    )
