"""The support desk's systems. A line test shows the effect of the fixes made earlier in the episode."""

from sop_bundles import ToolError
from sop_bundles.builtin.common import Calls, Row, check_id, columns, lookup

FIXES = ("reprovision_line", "restart_gateway", "factory_reset_gateway")


def _act(task: Row, calls: Calls, line_id: str, test_id: str) -> Row:
    check_id(task, "line_id", line_id, "get_account")
    on_line = [call for call in calls if call.tool in (*FIXES, "run_line_test")]
    if not on_line or on_line[-1].result.get("test_id") != test_id:
        raise ToolError(f"{test_id!r} is not the line's current test. Call run_line_test and quote its id.")
    return {"accepted": True}


reprovision_line = restart_gateway = factory_reset_gateway = book_technician = _act
get_node_incidents = lookup("node_id", "get_account", columns("incidents"))


def check_caller(task: Row, calls: Calls, ticket_id: str) -> Row:
    check_id(task, "ticket_id", ticket_id, "the ticket")
    return {**task["caller"], "session_token": task["session_token"]}


def get_account(task: Row, calls: Calls, session_token: str) -> Row:
    check_id(task, "session_token", session_token, "check_caller")
    return {**task["account"], "line_id": task["line_id"], "node_id": task["node_id"]}


def run_line_test(task: Row, calls: Calls, line_id: str) -> Row:
    check_id(task, "line_id", line_id, "get_account")
    made = [fix for fix in FIXES if any(call.tool == fix for call in calls)]
    reading = dict(task["first_reading"])
    for fix in made:
        reading |= task["effects"][fix]
    return {"test_id": task["test_ids"][len(made)], **reading}
