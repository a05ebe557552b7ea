"""CO-7, solved from its text and tool list alone."""

from datetime import date, datetime, timedelta
from fractions import Fraction


def moment(text):
    return datetime.fromisoformat(text.removesuffix("Z")).replace(tzinfo=None)


def ending(resolution, priority=None, credit_cents=0):
    return {"resolution": resolution, "visit_priority": priority, "credit_usd": credit_cents / 100}


def verified(caller):
    if caller["failed_attempts_24h"] >= 3:
        return False
    if caller["passcode"] != "not_given":
        return caller["passcode"] == "match"
    return sum(caller[factor] == "match" for factor in ("postal_code", "last_bill", "phone")) >= 2


def healthy(test, account):
    fast = Fraction(str(test["throughput_mbps"])) * 5 >= account["plan_mbps"] * 4
    return fast and test["packet_loss_percent"] <= 1


def chronic(account, today):
    faults = [date.fromisoformat(t["date"]) for t in account["earlier_tickets"] if t["type"] == "fault"]
    return sum((today - day).days <= 30 for day in faults) >= 2


def visit_priority(account):
    if account["medical_alarm"]:
        return "same_day"
    return "next_day" if account["segment"] == "business" else "standard"


def work_line(account, today, call):
    """Sections 7 to 9."""
    line = account["line_id"]
    test = call("run_line_test", line_id=line)
    may_reset = not account["medical_alarm"] and not account["static_ip"]
    rungs = []
    if test["profile_mbps"] != account["plan_mbps"]:
        rungs.append(("reprovision_line", "fixed_by_reprovision"))
    if test["uptime_minutes"] >= 15 and not account["medical_alarm"]:
        rungs.append(("restart_gateway", "fixed_by_restart"))
    if may_reset:
        rungs.append(("factory_reset_gateway", "fixed_by_reset"))

    if_working = "no_fault_found"
    while True:
        if not -27 <= test["light_level_dbm"] <= -8:
            call("book_technician", line_id=line, test_id=test["test_id"])
            return ending("technician_visit", visit_priority(account))
        if healthy(test, account):
            return ending("network_specialist" if chronic(account, today) else if_working)
        if not rungs:
            return ending("replace_gateway" if may_reset else "network_specialist")
        fix, if_working = rungs.pop(0)
        call(fix, line_id=line, test_id=test["test_id"])
        test = call("run_line_test", line_id=line)


def solve(task_input, call):
    opened = moment(task_input["opened_at"])
    caller = call("check_caller", ticket_id=task_input["ticket_id"])
    if not verified(caller):
        return ending("not_verified")

    account = call("get_account", session_token=caller["session_token"])
    in_arrears = account["overdue_cents"] > 5000 and account["days_overdue"] > 30
    if in_arrears and not account["payment_plan"] and not account["medical_alarm"]:
        return ending("billing_referral")

    for incident in call("get_node_incidents", node_id=account["node_id"])["incidents"]:
        if incident["state"] == "open" and account["splitter"] in incident["splitters"]:
            periods = (opened - moment(incident["started_at"])) // timedelta(hours=4)
            credit = 0 if incident["planned"] else min(500 * periods, account["monthly_fee_cents"])
            return ending("area_outage", credit_cents=credit)
    return work_line(account, opened.date(), call)
