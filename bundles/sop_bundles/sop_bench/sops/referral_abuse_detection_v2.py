"""referral_abuse_detection_v2: weighted indicators, then a severity, then an action.

The reference assumes:
- Today, which the 90-day rule needs, is the registration time plus the account's age.
- A tie between a violation and no violation goes to the violation.
"""

from datetime import datetime, timedelta

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, columns, lookup
from sop_bundles.sop_bench.shorthand import choices, steps, types
from sop_bundles.sop_bench.sops import referral_abuse_detection_v1 as v1

_KEY = "account_id"
_EVIDENCE = (
    "investigate_account analyze_traffic_patterns analyze_temporal_patterns get_violation_history "
    "get_financial_impact"
)
# From mildest to harshest. Personal orders get one step less than other violations.
_ACTIONS = (
    "No Action",
    "Warning Issued",
    "Temporary Suspension",
    "Account Closure",
    "Permanent Account Closure",
)
_LOW, _MEDIUM, _HIGH, _CRITICAL = 1, 2, 3, 4
# In the order that breaks ties.
_THRESHOLDS = {"temporal": 4, "creation": 4, "ads": 4, "personal": 3, "clean": 6}


def _history(row: Row) -> Row:
    status = row["account_rehabilitation_status"]
    return {
        **columns("account_id previous_violations_count last_violation_date warning_issued")(row),
        "account_rehabilitation_status": None if status == "None" else status,
    }


def _guidance(row: Row) -> dict[str, str]:
    return {
        "message": "This tool does not choose the action.",
        "note": "Work out the scores and the severity as the procedure says, then submit the action.",
    }


def _verdict(facts: Row) -> str | None:
    burst, spike = facts["registration_burst_detected"], facts["activity_spike_detected"]
    off_hours, complaints = facts["off_hours_activity_percentage"], facts["customer_complaint_count"]
    young = facts["account_age_days"] < 30
    score = v1.indicators(facts)
    score["creation"] += 2 * burst + young
    score["ads"] += spike + (complaints > 5)
    score["personal"] += off_hours < 30
    score["clean"] += (not burst) + (off_hours < 30) + (complaints <= 2)
    network = young and facts["connected_accounts"] >= 15
    score["temporal"] = 2 * burst + (off_hours > 60) + spike + 2 * network
    met = [verdict for verdict, least in _THRESHOLDS.items() if score[verdict] >= least]
    return max(met, key=score.__getitem__, default=None)


def _warned_recently(facts: Row) -> bool:
    if not (facts["previous_violations_count"] and facts["warning_issued"] and facts["last_violation_date"]):
        return False
    today = datetime.fromisoformat(facts["registration_timestamp"]) + timedelta(facts["account_age_days"])
    return today - datetime.fromisoformat(facts["last_violation_date"]) <= timedelta(90)


def _severity(facts: Row) -> int:
    revenue, links = facts["revenue_amount"], facts["connected_accounts"]
    earlier = facts["previous_violations_count"]
    if revenue > 5000 or earlier >= 2 or _warned_recently(facts) or facts["customer_complaint_count"] > 10:
        return _CRITICAL
    if revenue > 1000 or earlier == 1 or links >= 25 or facts["refund_rate_percentage"] > 40:
        return _HIGH
    if revenue > 100 or facts["account_rehabilitation_status"] == "Probation" or links >= 15:
        return _MEDIUM
    return _LOW


def solve(facts: Facts) -> Row:
    facts.learn(_EVIDENCE)
    verdict = _verdict(facts)
    if verdict is None:
        action = "Manual Review Required" if facts["previous_violations_count"] else "Inconclusive"
    elif verdict == "clean":
        action = "No Action"
    else:
        action = _ACTIONS[_severity(facts) - (verdict == "personal")]
    return {"final_decision": action}


OVERLAY = Overlay(
    known_by="account_id registration_burst_detected final_decision",
    digests="3fe50a576532071e 0f48801f7bf1614b 7a3f3b4d9d0a65d0",
    description="Choose one of seven actions against referral abuse, by kind and severity.",
    input_columns=_KEY,
    column_types=v1.COLUMN_TYPES
    | types(
        integer="account_age_days previous_violations_count customer_complaint_count",
        number="off_hours_activity_percentage total_lifetime_revenue refund_rate_percentage",
        boolean="registration_burst_detected activity_spike_detected warning_issued",
    ),
    decision={"final_decision": choices(*_ACTIONS, "Manual Review Required", "Inconclusive")},
    required=steps(_EVIDENCE, _KEY),
    tools={
        "investigate_account": lookup(
            _KEY, f"{v1.ACCOUNT_COLUMNS} user_email registration_timestamp account_age_days"
        ),
        "analyze_traffic_patterns": lookup(_KEY, v1.TRAFFIC_COLUMNS),
        "analyze_temporal_patterns": lookup(
            _KEY,
            "account_id registration_burst_detected off_hours_activity_percentage activity_spike_detected",
        ),
        "get_violation_history": lookup(_KEY, _history),
        "get_financial_impact": lookup(
            _KEY, "account_id total_lifetime_revenue refund_rate_percentage customer_complaint_count"
        ),
        "determine_enforcement_action": lookup(_KEY, _guidance),
    },
    solve=solve,
)
