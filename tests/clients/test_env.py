"""`Env`: the server's episodes with no socket and no store."""

import json
from enum import Enum

import pytest
from mcp import Client, MCPError

from sop_bundles.catalog import load_bundles
from sop_bundles.key.reference import run_reference
from sop_bundles.limits import Limits
from sop_bundles.planning import plan_run
from sop_grader.grading import assess_stored
from sop_mcp import Env, SopError
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from sop_servers.hosting import running_server
from tests.servers.support import copy_refunds, write_claims

SOP = "hazmat_classification"
MAX_CALLS = 14
OF_THE_MOMENT = {"id", "run", "started_at", "ended_at", "at", "seconds", "sop_episode"}


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(item) for key, item in value.items() if key not in OF_THE_MOMENT}
    return [timeless(item) for item in value] if isinstance(value, list | tuple) else value


def scripts(bundle, tasks):
    """For each task another way to go: right, unearned, wrong, right after mistakes, and out of calls."""
    solved = [run_reference(bundle, task) for task in tasks]
    good = [[(event.tool, event.arguments) for event in one.events] for one in solved]
    right = [("submit_decision", one.decision) for one in solved]
    other = next(answer for answer in right if answer != right[2])
    tool, arguments = good[3][0]
    mistakes = [
        ("no_such_tool", {}),
        (tool, {}),
        (tool, dict.fromkeys(arguments, "nobody's")),
        (tool, {"deep": json.loads("[" * 40 + "]" * 40)}),
        ("submit_decision", {"verdict": "either"}),
        ("start_task", {}),
    ]
    return [
        [*good[0], right[0]],
        [right[1]],
        [*good[2], other, right[2], other, good[2][0]],
        [*mistakes, *good[3], right[3]],
        [*[good[4][0]] * (3 * MAX_CALLS), right[4]],
    ]


async def over_mcp(client, tool, arguments):
    try:
        result = await client.call_tool(tool, arguments)
    except MCPError:  # the protocol's own form for an unknown tool
        return None, True
    return timeless(json.loads(result.content[0].text)), result.is_error


async def play_both_ways(sop, options, make_scripts):
    """Check that Env and MCP agree on every reply, event and mark, and return the marks."""
    (bundle,) = load_bundles([str(sop)], options=PlanOptions(**options))
    steps, records = [], []
    with open_store() as store, Env(sop, max_calls=MAX_CALLS, **options) as env:
        (plan,) = plan_run(store, [bundle], "r")
        assert env.task_ids == tuple(plan.tasks)
        played = make_scripts(bundle, [bundle.tasks_by_id[task_id] for task_id in plan.tasks])
        with running_server(store, [(bundle, plan)], limits=Limits(max_calls=MAX_CALLS)) as server:
            for episode, script in [(store.start_episode(plan, bundle.tasks_by_id), one) for one in played]:
                async with Client(server.episode_url(episode.handle)) as client:
                    assert (timeless(env.reset()), False) == await over_mcp(client, "start_task", {})
                    listed = (await client.list_tools()).tools
                    assert env.tools == [one.model_dump(by_alias=True, exclude_none=True) for one in listed]
                    for tool, arguments in script:
                        result, is_error = await over_mcp(client, tool, arguments)
                        step = env.step(tool, arguments)
                        assert is_error == step.is_error and result in (None, timeless(step.result))
                        assert (step.reward is None) == (step.grade is None) == (not step.done)
                steps.append(step)
                records.append(timeless(env.episode.model_dump()))
        assert records == [timeless(one.model_dump()) for one in store.episodes("r")]
        marks = assess_stored(store, "r").marks
    bundle.close()
    for step, mark in zip(steps, marks, strict=True):
        step.grade.id, step.grade.seconds = mark.id, mark.seconds
        assert (step.grade, step.reward) == (mark, float(mark.correct))
    return marks


@pytest.mark.anyio
@pytest.mark.slow
@pytest.mark.parametrize("ablations", [{}, {"faults": 0.2, "noise": 2, "distractors": 3}])
async def test_the_same_calls_give_the_same_events_and_grade_as_over_mcp(ablations):
    marks = await play_both_ways(SOP, {"seed": 1, "cases": 20, "max_tasks": 5} | ablations, scripts)
    assert [mark.result for mark in marks[:3]] == ["right", "unearned", "wrong"]
    assert (marks[3].correct, marks[4].result) == (True, "failed")


