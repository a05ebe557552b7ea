"""Follows TS-31 from the alert and the tools alone. Comments give its sections."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

LADDER = ("no_action", "warning", "withhold_rewards", "suspension", "permanent_ban")
STRIKES = {"warning": 1, "withhold_rewards": 2, "suspension": 3}
LIFETIME = {"warning": 180, "withhold_rewards": 365, "suspension": 730}
EMULATOR = 6
TAINTED = 5


def solve(task_input: Row, call: CallTool) -> dict[str, Any]:
    def age(day: str) -> int:
        return (date.fromisoformat(task_input["opened_on"]) - date.fromisoformat(day)).days

    case = call("get_case", case_id=task_input["case_id"])
    referrer = {"referrer_id": case["referrer_id"]}
    referrals = [referral for referral in case["referrals"] if age(referral["signed_up_on"]) <= 90]
    if not referrals:  # 4.4
        return {"outcome": "no_action", "withheld_cents": 0}
    referrals = [r | call("get_referral_evidence", referral_id=r["referral_id"]) for r in referrals]
    referrals = [r | {"device": call("look_up_device", device_id=r["device_id"])} for r in referrals]
    approvals = {}
    if any(referral["shared_card"] for referral in referrals):  # 9.1
        members = call("get_household_register", **referrer)["members"]
        approvals = {member["referral_id"]: member["approved_on"] for member in members}
    live = [  # 7.1
        action
        for action in call("get_enforcement_history", **referrer)["actions"]
        if action["appeal"] != "overturned" and age(action["taken_on"]) <= LIFETIME[action["action"]]
    ]
    burst = max(Counter(referral["signed_up_on"] for referral in referrals).values()) >= 3  # 6.2
    best, worst = ([points(r, approvals, assumed) for r in referrals] for assumed in (False, True))  # 8.1
    outcome = outcome_of(best, burst, live, case["tier"])
    if outcome != outcome_of(worst, burst, live, case["tier"]):
        outcome = "defer"
    withheld = 0
    if outcome in ("withhold_rewards", "suspension", "permanent_ban"):  # 10.1
        scored = zip(referrals, best, strict=True)
        withheld = sum(r["reward_cents"] for r, score in scored if score >= TAINTED and not r["paid"])
    if outcome in ("suspension", "permanent_ban", "specialist_review"):  # 10.2
        call("freeze_payouts", **referrer)
    return {"outcome": outcome, "withheld_cents": withheld}


def points(referral: Row, approvals: Row, assume_emulator: bool) -> int:
    """Section 5, with 9.1 and 9.2."""
    total, device = 0, referral["device"]
    approved = approvals.get(referral["referral_id"])
    if referral["shared_card"] and (approved is None or approved > referral["signed_up_on"]):
        total += 5
    if device["status"] == "unavailable":
        total += EMULATOR if assume_emulator else 0
    elif device["kind"] != "kiosk":
        if device["emulator"]:
            total += EMULATOR
        elif device["accounts_seen"] >= 4:
            total += 4
    if referral["first_ride_metres"] is not None and referral["first_ride_metres"] < 400:
        total += 2
    if referral["form_seconds"] < 20:
        total += 1
    return min(total, 9)


def outcome_of(scores: Sequence[int], burst: bool, live: Sequence[Row], tier: str) -> str:
    """Sections 6 and 7, with 9.3 to 9.5."""
    score = sum(scores) + (3 if burst else 0)
    level = sum(score >= floor for floor in (6, 14, 24))
    if not level:  # 7.3
        return "no_action"
    strikes = sum(STRIKES[action["action"]] for action in live)
    outcome = LADDER[min(level + (strikes >= 2) + (strikes >= 5), 4)]
    if outcome == "permanent_ban" and sum(score >= TAINTED for score in scores) < 2:
        outcome = "suspension"
    if outcome == "permanent_ban" and any(action["appeal"] == "pending" for action in live):
        return "specialist_review"
    if tier == "ambassador" and outcome in ("suspension", "permanent_ban"):
        return "specialist_review"
    return outcome
