"""An episode's tables are a function of its recorded changes."""

import copy
import random

import pytest

from sop_bundles.tables import state
from sop_bundles.tools.call import call_tool
from tests.bundles.tables.support import Play, load

NAMES = ["Al Roy", "Bo Roy", "Cy Lee"]


def random_call(rng):
    key = f"A-{rng.randint(1, 5)}"
    return rng.choice(
        [
            ("add_order", {"order_id": key, "customer": rng.choice(NAMES)}),
            (
                "change_order",
                {"order_id": key, "total": rng.choice([1, 2.5, "bad"]), "customer": rng.choice(NAMES)},
            ),
            ("drop_order", {"order_id": key}),
        ]
    )


def apply_to_model(model, tool, arguments):
    key = arguments["order_id"]
    if tool == "add_order" and key not in model:
        model[key] = dict.fromkeys(["total", "paid", "placed", "note"]) | arguments
    elif tool == "change_order" and key in model and arguments["total"] != "bad":
        model[key] = model[key] | arguments
    elif tool == "drop_order":
        model.pop(key, None)


@pytest.mark.parametrize("seed", range(6))
def test_recorded_changes_agree_with_a_plain_model(tmp_path, monkeypatch, seed):
    """Episodes take turns, lose results on the way, fall out of the cache and move to other processes."""
    monkeypatch.setattr(state, "_CACHED_EPISODES", 2 if seed % 2 else 100)
    tools = {"count": {"sql": "SELECT count(*) AS n, total(total) AS sum FROM orders"}}
    rng, bundles = random.Random(seed), [load(tmp_path, tools=tools) for _ in range(2)]
    plays = [Play(bundles[0], "ab"[number % 2]) for number in range(3)]
    start = {row["order_id"]: row for row in plays[0]("list_orders")["rows"]}
    models = [copy.deepcopy(start) for _ in plays]
    for _ in range(120):
        play, model = rng.choice(list(zip(plays, models, strict=True)))
        play.episode.bundle = rng.choice(bundles)
        if rng.random() < 0.2:
            call_tool(play.episode.bundle, play.episode.attempt, *random_call(rng))  # never recorded
        tool, arguments = random_call(rng)
        play(tool, **arguments)
        apply_to_model(model, tool, arguments)
        rows = list(model.values())
        assert play("list_orders")["rows"] == rows
        assert play("find_orders", query="roy")["rows"] == [row for row in rows if "Roy" in row["customer"]]
        assert play("count")["rows"] == [{"n": len(rows), "sum": sum(row["total"] or 0 for row in rows)}]
    for play, model in zip(plays, models, strict=True):
        replayed = dict(start)
        for change in (change for event in play.events for change in event.changes):
            assert change.before == replayed.pop(change.row, None)
            replayed |= {change.row: change.after} if change.after else {}
        assert replayed == model


def test_an_episode_that_is_given_another_history_follows_that(tmp_path):
    play = Play(load(tmp_path))
    play("refund", order_id="A-1", amount=1)
    play("list_orders")
    play.events.clear()
    assert play("list_refunds", order_id="A-1")["total"] == 0


CASES = """
def make_case(rng, index):
    rows = [{"refund_id": f"R-{index}", "order_id": "A-1", "amount": index}]
    actions = [{"tool": "change_refund", "refund_id": f"R-{index}", "amount": 99}]
    return {"case": str(index), "tables": {"refunds": rows}, "expected_actions": actions}
"""


def generated(tmp_path, cases=CASES):
    return load(tmp_path, None, files={"cases.py": cases, "data.csv": None}, options={"cases": 4})


def test_a_generated_task_sees_its_own_rows_only_however_few_are_kept_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_CACHED_TASK_ROWS", 1)
    bundle = generated(tmp_path)
    plays = [Play(bundle, str(index)) for index in range(4)]
    for play in plays:
        play("refund", order_id="A-1", amount=10)
    assert [play("refunded", order_id="A-1")["rows"][0]["total"] for play in plays] == [10, 11, 12, 13]


def test_a_generated_tasks_tables_and_actions_are_not_input(tmp_path):
    assert {name for task in generated(tmp_path).tasks for name in task.input} == {"case"}


def test_a_generated_tasks_actions_are_graded(tmp_path):
    play = Play(generated(tmp_path), "2")
    assert play.counts == (0, 1, 0)
    play("change_refund", refund_id="R-2", amount=99)
    assert play.counts == (1, 0, 0)


def test_episodes_that_wrote_much_are_dropped_and_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_CACHED_CHARACTERS", 2500)
    tables = []
    monkeypatch.setattr(state.TableState, "_evict", remembering(state.TableState._evict, tables))
    bundle = load(tmp_path)
    plays = [Play(bundle) for _ in range(10)]
    for number, play in enumerate(plays):
        play("change_order", order_id="A-1", note=str(number) * 1000)
    assert 1000 < tables[-1].characters < 4000
    assert plays[0]("get_order", order_id="A-1")["note"] == "0" * 1000


def remembering(method, owners):
    return lambda owner: owners.append(owner) or method(owner)
