"""Follows the SOP with only what an agent has: the task's input and the tools."""

from collections.abc import Mapping
from typing import Any

from sop_bundles import CallTool


def solve(task_input: Mapping[str, Any], call: CallTool) -> dict[str, Any]:
    order = call("get_order", order_id=task_input["order_id"])
    if order["final_sale"] or order["days_since_delivery"] > 30:
        return {"decision": "deny"}
    customer = call("get_customer", customer_id=task_input["customer_id"])
    if order["amount"] > 200 or customer["refunds_this_year"] >= 3:
        return {"decision": "escalate"}
    call("issue_refund", order_id=task_input["order_id"], amount=order["amount"])
    return {"decision": "approve"}
