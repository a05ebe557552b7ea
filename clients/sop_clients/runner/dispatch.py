"""Drives one run: takes planned attempts from the store, hands each to the agent, and records its end.

The store is authoritative. A decision that reached it stands, whatever the agent does afterwards.
"""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from sop_bundles.key.key import KeyedBundle
from sop_clients.agents.base import Agent, Assignment
from sop_clients.agents.clock import Clock
from sop_clients.errors import AgentFailedError, AgentSetupError, DeclaredOutageError, OutageError
from sop_clients.redaction import redact
from sop_clients.runner.fixed_address import FixedAddress
from sop_clients.runner.lease import INTERRUPTED, Lease
from sop_clients.runner.progress import Progress
from sop_clients.runner.signals import Stop
from sop_mcp.errors import SopError, StoreError
from sop_mcp.records import Episode, Plan, Status
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode
from sop_servers.hosting import RunningServer

T = TypeVar("T")

_STORE_PATIENCE = 120.0
_POLL_SECONDS = 0.25
_CLEAN_UP_SECONDS = 10.0
_LOSSES_IN_A_ROW = 30
_MOST_DOUBLINGS = 3
_LONGEST_REASON = 1000


class _StoppedError(OutageError):
    """The run stops, which uses up no attempt."""


@dataclass
class Dispatcher:
    store: Store
    lease: Lease
    server: RunningServer
    served: Sequence[tuple[KeyedBundle, Plan]]
    agent: Agent
    progress: Progress
    stop: Stop
    max_workers: int
    backoff: float
    address: FixedAddress | None = None

    def __post_init__(self) -> None:
        self._pending = deque(self.served)
        self._losses = 0
        self._pauses = 0
        """In a row, with no episode between them that was not lost."""
        self._paused_until = 0.0

    async def drive(self) -> None:
        """Return when no attempt is left with this runner or any other, or when a stop is requested."""
        running: set[asyncio.Task[None]] = set()
        try:
            while self.stop.reason is None:
                free = len(running) < self.max_workers and time.monotonic() >= self._paused_until
                if self.address and self.address.one_at_a_time:
                    free = free and not running and not self.address.callers()
                if free and (taken := await self._patiently(self._take)):
                    running.add(asyncio.create_task(self._attempt(*taken)))
                    continue
                if not running and await self._patiently(self.finished):
                    return
                for_others = free and not running and not self._pending
                awaited = [*running, self.stop.signalled]
                await asyncio.wait(awaited, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                running = {task for task in running if not task.done()}
                self.progress.tick(waiting=for_others)
        except StoreError as error:
            self.stop.request(error)
        except asyncio.CancelledError as cancelled:
            self.stop.request(cancelled)
        finally:
            await asyncio.gather(*running)

    def _take(self) -> tuple[KeyedBundle, Plan, LiveEpisode] | None:
        if not self._pending:  # a lost attempt may have come back
            self._pending.extend([pair for pair in self.served if self._remaining(pair[1])])
        while self._pending:
            bundle, plan = self._pending[0]
            if episode := self.lease.take(plan, bundle.tasks_by_id):
                return bundle, plan, episode
            self._pending.popleft()
        return None

    def _remaining(self, plan: Plan) -> int:
        return self.store.remaining(plan.run, plan.sop)

    def finished(self) -> bool:
        run = self.served[0][1].run
        # An attempt can move either way between the two questions, so one is asked twice.
        return not (
            self.store.owned_episodes(run)
            or any(self._remaining(plan) for _, plan in self.served)
            or self.store.owned_episodes(run)
        )

    async def _patiently(self, operation: Callable[[], T]) -> T:
        """Do a store operation off the event loop, and outlast an outage."""
        deadline = time.monotonic() + _STORE_PATIENCE
        while True:
            try:
                return await asyncio.to_thread(operation)
            except StoreError as error:
                if self.stop.reason or time.monotonic() > deadline:
                    raise
                self.progress.note_once(f"{error} Trying again for {_STORE_PATIENCE:g} seconds.")
                await asyncio.sleep(_POLL_SECONDS)

    async def _attempt(self, bundle: KeyedBundle, plan: Plan, episode: LiveEpisode) -> None:
        began, clock = time.monotonic(), Clock((plan.agent or {})["timeout"])
        urls = self.server.episode_url(episode.handle), self.server.tools_url(episode.handle)
        lose = partial(self.store.lose, episode.id)
        assignment = Assignment(bundle, plan, episode.handle, *urls, clock, lose)
        if self.address:
            self.address.open(assignment)
        agent = asyncio.create_task(self.agent.work(assignment))
        # An error that comes after the episode has ended is not for asyncio to log: it may quote the URL.
        agent.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            try:
                ending = await self._watch(agent, clock)
                reason = redact(str(ending), _LONGEST_REASON)
                # Before the agent is told, so that it cannot submit once its time is up.
                await self._patiently(lambda: self._end(episode, ending, reason))
            finally:
                assignment.ended_at = time.monotonic()
                agent.cancel()
                await asyncio.wait([agent], timeout=_CLEAN_UP_SECONDS)
                self.lease.release(episode.id)
            ended = await self._patiently(lambda: self._report(episode.id, assignment))
            self.progress.count(ended, quietly=self.stop.reason is not None)
            self._watch_losses(ended.status, ended.reason or reason, began)
        except Exception as error:  # noqa: BLE001 - raised again once the other episodes have ended
            self.stop.request(error)

    async def _watch(self, agent: asyncio.Task[None], clock: Clock) -> SopError:
        """Why the episode ends, unless it has a decision."""
        timer = asyncio.create_task(clock.run_out())
        awaited: list[asyncio.Future[Any]] = [agent, timer, self.stop.signalled]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        timer.cancel()
        if not (agent.done() or self.stop.reason):
            return timer.result()
        error = agent.exception() if agent.done() and not agent.cancelled() else None
        if error and not isinstance(error, AgentFailedError | OutageError):
            self.stop.request(error)  # the setup, or our own fault: an agent's exceptions are sorted by now
        if isinstance(self.stop.reason, AgentSetupError):
            return _StoppedError("the agent was not set up to work")
        if isinstance(error, OutageError):
            return error
        if self.stop.reason:
            return _StoppedError(INTERRUPTED)
        return AgentFailedError(error or "the agent ended without a decision")

    def _end(self, episode: LiveEpisode, ending: SopError, reason: str) -> None:
        self.server.outages.settle(episode.handle, last_chance=True)
        if isinstance(ending, _StoppedError):
            self.store.lose(episode.id, reason, repeats=sys.maxsize)
        elif isinstance(ending, OutageError):
            self.store.lose(episode.id, reason, by_agent=isinstance(ending, DeclaredOutageError))
        else:
            self.store.fail(episode.id, reason)

    def _report(self, episode_id: str, assignment: Assignment) -> Episode:
        if assignment.report:
            self.store.attach_report(episode_id, assignment.report)
        return self.store.episode(episode_id)

    def _watch_losses(self, status: Status, reason: str, began: float) -> None:
        """Wait out a short outage, and stop before a long one has used up the repeats of every task."""
        if status is not Status.LOST:
            self._losses = self._pauses = 0
            return
        self._losses += 1
        if began >= self._paused_until:  # episodes that were running together met the same outage
            self._paused_until = time.monotonic() + self.backoff * 2 ** min(self._pauses, _MOST_DOUBLINGS)
            self._pauses += 1
        if self._losses >= max(_LOSSES_IN_A_ROW, 2 * self.max_workers):
            self.stop.request(SopError(f"{self._losses} episodes in a row were lost; the last: {reason}"))
