"""The episode rules against a simple model, under any order of calls, replicas, restarts and losses."""

import asyncio
import json
import uuid
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

from sop_bundles.limits import Limits
from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import plan_run
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from sop_servers.episodes.async_store import AsyncStore
from sop_servers.episodes.service import EpisodeService

MAX_CALLS = 3
REPLICAS = st.sampled_from([0, 1])


@dataclass
class Expected:
    handle: str
    id: str
    attempt: tuple
    status: str = "open"
    verdict: str | None = None
    events: int = 0
    total: int = 0

    def spend_a_call(self):
        """Whether the episode could take it."""
        if self.status == "open" and self.events >= MAX_CALLS:
            self.status = "failed"
        self.events += 1
        return self.status == "open"


class Episodes(RuleBasedStateMachine):
    episodes = Bundle("episodes")

    def __init__(self, store, bundle, loop):
        super().__init__()
        self.store, self.served, self.loop = store, bundle, loop
        (self.plan,) = plan_run(store, [bundle], uuid.uuid4().hex)
        self.order = [(task, trial) for trial in range(2) for task in self.plan.tasks]
        self.free, self.expected, self.services = list(self.order), [], {}

    def ask(self, replica, tool, **arguments):
        async def answer():
            if replica not in self.services:
                self.services[replica] = EpisodeService(
                    AsyncStore(self.store), self.served, self.plan, Limits(MAX_CALLS)
                )
            return await self.services[replica].answer(tool, arguments)

        return json.loads(self.loop.run(answer()).text)

    @rule(target=episodes, replica=REPLICAS, place=st.sampled_from([None, 0, 1]))
    def start(self, replica, place):
        task_id = None if place is None else list(self.plan.tasks)[place]
        reply = self.ask(replica, "start_task", task_id=task_id)
        attempt = next((attempt for attempt in self.free if task_id in (None, attempt[0])), None)
        if attempt is None:
            assert reply["done"]
            return multiple()
        self.free.remove(attempt)
        assert (reply["task_id"], reply["remaining"]) == (attempt[0], len(self.free))
        handle = reply["sop_episode"]
        self.expected.append(Expected(handle, self.store.live_episode(handle).id, attempt))
        return self.expected[-1]

    @rule(episode=episodes, replica=REPLICAS, amount=st.integers(1, 9) | st.just("many"))
    def call(self, episode, replica, amount):
        reply = self.ask(replica, "add", sop_episode=episode.handle, amount=amount)
        if episode.spend_a_call() and amount != "many":
            episode.total += amount
            assert reply == {"total": episode.total}
        else:
            assert set(reply) == {"error"}

    @rule(episode=episodes, replica=REPLICAS, verdict=st.sampled_from(["valid", "invalid", "either"]))
    def submit(self, episode, replica, verdict):
        reply = self.ask(replica, "submit_decision", sop_episode=episode.handle, verdict=verdict)
        if episode.status == "open" and verdict != "either":
            episode.status, episode.verdict = "submitted", verdict
        episode.spend_a_call()
        if verdict == episode.verdict:
            assert reply == {"submitted": True, "remaining": len(self.free)}
        else:
            assert set(reply) == {"error"}

    @rule(replica=REPLICAS, place=st.sampled_from([0, 1]))
    def resume(self, replica, place):
        task_id = list(self.plan.tasks)[place]
        still_open = [e.handle for e in self.expected if (e.status, e.attempt[0]) == ("open", task_id)]
        handle = self.ask(replica, "start_task", resume=True, task_id=task_id).get("sop_episode")
        assert handle == (still_open[0] if len(still_open) == 1 else None)

    @rule(episode=episodes, status=st.sampled_from(["lost", "failed"]))
    def end(self, episode, status):
        ended = (self.store.lose if status == "lost" else self.store.fail)(episode.id, "a reason")
        assert ended == (episode.status == "open")
        if ended:
            episode.status = status
            if status == "lost" and sum(other.attempt == episode.attempt for other in self.expected) <= 2:
                self.free = sorted([*self.free, episode.attempt], key=self.order.index)

    @rule(replica=REPLICAS)
    def restart(self, replica):
        self.services.pop(replica, None)

    @invariant()
    def the_store_agrees(self):
        assert [
            ((e.task_id, e.trial), e.status, (e.decision or {}).get("verdict"), len(e.calls + e.submissions))
            for e in self.store.episodes(self.plan.run)
        ] == [(e.attempt, e.status, e.verdict, e.events) for e in self.expected]


@pytest.mark.slow
def test_the_episode_rules_match_a_simple_model(counter, any_db):
    bundle = load_bundle(counter, PlanOptions(max_tasks=2, trials=2))
    try:
        with open_store(any_db) as store, asyncio.Runner() as loop:
            # Twenty steps stay below the number of late calls that an episode keeps.
            limits = settings(max_examples=40, stateful_step_count=20)
            run_state_machine_as_test(lambda: Episodes(store, bundle, loop), settings=limits)
    finally:
        bundle.close()
