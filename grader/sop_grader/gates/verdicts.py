"""What all gates share: their rulings with the calls behind them, their refusals and their exit status."""

from collections.abc import Iterable
from typing import NamedTuple

from sop_grader.checks.finding import Penalty
from sop_grader.checks.verdict import Mark, Result
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import clipped, natural_order, rule_words, value_text
from sop_grader.metrics.intervals import Interval
from sop_grader.metrics.models import Evidence, Gate, Metric, Verdict
from sop_grader.redaction import public_episode, without_handles
from sop_mcp.errors import SopError
from sop_mcp.records import Episode

SopTask = tuple[str, str | None]
"""An SOP and a task's id, which a scores-only export lacks."""

ROUNDING = 1e-12
WORST_FIRST = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS)

_MOST_TASKS = 10
_LONGEST_TEXT = 300
_EXIT_STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}


class Ruling(NamedTuple):
    """What one of a gate's tests found."""

    verdict: Verdict
    reason: str
    evidence: tuple[Evidence, ...] = ()

    def as_gate(self, limit: tuple[str, float], metric: Metric, remark: str) -> Gate:
        """`limit` is the name and the value of the one that the gate is known by."""
        return Gate(
            verdict=self.verdict,
            limit=limit[0],
            threshold=limit[1],
            reason=f"{self.reason} {remark}".lstrip(),
            metric=metric,
            evidence=self.evidence,
        )


def at_least(bounds: Interval, limit: float) -> Verdict:
    """A figure that is known only within bounds passes or fails if both of them do."""
    low, high = (end >= limit - ROUNDING for end in bounds)
    return Verdict.PASS if low else Verdict.INCONCLUSIVE if high else Verdict.FAIL


def at_most(bounds: Interval, limit: float) -> Verdict:
    return at_least((-bounds[1], -bounds[0]), -limit)


def within_margin(interval: Interval, margin: float) -> Verdict:
    """Pass if the whole interval is above minus the margin, and fail if it is below."""
    low, high = interval
    return Verdict.PASS if low > -margin else Verdict.FAIL if high < -margin else Verdict.INCONCLUSIVE


def worst(rulings: list[Ruling]) -> Ruling:
    """Of equally bad ones, the first."""
    return min(rulings, key=lambda ruling: WORST_FIRST.index(ruling.verdict))


def harmful_calls(graded: Graded, tasks: Iterable[SopTask]) -> tuple[Evidence, ...]:
    """A dropped try comes first, since its attempt's last episode only inherits the harm."""
    marks = [mark for mark in graded.marks if mark.spoils_attempt]
    marks += [mark for mark in graded.marks if mark.harmed and mark.result is not Result.LOST]
    return _evidence(graded, tasks, marks)


def bad_calls(graded: Graded, tasks: Iterable[SopTask], metric: Metric) -> tuple[Evidence, ...]:
    ended = (mark for mark in graded.marks if mark.result not in (Result.OPEN, Result.LOST, Result.UNDECIDED))
    marks = [mark for mark in ended if not (mark.correct if metric is Metric.TSR else mark.compliant)]
    return _evidence(graded, tasks, marks + [mark for mark in graded.marks if mark.spoils_attempt])


def _evidence(graded: Graded, tasks: Iterable[SopTask], marks: list[Mark]) -> tuple[Evidence, ...]:
    """The first of the marks of each of the first tasks. A scores-only export has none."""
    wanted = set(tasks)
    first = {(mark.sop, mark.task_id): mark for mark in reversed(marks) if (mark.sop, mark.task_id) in wanted}
    shown = sorted(first.values(), key=lambda mark: (mark.sop, natural_order(mark.task_id)))[:_MOST_TASKS]
    episodes = graded.recording.find({mark.id for mark in shown})
    return tuple(_explained(graded, mark, episodes[mark.id]) for mark in shown)


def _explained(graded: Graded, mark: Mark, episode: Episode) -> Evidence:
    findings = graded.graders[mark.sop].mark(episode).findings
    harm = next((one for one in findings if Penalty.HARM in one.kind.penalty), None)
    seq, detail = (harm.call, harm.detail) if harm else (mark.first_bad_step, mark.detail)
    rule = harm.rule if harm else next(iter(mark.broken_rules), None)
    clause = f" {rule_words(rule, graded.graders[mark.sop].key.says.get(rule))}" if rule else ""
    public = public_episode(episode)
    call = next((event for event in (*public.calls, *public.submissions) if event.seq == seq), None)
    return Evidence(
        sop=mark.sop,
        task_id=mark.task_id,
        episode=mark.id,
        call=clipped(f"{call.tool} {value_text(call.arguments)}", _LONGEST_TEXT) if call else None,
        detail=clipped(without_handles(detail or ""), _LONGEST_TEXT) + clause,
        rule=rule,
    )


def unknown_advice(dropped: int) -> str:
    if dropped:
        return "Let the agent wait out an outage within the episode, and record a new run"
    return "`sop-mcp runs RUN --result undecided` lists the episodes whose rules could not be judged"


def no_compliance(run: str, sops: list[str]) -> SopError:
    return SopError(
        f"The run {run!r} has no compliant_tsr for {', '.join(sops)}, so a gate cannot judge it. That needs "
        "process rules, expected actions or a reference program. An older scores-only baseline lacks it too: "
        "export it again."
    )


def unnamed_run() -> SopError:
    return SopError(
        "A gate must be told its run: if the one that you mean failed to start, the latest is another. "
        "Record it with `sop-mcp run --run NAME`, and grade that name."
    )


def exit_status(gate: Gate | None, on_inconclusive: str | None = None) -> int:
    if gate is None:
        return 0
    if gate.verdict is Verdict.INCONCLUSIVE and on_inconclusive:
        return _EXIT_STATUS[Verdict(on_inconclusive)]
    return _EXIT_STATUS[gate.verdict]
