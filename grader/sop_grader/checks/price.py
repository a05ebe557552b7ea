"""What an episode cost in US dollars: as its agent reported, else by the list that genai-prices ships."""

import math
from datetime import UTC, datetime

from sop_mcp.records import AgentReport


def price(report: AgentReport, at: float) -> tuple[float | None, bool]:
    """The cost, or None if it is unknown, and whether it is from the list. Nothing is fetched."""
    if report.cost_usd is not None:
        return report.cost_usd if 0 <= report.cost_usd < math.inf else None, False
    if not report.model or report.input_tokens is None or report.output_tokens is None:
        return None, False
    from genai_prices import Usage, calc_price  # slow to import

    provider, colon, model = report.model.partition(":")
    # Long requests have higher rates, so the mean request is priced, and not the episode as one.
    turns = max(1, report.turns or 1)
    totals = report.input_tokens, report.output_tokens
    means = [total // turns for total in totals]
    try:
        listed = calc_price(
            Usage(input_tokens=means[0], output_tokens=means[1]),
            model if colon else provider,
            provider_id=provider if colon else None,
            genai_request_timestamp=datetime.fromtimestamp(at, UTC),
        )
        costs = listed.input_price, listed.output_price
        fees = (listed.total_price - sum(costs)) * turns
        parts = zip(costs, totals, means, strict=True)
        return float(fees + sum(cost * total / mean for cost, total, mean in parts if mean)), True
    except (LookupError, ValueError, ArithmeticError, OSError):
        return None, False
