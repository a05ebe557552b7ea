"""The store's runs, graded when asked for and kept until they or their bundles change."""

import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sop_bundles.discovery import discover
from sop_grader.checks.verdict import EpisodeGrader
from sop_grader.grading import Graded, assess, find_grader
from sop_grader.key.resolve import KeyResolver
from sop_grader.review.disputes import review
from sop_grader.review.models import Review
from sop_grader.run_source import Recording, StoredRun
from sop_grader.runs.episode_report import EpisodeReport, explain_episode
from sop_grader.runs.run_list import ListedRun, RunList
from sop_mcp.records import Plan, RunSummary
from sop_mcp.store import Store

_RUNS_KEPT, _GRADERS_KEPT = 50, 100
_SETTLING_SECONDS = 10
"""An agent's token counts arrive just after its episode ends, and change nothing in the run's summary."""


def _files(roots: Sequence[Path]) -> dict[Path, tuple[int, int]]:
    """When each file of these bundles was written, and its size. Caches and stores are no part of one."""
    found = {}
    for source in discover(roots):
        for folder, inner, names in os.walk(source.path):
            inner[:] = [name for name in inner if not name.startswith((".", "__"))]
            for path in (Path(folder, name) for name in names if not re.search(r"\.(db|log)\b", name)):
                with suppress(OSError):
                    found[path] = (stat := path.stat()).st_mtime_ns, stat.st_size
    return found


class GradeCache:
    """Safe to use from several threads. One run is graded at a time."""

    def __init__(self, store: Store, roots: Sequence[Path]) -> None:
        self._store, self.roots = store, roots
        self.resolver, self._run_list = KeyResolver(roots), RunList(store, roots)
        self._files = _files(roots)
        self._settled: OrderedDict[str, tuple[RunSummary, Graded]] = OrderedDict()
        self._graders: OrderedDict[tuple[str, str, float], EpisodeGrader] = OrderedDict()
        self._lock = threading.RLock()

    def _notice_edits(self) -> None:
        if (files := _files(self.roots)) != self._files:
            with self._lock:
                self.resolver, self._run_list = KeyResolver(self.roots), RunList(self._store, self.roots)
                self._settled.clear()
                self._graders.clear()
                self._files = files

    def listed(self, runs: Iterable[RunSummary]) -> list[ListedRun]:
        self._notice_edits()
        return self._run_list.listed(runs)

    def graded(self, run: str) -> Graded:
        self._notice_edits()
        summary = next((one for one in self._store.runs() if one.name == run), None)
        with self._lock:
            was, graded = self._settled.pop(run, (None, None))
            now = time.time()
            if graded is None or was != summary:
                graded = assess(StoredRun(self._store, run), self._grader)
            if summary and now > summary.active_at + _SETTLING_SECONDS:
                self._settled[run] = summary, graded
            if len(self._settled) > _RUNS_KEPT:
                self._settled.popitem(last=False)
            return graded

    def _grader(self, recording: Recording, plan: Plan) -> EpisodeGrader:
        """A stored plan never changes. One that takes another's name was made at another time."""
        name = plan.run, plan.sop, plan.created_at
        with self._lock:
            grader = self._graders.pop(name, None) or find_grader(recording, plan, self.resolver)
            self._graders[name] = grader
            if len(self._graders) > _GRADERS_KEPT:
                self._graders.popitem(last=False)
            return grader

    def review(self, runs: Sequence[str]) -> Review:
        return review([self.graded(run) for run in runs], self.resolver)

    def episode(self, episode_id: str) -> EpisodeReport:
        """The run's other episodes are not graded for it."""
        self._notice_edits()
        return explain_episode(self._store, episode_id, self._grader)
