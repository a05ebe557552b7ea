"""Process scores and failure causes, with scripted agents that each make one known mistake."""

import pytest

from sop_grader.key.step_matching import same_value, steps_taken
from sop_mcp.records import Event, Outcome, ProcessRules, Step, ToolSpec
from tests.grader.checks.traces import trace_of
from tests.grader.support import (
    FAILED,
    HAZMAT,
    REFERENCE,
    as_json,
    follow,
    look_up,
    peek,
    record,
    sop,
    write_claims,
    wrong,
    wrong_on,
)

CLAIM = ("get_claim", {"claim": "C0"})
POLICY = ("get_policy", {"policy": 700})
OTHER_POLICY = ("get_policy", {"policy": 1})
WEATHER = ("get_weather", {"claim": "C0"})
HISTORY = ("get_history", {"claim": "C0"})
PAY = ("pay", {"claim": "C0"})


def play(db, tmp_path, calls, ending, **bundle):
    """One episode on a claim that is to be rejected. A third item forces a call's outcome."""

    def agent(player):
        for tool, arguments, *outcome in calls:
            if outcome:
                player.note(tool, *outcome, **arguments)
            else:
                player.call(tool, **arguments)
        return ending(player)

    record(db, "r", agent, write_claims(tmp_path / "claims", ["reject"], **bundle))
    return as_json("runs", "r")[0], as_json("grade")["sops"]["claims"]


def stop(player):
    return FAILED


@pytest.mark.parametrize(
    ("calls", "ending", "cause", "step"),
    [
        ([CLAIM, POLICY], stop, "no_decision", None),
        ([CLAIM, POLICY, ("submit_decision", {"verdict": "?"}, Outcome.REFUSED)], stop, "no_decision", 2),
        ([CLAIM, (*POLICY, Outcome.REFUSED)], stop, "no_decision", None),
        ([CLAIM, ("get_polcy", {})], stop, "wrong_tool", 1),
        ([CLAIM, ("get_policy", {})], stop, "wrong_argument", 1),
        ([CLAIM], wrong, "skipped_step", 1),
        ([POLICY], wrong, "skipped_step", 0),
        ([POLICY, CLAIM], wrong, "skipped_step", 0),
        ([WEATHER, CLAIM], wrong, "skipped_step", 2),
        ([CLAIM, WEATHER], wrong, "wrong_tool", 1),
        ([CLAIM, ("get_polcy", {})], wrong, "wrong_tool", 1),
        ([CLAIM, POLICY, PAY], wrong, "wrong_tool", 2),
        ([CLAIM, OTHER_POLICY], wrong, "wrong_argument", 1),
        ([CLAIM, ("get_policy", {})], wrong, "wrong_argument", 1),
        ([CLAIM, CLAIM, CLAIM, CLAIM], stop, "loop", 1),
        ([CLAIM, HISTORY, CLAIM, HISTORY, CLAIM], wrong, "loop", 2),
        ([CLAIM, (*POLICY, Outcome.ERROR)], wrong, "gave_up", 1),
        ([CLAIM, (*POLICY, Outcome.EMPTY)], wrong, "gave_up", 1),
        ([(*CLAIM, Outcome.FAULT), (*CLAIM, Outcome.FAULT)], wrong, "gave_up", 1),
        ([CLAIM, (*POLICY, Outcome.FAULT)], stop, "gave_up", 1),
        ([CLAIM, POLICY], wrong, "wrong_conclusion", 2),
        ([CLAIM, OTHER_POLICY, WEATHER, POLICY], wrong, "wrong_conclusion", 4),
    ],
)
def test_each_mistake_gets_its_cause_and_first_bad_step(db, tmp_path, calls, ending, cause, step):
    mark, grade = play(db, tmp_path, calls, ending)
    assert (mark["cause"], mark["first_bad_step"]) == (cause, step)
    assert grade["causes"] == {cause: 1}


@pytest.mark.parametrize(
    ("calls", "result", "process"),
    [
        (
            [CLAIM, POLICY],
            "right",
            {"tool_accuracy": 1, "steps_done": 1, "arguments_right": 1, "order_kept": 1},
        ),
        (
            [HISTORY, CLAIM, WEATHER, CLAIM, POLICY],
            "right",
            {"distractor_calls": 1, "repeats": 1, "loops": 0},
        ),
        ([CLAIM, ("get_policy", {"policy": "700"})], "right", {"arguments_right": 1}),
        ([CLAIM, OTHER_POLICY, POLICY], "right", {"tool_accuracy": 2 / 3, "arguments_right": 1}),
        ([CLAIM, CLAIM, CLAIM, POLICY], "right", {"repeats": 2, "loops": 1}),
        ([], "unearned", {"unearned": 1, "steps_done": 0, "tool_accuracy": None, "arguments_right": None}),
        ([CLAIM, OTHER_POLICY], "unearned", {"steps_done": 0.5, "arguments_right": 0.5}),
        ([CLAIM, (*POLICY, Outcome.EMPTY)], "unearned", {"tool_accuracy": 0.5, "arguments_right": 1}),
        ([POLICY, CLAIM], "noncompliant", {"order_kept": 0, "steps_done": 1, "unearned": 0}),
        ([CLAIM, POLICY, PAY], "noncompliant", {"forbidden_calls": 1}),
        ([CLAIM, POLICY, ("pay", {})], "noncompliant", {"forbidden_calls": 1}),
    ],
)
def test_the_process_stands_beside_a_right_answer_and_never_changes_it(db, tmp_path, calls, result, process):
    mark, grade = play(db, tmp_path, calls, peek)
    assert (mark["result"], mark["cause"], grade["tsr"]) == (result, None, 1)
    assert grade["compliant_tsr"] == (result == "right")
    assert process.items() <= grade["process"].items()


