"""The classification office's records. Requesting a casting vote changes what list_ballots shows."""

from sop_bundles.builtin.common import Calls, Row, check_id, columns, find, lookup, record

_submission = record("submission", ids=["cut_id", "panel_id", "studio_id", "office_id"])

get_submission = lookup("submission_id", "the task's input", _submission)
get_scene_log = lookup("cut_id", "get_submission", columns("scenes", "rights_claims"))
get_studio_record = lookup("studio_id", "get_submission", columns("corrections"))


def list_ballots(task: Row, calls: Calls, panel_id: str) -> Row:
    check_id(task, "panel_id", panel_id, "get_submission")
    requested = any(call.tool == "request_casting_vote" for call in calls)
    return {"ballots": task["ballots"], "casting_vote": task["chair_vote"] if requested else None}


def get_reviewer(task: Row, calls: Calls, reviewer_id: str) -> Row:
    return {"reviewer_id": reviewer_id, **find(task["reviewers"], "reviewer_id", reviewer_id, "list_ballots")}


def request_casting_vote(task: Row, calls: Calls, panel_id: str) -> Row:
    check_id(task, "panel_id", panel_id, "get_submission")
    return {"status": "recorded" if task["chair_vote"] else "chair_unavailable"}


def get_desk_calendar(task: Row, calls: Calls, office_id: str, desk: str) -> Row:
    check_id(task, "office_id", office_id, "get_submission")
    return {"desk": desk, "closed_dates": task["closed_dates"][desk]}
