"""PF-07, solved from its text and tool list alone."""

from collections import Counter
from datetime import date, datetime
from fractions import Fraction
from math import floor

PATTERNS = ("PHANTOM", "INJECTION", "MASKING", "DATACENTRE", "DISGUISE")


def moment(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def order_value(order, rates):
    exact = (order["amount_cents"] - order["refunded_cents"]) * Fraction(rates[order["currency"]])
    return floor(exact + Fraction(1, 2))


def referrer_passes(referrer, contract):
    if not referrer:
        return contract["app_traffic"]
    return any(referrer == site or referrer.endswith(f".{site}") for site in contract["sites"])


def reconcile(order, contract, call):
    """Section 6: a pattern, or else unverified, lapsed or valid."""
    click = call("trace_click", click_id=order["click_id"])
    if click["status"] == "archived":
        click = call("fetch_archived_click", archive_key=click["archive_key"])
    if click["status"] == "unavailable":
        return "unverified"
    if click["status"] == "no_such_click":
        return "PHANTOM"
    lead = (moment(order["placed_at"]) - moment(click["clicked_at"])).total_seconds()
    if lead < 10:
        return "INJECTION"
    if lead > contract["window_hours"] * 3600:
        return "lapsed"
    if not referrer_passes(click["referrer"], contract):
        return "MASKING"
    network = call("lookup_network", address=click["address"])["network_type"]
    if network == "hosting":
        return "DATACENTRE"
    if network != "privacy_relay" and click["observed_os"] not in ("unknown", click["claimed_os"]):
        return "DISGUISE"
    return "valid"


def judge(share, spoofed_orders, contract, today, call):
    """Paragraphs 7.3 and 9.3."""
    if share < Fraction(1, 5):
        return "adjust" if spoofed_orders else "approve"
    warned = any(
        notice["type"] == "traffic_warning"
        and not notice["withdrawn"]
        and (today - date.fromisoformat(notice["issued_on"])).days <= 365
        for notice in call("list_notices", account_ref=contract["account_ref"])["notices"]
    )
    if warned or (share >= Fraction(1, 2) and spoofed_orders >= 2):
        return "refer_to_manager" if contract["managed"] else "terminate"
    return "warn"


def payout(outcome, valid, contract, brought_forward):
    if outcome in ("terminate", "refer_to_manager"):
        return 0
    above = 0 if outcome == "warn" else max(0, valid - contract["tier_threshold_cents"])
    commission = ((valid - above) * contract["base_rate_pct"] + above * contract["upper_rate_pct"]) // 100
    owed = commission + brought_forward
    return owed if owed >= 2500 else 0


def solve(task_input, call):
    deferred = {"outcome": "defer", "main_pattern": None, "payout_cents": 0}
    statement = call("get_statement", statement_id=task_input["statement_id"])
    if statement["dispute_open"]:
        return deferred
    contract = call("get_contract", contract_id=statement["contract_id"])
    ledger = call("list_orders", ledger_ref=statement["ledger_ref"])

    values, counts = Counter(), Counter()
    for order in ledger["orders"]:
        if order["status"] != "cancelled":
            finding = reconcile(order, contract, call)
            values[finding] += order_value(order, ledger["usd_rates"])
            counts[finding] += 1
    total = sum(values.values())
    if values["unverified"] * 4 > total:
        return deferred

    found = [pattern for pattern in PATTERNS if counts[pattern]]
    spoofed = sum(values[pattern] for pattern in found)
    share = Fraction(spoofed, total - values["unverified"]) if spoofed else 0
    today = date.fromisoformat(task_input["review_date"])
    outcome = judge(share, sum(counts[pattern] for pattern in found), contract, today, call)
    if outcome == "terminate":
        call("freeze_payouts", account_ref=contract["account_ref"])
    return {
        "outcome": outcome,
        "main_pattern": max(found, key=values.get, default=None),
        "payout_cents": payout(outcome, values["valid"], contract, statement["brought_forward_cents"]),
    }
