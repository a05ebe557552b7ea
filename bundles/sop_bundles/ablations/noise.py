"""`--noise`: irrelevant fields in inputs and in results that are objects. Only the agent sees them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sop_bundles.ablations._shared import Vocabulary, Wrapper, digest, draw, shuffled
from sop_bundles.ablations.fake_values import filler
from sop_bundles.bundle import Attempt, Bundle, CallTool, Reference, Toolbox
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
_INPUT = ""
"""In place of a tool's name."""


def with_noise(bundle: Bundle) -> Bundle:
    noise = _Noise(bundle)
    return replace(
        bundle,
        tasks=[replace(task, input=noise.add(_INPUT, dict(task.input))) for task in bundle.tasks],
        toolbox=_Noisy(bundle.toolbox, noise),
        reference=None if bundle.reference is None else _shielded(bundle.reference, noise),
    )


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
        self._count = count
        self._chosen: dict[str, list[str]] = {}

    def _fields(self, source: str) -> list[str]:
        if source not in self._chosen:
            self._chosen[source] = shuffled(self._pool, self._seed, source)[: self._count]
        return self._chosen[source]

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


class _Noisy(Wrapper):
    def __init__(self, inner: Toolbox, noise: _Noise) -> None:
        super().__init__(inner)
        self._noise = noise

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        given = self._noise.remove(_INPUT, dict(attempt.task.input))
        seen = [(attempt.task.input, given)]
        history: list[Event] = []
        for event in attempt.history:
            if event.tool != SUBMIT_TOOL:
                result = self._noise.remove(event.tool, event.result)
                passed = _plain_arguments(event.effective_arguments, seen)
                if isinstance(result, dict):
                    seen.append((event.result, result))
                event = event.model_copy(update={"result": result, "coerced": passed})
            history.append(event)
        quiet = replace(attempt, task=replace(attempt.task, input=given), history=history)
        return self._noise.add(tool, self._inner.run(quiet, tool, _plain_arguments(arguments, seen)))


def _plain_arguments(arguments: Mapping[str, Any], seen: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
    """The arguments, without the noise of an input or result that the agent has passed on whole."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if not isinstance(value, dict):
            return value
        for noisy, quiet in seen:
            if value == noisy:
                return quiet
        return _plain_arguments(value, seen)

    return {name: plain(value) for name, value in arguments.items()}


def _shielded(reference: Reference, noise: _Noise) -> Reference:
    """A program may add up or pass on every field that it gets, and is not wrong to."""

    def solve(task_input: Mapping[str, Any], call: CallTool) -> Mapping[str, Any]:
        def quiet_call(tool: str, /, **arguments: Any) -> Any:
            return noise.remove(tool, call(tool, **arguments))

        return reference(noise.remove(_INPUT, dict(task_input)), quiet_call)

    return solve
