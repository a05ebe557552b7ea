"""Runners that are interrupted, killed, frozen or cut off from the store, alone and side by side."""

import asyncio
import json
import os
import shlex
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import pytest

from sop_bundles.catalog import load_bundles
from sop_bundles.planning import plan_run
from sop_clients.agents.mcp_session import Session
from sop_clients.runner import AgentSpec, RunOptions
from sop_clients.runner.lease import Lease
from sop_mcp.errors import StoreError
from sop_mcp.store import open_store
from tests.clients.running import (
    episodes,
    is_running,
    marked_pids,
    program,
    run_one,
    runner,
    statuses,
    wait_until,
)
from tests.postgres import PASSWORD, Postgres
from tests.servers.support import failing


def scored_once(found):
    return sorted(episode.task_id for episode in found if episode.status == "submitted") == list("012345")


@contextmanager
def held_up(refunds, marks, *options):
    """A runner that has finished two episodes, and whose agents wait at the gate in two more."""
    with runner(refunds, "--agent-cmd", AGENT, "--run", "r", "--max-workers", 2, *options) as process:
        wait_until(lambda: len(marked_pids(marks)) == 2 or process.poll() is not None)
        yield process


AGENT = program("gate:2", "solve")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.slow
def test_an_interrupt_loses_the_running_episodes_and_resuming_redoes_only_those(
    refunds, marks, number, status
):
    with held_up(refunds, marks) as process:
        process.send_signal(number)
        output, log = process.communicate(timeout=60)
    assert (process.returncode, output) == (status, "")
    assert "--resume --run r" in log
    assert "Traceback" not in log
    assert not any(map(is_running, marked_pids(marks)))
    assert statuses(episodes("r")) == {"submitted": 2, "lost": 2}
    (marks / "open").touch()
    found = run_one(refunds, AGENT, tasks=None, run="r", resume=True)
    assert statuses(found) == {"submitted": 6, "lost": 2}
    assert scored_once(found)


@pytest.mark.slow
def test_a_killed_runner_on_this_host_is_known_dead_without_waiting_for_its_lease(refunds, marks):
    with held_up(refunds, marks, "--lease", 3600) as process:
        process.kill()
        wait_until(lambda: not is_running(process.pid))  # a zombie, until its parent collects it
        (marks / "open").touch()
        found = run_one(refunds, AGENT, tasks=None, run="r", resume=True)
    assert [episode.reason for episode in found if episode.status == "lost"] == ["its runner died"] * 2
    assert scored_once(found)


