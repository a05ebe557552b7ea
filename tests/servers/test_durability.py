"""Nothing acknowledged is lost, and nothing unrecorded is acknowledged."""

import multiprocessing
import os
import random
import resource
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException

import pytest

from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import plan_run
from sop_mcp._util.network import listen, socket_url
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from sop_servers.hosting import serve_http
from tests.servers.conftest import COUNTER_TOOLS
from tests.servers.support import hosted, post, raw_call, request, served, wait_until

KILLS = 20


def started(url):
    return {"sop_episode": raw_call(url, "start_task")["sop_episode"]}


def serve_claims(db, folder, addresses):
    store, bundle = open_store(db), load_bundle(folder, PlanOptions(trials=1000))
    listener = listen("127.0.0.1", 0)
    (plan,) = plan_run(store, [bundle], "r")
    addresses.send(f"{socket_url(listener)}/sops/claims/mcp")
    serve_http(store, [(bundle, plan)], listener, log_level="error")


class Agent:
    """Works on through every restart, and notes each reply that reached it."""

    def __init__(self):
        self.task, self.calls, self.decided = None, {}, set()

    def work(self, url, replied):
        with suppress(OSError, HTTPException):
            for _ in range(5000):
                self.step(url)
                replied.set()

    def step(self, url):
        if self.task is None:
            self.task = raw_call(url, "start_task")
            self.calls[self.task["sop_episode"]] = []
            return
        handle = self.task["sop_episode"]
        if len(self.calls[handle]) < 5:
            self.calls[handle].append(raw_call(url, "get_claim", sop_episode=handle, **self.task["input"]))
        else:
            assert raw_call(url, "submit_decision", sop_episode=handle, verdict="valid")["submitted"]
            self.decided.add(handle)
            self.task = None


@pytest.mark.slow
def test_every_acknowledged_call_survives_kills_at_random_moments(claims, any_db):
    # A fork server has imported the SDK once, which saves a second on every restart.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["sop_servers.hosting", "sop_mcp.store.postgres", "pytest"])
    rng, agents = random.Random(7), [Agent() for _ in range(6)]
    for _ in range(KILLS):
        receiver, sender = processes.Pipe()
        server = processes.Process(target=serve_claims, args=(any_db, claims, sender))
        server.start()
        sender.close()
        url, replied = receiver.recv(), threading.Event()
        with ThreadPoolExecutor(len(agents)) as pool:
            working = [pool.submit(agent.work, url, replied) for agent in agents]
            try:
                assert replied.wait(60)
                time.sleep(rng.uniform(0.02, 0.25))
            finally:
                server.kill()
                server.join()
        for future in working:
            future.result()
    with open_store(any_db) as store:
        for agent in agents:
            for handle, results in agent.calls.items():
                episode = store.live_episode(handle)
                assert [event.seq for event in episode.events] == list(range(len(episode.events)))
                assert [event.result for event in episode.events[: len(results)]] == results
                assert handle not in agent.decided or episode.decision == {"verdict": "valid"}
        attempts = [(episode.task_id, episode.trial) for episode in store.episodes("r")]
        assert len(attempts) == len(set(attempts)) == 6000 - store.remaining("r", "claims")
    assert all(agent.decided for agent in agents)


@pytest.mark.slow
def test_an_open_episode_carries_on_with_its_tool_state_after_a_kill(counter):
    with served(counter, "--run", "r") as server:
        episode = started(server.sops["counter"])
        assert raw_call(server.sops["counter"], "add", **episode, amount=40) == {"total": 40}
        server.process.kill()
    with served(counter, "--run", "r") as server:
        assert raw_call(server.sops["counter"], "add", **episode, amount=2) == {"total": 42}


