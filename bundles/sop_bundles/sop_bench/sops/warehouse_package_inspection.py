"""warehouse_package_inspection: find a shipment's problems and set its status.

Repaired: the folder loads, and the findings leave its input. Barcode, damage and chargeback come from the
table, and reports accept negative charges.
Still at fault: the text does not explain the labels of the 22 faultless shipments. On all the others, the
status that the barcode tool returns is the label.

The reference assumes that a shipment with no problem keeps its first status, Pending. The text
names no other for it.

The status and report tools work from their arguments alone, since the table's status is the label.
They date their results with the shipment's receipt, so that a call can be repeated.
"""

import hashlib
from collections import Counter
from datetime import datetime

from sop_bundles.bundle import ToolError
from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, RowTool, lookup
from sop_bundles.sop_bench.shorthand import all_before, choices, steps, types

_KEY = "po_number"
_BARCODE = "confirmed_product_id received_product_bar_code"
_QUANTITIES = "ordered_quantity confirmed_quantity received_quantity"
_WAREHOUSES = "intended_warehouse_id actual_warehouse_id"
_CHARGE = "problem_type ordered_quantity received_quantity unit_cost"
_CHECKS = "calculateQuantityVariance verifyWarehouseLocation assessPackageCondition"
_RETURNED = "Returned to Vendor"
_STATUSES = ("Pending", "Processing", "Resolved", _RETURNED)
_PROBLEMS = (
    "Wrong Item",
    "Wrong Warehouse",
    "Vendor Damaged",
    *(f"{kind} Quantity" for kind in ("Cancelled", "Overage", "Underage", "Severe Unmatched", "Unconfirmed")),
)


def _barcode(row: Row) -> Row:
    if row["barcode_match"]:
        return {"barcode_match": True, "problem_type": [], "resolution_status": "Processing"}
    return {"barcode_match": False, "problem_type": ["Wrong Item"], "resolution_status": _RETURNED}


def _condition(row: Row) -> Row:
    if row["package_condition"] == "damaged":
        return {"package_condition": "damaged", "problem_type": ["Vendor Damaged"]}
    return {"package_condition": "intact", "problem_type": []}


def _location(row: Row) -> Row:
    same = row["intended_warehouse_id"] == row["actual_warehouse_id"]
    return {"location_match": same, "problem_type": [] if same else ["Wrong Warehouse"]}


def _chargeback(row: Row) -> Row:
    return {"chargeable": row["chargeable"], "charge_amount": round(float(row["charge_back_amt"] or 0), 2)}


def _number(arguments: Row, name: str, default: float) -> float:
    value = default if arguments.get(name) is None else arguments[name]
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ToolError(f"{name} must be a number.")
    return value


def _variance(row: Row, arguments: Row) -> Row:
    limit = _number(arguments, "QVT", 5)
    ordered, confirmed, received = (row[name] for name in _QUANTITIES.split())
    if confirmed == 0:
        return {"quantity_variance": 0, "problem_type": ["Cancelled Quantity"], "chargeable": False}
    percent = 100 * (received - confirmed) / confirmed
    found = {
        "Overage Quantity": received > ordered,
        "Underage Quantity": received < ordered,
        "Severe Unmatched Quantity": abs(percent) > limit,
    }
    return {
        "quantity_variance": round(percent, 2),
        "problem_type": [problem for problem, holds in found.items() if holds],
        "chargeable": any(found.values()) and received <= ordered,
    }


def _problems(arguments: Row) -> list[str]:
    problems = arguments["problem_type"]
    if not isinstance(problems, list) or any(problem not in _PROBLEMS for problem in problems):
        raise ToolError(f"problem_type must be a list drawn from: {', '.join(_PROBLEMS)}. It may be empty.")
    return problems


def _status(arguments: Row, name: str) -> str:
    status = arguments.get(name) or "Pending"
    if status not in _STATUSES:
        raise ToolError(f"{name} must be one of: {', '.join(_STATUSES)}.")
    return status


