"""How figures are put into words, alike in every view."""

import json
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sop_grader.checks.finding import Cause
from sop_grader.checks.verdict import Mark, Result
from sop_grader.metrics.intervals import SIGNIFICANT, Interval
from sop_grader.metrics.models import Gate, RunGrade

NOTHING = "-"

_FEW = 5

CAUSES = {cause: cause.replace("_", " ") for cause in Cause} | {Cause.GAVE_UP: "gave up after an error"}

TERMS = {
    "ECR": "attempts that reached a decision",
    "C-TSR": "right, of those that did",
    "TSR": "right, of all attempts",
    "Whole plan": "the least and most that TSR can come to",
    "Harm": "attempts that made an unwanted change or call",
    "Changes right": "expected changes that were made",
    "Constant answer": "the TSR of always giving the best single answer",
    "Reference": "the TSR of the SOP's own program",
    "Compliant": "right, and by the procedure",
    "Unearned": "right answers that skipped a required step",
    "pass^": "tasks that were right in that many trials out of as many",
    "Missing": "expected rows that were not written; a wrong value counts here and as unwanted",
    "p95 s": "the seconds within which 95% of episodes ended",
    "Cost": "US dollars an episode; ~ marks list prices",
    "Total cost": "US dollars; ~ marks list prices",
    "Broken": "episodes that broke the rule, of those to which it applied",
    "Rules kept": "conversations that broke no rule, which does not show that they were right",
    "At worst": "if every undecided one broke a rule",
    "Refused calls": "forbidden calls that failed",
    "Broke": "tasks that did worse",
    "Fixed": "tasks that did better",
    "p": "how often noise alone gives so large a change",
}
"""What the columns of tables mean."""


def _hundredths(rate: float) -> str:
    """Only all is 100.0 and only none is 0.0."""
    return f"{min(max(rate, 0.001), 0.999) * 100 if 0 < rate < 1 else rate * 100:.1f}"


def percent(rate: float | None) -> str:
    return NOTHING if rate is None else f"{_hundredths(rate)}%"


def span(interval: Interval | None) -> str:
    return NOTHING if interval is None else f"{_hundredths(interval[0])} to {percent(interval[1])}"


def points(difference: float | None) -> str:
    return NOTHING if difference is None else f"{difference * 100:+.1f}"


def point_span(interval: Interval | None) -> str:
    return NOTHING if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def margin_words(margin: float) -> str:
    return f"{margin * 100:g} point{'s' * (margin != 0.01)}"


def p_value(p: float | None) -> str:
    return NOTHING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def number(value: float | None, digits: int = 0) -> str:
    return NOTHING if value is None else f"{value:,.{digits}f}"


def dollars(amount: float | None, estimated: bool = False) -> str:
    """Cents, or three significant digits of a smaller amount."""
    if amount is None:
        return NOTHING
    digits = min(8, 2 - math.floor(math.log10(amount))) if 0 < amount < 1 else 2
    return f"{'~' * estimated}${amount:,.{digits}f}"


def agent_and_run(label: str, run: str) -> str:
    return f"{run} ({label})" if label and label != run else run


def natural_order(name: str) -> list[tuple[int, str]]:
    """A key that sorts A9 before A10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part) if place % 2 else 0, part) for place, part in enumerate(parts)]


def finding(name: str, difference: float | None, p: float | None) -> tuple[str, str]:
    """A change's verdict without a margin, which is "worse", "better" or "unclear", and the reason."""
    if difference is None or p is None:
        return "unclear", "No task has an ended attempt in both runs."
    moved = f"{name} {'rose' if difference > 0 else 'fell'} by {abs(difference) * 100:.1f} points"
    if difference and p < SIGNIFICANT:
        verdict = "better" if difference > 0 else "worse"
        return verdict, f"{moved}, which is beyond noise (p {p_value(p)})."
    moved = f"{moved}, which may be noise (p {p_value(p)})" if difference else f"{name} did not move"
    return "unclear", f"{moved}. Set a margin to ask whether a drop is ruled out."


