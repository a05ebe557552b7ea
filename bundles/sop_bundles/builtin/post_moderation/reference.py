"""Follows TS-14 from the input and the tools. Comments give the section."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

TIERS = {"THREAT": 3, "PRIVACY": 3, "HARASS": 2, "GOODS": 2, "GRAPHIC": 1, "SPAM": 1}
DANGER = ("THREAT", "PRIVACY")
LADDER = {
    1: [("label", 0), ("label", 0), ("remove", 0)],
    2: [("remove", 0), ("suspend", 3), ("suspend", 7)],
    3: [("suspend", 7), ("suspend", 14), ("ban", 0)],
}


def solve(task_input: Row, call: CallTool) -> Row:
    today = date.fromisoformat(task_input["opened_on"])
    post = call("get_post", post_id=task_input["post_id"])
    reports = call("list_reports", batch_id=post["batch_id"])["reports"]
    if post["state"] == "deleted" and not any(report["category"] in DANGER for report in reports):
        return _no_sanction("close_deleted")  # 5.2, 10.2

    kept = _sift(reports, today, call)
    allowed = call("get_board_policy", board_id=post["board_id"])["allowed_categories"]
    codes = [code for code in TIERS if code in DANGER or code not in allowed]  # 7.2, 10.3
    backed = [code for code in codes if (code, "trusted") in kept or kept.count((code, "standard")) >= 3]

    scan = call("scan_content", content_ref=post["content_ref"])
    if scan["status"] == "ok":  # 7.3
        confirmed = [code for code in codes if scan["scores"][code] >= (60 if code in backed else 90)]
    else:  # 7.4, 7.5
        scan = call("scan_content_backup", content_ref=post["content_ref"], outage_ref=scan["outage_ref"])
        if scan["status"] != "ok" and backed:
            return _no_sanction("manual_review")
        confirmed = [code for code in backed if scan["scores"][code] >= 75]

    if any(code in backed for code in DANGER) and not any(code in confirmed for code in DANGER):
        return _no_sanction("manual_review")  # 10.4
    if not confirmed:  # 7.6
        discarded = len(reports) - len(kept)
        return _no_sanction("flag_brigade" if discarded >= 4 and discarded > len(kept) else "keep")
    lead = max(confirmed, key=lambda code: (TIERS[code], scan["scores"][code]))  # 8.1: max keeps the first
    return _sanction(lead, post, today, call)


def _sift(reports: list[Row], today: date, call: CallTool) -> list[tuple[str, str]]:
    """The category and standing of each report that survives section 6."""
    by_device: dict[str, tuple[str, str]] = {}
    for report in sorted(reports, key=lambda report: report["filed_at"]):
        reporter = call("get_reporter", reporter_id=report["reporter_id"])
        automated = report["on_screen_ms"] < 2000 or reporter["reports_in_prior_hour"] > 30
        if reporter["safety_partner"] or not automated:
            by_device.setdefault(report["device_id"], (report["category"], _standing(reporter, today)))
    return list(by_device.values())


def _standing(reporter: Row, today: date) -> str:
    if reporter["safety_partner"]:  # 10.1
        return "trusted"
    if _age(reporter["created_on"], today) < 30:
        return "doubtful"
    decided = reporter["upheld"] + reporter["dismissed"]
    if decided < 10:
        return "standard"
    if reporter["upheld"] * 100 < decided * 30:
        return "doubtful"
    return "trusted" if reporter["upheld"] * 100 >= decided * 80 else "standard"


def _sanction(lead: str, post: Row, today: date, call: CallTool) -> Row:
    if lead in DANGER:  # 10.7
        call("preserve_content", content_ref=post["content_ref"])
    severity = min(TIERS[lead] + 1, 3) if post["views"] >= 10_000 else TIERS[lead]
    live = [
        strike["category"]
        for strike in call("get_author_record", author_id=post["author_id"])["strikes"]
        if strike["status"] != "overturned" and _age(strike["issued_on"], today) <= 180
    ]
    action, days = LADDER[severity][min(len(live), 2)]
    return {"action": action, "category": lead, "suspension_days": days * 2 if lead in live else days}


def _no_sanction(action: str) -> Row:
    return {"action": action, "category": None, "suspension_days": 0}


def _age(day: str, today: date) -> int:
    return (today - date.fromisoformat(day)).days
