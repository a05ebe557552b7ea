"""The runner called from Python: with function objects, inside an event loop, and off the main thread."""

import asyncio
import json
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from mcp import Client

import sop_mcp
from sop_clients.runner import AgentSpec
from sop_mcp.store import open_store
from tests.clients.running import episodes, run_one, statuses


async def decide(url, verdict="approve"):
    async with Client(url) as client:
        assert "input" in json.loads((await client.call_tool("start_task", {})).content[0].text)
        await client.call_tool("submit_decision", {"verdict": verdict})


def blocking(url):
    asyncio.run(decide(url))


class Decider:
    __hash__ = None

    async def __call__(self, url):
        await decide(url)


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        (decide, "decide"),
        (blocking, "blocking"),
        (partial(decide, verdict="deny"), "decide"),
        (lambda url: decide(url), "<lambda>"),
        (Decider(), "Decider"),
    ],
)
def test_any_callable_is_an_agent(refunds, agent, name):
    assert statuses(run_one(refunds, AgentSpec(agent), run="r")) == {"submitted": 1}
    with open_store() as store:
        assert store.plans("r")[0].label == f"{__name__}:{name}"


def test_blocking_functions_run_side_by_side(refunds):
    together = threading.Barrier(3, timeout=30)

    def agent(url):
        together.wait()
        blocking(url)

    assert statuses(run_one(refunds, AgentSpec(agent), tasks=3)) == {"submitted": 3}


def test_a_blocking_function_is_held_to_the_time_limit(refunds):
    released = threading.Event()
    [episode] = run_one(refunds, AgentSpec(lambda url: released.wait(60)), timeout=0.2)
    released.set()
    assert episode.reason == "timed out after 0.2 seconds"


def test_a_blocking_function_that_exits_fails_only_its_episode(refunds):
    [episode] = run_one(refunds, AgentSpec(lambda url: sys.exit(3)))
    assert episode.reason == "the function raised SystemExit: 3"


def test_the_runner_works_inside_a_running_loop(refunds):
    async def cell():
        return run_one(refunds, AgentSpec(decide))

    assert statuses(asyncio.run(cell())) == {"submitted": 1}


def test_the_runner_works_off_the_main_thread(refunds):
    with ThreadPoolExecutor(1) as thread:
        assert statuses(thread.submit(run_one, refunds, AgentSpec(decide)).result()) == {"submitted": 1}


def test_ctrl_c_inside_a_running_loop_loses_the_running_episode(refunds):
    async def interrupt(url):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await asyncio.sleep(60)

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            run_one(refunds, AgentSpec(interrupt), run="r")

    loop = asyncio.new_event_loop()  # as in a notebook, it has no signal handler of its own
    try:
        loop.run_until_complete(cell())
    finally:
        loop.close()
    assert statuses(episodes("r")) == {"lost": 1}


def test_cancelling_the_async_runner_loses_the_running_episode(refunds):
    async def main():
        started = asyncio.Event()  # of the caller's loop, which the agent therefore shares

        async def agent(url):
            started.set()
            await asyncio.sleep(60)

        task = asyncio.create_task(sop_mcp.evaluate_async(refunds, agent, run="r", max_workers=1))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert [episode.reason for episode in episodes("r")] == ["the runner was interrupted"]