def test_a_decision_waits_for_the_disk_while_other_clients_carry_on(claims, store, db, monkeypatch):
    syncing, disk, synced, fsync = threading.Event(), threading.Event(), [], os.fsync

    def slow_fsync(descriptor):
        syncing.set()
        assert disk.wait(60)
        fsync(descriptor)
        synced.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", slow_fsync)
    with hosted(store, claims) as server, ThreadPoolExecutor(2) as pool:
        url = server.sop_url("claims")
        deciding = pool.submit(raw_call, url, "submit_decision", **started(url), verdict="valid")
        assert syncing.wait(60)
        other = raw_call(url, "start_task")
        assert "amount" in raw_call(url, "get_claim", sop_episode=other["sop_episode"], **other["input"])
        later = pool.submit(raw_call, url, "submit_decision", **started(url), verdict="valid")
        wait_until(lambda: store.runs()[0].submitted == 2)
        assert not (deciding.done() or later.done())
        disk.set()
        assert (deciding.result()["submitted"], later.result()["submitted"]) == (True, True)
        # The sync in progress began before the later decision was written, so it cannot stand for it.
        assert synced == [db.with_name("store.db-wal").stat().st_ino] * 2


def test_a_store_locked_by_another_process_delays_calls_but_not_the_server(claims, store, db):
    with (
        hosted(store, claims) as server,
        ThreadPoolExecutor(1) as pool,
        closing(sqlite3.connect(db)) as other,
    ):
        url = server.sop_url("claims")
        other.execute("BEGIN IMMEDIATE")
        waiting = pool.submit(raw_call, url, "start_task")
        for _ in range(20):
            assert post(url, request("tools/list"))[0] == 200
        assert not waiting.done()
        other.rollback()
        assert waiting.result()["remaining"] == 5


@pytest.mark.slow
def test_a_full_disk_gives_errors_until_there_is_room_again(claims, store):
    with served(claims, "--run", "r") as server:
        url, pid = server.sops["claims"], server.process.pid
        task = raw_call(url, "start_task")
        episode = {"sop_episode": task["sop_episode"]}
        calls = [("get_claim", episode | task["input"]), ("start_task", {})]
        calls.append(("submit_decision", episode | {"verdict": "valid"}))
        # Under this limit the kernel refuses the server's writes, as it does on a full disk.
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, before[1]))
        for tool, arguments in calls:
            assert raw_call(url, tool, **arguments)["retryable"]
        (record,) = store.episodes("r")
        assert (record.status, record.calls, record.submissions) == ("open", (), ())
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
        for tool, arguments in calls:
            assert "error" not in raw_call(url, tool, **arguments)
        assert "free space" in server.log()
    record = next(store.episodes("r"))
    assert (record.status, len(record.calls)) == ("submitted", 1)


@pytest.mark.slow
def test_an_unreachable_database_gives_errors_until_it_is_back(claims, postgres):
    with open_store(postgres.new_database()) as store, hosted(store, claims) as server:
        url = server.sop_url("claims")
        episode, _ = started(url), started(url)
        postgres.crash()
        try:
            assert raw_call(url, "submit_decision", **episode, verdict="valid")["retryable"]
        finally:
            postgres.start()
        wait_until(lambda: raw_call(url, "submit_decision", **episode, verdict="valid").get("submitted"))
        found = [(record.status, len(record.submissions)) for record in store.episodes("r")]
        assert found == [("submitted", 1), ("open", 0)]


@pytest.mark.slow
def test_sigterm_finishes_the_calls_in_flight(counter, store, tmp_path):
    gate = tmp_path / "gate"
    with served(counter, "--run", "r") as server, ThreadPoolExecutor(1) as pool:
        url = server.sops["counter"]
        in_flight = pool.submit(raw_call, url, "wait_for", **started(url), path=str(gate))
        wait_until(gate.with_suffix(".waiting").exists)
        server.process.terminate()

        def refuses_connections():
            with suppress(OSError, HTTPException):
                return not post(url, request("ping"))
            return True

        wait_until(refuses_connections)
        gate.touch()
        assert in_flight.result() == "released"
        assert server.process.wait(60) == 0
    assert next(store.episodes("r")).calls[0].result == "released"


