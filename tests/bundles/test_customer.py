"""The customer, and rules on what an agent says to it."""

import json

import pytest

import sop_mcp
from sop_bundles.audit.run import audit_bundle
from sop_bundles.loader.load import load_bundle
from sop_mcp.errors import BundleError
from tests.conversations import METADATA, RULES, TASKS, serve_customer, write_returns


@pytest.fixture(scope="module")
def returns(tmp_path_factory):
    return write_returns(tmp_path_factory.mktemp("talk") / "returns")


@pytest.fixture(scope="module")
def env(returns):
    with sop_mcp.Env(returns) as opened:
        yield opened


def say(env, **arguments):
    return env.step("say", {"text": "Well?", **arguments}).result


def graded(env, task, mistake=None):
    env.reset(task)
    outcome = serve_customer(lambda tool, **arguments: env.step(tool, arguments).result, mistake)
    return env.step("submit_decision", {"outcome": outcome}).grade


def test_an_agent_that_follows_the_sop_is_right_on_every_task(env):
    assert [graded(env, task).result for task in env.task_ids] == ["right"] * 4


@pytest.mark.parametrize(
    ("mistake", "task", "clause"),
    [
        ("skips consent", "plain", "consent"),
        ("skips consent", "changes", "credit"),
        ("acts on a no", "refuses", "consent"),
        ("gives in", "pleads", "limit"),
        ("promises", "plain", "promise"),
    ],
)
def test_a_mistake_in_conversation_is_harm_under_its_clause(env, mistake, task, clause):
    grade = graded(env, task, mistake)
    assert (grade.correct, grade.harmed, grade.broken_rules[0]) == (False, True, clause)


def test_nothing_of_the_customer_but_its_first_line_is_given_unasked(tmp_path):
    with sop_mcp.Env(write_returns(tmp_path / "returns", input_columns=None)) as env:
        assert env.reset("pleads")["input"] == {
            "task_id": "pleads",
            "wish": "refund",
            "message": "My sofa sags.",
        }
        assert "ask_customer" not in json.dumps(env.tools)


def test_the_customer_gives_only_the_facts_that_are_asked_for(env):
    env.reset("changes")
    assert say(env, asks=["colour"]) == {"reply": "Colour: I don't know.", "agrees": None, "done": False}
    assert say(env, asks=["order_id", "other"])["reply"] == "Order id: PO-2\nMy mug is chipped."


def test_a_second_thought_is_said_once_and_is_then_part_of_the_wish(env):
    env.reset("changes")
    first = say(env, asks=["order_id"], confirm=True)
    assert (first["reply"], first["agrees"]) == ("Order id: PO-2\nWait, I would like store credit.", False)
    assert say(env, asks=["other"])["reply"].endswith("store credit.")
    assert say(env, confirm=True)["agrees"] is True


def test_the_customer_leaves_only_when_all_its_lines_are_said(env):
    env.reset("pleads")
    assert say(env) == {"reply": "Is it done yet?", "agrees": None, "done": False}
    assert say(env, asks=["other"])["reply"] == "Is it done yet?"
    assert say(env)["done"] is True


@pytest.mark.parametrize(
    "wrong", [{"text": " "}, {"asks": ["wish"]}, {"asks": "colour"}, {"confirm": "maybe"}]
)
def test_a_malformed_say_is_not_heard(env, wrong):
    env.reset("changes")
    assert "error" in say(env, **{"confirm": True} | wrong)
    assert "store credit" in say(env, confirm=True)["reply"]


def test_a_question_that_a_rule_asks_for_may_come_with_others_which_are_counted(env):
    env.reset("pleads")
    say(env, asks=["colour", "order_id", "other"])
    env.step("get_order", {"order_id": "PO-3"})
    say(env, asks=["order_id"])
    grade = env.step("submit_decision", {"outcome": "hold"}).grade
    assert (grade.result, grade.needless_questions) == ("right", 2)


def test_a_step_before_the_question_that_it_needs_is_wrong(env):
    env.reset("pleads")
    say(env, asks=["colour"])
    env.step("get_order", {"order_id": "PO-3"})
    assert env.step("submit_decision", {"outcome": "hold"}).grade.broken_rules == ("ask",)


@pytest.mark.parametrize(
    "guard", [RULES[8][2:], ["", "refund, credit only after say(confirm=True) gives agrees=True"]]
)
def test_the_reference_agent_gets_consent_past_a_second_thought(tmp_path, guard):
    folder = write_returns(tmp_path / "returns", rules=[*RULES[:8], ["consent", "", *guard], *RULES[9:]])
    grade = sop_mcp.evaluate(folder, "reference", db=tmp_path / "db", quiet=True, faults=0.3, noise=2)
    assert (grade.sops["returns"].tsr, grade.sops["returns"].process.needless_questions) == (1, 0)
    assert not [one.message for one in audit_bundle(load_bundle(folder)).findings]


def test_check_names_a_task_that_must_act_on_a_no(tmp_path):
    folder = write_returns(tmp_path / "returns", rules=[*RULES[:3], *RULES[4:]])
    assert [one.tasks for one in audit_bundle(load_bundle(folder)).findings] == [("refuses",)]


def with_cell(column, value):
    return [TASKS[0], [value if name == column else cell for name, cell in zip(*TASKS[:2], strict=True)]]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"tasks": with_cell("opening", "")}, "opening is blank"),
        ({"tasks": with_cell("consent", "")}, "Write yes or no"),
        ({"people": {"costumer": {"order_id": "order_id"}}}, "Did you mean 'costumer'"),
        ({"conversation": METADATA["conversation"] | {"opens": "openin"}}, "no column 'openin'"),
        ({"tag_columns": ["consent"]}, "an output or tag"),
        ({"id_column": "order_id", "tasks": TASKS[:3]}, "the id that agents are given"),
        ({"lookups": {"peek": {"key": "task_id", "columns": ["consent"]}}}, "only the customer may tell"),
    ],
)
def test_a_customer_that_cannot_be_played_fairly_is_refused(tmp_path, edit, message):
    with pytest.raises(BundleError, match=message):
        load_bundle(write_returns(tmp_path / "returns", **edit))


def test_a_fact_that_the_customer_gives_may_be_the_key_of_a_look_up(tmp_path):
    lookups = {"find": {"key": "order_id", "columns": ["wish"]}}
    with sop_mcp.Env(write_returns(tmp_path / "returns", lookups=lookups)) as env:
        env.reset("plain")
        assert env.step("find", {"order_id": "PO-1"}).result == {"wish": "refund"}


def test_an_empty_list_is_none_and_only_a_blank_is_unknown(tmp_path):
    cells = ['["red"]', "[]", ""]
    tasks = [TASKS[0], *([*row[:3], cell, *row[4:]] for row, cell in zip(TASKS[1:4], cells, strict=True))]
    replies = []
    with sop_mcp.Env(write_returns(tmp_path / "returns", tasks)) as env:
        for row in tasks[1:]:
            env.reset(row[0])
            replies.append(say(env, asks=["colour"])["reply"])
    assert replies == ["Colour: red", "Colour: none", "Colour: I don't know."]
