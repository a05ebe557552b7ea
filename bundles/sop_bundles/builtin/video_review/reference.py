"""Follows CO-03 from the input and the tools. Comments give the section."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from itertools import count, islice
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

RATINGS = ("ALL", "AGE_7", "AGE_12", "AGE_16", "AGE_18")
WORKING_DAYS = {"legal": 2, "standards": 3, "partner": 4, "panel": 5}


def solve(task_input: Row, call: CallTool) -> Row:
    opened = datetime.fromisoformat(task_input["opened_at"])
    video = call("get_submission", submission_id=task_input["submission_id"])
    desk, rating = _route(video, opened.date(), call)
    if desk is None:
        return {"outcome": "publish", "rating": rating, "due_on": None}
    return {"outcome": f"escalate_{desk}", "rating": rating, "due_on": _due(desk, video, opened, call)}


def _route(video: Row, today: date, call: CallTool) -> tuple[str | None, str | None]:
    """Sections 5 to 9: the desk, if any, and the final rating, if any."""
    log = call("get_scene_log", cut_id=video["cut_id"])
    if any(claim["status"] == "open" for claim in log["rights_claims"]):
        return "legal", None
    votes = _votes(video, call)
    if len(votes) < 3:
        return "panel", None
    rating = _elect(votes, video, call)
    if rating is None:
        return "standards", None
    floor = _floor(log["scenes"], video["genre"])
    if _steps(rating, floor) >= 2:
        return "standards", None
    rating = max(rating, floor, key=RATINGS.index)
    if _steps(video["declared_rating"], rating) >= 2:
        recent = [
            entry
            for entry in call("get_studio_record", studio_id=video["studio_id"])["corrections"]
            if entry["status"] == "upheld" and (today - date.fromisoformat(entry["dated"])).days <= 365
        ]
        if len(recent) >= 2:
            return "partner", rating
    return None, rating


def _votes(video: Row, call: CallTool) -> list[tuple[str, str]]:
    """The rating and the reviewer's grade of each ballot that counts under section 6."""
    ballots = call("list_ballots", panel_id=video["panel_id"])["ballots"]
    latest = {ballot["reviewer_id"]: ballot for ballot in sorted(ballots, key=lambda b: b["cast_at"])}
    votes = []
    for reviewer_id, ballot in latest.items():
        reviewer = call("get_reviewer", reviewer_id=reviewer_id)
        cast = datetime.fromisoformat(ballot["cast_at"]).date()
        conflicted = any(
            tie["ended_on"] is None or (cast - date.fromisoformat(tie["ended_on"])).days <= 365
            for tie in reviewer["studio_ties"]
            if tie["studio_id"] == video["studio_id"]
        )
        if (
            ballot["cut_id"] == video["cut_id"]
            and ballot["watched_s"] * 100 >= video["runtime_s"] * 90
            and cast <= date.fromisoformat(reviewer["certified_until"])
            and not conflicted
        ):
            votes.append((ballot["rating"], reviewer["grade"]))
    return votes


def _elect(votes: list[tuple[str, str]], video: Row, call: CallTool) -> str | None:
    """Section 7. Comparing (votes, lead votes) as pairs applies 7.1 and then 7.2(a)."""
    ratings = [rating for rating, _ in votes]
    support = {rating: (ratings.count(rating), votes.count((rating, "lead"))) for rating in RATINGS}
    contenders = [rating for rating in RATINGS if support[rating] == max(support.values())]
    mildest, strictest = min(contenders, key=RATINGS.index), max(contenders, key=RATINGS.index)
    if _steps(mildest, strictest) <= 1:  # One contender, or two neighbours.
        return strictest
    call("request_casting_vote", panel_id=video["panel_id"])
    vote = call("list_ballots", panel_id=video["panel_id"])["casting_vote"]
    return str(vote) if vote in contenders else None


def _floor(scenes: list[Row], genre: str) -> str:
    """8.1, with 11.1."""
    if any(scene["intensity"] == "extreme" for scene in scenes):
        return "AGE_16" if genre == "documentary" else "AGE_18"
    strong = [range(scene["start_s"], scene["end_s"]) for scene in scenes if scene["intensity"] == "strong"]
    if len({second for seconds in strong for second in seconds}) > 60:
        return "AGE_12" if genre == "documentary" else "AGE_16"
    return "ALL"


def _due(desk: str, video: Row, opened: datetime, call: CallTool) -> str:
    closed = call("get_desk_calendar", office_id=video["office_id"], desk=desk)["closed_dates"]
    zero = opened.date() + timedelta(days=1) if opened.hour >= 17 else opened.date()  # 11.2
    following = (zero + timedelta(days=n) for n in count(1))
    working = (day.isoformat() for day in following if day.weekday() < 5 and day.isoformat() not in closed)
    allowed = list(islice(working, WORKING_DAYS[desk]))
    if video["premiere_on"] and desk != "legal":  # 11.3
        allowed = [day for day in allowed if day < video["premiere_on"]]
    return max(allowed)


def _steps(lower: str, upper: str) -> int:
    return RATINGS.index(upper) - RATINGS.index(lower)
