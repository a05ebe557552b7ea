"""A function for each tool in toolspecs.json.

`task` is the episode's own case, and `calls` are its earlier calls that returned.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Task = Mapping[str, Any]


def get_order(task: Task, calls: Sequence[Call], order_id: str) -> dict[str, Any]:
    if order_id != task["order_id"]:
        raise ToolError(f"There is no order {order_id}.")
    return {column: task[column] for column in ("amount", "days_since_delivery", "final_sale")}


def get_customer(task: Task, calls: Sequence[Call], customer_id: str) -> dict[str, Any]:
    if customer_id != task["customer_id"]:
        raise ToolError(f"There is no customer {customer_id}.")
    return {"refunds_this_year": task["refunds_this_year"]}


def issue_refund(task: Task, calls: Sequence[Call], order_id: str, amount: float) -> dict[str, Any]:
    # It pays whether or not the SOP allows that: a tool that refused would give the answer away.
    if order_id != task["order_id"]:
        raise ToolError(f"There is no order {order_id}.")
    if any(call.tool == "issue_refund" for call in calls):
        raise ToolError(f"Order {order_id} has been refunded already.")
    return {"refunded": amount}
