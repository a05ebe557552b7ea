"""aircraft_inspection: seven tools, each of which returns one graded value.

Repaired: the last report accepts the blank results of 7 tasks.
Still at fault: four inputs nearly decide the result.

The reference assumes that every report is filed for every aircraft. The text asks for reports only
where they apply, but its sample output has them for an aircraft that passed.
"""

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import all_before, choices, steps, types

# Tool: its result column, and its arguments besides the id. In the SOP's order.
_TOOLS = {
    "VerifyAircraftClearance": (
        "aircraft_ready",
        "tail_number maintenance_record_id expected_departure_time",
    ),
    "VerifyMechanicalComponents": (
        "mechanical_inspection_result",
        "component_serial_number inspection_location_id component_weight physical_condition_observation "
        "installation_time",
    ),
    "VerifyElectricalSystems": (
        "electrical_inspection_result",
        "battery_status circuit_continuity_check avionics_diagnostics_response",
    ),
    "ReportComponentIncident": (
        "component_incident_response",
        "mechanical_inspection_result electrical_inspection_result",
    ),
    "ReportComponentMismatch": (
        "component_mismatch_response",
        "component_serial_number installed_component_serial_number inspection_location_id",
    ),
    "CrossCheckSpecifications": (
        "cross_check_response",
        "component_weight expected_component_weight installation_time actual_inspection_time",
    ),
    "ReportCrossCheck": (
        "cross_check_reporting_response",
        "maintenance_record_id component_incident_response component_mismatch_response",
    ),
}
_OUTPUTS = [column for column, _ in _TOOLS.values()]
_ARGUMENTS = dict.fromkeys(name for _, names in _TOOLS.values() for name in names.split())
_INSPECTIONS = "VerifyMechanicalComponents VerifyElectricalSystems"
_MAY_BE_BLANK = {"optional": True, "description": "Leave blank if there is no result."}


def solve(facts: Facts) -> Row:
    for tool, (column, _) in _TOOLS.items():
        value = facts.ask(tool)[column]
        facts[column] = "" if value is None else value
    return {column: facts[column] for column in _OUTPUTS}


OVERLAY = Overlay(
    known_by="aircraft_id installed_component_serial_number cross_check_reporting_response",
    digests="83e22b9604827ba0 12ae40830defdbe5 20646ee23b8c09a9",
    description="Run an aircraft's pre-flight checks and report each result.",
    input_columns=" ".join(["aircraft_id", *(name for name in _ARGUMENTS if name not in _OUTPUTS)]),
    column_types=types(number="component_weight expected_component_weight", boolean="aircraft_ready"),
    decision={
        "aircraft_ready": {"type": "boolean", **_MAY_BE_BLANK},
        **{column: choices("success", "fail", "retest") for column in _OUTPUTS[1:3]},
        **{column: choices("success", "failed", **_MAY_BE_BLANK) for column in _OUTPUTS[3:]},
    },
    answer_tools=" ".join(_TOOLS),
    required=steps(f"VerifyAircraftClearance {_INSPECTIONS}", "aircraft_id"),
    order=all_before(_INSPECTIONS, "ReportComponentIncident"),
    tools={tool: lookup("aircraft_id", column, needs=needs) for tool, (column, needs) in _TOOLS.items()},
    solve=solve,
)
