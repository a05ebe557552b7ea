"""The classification office's records. Requesting a casting vote changes what list_ballots shows."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Row = Mapping[str, Any]


def _check(task: Row, name: str, value: str, source: str = "get_submission") -> None:
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def get_submission(task: Row, calls: Sequence[Call], submission_id: str) -> Row:
    _check(task, "submission_id", submission_id, "the task's input")
    ids = {key: task[key] for key in ("cut_id", "panel_id", "studio_id", "office_id")}
    return {**ids, **task["submission"]}


def get_scene_log(task: Row, calls: Sequence[Call], cut_id: str) -> Row:
    _check(task, "cut_id", cut_id)
    return {"scenes": task["scenes"], "rights_claims": task["rights_claims"]}


def list_ballots(task: Row, calls: Sequence[Call], panel_id: str) -> Row:
    _check(task, "panel_id", panel_id)
    requested = any(call.tool == "request_casting_vote" for call in calls)
    return {"ballots": task["ballots"], "casting_vote": task["chair_vote"] if requested else None}


def get_reviewer(task: Row, calls: Sequence[Call], reviewer_id: str) -> Row:
    if reviewer_id not in task["reviewers"]:
        raise ToolError(f"Unknown reviewer_id {reviewer_id!r}. Use one from list_ballots.")
    return {"reviewer_id": reviewer_id, **task["reviewers"][reviewer_id]}


def request_casting_vote(task: Row, calls: Sequence[Call], panel_id: str) -> Row:
    _check(task, "panel_id", panel_id)
    return {"status": "recorded" if task["chair_vote"] else "chair_unavailable"}


def get_studio_record(task: Row, calls: Sequence[Call], studio_id: str) -> Row:
    _check(task, "studio_id", studio_id)
    return {"corrections": task["corrections"]}


def get_desk_calendar(task: Row, calls: Sequence[Call], office_id: str, desk: str) -> Row:
    _check(task, "office_id", office_id)
    return {"desk": desk, "closed_dates": task["closed_dates"][desk]}
