"""Follows PA-12 from the referral and the tools. Comments give its sections."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sop_bundles import CallTool

Record = Mapping[str, Any]


def solve(referral: Record, call: CallTool) -> dict[str, Any]:
    visit, born = date.fromisoformat(referral["visit_date"]), date.fromisoformat(referral["date_of_birth"])
    age = visit.year - born.year - (birthday(visit) < birthday(born))

    found = call("search_patient_index", family_name=referral["family_name"], date_of_birth=str(born))
    matches = [chart["chart_id"] for chart in found["charts"] if is_match(chart, referral)]
    if len(matches) != 1:
        return {"status": "identity_review"}
    [chart_id] = matches

    current = [
        rx
        for rx in call("get_prescriptions", chart_id=chart_id)["prescriptions"]
        if not rx["discontinued"] and days_since(rx["last_fill_date"], visit) - rx["days_supply"] <= 14
    ]
    history = call("get_health_history", chart_id=chart_id)
    classes = {rx["drug_class"] for rx in current if rx["route"] != "topical"}  # 10.2
    if classes.issuperset({"anticoagulant", "nsaid"}):
        return {"status": "pharmacist_hold"}
    if classes.issuperset({"opioid", "benzodiazepine"}) and not history["palliative_care"]:  # 10.3
        return {"status": "pharmacist_hold"}

    policies = call("get_policies", chart_id=chart_id)["policies"]
    checked = [{**p, **call("check_eligibility", policy_id=p["policy_id"])} for p in policies]
    self_pay = {"policy_id": None, "network_code": "CASH"}
    primary = min((p for p in checked if is_usable(p, visit, age)), key=benefit_order, default=self_pay)

    track = care_track(history, len(current), visit, age)
    needs = {"cold_chain": any(rx["refrigerated"] for rx in current), "blister_packs": track == "complex"}
    listed = call("list_pharmacies", chart_id=chart_id, network_code=primary["network_code"])["pharmacies"]
    pharmacy_id = choose_pharmacy(listed, needs, history["usual_pharmacy_id"])
    call("create_registration", chart_id=chart_id, pharmacy_id=pharmacy_id)
    return {
        "status": "registered_insured" if primary["policy_id"] else "registered_self_pay",
        "primary_policy_id": primary["policy_id"],
        "care_track": track,
        "pharmacy_id": pharmacy_id,
    }


def birthday(day: date) -> tuple[int, int]:
    return day.month, day.day


def days_since(day: str, visit: date) -> int:
    return (visit - date.fromisoformat(day)).days


def digits(identifier: str | None) -> str:
    return "".join(filter(str.isdigit, identifier or ""))


def is_match(chart: Record, referral: Record) -> bool:  # 4.2, 10.1
    given = [key for key in ("phone", "postal_code", "id_last4") if referral[key]]
    return not chart["retired"] and sum(digits(chart[key]) == digits(referral[key]) for key in given) >= 2


def is_usable(policy: Record, visit: date, age: int) -> bool:  # 6.1, 6.2, 10.5
    if policy["start_date"] > str(visit) or (policy["end_date"] and policy["end_date"] < str(visit)):
        return False
    if policy["relationship"] == "child" and age >= 26:
        return False
    return bool(policy["payer_status"] != "terminated" and policy["days_overdue"] <= 30)


def benefit_order(policy: Record) -> tuple[Any, ...]:  # 6.3
    return (
        policy["plan_type"] == "public",
        policy["relationship"] != "self",
        birthday(date.fromisoformat(policy["subscriber_birth_date"])),
        policy["start_date"],
    )


def care_track(history: Record, prescriptions: int, visit: date, age: int) -> str:  # 7, 10.4
    recent = sum(
        stay["type"] == "emergency" and days_since(stay["discharge_date"], visit) <= 180
        for stay in history["admissions"]
    )
    polypharmacy, elderly = prescriptions >= 5, age >= 75
    if recent >= 2 or (polypharmacy and elderly):
        return "complex"
    return "enhanced" if recent or polypharmacy or elderly else "routine"


def choose_pharmacy(listed: list[Record], needs: Mapping[str, bool], usual: str | None) -> str:  # 8
    suitable = [
        p
        for p in listed
        if (p["distance_m"] <= 8000 or p["delivers"]) and all(p[need] for need in needs if needs[need])
    ]
    if not suitable:
        return "MAIL-ORDER"
    best = min(suitable, key=lambda p: (p["pharmacy_id"] != usual, p["distance_m"], -p["closing_hour"]))
    return str(best["pharmacy_id"])
