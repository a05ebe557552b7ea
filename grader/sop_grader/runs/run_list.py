"""The list of a store's runs with their scores.

A run is graded once and its scores are kept in the store, until its counts or its last activity change.
So listing costs the same however many episodes the runs hold.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field, ValidationError

from sop_grader.grading import assess_stored
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.formatting import moment
from sop_grader.metrics.intervals import Interval
from sop_grader.metrics.models import RunGrade
from sop_mcp import __version__
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError, StoreError
from sop_mcp.records import Record, RunSummary
from sop_mcp.store import Store

_KIND = "scores"
_SCORING = 3
"""Raise this when the same episodes get other scores, so that kept ones are worked out again."""


class _Scores(Record):
    """The macro averages that need no reference program."""

    ecr: float | None = None
    c_tsr: float | None = None
    tsr: float | None = None
    tsr_interval: Interval | None = None
    tsr_bounds: Interval | None = None
    harm_rate: float | None = None
    rules_kept: float | None = None
    unread: int | None = None
    """Records of a log."""
    undecided: int | None = None


class _Kept(_Scores):
    stamp: str


class ListedRun(_Scores, RunSummary):
    """Its field names are the keys of `runs --format json`."""

    partial: bool
    going_on: bool
    problem: str | None = Field(default=None, exclude=True)
    """Why it has no scores."""

    @property
    def unsettled(self) -> Interval | None:
        """The bounds that are shown in place of TSR while that counts unjudged attempts as wrong."""
        return self.tsr_bounds if self.tsr is not None and (self.open or self.undecided) else None

    @property
    def state(self) -> str:
        return "going on" if self.going_on else "partial" if self.partial else "complete"


def _listed(store: Store, run: RunSummary, scores: _Scores, problem: str | None = None) -> ListedRun:
    partial = run.submitted + run.failed < run.planned or bool(scores.unread)
    going_on = run.open > 0 and store.is_going_on(run.name)
    return ListedRun(**dict(run), **dict(scores), partial=partial, going_on=going_on, problem=problem)


def has_word(text: str, word: str) -> bool:
    """Both are in folded case. A number is not found inside a longer one."""
    before, after = r"(?<!\d)" * word[0].isdigit(), r"(?!\d)" * word[-1].isdigit()
    return word in text and bool(re.search(before + re.escape(word) + after, text))


def matching(
    store: Store, name: str = "", agent: str = "", sop: str = "", words: str = ""
) -> list[RunSummary]:
    """The runs that contain each given text, in any case. `words` may be in any, or in the state or date."""

    def has_words(run: RunSummary) -> bool:
        listed = _listed(store, run, _Scores())
        stopped = "stopped" * bool(run.open and not listed.going_on)
        anywhere = "\n".join([run.name, run.label, *run.sops, listed.state, stopped]).casefold()
        dates = f"{moment(run.created_at)} {moment(run.active_at)}".casefold()
        wanted = words.casefold().split()
        return all(has_word(anywhere, word) or (len(word) > 2 and has_word(dates, word)) for word in wanted)

    def has_parts(run: RunSummary) -> bool:
        parts = ((name, run.name), (agent, run.label), (sop, "\n".join(run.sops)))
        return all(part.casefold() in text.casefold() for part, text in parts)

    return [run for run in store.runs() if has_parts(run) and (not words or has_words(run))]


def _kept(run: RunSummary, grade: RunGrade) -> _Kept:
    unread = grade.log.unread if grade.log else 0
    return _Kept(**dict(grade.macro), unread=unread, undecided=grade.undecided, stamp=_stamp(run))


def _stamp(run: RunSummary) -> str:
    return content_hash([__version__, _SCORING, run.model_dump(mode="json", exclude={"name"})])


def keep_scores(store: Store, run: RunSummary, grade: RunGrade) -> None:
    """`run` was read before `grade` was made, from the recorded labels. A read-only store keeps nothing."""
    with suppress(StoreError):
        store.keep_result(run.name, run.sops[0], _KIND, _kept(run, grade).model_dump_json())


class RunList:
    """With `bundles`, today's labels apply, so the store's scores are neither used nor replaced."""

    def __init__(self, store: Store, bundles: Sequence[Path] = ()) -> None:
        self._store = store
        self._resolver = KeyResolver(bundles, reference=False)
        self._recorded_labels = not bundles
        self._known: dict[str, _Kept] = {}

    def listed(self, runs: Iterable[RunSummary]) -> list[ListedRun]:
        found = []
        for run in runs:
            try:
                found.append(_listed(self._store, run, self._scores(run)))
            except SopError as error:
                found.append(_listed(self._store, run, _Scores(), str(error)))
        return found

    def _scores(self, run: RunSummary) -> _Scores:
        kept = self._known.get(run.name)
        if kept is None and self._recorded_labels:
            with suppress(ValidationError):  # none yet, or another version's
                kept = _Kept.model_validate_json(self._store.kept_result(run.name, run.sops[0], _KIND) or "")
        if kept is None or kept.stamp != _stamp(run):
            grade = assess_stored(self._store, run.name, self._resolver).grade
            kept = _kept(run, grade)
            if self._recorded_labels and not run.open:
                keep_scores(self._store, run, grade)
        self._known[run.name] = kept
        return kept
