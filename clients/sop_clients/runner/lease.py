"""A runner's hold on its episodes, and its watch over those of others. The store is the only go-between.

The heartbeat has a thread of its own, so that an agent that blocks the event loop does not silence it.
"""

import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from sop_clients.runner.dead_runners import Owner
from sop_mcp.errors import StoreError
from sop_mcp.records import Plan, Task
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode

INTERRUPTED = "the runner was interrupted"

_BEATS_IN_A_LEASE = 6


class Lease:
    def __init__(self, store: Store, run: str, seconds: float) -> None:
        self._store = store
        self._run = run
        self._seconds = seconds
        self._owner = str(Owner.new(seconds))
        self._held: set[str] = set()
        self._lock = threading.Lock()  # an episode is never in the store as ours without being held
        self._closed = threading.Event()
        self._healthy_since: float | None = None
        self._last_beat = 0.0

    def __enter__(self) -> Self:
        self.beat()
        threading.Thread(target=self._keep_beating, name="sop-mcp heartbeat", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        """Lose whatever is still ours. If the store is away, the next runner does it."""
        self._closed.set()
        with suppress(StoreError), self._lock:
            for episode_id, owner, _ in self._store.owned_episodes(self._run):
                if owner == self._owner:
                    self._store.lose(episode_id, INTERRUPTED, repeats=sys.maxsize)

    def take(self, plan: Plan, tasks: Mapping[str, Task]) -> LiveEpisode | None:
        with self._lock:
            if self._closed.is_set():
                return None
            episode = self._store.start_episode(plan, tasks, owner=self._owner)
            if episode:
                self._held.add(episode.id)
            return episode

    def release(self, episode_id: str) -> None:
        self._held.discard(episode_id)

    def _keep_beating(self) -> None:
        while not self._closed.wait(self._seconds / _BEATS_IN_A_LEASE):
            with suppress(StoreError):
                self.beat()

    def beat(self) -> None:
        """Say that this runner is alive, then lose the episodes of those that are not."""
        try:
            self._store.heartbeat(self._owner)
            now = time.time()  # unlike the monotonic clock, it shows a machine's sleep
            if self._healthy_since is None or not 0 <= now - self._last_beat <= self._seconds / 2:
                self._healthy_since = now
            self._last_beat = now
            self._sweep(healthy_for=now - self._healthy_since)
        except StoreError:
            self._healthy_since = None
            raise

    def _sweep(self, healthy_for: float) -> None:
        with self._lock:
            held = self._held.copy()  # first, so that one which ends meanwhile is not taken for an orphan
            owned = self._store.owned_episodes(self._run)
        if time.time() - self._last_beat > self._seconds / 2:
            healthy_for = 0  # the store stalled just now
        for episode_id, name, silence in owned:
            owner = Owner.parse(name)
            if name == self._owner:
                reason = None if episode_id in held else "the store's reply to its runner was lost"
            elif owner.known_dead():
                reason = "its runner died"
            else:
                # While the store was out of reach, a live runner was as silent as a dead one.
                dead = min(silence, healthy_for) > owner.lease
                reason = f"its runner was silent for {owner.lease:g} seconds" if dead else None
            if reason:
                self._store.lose(episode_id, reason)