def action_scripts(bundle, tasks):
    """The expected actions: as given, backwards, twice, not at all, and after writes that fail."""
    actions = [
        [
            (one.tool, one.arguments)
            for one in bundle.key.answers.changes.player.play(task, bundle.key.answers(task).actions)
        ]
        for task in tasks
    ]
    failing = [
        ("issue_refund", {"order_id": "PO-101", "amount": "lots"}),
        ("hold_order", {"order_id": "PO-0"}),
    ]
    ways = [actions[0], actions[1][::-1], actions[2] * 2, [], failing + actions[4]]
    read = ("list_refunds", {"order_id": "PO-101"})
    return [
        [*way, read, ("submit_decision", bundle.key(task).labels)]
        for way, task in zip(ways, tasks, strict=True)
    ]


@pytest.mark.anyio
async def test_the_same_writes_give_the_same_changes_and_grade_as_over_mcp(tmp_path):
    marks = await play_both_ways(copy_refunds(tmp_path / "refunds"), {"max_tasks": 5}, action_scripts)
    assert [mark.cause for mark in marks] == [None, None, "unwanted_change", "missing_change", None]


def test_a_generated_sop_gives_fresh_tasks_that_can_be_had_again():
    with Env(SOP, seed=1) as env, Env(SOP, seed=1) as twin, Env(SOP, seed=2) as other:
        tasks = [env.reset() for _ in range(450)]
        assert len({task["task_id"] for task in tasks}) == len({str(task["input"]) for task in tasks}) == 450
        for task in (tasks[449], tasks[3], tasks[210]):
            assert twin.reset(task["task_id"])["input"] == task["input"]
            assert other.reset(task["task_id"])["input"] != task["input"]


def test_a_fresh_task_is_graded_by_its_own_label():
    (bundle,) = load_bundles([SOP])
    with Env(SOP) as env:
        for task_id in (f"7:{number}" for number in range(20)):
            given = env.reset(task_id)["input"]
            decision = bundle.key.reference(
                given, lambda tool, /, **arguments: env.step(tool, arguments).result
            )
            step = env.step("submit_decision", decision)
            assert (step.reward, step.grade.task_id) == (1.0, task_id)


def test_a_table_of_tasks_begins_again(tmp_path):
    with Env(write_claims(tmp_path / "claims"), max_tasks=2) as env:
        assert tuple(env.reset()["task_id"] for _ in range(4)) == env.task_ids * 2


def test_giving_up_earns_nothing_and_undoes_no_decision(tmp_path):
    with Env(write_claims(tmp_path / "claims")) as env:
        env.reset(0)
        assert (env.give_up().reward, env.step("submit_decision", {"verdict": "valid"}).reward) == (0.0, 0.0)
        env.reset(0)
        assert (env.step("submit_decision", {"verdict": "valid"}).reward, env.give_up().reward) == (1.0, 1.0)


def test_changing_a_result_changes_no_record(tmp_path):
    with Env(write_claims(tmp_path / "claims")) as env:
        env.reset(1)["input"].clear()
        env.step("get_claim", {"claim": "C1"}).result.clear()
        assert (env.episode.input, env.episode.calls[0].result) == ({"claim": "C1"}, {"amount": 10})


def test_a_decision_may_hold_python_values_as_a_clients_may(refunds):
    verdicts = Enum("Verdict", {"DENY": "deny"})
    with Env(refunds) as env:
        env.reset("5")
        assert env.step("submit_decision", {"verdict": verdicts.DENY}).reward == 1


def test_misuse_gets_a_message(tmp_path):
    with pytest.raises(SopError, match="one SOP, not 13"):
        Env("all")
    with Env(write_claims(tmp_path / "claims")) as env:
        with pytest.raises(SopError, match="Call reset first"):
            env.step("get_claim")
        with pytest.raises(SopError, match="no task '1:1'"):
            env.reset("1:1")
        env.reset()
        with pytest.raises(SopError, match="not str"):
            env.step("get_claim", '{"claim": "C1"}')


def test_tools_that_cannot_run_give_no_reward(tmp_path):
    folder = write_claims(tmp_path / "claims")
    (folder / "tools.py").write_text("import no_such_module\n", encoding="utf-8")
    specs = [{"name": "weigh", "inputSchema": {"type": "object"}}]
    (folder / "toolspecs.json").write_text(json.dumps(specs), encoding="utf-8")
    with Env(folder) as env, pytest.raises(SopError, match=r"lost.*no_such_module"):
        env.reset()
        env.step("weigh")
