"""The Dangerous Goods Desk's systems. Each answers only for an id that an earlier one gave."""

from sop_bundles.builtin.common import Calls, Row, check_id, columns, lookup, one_of, record


def _lot_report(task: Row) -> Row:
    return {"status": "found", "report": task["report"]} if task["report"] else {"status": "no_report"}


def _lab(task: Row) -> Row:
    if task["lab_down"]:
        return {"status": "unavailable", "outage_reference": task["outage_reference"]}
    return _lot_report(task)


def _figures(task: Row) -> Row:
    return {sheet["cover"]["sheet_id"]: sheet["figures"] for sheet in task["sheets"]}


get_consignment = lookup(
    "consignment_id", "the booking", columns("mode", "product_code", "lot_number", "packaging_id", "lines")
)
list_safety_sheets = lookup(
    "product_code", "get_consignment", lambda task: {"sheets": [sheet["cover"] for sheet in task["sheets"]]}
)
read_safety_sheet = one_of("sheet_id", "list_safety_sheets", _figures)
get_lab_report = lookup("lot_number", "get_consignment", _lab)
get_packaging_certificate = lookup("packaging_id", "get_consignment", record("certificate"))
open_document_request = lookup("product_code", "get_consignment", lambda task: {"status": "opened"})


def search_lab_archive(task: Row, calls: Calls, lot_number: str, outage_reference: str) -> Row:
    check_id(task, "lot_number", lot_number, "get_consignment")
    check_id(task, "outage_reference", outage_reference, "get_lab_report, which gives one only in an outage")
    return {"status": "unavailable"} if task["archive_down"] else _lot_report(task)
