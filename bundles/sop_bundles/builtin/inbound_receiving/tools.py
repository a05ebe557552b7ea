"""The gatehouse, purchasing records, the trailer's sensors and the dock."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles import Call, ToolError

Task = Mapping[str, Any]
Calls = Sequence[Call]
Result = dict[str, Any]


def _check(task: Task, name: str, value: str, source: str) -> None:
    if value != task[name]:
        raise ToolError(f"Unknown {name} {value!r}. Use the one from {source}.")


def _line(task: Task, sku: str, part: str) -> Result:
    for line in task["lines"]:
        if line["order"]["sku"] == sku:
            return dict(line[part])
    raise ToolError(f"Unknown sku {sku!r}. Use one from get_purchase_order.")


def get_gate_log(task: Task, calls: Calls, delivery_id: str) -> Result:
    _check(task, "delivery_id", delivery_id, "the task")
    return {"po_number": task["po_number"], "trailer_id": task["trailer_id"], **task["gate"]}


def get_purchase_order(task: Task, calls: Calls, po_number: str) -> Result:
    _check(task, "po_number", po_number, "get_gate_log")
    header = {key: task[key] for key in ("vendor_id", "asn_seal_number", "appointment_at")}
    return header | {"lines": [line["order"] for line in task["lines"]]}


def get_item(task: Task, calls: Calls, sku: str) -> Result:
    return _line(task, sku, "item")


def download_temperature_log(task: Task, calls: Calls, trailer_id: str) -> Result:
    _check(task, "trailer_id", trailer_id, "get_gate_log")
    if task["temperature_log"] is None:
        return {"logger_status": "unavailable"}
    return {"logger_status": "ok", **task["temperature_log"]}


def probe_temperature(task: Task, calls: Calls, trailer_id: str) -> Result:
    _check(task, "trailer_id", trailer_id, "get_gate_log")
    return {"celsius": task["probe_celsius"]}


def unload_trailer(task: Task, calls: Calls, trailer_id: str) -> Result:
    _check(task, "trailer_id", trailer_id, "get_gate_log")
    return {"tally_id": task["tally_id"]}


def get_line_tally(task: Task, calls: Calls, tally_id: str, sku: str) -> Result:
    _check(task, "tally_id", tally_id, "unload_trailer")
    return _line(task, sku, "tally")


def get_vendor_terms(task: Task, calls: Calls, vendor_id: str) -> Result:
    _check(task, "vendor_id", vendor_id, "get_purchase_order")
    return dict(task["terms"])


def post_receipt(task: Task, calls: Calls, tally_id: str) -> Result:
    _check(task, "tally_id", tally_id, "unload_trailer")
    return {"posted": True}
