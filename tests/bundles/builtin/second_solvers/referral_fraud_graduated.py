"""TS-31, solved from its text and tool list alone."""

from collections import Counter
from datetime import date

LADDER = ("no_action", "warning", "withhold_rewards", "suspension", "permanent_ban")
STRIKES = {"warning": 1, "withhold_rewards": 2, "suspension": 3}
LIFETIMES = {"warning": 180, "withhold_rewards": 365, "suspension": 730}


def age(opened, text):
    return (opened - date.fromisoformat(text)).days


def excused(referral, household):
    return any(
        member["approved_on"] is not None and member["approved_on"] <= referral["signed_up_on"]
        for member in household
        if member["referral_id"] == referral["referral_id"]
    )


def device_points(device, if_unavailable):
    if device["status"] != "ok":
        return if_unavailable
    if device["kind"] == "kiosk":
        return 0
    if device["emulator"]:
        return 6
    return 4 if device["accounts_seen"] >= 4 else 0


def points(referral, household, if_unavailable):
    ride = referral["first_ride_metres"]
    total = (
        5 * (referral["shared_card"] and not excused(referral, household))
        + device_points(referral["device"], if_unavailable)
        + 2 * (ride is not None and ride < 400)
        + (referral["form_seconds"] < 20)
    )
    return min(total, 9)


def work_through(referrals, scores, live, tier):
    """Sections 6 and 7, with their safeguards."""
    burst = max(Counter(referral["signed_up_on"] for referral in referrals).values()) >= 3
    level = sum(sum(scores) + 3 * burst >= least for least in (6, 14, 24))
    if level:
        strikes = sum(STRIKES[action["action"]] for action in live)
        level = min(4, level + (strikes >= 2) + (strikes >= 5))
    if level == 4 and sum(score >= 5 for score in scores) < 2:
        level = 3
    if level == 4 and any(action["appeal"] == "pending" for action in live):
        return "specialist_review"
    if level >= 3 and tier == "ambassador":
        return "specialist_review"
    return LADDER[level]


def solve(task_input, call):
    opened = date.fromisoformat(task_input["opened_on"])
    case = call("get_case", case_id=task_input["case_id"])
    referrer = case["referrer_id"]
    referrals = [referral for referral in case["referrals"] if age(opened, referral["signed_up_on"]) <= 90]
    if not referrals:
        return {"outcome": "no_action", "withheld_cents": 0}

    for referral in referrals:
        referral.update(call("get_referral_evidence", referral_id=referral["referral_id"]))
        referral["device"] = call("look_up_device", device_id=referral["device_id"])
    live = [
        action
        for action in call("get_enforcement_history", referrer_id=referrer)["actions"]
        if action["appeal"] != "overturned" and age(opened, action["taken_on"]) <= LIFETIMES[action["action"]]
    ]
    household = []
    if any(referral["shared_card"] for referral in referrals):
        household = call("get_household_register", referrer_id=referrer)["members"]

    lenient, harsh = ([points(referral, household, guess) for referral in referrals] for guess in (0, 6))
    outcome = work_through(referrals, lenient, live, case["tier"])
    if outcome != work_through(referrals, harsh, live, case["tier"]):
        outcome = "defer"
    withheld = 0
    if outcome in ("withhold_rewards", "suspension", "permanent_ban"):
        tainted = [referral for referral, score in zip(referrals, lenient, strict=True) if score >= 5]
        withheld = sum(referral["reward_cents"] for referral in tainted if not referral["paid"])
    if outcome in ("suspension", "permanent_ban", "specialist_review"):
        call("freeze_payouts", referrer_id=referrer)
    return {"outcome": outcome, "withheld_cents": withheld}
