"""customer_service: authenticate, check the account, look for an outage, diagnose, repair or escalate.

Repaired: malformed ids fit the schemas, and an escalation does not confirm the agent's verdict by failing.
Still at fault: no problem description is given, a blank service type always means FAILED, an escalation's
ticket is blank where none is due, and 16 tasks repeat another.

The reference assumes:
- An invalid id and an account that is not eligible for support end as FAILED, which the text
  names only for failed authentication.
- A repair is significant when latency and jitter are back within the text's limits.
"""

from collections.abc import Callable

from sop_bundles.bundle import ToolError
from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, RowTool, columns, lookup
from sop_bundles.sop_bench.shorthand import choices, dropping, in_order, steps, types

_KEY = "account_id"
_SESSION = "account_id session_token"
_REPAIR = "performTechnicalDiagnostics executeTroubleshooting"


def _validation(row: Row) -> Row:
    valid = row["is_account_id_valid"]
    return {"is account id valid": valid, "reason": f"The id is {'well' if valid else 'badly'} formed."}


def _spaced(names: str, blank: str | None = None) -> Callable[[Row], Row]:
    """Keys of results are SOP-Bench's, spaces and spelling included."""
    return columns(names, blank, spaced=True)


def _authentication(row: Row, arguments: Row) -> Row:
    if not (arguments["is_account_id_valid"] and row["is_account_id_valid"]):
        raise ToolError("Sign-in records exist only for a valid account id.")
    return {"authentication records": row["authentication_history"]}


def _open_session(row: Row, arguments: Row) -> Row:
    if not (arguments["is_account_id_valid"] and arguments["is_authenticated"] and row["session_token"]):
        raise ToolError("A session needs a valid account id and an authenticated customer.")
    return {"session token": row["session_token"], "ticket identifer": row["ticket_id"]}


def _troubleshoot(row: Row, arguments: Row) -> Row:
    causes = arguments["root_causes"]
    if not (causes and isinstance(causes, list) and set(map(str, causes)) == set(row["root_causes"])):
        raise ToolError("root_causes must list the causes that the diagnostics found, and at least one.")
    return _spaced(
        "timestamp_troubleshooting_started timestamp_troubleshooting_completed troubleshooting_steps "
        "updated_service_metrics=service_metrics_post_troubleshooting"
    )(row)


_TOOLS = {
    "validateAccount": lookup(_KEY, _validation),
    "getAuthenticationDetails": RowTool(_KEY, _authentication, needs="is_account_id_valid"),
    "createSessionAndOpenTicket": RowTool(_KEY, _open_session, needs="is_account_id_valid is_authenticated"),
    "checkAccountStatus": lookup(
        _KEY, _spaced("account_status reason=reason_for_account_status", blank=""), match="session_token"
    ),
    "checkPaymentStatus": lookup(_KEY, _spaced("overdue_payment_status", blank=""), match="session_token"),
    "checkAccountSuspensionStatus": lookup(
        _KEY, _spaced("account_suspension_status", blank=""), match="session_token"
    ),
    "checkServiceAreaOutage": lookup(
        _KEY,
        _spaced(
            "outage_detected outage_id radius_miles outage_impact_score expected_outage_resolution_time",
            blank="",
        ),
        match="session_token service_area_code",
    ),
    "performTechnicalDiagnostics": lookup(
        _KEY,
        _spaced("timestamp_diagnostics_started timestamp_diagnostics_completed service_metrics root_causes"),
        match="session_token service_type subscribed_bandwidth",
    ),
    "executeTroubleshooting": RowTool(_KEY, _troubleshoot, match="session_token", needs="root_causes"),
    # The two flags are the agent's own verdict. Matching them against the row would confirm a guess.
    "createEscalation": lookup(
        "session_token",
        _spaced("escalation_ticket=escalation_ticket_id escalation_team escalation_reason", blank=""),
        match="ticket_id",
        needs="metrics_improved_post_troubleshooting escalation_required",
    ),
}


