"""The moderation console. Each tool checks an id that only the input or an earlier result gives."""

from sop_bundles.builtin.common import Calls, Row, check_id, columns, find, lookup

_post = columns("state", "views", "author_id", "board_id", "content_ref", "batch_id")

get_post = lookup("post_id", "the task's input", _post)
list_reports = lookup("batch_id", "get_post", columns("reports"))
get_board_policy = lookup("board_id", "get_post", columns("board_name", allowed_categories="allowed"))
get_author_record = lookup("author_id", "get_post", columns("strikes"))


def get_reporter(task: Row, calls: Calls, reporter_id: str) -> Row:
    return {"reporter_id": reporter_id, **find(task["reporters"], "reporter_id", reporter_id, "list_reports")}


def scan_content(task: Row, calls: Calls, content_ref: str) -> Row:
    check_id(task, "content_ref", content_ref, "get_post")
    if task["scanner"] != "main":
        return {"status": "unavailable", "outage_ref": task["outage_ref"]}
    return {"status": "ok", "scores": task["scores"]}


def scan_content_backup(task: Row, calls: Calls, content_ref: str, outage_ref: str) -> Row:
    check_id(task, "content_ref", content_ref, "get_post")
    check_id(task, "outage_ref", outage_ref, "scan_content, which gives one only when it is unavailable")
    if task["scanner"] != "backup":
        return {"status": "unavailable"}
    return {"status": "ok", "scores": task["scores"]}


def preserve_content(task: Row, calls: Calls, content_ref: str) -> Row:
    check_id(task, "content_ref", content_ref, "get_post")
    again = any(call.tool == "preserve_content" for call in calls)
    return {"status": "already_preserved" if again else "preserved"}
