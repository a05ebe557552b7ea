"""An SOP's episodes in this process, with no socket and no store, under the same rules as the server's."""

import copy
import json
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Self, Unpack

from sop_bundles.bundle import Attempt
from sop_bundles.catalog import load_bundles, resolve
from sop_bundles.episode_rules import Ending, Image, LocalEpisode, Reply, acknowledgement
from sop_bundles.key.key import KeyedBundle
from sop_bundles.limits import Limits
from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import planned_tasks
from sop_clients.api_options import TaskOptions, bundle_folders, given_options, plan_options
from sop_grader.checks.single import grade_episode
from sop_grader.checks.verdict import Mark
from sop_grader.exports.trajectories import reward
from sop_grader.key.key import Key
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import BundleError, SopError
from sop_mcp.records import HANDLE_ARGUMENT, START_TOOL, SUBMIT_TOOL, Episode, Status, Task
from sop_servers.episodes.briefing import briefing, ended_briefing
from sop_servers.episodes.tool_list import listed_tools, served_tools

_FRESH_ID = re.compile(r"([1-9][0-9]{0,17}):(.+)")
"""A task beyond the seed's own: the number of its batch, and its id there."""


@dataclass(frozen=True, slots=True)
class StepResult:
    """What one call gave. An agent should see `result`, `is_error` and `pictures`, and nothing else."""

    result: Any
    """The tool's JSON value, or `{"error": ...}`."""
    is_error: bool
    done: bool
    reward: float | None = None
    """None until `done`; then 1.0 if the episode counts as right in TSR, None if undecided, else 0.0."""
    grade: Mark | None = None
    """None until `done`; then the episode's whole grade, such as `compliant`, `cause` and `detail`."""
    pictures: tuple[Image, ...] = ()
    """Those that came with the result. Each has `data`, `picture.name` and `picture.media_type`."""
    says: Mapping[str, str] = field(default_factory=dict)
    """The SOP's words for each of the grade's `broken_rules` and `undecided_rules`."""


