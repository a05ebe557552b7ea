"""The store as a runner uses it: what is written has marks in place of secrets.

Tools and agents still get the real values, and each secret has a mark of its own, so no score changes.
"""

import re
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import cache, lru_cache, partial
from itertools import chain, compress
from typing import Any, TypeVar

from pydantic import BaseModel

from sop_bundles.key.key import KeyedBundle
from sop_clients.redaction import Secrets, run_secrets
from sop_mcp.decision import Decision
from sop_mcp.errors import BundleError
from sop_mcp.records import AgentReport, AnswerKey, Event, Origin, Plan
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode

T = TypeVar("T")
Served = Sequence[tuple[KeyedBundle, Plan]]

_MARK = re.compile(r"\[redacted [a-z]{10}\]")


@contextmanager
def masked(store: Store, served: Served, given: Collection[str]) -> Iterator[Store]:
    """Within, `redact` too knows the given secrets, and spares the values that these tasks hold."""
    known = Secrets(lru_cache(1024)(partial(_is_held, store, served)), given)
    token = run_secrets.set(known)
    try:
        yield _MaskedStore(store, _Marks(known))
    finally:
        run_secrets.reset(token)


def check_key(bundle: KeyedBundle, key: AnswerKey) -> None:
    """Refuse a key into which tools have written a secret. With a mark in it, it would fit no episode."""
    code = bundle.path / "tools.py"
    if bundle.origin is not Origin.USER or not bundle.tables or not code.is_file():
        return

    @cache
    def is_held(value: str) -> bool:
        actions = (bundle.key.answers(bundle.tasks_by_id[task]).actions for task in key.tasks)
        return _has(value, chain(_given(bundle, key.tasks), actions, [code.read_text("utf-8", "replace")]))

    changes = (change for one in key.tasks.values() for change in chain(one.changes or (), one.advised or ()))
    written = repr([(change.row, change.after) for change in changes])
    if (hide := Secrets(is_held).replacer(lambda _: "", within=written)) and hide(written) != written:
        raise BundleError(
            f"In an expected action, {code} writes a secret of the environment into a table, so it would be "
            "stored with the answers. Have it write something else, or unset that variable."
        )


def _given(bundle: KeyedBundle, task_ids: Iterable[str]) -> Iterator[object]:
    yield bundle.procedure.model_dump()
    yield from (dict(bundle.tasks_by_id[task].row) for task in task_ids)
    if tables := bundle.key.tables:
        for name, schema in tables.state.schemas.items():
            yield from (tables.state.database.shared_cells(name, column) for column in schema.columns)


def _has(value: str, parts: Iterable[object]) -> bool:
    spelt = repr(value)[1:-1]
    return any(spelt in repr(part).lower() for part in parts)


def _is_held(store: Store, served: Served, value: str) -> bool:
    """Whether the procedure, a task, a table or an answer has the value, which is in lower case."""
    return any(
        _has(value, _given(bundle, plan.tasks)) or _has(value, [store.answer_key(plan.run, plan.sop)])
        for bundle, plan in served
    )


class _Marks:
    """Marks are random, so that no agent can type one to be given its secret. No number is read in one."""

    def __init__(self, known: Secrets) -> None:
        self._known = known
        self._marks: dict[str, str] = {}
        self._values: dict[str, str] = {}

    def put_on(self, value: T) -> T:
        return _each_text(value, self._known.replacer(self._mark, within=repr(value)))

    def take_off(self, value: T) -> T:
        restore = partial(_MARK.sub, lambda match: self._values.get(match[0], match[0]))
        return _each_text(value, restore if self._values else None)

    def _mark(self, secret: str) -> str:
        fresh = f"[redacted {''.join(secrets.choice('bcdfghjklmnpqrstvwxz') for _ in range(10))}]"
        mark = self._marks.setdefault(secret, fresh)
        self._values[mark] = secret
        return mark


def _each_text(value: T, change: Callable[[str], str] | None) -> T:
    changed: Any = value
    if change is None or isinstance(value, Enum):
        return value
    if isinstance(value, str):
        changed = change(value)
    elif isinstance(value, dict):
        changed = {_each_text(name, change): _each_text(item, change) for name, item in value.items()}
    elif isinstance(value, list | tuple):
        changed = type(value)(_each_text(item, change) for item in value)
    elif isinstance(value, BaseModel):
        changed = value.model_copy(update={name: _each_text(item, change) for name, item in value})
    return changed  # type: ignore[no-any-return]


class _MaskedStore(Store):
    def __init__(self, store: Store, marks: _Marks) -> None:
        vars(self).update(vars(store))
        self._marks = marks

    def without_waiting(self) -> Store | None:
        view = super().without_waiting()
        return view and _MaskedStore(view, self._marks)

    def live_episode(self, handle: str, after: Event | None = None) -> LiveEpisode | None:
        if episode := super().live_episode(handle, after):
            episode.events, episode.decision = self._marks.take_off((episode.events, episode.decision))
        return episode

    def append_all(self, calls: Sequence[tuple[LiveEpisode, Event]]) -> list[bool]:
        written = super().append_all([(episode, self._marks.put_on(event)) for episode, event in calls])
        for episode, event in compress(calls, written):
            episode.events[-1] = event
        return written

    def submit(self, episode: LiveEpisode, event: Event, decision: Decision, rationale: str | None) -> bool:
        if written := super().submit(episode, *self._marks.put_on((event, decision, rationale))):
            episode.decision = decision
        return written

    def fail(self, episode_id: str, reason: str) -> bool:
        return super().fail(episode_id, self._marks.put_on(reason))

    def lose(self, episode_id: str, reason: str, **how: Any) -> bool:
        return super().lose(episode_id, self._marks.put_on(reason), **how)

    def attach_report(self, episode_id: str, report: AgentReport) -> None:
        super().attach_report(episode_id, self._marks.put_on(report))
