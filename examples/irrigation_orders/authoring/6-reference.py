"""Decide one water order. Model-written from the reference brief alone, without sight of the cases."""

from datetime import date

SMALLEST_FLOW_M3 = 100
PERCENT_KEPT = {
    "normal": {"orchard": 100, "vegetables": 100, "pasture": 100},
    "watch": {"orchard": 100, "vegetables": 80, "pasture": 60},
    "emergency": {"orchard": 70, "vegetables": 50},
}


def no_delivery(decision):
    return {"decision": decision, "volume_m3": 0}


def solve(task_input, call):
    # 1. Notice
    parcel = call("get_parcel", parcel_id=task_input["parcel_id"])
    crop = parcel["crop"]
    notice = date.fromisoformat(task_input["delivery_on"]) - date.fromisoformat(task_input["placed_on"])
    if notice.days < (1 if crop == "orchard" else 2):
        return no_delivery("reschedule")

    # 2. Meter
    if parcel["meter_status"] == "faulty":
        return no_delivery("refer")

    # 3. Account
    account = call("get_account", account_id=parcel["account_id"])
    if account["account_status"] == "suspended" or account["days_overdue"] > 60:
        return no_delivery("refuse")
    remaining = account["allocation_m3"] - account["used_m3"]
    if remaining < 100:
        return no_delivery("refuse")

    # 4. Canal
    schedule = call("get_canal_schedule", canal_id=parcel["canal_id"], delivery_on=task_input["delivery_on"])
    if not schedule["schedule_available"]:
        return no_delivery("refer")
    if schedule["canal_status"] == "closed":
        return no_delivery("reschedule")
    stage = schedule["drought_stage"]
    if stage == "emergency" and crop == "pasture":
        return no_delivery("refuse")

    # 5. Rain
    rain_mm = call("get_rain_forecast", parcel_id=task_input["parcel_id"])["rain_mm"]
    if rain_mm is not None and rain_mm >= 15:
        return no_delivery("reschedule")

    # 6. Drought cut, and 7. Caps
    requested = task_input["requested_m3"]
    deliverable = min(requested * PERCENT_KEPT[stage][crop] // 100, remaining, schedule["spare_capacity_m3"])

    # 8. Decision
    if deliverable < SMALLEST_FLOW_M3:
        return no_delivery("reschedule")
    decision = "deliver in full" if deliverable == requested else "deliver reduced"
    return {"decision": decision, "volume_m3": deliverable}
