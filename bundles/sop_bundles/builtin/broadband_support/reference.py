"""Follows CO-7 from the ticket and the tools. Comments give its sections."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from sop_bundles import CallTool

Record = Mapping[str, Any]


def solve(ticket: Record, call: CallTool) -> dict[str, Any]:
    opened = datetime.fromisoformat(ticket["opened_at"])
    caller = call("check_caller", ticket_id=ticket["ticket_id"])
    if not is_verified(caller):
        return close("not_verified")

    account = call("get_account", session_token=caller["session_token"])
    in_arrears = account["overdue_cents"] > 5000 and account["days_overdue"] > 30
    if in_arrears and not account["payment_plan"] and not account["medical_alarm"]:  # 5, 10.1
        return close("billing_referral")

    for incident in call("get_node_incidents", node_id=account["node_id"])["incidents"]:  # 6, 11.1
        if incident["state"] == "open" and account["splitter"] in incident["splitters"]:
            periods = (opened - datetime.fromisoformat(incident["started_at"])) // timedelta(hours=4)
            cents = 0 if incident["planned"] else min(periods * 500, account["monthly_fee_cents"])
            return close("area_outage") | {"credit_usd": cents / 100}
    return work_line(account, is_chronic(account, opened.date()), call)


def close(resolution: str) -> dict[str, Any]:
    return {"resolution": resolution, "credit_usd": 0}


def is_verified(caller: Record) -> bool:  # 4
    if caller["failed_attempts_24h"] >= 3:
        return False
    if caller["passcode"] == "not_given":
        return sum(caller[factor] == "match" for factor in ("postal_code", "last_bill", "phone")) >= 2
    return bool(caller["passcode"] == "match")


def is_chronic(account: Record, today: date) -> bool:  # 11.2
    faults = [date.fromisoformat(t["date"]) for t in account["earlier_tickets"] if t["type"] == "fault"]
    return sum((today - day).days <= 30 for day in faults) >= 2


def visit_priority(account: Record) -> str:  # 10
    if account["medical_alarm"]:
        return "same_day"
    return "next_day" if account["segment"] == "business" else "standard"


def work_line(account: Record, chronic: bool, call: CallTool) -> dict[str, Any]:  # 7 to 9
    line, plan = account["line_id"], account["plan_mbps"]
    test = call("run_line_test", line_id=line)
    may_reset = not account["medical_alarm"] and not account["static_ip"]
    rungs = [
        ("reprovision_line", "fixed_by_reprovision", test["profile_mbps"] != plan),
        (
            "restart_gateway",
            "fixed_by_restart",
            test["uptime_minutes"] >= 15 and not account["medical_alarm"],
        ),
        ("factory_reset_gateway", "fixed_by_reset", may_reset),
    ]
    ladder = [(fix, name) for fix, name, allowed in rungs if allowed]
    if_healthy = "no_fault_found"
    while -27.0 <= test["light_level_dbm"] <= -8.0:
        if test["throughput_mbps"] / plan >= 0.8 and test["packet_loss_percent"] <= 1.0:
            return close("network_specialist" if chronic else if_healthy)
        if not ladder:
            return close("replace_gateway" if may_reset else "network_specialist")
        (fix, if_healthy), *ladder = ladder
        call(fix, line_id=line, test_id=test["test_id"])
        test = call("run_line_test", line_id=line)
    call("book_technician", line_id=line, test_id=test["test_id"])
    return close("technician_visit") | {"visit_priority": visit_priority(account)}
