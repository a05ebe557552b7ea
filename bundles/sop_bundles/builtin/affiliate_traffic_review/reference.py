"""Follows PF-07 from the input and the tools. Comments give the section."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

PATTERNS = ("PHANTOM", "INJECTION", "MASKING", "DATACENTRE", "DISGUISE")
DEFERRED = {"outcome": "defer", "main_pattern": None, "payout_cents": 0}


def solve(task_input: Row, call: CallTool) -> Row:
    statement = call("get_statement", statement_id=task_input["statement_id"])
    if statement["dispute_open"]:  # 5.1
        return DEFERRED
    contract = call("get_contract", contract_id=statement["contract_id"])
    ledger = call("list_orders", ledger_ref=statement["ledger_ref"])

    value: Counter[str] = Counter()
    spoofed_orders = []
    for order in ledger["orders"]:
        if order["status"] != "cancelled":
            finding = _reconcile(order, contract, call)
            rate = Decimal(ledger["usd_rates"][order["currency"]])
            cents = (order["amount_cents"] - order["refunded_cents"]) * rate
            value[finding] += int(cents.to_integral_value(ROUND_HALF_UP))
            if finding in PATTERNS:
                spoofed_orders.append(order)
    if value["unverified"] * 100 > value.total() * 25:  # 7.1
        return DEFERRED

    spoofed = sum(value[pattern] for pattern in PATTERNS)
    examined = value.total() - value["unverified"]
    outcome = "adjust" if spoofed_orders else "approve"
    if spoofed * 100 >= examined * 20:  # 7.3
        warned = _warned(contract, date.fromisoformat(task_input["review_date"]), call)
        flagrant = spoofed * 100 >= examined * 50 and len(spoofed_orders) >= 2
        outcome = "terminate" if warned or flagrant else "warn"
    main = max(PATTERNS, key=lambda pattern: value[pattern]) if spoofed_orders else None  # 7.4

    if outcome == "terminate":
        if contract["managed"]:  # 9.3
            return {"outcome": "refer_to_manager", "main_pattern": main, "payout_cents": 0}
        call("freeze_payouts", account_ref=contract["account_ref"])
        return {"outcome": outcome, "main_pattern": main, "payout_cents": 0}
    due = _commission(value["valid"], contract, outcome) + statement["brought_forward_cents"]
    return {"outcome": outcome, "main_pattern": main, "payout_cents": due if due >= 2500 else 0}


def _reconcile(order: Row, contract: Row, call: CallTool) -> str:
    """Section 6: valid, lapsed, unverified, or the pattern of a spoofed order."""
    click = call("trace_click", click_id=order["click_id"])
    if click["status"] == "archived":
        click = call("fetch_archived_click", archive_key=click["archive_key"])
    if click["status"] == "unavailable":
        return "unverified"
    if click["status"] == "no_such_click":
        return "PHANTOM"
    lead = datetime.fromisoformat(order["placed_at"]) - datetime.fromisoformat(click["clicked_at"])
    if lead < timedelta(seconds=10):
        return "INJECTION"
    if lead > timedelta(hours=contract["window_hours"]):
        return "lapsed"
    if not _referrer_passes(click["referrer"], contract):
        return "MASKING"
    network = call("lookup_network", address=click["address"])["network_type"]
    if network == "hosting":
        return "DATACENTRE"
    if network == "privacy_relay" or click["observed_os"] in (click["claimed_os"], "unknown"):  # 9.2
        return "valid"
    return "DISGUISE"


def _referrer_passes(host: str | None, contract: Row) -> bool:
    if host is None:  # 9.1
        return bool(contract["app_traffic"])
    return any(host == site or host.endswith(f".{site}") for site in contract["sites"])


def _warned(contract: Row, today: date, call: CallTool) -> bool:
    return any(
        notice["type"] == "traffic_warning"
        and not notice["withdrawn"]
        and (today - date.fromisoformat(notice["issued_on"])).days <= 365
        for notice in call("list_notices", account_ref=contract["account_ref"])["notices"]
    )


def _commission(valid: int, contract: Row, outcome: str) -> int:
    lower = valid if outcome == "warn" else min(valid, contract["tier_threshold_cents"])  # 8.2, 9.4
    return int(lower * contract["base_rate_pct"] + (valid - lower) * contract["upper_rate_pct"]) // 100