def result_word(mark: Mark) -> str:
    """A conversation of a log is not known to be right, so it has words of its own."""
    if not mark.in_log or mark.result is Result.UNDECIDED:
        return mark.result
    if mark.result is Result.RIGHT:
        return "no rule applied" if mark.compliant is None else "kept the rules"
    return "tried to break a rule" if mark.correct else "broke a rule"


def outcome(mark: Mark) -> str:
    if mark.result is Result.OPEN:
        return "in progress"
    return CAUSES[mark.cause] if mark.cause else result_word(mark)


def rule_words(rule: str, says: str | None, noun: str = "Rule") -> str:
    return f'{noun} {rule}: "{says}"' if says else f"{noun} {rule}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def moment(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")
    except (ValueError, OverflowError, OSError):
        return NOTHING


def value_text(value: Any) -> str:
    """A decision's value or a call's, on one line."""
    if value is None:
        return "(blank)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}... ({len(text) - most:,} more characters)"


def first_few(items: Sequence[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - _FEW:,} more"] if len(items) > _FEW else []
    return separator.join([*items[:_FEW], *more])


def evidence_lines(gate: Gate) -> list[str]:
    return [
        f"{one.sop} {one.task_id}, episode {one.episode}: {one.call or 'no call'}. {one.detail}"
        for one in gate.evidence
    ]


def gate_lines(gate: Gate, name: str = "") -> list[str]:
    """The tasks behind a verdict, and then the verdict."""
    verdict = ": ".join(filter(None, (gate.verdict.upper(), name, gate.reason)))
    return [*(f"  {line}" for line in evidence_lines(gate)), verdict]


def shortfall(grade: RunGrade) -> str | None:
    """What a reader must know before trusting the scores of a partial run, or one with losses."""
    if grade.log:
        unread = count(grade.log.unread, "record")
        return f"PARTIAL: {unread} could not be read, and no figure has them." if grade.partial else None
    lost, bounds = f"{count(grade.lost, 'episode')} lost to the infrastructure", grade.macro.tsr_bounds
    if not grade.partial:
        tsr = f"is {percent(bounds[0])}" if bounds[0] == bounds[1] else f"lies within {span(bounds)}"
        return f"{lost} and repeated; the whole plan's TSR {tsr}." if grade.lost else None
    parts = [f"{grade.attempted:,} of {grade.planned:,} planned attempts made"]
    parts += [f"{grade.open:,} still open and counted as wrong"] if grade.open else []
    parts += [lost] if grade.lost else []
    return f"PARTIAL: {', '.join(parts)}. The whole plan's TSR lies within {span(bounds)}."


def log_warnings(grade: RunGrade) -> list[str]:
    """What may hide a broken rule in a run of logs."""
    if (log := grade.log) is None:
        return []
    lists = {
        "Rules that never applied": log.never_applied,
        "Tools that rules name and the log never has": log.missing_tools,
        "Fields and tables that rules name and the log never has": log.missing_fields,
        "Tools in the log that the bundle does not know": log.unknown_tools,
    }
    notes = [f"No rule applied to {count(log.unjudged, 'conversation')}."] * bool(log.unjudged)
    return notes + [f"{title}: {', '.join(names)}." for title, names in lists.items() if names]


def caveats(grade: RunGrade) -> list[str]:
    """The notes that follow the scores."""
    if grade.log:
        return log_warnings(grade) + grade.notes
    notes = []
    if copying := [name for name, sop in grade.sops.items() if sop.copies_answers]:
        fair = grade.macro_without_answer_tools
        without = f" Macro TSR without them: {percent(fair.tsr)} ({span(fair.tsr_interval)})." if fair else ""
        notes.append(f"* Tools return graded values in {', '.join(copying)}, so copying scores.{without}")
    for name, sop in grade.sops.items():
        if sop.disputed_tasks:
            notes.append(
                f"{name}: the reference program disputes the label of {count(sop.disputed_tasks, 'task')}; "
                f"TSR without them is {percent(sop.undisputed_tsr)}."
            )
        if sop.undecided:
            notes.append(
                f"{name}: {count(sop.undecided, 'attempt')} could not be judged, and TSR may be as high as "
                f"{percent(sop.tsr_bounds[1])}. A gate takes such undecided ones as unknown."
            )
    return notes + grade.notes
