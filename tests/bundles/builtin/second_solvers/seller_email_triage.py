"""SS-07, solved from its text and tool list alone."""

import re
from datetime import date
from itertools import takewhile

WITHDRAWALS = ("disregard", "never mind", "already sorted")
CUES = {
    "visibility": "suppressed|not showing|hidden from search|taken down|reinstate",
    "price": "price|reprice|charge|sell it for",
    "stock": "stock|inventory|units|quantity",
}
REFERENCE = re.compile(r"\blm[- ]?\d{6}(?!\d)|\bsku [a-z]{3}-\d{4}(?!\d)")
AMOUNT = re.compile(r"(?:\$|usd )(\d+(?:,\d{3})*)(?:\.(\d\d))?")


def days_before(received, text):
    return (received - date.fromisoformat(text)).days


def live_text(body):
    lines = takewhile(lambda line: line != "--", body.lower().splitlines())
    sentences = [s for line in lines if not line.startswith(">") for s in re.split(r"(?<=[.?!])\s+", line)]
    return "\n".join(s for s in sentences if not any(phrase in s for phrase in WITHDRAWALS))


def visibility(listing, received, call):
    if listing["state"] == "active":
        return "no_change_needed"
    case = call("get_compliance_case", case_id=listing["case_id"])
    if case["reason"] == "safety_recall":
        return "route_to_specialist"
    if case["reason"] == "counterfeit":
        return "decline_request"
    good = {paper["type"] for paper in case["on_file"] if days_before(received, paper["expires_on"]) <= -30}
    return "apply_change" if good.issuperset(case["required"]) else "ask_for_details"


def price(listing, text, role, received, call):
    amounts = AMOUNT.findall(text)
    if not amounts:
        return "ask_for_details"
    dollars, cents = amounts[-1]
    requested, current = int(dollars.replace(",", "")) * 100 + int(cents or 0), listing["price_cents"]
    if requested == current:
        return "no_change_needed"
    promoted = listing["promotion_ends_on"] and days_before(received, listing["promotion_ends_on"]) <= 0
    if requested < listing["floor_cents"] or (promoted and requested > current) or role == "staff":
        return "decline_request"
    recent = [
        (change["changed_on"], change["before_cents"])
        for change in call("get_price_history", record_key=listing["record_key"])["changes"]
        if days_before(received, change["changed_on"]) <= 14
    ]
    baseline = min(recent)[1] if recent else current
    return "route_to_specialist" if abs(requested - baseline) * 4 > baseline else "apply_change"


def stock(listing, call):
    if listing["warehouse_ref"] is None:
        return "decline_request"
    count = call("get_warehouse_count", warehouse_ref=listing["warehouse_ref"])
    if count["status"] != "ok":
        return "route_to_specialist"
    gap = abs(count["on_hand"] - count["reserved"] - count["damaged"] - listing["shown_count"])
    if gap == 0:
        return "no_change_needed"
    return "route_to_specialist" if gap > 50 else "apply_change"


def solve(task_input, call):
    unidentified = {"action": "ask_for_details", "listing_id": None, "priority": "normal"}
    sender = call("identify_sender", address=task_input["sender"])
    if sender["status"] == "unknown" or sender["role"] == "revoked":
        return unidentified | {"action": "reject_sender"}

    text = live_text(task_input["body"])
    topic = next((topic for topic, cues in CUES.items() if re.search(rf"\b(?:{cues})\b", text)), None)
    references = REFERENCE.findall(text)
    if not topic or not references:
        return unidentified
    matches = call("search_catalogue", seller_id=sender["seller_id"], reference=references[-1])["matches"]
    matches = [match for match in matches if match["state"] != "archived"]
    if not matches:
        return unidentified
    listing = call("get_listing", record_key=max(matches, key=lambda m: m["created_on"])["record_key"])

    received = date.fromisoformat(task_input["received_on"])
    if topic == "visibility":
        action = visibility(listing, received, call)
    elif listing["state"] == "suppressed":
        action = "decline_request"
    elif topic == "price":
        action = price(listing, text, sender["role"], received, call)
    else:
        action = stock(listing, call)
    if action == "apply_change":
        call("update_listing", record_key=listing["record_key"], topic=topic)
    high = action != "no_change_needed" and listing["price_cents"] * listing["sold_30_days"] >= 500_000
    return {"action": action, "listing_id": listing["listing_id"], "priority": "high" if high else "normal"}