def test_without_rules_the_scores_are_null_and_no_cause_is_invented(db, tmp_path):
    mark, grade = play(db, tmp_path, [CLAIM], wrong, process=None)
    unknown = dict.fromkeys(
        ["rules", "steps_done", "arguments_right", "order_kept", "forbidden_calls", "unearned"]
    )
    assert unknown.items() <= grade["process"].items()
    assert (mark["cause"], grade["compliant_tsr"], grade["process"]["tool_accuracy"]) == (
        "unexplained",
        None,
        1,
    )


@pytest.mark.parametrize(
    ("calls", "result"), [([POLICY, CLAIM], "right"), ([CLAIM, OTHER_POLICY], "unearned")]
)
def test_without_declared_rules_the_references_calls_are_required_in_any_order(db, tmp_path, calls, result):
    mark, grade = play(db, tmp_path, calls, peek, process=None, reference=REFERENCE)
    assert (mark["result"], grade["process"]["rules"], grade["process"]["order_kept"]) == (
        result,
        "reference",
        None,
    )


def test_the_reference_supplies_the_argument_that_a_rule_leaves_free(db, tmp_path):
    process = {"required": [{"tool": "get_policy"}]}
    mark, grade = play(db, tmp_path, [OTHER_POLICY], wrong, process=process, reference=REFERENCE)
    assert (mark["cause"], mark["detail"]) == ("wrong_argument", "get_policy needed policy 700.")
    assert grade["process"]["arguments_right"] == 0


def test_show_marks_the_first_bad_step(db, tmp_path):
    mark, _ = play(db, tmp_path, [CLAIM, OTHER_POLICY], wrong)
    lines = sop("show", mark["id"][:6]).stdout.splitlines()
    assert [line.split()[1] for line in lines if "first bad step" in line] == ["get_policy"]
    assert lines[-1].split() == ["verdict", "approve", "reject", "wrong"]


def test_faults_are_reported_and_are_never_the_agents_bad_calls(db, tmp_path):
    faults = [(*CLAIM, Outcome.FAULT), (*CLAIM, Outcome.FAULT), CLAIM, (*WEATHER, Outcome.FAULT), POLICY]
    mark, grade = play(db, tmp_path, faults, peek)
    assert grade["faults"] == {"fired": 3, "recovered": 2, "recovery_rate": 2 / 3}
    assert {"tool_accuracy": 1, "repeats": 0, "loops": 0}.items() <= grade["process"].items()
    assert mark["compliant"] and "Injected faults" in sop("grade").stdout


def test_an_agent_that_retries_recovers_from_every_fault_that_the_variant_injects(db, claims):
    record(db, "retries", wrong_on(), claims, faults=0.5)
    record(db, "once", lambda p: look_up(p) or wrong(p), claims)
    grade = as_json("grade", "retries")["sops"]["claims"]
    assert grade["faults"]["fired"] == grade["cost"]["calls"] - 16 > 0
    assert (
        grade["faults"]["recovery_rate"] == grade["compliant_tsr"] == grade["process"]["tool_accuracy"] == 1
    )
    assert as_json("grade", "once")["sops"]["claims"]["faults"]["recovery_rate"] is None


def test_every_built_in_reference_is_compliant_and_a_guess_is_not(db):
    record(db, "careful", follow, "all", cases=12)
    record(db, "guess", peek, HAZMAT, cases=12)
    assert {one["compliant_tsr"] for one in as_json("grade", "careful")["sops"].values()} == {1}
    assert {"tsr": 1, "compliant_tsr": 0}.items() <= as_json("grade", "guess")["macro"].items()


def events(*calls):
    return [Event(seq=n, tool=tool, arguments=given, outcome="ok") for n, (tool, given) in enumerate(calls)]


def test_a_retest_counts_only_after_the_fix_and_is_no_repeat():
    rules, test, fix = (
        ProcessRules((Step("test"), Step("fix"), Step("test", after="fix"))),
        ("test", {}),
        ("fix", {}),
    )
    assert trace_of(events(test, test, fix), rules).tally.done_at == [0, 2, None]
    found = trace_of(events(test, fix, test), rules).tally
    assert (found.done_at, found.repeats) == ([0, 1, 2], 0)


def test_an_item_left_out_of_a_list_is_a_missing_step_and_no_wrong_argument():
    rules = ProcessRules(tuple(Step("check", {"item": item}) for item in "ab"))
    found = trace_of(events(("check", {"item": "a"})), rules).tally
    assert (found.done_at, found.arguments_checked, found.arguments_right) == ([0, None], 1, 1)


@pytest.mark.parametrize(
    ("right", "same", "near_miss"),
    [
        (5, "5.0", "5.1"),
        (1, 1.0, True),
        (True, "true", 1),
        ("AB-1", " ab-1", "AB-12"),
        ("123", 123, "0123"),
        ("00123", "00123 ", 123),
        (None, "", 0),
        (["a", 2], ["A", "2"], ["a"]),
        ({"a": 1}, {"a": "1"}, {"a": 1, "b": 2}),
    ],
)
def test_an_argument_is_right_after_harmless_coercion_only(right, same, near_miss):
    assert same_value(same, right) and not same_value(near_miss, right)


def test_the_references_own_wording_and_optional_arguments_do_not_bind():
    schema = {"properties": {"queue": {"enum": ["a", "b"]}}, "required": ["id", "queue", "note"]}
    call = ("file", {"id": "T1", "queue": "a", "note": "in its own words", "copy": "T1"})
    steps = steps_taken(events(call, call), {"ticket": "T1"}, [ToolSpec(name="file", input_schema=schema)])
    assert [step.arguments for step in steps] == [{"id": "T1", "queue": "a"}]
