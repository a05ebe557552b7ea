"""What some episodes took: time, calls, tokens and money."""

import math
from collections.abc import Sequence
from statistics import median
from typing import TypeVar

from sop_grader.checks.verdict import Mark
from sop_grader.metrics.intervals import ratio
from sop_grader.metrics.models import Cost
from sop_mcp.records import Status

_Amount = TypeVar("_Amount", int, float)


def total_cost(marks: Sequence[Mark]) -> Cost:
    attempted = [mark for mark in marks if mark.status is not Status.LOST]
    seconds = sorted(mark.seconds for mark in attempted if mark.seconds is not None)
    calls = sum(mark.calls for mark in attempted)
    priced = sum(mark.cost_usd is not None for mark in attempted)
    return Cost(
        mean_seconds=ratio(math.fsum(seconds), len(seconds)),
        median_seconds=median(seconds) if seconds else None,
        p95_seconds=_nearest_rank(seconds, 95),
        calls=calls,
        mean_calls=ratio(calls, len(attempted)),
        input_tokens=_whole([mark.input_tokens for mark in marks]),
        output_tokens=_whole([mark.output_tokens for mark in marks]),
        episodes_with_tokens=sum((m.input_tokens, m.output_tokens) != (None, None) for m in attempted),
        cost_usd=_whole([mark.cost_usd for mark in marks]),
        mean_cost_usd=ratio(sum(mark.cost_usd or 0 for mark in marks), priced),
        episodes_with_cost=priced,
        cost_estimated=any(mark.cost_estimated for mark in marks),
    )


def _whole(parts: Sequence[_Amount | None]) -> _Amount | None:
    known = [part for part in parts if part is not None]
    return sum(known[1:], known[0]) if known and len(known) == len(parts) else None


def _nearest_rank(ordered: Sequence[float], percentile: int) -> float | None:
    return ordered[math.ceil(len(ordered) * percentile / 100) - 1] if ordered else None
