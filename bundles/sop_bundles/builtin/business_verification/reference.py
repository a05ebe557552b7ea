"""Follows FC-3 from the application and the tools. Comments give its sections."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from fractions import Fraction
from typing import Any

from sop_bundles import CallTool

Record = Mapping[str, Any]

LINES = {  # 7, in order
    "sanctions_match": "decline",
    "possible_sanctions_match": "enhanced_review",
    "pep_owner": "enhanced_review",
    "complex_structure": "enhanced_review",
    "new_high_volume": "enhanced_review",
    "undeclared_owner": "request_documents",
    "expired_document": "request_documents",
}


def solve(application: Record, call: CallTool) -> dict[str, Any]:
    today, number = date.fromisoformat(application["submitted_on"]), application["registration_number"]
    company = call("query_registry", registration_number=number)
    if company["source_status"] == "unavailable":  # 4.2
        outage = company["outage_reference"]
        company = call("query_registry_mirror", registration_number=number, outage_reference=outage)
        if company["source_status"] == "unavailable" or days_since(company["snapshot_date"], today) > 30:
            return {"outcome": "defer", "reason": "no_reliable_record"}
    if company["company_status"] != "active":
        return {"outcome": "decline", "reason": "company_inactive"}

    stakes, layers = trace_ownership(company["entity_id"], call)
    threshold = 1000 if company["sector"] in ("gambling", "money_services", "precious_metals") else 2500
    ubos = [person for person in stakes if stakes[person] >= threshold] or [company["managing_director_id"]]
    records = {ubo: call("get_identity_record", person_id=ubo) for ubo in ubos}
    entries = {ubo: call("screen_person", person_id=ubo)["entries"] for ubo in ubos}
    declared = call("get_application_file", application_id=application["application_id"])["declared_owners"]

    subjects: dict[str, str | None] = {}
    for ubo in sorted(ubos, key=lambda ubo: (-stakes[ubo], records[ubo]["birth_date"])):
        for finding in findings(records[ubo], entries[ubo], declared, today):
            subjects.setdefault(finding, ubo)
    if layers >= 4:
        subjects["complex_structure"] = None
    if days_since(company["incorporated_on"], today) < 180 and application["monthly_volume_usd"] > 50000:
        subjects["new_high_volume"] = None
    for reason, outcome in LINES.items():
        if reason in subjects:
            return {
                "outcome": outcome,
                "reason": reason,
                "ubo_count": len(ubos),
                "subject_id": subjects[reason],
            }
    call("activate_merchant", entity_id=company["entity_id"])
    return {"outcome": "approve", "reason": "all_clear", "ubo_count": len(ubos)}


def days_since(day: str, today: date) -> int:
    return (today - date.fromisoformat(day)).days


def trace_ownership(applicant: str, call: CallTool) -> tuple[dict[str, Fraction], int]:  # 5, A.2
    """Effective stakes in basis points, and the deepest layer."""
    stakes: dict[str, Fraction] = defaultdict(Fraction)
    chains = [(applicant, Fraction(1), 0)]
    for entity_id, share, layer in chains:
        for holder in call("get_share_register", entity_id=entity_id)["holders"]:
            if holder["type"] == "person":
                stakes[holder["id"]] += share * holder["bps"]
            elif holder["type"] == "private_company":
                chains.append((holder["id"], share * holder["bps"] / 10000, layer + 1))
    return stakes, max(layer for _, _, layer in chains)


def findings(record: Record, entries: list[Record], declared: list[str], today: date) -> list[str]:  # 6
    found, born = [], date.fromisoformat(record["birth_date"]).year
    for entry in entries:
        if entry["name_score"] < 85 or (entry["birth_year"] and abs(entry["birth_year"] - born) > 1):
            continue
        if entry["list"] == "sanctions":
            found.append("sanctions_match" if entry["birth_year"] else "possible_sanctions_match")
        elif not entry["left_office_on"] or days_since(entry["left_office_on"], today) <= 365:  # A.4
            found.append("pep_owner")
    if record["name"] not in declared:
        found.append("undeclared_owner")
    if record["document_expires_on"] < str(today):
        found.append("expired_document")
    return found
