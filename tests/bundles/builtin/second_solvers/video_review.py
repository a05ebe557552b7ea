"""CO-03, solved from its text and tool list alone."""

from collections import Counter
from datetime import date, datetime, timedelta

RATINGS = ("ALL", "AGE_7", "AGE_12", "AGE_16", "AGE_18")
WORKING_DAYS = {"legal": 2, "standards": 3, "partner": 4, "panel": 5}
DAY = timedelta(days=1)


def is_void(ballot, reviewer, submission):
    cast = datetime.fromisoformat(ballot["cast_at"]).date()
    return (
        ballot["cut_id"] != submission["cut_id"]
        or ballot["watched_s"] * 10 < submission["runtime_s"] * 9
        or cast > date.fromisoformat(reviewer["certified_until"])
        or any(
            tie["ended_on"] is None or (cast - date.fromisoformat(tie["ended_on"])).days <= 365
            for tie in reviewer["studio_ties"]
            if tie["studio_id"] == submission["studio_id"]
        )
    )


def counting_votes(submission, call):
    """Section 6: the step on the scale and the reviewer's grade, for each ballot that counts."""
    ballots = call("list_ballots", panel_id=submission["panel_id"])["ballots"]
    latest = {b["reviewer_id"]: b for b in sorted(ballots, key=lambda ballot: ballot["cast_at"])}
    votes = []
    for reviewer_id, ballot in latest.items():
        reviewer = call("get_reviewer", reviewer_id=reviewer_id)
        if not is_void(ballot, reviewer, submission):
            votes.append((RATINGS.index(ballot["rating"]), reviewer["grade"]))
    return votes


def panel_step(votes, panel, call):
    """Section 7: the panel's rating as a step, or None if the tie stands."""
    everyone = Counter(step for step, _ in votes)
    leads = Counter(step for step, grade in votes if grade == "lead")
    best = max((everyone[step], leads[step]) for step in everyone)
    contenders = sorted(step for step in everyone if (everyone[step], leads[step]) == best)
    if contenders[-1] - contenders[0] <= 1:
        return contenders[-1]
    if call("request_casting_vote", panel_id=panel)["status"] != "recorded":
        return None
    vote = call("list_ballots", panel_id=panel)["casting_vote"]
    return next((step for step in contenders if RATINGS[step] == vote), None)


def floor_step(scenes, genre):
    """Paragraphs 8.1, 8.2 and 11.1. No floor is the same as the mildest rating."""
    strong = {n for s in scenes if s["intensity"] == "strong" for n in range(s["start_s"], s["end_s"])}
    if any(scene["intensity"] == "extreme" for scene in scenes):
        floor = "AGE_18"
    elif len(strong) > 60:
        floor = "AGE_16"
    else:
        return 0
    return RATINGS.index(floor) - (genre == "documentary")


def classify(submission, today, call):
    """Sections 5 to 9: the desk that gets the case, if any, and the final rating, if any."""
    log = call("get_scene_log", cut_id=submission["cut_id"])
    if any(claim["status"] == "open" for claim in log["rights_claims"]):
        return "legal", None
    votes = counting_votes(submission, call)
    if len(votes) < 3:
        return "panel", None
    step = panel_step(votes, submission["panel_id"], call)
    floor = floor_step(log["scenes"], submission["genre"])
    if step is None or floor - step >= 2:
        return "standards", None
    final = max(step, floor)
    if final - RATINGS.index(submission["declared_rating"]) >= 2:
        corrections = call("get_studio_record", studio_id=submission["studio_id"])["corrections"]
        upheld = [date.fromisoformat(c["dated"]) for c in corrections if c["status"] == "upheld"]
        if sum((today - day).days <= 365 for day in upheld) >= 2:
            return "partner", RATINGS[final]
    return None, RATINGS[final]


def due_date(desk, submission, opened, call):
    closed = call("get_desk_calendar", office_id=submission["office_id"], desk=desk)["closed_dates"]
    day = opened.date() + DAY * (opened.hour >= 17)
    allowed = []
    while len(allowed) < WORKING_DAYS[desk]:
        day += DAY
        if day.weekday() < 5 and day.isoformat() not in closed:
            allowed.append(day.isoformat())
    if submission["premiere_on"] and desk != "legal":
        allowed = [day for day in allowed if day < submission["premiere_on"]]
    return allowed[-1]


def solve(task_input, call):
    opened = datetime.fromisoformat(task_input["opened_at"])
    submission = call("get_submission", submission_id=task_input["submission_id"])
    desk, rating = classify(submission, opened.date(), call)
    if desk is None:
        return {"outcome": "publish", "rating": rating, "due_on": None}
    return {
        "outcome": f"escalate_{desk}",
        "rating": rating,
        "due_on": due_date(desk, submission, opened, call),
    }
