"""Follows CS-14 from the claim and the tools alone. Comments give its sections."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]


def solve(task_input: Row, call: CallTool) -> dict[str, str]:
    return {"decision": decide(task_input, call)}


def decide(claim: Row, call: CallTool) -> str:
    referral = call("get_referral", claim_id=claim["claim_id"])
    referrer = call("get_account", account_id=referral["referrer_account_id"])
    friend = call("get_account", account_id=referral["friend_account_id"])
    winback = claim["campaign"] == "winback"

    def match(field: str) -> bool:  # 3.5
        return friend[field] is not None and friend[field] == referrer[field]

    if mailbox(referrer["email"]) == mailbox(friend["email"]) or match("card_fingerprint"):  # 5.1
        return "deny_reward"
    if friend["opened_on"] < referral["clicked_on"] and not winback:  # 5.2, 8.2
        return "deny_reward"
    if friend["order_id"] is None:  # 5.3
        return "deny_reward"

    order = call("get_order", order_id=friend["order_id"])
    if order["status"] == "unavailable":  # 6.2
        return "manual_review"
    day = (date.fromisoformat(order["placed_on"]) - date.fromisoformat(referral["clicked_on"])).days
    if day > (14 if winback else 30):  # 6.3, 8.2
        return "deny_reward"
    if order["goods_cents"] - order["voucher_cents"] - order["refunded_cents"] < 2500:  # 6.4
        return "deny_reward"

    shared_address = match("address_id") and claim["campaign"] != "campus"  # 8.1
    signs = sum([match("device_id"), shared_address, referrer["rewards_paid_this_year"] >= 10])
    if signs >= 2:  # 7.2
        return "deny_reward"
    return "manual_review" if signs else "pay_reward"


def mailbox(email: str) -> tuple[str, str]:  # 3.4
    local, domain = email.lower().split("@")
    local = local.partition("+")[0]
    return local.replace(".", "") if domain == "postbox.example" else local, domain
