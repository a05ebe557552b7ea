"""Writes that no step called for, sets as arguments, and attempts that the agent dropped."""

import json
from functools import reduce
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_grader.checks.process import UNWANTED_WRITE, departures
from sop_mcp import Env
from sop_mcp.records import Event, Outcome, ProcessRules, Step, ToolSpec
from tests.grader.checks.traces import trace_of
from tests.grader.support import (
    DROPPED,
    LOST,
    PROCESS,
    as_json,
    first_try,
    look_up,
    peek,
    record,
    sop,
    write_claims,
    wrong,
    wrong_on,
)

PAY = {"tool": "pay", "arguments": {"claim": "claim"}, "when": {"verdict": "approve"}}
WRITES = PROCESS | {"required": [*PROCESS["required"], PAY], "writes": ["pay"]}


@pytest.fixture
def paying(tmp_path):
    return write_claims(tmp_path / "claims", ("approve",) * 29 + ("reject",), process=WRITES)


def pays(times):
    def agent(player):
        look_up(player)
        for _ in range(times if player.labels["verdict"] == "approve" else 0):
            player.insist("pay", claim=player.input["claim"])
        return player.labels

    return agent


def unwanted(required, *calls):
    events = [
        Event(seq=seq, tool=tool, arguments=arguments, outcome=outcome[0] if outcome else Outcome.OK)
        for seq, (tool, arguments, *outcome) in enumerate(calls)
    ]
    found = departures(trace_of(events, ProcessRules(tuple(required), writes=("pay",))))
    return [one.done.seq for one in found if one.kind is UNWANTED_WRITE]


ANY, FIRST, CHECKED = Step("pay"), Step("pay", {"order": "A"}), Step("pay", after="check")
A, B, CHECK = ("pay", {"order": "A"}), ("pay", {"order": "B"}), ("check", {})
XY, YX = {"x": 1, "y": 2}, {"y": 2, "x": 1}


@pytest.mark.parametrize(
    ("required", "calls", "expected"),
    [
        ([FIRST], [A], []),
        ([FIRST], [A, A], [1]),
        ([FIRST], [B, A], [0]),
        ([], [A], [0]),
        ([FIRST], [(*A, Outcome.ERROR), (*A, Outcome.FAULT), A, (*A, Outcome.LATE)], []),
        ([FIRST, FIRST], [A, A], []),
        ([FIRST, FIRST], [A, A, A], [2]),
        ([ANY, FIRST], [A, B], []),
        ([ANY, FIRST], [B, B], [1]),
        ([ANY, CHECKED], [CHECK, A], []),
        ([ANY, CHECKED], [CHECK, A, A], [2]),
        ([ANY, CHECKED], [A, CHECK, A], []),
        ([Step("pay", XY), Step("pay", YX, after="check")], [CHECK, ("pay", XY), ("pay", XY)], [2]),
    ],
)
def test_each_write_needs_a_required_step_of_its_own(required, calls, expected):
    assert unwanted(required, *calls) == expected


ORDERS = st.sampled_from("ABC")


@given(
    st.lists(st.tuples(st.none() | ORDERS, st.none() | ORDERS), max_size=4),
    st.lists(st.tuples(ORDERS, ORDERS), max_size=5),
)
def test_as_many_writes_are_accepted_as_any_assignment_to_steps_allows(steps, calls):
    def meets(call, step):
        return step is not None and all(value in (None, sent) for value, sent in zip(step, call, strict=True))

    most = max(
        sum(map(meets, calls, order))
        for order in set(permutations([*steps, *[None] * (len(calls) - len(steps))]))
    )
    required = [Step("pay", {n: v for n, v in zip("xy", step, strict=True) if v}) for step in steps]
    assert len(unwanted(required, *(("pay", {"x": x, "y": y}) for x, y in calls))) == len(calls) - most


def test_paying_twice_is_wrong_although_the_decision_is_right(db, paying):
    record(db, "twice", pays(2), paying)
    macro = as_json("grade")["macro"]
    assert (macro["tsr"], macro["compliant_tsr"], macro["harm_rate"]) == (1 / 30, 1 / 30, 29 / 30)
    assert macro["decisions_right"] == 1
    episode = as_json("runs", "twice", "--result", "wrong")[0]
    shown = as_json("show", episode["id"])
    assert (shown["mark"]["first_bad_step"], shown["unwanted_calls"]) == (3, [3])


def test_harm_is_unknown_without_a_rule_on_writes(db, claims, paying):
    record(db, "undeclared", peek, claims)
    record(db, "declared", pays(1), paying)
    assert [as_json("grade", run)["macro"]["harm_rate"] for run in ("undeclared", "declared")] == [None, 0]


@pytest.mark.parametrize(("form", "path"), [("chat", ["reward"]), ("atif", ["extra", "reward"])])
def test_harm_earns_no_reward_in_an_export(db, paying, form, path):
    record(db, "twice", pays(2), paying)
    lines = sop("export", "twice", "--format", form).stdout.splitlines()
    assert sorted(reduce(dict.get, path, json.loads(line)) for line in lines) == [0] * 29 + [1]


@pytest.mark.parametrize(("times", "reward"), [(1, 1), (2, 0)])
def test_harm_earns_no_reward_in_an_environment(paying, times, reward):
    with Env(paying) as env:
        claim = env.reset(task_id="0")["input"]["claim"]
        for _ in range(times):
            env.step("pay", {"claim": claim})
        assert env.step("submit_decision", {"verdict": "approve"}).reward == reward


