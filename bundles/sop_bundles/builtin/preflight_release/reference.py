"""Follows MC-9 from the request and the tools. Comments give its sections."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from sop_bundles import CallTool

Record = Mapping[str, Any]
INTERVALS = {"B": 3, "C": 10, "D": 120}


def solve(request: Record, call: CallTool) -> dict[str, Any]:
    plan = call("get_rotation_plan", rotation_id=request["rotation_id"])
    status = call("get_aircraft_status", aircraft_id=plan["aircraft_id"])
    techlog = status["techlog_id"]
    if reason := maintenance_due(plan, status):
        return {"decision": "ground", "reason": reason}
    if has_low_tyre(call("get_walkaround", techlog_id=techlog), status):
        return {"decision": "ground", "reason": "low_tyre_pressure"}

    logged = call("list_open_defects", techlog_id=techlog)["defects"]
    defects = [{**defect, **call("get_mel_item", defect_id=defect["defect_id"])} for defect in logged]
    if any(not d["listed"] or d["installed"] - d["inoperative"] < d["required"] for d in defects):
        return {"decision": "ground", "reason": "no_go_defect"}
    if any(other["mel_reference"] in d["not_with"] for d in defects for other in defects):
        return {"decision": "ground", "reason": "conflicting_defects"}
    repair_by = min((last_day(defect, call) for defect in defects), default=None)
    if repair_by and base_day(plan["final_arrival_at"]) > repair_by:
        return {"decision": "ground", "reason": "deferral_expired"}

    forecast = {condition for sector in plan["sectors"] for condition in sector["conditions"]}
    if any(forecast.intersection(defect["prohibits"]) for defect in defects):
        return {"decision": "reassign", "reason": "prohibited_condition"}
    ceiling = min((d["max_flight_level"] for d in defects if d["max_flight_level"]), default=None)
    if ceiling and any(ceiling < sector["minimum_flight_level"] for sector in plan["sectors"]):
        return {"decision": "reassign", "reason": "ceiling_too_low"}

    call("sign_release", techlog_id=techlog)
    if not defects:
        return {"decision": "release", "reason": "no_defects"}
    release = {"decision": "release", "reason": "defects_deferred", "repair_by": str(repair_by)}
    if ceiling and any(ceiling < sector["planned_flight_level"] for sector in plan["sectors"]):
        release |= {"decision": "release_restricted", "reason": "altitude_limited"}
        return {**release, "max_flight_level": ceiling}
    return release


def between(earlier: str, later: str) -> timedelta:
    return datetime.fromisoformat(later) - datetime.fromisoformat(earlier)


def base_day(moment: str) -> date:  # 2.2
    return (datetime.fromisoformat(moment) - timedelta(hours=5)).date()


def maintenance_due(plan: Record, status: Record) -> str | None:  # 4, 9.1
    if between(status["last_daily_check_at"], plan["final_arrival_at"]) > timedelta(hours=48):
        return "daily_check_expired"
    if status["cycles"] + len(plan["sectors"]) > status["directive_due_cycles"]:
        return "directive_due"
    tolerance = 0 if status["tolerance_used_last_check"] else 10
    hours, minutes = map(int, status["airframe_hours"].split(":"))
    minutes += sum(sector["flight_minutes"] for sector in plan["sectors"])
    if timedelta(hours=hours, minutes=minutes) > timedelta(hours=status["a_check_due_hours"] + tolerance):
        return "check_overdue"
    return None


def has_low_tyre(walkaround: Record, status: Record) -> bool:  # 5, 9.4
    heat = 8 if between(status["last_landing_at"], walkaround["made_at"]) < timedelta(minutes=120) else 0
    return any(tyre["psi"] - heat < tyre["nominal_psi"] * Decimal("0.95") for tyre in walkaround["tyres"])


def last_day(defect: Record, call: CallTool) -> date:  # 2.5, 9.2, 9.3
    discovered, earlier = base_day(defect["found_at"]), defect["earlier_occurrence"]
    if earlier and (discovered - base_day(earlier["cleared_at"])).days <= 5:
        discovered = base_day(earlier["found_at"])
    interval = timedelta(defect["stated_days"] or INTERVALS[defect["category"]])
    last = discovered + interval
    if defect["extension_id"]:
        extension = call("get_extension", extension_id=defect["extension_id"])
        approved = extension["status"] == "approved" and extension["decided_on"] <= str(last)
        if approved and defect["category"] in ("B", "C"):
            return last + interval
    return last
