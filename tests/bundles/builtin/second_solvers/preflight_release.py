"""MC-9, solved from its text and tool list alone."""

from datetime import date, datetime, timedelta
from fractions import Fraction
from itertools import permutations

INTERVALS = {"B": 3, "C": 10, "D": 120}


def ending(decision, reason, level=None, repair_by=None):
    return {"decision": decision, "reason": reason, "max_flight_level": level, "repair_by": repair_by}


def moment(text):
    return datetime.fromisoformat(text.removesuffix("Z"))


def base_day(text):
    return (moment(text) - timedelta(hours=5)).date()


def maintenance_due(plan, aircraft):
    """Section 4: the reason for grounding, if there is one."""
    if moment(plan["final_arrival_at"]) - moment(aircraft["last_daily_check_at"]) > timedelta(hours=48):
        return "daily_check_expired"
    if aircraft["cycles"] + len(plan["sectors"]) > aircraft["directive_due_cycles"]:
        return "directive_due"
    hours, minutes = map(int, aircraft["airframe_hours"].split(":"))
    flown = hours * 60 + minutes + sum(sector["flight_minutes"] for sector in plan["sectors"])
    limit = aircraft["a_check_due_hours"] + (0 if aircraft["tolerance_used_last_check"] else 10)
    return "check_overdue" if flown > limit * 60 else None


def has_low_tyre(report, aircraft):
    hot = moment(report["made_at"]) - moment(aircraft["last_landing_at"]) < timedelta(minutes=120)
    return any(
        (Fraction(str(tyre["psi"])) - (8 if hot else 0)) * 100 < tyre["nominal_psi"] * 95
        for tyre in report["tyres"]
    )


def last_day(defect, item, call):
    discovered, earlier = base_day(defect["found_at"]), defect["earlier_occurrence"]
    if earlier and (discovered - base_day(earlier["cleared_at"])).days <= 5:
        discovered = base_day(earlier["found_at"])
    interval = timedelta(days=INTERVALS.get(item["category"], item["stated_days"]))
    last = discovered + interval
    if defect["extension_id"]:
        extension = call("get_extension", extension_id=defect["extension_id"])
        if (
            item["category"] in ("B", "C")
            and extension["status"] == "approved"
            and date.fromisoformat(extension["decided_on"]) <= last
        ):
            return last + interval
    return last


def suit_rotation(sectors, items, repair_by):
    """Section 7 and paragraphs 8.1 and 8.2."""
    forecast = {condition for sector in sectors for condition in sector["conditions"]}
    if any(forecast.intersection(item["prohibits"]) for item in items):
        return ending("reassign", "prohibited_condition")
    ceiling = min((i["max_flight_level"] for i in items if i["max_flight_level"] is not None), default=None)
    if ceiling is not None:
        if any(ceiling < sector["minimum_flight_level"] for sector in sectors):
            return ending("reassign", "ceiling_too_low")
        if any(ceiling < sector["planned_flight_level"] for sector in sectors):
            return ending("release_restricted", "altitude_limited", ceiling, repair_by)
    return ending("release", "defects_deferred" if items else "no_defects", None, repair_by)


def solve(task_input, call):
    plan = call("get_rotation_plan", rotation_id=task_input["rotation_id"])
    aircraft = call("get_aircraft_status", aircraft_id=plan["aircraft_id"])
    techlog = aircraft["techlog_id"]
    if reason := maintenance_due(plan, aircraft):
        return ending("ground", reason)
    if has_low_tyre(call("get_walkaround", techlog_id=techlog), aircraft):
        return ending("ground", "low_tyre_pressure")

    defects = call("list_open_defects", techlog_id=techlog)["defects"]
    items = [call("get_mel_item", defect_id=defect["defect_id"]) for defect in defects]
    pairs = list(zip(defects, items, strict=True))
    if any(not i["listed"] or i["installed"] - d["inoperative"] < i["required"] for d, i in pairs):
        return ending("ground", "no_go_defect")
    if any(other["mel_reference"] in one["not_with"] for one, other in permutations(items, 2)):
        return ending("ground", "conflicting_defects")
    earliest = min((last_day(defect, item, call) for defect, item in pairs), default=None)
    if earliest and base_day(plan["final_arrival_at"]) > earliest:
        return ending("ground", "deferral_expired")

    answers = suit_rotation(plan["sectors"], items, earliest and earliest.isoformat())
    if answers["decision"] != "reassign":
        call("sign_release", techlog_id=techlog)
    return answers
