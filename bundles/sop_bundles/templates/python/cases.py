"""Makes the tasks. Take all randomness from `rng`, so that a seed always gives the same ones."""

import random
from typing import Any

BRANCHES = [
    ("routine", "approve"),
    ("final_sale", "deny"),
    ("high_amount", "escalate"),
    ("routine", "approve"),
    ("too_late", "deny"),
    ("frequent_refunds", "escalate"),
]


def make_case(rng: random.Random, index: int) -> dict[str, Any]:
    """A case that is built to reach one branch of the SOP. The first twelve lie right at a limit."""
    branch, decision = BRANCHES[index % len(BRANCHES)]
    # A denial comes first in the SOP, so a denied case may also have a cause for escalation.
    costly = branch == "high_amount" or (decision == "deny" and rng.random() < 0.3)
    frequent = branch == "frequent_refunds" or (decision == "deny" and rng.random() < 0.3)
    late = branch == "too_late"
    cents = rng.randint(20_001, 90_000) if costly else rng.randint(500, 20_000)
    days = rng.randint(31, 90) if late else rng.randint(0, 30)
    if index < 6:
        cents = 20_001 if costly else 20_000
    elif index < 12:
        days = 31 if late else 30
    return {
        "order_id": f"A-{rng.randint(100_000, 999_999)}",
        "customer_id": f"C-{rng.randint(10_000, 99_999)}",
        "reason": rng.choice(["Wrong size", "Arrived damaged", "Changed my mind"]),
        "amount": cents / 100,
        "days_since_delivery": days,
        "final_sale": branch == "final_sale",
        "refunds_this_year": rng.randint(3, 6) if frequent else rng.randint(0, 2),
        "decision": decision,
        "branch": branch,
    }
