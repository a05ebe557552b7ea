"""The gate on one run, and the exit status of any gate."""

from sop_grader.metrics.formatting import percent, span
from sop_grader.metrics.intervals import Interval
from sop_grader.metrics.models import Gate, Metric, RunGrade, Verdict
from sop_mcp.errors import SopError

_EXIT_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}
_ROUNDING = 1e-12

DROPPED_ADVICE = "Let the agent wait out an outage within the episode, and record a new run"


def chosen_metric(name: Metric | str) -> Metric:
    try:
        return Metric(name)
    except ValueError:
        raise SopError(f"A gate judges {' or '.join(Metric)}, not {name!r}.") from None


def metric_bounds(grade: RunGrade, metric: Metric) -> Interval:
    """The least and the most that the whole plan can score. Raises SopError if the run lacks the figure."""
    bounds = grade.macro.tsr_bounds if metric is Metric.TSR else grade.macro.compliant_tsr_bounds
    if bounds is None:
        raise no_compliance(grade.run, [name for name, s in grade.sops.items() if not s.compliant_tsr_bounds])
    return bounds


def no_compliance(run: str, sops: list[str]) -> SopError:
    return SopError(
        f"The run {run!r} has no compliant_tsr for {', '.join(sops)}, so a gate cannot judge it. That needs "
        "process rules, expected actions or a reference program. An older scores-only baseline lacks it too: "
        "export it again."
    )


def gate_run(grade: RunGrade, min_tsr: float, metric: Metric | str = Metric.TSR) -> Gate:
    """Judge the whole plan's macro figure by the least and the most that it can be.

    Those differ where an attempt is open, was not made, or came right only after the agent had dropped it.
    """
    metric = chosen_metric(metric)
    low, high = metric_bounds(grade, metric)
    name = metric.words[0].upper() + metric.words[1:]
    if grade.partial:
        subject, advice = f"The partial run's {metric.words} will be {span((low, high))}", "; finish the run"
    elif low < high:
        subject = (
            f"With the attempts that the agent dropped as unknown, {metric.words} is {span((low, high))}"
        )
        advice = f". {DROPPED_ADVICE}"
    else:
        subject, advice = f"{name} is {percent(low)}", ""
    if low >= min_tsr - _ROUNDING:
        verdict, finding = Verdict.PASS, f"at least {percent(min_tsr)}"
    elif high < min_tsr - _ROUNDING:
        verdict, finding = Verdict.FAIL, f"below {percent(min_tsr)}"
    else:
        verdict, finding = Verdict.INCONCLUSIVE, f"on either side of {percent(min_tsr)}{advice}"
    reason = f"{subject}, which is {finding}."
    if verdict is Verdict.PASS and grade.macro.harm_rate:
        reason += f" The agent did harm in {percent(grade.macro.harm_rate)} of attempts."
    return Gate(verdict=verdict, threshold=min_tsr, reason=reason, metric=metric)


def exit_status(gate: Gate | None, on_inconclusive: str | None = None) -> int:
    if gate is None:
        return 0
    if gate.verdict is Verdict.INCONCLUSIVE and on_inconclusive:
        return _EXIT_STATUS[Verdict(on_inconclusive)]
    return _EXIT_STATUS[gate.verdict]
