"""The store's runs, graded when asked for and kept until they change."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from sop_grader.episodes import EpisodeReport, explain_episode, report_episode
from sop_grader.grading import Graded, assess, find_marker
from sop_grader.keyring import Keyring, MissingKeyError
from sop_grader.marking import Marker
from sop_grader.recordings import StoredRun
from sop_mcp.records import Plan, RunSummary
from sop_mcp.store import Store

_RUNS_KEPT = 16
_SETTLING_SECONDS = 10
"""An agent's token counts arrive just after its episode ends, and change nothing in the run's summary."""


@dataclass(frozen=True)
class _Entry:
    summary: RunSummary | None
    graded_at: float
    graded: Graded


class Library:
    """Safe to use from several threads. One run is graded at a time."""

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def graded(self, run: str, summary: RunSummary | None = None) -> Graded:
        """`summary` is the run's, if the caller has just read it."""
        summary = summary or next((one for one in self._store.runs() if one.name == run), None)
        with self._lock:
            entry = self._entries.pop(run, None)
            settled = entry and summary and entry.graded_at > summary.active_at + _SETTLING_SECONDS
            if entry is None or not settled or entry.summary != summary:
                entry = _Entry(summary, time.time(), self._grade(run, entry))
            self._entries[run] = entry
            while len(self._entries) > _RUNS_KEPT:
                self._entries.popitem(last=False)
            return entry.graded

    def _grade(self, run: str, earlier: _Entry | None) -> Graded:
        recording = StoredRun(self._store, run)
        markers = earlier.graded.markers if earlier else {}  # a stored plan never changes

        def marker_for(plan: Plan) -> Marker:
            return markers.get(plan.sop) or find_marker(recording, plan, self._keyring)

        return assess(recording, marker_for)

    def episode(self, episode_id: str) -> EpisodeReport:
        episode = self._store.episode(episode_id)
        try:
            marker = self.graded(episode.run).markers[episode.sop]
        except MissingKeyError:
            return explain_episode(self._store, episode.id, self._keyring)
        return report_episode(episode, marker.plan, marker)
