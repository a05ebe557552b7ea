"""What some episodes took: time, calls, tokens and money."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from sop_grader.checks.verdict import Mark
from sop_grader.metrics.intervals import ratio
from sop_grader.metrics.models import Cost
from sop_mcp.records import Status


def total_cost(marks: Iterable[Mark]) -> Cost:
    """Lost episodes are left out."""
    attempted = [mark for mark in marks if mark.status is not Status.LOST]
    seconds = sorted(mark.seconds for mark in attempted if mark.seconds is not None)
    calls = sum(mark.calls for mark in attempted)
    counted = [mark for mark in attempted if mark.input_tokens is not None or mark.output_tokens is not None]
    prices = [mark.cost_usd for mark in attempted if mark.cost_usd is not None]
    all_priced = all(mark.cost_usd is not None or mark.status is Status.OPEN for mark in attempted)
    return Cost(
        mean_seconds=ratio(math.fsum(seconds), len(seconds)),
        median_seconds=median(seconds) if seconds else None,
        p95_seconds=_nearest_rank(seconds, 95),
        calls=calls,
        mean_calls=ratio(calls, len(attempted)),
        input_tokens=sum(mark.input_tokens or 0 for mark in counted) if counted else None,
        output_tokens=sum(mark.output_tokens or 0 for mark in counted) if counted else None,
        episodes_with_tokens=len(counted),
        cost_usd=sum(prices) if prices and all_priced else None,
        mean_cost_usd=ratio(sum(prices), len(prices)),
        episodes_with_cost=len(prices),
        cost_estimated=any(mark.cost_estimated for mark in attempted),
    )


def _nearest_rank(ordered: Sequence[float], percentile: int) -> float | None:
    return ordered[math.ceil(len(ordered) * percentile / 100) - 1] if ordered else None
