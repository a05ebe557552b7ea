"""The store as the event loop uses it: never waiting on it, and remembering episodes in progress.

The store is authoritative. A remembered episode may be stale, which the next write to it reveals.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio.to_thread

from sop_mcp.records import Picture, Status
from sop_mcp.store import Store
from sop_mcp.store.engine import WouldBlockError
from sop_mcp.store.episodes import LiveEpisode

T = TypeVar("T")

_MEMORY_BUDGET = 24 * 1024 * 1024
_ALWAYS_REMEMBERED = 32
"""Whatever their size: reading a long episode again for each call would take quadratic time."""
_DISTURBED_KEPT = 10_000
_PICTURES_KEPT = 10_000


def _footprint(episode: LiveEpisode) -> int:
    """Roughly the bytes that an episode takes as Python objects."""
    return 1000 * (1 + len(episode.events)) + 5 * episode.size


class AsyncStore:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._at_once = store.without_waiting()
        self._remembered: OrderedDict[str, tuple[LiveEpisode, int]] = OrderedDict()
        self._used = 0
        self._syncing = asyncio.Lock()
        self._syncs_begun = self._last_synced = 0
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._pictures: set[tuple[str, str]] = set()
        self._disturbed: OrderedDict[str, None] = OrderedDict()

    async def run(self, operation: Callable[[Store], T]) -> T:
        """Do one short store operation: on the loop if the database is free, else in a thread."""
        if self._at_once:
            try:
                return operation(self._at_once)
            except WouldBlockError:
                pass
        return await anyio.to_thread.run_sync(operation, self.store)

    async def sync(self) -> None:
        """Wait for a sync that begins after now. Decisions that arrive together share one."""
        needed = self._syncs_begun + 1
        async with self._syncing:
            if self._last_synced < needed:
                self._syncs_begun += 1
                await anyio.to_thread.run_sync(self.store.sync)
                self._last_synced = self._syncs_begun

    async def keep_picture(self, run: str, picture: Picture, data: bytes) -> None:
        """Store the bytes, unless this process has lately done so."""
        if (run, picture.digest) not in self._pictures:
            await anyio.to_thread.run_sync(self.store.keep_picture, run, picture, data)
            if len(self._pictures) >= _PICTURES_KEPT:
                self._pictures.clear()
            self._pictures.add((run, picture.digest))

    def turn(self, handle: str) -> asyncio.Lock:
        """Makes this process's calls in one episode take turns, which spares them retries."""
        lock = self._locks.get(handle)
        if lock is None:
            lock = self._locks[handle] = asyncio.Lock()
        return lock

    async def episode(self, handle: str, *, fresh: bool = False) -> LiveEpisode | None:
        if not fresh and (known := self._remembered.get(handle)):
            return known[0]
        episode = await self.run(lambda store: store.live_episode(handle))
        if episode:
            self.remember(episode)
        return episode

    def remember(self, episode: LiveEpisode) -> None:
        """Note the episode's present state, and forget the longest unused ones beyond the budget."""
        self._used -= self._remembered.pop(episode.handle, (None, 0))[1]
        if episode.status is Status.OPEN:
            footprint = _footprint(episode)
            self._remembered[episode.handle] = episode, footprint
            self._used += footprint
        while self._used > _MEMORY_BUDGET and len(self._remembered) > _ALWAYS_REMEMBERED:
            self._used -= self._remembered.popitem(last=False)[1][1]

    def note_outage(self, handle: str) -> None:
        self._disturbed[handle[:100]] = None
        if len(self._disturbed) > _DISTURBED_KEPT:
            self._disturbed.popitem(last=False)

    def disturbed(self, handle: str) -> bool:
        """Whether a call with this handle met a failure of the store."""
        return handle in self._disturbed
