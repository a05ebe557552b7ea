"""Trust and Safety's systems. Each answers only for an id that an earlier one gave."""

from sop_bundles import ToolError
from sop_bundles.builtin.common import Calls, Row, columns, lookup, one_of


def _evidence(task: Row) -> Row:
    return {referral["summary"]["referral_id"]: referral["evidence"] for referral in task["referrals"]}


def _devices(task: Row) -> Row:
    return {referral["evidence"]["device_id"]: referral["device"] for referral in task["referrals"]}


def _household(task: Row) -> Row:
    return {"members": [referral["household"] for referral in task["referrals"] if referral["household"]]}


get_referral_evidence = one_of("referral_id", "get_case", _evidence)
look_up_device = one_of("device_id", "get_referral_evidence", _devices)
get_household_register = lookup("referrer_id", "get_case", _household)
get_enforcement_history = lookup("referrer_id", "get_case", columns(actions="history"))
freeze_payouts = lookup("referrer_id", "get_case", lambda task: {"status": "frozen"})


def get_case(task: Row, calls: Calls, case_id: str) -> Row:
    if case_id != task["case_id"]:
        raise ToolError(f"Unknown case_id {case_id!r}. Use the one in the alert.")
    referrals = [referral["summary"] for referral in task["referrals"]]
    return {"referrer_id": task["referrer_id"], "tier": task["tier"], "referrals": referrals}
