import json

import pytest

from sop_bundles.loader.load import load_bundle
from tests.bundles.tables.support import Play, write

CODE = """
from sop_bundles import ToolError

counted = 0

def refund_all(tables, amounts):
    for amount in amounts:
        tables.insert("refunds", {"order_id": "A-1", "amount": amount})
    return tables.sql("SELECT count(*) AS n FROM refunds WHERE order_id = :id", id="A-1")[0]

def settle(task, tables, amount, memo):
    order = tables.get("orders", task["order_id"])
    refund = tables.insert("refunds", {"order_id": order["order_id"], "amount": amount})
    tables.update("orders", order["order_id"], {"total": order["total"] - amount})
    tables.insert("emails", {"refund_id": refund["refund_id"], "body": memo})
    if amount > order["total"]:
        raise ToolError("More than the order.")
    return refund

def look(task, calls, tables):
    found = tables.search("orders", "smith") + tables.rows("orders", paid=True)
    return {"calls": [call.tool for call in calls], "found": [row["order_id"] for row in found]}

def count(task, calls):
    global counted
    counted += 1
    return counted
"""
ARGUMENTS = {
    "refund_all": {"amounts": {"type": "array"}},
    "settle": {"amount": {"type": "number"}, "memo": {"type": "string"}},
    "look": {},
    "count": {},
}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    specs = [{"name": n, "inputSchema": {"type": "object", "properties": p}} for n, p in ARGUMENTS.items()]
    files = {"tools.py": CODE, "toolspecs.json": json.dumps(specs)}
    actions = "case,tool,amount,memo\na,settle,2.5,*\na,settle,3,*\n"
    bundle = load_bundle(write(tmp_path_factory.mktemp("python") / "desk", actions, files))
    yield bundle
    bundle.close()


def test_a_function_shares_the_state_of_the_declared_tools(bundle):
    play = Play(bundle)
    play("refund", order_id="A-1", amount=1)
    assert play("refund_all", amounts=[2, 3]) == {"n": 3}
    assert (len(play.events[-1].changes), play("refunded", order_id="A-1")["rows"]) == (2, [{"total": 6}])


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("settle", {"amount": 99, "memo": "m"}, "More than the order."),
        ("refund_all", {"amounts": [1, "x"]}, "amount is 'x'"),
    ],
)
def test_a_function_that_raises_leaves_none_of_its_writes(bundle, tool, arguments, message):
    play = Play(bundle)
    assert message in play(tool, **arguments)["error"]
    assert (play("list_refunds", order_id="A-1")["total"], play("get_order", order_id="A-1")["total"]) == (
        0,
        10.5,
    )


def test_a_function_may_take_the_task_and_the_calls_too(bundle):
    play = Play(bundle)
    play("list_orders")
    assert play("look") == {"calls": ["list_orders"], "found": ["A-2", "A-1"]}


def test_an_agent_cannot_pass_the_tables(bundle):
    assert Play(bundle)("look", tables={}) == Play(bundle)("look") | {"ignored_arguments": ["tables"]}


def test_replaying_another_functions_state_does_not_write_again(bundle):
    play = Play(bundle)
    play("count")
    play("refund_all", amounts=[1])
    moved = Play(bundle, history=play.events)
    assert (moved("count"), moved("list_refunds", order_id="A-1")["total"]) == (2, 1)


def test_expected_actions_of_a_function_pass_in_another_order(bundle):
    play = Play(bundle)
    play("settle", amount=3, memo="one")
    assert not play.diff.ok
    play("settle", amount=2.5, memo="two")
    assert play.counts == (5, 0, 0)
