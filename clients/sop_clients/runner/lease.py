"""A runner's hold on its episodes, and its watch over those of others. The store is the only go-between.

The heartbeat has a thread of its own, so that an agent that blocks the event loop does not silence it.
"""

import os
import secrets
import socket
import sys
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import StoreError
from sop_mcp.records import Plan, Task
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode

DEFAULT_LEASE = 30.0
INTERRUPTED = "the runner was interrupted"

_BEATS_IN_A_LEASE = 6


class Lease:
    def __init__(self, store: Store, run: str, seconds: float) -> None:
        self._store = store
        self._run = run
        self._seconds = seconds
        self._owner = f"{_this_host()}:{os.getpid()}:{seconds:g}:{secrets.token_hex(4)}"
        """Its name in the store, which tells other runners how to judge whether it is alive."""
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
            host, pid, lease = _read_owner(name)
            if name == self._owner:
                reason = None if episode_id in held else "the store's reply to its runner was lost"
            elif host == _this_host() and _has_gone(pid):
                reason = "its runner died"
            else:
                # While the store was out of reach, a live runner was as silent as a dead one.
                dead = min(silence, healthy_for) > lease
                reason = f"its runner was silent for {lease:g} seconds" if dead else None
            if reason:
                self._store.lose(episode_id, reason)


def _read_owner(name: str) -> tuple[str, int, float]:
    """A runner's host, its process id, and the seconds of silence after which it may be taken for dead."""
    try:
        host, pid, lease, _ = name.split(":")
        return host, int(pid), float(lease)
    except ValueError:  # some other program's name for itself
        return "", 0, DEFAULT_LEASE


def _has_gone(pid: int) -> bool:
    """False where that cannot be told."""
    if pid <= 0 or sys.platform == "win32":
        return False
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"Z"
    except ProcessLookupError:
        return True
    except (OSError, OverflowError, IndexError):
        return False


@cache
def _this_host() -> str:
    """Equal only where process ids mean the same: containers can share a host name, and not those."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")
        place = [boot, str(Path("/proc/self/ns/pid").readlink())]
    except OSError:
        place = [str(uuid.getnode())]
    return content_hash([socket.gethostname(), *place])[:16]
