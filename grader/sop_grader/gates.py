"""The gate on one run, and the exit status of any gate."""

from sop_grader.models import Gate, RunGrade, Verdict
from sop_grader.reports.formatting import percent, span

_EXIT_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}
_ROUNDING = 1e-12


def gate_run(grade: RunGrade, min_tsr: float) -> Gate:
    """Judge the whole plan's macro TSR. A partial run is judged by the least and most that it can reach."""
    low, high = grade.macro.tsr_bounds
    subject = (
        f"The partial run's TSR will be {span((low, high))}" if grade.partial else f"TSR is {percent(low)}"
    )
    if low >= min_tsr - _ROUNDING:
        verdict, finding = Verdict.PASS, f"at least {percent(min_tsr)}"
    elif high < min_tsr - _ROUNDING:
        verdict, finding = Verdict.FAIL, f"below {percent(min_tsr)}"
    else:
        verdict, finding = Verdict.INCONCLUSIVE, f"on either side of {percent(min_tsr)}; finish the run"
    return Gate(verdict=verdict, threshold=min_tsr, reason=f"{subject}, which is {finding}.")


def exit_status(gate: Gate | None, on_inconclusive: str | None = None) -> int:
    if gate is None:
        return 0
    if gate.verdict is Verdict.INCONCLUSIVE and on_inconclusive:
        return _EXIT_STATUS[Verdict(on_inconclusive)]
    return _EXIT_STATUS[gate.verdict]
