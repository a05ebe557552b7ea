"""Follows WH-4 from the delivery and the tools. Money is in cents; comments give the sections."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import groupby
from typing import Any, NamedTuple

from sop_bundles import CallTool

Record = Mapping[str, Any]
NOTHING = {"accepted_units": 0, "chargeback_usd": 0}


class Line(NamedTuple):
    ordered: int
    received: int
    damaged: int
    unit_cost: int


def solve(delivery: Record, call: CallTool) -> dict[str, Any]:
    gate = call("get_gate_log", delivery_id=delivery["delivery_id"])
    order = call("get_purchase_order", po_number=gate["po_number"])
    items = {line["sku"]: call("get_item", sku=line["sku"]) for line in order["lines"]}
    if gate["seal_number"] != (gate["customs_reseal_number"] or order["asn_seal_number"]):  # 4, 10.1
        return {"disposition": "refuse", **NOTHING}
    chilled = any(item["chilled"] for item in items.values())
    condition = cold_chain(gate["trailer_id"], call) if chilled else "good"
    if condition == "spoilt":
        return {"disposition": "refuse", **NOTHING}

    tally_id = call("unload_trailer", trailer_id=gate["trailer_id"])["tally_id"]
    lines = [
        in_units(line, items[line["sku"]], call("get_line_tally", tally_id=tally_id, sku=line["sku"]))
        for line in order["lines"]
    ]
    if condition == "suspect" or any(line.damaged > line.received * Decimal("0.10") for line in lines):  # 7
        return {"disposition": "quarantine", **NOTHING}

    terms = call("get_vendor_terms", vendor_id=order["vendor_id"])
    accepted, cents = settle(lines, gate, order, terms)
    call("post_receipt", tally_id=tally_id)
    disposition = "accept_with_chargeback" if cents else "accept"
    return {"disposition": disposition, "accepted_units": accepted, "chargeback_usd": cents / 100}


def cold_chain(trailer_id: str, call: CallTool) -> str:  # 5
    log = call("download_temperature_log", trailer_id=trailer_id)
    if log["logger_status"] == "unavailable":
        return "spoilt" if call("probe_temperature", trailer_id=trailer_id)["celsius"] > 5.0 else "suspect"
    limit = 41.0 if log["unit"] == "F" else 5.0
    runs = [len(list(run)) for warm, run in groupby(value > limit for value in log["readings"]) if warm]
    excursion = max(runs, default=0)
    if excursion >= 8:
        return "spoilt"
    return "suspect" if excursion >= 3 else "good"


def in_units(line: Record, item: Record, tally: Record) -> Line:  # 2.1, 6
    case = item["units_per_case"]
    size = {"eaches": 1, "cases": case, "pallets": case * item["cases_per_pallet"]}
    if tally["method"] == "weighed":
        net_kg = Decimal(str(tally["gross_kg"])) - Decimal(str(tally["tare_kg"]))
        received = int(net_kg * 1000 // item["unit_weight_g"])
    else:
        received = sum(tally[pack] * units for pack, units in size.items())
    damaged = tally["damaged_cases"] * case + tally["damaged_eaches"]
    return Line(line["quantity"] * size[line["uom"]], received, damaged, line["unit_cost_cents"])


def settle(lines: list[Line], gate: Record, order: Record, terms: Record) -> tuple[int, int]:  # 8, 10
    """The accepted units and the chargeback."""
    accepted = total = fees = 0
    for line in lines:
        sound, ceiling = line.received - line.damaged, int(line.ordered * Decimal("1.05"))
        accepted += min(sound, ceiling)
        if sound > ceiling:
            fees += 4000
        if (missing := line.ordered - line.received) > line.ordered * Decimal("0.02"):
            total += int((missing * line.unit_cost * Decimal("0.15")).to_integral_value(ROUND_HALF_UP))
        total += line.damaged * line.unit_cost

    arrived = datetime.fromisoformat(gate["arrived_at"])
    late = arrived - datetime.fromisoformat(gate["rescheduled_to"] or order["appointment_at"])
    if late > timedelta(minutes=240):
        fees += 20000
    elif late > timedelta(minutes=30):
        fees += 7500
    if (arrived.date() - date.fromisoformat(terms["start_date"])).days >= 90:
        total += fees
    if terms["chargeback_cap_cents"] is not None:
        total = min(total, terms["chargeback_cap_cents"])
    return accepted, 0 if total < 2500 else total