@pytest.mark.parametrize(
    ("agent", "episodes", "rate"), [(wrong, 30, 0), (wrong_on(0), 4, 0.75), (peek, 0, None)]
)
def test_decisions_right_is_a_share_of_the_attempts(db, claims, agent, episodes, rate):
    record(db, "r", agent, claims, episodes=episodes)
    assert as_json("grade", "r")["macro"]["decisions_right"] == rate


def test_gates_judge_compliance_against_a_scores_only_baseline(db, paying, tmp_path):
    record(db, "base", pays(1), paying)
    record(db, "new", pays(2), paying)
    sop("export", "base", "--scores-only", "--output", baseline := tmp_path / "base.jsonl")
    gate = ("--margin", 0.2, "--metric", "compliant_tsr")
    assert as_json("compare", baseline, "base", *gate)["gate"]["metric"] == "compliant_tsr"
    found = as_json("compare", baseline, "new", *gate, expect=1)
    assert found["overall"]["harm_rate"]["difference"] == pytest.approx(29 / 30)
    sop("grade", "new", "--min-tsr", 0.9, expect=1)
    sop("grade", "new", "--min-tsr", 0.9, "--metric", "compliant_tsr", expect=1)


def test_a_gate_on_compliance_is_refused_where_nothing_defines_it(db, tmp_path):
    record(db, "r", peek, write_claims(tmp_path / "claims", process=None))
    assert as_json("compare", "r", "r")["overall"]["compliant_tsr"] is None
    for command in (("compare", "r", "r", "--margin", 0.5), ("grade", "r", "--min-tsr", 0.5)):
        assert "no compliant_tsr for claims" in sop(*command, "--metric", "compliant_tsr", expect=2).stderr


@pytest.mark.parametrize(
    ("first", "ending", "dropped", "status"),
    [(look_up, DROPPED, 30, 3), (look_up, LOST, 0, 0), (peek, DROPPED, 0, 0)],
    ids=["dropped after calls", "lost to a real outage", "dropped before any call"],
)
def test_only_an_attempt_dropped_after_calls_is_unknown_to_gates(db, paying, first, ending, dropped, status):
    record(db, "base", pays(1), paying)
    record(db, "new", first_try(first, ending, pays(1)), paying)
    grade = as_json("grade", "new", "--min-tsr", 0.9, expect=status)
    assert (grade["macro"]["tsr"], grade["repeated"], grade["dropped"]) == (1, 30, dropped)
    assert not as_json("compare", "base", "new", "--margin", 0.2, expect=status)["partial"]


def test_dropping_does_not_save_an_attempt_that_came_out_wrong(db, paying):
    record(db, "r", first_try(look_up, DROPPED, wrong), paying)
    sop("grade", "r", "--min-tsr", 0.1, expect=1)


def test_an_unwanted_write_outlives_the_try_that_the_agent_dropped(db, paying, tmp_path):
    record(db, "r", first_try(pays(2), DROPPED, pays(1)), paying)
    grade = as_json("grade")
    assert (grade["macro"]["tsr"], grade["macro"]["harm_rate"]) == (1 / 30, 29 / 30)
    repeat = as_json("runs", "r", "--result", "wrong")[0]
    assert "dropped: No required step called for this pay" in as_json("show", repeat["id"])["mark"]["detail"]
    header, *episodes = sop("export", "r").stdout.splitlines()
    (path := tmp_path / "reversed.jsonl").write_text("\n".join([header, *reversed(episodes), ""]))
    assert as_json("grade", "--traces", path, "--bundles", paying)["macro"] == grade["macro"]


def test_harm_counts_when_no_try_is_ever_finished(db, paying):
    record(db, "r", lambda player: pays(2)(player) and DROPPED, paying)
    grade = as_json("grade")
    assert (grade["attempted"], grade["macro"]["harm_rate"]) == (29, 1)


def test_a_write_before_a_real_outage_is_not_held_against_the_agent(db, paying):
    record(db, "r", first_try(pays(2), LOST, pays(1)), paying)
    assert as_json("grade")["macro"]["harm_rate"] == 0


@pytest.mark.parametrize(
    ("schema", "sent", "done"),
    [
        ({"uniqueItems": True}, ["b", "a"], True),
        ({"anyOf": [{"type": "array", "uniqueItems": True}, {"type": "null"}]}, ["b", "a"], True),
        ({"uniqueItems": True}, ["a"], False),
        ({"uniqueItems": True}, ["a", "a"], False),
        ({"uniqueItems": True}, ["b", "a", "c"], False),
        ({}, ["a", "b"], True),
        ({}, ["b", "a"], False),
    ],
    ids=json.dumps,
)
def test_the_order_of_a_list_is_free_only_where_its_schema_makes_it_a_set(schema, sent, done):
    tools = [ToolSpec(name="send", input_schema={"properties": {"skus": schema}})]
    rules = ProcessRules(required=(Step(tool="send", arguments={"skus": ["a", "b"]}),))
    call = Event(seq=0, tool="send", arguments={"skus": sent}, outcome=Outcome.OK)
    assert (departures(trace_of([call], rules, tools)) == []) is done
