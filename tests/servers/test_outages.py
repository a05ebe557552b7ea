"""A server tells the truth about its store, cannot be frozen by one call, and leaves nothing running."""

import resource
import shutil
import socket
import time
from urllib.parse import urlsplit

import anyio
import pytest

from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import plan_run
from sop_mcp.store import open_store
from sop_servers.episodes import upkeep
from sop_servers.episodes.async_store import AsyncStore
from tests.servers.support import health, hosted, raw_call, served, wait_until, with_arguments


@pytest.mark.slow
@pytest.mark.parametrize("replaced", [False, True])
def test_a_store_that_is_gone_acknowledges_nothing(claims, db, replaced):
    with served(claims) as server:
        url = server.sops["claims"]
        episode = {"sop_episode": raw_call(url, "start_task")["sop_episode"]}
        assert health(url) == 200
        copy = shutil.copy(db, db.with_name("copy.db"))
        copy.replace(db) if replaced else db.unlink()
        assert "could not record" in raw_call(url, "submit_decision", **episode, verdict="valid")["error"]
        wait_until(lambda: health(url) == 503)
    assert server.process.returncode == 2


@pytest.mark.slow
def test_closing_a_deleted_store_takes_nothing_from_a_new_one_of_its_name(claims, db):
    with open_store(db) as old:
        old.check_writable()
        for path in db.parent.glob(f"{db.name}*"):
            path.unlink()
        with served(claims, "--run", "new") as server:
            raw_call(server.sops["claims"], "start_task")
            old.close()
    with open_store(db) as store:
        assert [(one.name, one.open) for one in store.runs()] == [("new", 1)]


@pytest.mark.parametrize("planned_again", [False, True])
def test_a_server_takes_no_task_from_a_later_run_of_its_name(claims, store, planned_again):
    with hosted(store, claims) as server:
        store.delete_runs(["r"])
        if planned_again:
            plan_run(store, [load_bundle(claims)], "r")
        assert "was deleted or renamed" in raw_call(server.sop_url("claims"), "start_task")["error"]
    assert list(store.episodes("r")) == []


@pytest.mark.slow
def test_health_follows_a_full_disk(claims):
    with served(claims) as server:
        pid = server.process.pid
        assert health(server.url) == 200
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, before[1]))
        wait_until(lambda: health(server.url) == 503)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
        wait_until(lambda: health(server.url) == 200)


def test_a_pattern_that_backtracks_costs_only_its_call(claims, store):
    with_arguments(claims, properties={"company": {"type": "string", "pattern": "^([A-Za-z]+ ?)+$"}})
    with hosted(store, claims) as server:
        url = server.sop_url("claims")
        good = {"sop_episode": raw_call(url, "start_task", task_id="0")["sop_episode"], "claim": "C0"}
        name = "International Business Machines Corporation Inc"
        assert "was not run" in raw_call(url, "get_claim", **good, company=f"{name}.")["error"]
        assert raw_call(url, "get_claim", **good, company=name) == {"amount": 0}


@pytest.mark.slow
def test_workers_end_when_their_parent_is_killed(claims):
    with served(claims, "--workers", "2") as server:
        assert "sop" in raw_call(server.sops["claims"], "start_task")
        server.process.kill()

        def port_is_free():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", urlsplit(server.url).port)) != 0

        wait_until(port_is_free)


@pytest.mark.parametrize(("waits", "failed"), [([5] * 20, 1), ([5] * 11 + [3600] + [5] * 11, 0)])
def test_the_time_that_a_server_slept_through_is_not_idleness(claims, store, monkeypatch, waits, failed):
    bundle = load_bundle(claims)
    plans = plan_run(store, [bundle], "r")
    store.start_episode(plans[0], bundle.tasks_by_id)
    passed, began = [], time.time()

    async def sleep(seconds):
        passed.append(waits[len(passed)])  # the IndexError ends the loop

    monkeypatch.setattr(anyio, "sleep", sleep)
    monkeypatch.setattr(time, "time", lambda: began + sum(passed))
    with pytest.raises(IndexError):
        anyio.run(upkeep._fail_idle, AsyncStore(store), plans, 60)
    assert store.runs()[0].failed == failed
