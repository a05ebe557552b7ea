"""Episodes that change tables: each has exactly the changes that it was told of, on any server."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from sop_bundles.bundle import Attempt, EpisodeLimits
from sop_bundles.episode_rules import LocalEpisode
from sop_bundles.key.reference import run_reference
from sop_bundles.limits import Limits
from sop_bundles.loader.load import load_bundle
from sop_grader.grading import grade_run
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from tests.servers.support import hosted, raw_call, served

EMAIL = {"to": "ines@example.com", "body": "We have refunded $84.50 for PO-101."}


def started(url):
    return {"sop_episode": raw_call(url, "start_task", task_id="Q-1")["sop_episode"]}


def refund(url, episode, amount):
    return raw_call(url, "issue_refund", **episode, order_id="PO-101", amount=amount)


def refunded(url, episode):
    return [row["amount"] for row in raw_call(url, "list_refunds", **episode, order_id="PO-101")["rows"]]


@pytest.mark.slow
def test_an_episode_goes_on_with_its_changes_after_a_kill(refunds, any_db):
    with served(refunds, "--run", "r", "--db", any_db) as server:
        episode = started(server.sops["refunds"])
        refund(server.sops["refunds"], episode, 84.5)
        server.process.kill()
    with open_store(any_db) as store, hosted(store, refunds) as server:
        url = server.sop_url("refunds")
        assert refunded(url, episode) == [84.5]
        raw_call(url, "send_email", **episode, **EMAIL)
        raw_call(url, "submit_decision", **episode, outcome="refund")
        assert grade_run(store, "r").correct == 1


def test_writes_that_race_through_two_replicas_are_each_made_once_in_their_own_episode(refunds, any_db):
    with (
        open_store(any_db) as store,
        hosted(store, refunds, trials=2) as first,
        hosted(store, refunds, trials=2) as second,
        ThreadPoolExecutor(8) as pool,
    ):
        urls = [first.sop_url("refunds"), second.sop_url("refunds")]
        episodes = [started(url) for url in urls]
        rows = list(pool.map(lambda n: refund(urls[n // 2 % 2], episodes[n % 2], n), range(32)))
        for own, episode in enumerate(episodes):
            assert len({row["refund_id"] for row in rows[own::2]}) == 16
            assert refunded(urls[0], episode) == refunded(urls[1], episode)
            assert sorted(refunded(urls[0], episode)) == list(range(own, 32, 2))


def test_a_result_over_the_limit_changes_nothing(refunds, store):
    with hosted(store, refunds, limits=Limits(max_result=200)) as server:
        url = server.sop_url("refunds")
        episode = started(url)
        reply = raw_call(url, "send_email", **episode, to="a@example.com", body="x" * 500)
        assert "Nothing was changed" in reply["error"]
        refund(url, episode, 84.5)
        raw_call(url, "send_email", **episode, **EMAIL)
        raw_call(url, "submit_decision", **episode, outcome="refund")
    assert [len(event.changes) for event in next(store.episodes("r")).calls] == [0, 1, 1]
    assert grade_run(store, "r").correct == 1


def test_a_timed_out_write_says_the_same_whether_or_not_it_was_made(refunds, store):
    with hosted(store, refunds, write_timeouts=1, limits=Limits(max_calls=2)) as server:
        url = server.sop_url("refunds")
        episode = started(url)
        replies = [refund(url, episode, amount) for amount in range(1, 13)]
        assert replies == [{"error": replies[0]["error"], "uncertain": True}] * 12
        calls = raw_call(url, "start_task", **episode)["calls"]
        assert [call | {"arguments": None} for call in calls[1:]] == [calls[0] | {"arguments": None}] * 11
        made = [event.arguments["amount"] for event in next(store.episodes("r")).calls if event.changes]
        assert refunded(url, episode) == made
    assert 0 < len(made) < 12


def test_a_reference_program_makes_each_timed_out_write_once(refunds):
    bundle = load_bundle(refunds, PlanOptions(write_timeouts=1))

    def paying(task, call):
        for amount in range(1, 13):
            call("issue_refund", order_id="PO-101", amount=amount)
        return {"outcome": "refund"}

    events = run_reference(bundle, bundle.tasks[0], paying).events
    bundle.close()
    assert sum(event.outcome == "uncertain" for event in events) == 12
    assert [change.after["amount"] for event in events for change in event.changes] == list(range(1, 13))


def test_without_decision_fields_submitting_only_ends_the_episode(refunds, store):
    metadata = json.loads((refunds / "metadata.json").read_text(encoding="utf-8"))
    (refunds / "metadata.json").write_text(
        json.dumps(metadata | {"output_columns": [], "decision": {}}), encoding="utf-8"
    )
    with hosted(store, refunds, trials=2) as server:
        url = server.sop_url("refunds")
        working, idle = started(url), started(url)
        assert "to end the task" in raw_call(url, "start_task", **working)["instructions"]
        refund(url, working, 84.5)
        raw_call(url, "send_email", **working, **EMAIL)
        assert "still open" in raw_call(url, "submit_decision", **working, outcome="refund")["error"]
        for episode in (working, working, idle):
            assert raw_call(url, "submit_decision", **episode)["submitted"]
        assert "error" in refund(url, working, 1)
    grade = grade_run(store, "r")
    assert (grade.completed, grade.correct) == (2, 1)


def test_an_episode_does_not_go_on_over_edited_tables(refunds, store):
    with hosted(store, refunds) as server:
        episode = started(server.sop_url("refunds"))
    with (refunds / "tables" / "refunds.csv").open("a", encoding="utf-8") as table:
        table.write("R-13,PO-101,1.00\n")
    with hosted(store, refunds, run="edited") as server:
        assert "belongs to the run 'r'" in refund(server.sop_url("refunds"), episode, 1)["error"]


@pytest.mark.parametrize(("own", "given", "most"), [(None, None, 200), (900, None, 900), (900, 5, 5)])
def test_a_bundle_may_raise_the_default_limit_on_calls_but_not_a_given_one(claims, own, given, most):
    bundle = replace(load_bundle(claims), limits=EpisodeLimits(calls=own))
    episode = LocalEpisode(bundle, Attempt("e", bundle.tasks[0]), Limits(max_calls=given))
    while not episode.ending:
        episode.call("get_claim", {"claim": "C0"})
    assert sum(event.returned for event in episode.events) == most