def test_calls_that_race_through_two_servers_get_one_order_and_one_decision(counter, any_db):
    with open_store(any_db) as store, hosted(store, counter) as first, hosted(store, counter) as second:
        urls = [first.sop_url("counter"), second.sop_url("counter")]
        episode = started(urls[0])
        with ThreadPoolExecutor(8) as pool:
            totals = pool.map(lambda url: raw_call(url, "add", **episode, amount=1)["total"], urls * 12)
            assert sorted(totals) == list(range(1, 25))
            verdicts = ["valid", "invalid"]
            replies = list(
                pool.map(lambda u, v: raw_call(u, "submit_decision", **episode, verdict=v), urls, verdicts)
            )
        (record,) = store.episodes("r")
    assert [event.result["total"] for event in record.calls] == list(range(1, 25))
    winners = [verdict for verdict, reply in zip(verdicts, replies, strict=True) if "submitted" in reply]
    assert winners == [record.decision["verdict"]]


@pytest.mark.slow
def test_an_agent_that_gives_up_in_an_outage_is_lost_and_not_failed_as_idle(claims, store):
    with served(claims, "--run", "r", "--idle-timeout", "2") as server:
        url, pid = server.sops["claims"], server.process.pid
        episode, _ = started(url), started(url)
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, before[1]))
        assert raw_call(url, "submit_decision", **episode, verdict="valid")["retryable"]
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
        wait_until(lambda: store.runs()[0].lost == store.runs()[0].failed == 1)
    assert [record.status for record in store.episodes("r")] == ["lost", "failed"]
    assert store.remaining("r", "claims") == 5


@pytest.mark.parametrize("code", ["import no_such_module", "import os\nos._exit(1)"])
def test_tools_that_cannot_start_lose_the_episode_and_its_attempt_is_offered_again(counter, store, code):
    (counter / "tools.py").write_text(
        f"import os\nif not os.path.exists('mended'):\n    exec({code!r})\n{COUNTER_TOOLS}"
    )
    with hosted(store, counter, max_tasks=1) as server:
        url = server.sop_url("counter")
        episode = started(url)
        assert "does not count against you" in raw_call(url, "add", **episode, amount=1)["error"]
        assert "has ended" in raw_call(url, "submit_decision", **episode, verdict="valid")["error"]
        (counter / "mended").touch()
        again = started(url)
        assert raw_call(url, "add", **again, amount=1) == {"total": 1}
        # What a call of the agent's own brings about loses nothing.
        assert "FileNotFoundError" in raw_call(url, "wait_for", **again, path="no/such/folder")["error"]
    lost, repeat = store.episodes("r")
    assert (lost.status, repeat.status, lost.task_id) == ("lost", "open", repeat.task_id)
    assert lost.reason == lost.calls[0].error


def test_an_agent_gains_no_second_try_by_bringing_the_tools_down(counter, store):
    crash = "    def repeat(self, times):\n        open('crashed', 'w').close()\n        os._exit(1)\n"
    (counter / "tools.py").write_text(
        f"import os\nassert not os.path.exists('crashed')\n{COUNTER_TOOLS}{crash}"
    )
    with hosted(store, counter, max_tasks=1) as server:
        url = server.sop_url("counter")
        episode = started(url)
        assert "ended its process" in raw_call(url, "repeat", **episode, times=1)["error"]
        assert "does not load" in raw_call(url, "add", **episode, amount=1)["error"]
        assert raw_call(url, "submit_decision", **episode, verdict="valid") == {
            "submitted": True,
            "remaining": 0,
        }


def test_start_task_with_an_open_handle_returns_that_task_and_abandons_none(claims, store):
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        first, _ = started(url), started(url)
        for more in ({}, {"resume": True}):
            assert raw_call(url, "start_task", **first, **more)["sop_episode"] == first["sop_episode"]
        assert store.remaining("r", "claims") == 4
        raw_call(url, "submit_decision", **first, verdict="valid")
        assert raw_call(url, "start_task", **first)["remaining"] == 3
