"""Keeps a failure of the store from counting against an agent.

An episode whose call met one stands only if the agent made that call again and went on to a decision.
Any other is lost, and its attempt is offered again. That is settled in the store, whichever server or
runner ends the episode, by the process that saw the failure: nothing could be written down at the time.
"""

import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sop_bundles.tools.call import recordable
from sop_mcp._util.strict_json import content_hash
from sop_mcp.records import START_TOOL, Outcome, Status
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode

OUTAGE_REASON = "the store was out of reach during the episode"

_EPISODES_KEPT = 20_000
_CALLS_KEPT = 20
"""For one episode. Beyond them it is lost, whatever the agent does."""

_Call = tuple[str | None, str]
"""A tool, and the hash of its arguments."""
_UNKNOWN: _Call = (None, "")
"""No repeat can make up for it."""


@dataclass(frozen=True, slots=True)
class _Missed:
    tool: str | None
    arguments: str
    began: float
    failed: float
    harmless_twice: bool

    def made_up_for(self, episode: LiveEpisode) -> bool:
        if self.tool == START_TOOL:
            return True
        times = [
            event.at
            for event in episode.events
            if event.tool == self.tool and event.at >= self.began and event.outcome is not Outcome.LATE
            if content_hash(event.arguments) == self.arguments
        ]
        # A commit can succeed and its answer be lost. The agent's repeat of a write is then a second write.
        return bool(times) and (self.harmless_twice or min(times) > self.failed)


class Outages:
    """The calls that the store failed, by handle. It is safe to use from several threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._missed: dict[str, dict[_Call, _Missed]] = {}
        self._lock = threading.Lock()

    def __contains__(self, handle: str) -> bool:
        return handle in self._missed

    def note(
        self,
        handle: str,
        began: float,
        tool: str | None,
        arguments: Mapping[str, Any],
        *,
        harmless_twice: bool = False,
    ) -> None:
        """A call that came at `began` has failed. Without a `tool`, its episode is to be lost at once."""
        digest = content_hash(recordable(arguments))
        with self._lock:
            calls = self._missed.get(handle[:100], {})
            key: _Call = (tool, digest) if tool and len(calls) < _CALLS_KEPT else _UNKNOWN
            first = calls[key].began if key in calls else began
            self._missed[handle[:100]] = calls | {key: _Missed(*key, first, time.time(), harmless_twice)}
            if len(self._missed) > _EPISODES_KEPT:
                del self._missed[next(iter(self._missed))]

    def settle(self, handle: str, *, last_chance: bool = False) -> bool:
        """Whether the episode is lost by it. One that is open may still recover, but for `last_chance`."""
        if (calls := self._missed.get(handle)) is None:
            return False
        if not last_chance and _UNKNOWN not in calls and self._store.is_open(handle):
            return False
        lost = False
        if episode := self._store.live_episode(handle):
            decided = episode.status is Status.SUBMITTED
            if since := [one.began for one in calls.values() if not (decided and one.made_up_for(episode))]:
                lost = self._store.lose(episode.id, OUTAGE_REASON, repeats=sys.maxsize, since=min(since))
        with self._lock:
            if self._missed.get(handle) is calls:
                del self._missed[handle]
        return lost

    def settle_all(self, *, last_chance: bool = False) -> None:
        for handle in self._missed.copy():
            self.settle(handle, last_chance=last_chance)
