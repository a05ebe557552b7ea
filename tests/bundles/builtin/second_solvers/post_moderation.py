"""TS-14, solved from its text and tool list alone."""

from collections import Counter
from datetime import date
from fractions import Fraction

TIERS = {"THREAT": 3, "PRIVACY": 3, "HARASS": 2, "GOODS": 2, "GRAPHIC": 1, "SPAM": 1}
GRAVE = {category for category, tier in TIERS.items() if tier == 3}
LADDER = {
    1: (("label", 0), ("label", 0), ("remove", 0)),
    2: (("remove", 0), ("suspend", 3), ("suspend", 7)),
    3: (("suspend", 7), ("suspend", 14), ("ban", 0)),
}


def ending(action, category=None, days=0):
    return {"action": action, "category": category, "suspension_days": days}


def age(today, text):
    return (today - date.fromisoformat(text)).days


def standing(reporter, today):
    if reporter["safety_partner"]:
        return "trusted"
    if age(today, reporter["created_on"]) < 30:
        return "doubtful"
    decided = reporter["upheld"] + reporter["dismissed"]
    if decided < 10:
        return "standard"
    percent = Fraction(100 * reporter["upheld"], decided)
    if percent < 30:
        return "doubtful"
    return "trusted" if percent >= 80 else "standard"


def sift(reports, today, call):
    """Section 6: the backed categories, and how many reports were discarded."""
    devices, votes = set(), Counter()
    for report in sorted(reports, key=lambda report: report["filed_at"]):
        reporter = call("get_reporter", reporter_id=report["reporter_id"])
        scripted = report["on_screen_ms"] < 2000 or reporter["reports_in_prior_hour"] > 30
        if (scripted and not reporter["safety_partner"]) or report["device_id"] in devices:
            continue
        devices.add(report["device_id"])
        votes[report["category"], standing(reporter, today)] += 1
    backed = {code for code in TIERS if votes[code, "trusted"] or votes[code, "standard"] >= 3}
    return backed, len(reports) - len(devices)


def confirm(content, backed, call):
    """The score of each category that a scanner confirms, or None if neither scanner answers."""
    scan = call("scan_content", content_ref=content)
    if scan["status"] == "ok":
        return {code: n for code, n in scan["scores"].items() if n >= (60 if code in backed else 90)}
    scan = call("scan_content_backup", content_ref=content, outage_ref=scan["outage_ref"])
    if scan["status"] == "ok":
        return {code: n for code, n in scan["scores"].items() if code in backed and n >= 75}
    return None


def sanction(post, lead, today, call):
    severity = min(3, TIERS[lead] + (post["views"] >= 10_000))
    live = [
        strike["category"]
        for strike in call("get_author_record", author_id=post["author_id"])["strikes"]
        if strike["status"] != "overturned" and age(today, strike["issued_on"]) <= 180
    ]
    action, days = LADDER[severity][min(len(live), 2)]
    if lead in GRAVE:
        call("preserve_content", content_ref=post["content_ref"])
    return ending(action, lead, days * 2 if lead in live else days)


def solve(task_input, call):
    today = date.fromisoformat(task_input["opened_on"])
    post = call("get_post", post_id=task_input["post_id"])
    reports = call("list_reports", batch_id=post["batch_id"])["reports"]
    if post["state"] == "deleted" and not any(report["category"] in GRAVE for report in reports):
        return ending("close_deleted")

    backed, discarded = sift(reports, today, call)
    allowed = set(call("get_board_policy", board_id=post["board_id"])["allowed_categories"]) - GRAVE
    backed -= allowed
    scores = confirm(post["content_ref"], backed, call)
    confirmed = [code for code in TIERS if code in (scores or {}) and code not in allowed]
    if (scores is None and backed) or (backed & GRAVE and GRAVE.isdisjoint(confirmed)):
        return ending("manual_review")
    if not confirmed:
        return ending("flag_brigade" if discarded >= 4 and discarded * 2 > len(reports) else "keep")
    return sanction(post, max(confirmed, key=lambda code: (TIERS[code], scores[code])), today, call)
