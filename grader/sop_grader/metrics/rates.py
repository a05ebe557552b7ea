"""The headline scores, from the outcomes of tasks. These are their only definitions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from sop_grader.metrics.intervals import Interval, macro_interval, mean, pass_k, ratio, wilson
from sop_grader.metrics.models import Cost, Estimate, Metric, Rates, RunGrade, SopGrade
from sop_grader.metrics.outcomes import SopOutcomes
from sop_mcp import __version__

_COUNTS = ("attempted", "completed", "correct", "open", "lost", "repeated", "dropped", "undecided")
_EVERY_K_UP_TO = 10


def _sample(outcomes: SopOutcomes, rate: str) -> int:
    """How many tasks stand behind a rate."""
    behind = {"c_tsr": "completed", "harm_rate": "harm_judged"}.get(rate, "attempted")
    return sum(bool(getattr(task, behind)) for task in outcomes.tasks.values())


def _bounds(outcomes: SopOutcomes, metric: Metric) -> Interval:
    tasks, trials = outcomes.tasks.values(), outcomes.setup.options.trials
    planned = len(tasks) * trials
    worst, best = sum(t.at_worst(metric) for t in tasks), sum(t.at_best(trials, metric) for t in tasks)
    return worst / planned, best / planned


def _pass_k(outcomes: SopOutcomes) -> dict[int, tuple[float | None, int]]:
    trials = outcomes.setup.options.trials
    kinds = Counter((task.correct, task.attempted) for task in outcomes.tasks.values())
    found = {}
    for k in sorted({*range(1, min(trials, _EVERY_K_UP_TO) + 1), trials}) if trials > 1 else ():
        chances = [(chance, n) for kind, n in kinds.items() if (chance := pass_k(*kind, k)) is not None]
        tasks = sum(n for _, n in chances)
        found[k] = ratio(sum(chance * n for chance, n in sorted(chances)), tasks), tasks
    return found


def score_sop(outcomes: SopOutcomes, **details: Any) -> SopGrade:
    """`details` are the fields of the grade that need traces or labels."""
    tasks, trials = outcomes.tasks.values(), outcomes.setup.options.trials
    counts: dict[str, Any] = {name: sum(getattr(task, name) for task in tasks) for name in _COUNTS}
    planned, attempted, correct = len(tasks) * trials, counts["attempted"], counts["correct"]
    rates = {
        "ecr": ratio(counts["completed"], attempted),
        "c_tsr": ratio(correct, counts["completed"]),
        "tsr": ratio(correct, attempted),
        "harm_rate": ratio(sum(task.harmed for task in tasks), sum(task.harm_judged for task in tasks)),
    }
    if outcomes.knows_compliance:
        details["compliant_tsr"] = ratio(sum(task.right(Metric.COMPLIANT_TSR) for task in tasks), attempted)
        details["compliant_tsr_bounds"] = _bounds(outcomes, Metric.COMPLIANT_TSR)
    for name, rate in rates.items():
        details |= {name: rate, f"{name}_interval": wilson(rate, _sample(outcomes, name))}
    return SopGrade(
        planned=planned,
        partial=attempted < planned or counts["open"] > 0,
        tsr_bounds=_bounds(outcomes, Metric.TSR),
        pass_k={k: Estimate(rate=r, interval=wilson(r, n)) for k, (r, n) in _pass_k(outcomes).items()},
        tasks=len(tasks),
        trials=trials,
        size=outcomes.setup.options.size,
        origin=outcomes.setup.origin,
        copies_answers=outcomes.setup.copies_answers,
        **counts | details,
    )


def _macro(sops: Sequence[tuple[SopOutcomes, SopGrade]]) -> Rates:
    grades = [grade for _, grade in sops]
    figures: dict[str, Any] = {}
    for name in ("ecr", "c_tsr", "tsr", "harm_rate"):
        strata = [(getattr(grade, name), _sample(outcomes, name)) for outcomes, grade in sops]
        figures[name], figures[f"{name}_interval"] = mean(rate for rate, _ in strata), macro_interval(strata)
    # These stand beside the TSR, so they are over the same SOPs as it is, or are left out.
    started = [grade for grade in grades if grade.attempted] or grades
    for name in ("majority_tsr", "reference_tsr", "compliant_tsr", "undisputed_tsr"):
        values = [getattr(grade, name) for grade in started]
        figures[name] = None if None in values else mean(values)
    chances = [_pass_k(outcomes) for outcomes, _ in sops]
    figures["pass_k"] = {}
    for k in [k for k in chances[0] if all(k in one for one in chances)]:
        strata = [one[k] for one in chances]
        figures["pass_k"][k] = Estimate(rate=mean(r for r, _ in strata), interval=macro_interval(strata))
    for name in ("tsr_bounds", "compliant_tsr_bounds"):
        bounds = [getattr(grade, name) for grade in grades]
        figures[name] = None if None in bounds else tuple(map(fmean, zip(*bounds, strict=True)))
    for name in ("changes_right", "decisions_right"):
        figures[name] = mean(getattr(grade, name) for grade in grades)
    return Rates(**figures)


def score_run(
    outcomes: Mapping[str, SopOutcomes],
    grades: Mapping[str, SopGrade],
    notes: Sequence[str],
    cost: Cost | None = None,
) -> RunGrade:
    sops = [(outcomes[name], grade) for name, grade in sorted(grades.items())]
    setups = [one.setup for one, _ in sops]
    fair = [pair for pair in sops if not pair[1].copies_answers]
    totals: dict[str, Any] = {name: sum(getattr(g, name) for _, g in sops) for name in ("planned", *_COUNTS)}
    if dropped := totals["dropped"]:
        note = (
            f"Of the attempts made again after a loss ({totals['repeated']:,}), {dropped:,} came right only "
            "after the agent had made calls and then claimed an outage. TSR counts them as right"
        )
        notes = [*notes, f"{note}, and a gate as unknown."]
    return RunGrade(
        run=setups[0].run,
        label=", ".join(dict.fromkeys(setup.label for setup in setups if setup.label)),
        active_at=max(setup.active_at for setup in setups),
        grader_version=__version__,
        partial=any(grade.partial for grade in grades.values()),
        macro=_macro(sops),
        macro_without_answer_tools=_macro(fair) if 0 < len(fair) < len(sops) else None,
        sops=dict(sorted(grades.items())),
        cost=cost,
        notes=list(notes),
        **totals,
    )
