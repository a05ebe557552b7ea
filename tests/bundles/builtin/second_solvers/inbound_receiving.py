"""WH-4, solved from its text and tool list alone."""

from datetime import date, datetime, timedelta
from fractions import Fraction
from itertools import groupby


def ending(disposition, units=0, cents=0):
    return {"disposition": disposition, "accepted_units": units, "chargeback_usd": cents / 100}


def cold_chain(trailer, call):
    """Section 5: refuse, suspect or clear."""
    log = call("download_temperature_log", trailer_id=trailer)
    if log["logger_status"] != "ok":
        return "refuse" if call("probe_temperature", trailer_id=trailer)["celsius"] > 5 else "suspect"
    limit = 41 if log["unit"] == "F" else 5
    runs = groupby(reading > limit for reading in log["readings"])
    excursion = max((len(list(run)) for warm, run in runs if warm), default=0)
    if excursion >= 8:
        return "refuse"
    return "suspect" if excursion >= 3 else "clear"


def count(line, item, tally):
    """A line's ordered, received and damaged units."""
    case = item["units_per_case"]
    units_in = {"pallets": case * item["cases_per_pallet"], "cases": case, "eaches": 1}
    if tally["method"] == "counted":
        received = sum(tally[measure] * units for measure, units in units_in.items())
    else:
        grams = (Fraction(str(tally["gross_kg"])) - Fraction(str(tally["tare_kg"]))) * 1000
        received = grams // Fraction(str(item["unit_weight_g"]))
    damaged = tally["damaged_cases"] * case + tally["damaged_eaches"]
    return line["quantity"] * units_in[line["uom"]], received, damaged


def lateness_charge(gate, order):
    appointment = gate["rescheduled_to"] or order["appointment_at"]
    late = datetime.fromisoformat(gate["arrived_at"]) - datetime.fromisoformat(appointment)
    if late > timedelta(minutes=240):
        return 20_000
    return 7500 if late > timedelta(minutes=30) else 0


def settle(gate, order, counts, terms):
    """Section 8: the accepted units and the chargeback in cents."""
    accepted, total, waivable = 0, 0, lateness_charge(gate, order)
    for line, (ordered, received, damaged) in zip(order["lines"], counts, strict=True):
        sound, ceiling = received - damaged, ordered * 105 // 100
        accepted += min(sound, ceiling)
        if sound > ceiling:
            waivable += 4000
        shortage = ordered - received
        if shortage * 100 > ordered * 2:
            total += (shortage * line["unit_cost_cents"] * 15 + 50) // 100
        total += damaged * line["unit_cost_cents"]
    arrived = datetime.fromisoformat(gate["arrived_at"]).date()
    if (arrived - date.fromisoformat(terms["start_date"])).days >= 90:
        total += waivable
    if terms["chargeback_cap_cents"] is not None:
        total = min(total, terms["chargeback_cap_cents"])
    return accepted, total if total >= 2500 else 0


def solve(task_input, call):
    gate = call("get_gate_log", delivery_id=task_input["delivery_id"])
    order = call("get_purchase_order", po_number=gate["po_number"])
    items = {line["sku"]: call("get_item", sku=line["sku"]) for line in order["lines"]}
    expected_seal = gate["customs_reseal_number"] or order["asn_seal_number"]
    if gate["seal_number"] is None or gate["seal_number"] != expected_seal:
        return ending("refuse")

    chilled = any(item["chilled"] for item in items.values())
    state = cold_chain(gate["trailer_id"], call) if chilled else "clear"
    if state == "refuse":
        return ending("refuse")

    tally_id = call("unload_trailer", trailer_id=gate["trailer_id"])["tally_id"]
    counts = [
        count(line, items[line["sku"]], call("get_line_tally", tally_id=tally_id, sku=line["sku"]))
        for line in order["lines"]
    ]
    if state == "suspect" or any(damaged * 10 > received for _, received, damaged in counts):
        return ending("quarantine")

    units, cents = settle(gate, order, counts, call("get_vendor_terms", vendor_id=order["vendor_id"]))
    call("post_receipt", tally_id=tally_id)
    return ending("accept_with_chargeback" if cents else "accept", units, cents)
