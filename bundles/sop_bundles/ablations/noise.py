"""`--noise`: irrelevant fields in inputs and in results that are objects. Only the agent sees them."""

import itertools
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from sop_bundles.ablations._shared import Vocabulary, digest, draw, shuffled
from sop_bundles.ablations.fake_values import filler
from sop_bundles.bundle import Arguments, Attempt, Bundle, CallTool, Reference, Tool, ToolResult
from sop_mcp.records import SUBMIT_TOOL, Event

# The bookkeeping of the systems that a record passes through, on which no procedure decides.
_SYSTEMS = (
    "cache", "cdn", "connector", "console", "etl", "exporter", "formatter", "indexer", "ingest",
    "locale_pack", "log_shipper", "middleware", "paginator", "renderer", "replica", "serializer",
    "shard", "sync", "telemetry", "theme",
)  # fmt: skip
_DETAILS = (
    "batch_id", "buffer_kb", "build_id", "config_checksum", "deployed_on", "elapsed_ms", "host_id", "job_id",
    "library_version", "schema_version", "span_id", "thread_count",
)  # fmt: skip
_CACHED_EPISODES = 256
_INPUT = ""
"""In place of a tool's name."""


def with_noise(bundle: Bundle, reference: Reference | None) -> tuple[Bundle, Reference | None]:
    """The bundle with noise, and its reference program shielded from it."""
    noise = _Noise(bundle)
    episodes = lru_cache(_CACHED_EPISODES)(lambda episode_id, task_hash: _QuietEpisode(noise))

    def run(tool: Tool, attempt: Attempt, arguments: Arguments) -> ToolResult:
        result = tool.run(*episodes(attempt.id, attempt.task.hash).without_noise(attempt, arguments))
        return replace(result, value=noise.add(tool.spec.name, result.value))

    tasks = [replace(task, input=noise.add(_INPUT, dict(task.input))) for task in bundle.tasks]
    return replace(bundle, tasks=tasks).wrapped(run), reference and partial(_shielded, reference, noise)


def _names(vocabulary: Vocabulary, least: int) -> list[str]:
    plain = [f"{system}_{detail}" for system in _SYSTEMS for detail in _DETAILS]
    numbered = (f"{name}_{number}" for number in itertools.count(2) for name in plain)
    unused: Iterator[str] = (name for name in itertools.chain(plain, numbered) if not vocabulary.count(name))
    return list(itertools.islice(unused, max(least, len(plain) - len(_DETAILS))))


class _Noise:
    """Adds fields to an object, and takes exactly those out again.

    Each source has its own names. The values depend on the object alone, so they tell nothing new.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._seed, count = bundle.options.seed, bundle.options.noise
        pool = _names(Vocabulary(bundle), count)
        self._names = frozenset(pool)
        self._fields = cache(lambda source: shuffled(pool, self._seed, source)[:count])

    def may_be_in(self, value: Mapping[str, Any]) -> bool:
        return any(key.rstrip("_") in self._names for key in value)

    def add(self, source: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        # A tool's code can return any key. If it has ours, ours is the one with more underscores.
        taken = _longest_keys(value)
        names = [f"{taken[name]}_" if name in taken else name for name in self._fields(source)]
        extra = filler(names, digest([self._seed, source, value]))
        keys = list(value)
        for name in names:
            keys.insert(draw(name, self._seed) % (len(keys) + 1), name)
        return {key: value[key] if key in value else extra[key] for key in keys}

    def remove(self, source: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        taken = _longest_keys(value)
        ours = {taken.get(name) for name in self._fields(source)}
        return {key: item for key, item in value.items() if key not in ours}


def _longest_keys(value: Mapping[str, Any]) -> dict[str, str]:
    """By a key without its trailing underscores, its longest form in the object."""
    return {key.rstrip("_"): key for key in sorted(value, key=len)}


class _QuietEpisode:
    """An episode as its tools are to see it, kept so that each event is converted once."""

    def __init__(self, noise: _Noise) -> None:
        self._noise, self._lock = noise, threading.Lock()
        self._history: list[Event] = []
        self._last: Event | None = None
        """The last event that was converted, as it is recorded."""
        self._seen: list[tuple[Any, Any]] = []
        """Each object that the agent was given, with and without its noise."""

    def without_noise(self, attempt: Attempt, arguments: Arguments) -> tuple[Attempt, Arguments]:
        task = replace(attempt.task, input=self._noise.remove(_INPUT, dict(attempt.task.input)))
        with self._lock:
            known = len(self._history)
            if list(attempt.history[max(known - 1, 0) : known]) != [self._last]:
                self._history, self._seen = [], [(attempt.task.input, task.input)]
            for event in attempt.history[len(self._history) :]:
                self._history.append(event if event.tool == SUBMIT_TOOL else self._convert(event))
                self._last = event
            return replace(attempt, task=task, history=tuple(self._history)), self._plain(arguments)

    def _convert(self, event: Event) -> Event:
        result = self._noise.remove(event.tool, event.result)
        passed = self._plain(event.effective_arguments)
        if isinstance(result, dict):
            self._seen.append((event.result, result))
        return event.model_copy(update={"result": result, "coerced": passed})

    def _plain(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments, without the noise of an input or result that the agent has passed on whole."""

        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return [plain(item) for item in value]
            if not isinstance(value, dict):
                return value
            for noisy, quiet in self._seen if self._noise.may_be_in(value) else ():
                if value == noisy:
                    return quiet
            return self._plain(value)

        return {name: plain(value) for name, value in arguments.items()}


@dataclass(frozen=True)
class _QuietCaller:
    call: CallTool
    noise: _Noise

    def __call__(self, tool: str, /, **arguments: Any) -> Any:
        return self.noise.remove(tool, self.call(tool, **arguments))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.call, name)


def _shielded(reference: Reference, noise: _Noise, task_input: Mapping[str, Any], call: CallTool) -> Any:
    """A program may add up or pass on every field that it gets, and is not wrong to."""
    return reference(noise.remove(_INPUT, dict(task_input)), _QuietCaller(call, noise))
