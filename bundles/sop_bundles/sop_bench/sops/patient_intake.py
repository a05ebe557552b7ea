"""patient_intake: six tools, each of which returns one graded value.

The text has no limits for its risk levels, so the reference copies the results. It assumes that a
blank habit is the habit "None".

Repaired: ids and dates fit the schemas, blank habits are accepted, and every tool requires the id.
"""

from sop_bundles.sop_bench.overlay import Facts, Overlay
from sop_bundles.sop_bench.row_tools import Row, lookup
from sop_bundles.sop_bench.shorthand import all_before, choices, dropping, in_order, steps, types
from sop_mcp.records import ToolSpec

# Tool: its result column, and its arguments besides the id. Registration, which needs the rest, is last.
_TOOLS = {
    "validateInsurance": (
        "insurance_validation",
        "insurance_provider policy_number group_number coverage_start_date insurance_type",
    ),
    "validatePrescriptionBenefits": ("prescription_insurance_validation", "insurance_provider policy_number"),
    "calculateLifestyleRisk": (
        "life_style_risk_level",
        "smoking_status alcohol_consumption exercise_frequency",
    ),
    "calculateOverallRisk": (
        "overall_risk_level",
        "previous_surgeries chronic_conditions life_style_risk_level",
    ),
    "verifyPharmacy": ("pharmacy_check", "preferred_pharmacy_name preferred_pharmacy_address pharmacy_phone"),
    "registerPatient": (
        "user_registration",
        "insurance_validation prescription_insurance_validation life_style_risk_level overall_risk_level "
        "pharmacy_check",
    ),
}
_OUTPUTS = [column for column, _ in _TOOLS.values()]
_ARGUMENTS = dict.fromkeys(name for _, names in _TOOLS.values() for name in names.split())
_relax = dropping({"patient_id": "pattern", "coverage_start_date": "pattern format"})


def _toolspecs(specs: list[ToolSpec]) -> list[ToolSpec]:
    """Also make every tool require the id, which each of them needs."""
    repaired = []
    for spec in _relax(specs):
        required = list(dict.fromkeys(["patient_id", *spec.input_schema.get("required", [])]))
        repaired.append(spec.model_copy(update={"input_schema": {**spec.input_schema, "required": required}}))
    return repaired


def solve(facts: Facts) -> Row:
    facts.update({name: "None" for name, value in facts.items() if value in (None, "")})
    facts.learn(" ".join(_TOOLS))
    return {column: facts[column] for column in _OUTPUTS}


OVERLAY = Overlay(
    known_by="patient_id prescription_insurance_validation life_style_risk_level",
    digests="b5b45e864da06fef 4593535221fe7815 07588389201e02a4",
    description="Check a new patient's insurance, risks and pharmacy, then register them.",
    input_columns=" ".join(["patient_id", *(name for name in _ARGUMENTS if name not in _OUTPUTS)]),
    column_types=types(json="previous_surgeries chronic_conditions"),
    decision={
        "insurance_validation": choices("valid", "invalid"),
        "prescription_insurance_validation": choices("valid", "invalid"),
        "life_style_risk_level": choices("low", "medium", "high"),
        "overall_risk_level": choices("low", "medium", "high"),
        "pharmacy_check": choices("yes", "no"),
        "user_registration": choices("success", "failure"),
    },
    answer_tools=" ".join(_TOOLS),
    required=steps(" ".join(_TOOLS), "patient_id"),
    order=in_order("calculateLifestyleRisk calculateOverallRisk")
    + all_before(" ".join(list(_TOOLS)[:-1]), "registerPatient"),
    toolspecs=_toolspecs,
    tools={tool: lookup("patient_id", column, needs=needs) for tool, (column, needs) in _TOOLS.items()},
    solve=solve,
)
