"""`--noise`: irrelevant fields in inputs and in results that are objects. Only the agent sees them."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    tasks = [replace(task, input=noise.add(_INPUT, dict(task.input))) for task in bundle.tasks]
    return replace(bundle, tasks=tasks).wrapped(_Noisy(noise)), reference and _shielded(reference, noise)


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
        self._pool = _names(Vocabulary(bundle), count)
        self._names = frozenset(self._pool)
        self._count = count
        self._chosen: dict[str, list[str]] = {}

    def _fields(self, source: str) -> list[str]:
        if source not in self._chosen:
            self._chosen[source] = shuffled(self._pool, self._seed, source)[: self._count]
        return self._chosen[source]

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


@dataclass
class _QuietEpisode:
    """An episode's history as its tools are to see it, kept so that each event is converted once."""

    seen: list[tuple[Any, Any]]
    """Each object that the agent was given, with and without its noise."""
    history: list[Event] = field(default_factory=list)
    last: Event | None = None
    """The last event that was converted, as it is recorded."""


class _Noisy:
    def __init__(self, noise: _Noise) -> None:
        self._noise = noise
        self._episodes: OrderedDict[tuple[str, str], _QuietEpisode] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, tool: Tool, attempt: Attempt, arguments: Arguments) -> ToolResult:
        given, key = self._noise.remove(_INPUT, dict(attempt.task.input)), (attempt.id, attempt.task.hash)
        with self._lock:
            episode = self._episodes.pop(key, None)
        known = len(episode.history) if episode else 0
        if episode is None or list(attempt.history[max(known - 1, 0) : known]) != [episode.last]:
            episode = _QuietEpisode([(attempt.task.input, given)])
        self._catch_up(episode, attempt.history)
        quiet = replace(attempt, task=replace(attempt.task, input=given), history=episode.history)
        try:
            result = tool.run(quiet, self._plain(arguments, episode))
        finally:
            with self._lock:
                self._episodes[key] = episode
                if len(self._episodes) > _CACHED_EPISODES:
                    self._episodes.popitem(last=False)
        return replace(result, value=self._noise.add(tool.spec.name, result.value))

    def _catch_up(self, episode: _QuietEpisode, history: Sequence[Event]) -> None:
        for event in history[len(episode.history) :]:
            episode.last = event
            if event.tool != SUBMIT_TOOL:
                result = self._noise.remove(event.tool, event.result)
                passed = self._plain(event.effective_arguments, episode)
                if isinstance(result, dict):
                    episode.seen.append((event.result, result))
                event = event.model_copy(update={"result": result, "coerced": passed})
            episode.history.append(event)

    def _plain(self, arguments: Mapping[str, Any], episode: _QuietEpisode) -> dict[str, Any]:
        """The arguments, without the noise of an input or result that the agent has passed on whole."""

        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return [plain(item) for item in value]
            if not isinstance(value, dict):
                return value
            for noisy, quiet in episode.seen if self._noise.may_be_in(value) else ():
                if value == noisy:
                    return quiet
            return self._plain(value, episode)

        return {name: plain(value) for name, value in arguments.items()}


@dataclass(frozen=True)
class _QuietCaller:
    call: CallTool
    noise: _Noise

    def __call__(self, tool: str, /, **arguments: Any) -> Any:
        return self.noise.remove(tool, self.call(tool, **arguments))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.call, name)


def _shielded(reference: Reference, noise: _Noise) -> Reference:
    """A program may add up or pass on every field that it gets, and is not wrong to."""

    def solve(task_input: Mapping[str, Any], call: CallTool) -> Mapping[str, Any]:
        return reference(noise.remove(_INPUT, dict(task_input)), _QuietCaller(call, noise))

    return solve
