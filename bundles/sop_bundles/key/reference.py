"""Runs a reference program on a task, under the same rules as an agent."""

import json
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from sop_bundles.bundle import (
    Arguments,
    Attempt,
    Bundle,
    Reference,
    Tool,
    ToolError,
    ToolFailureError,
    ToolResult,
    UncertainWriteError,
)
from sop_bundles.episode_rules import STILL_OPEN, LocalEpisode
from sop_bundles.files.json_values import to_json
from sop_bundles.key.key import KeyedBundle
from sop_bundles.limits import Limits
from sop_bundles.tools.user_code import describe
from sop_bundles.tools.worker_reference import ReferenceStoppedError
from sop_mcp.decision import Decision
from sop_mcp.errors import BundleError
from sop_mcp.records import SUBMIT_TOOL, Event, Failure, Origin, Outcome, Status, Task

_PATIENCE = 20.0
"""Seconds on one task after which a program that looks like polling is stopped."""
_MOST_REPEATS = 5
_MOST_TRIES = 100
_MOST_CALLS = 10_000
"""Far above the server's default, since a run may have been given a higher one."""
_MOST_STOPS = 2
_stops: WeakKeyDictionary[Bundle, int] = WeakKeyDictionary()


@dataclass(frozen=True)
class Solution:
    """What a reference program did: a decision, or else the error that kept it from one."""

    decision: Decision | None
    events: tuple[Event, ...]
    """Its calls to the SOP's tools."""
    error: str | None = None


class _EpisodeEnded(BaseException):
    """Not for the program to catch and decide on."""


class _Caller:
    """The `call` that a reference program is given. It learns no more than an agent would."""

    def __init__(self, episode: LocalEpisode) -> None:
        self._episode = episode
        self._began = time.monotonic()
        self._made: Counter[int] = Counter()

    def _stop_if_polling(self, tool: str, arguments: Mapping[str, Any]) -> None:
        """Slow tools alone are no reason: it must repeat a call, or make more than an agent may."""
        bundle, call = self._episode.bundle, hash(repr((tool, arguments)))
        self._made[call] += 1
        seconds = max(_PATIENCE, bundle.limits.seconds or 0)
        if time.monotonic() - self._began > seconds and (
            self._made[call] > _MOST_REPEATS or self._made.total() > Limits().calls_in(bundle)
        ):
            raise ReferenceStoppedError(f"reference.py was still calling {tool} after {seconds:g} seconds.")

    def __call__(self, tool: str, /, **arguments: Any) -> Any:
        if self._episode.bundle.origin is Origin.USER:
            self._stop_if_polling(tool, arguments)
        for _ in range(_MOST_TRIES):
            taken = self._episode.call(tool, arguments)
            if taken.event is None or taken.event.outcome is not Outcome.FAULT:
                break
        if self._episode.ending or taken.reply is None:
            raise _EpisodeEnded
        value = json.loads(taken.reply.text)
        if taken.reply.is_error:
            raise (UncertainWriteError if value.get("uncertain") else ToolError)(value["error"])
        return value

    def picture(self, name: str) -> bytes:
        episode = self._episode
        latest_first = (event.pictures for event in reversed(episode.events))
        shown = chain([episode.attempt.task.pictures, episode.bundle.procedure.pictures], latest_first)
        for picture in (picture for one in shown for picture in one if picture.name == name):
            return episode.bundle.read_picture(picture)
        raise ToolError(f"No picture named {name!r} has been sent in this task.")


def run_reference(bundle: KeyedBundle, task: Task, reference: Reference | None = None) -> Solution:
    """Follow `reference`, by default the bundle's own, retrying injected faults. This never raises."""
    reference = reference or bundle.key.reference
    if reference is None:
        return Solution(None, (), f"{bundle.name} has no reference program.")
    if _stops.get(bundle, 0) >= _MOST_STOPS:
        return Solution(None, (), "reference.py was not run, since it had to be stopped on earlier tasks.")
    if bundle.options.write_timeouts:
        from sop_bundles.key.replay import with_recovery  # only a bundle with tables imports them

        reference = with_recovery(bundle, task, reference)
    limits = Limits(max_calls=max(_MOST_CALLS, bundle.limits.calls or 0))
    episode = LocalEpisode(bundle, Attempt.fresh(task), limits)
    error = _follow(reference, episode)
    calls = tuple(event for event in episode.events if event.tool != SUBMIT_TOOL)
    if (ending := episode.ending) is None:
        return Solution(None, calls, error)
    if ending.status is Status.FAILED:
        _stops[bundle] = _stops.get(bundle, 0) + 1
        return Solution(None, calls, f"The reference program made {ending.reason}.")
    return Solution(ending.decision, calls, ending.reason)


def _follow(reference: Reference, episode: LocalEpisode) -> str | None:
    """Run the program and submit its answers. Returns why the episode is still open, if it is."""
    bundle = episode.bundle
    try:
        answers = reference(to_json(episode.attempt.task.input), _Caller(episode))
        if not isinstance(answers, Mapping):
            return "The reference program's decision is invalid: it must be a dict of answers by field name."
        event = episode.call(SUBMIT_TOOL, to_json(answers)).event
        if event and event.error:
            return f"The reference program's decision is invalid: {event.error.removesuffix(STILL_OPEN)}"
        return None
    except _EpisodeEnded:
        return None
    except ReferenceStoppedError as error:
        _stops[bundle] = _stops.get(bundle, 0) + 1
        return str(error)
    except BundleError as error:
        return str(error)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # noqa: BLE001 - a user's code may raise anything
        return describe(error, bundle.path / "reference.py")


def excusing_broken_tools(bundle: KeyedBundle) -> KeyedBundle:
    """The bundle, in which a tool's failure loses the episode if it also stops the reference on that task.

    That tells a broken tool from one that an agent's arguments broke. Only so much of the reference
    program's work reaches the agent: no answer does.
    """

    @lru_cache(maxsize=1024)
    def stopped_by(task_id: str) -> str | None:
        solution = run_reference(bundle, bundle.tasks_by_id[task_id])
        last = solution.events[-1] if solution.events else None
        return last.tool if last and last.failure and solution.decision is None else None

    def run(tool: Tool, attempt: Attempt, arguments: Arguments) -> ToolResult:
        try:
            return tool.run(attempt, arguments)
        except ToolFailureError as error:
            if error.failure is Failure.UNAVAILABLE or stopped_by(attempt.task.id) != tool.spec.name:
                raise
            message = f"{str(error).rstrip('.')}. It fails for the reference program too."
            raise ToolFailureError(message, Failure.UNAVAILABLE) from error

    return bundle.wrapped(run)
