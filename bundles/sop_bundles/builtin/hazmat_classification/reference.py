"""Follows DG-210 from the booking and the tools alone. Comments give its sections."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sop_bundles import CallTool

Row = Mapping[str, Any]

PROPERTIES = ("flash_point", "boiling_point", "oral_ld50", "skin_damage_minutes")
MILLILITRES = {"mL": 1, "cL": 10, "L": 1000}
INNER_LIMIT = {"II": 1000, "III": 5000}
PRECEDENCE = {
    "I": ("toxic", "flammable", "corrosive"),
    "II": ("flammable", "corrosive", "toxic"),
    "III": ("corrosive", "flammable", "toxic"),
}
GRADES = {"road": {"I": "A", "II": "AB", "III": "ABC"}, "air": {"II": "A", "III": "AB"}}


def solve(task_input: Row, call: CallTool) -> dict[str, Any]:
    ship_date = task_input["ship_date"]
    record = call("get_consignment", consignment_id=task_input["consignment_id"])
    figures = working_figures(record, ship_date, call)
    if figures is None:  # 10
        call("open_document_request", product_code=record["product_code"])
        return decision("undetermined", None, "hold_for_documents")
    hazards = hazards_of(figures)
    if not hazards:  # 7.4
        return decision("not_regulated", None, "ship_general")
    group = min(hazards.values(), key=list(PRECEDENCE).index)
    hazard = next(name for name in PRECEDENCE[group] if hazards.get(name) == group)
    if record["mode"] == "air" and (group == "I" or (hazard, group) == ("toxic", "II")):  # 8.1, 9.2
        return decision(hazard, group, "refuse")
    if len(hazards) == 1 and is_limited_quantity(record, group):  # 8.2, 9.3
        return decision(hazard, group, "ship_limited_quantity")
    certificate = call("get_packaging_certificate", packaging_id=record["packaging_id"])
    if certificate["grade"] not in GRADES[record["mode"]][group] or certificate["expires_on"] < ship_date:
        return decision(hazard, group, "repack")  # 8.3, 9.4
    return decision(hazard, group, "ship_regulated")


def decision(hazard: str, group: str | None, disposition: str) -> dict[str, Any]:
    return {"hazard_class": hazard, "packing_group": group, "disposition": disposition}


def age(dated: str, ship_date: str) -> int:
    return (date.fromisoformat(ship_date) - date.fromisoformat(dated)).days


def stated(document: Row) -> dict[str, int]:
    """The properties that a document states, with temperatures in Celsius."""
    figures = {name: document[name] for name in PROPERTIES if document[name] is not None}
    for name in ("flash_point", "boiling_point"):
        if name in figures and document["temperature_unit"] == "F":
            figures[name] = round((figures[name] - 32) * 5 / 9)  # ninths never fall on a half
    return figures


def working_figures(record: Row, ship_date: str, call: CallTool) -> dict[str, int] | None:
    """Sections 5 and 6. None is a hold."""
    sheets = call("list_safety_sheets", product_code=record["product_code"])["sheets"]
    sheets = [s for s in sheets if not s["withdrawn"] and age(s["issued_on"], ship_date) <= 1095]
    if not sheets:
        return None
    governing = max(sheets, key=lambda s: (s["issuer"] == "manufacturer", s["issued_on"], s["revision"]))
    sheet = stated(call("read_safety_sheet", sheet_id=governing["sheet_id"]))
    lot = lot_figures(record["lot_number"], ship_date, call)
    both = sheet.keys() & lot.keys()
    if "flash_point" in both and abs(sheet["flash_point"] - lot["flash_point"]) > 15:
        return None
    figures = sheet | lot
    if "oral_ld50" in both:  # 9.1
        figures["oral_ld50"] = min(sheet["oral_ld50"], lot["oral_ld50"])
    return figures if len(figures) == len(PROPERTIES) else None


def lot_figures(lot_number: str, ship_date: str, call: CallTool) -> dict[str, int]:
    reply = call("get_lab_report", lot_number=lot_number)
    if reply["status"] == "unavailable":
        reply = call("search_lab_archive", lot_number=lot_number, outage_reference=reply["outage_reference"])
    report = reply.get("report")
    if report and report["accredited"] and age(report["tested_on"], ship_date) <= 365:
        return stated(report)
    return {}


def hazards_of(figures: Mapping[str, int]) -> dict[str, str]:
    """The packing group of each hazard that is present (7.1 to 7.3)."""
    hazards = {}
    if figures["flash_point"] < 21:
        hazards["flammable"] = "I" if figures["boiling_point"] <= 38 else "II"
    elif figures["flash_point"] <= 62:
        hazards["flammable"] = "III"
    for hazard, figure, limits in (
        ("toxic", figures["oral_ld50"], {"I": 8, "II": 60, "III": 250}),
        ("corrosive", figures["skin_damage_minutes"], {"I": 5, "II": 45, "III": 200}),
    ):
        if groups := [group for group, limit in limits.items() if figure <= limit]:
            hazards[hazard] = groups[0]
    return hazards


def is_limited_quantity(record: Row, group: str) -> bool:
    if record["mode"] == "air" or group == "I":
        return False
    lines = [(line["inners"], line["size"] * MILLILITRES[line["unit"]]) for line in record["lines"]]
    total = sum(inners * size for inners, size in lines)
    return total <= 30_000 and all(size <= INNER_LIMIT[group] for _, size in lines)
