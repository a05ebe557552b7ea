"""Follows SS-07 from the email and the tools alone. Comments give its sections."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

CUES = {
    "visibility": r"\b(suppressed|not showing|hidden from search|taken down|reinstate)\b",
    "price": r"\b(price|reprice|charge|sell it for)\b",
    "stock": r"\b(stock|inventory|units|quantity)\b",
}
REFERENCE = r"\blm[- ]?\d{6}\b|\bsku [a-z]{3}-\d{4}\b"
AMOUNT = r"(?:\$|\busd )(\d+(?:,\d{3})*(?:\.\d\d)?)"


def solve(task_input: Row, call: CallTool) -> dict[str, Any]:
    unidentified = {"action": "ask_for_details", "listing_id": None, "priority": "normal"}
    sender = call("identify_sender", address=task_input["sender"])
    if sender["status"] == "unknown" or sender["role"] == "revoked":  # 4.1
        return unidentified | {"action": "reject_sender"}
    text = live_text(task_input["body"])
    topics = [topic for topic, cues in CUES.items() if re.search(cues, text)]
    references = re.findall(REFERENCE, text)
    if not topics or not references:  # 5.1
        return unidentified
    matches = call("search_catalogue", seller_id=sender["seller_id"], reference=references[-1])["matches"]
    matches = [match for match in matches if match["state"] != "archived"]
    if not matches:  # 6.1
        return unidentified
    listing = call("get_listing", record_key=max(matches, key=lambda m: m["created_on"])["record_key"])
    received = date.fromisoformat(task_input["received_on"])
    if topics[0] == "visibility":
        action = visibility(listing, received, call)
    elif listing["state"] == "suppressed":  # 10.1
        action = "decline_request"
    elif topics[0] == "price":
        action = price(listing, text, sender["role"], received, call)
    else:
        action = stock(listing, call)
    if action == "apply_change":  # 11
        call("update_listing", record_key=listing["record_key"], topic=topics[0])
    high = action != "no_change_needed" and listing["price_cents"] * listing["sold_30_days"] >= 500_000
    return {"action": action, "listing_id": listing["listing_id"], "priority": "high" if high else "normal"}


def live_text(body: str) -> str:  # 3.1
    lines = body.lower().partition("\n--\n")[0].splitlines()
    sentences = [s for line in lines if not line.startswith(">") for s in re.split(r"(?<=[.?!])\s", line)]
    return "\n".join(s for s in sentences if not re.search("disregard|never mind|already sorted", s))


def days_after(received: date, day: str) -> int:
    return (date.fromisoformat(day) - received).days


def visibility(listing: Row, received: date, call: CallTool) -> str:  # 7
    if listing["state"] == "active":
        return "no_change_needed"
    case = call("get_compliance_case", case_id=listing["case_id"])
    if case["reason"] == "safety_recall":
        return "route_to_specialist"
    if case["reason"] == "counterfeit":
        return "decline_request"
    valid = {d["type"] for d in case["on_file"] if days_after(received, d["expires_on"]) >= 30}
    return "apply_change" if valid.issuperset(case["required"]) else "ask_for_details"


def price(listing: Row, text: str, role: str, received: date, call: CallTool) -> str:  # 8
    amounts = re.findall(AMOUNT, text)
    if not amounts:
        return "ask_for_details"
    wanted, baseline = Decimal(amounts[-1].replace(",", "")) * 100, listing["price_cents"]
    promoted = listing["promotion_ends_on"] is not None and listing["promotion_ends_on"] >= str(received)
    if promoted and wanted > baseline:  # 8.4
        return "decline_request"
    if wanted == baseline:
        return "no_change_needed"
    if wanted < listing["floor_cents"] or role == "staff":  # 8.3, 10.2
        return "decline_request"
    changes = call("get_price_history", record_key=listing["record_key"])["changes"]
    if recent := [change for change in changes if days_after(received, change["changed_on"]) >= -14]:
        baseline = min(recent, key=lambda change: change["changed_on"])["before_cents"]
    return "route_to_specialist" if abs(wanted - baseline) * 100 > baseline * 25 else "apply_change"


def stock(listing: Row, call: CallTool) -> str:  # 9
    if listing["warehouse_ref"] is None:
        return "decline_request"
    count = call("get_warehouse_count", warehouse_ref=listing["warehouse_ref"])
    if count["status"] == "unavailable":
        return "route_to_specialist"
    gap = abs(count["on_hand"] - count["reserved"] - count["damaged"] - listing["shown_count"])
    if not gap:
        return "no_change_needed"
    return "route_to_specialist" if gap > 50 else "apply_change"
