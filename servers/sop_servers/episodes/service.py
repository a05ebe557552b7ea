"""The episode rules for one SOP: hand out a task, answer its calls, and take one decision.

Every reply follows its record in the store. Nothing here reads a label, so no reply can hint at one.
"""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from sop_bundles.bundle import Attempt, Bundle
from sop_bundles.tools.call import call_tool, recordable
from sop_mcp._util.strict_json import dumps
from sop_mcp.decision import InvalidDecisionError, read_decision, same_decision
from sop_mcp.errors import PlanConflictError, StoreError
from sop_mcp.records import (
    HANDLE_ARGUMENT,
    RATIONALE_ARGUMENT,
    START_TOOL,
    SUBMIT_TOOL,
    Event,
    Failure,
    Outcome,
    Plan,
    Status,
)
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode
from sop_servers.episodes.async_store import AsyncStore
from sop_servers.episodes.tool_list import task_instructions
from sop_servers.limits import Limits, excess, json_excess
from sop_servers.telemetry import log_episode, trace_episode

_log = logging.getLogger(__name__)

_LATE_CALLS_KEPT = 20
_TOOL_THREADS = 64


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """Strict JSON."""
    is_error: bool = False


def _error(message: str | None, *, retryable: bool = False) -> Reply:
    return Reply(dumps({"error": message, "retryable": True} if retryable else {"error": message}), True)


class _RefusedError(Exception):
    """A request that belongs to no episode of this service, and so is not recorded."""


class _StaleError(Exception):
    """Another writer changed the episode first. Nothing was written."""


