"""DG-210, solved from its text and tool list alone."""

from datetime import date
from fractions import Fraction

TEMPERATURES = ("flash_point", "boiling_point")
PROPERTIES = (*TEMPERATURES, "oral_ld50", "skin_damage_minutes")
PRECEDENCE = {
    "I": ("toxic", "flammable", "corrosive"),
    "II": ("flammable", "corrosive", "toxic"),
    "III": ("corrosive", "flammable", "toxic"),
}
MILLILITRES = {"mL": 1, "cL": 10, "L": 1000}
LARGEST_INNER = {"II": 1000, "III": 5000}
GOOD_GRADES = {"road": {"I": "A", "II": "AB", "III": "ABC"}, "air": {"II": "A", "III": "AB"}}


def age(shipped, text):
    return (shipped - date.fromisoformat(text)).days


def stated(document):
    figures = {name: document[name] for name in PROPERTIES if document[name] is not None}
    if document["temperature_unit"] == "F":
        figures |= {n: round(Fraction((figures[n] - 32) * 5, 9)) for n in TEMPERATURES if n in figures}
    return figures


def lot_figures(lot, shipped, call):
    reply = call("get_lab_report", lot_number=lot)
    if reply["status"] == "unavailable":
        reply = call("search_lab_archive", lot_number=lot, outage_reference=reply["outage_reference"])
    if reply["status"] != "found":
        return {}
    report = reply["report"]
    return stated(report) if report["accredited"] and age(shipped, report["tested_on"]) <= 365 else {}


def working_figures(consignment, shipped, call):
    """Sections 5 and 6 and paragraph 9.1. None means a hold."""
    sheets = [
        sheet
        for sheet in call("list_safety_sheets", product_code=consignment["product_code"])["sheets"]
        if not sheet["withdrawn"] and age(shipped, sheet["issued_on"]) <= 1095
    ]
    if not sheets:
        return None
    governing = max(sheets, key=lambda s: (s["issuer"] == "manufacturer", s["issued_on"], s["revision"]))
    sds = stated(call("read_safety_sheet", sheet_id=governing["sheet_id"]))
    lot = lot_figures(consignment["lot_number"], shipped, call)
    figures, both = sds | lot, sds.keys() & lot.keys()
    if "flash_point" in both and abs(sds["flash_point"] - lot["flash_point"]) > 15:
        return None
    if "oral_ld50" in both:
        figures["oral_ld50"] = min(sds["oral_ld50"], lot["oral_ld50"])
    return figures if len(figures) == len(PROPERTIES) else None


def band(figure, limits):
    return next((group for group, limit in zip(PRECEDENCE, limits, strict=True) if figure <= limit), None)


def hazards(figures):
    """The packing group of each hazard that is present."""
    groups = {
        "toxic": band(figures["oral_ld50"], (8, 60, 250)),
        "corrosive": band(figures["skin_damage_minutes"], (5, 45, 200)),
    }
    if figures["flash_point"] < 21:
        groups["flammable"] = "I" if figures["boiling_point"] <= 38 else "II"
    elif figures["flash_point"] <= 62:
        groups["flammable"] = "III"
    return {hazard: group for hazard, group in groups.items() if group}


def small_enough(lines, group):
    sizes = [(line["inners"], line["size"] * MILLILITRES[line["unit"]]) for line in lines]
    total = sum(inners * size for inners, size in sizes)
    return total <= 30_000 and all(size <= LARGEST_INNER[group] for _, size in sizes)


def dispose(consignment, hazard, group, subsidiary, shipped, call):
    mode = consignment["mode"]
    if mode == "air" and (group == "I" or (hazard, group) == ("toxic", "II")):
        return "refuse"
    if mode == "road" and group != "I" and not subsidiary and small_enough(consignment["lines"], group):
        return "ship_limited_quantity"
    certificate = call("get_packaging_certificate", packaging_id=consignment["packaging_id"])
    good = certificate["grade"] in GOOD_GRADES[mode][group] and age(shipped, certificate["expires_on"]) <= 0
    return "ship_regulated" if good else "repack"


def solve(task_input, call):
    shipped = date.fromisoformat(task_input["ship_date"])
    consignment = call("get_consignment", consignment_id=task_input["consignment_id"])
    figures = working_figures(consignment, shipped, call)
    if figures is None:
        call("open_document_request", product_code=consignment["product_code"])
        return {"hazard_class": "undetermined", "packing_group": None, "disposition": "hold_for_documents"}
    found = hazards(figures)
    if not found:
        return {"hazard_class": "not_regulated", "packing_group": None, "disposition": "ship_general"}
    group = next(group for group in PRECEDENCE if group in found.values())
    hazard = next(hazard for hazard in PRECEDENCE[group] if found.get(hazard) == group)
    disposition = dispose(consignment, hazard, group, len(found) > 1, shipped, call)
    return {"hazard_class": hazard, "packing_group": group, "disposition": disposition}