class Env:
    """One episode at a time of one SOP, for training and for quick tests. Nothing is recorded.

    Args:
        sop: A name from `sop-mcp list`, or a bundle's folder.
        **options: The options of `sop-mcp run` that shape tasks, such as `seed=1` or `faults=0.1`.

    Attributes:
        tools: What `tools/list` gives at the episode's own address, as JSON.
        task_ids: The tasks that a run with these options would have, in its order.
        pictures: The pictures that came with the last `reset`.

    Raises:
        SopError: An option or the SOP cannot be used.
    """

    def __init__(self, sop: str | Path, **options: Unpack[TaskOptions]) -> None:
        given = given_options(TaskOptions, options)
        folders = bundle_folders(given.get("bundles"))
        sources = resolve([str(sop)], folders)
        if len(sources) != 1:
            raise SopError(f"An Env has one SOP, not {len(sources)}. Name one, and make an Env for each.")
        (self._source,) = sources
        self._bundle = load_bundles([str(sop)], folders, plan_options(given))[0]
        self._limits = Limits(max_calls=given.get("max_calls"))
        self._endless = self._bundle.generated and not given.keys() & {"max_tasks", "cases"}
        self._batch: tuple[int, KeyedBundle] | None = None
        self._played: LocalEpisode | None = None
        self._grade: Mark | None = None
        self._task_id = ""
        self._started_at = 0.0
        self._ended_at: float | None = None
        self.tools = _tools(self._bundle)
        self.task_ids = tuple(task.id for task in planned_tasks(self._bundle))
        self.pictures: tuple[Image, ...] = ()
        self._upcoming = self._order()

    def reset(self, task_id: str | int | None = None, *, trial: int | None = None) -> dict[str, Any]:
        """Begin an episode, and drop the one before.

        Args:
            task_id: A particular task, any number of times. By default the next of `task_ids`. After those,
                a generated SOP gives fresh tasks without end, unless `max_tasks` or `cases` was given.
                Any other SOP begins again.
            trial: Seeds the randomness of the bundle's tools, as a run's trial does.

        Returns:
            What `start_task` gives: `task_id`, `instructions`, `input`, `sop` and the rest.

        Raises:
            SopError: There is no such task.
        """
        chosen, round_number = next(self._upcoming) if task_id is None else (str(task_id), 0)
        bundle, task = self._find(chosen)
        if bundle is not (self._played.bundle if self._played else self._bundle):
            self.tools = _tools(bundle)  # a seed chooses the distractors, and may shape a generated SOP
        attempt = Attempt(secrets.token_hex(8), task, round_number if trial is None else trial)
        self._played, self._grade = LocalEpisode(bundle, attempt, self._limits), None
        self._task_id, self._started_at, self._ended_at = chosen, time.time(), None
        started = self.step(START_TOOL)
        self.pictures = started.pictures
        return dict(started.result)

    def step(self, tool: str, arguments: Mapping[str, Any] | None = None) -> StepResult:
        """Make one call in the episode. A mistake of the agent's is a result with `is_error`.

        Args:
            tool: A name from `tools`. `submit_decision` ends the episode.
            arguments: The call's arguments.

        Returns:
            The result, and the reward once the episode is over.

        Raises:
            SopError: No episode has begun, `arguments` is no mapping, or the bundle's tools cannot run.
        """
        played = self._current()
        if arguments is not None and not isinstance(arguments, Mapping):
            raise SopError(f"A call's arguments are a dict, not {type(arguments).__name__}.")
        if tool != START_TOOL:
            given = {name: value for name, value in (arguments or {}).items() if name != HANDLE_ARGUMENT}
            return self._result(played.call(tool, given).reply or acknowledgement(0))
        if played.ending:
            return self._result(ended_briefing("", played.ending.status))
        started = self._result(briefing(played.bundle, played.attempt, self._limits, played.attempt.id))
        started.result["task_id"] = self._task_id
        return started

    def give_up(self) -> StepResult:
        """End the episode without a decision, as when an agent stops. One that is over stays as it is.

        Returns:
            The reward and the grade.

        Raises:
            SopError: No episode has begun.
        """
        played = self._current()
        played.ending = played.ending or Ending(Status.FAILED, reason="the agent gave no decision")
        return self._result(Reply("null"))

    @property
    def episode(self) -> Episode:
        """The record of the episode so far, as a store would hold it."""
        played = self._current()
        attempt, ending = played.attempt, played.ending or Ending(Status.OPEN)
        return Episode(
            id=attempt.id,
            run="",
            sop=played.bundle.name,
            task_id=attempt.task.id,
            trial=attempt.trial,
            status=ending.status,
            reason=ending.reason,
            input=dict(attempt.task.input),
            pictures=attempt.task.pictures,
            decision=ending.decision,
            rationale=ending.rationale,
            started_at=self._started_at,
            ended_at=self._ended_at,
            calls=tuple(event for event in played.events if event.tool != SUBMIT_TOOL),
            submissions=tuple(event for event in played.events if event.tool == SUBMIT_TOOL),
        )

    def close(self) -> None:
        """End any process that runs the bundle's `tools.py`."""
        self._bundle.close()
        if self._batch:
            self._batch[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _current(self) -> LocalEpisode:
        if self._played is None:
            raise SopError("No episode has begun. Call reset first.")
        return self._played

    def _result(self, reply: Reply) -> StepResult:
        played, value = self._current(), json.loads(reply.text)
        if played.ending is None:
            return StepResult(value, reply.is_error, False, pictures=reply.images)
        if played.ending.status is Status.LOST:  # neither reward would be true
            raise BundleError(f"The episode is lost, through no fault of the agent's: {played.ending.reason}")
        if self._grade is None:
            self._ended_at = time.time()
            self._grade = grade_episode(*self._find(self._task_id), self.episode)
            self._grade.task_id = self._task_id
        named = (*self._grade.broken_rules, *self._grade.undecided_rules)
        words = Key.of_bundle(self._find(self._task_id)[0]).says if named else {}
        says = {rule: words.get(rule, "") for rule in named}
        return StepResult(value, reply.is_error, True, reward(self._grade), self._grade, says=says)

    def _order(self) -> Iterator[tuple[str, int]]:
        """Task ids and trials, without end."""
        for number in count():
            if number and self._endless:
                yield from ((f"{number}:{task.id}", 0) for task in self._fresh(number).tasks)
            else:
                yield from ((task_id, number) for task_id in self.task_ids)

    def _fresh(self, number: int) -> KeyedBundle:
        """The SOP under a seed that follows from ours, and that is too large to be one that people choose."""
        if self._batch is None or self._batch[0] != number:
            options = self._bundle.options
            seed = 2**52 + int(content_hash([options.seed, number])[:13], 16)
            fresh = load_bundle(self._source, options.model_copy(update={"seed": seed}))
            if self._batch:
                self._batch[1].close()
            self._batch = number, fresh
        return self._batch[1]

    def _find(self, task_id: str) -> tuple[KeyedBundle, Task]:
        bundle, own_id = self._bundle, task_id
        if bundle.generated and task_id not in bundle.tasks_by_id and (fresh := _FRESH_ID.fullmatch(task_id)):
            bundle, own_id = self._fresh(int(fresh[1])), fresh[2]
        if own_id not in bundle.tasks_by_id:
            raise SopError(f"{bundle.name} has no task {task_id[:80]!r}. `task_ids` lists its tasks.")
        return bundle, bundle.tasks_by_id[own_id]


def _tools(bundle: KeyedBundle) -> list[dict[str, Any]]:
    return copy.deepcopy(listed_tools(served_tools(bundle.procedure, pinned=True)))