class EpisodeService:
    """Serves one plan. `register` puts the plan in the store when the first task is asked for."""

    def __init__(
        self,
        async_store: AsyncStore,
        bundle: Bundle,
        plan: Plan,
        limits: Limits,
        register: Callable[[Store], None] | None = None,
    ) -> None:
        self.bundle = bundle
        self.plan = plan
        self._store = async_store
        self._limits = limits
        self._register = register
        self._fingerprint = plan.fingerprint
        # Apart from the store's threads, so that tools that hang cannot hold up recording.
        self._tool_threads = anyio.CapacityLimiter(_TOOL_THREADS)

    async def answer(self, tool: str, arguments: Mapping[str, Any], pinned: str | None = None) -> Reply:
        """Answer one call. `pinned` is the handle, where the address names the episode."""
        given = dict(arguments)
        handle = given.pop(HANDLE_ARGUMENT, None)
        handle = pinned or (handle.strip() if isinstance(handle, str) else handle)
        try:
            if tool != START_TOOL:
                return await self._act(handle, tool, given)
            if pinned:
                return self._briefing(await self._find(pinned, fresh=True), pinned=True)
            return await self._start(given, handle)
        except (_RefusedError, PlanConflictError) as refusal:
            return _error(str(refusal))
        except StoreError as error:
            _log.error("store failed", extra={"fields": {"sop": self.plan.sop, "error": str(error)}})
            if isinstance(handle, str):
                self._store.note_outage(handle)
            return _error(
                "The server could not record this call, through no fault of yours. "
                "Wait a moment and make the same call again.",
                retryable=True,
            )

    async def _start(self, arguments: dict[str, Any], handle: Any) -> Reply:
        task_id, resume = self._start_arguments(arguments)
        if self._register:
            await anyio.to_thread.run_sync(self._register, self._store.store)
            self._register = None
        run, sop = self.plan.run, self.plan.sop
        # Models are told to send the handle with every call. One that is still open asks for its own task.
        held = await self._store.episode(handle, fresh=True) if isinstance(handle, str) else None
        if (
            held
            and held.status is Status.OPEN
            and held.fingerprint == self._fingerprint
            and task_id in (None, held.task_id)
        ):
            return self._briefing(held, resumed=True)
        if resume:
            episode = await self._store.run(lambda store: store.last_open_episode(run, sop, task_id))
            if episode is None:
                raise _RefusedError(f"No such task is unfinished. Call {START_TOOL} without resume.")
            return self._briefing(episode, resumed=True)
        tasks = self.bundle.tasks_by_id
        episode = await self._store.run(lambda store: store.start_episode(self.plan, tasks, task_id=task_id))
        if episode is None:
            return await self._done(task_id)
        self._store.remember(episode)
        log_episode("episode started", episode)
        return self._briefing(episode)

    def _start_arguments(self, arguments: dict[str, Any]) -> tuple[str | None, bool]:
        # Any other argument is ignored: models invent them, and here they can do no harm.
        task_id, resume = arguments.get("task_id"), str(arguments.get("resume") or False).lower()
        if resume not in ("true", "false"):
            raise _RefusedError("resume must be true or false.")
        if task_id is None or task_id == "":
            return None, resume == "true"
        if type(task_id) not in (str, int) or str(task_id) not in self.plan.tasks:
            raise _RefusedError(
                f"This run has no task with that task_id. Call {START_TOOL} without it to get the next task."
            )
        return str(task_id), resume == "true"

    async def _remaining(self, run: str) -> int:
        return await self._store.run(lambda store: store.remaining(run, self.plan.sop))

    async def _done(self, task_id: str | None) -> Reply:
        run, sop = self.plan.run, self.plan.sop
        remaining = await self._remaining(run)
        if remaining and task_id is not None:
            message = f"That task has no attempt left. Call {START_TOOL} without task_id for another task."
        else:
            message = (
                f"Every task of {sop} in the run {run!r} has been handed out. The user can grade it with "
                "`sop-mcp grade`. To begin another run, they run `sop-mcp connect` again, or restart this "
                "server with a new name after --run."
            )
        if await self._store.run(lambda store: store.last_open_episode(run, sop, task_id)):
            message += f" A started task is unfinished; if it is yours, call {START_TOOL} with resume true."
        return Reply(dumps({"done": True, "run": run, "remaining": remaining, "message": message}))

    def _briefing(self, episode: LiveEpisode, *, pinned: bool = False, resumed: bool = False) -> Reply:
        trace_episode(episode)
        if episode.status is not Status.OPEN:
            return Reply(
                dumps({"done": True, "run": episode.run, "remaining": 0, "message": _ended(episode)})
            )
        briefing = {
            HANDLE_ARGUMENT: episode.handle,
            "task_id": episode.task_id,
            "sop": self.bundle.procedure.text,
            "input": dict(self.bundle.tasks_by_id[episode.task_id].input),
            "instructions": task_instructions(pinned=pinned),
            "remaining": 0 if pinned else episode.remaining,
        }
        if resumed or episode.events:
            briefing["calls"] = [
                {"tool": event.tool, "arguments": event.arguments}
                | ({"result": event.result} if event.returned else {"error": event.error})
                for event in episode.events
                if event.tool != SUBMIT_TOOL
            ]
        return Reply(dumps(briefing))

    async def _find(self, handle: str, *, fresh: bool) -> LiveEpisode:
        episode = await self._store.episode(handle, fresh=fresh)
        if episode is None or episode.sop != self.plan.sop:
            raise _RefusedError(
                f"No task of {self.plan.sop} has this {HANDLE_ARGUMENT}. Copy it exactly from the result of "
                f"{START_TOOL}; if you have lost it, call {START_TOOL} with resume true."
            )
        # Not the run's name: a server restarted under a fresh name still finishes what it began.
        if episode.fingerprint != self._fingerprint:
            raise _RefusedError(
                f"This task belongs to the run {episode.run!r}, whose options or content differ from what "
                f"this server now has. Restart the server as it was, or call {START_TOOL} for a new task."
            )
        return episode

    async def _act(self, handle: Any, tool: str, arguments: dict[str, Any]) -> Reply:
        if not handle or not isinstance(handle, str):
            raise _RefusedError(
                f"{HANDLE_ARGUMENT} is required: pass the string that {START_TOOL} returned, "
                f"or call {START_TOOL} first."
            )
        async with self._store.turn(handle):
            fresh = False
            while True:  # each further round means that another writer has made progress
                episode = await self._find(handle, fresh=fresh)
                trace_episode(episode)
                try:
                    reply = await self._step(episode, tool, arguments)
                except _StaleError:
                    fresh = True
                else:
                    self._store.remember(episode)
                    return reply

    async def _step(self, episode: LiveEpisode, tool: str, arguments: dict[str, Any]) -> Reply:
        too_much = excess(arguments, self._limits.max_body, self._limits.max_depth)
        if episode.status is not Status.OPEN:
            return await self._late(episode, tool, {} if too_much else arguments)
        if too_much:
            return await self._refuse(episode, tool, {}, f"The arguments are {too_much}. Send less.")
        if tool == SUBMIT_TOOL:
            return await self._submit(episode, arguments)
        if self._out_of_calls(episode):
            return await self._refuse(episode, tool, arguments, "")
        return await self._call(episode, tool, arguments)

    async def _call(self, episode: LiveEpisode, tool: str, arguments: dict[str, Any]) -> Reply:
        task = self.bundle.tasks_by_id[episode.task_id]
        attempt = Attempt(episode.id, task, episode.trial, tuple(episode.events))
        if self.bundle.toolbox.blocking:
            work = partial(call_tool, self.bundle, attempt, tool, arguments)
            event = await anyio.to_thread.run_sync(work, limiter=self._tool_threads)
        else:
            event = call_tool(self.bundle, attempt, tool, arguments)
        text = dumps(event.result)
        if too_much := json_excess(event.result, text, self._limits.max_result, self._limits.max_depth):
            error = f"The tool's result is {too_much}, which is over the server's limit. Ask it for less."
            event = event.model_copy(
                update={"outcome": Outcome.ERROR, "result": None, "error": error, "failure": Failure.BROKEN}
                | {"changes": (), "pictures": ()}
            )
        await self._record(episode, event)
        if event.failure is Failure.UNAVAILABLE:
            return await self._withdraw(episode, str(event.error))
        if event.returned:
            return Reply(text)
        return _error(event.error, retryable=event.outcome is Outcome.FAULT)

    async def _withdraw(self, episode: LiveEpisode, reason: str) -> Reply:
        """End the episode as lost: without its tools, whatever the agent did next would say nothing of it."""
        if await self._store.run(lambda store: store.lose(episode.id, reason)):
            episode.status = Status.LOST
            log_episode("episode lost", episode)
        return _error(f"{reason} This task has ended, and does not count against you. Tell the user.")

    async def _submit(self, episode: LiveEpisode, arguments: dict[str, Any]) -> Reply:
        try:
            decision = read_decision(self.bundle.procedure.fields, _answers(arguments))
        except InvalidDecisionError as error:
            message = f"{error} The task is still open: call {SUBMIT_TOOL} again."
            return await self._refuse(episode, SUBMIT_TOOL, arguments, message)
        event = _event(episode, SUBMIT_TOOL, arguments, Outcome.OK)
        reasons = event.arguments.get(RATIONALE_ARGUMENT)
        rationale = reasons if reasons is None or isinstance(reasons, str) else dumps(reasons)
        if not await self._store.run(lambda store: store.submit(episode, event, decision, rationale)):
            raise _StaleError
        log_episode("episode submitted", episode)
        return await self._acknowledge(episode)

    async def _acknowledge(self, episode: LiveEpisode) -> Reply:
        await self._store.sync()
        return Reply(dumps({"submitted": True, "remaining": await self._remaining(episode.run)}))

    async def _late(self, episode: LiveEpisode, tool: str, arguments: dict[str, Any]) -> Reply:
        repeat = tool == SUBMIT_TOOL and self._repeats_decision(episode, arguments)
        error = None if repeat else f"{_ended(episode)} Call {START_TOOL} to see if there is another task."
        if sum(event.outcome is Outcome.LATE for event in episode.events) < _LATE_CALLS_KEPT:
            await self._record(episode, _event(episode, tool, arguments, Outcome.LATE, error))
        return await self._acknowledge(episode) if repeat else _error(error)

    def _repeats_decision(self, episode: LiveEpisode, arguments: dict[str, Any]) -> bool:
        fields = self.bundle.procedure.fields
        try:
            again = read_decision(fields, _answers(arguments))
        except InvalidDecisionError:
            return False
        return episode.decision is not None and same_decision(fields, again, episode.decision)

    def _out_of_calls(self, episode: LiveEpisode) -> bool:
        limit = self._limits.max_calls
        return len(episode.events) >= limit and (
            sum(event.outcome is not Outcome.FAULT for event in episode.events) >= limit
        )

    async def _refuse(self, episode: LiveEpisode, tool: str, arguments: dict[str, Any], why: str) -> Reply:
        """Record a refused call. One beyond the limit on calls also ends the episode."""
        limit, exhausted = self._limits.max_calls, self._out_of_calls(episode)
        if exhausted:
            why = f"This task has used its {limit} calls and has ended without a decision."
        await self._record(episode, _event(episode, tool, arguments, Outcome.REFUSED, why))
        if exhausted:
            await self._store.run(lambda store: store.fail(episode.id, f"more than {limit} calls"))
            episode.status = Status.FAILED
            log_episode("episode failed", episode)
        return _error(why)

    async def _record(self, episode: LiveEpisode, event: Event) -> None:
        if not await self._store.run(lambda store: store.append(episode, event)):
            raise _StaleError


def _answers(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name != RATIONALE_ARGUMENT}


def _event(
    episode: LiveEpisode, tool: str, arguments: Mapping[str, Any], outcome: Outcome, error: str | None = None
) -> Event:
    sent = recordable(arguments)
    return Event(
        seq=len(episode.events), tool=tool, arguments=sent, outcome=outcome, error=error, at=time.time()
    )


def _ended(episode: LiveEpisode) -> str:
    if episode.status is Status.SUBMITTED:
        return "This task has its decision, which is final."
    return "This task has ended without a decision."
