"""The patient index, the chart, the payer and the pharmacy directory."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Task = Mapping[str, Any]
Calls = Sequence[Call]
Result = dict[str, Any]

PAYER_FIELDS = ("payer_status", "days_overdue", "network_code")


def _chart(task: Task, calls: Calls, chart_id: str) -> Result:
    found = [chart for c in calls if c.tool == "search_patient_index" for chart in c.result["charts"]]
    if chart_id not in [chart["chart_id"] for chart in found]:
        raise ToolError(f"Unknown chart_id {chart_id!r}. Use one that search_patient_index returned.")
    empty = {"policies": [], "prescriptions": [], "admissions": [], "palliative_care": False}
    return dict(task) if chart_id == task["chart_id"] else empty


def search_patient_index(task: Task, calls: Calls, family_name: str, date_of_birth: str) -> Result:
    same = family_name.casefold() == task["family_name"].casefold() and date_of_birth == task["date_of_birth"]
    return {"charts": task["charts"] if same else []}


def get_prescriptions(task: Task, calls: Calls, chart_id: str) -> Result:
    return {"prescriptions": _chart(task, calls, chart_id)["prescriptions"]}


def get_health_history(task: Task, calls: Calls, chart_id: str) -> Result:
    chart = _chart(task, calls, chart_id)
    return {key: chart.get(key) for key in ("admissions", "palliative_care", "usual_pharmacy_id")}


def get_policies(task: Task, calls: Calls, chart_id: str) -> Result:
    policies = _chart(task, calls, chart_id)["policies"]
    return {"policies": [{k: v for k, v in policy.items() if k not in PAYER_FIELDS} for policy in policies]}


def check_eligibility(task: Task, calls: Calls, policy_id: str) -> Result:
    for policy in task["policies"]:
        if policy["policy_id"] == policy_id:
            return {key: policy[key] for key in PAYER_FIELDS}
    raise ToolError(f"Unknown policy_id {policy_id!r}. Use one that get_policies returned.")


def list_pharmacies(task: Task, calls: Calls, chart_id: str, network_code: str) -> Result:
    _chart(task, calls, chart_id)
    if network_code not in task["networks"]:
        raise ToolError(f"Unknown network_code {network_code!r}. Use one from check_eligibility, or CASH.")
    return {"pharmacies": task["networks"][network_code]}


def create_registration(task: Task, calls: Calls, chart_id: str, pharmacy_id: str) -> Result:
    _chart(task, calls, chart_id)
    listed = [p["pharmacy_id"] for c in calls if c.tool == "list_pharmacies" for p in c.result["pharmacies"]]
    if pharmacy_id not in [*listed, "MAIL-ORDER"]:
        raise ToolError(f"Unknown pharmacy_id {pharmacy_id!r}. Use one from list_pharmacies, or MAIL-ORDER.")
    return {"registration_id": chart_id.replace("CH-", "REG-")}