def _is_eligible(facts: Facts) -> bool:
    account = facts.ask("checkAccountStatus")
    if account["account status"] == "SUSPENDED" and "payment" in account["reason"].lower():
        facts.ask("checkPaymentStatus")
        return bool(facts.ask("checkAccountSuspensionStatus")["account suspension status"] == "ACTIVE")
    return bool(account["account status"] == "ACTIVE")


def _resolve(facts: Facts) -> str:
    if not facts.ask("validateAccount")["is account id valid"]:
        return "FAILED"
    facts["is_account_id_valid"] = True
    login = facts.ask("getAuthenticationDetails")["authentication records"]
    if "SUCCESS" not in (login["login_status"], login["account_recovery_status"]):
        return "FAILED"
    facts["is_authenticated"] = True
    session = facts.ask("createSessionAndOpenTicket")
    facts.update(session_token=session["session token"], ticket_id=session["ticket identifer"])
    if not _is_eligible(facts):
        return "FAILED"
    if facts.ask("checkServiceAreaOutage")["outage detected"]:
        return "PENDING_ACTION"
    facts["root_causes"] = facts.ask("performTechnicalDiagnostics")["root causes"]
    metrics = facts.ask("executeTroubleshooting")["updated service metrics"]
    if metrics["latency"] <= 100 and metrics["jitter"] <= 30:
        return "RESOLVED"
    facts.update(metrics_improved_post_troubleshooting=False, escalation_required=True)
    facts.ask("createEscalation")
    return "ESCALATED"


OVERLAY = Overlay(
    known_by="account_id service_metrics_post_troubleshooting final_resolution_status",
    digests="cadf1ea145a27efc a1a9321956878961 675ae521af8ff350",
    description="Resolve a customer's service fault from account, outage and line data.",
    input_columns="account_id service_area_code service_type subscribed_bandwidth",
    column_types=types(
        text="radius_miles",
        number="outage_impact_score",
        boolean="is_account_id_valid is_authenticated eligible_for_support outage_detected "
        "diagnostic_needed escalation_required",
        json="authentication_history service_metrics root_causes troubleshooting_steps "
        "service_metrics_post_troubleshooting",
    ),
    decision={"final_resolution_status": choices("RESOLVED", "PENDING_ACTION", "ESCALATED", "FAILED")},
    required=[
        *steps("validateAccount", _KEY),
        *steps("getAuthenticationDetails", _KEY, when={"is_account_id_valid": True}),
        *steps("createSessionAndOpenTicket checkAccountStatus", _KEY, when={"is_authenticated": True}),
        *steps(
            "checkAccountSuspensionStatus",
            _SESSION,
            when={"is_authenticated": True, "reason_for_account_status": "Payment overdue"},
        ),
        *steps("checkServiceAreaOutage", _SESSION, when={"eligible_for_support": True}),
        *steps(_REPAIR, _SESSION, when={"diagnostic_needed": True}),
        *steps("createEscalation", "session_token ticket_id", when={"escalation_required": True}),
    ],
    order=in_order(
        "validateAccount getAuthenticationDetails createSessionAndOpenTicket checkAccountStatus "
        f"checkServiceAreaOutage {_REPAIR} createEscalation"
    ),
    forbidden=[
        *steps("getAuthenticationDetails", when={"is_account_id_valid": False}),
        *steps("createSessionAndOpenTicket", when={"is_authenticated": False}),
        *steps(f"checkServiceAreaOutage {_REPAIR}", when={"eligible_for_support": False}),
        *steps("createEscalation", when={"escalation_required": False}),
    ],
    toolspecs=dropping({_KEY: "pattern maxLength", "root_causes": "minItems"}),
    tools=_TOOLS,
    solve=lambda facts: {"final_resolution_status": _resolve(facts)},
)
