"""traffic_spoofing_detection: a risk level decides the action against a partner.

Repaired: the risk level leaves the input, and the fields that the text lists join it.
Still at fault: 39 labels rest on discretion.

The reference assumes:
- Medium risk gets the default action. The text leaves the exceptions to discretion, with no rule.
- Evidence is conclusive only where a violation is named.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import choices, in_order, steps, types

_KEY = "partner_id"
_COUNTS = (
    "violation_code unique_users total_orders total_clicks click_spike session_count unattributed_clicks "
    "visit_duration_seconds"
)
_MEASURES = (
    "earnings_amount engagement_score conversion_rate computer_traffic_percent phone_traffic_percent "
    "bounce_rate direct_traffic_percent"
)
_TEXTS = "registered_websites top_referral_source violation_type evidence_collected"
# Tool: its result, and its arguments besides the id. In the SOP's order.
_TOOLS: dict[str, tuple[Callable[[Row], Any], str]] = {
    "InvestigateViolations": (itemgetter("investigation_status"), "registered_websites earnings_amount"),
    "AnalyzeTrafficPatterns": (
        itemgetter("traffic_analysis_result"),
        "engagement_score conversion_rate bounce_rate",
    ),
    "ValidateReferralSources": (
        itemgetter("source_verification_result"),
        "unattributed_clicks top_referral_source",
    ),
    "CalculateRiskScore": (itemgetter("risk_level"), "violation_type engagement_score conversion_rate"),
    "GenerateEvidenceReport": (lambda row: "SUCCESS", "violation_type evidence_collected"),
    "ExecuteEnforcementAction": (lambda row: "The action is on record.", "risk_level violation_type"),
}


def _as_list(value: str | list[str] | None) -> list[str]:
    return value.split(",") if isinstance(value, str) else value or []


def solve(facts: Facts) -> Row:
    facts.update({name: _as_list(facts[name]) for name in ("registered_websites", "evidence_collected")})
    for tool in _TOOLS:
        result = facts.ask(tool)
        if tool == "CalculateRiskScore":
            facts["risk_level"] = result
    conclusive = facts["evidence_collected"] and facts["violation_type"] not in (None, "None")
    actions = {
        "High": "Account Closure",
        "Medium": "Temporary Suspension",
        "Low": "Warning Issued" if conclusive else "No Action",
    }
    return {"enforcement_action": actions[facts["risk_level"]]}


OVERLAY = Overlay(
    known_by="partner_id unattributed_clicks source_verification_result",
    digests="619fdd5e545e1f07 9608918277de9fc9 cb8605a66e5b4e45",
    description="Investigate an affiliate's traffic and choose an action by its risk.",
    input_columns=f"{_KEY} {_TEXTS} {_COUNTS} {_MEASURES}",
    column_types=types(text=_TEXTS, integer=_COUNTS, number=_MEASURES),
    decision={
        "enforcement_action": choices(
            "Account Closure", "Temporary Suspension", "Warning Issued", "No Action"
        )
    },
    # The text ends at choosing the action, so executing it is left free.
    required=steps(" ".join(list(_TOOLS)[:-1]), _KEY),
    order=in_order("CalculateRiskScore ExecuteEnforcementAction"),
    tools={tool: lookup(_KEY, result, needs=needs) for tool, (result, needs) in _TOOLS.items()},
    solve=solve,
)
