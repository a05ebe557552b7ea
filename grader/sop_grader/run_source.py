"""One run's records, read alike from the store and from an export."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from pydantic import ValidationError

from sop_grader.answer_key.key import Key
from sop_grader.answer_key.reference import ENTRIES, as_entries, from_entries
from sop_grader.episode.step_matching import RulePool
from sop_grader.exports.reader import TraceFile
from sop_mcp.errors import StoreError
from sop_mcp.records import Episode, Plan
from sop_mcp.store import Store

_REFERENCE = "reference"


class Recording(Protocol):
    @property
    def plans(self) -> Sequence[Plan]: ...

    def key(self, plan: Plan) -> Key | None:
        """The key as recorded."""

    def keep_reference(self, plan: Plan, key: Key) -> None:
        """Record what the reference program did, where that can be done."""

    def episodes(self) -> Iterator[Episode]: ...

    def find(self, ids: Collection[str]) -> dict[str, Episode]: ...


class StoredRun:
    def __init__(self, store: Store, run: str) -> None:
        self.plans = store.plans(run)
        self._store = store
        self._run = run

    def key(self, plan: Plan) -> Key | None:
        record = self._store.answer_key(plan.run, plan.sop)
        if record is None:
            return None
        key, pool = Key(), RulePool(plan.procedure.tools)
        key.add(record, pool)
        with suppress(ValidationError):  # it is worked out again
            kept = ENTRIES.validate_json(self._store.kept_result(plan.run, plan.sop, _REFERENCE) or "{}")
            key.reference = from_entries(kept, pool) if kept.keys() == key.answers.keys() else {}
        return key

    def keep_reference(self, plan: Plan, key: Key) -> None:
        body = ENTRIES.dump_json(as_entries(key.reference, plan.tasks), exclude_defaults=True)
        with suppress(StoreError):  # a store that cannot be written can still be graded
            self._store.keep_result(plan.run, plan.sop, _REFERENCE, body.decode())

    def episodes(self) -> Iterator[Episode]:
        sops = {plan.sop for plan in self.plans}  # a run that is going on may have gained one since
        return (episode for episode in self._store.episodes(self._run) if episode.sop in sops)

    def find(self, ids: Collection[str]) -> dict[str, Episode]:
        return {episode_id: self._store.episode(episode_id) for episode_id in ids}


class ExportedRun:
    def __init__(self, traces: TraceFile, run: str) -> None:
        self.plans = [plan for (name, _), plan in sorted(traces.plans.items()) if name == run]
        self._traces = traces
        self._run = run

    def key(self, plan: Plan) -> Key | None:
        return self._traces.keys.get((plan.run, plan.sop))

    def keep_reference(self, plan: Plan, key: Key) -> None:
        """An export is never written to."""

    def episodes(self) -> Iterator[Episode]:
        return (episode for episode in self._traces.episodes() if episode.run == self._run)

    def find(self, ids: Collection[str]) -> dict[str, Episode]:
        found = self._traces.episodes(lambda episode: episode.id in ids) if ids else ()
        return {episode.id: episode for episode in found}
