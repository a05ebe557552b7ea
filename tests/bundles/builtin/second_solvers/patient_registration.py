"""PA-12, solved from its text and tool list alone."""

from datetime import date


def ending(status, policy=None, track=None, pharmacy=None):
    return {"status": status, "primary_policy_id": policy, "care_track": track, "pharmacy_id": pharmacy}


def days_before(visit, text):
    return (visit - date.fromisoformat(text)).days


def identifiers(record):
    digits = "".join(filter(str.isdigit, record["phone"] or ""))
    return digits, record["postal_code"], record["id_last4"]


def is_match(chart, referral):
    pairs = zip(identifiers(chart), identifiers(referral), strict=True)
    return not chart["retired"] and sum(bool(ours) and ours == theirs for ours, theirs in pairs) >= 2


def must_hold(current, history):
    classes = {drug["drug_class"] for drug in current if drug["route"] != "topical"}
    sedated = {"opioid", "benzodiazepine"} <= classes and not history["palliative_care"]
    return sedated or {"anticoagulant", "nsaid"} <= classes


def primary_policy(chart_id, visit, age, call):
    """Section 6: the primary policy's id and its network code."""
    usable = []
    for policy in call("get_policies", chart_id=chart_id)["policies"]:
        ended = policy["end_date"] is not None and days_before(visit, policy["end_date"]) > 0
        if ended or days_before(visit, policy["start_date"]) < 0:
            continue
        payer = call("check_eligibility", policy_id=policy["policy_id"])
        paying = payer["payer_status"] == "active" or (
            payer["payer_status"] == "in_grace" and payer["days_overdue"] <= 30
        )
        if paying and not (policy["relationship"] == "child" and age >= 26):
            rank = (
                policy["plan_type"] != "commercial",
                policy["relationship"] != "self",
                policy["subscriber_birth_date"][5:],
                policy["start_date"],
            )
            usable.append((rank, policy["policy_id"], payer["network_code"]))
    return min(usable)[1:] if usable else (None, "CASH")


def care_track(history, current, visit, age):
    admissions = sum(
        stay["type"] == "emergency" and days_before(visit, stay["discharge_date"]) <= 180
        for stay in history["admissions"]
    )
    polypharmacy, elderly = len(current) >= 5, age >= 75
    if admissions >= 2 or (polypharmacy and elderly):
        return "complex"
    return "enhanced" if admissions or polypharmacy or elderly else "routine"


def choose_pharmacy(listed, usual, current, track):
    refrigerated = any(drug["refrigerated"] for drug in current)
    suitable = [
        shop
        for shop in listed
        if (shop["distance_m"] <= 8000 or shop["delivers"])
        and (shop["cold_chain"] or not refrigerated)
        and (shop["blister_packs"] or track != "complex")
    ]
    suitable.sort(key=lambda shop: (shop["pharmacy_id"] != usual, shop["distance_m"], -shop["closing_hour"]))
    return suitable[0]["pharmacy_id"] if suitable else "MAIL-ORDER"


def solve(task_input, call):
    charts = call(
        "search_patient_index",
        family_name=task_input["family_name"],
        date_of_birth=task_input["date_of_birth"],
    )["charts"]
    matches = [chart["chart_id"] for chart in charts if is_match(chart, task_input)]
    if len(matches) != 1:
        return ending("identity_review")
    (chart_id,) = matches

    visit, born = (
        date.fromisoformat(task_input["visit_date"]),
        date.fromisoformat(task_input["date_of_birth"]),
    )
    age = visit.year - born.year - ((visit.month, visit.day) < (born.month, born.day))
    current = [
        drug
        for drug in call("get_prescriptions", chart_id=chart_id)["prescriptions"]
        if not drug["discontinued"] and days_before(visit, drug["last_fill_date"]) <= drug["days_supply"] + 14
    ]
    history = call("get_health_history", chart_id=chart_id)
    if must_hold(current, history):
        return ending("pharmacist_hold")

    policy, network = primary_policy(chart_id, visit, age, call)
    track = care_track(history, current, visit, age)
    listed = call("list_pharmacies", chart_id=chart_id, network_code=network)["pharmacies"]
    pharmacy = choose_pharmacy(listed, history["usual_pharmacy_id"], current, track)
    call("create_registration", chart_id=chart_id, pharmacy_id=pharmacy)
    return ending("registered_insured" if policy else "registered_self_pay", policy, track, pharmacy)
