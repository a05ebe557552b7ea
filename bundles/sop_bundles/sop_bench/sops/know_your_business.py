"""know_your_business: verify a business, its owners and its bank account.

Repaired: the input is the id alone, screening covers every owner and not just the first, and short account
numbers fit the schema.
Still at fault: of 49 businesses with a sanctions match, 34 are labelled as awaiting information. Two
businesses are escalated with no fault.

The reference assumes:
- A reason to escalate outranks missing information.
- Those reasons are a bad tax id, a lapsed licence, an inactive registration, a sanctioned or politically
  exposed owner, a suspected shell company and an unverified account. The risk score is not one.
- A licence's lapse is measured on the date of entry.
- Contact details are judged by their form alone, and a pending sanctions check is missing information.
"""

import ast
import re
from datetime import datetime, timedelta

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import choices, dropping, steps, types

_KEY = "business_id"
_ACCOUNT = "bank_account_number banking_institution bank_account_type"
_PROFILE = (
    "business_name business_website business_address business_email business_type registration_number "
    "license_number tax_id business_registration_state"
)
_CHECKS = "verifyBusinessRegistration verifyUBO performSanctionsCheck verifyBankAccount calculateRiskScore"
_DOMAIN = r"([a-z0-9-]+\.)+[a-z]{2,}"


def _statuses(people: list[Row]) -> set[str]:
    return {person["status"] for person in people}


def _must_escalate(facts: Row) -> bool:
    tax_id = re.fullmatch(r"TIN([0-9]{6})", facts["tax_id"], re.IGNORECASE)
    lapse = datetime.fromisoformat(facts["date_of_entry"]) - datetime.fromisoformat(
        facts["license_expiry_date"]
    )
    return (
        not tax_id
        or len(set(tax_id[1])) == 1
        or lapse > timedelta(42)
        or facts["registration_status"] != "Active"
        or "Matched" in _statuses(facts["sanction_check_status"])
        or "Yes" in _statuses(facts["pep_status"])
        or facts["shell_company_suspected"]
        or facts["bank_verification_status"] != "Verified"
    )


def _is_complete(facts: Row) -> bool:
    return bool(
        all(facts[name] for name in _PROFILE.split())
        and re.fullmatch(_DOMAIN, facts["business_website"], re.IGNORECASE)
        and re.fullmatch(rf"[^@\s]+@{_DOMAIN}", facts["business_email"], re.IGNORECASE)
        and re.fullmatch(r"[0-9]+ [^,]+,.+", facts["business_address"])
        and "Pending" not in _statuses(facts["sanction_check_status"])
    )


def solve(facts: Facts) -> Row:
    facts.learn("getBusinessProfile getOwnershipData getBankData")
    facts["ubo_list"] = ast.literal_eval(facts["ubo_list"])
    facts.learn(_CHECKS)
    if _must_escalate(facts):
        return {"escalation_status": "escalate"}
    return {"escalation_status": "approve" if _is_complete(facts) else "awaiting information"}


OVERLAY = Overlay(
    known_by="business_id ubo_list sanction_check_status",
    digests="3c086285f9657657 937bc3c9cb8954fc 149544ac0468a496",
    description="Approve a business, escalate it, or ask it for more information.",
    input_columns=_KEY,
    column_types=types(
        text="ubo_list bank_account_number",
        integer="ownership_layer_count",
        number="risk_score",
        boolean="shell_company_suspected offshore_jurisdiction_flag",
        json="sanction_check_status pep_status",
    ),
    decision={"escalation_status": choices("approve", "escalate", "awaiting information")},
    # The text lets a review end at its first fault, so only an approval needs every check.
    required=steps("getBusinessProfile", _KEY) + steps(_CHECKS, _KEY, when={"escalation_status": "approve"}),
    toolspecs=dropping({"bank_account_number": "minLength"}),
    tools={
        "getBusinessProfile": lookup(_KEY, _PROFILE),
        "verifyBusinessRegistration": lookup(
            _KEY,
            "registration_status date_of_entry license_expiry_date",
            match="registration_number license_number",
            needs="business_registration_state",
        ),
        "getOwnershipData": lookup(_KEY, "ubo_list"),
        "verifyUBO": lookup(
            _KEY, "shell_company_suspected ownership_layer_count offshore_jurisdiction_flag", needs="ubo_list"
        ),
        "performSanctionsCheck": lookup(_KEY, "sanction_check_status pep_status", needs="ubo_list"),
        "getBankData": lookup(_KEY, f"{_ACCOUNT} bank_verification_status"),
        "verifyBankAccount": lookup(
            _KEY,
            "bank_verification_status",
            match="bank_account_number",
            needs="banking_institution bank_account_type",
        ),
        "calculateRiskScore": lookup(_KEY, "risk_score"),
    },
    solve=solve,
)
