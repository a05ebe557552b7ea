"""Our tools against every recorded call of SOP-Bench's own."""

import json
import math
from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from sop_mcp.records import Outcome
from tests.bundles.sop_bench.support import NAMES, bundle, call, recorded
from tests.support import sop_bench

# Where we depart from a recording, and on how many calls:
#   answers  their tool fails on the task's own values, and ours answers
#   values   the same keys and types, with other values
#   words    the same apart from fixed prose, which is our own
REPAIRS = {
    "aircraft_inspection": {("ReportCrossCheck", "answers"): 7},
    "content_flagging": {
        ("calculateContentSeverityIndex", "values"): 168,
        ("calculate_user_trust_score", "values"): 166,
        ("determineFinalDecision", "values"): 159,
    },
    "customer_service": {("validateAccount", "words"): 156},
    "dangerous_goods": {("calculate_sds_label_score", "answers"): 1},
    "email_intent": {
        ("get_inventory_status", "answers"): 186,
        ("get_product_listing_status", "answers"): 186,
        ("get_product_description", "values"): 14,
        ("get_product_price", "values"): 14,
    },
    "know_your_business": {("performSanctionsCheck", "values"): 70},
    "patient_intake": {("calculateLifestyleRisk", "answers"): 32},
    "referral_abuse_detection_v1": {("determine_enforcement_action", "words"): 200},
    "referral_abuse_detection_v2": {("determine_enforcement_action", "words"): 200},
    "traffic_spoofing_detection": {("ExecuteEnforcementAction", "values"): 200},
    "video_annotation": {
        ("executeSegmentation", "answers"): 4,
        ("performHumanValidation", "answers"): 4,
        ("runAutomatedQC", "answers"): 4,
    },
    "warehouse_package_inspection": {
        ("assessPackageCondition", "values"): 64,
        ("calculateChargeback", "values"): 130,
        ("validateBarcode", "values"): 68,
    },
}
PROSE = {"validateAccount": ["reason"], "determine_enforcement_action": ["message", "note"]}


def same_shape(ours, theirs):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(same_shape(ours[key], theirs[key]) for key in ours)
    return type(ours) is type(theirs)


def same_value(ours, theirs):
    if isinstance(ours, dict):
        return all(same_value(ours[key], theirs[key]) for key in ours)
    # pandas, which their tools read with, can be one digit off in the last place.
    return math.isclose(ours, theirs, rel_tol=1e-12) if isinstance(ours, float) else ours == theirs


def difference(event, record):
    if "error" in record:
        return None if event.outcome is Outcome.ERROR else "answers"
    if event.outcome is not Outcome.OK:
        return f"fails: {event.error}"
    if not same_shape(event.result, record["result"]):
        return "shape"
    if same_value(event.result, record["result"]):
        return None
    if isinstance(event.result, dict):
        facts = {key: value for key, value in event.result.items() if key not in PROSE.get(event.tool, ())}
        if same_value(facts, record["result"]):
            return "words"
    return "values"


def replay(name):
    for record in recorded(name):
        task = bundle(name).tasks_by_id[str(record["task"])]
        yield task, record, call(name, task, record["tool"], record["arguments"])


@pytest.mark.parametrize("name", NAMES)
def test_every_recorded_call_gets_the_same_answer_apart_from_the_listed_repairs(name):
    found = Counter((record["tool"], difference(event, record)) for _, record, event in replay(name))
    assert {key: count for key, count in found.items() if key[1]} == REPAIRS.get(name, {})


@pytest.mark.parametrize(
    ("name", "tool", "key", "column"),
    [
        ("content_flagging", "calculate_user_trust_score", None, "user_trust_score"),
        ("content_flagging", "calculateContentSeverityIndex", None, "content_severity_index"),
        ("content_flagging", "determineFinalDecision", None, "final_decision"),
        ("email_intent", "get_product_price", "listing_price", "listing_price"),
        ("email_intent", "get_product_description", "product_description", "product_description"),
        ("email_intent", "get_inventory_status", "current_stock", "product_inventory"),
        ("know_your_business", "performSanctionsCheck", "sanction_check_status", "sanction_check_status"),
        ("know_your_business", "performSanctionsCheck", "pep_status", "pep_status"),
        ("warehouse_package_inspection", "validateBarcode", "barcode_match", "barcode_match"),
        ("warehouse_package_inspection", "calculateChargeback", "chargeable", "chargeable"),
    ],
)
def test_a_repaired_tool_gives_the_value_in_the_tasks_own_row(name, tool, key, column):
    pairs = [
        (event.result[key] if key else event.result, task.row[column])
        for task, record, event in replay(name)
        if record["tool"] == tool
    ]
    assert len(pairs) == len(bundle(name).tasks)
    assert all(given == held for given, held in pairs)


def test_a_package_is_damaged_when_its_row_says_so():
    for task, record, event in replay("warehouse_package_inspection"):
        if record["tool"] == "assessPackageCondition":
            damaged = task.row["package_condition"] == "damaged"
            assert event.result["package_condition"] == ("damaged" if damaged else "intact")
            assert bool(event.result["problem_type"]) == damaged


def broken_constraints(name, schemas):
    return {
        (record["tool"], error.path[0], error.validator)
        for record in recorded(name)
        for error in Draft202012Validator(schemas[record["tool"]]).iter_errors(record["arguments"])
        if error.instance != ""
    }


@pytest.mark.parametrize("name", NAMES)
def test_the_data_breaks_no_schema_that_is_served(name):
    served = {tool.name: tool.input_schema for tool in bundle(name).procedure.tools}
    assert broken_constraints(name, served) == set()


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"email_intent"}))
def test_only_constraints_that_the_data_breaks_are_dropped(name):
    specs = json.loads((sop_bench() / name / "toolspecs.json").read_text(encoding="utf-8"))
    theirs = {spec["toolSpec"]["name"]: spec["toolSpec"]["inputSchema"]["json"] for spec in specs}
    dropped = {
        (tool.name, argument, keyword)
        for tool in bundle(name).procedure.tools
        if tool.name != "read_document"
        for argument, rules in tool.input_schema["properties"].items()
        for keyword in theirs[tool.name]["properties"][argument].keys() - rules.keys()
        if keyword in ("pattern", "enum", "minLength", "maxLength", "minItems", "minimum", "maximum")
    }
    assert dropped == broken_constraints(name, theirs)
