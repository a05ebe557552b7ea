"""The gatehouse, purchasing records, the trailer's sensors and the dock."""

from sop_bundles.builtin.common import Calls, Row, check_id, columns, find, lookup, record


def _line(task: Row, sku: str, part: str) -> Row:
    parts = {line["order"]["sku"]: line[part] for line in task["lines"]}
    return find(parts, "sku", sku, "get_purchase_order")


def _order(task: Row) -> Row:
    header = {key: task[key] for key in ("vendor_id", "asn_seal_number", "appointment_at")}
    return header | {"lines": [line["order"] for line in task["lines"]]}


def _logger(task: Row) -> Row:
    if task["temperature_log"] is None:
        return {"logger_status": "unavailable"}
    return {"logger_status": "ok", **task["temperature_log"]}


get_gate_log = lookup("delivery_id", "the task", record("gate", ids=["po_number", "trailer_id"]))
get_purchase_order = lookup("po_number", "get_gate_log", _order)
download_temperature_log = lookup("trailer_id", "get_gate_log", _logger)
probe_temperature = lookup("trailer_id", "get_gate_log", columns(celsius="probe_celsius"))
unload_trailer = lookup("trailer_id", "get_gate_log", columns("tally_id"))
get_vendor_terms = lookup("vendor_id", "get_purchase_order", record("terms"))
post_receipt = lookup("tally_id", "unload_trailer", lambda task: {"posted": True})


def get_item(task: Row, calls: Calls, sku: str) -> Row:
    return _line(task, sku, "item")


def get_line_tally(task: Row, calls: Calls, tally_id: str, sku: str) -> Row:
    check_id(task, "tally_id", tally_id, "unload_trailer")
    return _line(task, sku, "tally")
