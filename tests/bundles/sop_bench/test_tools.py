"""What holds for the tools of every overlay."""

import dataclasses
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles import ToolError
from sop_bundles.sop_bench import find_overlay
from sop_mcp.records import Outcome
from tests.bundles.sop_bench.support import NAMES, bundle, call, recorded, solutions
from tests.support import sop_bench

WAREHOUSE = "warehouse_package_inspection"

MIRRORED = "referral_abuse_detection_v1"  # its answer tools read other columns, which mirror the label


def good_calls(name):
    """One call that succeeds for each needed tool, with its task."""
    calls = {}
    for task, solution in solutions(name):
        for event in solution.events:
            calls.setdefault(event.tool, (task, event.arguments))
    first = bundle(name).tasks[0]
    for record in recorded(name):
        if record["task"] == 0 and "result" in record:
            calls.setdefault(record["tool"], (first, record["arguments"]))
    return calls


@pytest.mark.parametrize("name", NAMES)
def test_every_tool_is_either_in_use_or_a_distractor_that_says_it_has_no_data(name):
    loaded = bundle(name)
    theirs = {tool.name for tool in loaded.procedure.tools} - {"read_document"}
    assert theirs - set(good_calls(name)) == set(loaded.distractors)
    for tool in loaded.distractors:
        assert "no data" in call(name, loaded.tasks[0], tool, {}).result["message"]


def test_the_stubs_and_answer_tools_are_declared():
    distractors = {name: len(bundle(name).distractors) for name in NAMES if bundle(name).distractors}
    assert distractors == {"video_annotation": 20, "video_classification": 5}
    answering = {name: len(bundle(name).answer_tools) for name in NAMES if bundle(name).answer_tools}
    assert answering == {"aircraft_inspection": 7, "patient_intake": 6, "content_flagging": 1, MIRRORED: 2}


@pytest.mark.parametrize("name", NAMES)
def test_another_tasks_key_is_not_found(name):
    for tool, (task, arguments) in good_calls(name).items():
        other = next(other for other in bundle(name).tasks if other is not task)
        assert call(name, task, tool, arguments).outcome is Outcome.OK
        assert "not found" in call(name, other, tool, arguments).error, tool


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_required_argument_is_named(name):
    required = {tool.name: tool.input_schema["required"] for tool in bundle(name).procedure.tools}
    for tool, (task, arguments) in good_calls(name).items():
        for missing in required[tool]:
            event = call(name, task, tool, {key: value for key, value in arguments.items() if key != missing})
            assert event.outcome is Outcome.ERROR, (tool, missing)
            assert missing in event.error


@pytest.mark.parametrize("name", NAMES)
def test_only_answer_tools_can_read_a_label(name):
    loaded = bundle(name)
    outputs = {field.column for field in loaded.procedure.fields}
    for task, solution in solutions(name):
        assert not outputs & task.input.keys()
        blind = dataclasses.replace(task, row={k: v for k, v in task.row.items() if k not in outputs})
        for event in solution.events:
            readable = call(name, blind, event.tool, event.arguments).outcome is Outcome.OK
            assert readable == (event.tool not in loaded.answer_tools or name == MIRRORED), event.tool


def test_an_escalation_does_not_confirm_the_agents_verdict():
    task, arguments = good_calls("customer_service")["createEscalation"]
    flipped = {**arguments, "escalation_required": False, "metrics_improved_post_troubleshooting": True}
    results = [
        call("customer_service", task, "createEscalation", sent).result for sent in (arguments, flipped)
    ]
    assert results[0] == results[1] is not None


def test_a_wrong_session_token_is_refused_without_showing_the_right_one():
    task, arguments = good_calls("customer_service")["checkAccountStatus"]
    error = call("customer_service", task, "checkAccountStatus", {**arguments, "session_token": "x"}).error
    assert "session_token" in error
    assert arguments["session_token"] not in error


@pytest.mark.parametrize(
    ("problems", "before", "after"),
    [
        ([], "Pending", "Pending"),
        ([], "Resolved", "Resolved"),
        (["Vendor Damaged"], "Pending", "Processing"),
        (["Vendor Damaged", "Wrong Item"], "Pending", "Returned to Vendor"),
    ],
)
def test_a_shipments_status_follows_from_the_arguments_alone(problems, before, after):
    for task in bundle(WAREHOUSE).tasks:
        arguments = {"po_number": task.input["po_number"], "problem_type": problems, "current_status": before}
        assert call(WAREHOUSE, task, "updateResolutionStatus", arguments).result["resolution_status"] == after


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


@pytest.mark.parametrize("name", ["customer_service", "know_your_business", WAREHOUSE])
def test_any_value_of_an_argument_gets_a_result_or_an_explained_refusal(name):
    functions = find_overlay(sop_bench() / name, list(bundle(name).tasks[0].row)).functions
    calls = good_calls(name)

    @settings(max_examples=25)
    @given(JSON)
    def check(value):
        for tool, (task, arguments) in calls.items():
            for argument in [*arguments, "QVT"]:
                try:
                    assert functions[tool](task.row, (), **{**arguments, argument: value}) is not None
                except ToolError as error:
                    assert str(error).endswith(".")

    check()


def test_loading_every_overlay_leaves_pandas_unimported():
    program = (
        "import sys, pathlib; from sop_bundles.loader.load import load_bundle\n"
        "for folder in sys.argv[1:]: load_bundle(pathlib.Path(folder))\n"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, *(sop_bench() / name for name in NAMES)], check=True)
