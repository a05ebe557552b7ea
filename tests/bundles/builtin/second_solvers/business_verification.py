"""FC-3, solved from its text and tool list alone."""

from collections import Counter
from datetime import date
from fractions import Fraction

HIGHER_RISK = ("gambling", "money_services", "precious_metals")


def days_before(today, text):
    return (today - date.fromisoformat(text)).days


def ending(outcome, reason, count=None, subject=None):
    return {"outcome": outcome, "reason": reason, "ubo_count": count, "subject_id": subject}


def reliable_record(number, today, call):
    record = call("query_registry", registration_number=number)
    if record["source_status"] == "ok":
        return record
    record = call(
        "query_registry_mirror", registration_number=number, outage_reference=record["outage_reference"]
    )
    if record["source_status"] == "ok" and days_before(today, record["snapshot_date"]) <= 30:
        return record
    return None


def ownership(applicant, call):
    """Each person's effective stake, and the deepest layer that has a private company."""
    stakes, registers, deepest = Counter(), {}, 0
    chains = [(applicant, Fraction(1), 0)]
    while chains:
        company, share, layer = chains.pop()
        deepest = max(deepest, layer)
        if company not in registers:
            registers[company] = call("get_share_register", entity_id=company)["holders"]
        for holder in registers[company]:
            held = share * Fraction(holder["bps"], 10_000)
            if holder["type"] == "person":
                stakes[holder["id"]] += held
            elif holder["type"] == "private_company":
                chains.append((holder["id"], held, layer + 1))
    return stakes, deepest


def check(person, today, call):
    """Section 6: the identity record, and the reasons that apply to this UBO."""
    identity = call("get_identity_record", person_id=person)
    born = date.fromisoformat(identity["birth_date"]).year
    reasons = set()
    for entry in call("screen_person", person_id=person)["entries"]:
        year = entry["birth_year"]
        if entry["name_score"] < 85 or (year is not None and abs(year - born) > 1):
            continue
        if entry["list"] == "sanctions":
            reasons.add("possible_sanctions_match" if year is None else "sanctions_match")
        elif entry["left_office_on"] is None or days_before(today, entry["left_office_on"]) <= 365:
            reasons.add("pep_owner")
    if days_before(today, identity["document_expires_on"]) > 0:
        reasons.add("expired_document")
    return {"id": person, "name": identity["name"], "born": identity["birth_date"], "reasons": reasons}


def solve(task_input, call):
    today = date.fromisoformat(task_input["submitted_on"])
    company = reliable_record(task_input["registration_number"], today, call)
    if company is None:
        return ending("defer", "no_reliable_record")
    if company["company_status"] != "active":
        return ending("decline", "company_inactive")

    stakes, deepest = ownership(company["entity_id"], call)
    threshold = Fraction(10 if company["sector"] in HIGHER_RISK else 25, 100)
    people = [person for person, stake in stakes.items() if stake >= threshold]
    ubos = [check(person, today, call) for person in people or [company["managing_director_id"]]]
    ubos.sort(key=lambda ubo: (-stakes[ubo["id"]], ubo["born"]))

    declared = call("get_application_file", application_id=task_input["application_id"])["declared_owners"]
    for ubo in ubos:
        if ubo["name"] not in declared:
            ubo["reasons"].add("undeclared_owner")
    young = days_before(today, company["incorporated_on"]) < 180
    of_company = {
        "complex_structure": deepest >= 4,
        "new_high_volume": young and task_input["monthly_volume_usd"] > 50_000,
    }
    for outcome, reason in (
        ("decline", "sanctions_match"),
        ("enhanced_review", "possible_sanctions_match"),
        ("enhanced_review", "pep_owner"),
        ("enhanced_review", "complex_structure"),
        ("enhanced_review", "new_high_volume"),
        ("request_documents", "undeclared_owner"),
        ("request_documents", "expired_document"),
    ):
        subject = next((ubo["id"] for ubo in ubos if reason in ubo["reasons"]), None)
        if subject or of_company.get(reason):
            return ending(outcome, reason, len(ubos), subject)
    call("activate_merchant", entity_id=company["entity_id"])
    return ending("approve", "all_clear", len(ubos))