def _received(row: Row) -> datetime:
    return datetime.strptime(row["receipt_date"], "%m/%d/%y")


def _update_status(row: Row, arguments: Row) -> Row:
    problems, status = _problems(arguments), _status(arguments, "current_status")
    if "Wrong Item" in problems:
        status = _RETURNED
    elif problems and status == "Pending":
        status = "Processing"
    return {"resolution_status": status, "updated_at": _received(row).isoformat()}


def _report(row: Row, arguments: Row) -> Row:
    problems, charge = _problems(arguments), _number(arguments, "charge_amount", 0.0)
    first, day = next(iter(problems), "None"), _received(row).date().isoformat()
    return {
        "report_id": f"RPT-{hashlib.sha256(row[_KEY].encode()).hexdigest()[:8]}",
        "problem_summary": {
            "total_problems": len(problems),
            "unique_problems": len(set(problems)),
            "problems_breakdown": dict(Counter(problems)),
            "primary_issue": first,
        },
        "chargeback_details": {
            "chargeable": charge > 0,
            "charge_amount": charge,
            "charge_date": day,
            "charge_reason": first,
        },
        "resolution_details": {
            "current_status": _status(arguments, "resolution_status"),
            "status_date": day,
            "requires_return": "Wrong Item" in problems,
            "next_steps": [f"Follow up with the vendor: {problem}" for problem in dict.fromkeys(problems)],
        },
    }


def solve(facts: Facts) -> Row:
    facts.update(charge_amount=0.0, current_status="Pending")
    if facts.ask("validateBarcode")["barcode_match"]:
        results = [facts.ask(tool) for tool in _CHECKS.split()]
        facts["problem_type"] = [problem for result in results for problem in result["problem_type"]]
        facts.learn("calculateChargeback updateResolutionStatus")
    else:
        facts.update(problem_type=["Wrong Item"], resolution_status=_RETURNED)
    facts.ask("generateProblemReport", "charge_amount resolution_status")
    return {"resolution_status": facts["resolution_status"]}


OVERLAY = Overlay(
    known_by="po_number received_product_bar_code charge_back_amt",
    digests="95d636c7b226af57 8a94b979de9aa4c5 aaa6cc652400f1ba",
    description="Inspect a delivery for the wrong item, count, place or condition.",
    input_columns=f"{_KEY} vendor_id vendor_name product_name {_BARCODE} {_QUANTITIES} {_WAREHOUSES} "
    "receipt_date package_image_path unit_cost",
    column_types=types(
        text="confirmed_product_id receipt_date",
        integer=_QUANTITIES,
        number="unit_cost charge_back_amt",
        boolean="barcode_match chargeable",
    ),
    decision={"resolution_status": choices(*_STATUSES)},
    required=[
        *steps("validateBarcode generateProblemReport", _KEY),
        *steps(_CHECKS, _KEY, when={"barcode_match": True}),
        *steps("calculateChargeback updateResolutionStatus", _KEY, when={"resolution_status": "Processing"}),
    ],
    order=[
        *(["validateBarcode", tool] for tool in _CHECKS.split()),
        *all_before(_CHECKS, "calculateChargeback"),
    ],
    forbidden=steps(f"{_CHECKS} calculateChargeback", when={"barcode_match": False}),
    tools={
        "validateBarcode": lookup(_KEY, _barcode, needs=_BARCODE),
        "calculateQuantityVariance": RowTool(_KEY, _variance, match=_QUANTITIES),
        "verifyWarehouseLocation": lookup(_KEY, _location, match=_WAREHOUSES),
        "assessPackageCondition": lookup(_KEY, _condition, needs="package_image_path"),
        "calculateChargeback": lookup(_KEY, _chargeback, needs=_CHARGE),
        "updateResolutionStatus": RowTool(_KEY, _update_status, needs="problem_type current_status"),
        "generateProblemReport": RowTool(_KEY, _report, match="vendor_id", needs="vendor_name problem_type"),
    },
    solve=solve,
    picture_column="received_product_bar_code",
)
