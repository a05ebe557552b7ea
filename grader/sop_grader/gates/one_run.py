"""The gate on one run, of a test or of logs, with no base to compare it with."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sop_grader.gates.harm import Harm
from sop_grader.gates.verdicts import (
    Ruling,
    at_least,
    at_most,
    bad_calls,
    no_compliance,
    unknown_advice,
    worst,
)
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import count, percent, span
from sop_grader.metrics.intervals import Interval
from sop_grader.metrics.models import Gate, LogGrade, Metric, RunGrade, Verdict
from sop_mcp.errors import SopError

NOTHING_JUDGED = "No rule could be judged in any conversation."
_MOST_EVIDENCE = 10


def gated(graded: Graded, min_tsr: float | None, max_harm: float | None, metric: Metric) -> Graded:
    """The run with a gate in its grade, if there is a limit. Raises SopError if it lacks the metric."""
    if min_tsr is None and max_harm is None:
        return graded
    grade = graded.grade
    check_metric(grade, metric, is_used=min_tsr is not None)
    limit = ("max_harm", max_harm or 0) if min_tsr is None else ("min_tsr", min_tsr)
    if log := grade.log:
        ruling = Ruling(Verdict.INCONCLUSIVE, NOTHING_JUDGED)
        if grade.macro.rules_kept is not None:
            ruling = _together(list(log_rulings(log, min_tsr, max_harm)))
        gate = log_gate(ruling, log, limit)
    else:
        harm = Harm(graded)
        rulings = [] if min_tsr is None else [_against(graded, min_tsr, metric)]
        gate = _together([*rulings, harm.against(max_harm)]).as_gate(limit, metric, harm.words)
    return replace(graded, grade=grade.model_copy(update={"gate": gate}))


def _together(rulings: list[Ruling]) -> Ruling:
    """The worst verdict, with every reason for it. The evidence of harm, which comes last, is preferred."""
    verdict = worst(rulings).verdict
    reasons = [ruling.reason for ruling in rulings if ruling.verdict is verdict and ruling.reason]
    return Ruling(verdict, " ".join(reasons), rulings[-1].evidence or rulings[0].evidence)


def _against(graded: Graded, min_tsr: float, metric: Metric) -> Ruling:
    """Judge the whole plan's macro figure by the least and the most that it can be."""
    grade = graded.grade
    bounds = grade.macro.tsr_bounds if metric is Metric.TSR else grade.macro.compliant_tsr_bounds
    if bounds is None:
        raise no_compliance(grade.run, [name for name, s in grade.sops.items() if not s.compliant_tsr_bounds])
    low, high = bounds
    if grade.partial:
        subject, advice = f"The partial run's {metric.words} will be {span(bounds)}", "; finish the run"
    elif low < high:
        subject = f"With dropped and undecided attempts as unknown, {metric.words} is {span(bounds)}"
        advice = f". {unknown_advice(grade.dropped)}"
    else:
        subject, advice = f"{metric.words[0].upper()}{metric.words[1:]} is {percent(low)}", ""
    verdict, bar = at_least(bounds, min_tsr), percent(min_tsr)
    if verdict is Verdict.PASS:
        return Ruling(verdict, f"{subject}, which is at least {bar}.")
    if verdict is Verdict.INCONCLUSIVE:
        return Ruling(verdict, f"{subject}, which is on either side of {bar}{advice}.")
    tasks = ((mark.sop, mark.task_id) for mark in graded.marks)
    return Ruling(verdict, f"{subject}, which is below {bar}.", bad_calls(graded, tasks, metric))


def check_metric(grade: RunGrade, metric: Metric, *, is_used: bool) -> None:
    if metric is Metric.RULES_KEPT and not grade.log:
        raise SopError(f"rules_kept is the figure of logs, and {grade.run!r} is a test. Leave out --metric.")
    if is_used and grade.log and metric is not Metric.RULES_KEPT:
        raise SopError(f"The run {grade.run!r} is of logs, which have no TSR. Add --metric rules_kept.")


def log_rulings(log: LogGrade, least: float | None, max_harm: float | None) -> Iterator[Ruling]:
    """Most broken rules are harm, so here harm is limited only where that is asked for."""
    if least is not None:
        yield _ruling(log, "The share that kept the rules", log.conversations - log.broken, at_least, least)
    if max_harm is not None:
        yield _ruling(log, "The harm rate", log.harmed, at_most, max_harm)


def log_gate(ruling: Ruling, log: LogGrade, limit: tuple[str, float]) -> Gate:
    examples = log.examples[:_MOST_EVIDENCE] if ruling.verdict is Verdict.FAIL else ()
    return ruling._replace(evidence=tuple(examples)).as_gate(limit, Metric.RULES_KEPT, undecided_share(log))


def undecided_share(log: LogGrade) -> str:
    share = percent(log.undecided / max(1, log.conversations))
    return f"Undecided: {log.undecided:,} of {count(log.conversations, 'conversation')} ({share})."


def _ruling(
    log: LogGrade, name: str, some: int, test: Callable[[Interval, float], Verdict], limit: float
) -> Ruling:
    """By the least and the most that the share of `some` would be, if all of the log could be read."""
    whole = log.conversations + log.unread
    bounds = (0.0, 1.0) if log.open_ended else (some / whole, (some + log.unread) / whole)
    figure = percent(bounds[0]) if bounds[0] == bounds[1] else f"{span(bounds)}, with what could not be read"
    return Ruling(test(bounds, limit), f"{name} is {figure}, and the limit is {percent(limit)}.")
