"""The Rewards Desk's three look-ups. Each answers only for an id that the one before it gave."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Row = Mapping[str, Any]


def get_referral(task: Row, calls: Sequence[Call], claim_id: str) -> Row:
    if claim_id != task["claim_id"]:
        raise ToolError(f"Unknown claim_id {claim_id!r}. Use the one in the claim.")
    return {name: task[name] for name in ("referrer_account_id", "friend_account_id", "clicked_on")}


def get_account(task: Row, calls: Sequence[Call], account_id: str) -> Row:
    for party in ("referrer", "friend"):
        if account_id == task[f"{party}_account_id"]:
            return dict(task[party])
    raise ToolError(f"Unknown account_id {account_id!r}. Use one from get_referral.")


def get_order(task: Row, calls: Sequence[Call], order_id: str) -> Row:
    if order_id not in task["orders"]:
        raise ToolError(f"Unknown order_id {order_id!r}. Use one from get_account.")
    return {"status": "unavailable"} if task["orders_down"] else {"status": "ok", **task["orders"][order_id]}
