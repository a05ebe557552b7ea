"""The moderation console. Each tool checks an id that only the input or an earlier result gives."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Row = Mapping[str, Any]


def _check(task: Row, name: str, value: str, source: str) -> None:
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def get_post(task: Row, calls: Sequence[Call], post_id: str) -> Row:
    _check(task, "post_id", post_id, "the task's input")
    return {key: task[key] for key in ("state", "views", "author_id", "board_id", "content_ref", "batch_id")}


def list_reports(task: Row, calls: Sequence[Call], batch_id: str) -> Row:
    _check(task, "batch_id", batch_id, "get_post")
    return {"reports": task["reports"]}


def get_reporter(task: Row, calls: Sequence[Call], reporter_id: str) -> Row:
    if reporter_id not in task["reporters"]:
        raise ToolError(f"Unknown reporter_id {reporter_id!r}. Use one from list_reports.")
    return {"reporter_id": reporter_id, **task["reporters"][reporter_id]}


def get_board_policy(task: Row, calls: Sequence[Call], board_id: str) -> Row:
    _check(task, "board_id", board_id, "get_post")
    return {"board_name": task["board_name"], "allowed_categories": task["allowed"]}


def scan_content(task: Row, calls: Sequence[Call], content_ref: str) -> Row:
    _check(task, "content_ref", content_ref, "get_post")
    if task["scanner"] != "main":
        return {"status": "unavailable", "outage_ref": task["outage_ref"]}
    return {"status": "ok", "scores": task["scores"]}


def scan_content_backup(task: Row, calls: Sequence[Call], content_ref: str, outage_ref: str) -> Row:
    _check(task, "content_ref", content_ref, "get_post")
    _check(task, "outage_ref", outage_ref, "scan_content, which gives one only when it is unavailable")
    if task["scanner"] != "backup":
        return {"status": "unavailable"}
    return {"status": "ok", "scores": task["scores"]}


def get_author_record(task: Row, calls: Sequence[Call], author_id: str) -> Row:
    _check(task, "author_id", author_id, "get_post")
    return {"strikes": task["strikes"]}


def preserve_content(task: Row, calls: Sequence[Call], content_ref: str) -> Row:
    _check(task, "content_ref", content_ref, "get_post")
    again = any(call.tool == "preserve_content" for call in calls)
    return {"status": "already_preserved" if again else "preserved"}
