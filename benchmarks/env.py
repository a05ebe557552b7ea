"""`Env` against the HTTP server, and its memory, on Linux: `python -m benchmarks.env [--episodes N]`.

Both play the reference program's calls on one procedure. Env's time includes grading, and the server's
includes neither grading nor its client. Rounds are interleaved.
"""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import uvloop

from benchmarks import load
from benchmarks.load import MODERN, SOP, Client, our_server
from sop_bundles.bundle import ToolError
from sop_bundles.catalog import load_bundles
from sop_mcp import Env

CLIENTS = 40
"""Enough to keep the server busy, which is when it does most in a CPU-second."""


def replay(env, task_id):
    solution = load.solutions(SOP)[task_id]
    env.reset(task_id)
    for event in solution.events:
        assert env.step(event.tool, event.arguments).result == event.result
    assert env.step("submit_decision", solution.decision).reward == 1


def solve_next(env, reference):
    def call(tool, /, **arguments):
        step = env.step(tool, arguments)
        if step.is_error:
            raise ToolError(step.result["error"])
        return step.result

    assert env.step("submit_decision", reference(env.reset()["input"], call)).reward == 1


async def speed(folder, rounds):
    figures = []
    with Env(SOP) as env, our_server(folder / "env.db", SOP, "--trials", 1000) as (pid, urls):
        clients = [await Client.open(urls[SOP], MODERN) for _ in range(CLIENTS)]
        for _ in range(rounds + 1):
            before = load.cpu_seconds(pid)
            for _ in range(len(env.task_ids) // CLIENTS):
                await asyncio.gather(*map(load.do_episode, clients))
            server, before = load.cpu_seconds(pid) - before, time.process_time()
            for task_id in env.task_ids * 5:
                replay(env, task_id)
            figures.append(
                (len(env.task_ids) / server, 5 * len(env.task_ids) / (time.process_time() - before))
            )
        for client in clients:
            client.transport.close()
    server, local = zip(*figures[1:], strict=True)  # the first round warms up
    times = median(ours / theirs for theirs, ours in figures[1:])
    print(f"episodes a CPU-second: server {median(server):.0f}, Env {median(local):.0f}, {times:.1f}x")


def memory(episodes):
    (bundle,) = load_bundles([SOP])
    with Env(SOP) as env:
        started = time.process_time()
        for done in range(1, episodes + 1):
            solve_next(env, bundle.key.reference)
            if done % (episodes // 5) == 0 or done == 1000:
                print(f"after {done:7,} fresh episodes: {load.resident_mb(os.getpid()):.1f} MB")
    print(f"{episodes / (time.process_time() - started):.0f} a CPU-second, with making and solving the tasks")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--episodes", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(speed(Path(folder), options.rounds))
    memory(options.episodes)