@pytest.mark.slow
def test_a_killed_runner_leaves_no_agent_or_folder(refunds, marks, tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    with runner(refunds, "--agent-cmd", program("child", "gate:0"), "--max-workers", 2) as process:
        wait_until(lambda: len(marked_pids(marks)) == 4)
        assert len(list(temporary.rglob("mcp.json"))) == 2
        process.kill()
        wait_until(lambda: not any(map(is_running, marked_pids(marks))) and not any(temporary.iterdir()), 30)


@pytest.mark.slow
def test_a_child_in_a_group_of_its_own_ends_with_an_unconfined_episode(refunds, tmp_path, monkeypatch):
    monkeypatch.setenv("SOP_MCP_CONFINE", "0")
    noted = tmp_path / "pid"
    script = f"timeout 50 sleep 50 & echo $! > {noted}; sleep 0.5"
    run_one(refunds, shlex.join(["sh", "-c", script]), tasks=1)
    wait_until(lambda: not is_running(int(noted.read_text())), 10)


@pytest.mark.parametrize("damage", ["UPDATE plans SET remaining = 5", "DELETE FROM episodes WHERE n = 1"])
def test_resuming_finishes_a_run_whose_counts_or_episodes_are_damaged(refunds, marks, db, damage):
    run_one(refunds, program("solve"), tasks=2, run="r")
    with closing(sqlite3.connect(db)) as raw, raw:
        raw.execute(damage)
    assert statuses(run_one(refunds, program("solve"), tasks=2, run="r", resume=True)) == {"submitted": 2}


@pytest.mark.slow
def test_a_short_outage_loses_no_attempt_for_good(refunds, marks):
    found = run_one(refunds, program("outage:1", "solve"), tasks=None, backoff=RunOptions.backoff)
    assert scored_once(found)
    assert 0 < statuses(found)["lost"] <= 4


def test_resuming_finishes_a_run_whose_attempts_were_lost_too_often(refunds, marks):
    agent = program("outage:1000", "solve")
    assert statuses(run_one(refunds, agent, tasks=2, run="r")) == {"lost": 6}
    os.utime(marks / "first", (0, 0))
    found = run_one(refunds, agent, tasks=2, run="r", resume=True)
    assert statuses(found) == {"lost": 6, "submitted": 2}
    assert all(episode.lost_by_agent for episode in found if episode.status == "lost")


def test_interrupts_use_up_no_attempt(refunds):
    async def interrupt(url):
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(60)

    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            run_one(refunds, AgentSpec(interrupt), run="r", resume=True, max_workers=1)
    assert [episode.lost_by_agent for episode in episodes("r")] == [False] * 4
    with open_store() as store:
        assert store.remaining("r", "refunds") == 1


@pytest.mark.slow
def test_a_second_runner_leaves_a_live_ones_episodes_and_takes_over_when_it_falls_silent(refunds, marks):
    with held_up(refunds, marks, "--lease", 2) as first:
        joining = ["--run", "r", "--resume", "--agent-cmd", AGENT, "--lease", 2, "--format", "json"]
        with runner(*joining) as second:
            wait_until(lambda: len(marked_pids(marks)) == 4)
            joined = time.monotonic()
            while time.monotonic() - joined < 3:  # longer than the lease
                assert statuses(episodes("r")) == {"submitted": 2, "open": 4}
                time.sleep(0.1)
            first.send_signal(signal.SIGSTOP)
            (marks / "open").touch()
            grade = json.loads(second.communicate(timeout=90)[0])
        first.send_signal(signal.SIGCONT)
        assert first.wait(60) == 0
    assert (grade["correct"], grade["lost"], grade["partial"]) == (6, 2, False)
    assert statuses(episodes("r")) == {"submitted": 6, "lost": 2}
    assert scored_once(episodes("r"))


@pytest.mark.slow
def test_two_runners_outlast_a_database_restart_and_take_nothing_from_each_other(refunds, marks):
    postgres = Postgres()
    try:
        url = postgres.new_database()
        shared = ["--db", url, "--lease", 2, "--resume", "--format", "json"]
        with (
            held_up(refunds, marks, *shared) as first,
            runner("--run", "r", "--agent-cmd", AGENT, *shared) as second,
        ):
            wait_until(lambda: len(marked_pids(marks)) == 4)
            postgres.crash()
            time.sleep(3)  # the outage, which is longer than the lease
            postgres.start()
            restarted = time.monotonic()
            while time.monotonic() - restarted < 5:
                assert statuses(episodes("r", url)) == {"submitted": 2, "open": 4}
                time.sleep(0.2)
            (marks / "open").touch()
            outputs = [process.communicate(timeout=90) for process in (first, second)]
        assert [json.loads(output)["correct"] for output, _ in outputs] == [6, 6]
        assert PASSWORD not in str(outputs)
        assert scored_once(episodes("r", url))
    finally:
        postgres.remove()


def test_an_episode_whose_start_was_committed_but_never_acknowledged_is_lost_by_its_own_runner(
    refunds, monkeypatch
):
    failing(monkeypatch, "start_episode", 1, after_commit=True)
    found = run_one(refunds, AgentSpec("reference"), tasks=None, lease=1)
    assert statuses(found) == {"submitted": 6, "lost": 1}


def test_an_agent_that_gives_up_in_a_store_outage_has_not_failed(refunds, marks, monkeypatch):
    failing(monkeypatch, "append", 2)
    failing(monkeypatch, "lose", 2)
    found = run_one(refunds, program("solve"))
    assert [(episode.status, episode.reason) for episode in found] == [
        ("lost", "the store was out of reach during the episode"),
        ("submitted", None),
    ]


@pytest.mark.parametrize(
    "value",
    ["x" * 3_000_000, 10**400, "\0", "\ud83d", float("nan"), json.loads("[" * 300 + "]" * 300)],
    ids=["long", "large", "nul", "surrogate", "nan", "deep"],
)
def test_a_bad_argument_earns_no_second_try(refunds, value):
    def agent(url):
        with Session(url) as session:
            for tool in ("get_order", "no_such_tool", "submit_decision", "get_order"):
                session.call(tool, {"order_id": value, "verdict": value, str(value)[:9]: 1})

    (episode,) = run_one(refunds, AgentSpec(agent))
    assert (episode.status, episode.reason) == ("failed", "the agent ended without a decision")


@pytest.fixture
def elsewhere(refunds):
    """A store in which a runner on another host, with a lease of 0.5 seconds, holds an episode."""
    [bundle] = load_bundles([str(refunds)])
    with open_store() as store:
        [plan] = plan_run(store, [bundle], "r")
        owner = f"another:{2**22 + 1}:0.5:token"  # no process here has that id
        store.heartbeat(owner)
        yield store, store.start_episode(plan, bundle.tasks_by_id, owner=owner).id


def test_silence_counts_only_while_our_own_heartbeats_work(elsewhere, monkeypatch):
    store, episode = elsewhere
    lease = Lease(store, "r", seconds=600)
    lease.beat()
    wait_until(lambda: store.owned_episodes("r")[0][2] > 0.6)
    failing(monkeypatch, "heartbeat", 1)
    with pytest.raises(StoreError):
        lease.beat()
    lease.beat()
    assert store.episode(episode).status == "open"
    wait_until(lambda: lease.beat() or store.episode(episode).status == "lost")
    assert store.episode(episode).reason == "its runner was silent for 0.5 seconds"


def test_a_runner_that_has_only_just_joined_trusts_no_silence(elsewhere):
    store, episode = elsewhere
    wait_until(lambda: store.owned_episodes("r")[0][2] > 0.6)
    with Lease(store, "r", seconds=600):
        assert store.episode(episode).status == "open"
    wait_until(lambda: "sop-mcp heartbeat" not in [thread.name for thread in threading.enumerate()])
