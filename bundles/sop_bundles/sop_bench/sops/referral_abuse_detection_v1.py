"""referral_abuse_detection_v1: count indicators of three kinds of abuse. The text states every rule.

Still at fault: `account_status`, `website_verified` and `order_patterns_suspicious` each mirror the label.
"""

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import choices, steps, types

ACCOUNT_COLUMNS = (
    "account_id address_validity email_pattern_suspicious website_verified business_description "
    "account_status connected_accounts login_geographic_consistency"
)
TRAFFIC_COLUMNS = (
    "account_id revenue_amount click_through_rate page_views device_distribution referral_source_quality "
    "payment_method_shared order_patterns_suspicious"
)
COLUMN_TYPES = types(
    integer="connected_accounts page_views",
    number="revenue_amount click_through_rate",
    boolean="address_validity email_pattern_suspicious website_verified login_geographic_consistency "
    "payment_method_shared order_patterns_suspicious",
)
_EVIDENCE = "investigate_account analyze_traffic_patterns"


def _guidance(row: Row) -> Row:
    return {
        "account_id": row["account_id"],
        "enforcement_guidelines": {
            "Abusive Account Creation": "Account Closure",
            "Misleading Ad Copy": "Account Closure",
            "Personal Orders (Related)": "No Action",
            "No Violation": "No Action",
        },
        "note": "This table is the same for every account. Score the account to find its entry.",
    }


def indicators(facts: Row) -> dict[str, int]:
    """How many signs of each verdict hold, of those that both versions of the SOP count."""
    address, site = facts["address_validity"], facts["website_verified"]
    email, logins = facts["email_pattern_suspicious"], facts["login_geographic_consistency"]
    payment, orders = facts["payment_method_shared"], facts["order_patterns_suspicious"]
    links, source = facts["connected_accounts"], facts["referral_source_quality"]
    return {
        "creation": sum([not address, email, not site, links >= 15, not logins]),
        "ads": sum([not site, source in ("Low", "Medium"), orders, facts["click_through_rate"] > 0.4]),
        "personal": sum([payment, 0 < links < 15, orders, source == "High"]),
        "clean": sum([address, not email, site, logins, not payment, not orders]),
    }


def solve(facts: Facts) -> Row:
    facts.learn(_EVIDENCE)
    score = indicators(facts)
    if score["creation"] >= 3 or score["ads"] >= 3:
        return {"enforcement_action": "Account Closure"}
    if score["personal"] >= 3 or score["clean"] >= 4:
        return {"enforcement_action": "No Action"}
    return {"enforcement_action": "Inconclusive"}


OVERLAY = Overlay(
    known_by="account_id login_geographic_consistency enforcement_action",
    digests="6a74960069a8fbce 4249a2300e19b17a ff70ec7de0188a07",
    description="Decide whether to close an account for referral abuse.",
    input_columns="account_id",
    column_types=COLUMN_TYPES,
    decision={"enforcement_action": choices("Account Closure", "No Action", "Inconclusive")},
    answer_tools=_EVIDENCE,  # each has a field that mirrors the label
    required=steps(_EVIDENCE, "account_id"),
    tools={
        "investigate_account": lookup("account_id", ACCOUNT_COLUMNS),
        "analyze_traffic_patterns": lookup("account_id", TRAFFIC_COLUMNS),
        "determine_enforcement_action": lookup("account_id", _guidance),
    },
    solve=solve,
)
