"""One SOP's episodes in the store: hands out tasks, applies the episode rules, and records each step.

Every reply follows its record in the store. Nothing here reads a label, so no reply can hint at one.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from sop_bundles.bundle import Attempt, Bundle
from sop_bundles.episode_rules import (
    Ending,
    Image,
    Reply,
    Transition,
    acknowledgement,
    error_reply,
    step,
    withdrawal,
)
from sop_bundles.limits import Limits, excess
from sop_mcp.errors import BundleError, NotFoundError, PlanConflictError, StoreError
from sop_mcp.identity import fingerprint
from sop_mcp.records import HANDLE_ARGUMENT, START_TOOL, SUBMIT_TOOL, Event, Plan, Status
from sop_mcp.store import Store
from sop_mcp.store.episodes import LiveEpisode, new_handle
from sop_servers.episodes.async_store import AsyncStore
from sop_servers.episodes.briefing import briefing, done, ended_briefing
from sop_servers.telemetry import log_episode, trace_episode

_log = logging.getLogger(__name__)

_TOOL_THREADS = 64
_LARGE_ARGUMENTS = 5_000
"""Characters beyond which checking a call could hold up the event loop."""
_DAMAGED = "The record of this task is damaged."
_SPOILT = "The server could not record one of your earlier calls."


class _RefusedError(Exception):
    """A request that belongs to no episode of this service, and so is not recorded."""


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
        self._limits = replace(limits, max_calls=(plan.agent or {}).get("max_calls", limits.max_calls))
        """A runner's plan has its own limit on calls."""
        self._register = register
        self._fingerprint = fingerprint(plan)
        self._planned_at = None if register else async_store.store.planned_at(plan.run, plan.sop)
        self._runs_with_our_files: set[str] = set()
        # Apart from the store's threads, so that tools that hang cannot hold up recording.
        self._tool_threads = anyio.CapacityLimiter(_TOOL_THREADS)

    async def answer(self, tool: str, arguments: Mapping[str, Any], pinned: str | None = None) -> Reply:
        """Answer one call. `pinned` is the handle, where the address names the episode."""
        given, began = dict(arguments), time.time()
        handle = given.pop(HANDLE_ARGUMENT, None)
        handle = pinned or (handle.strip() if isinstance(handle, str) else handle)
        try:
            if tool != START_TOOL:
                return await self._act(handle, tool, given)
            if pinned:
                episode = await self._found(await self._store.episode(pinned, fresh=True))
                return await self._briefing(episode, pinned=True)
            return await self._start(given, handle)
        except (_RefusedError, PlanConflictError, NotFoundError) as refusal:
            return error_reply(str(refusal))
        except StoreError as error:
            _log.error("store failed", extra={"fields": {"sop": self.plan.sop, "error": str(error)}})
            if isinstance(handle, str):
                reads = tool in self.bundle.tools and self.bundle.tools[tool].spec.writes is False
                self._store.outages.note(
                    handle, began, tool, given, harmless_twice=reads or tool == SUBMIT_TOOL
                )
            return error_reply(
                "The server could not record this call, through no fault of yours. "
                "Wait a moment and make the same call again.",
                retryable=True,
            )

    async def _start(self, arguments: dict[str, Any], handle: Any) -> Reply:
        task_id, resume = self._start_arguments(arguments)
        run, sop = self.plan.run, self.plan.sop
        if self._register:
            await anyio.to_thread.run_sync(self._register, self._store.store)
            self._planned_at = await self._store.run(lambda store: store.planned_at(run, sop))
            self._register = None
        # Models are told to send the handle with every call. One that is still open asks for its own task.
        held = await self._store.episode(handle, fresh=True) if isinstance(handle, str) else None
        if held and held.status is Status.OPEN and task_id in (None, held.task_id) and await self._ours(held):
            return await self._briefing(held, resumed=True)
        if resume:
            return await self._resume(task_id)
        new, began = new_handle(), time.time()
        try:
            episode = await self._store.run(
                lambda store: store.start_episode(
                    self.plan,
                    self.bundle.tasks_by_id,
                    task_id=task_id,
                    planned_at=self._planned_at,
                    handle=new,
                )
            )
            if episode:
                self._store.remember(episode)
                log_episode("episode started", episode)
                return await self._briefing(episode)
        except StoreError:
            self._store.outages.note(new, began, None, {})  # it may have begun, and no agent knows of it
            raise
        return await self._done(task_id)

    async def _unfinished(self, task_id: str | None) -> tuple[str | None, list[str]]:
        """The handle to resume, if it can hardly be another worker's, and the unfinished tasks' ids."""
        found = await self._store.run(lambda store: store.unfinished(self.plan.run, self.plan.sop, task_id))
        plain = len(found) == 1 and (task_id is not None or not found[0].overlapped)
        return found[0].handle if plain else None, [one.task_id for one in found]

    async def _resume(self, task_id: str | None) -> Reply:
        handle, task_ids = await self._unfinished(task_id)
        if handle:
            episode = await self._found(await self._store.episode(handle, fresh=True))
            return await self._briefing(episode, resumed=True)
        if not task_ids:
            raise _RefusedError(f"No such task is unfinished. Call {START_TOOL} without resume.")
        needed = (
            f"task_id, if it is one such as {', '.join(task_ids)}" if task_id is None else HANDLE_ARGUMENT
        )
        raise _RefusedError(
            f"An unfinished task may be another agent's. To resume one that you started, give its {needed}. "
            f"Otherwise call {START_TOOL} without resume."
        )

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
                f"Every task of {sop} in the run {run!r} has been handed out. "
                "Tell the user so: only they can begin another run."
            )
        if (await self._unfinished(task_id))[0]:
            message += f" A started task is unfinished; if it is yours, call {START_TOOL} with resume true."
        return done(run, remaining, message)

    async def _briefing(self, episode: LiveEpisode, *, pinned: bool = False, resumed: bool = False) -> Reply:
        trace_episode(episode)
        if episode.status is not Status.OPEN:
            return ended_briefing(episode.run, episode.status)
        try:
            reply = briefing(
                self.bundle,
                self._attempt(episode),
                self._limits,
                episode.handle,
                remaining=None if pinned else episode.remaining,
                resumed=resumed,
            )
        except BundleError as error:
            return await self._conclude(episode, withdrawal(str(error)))
        await self._keep_images(episode, reply.images)
        return reply

    def _attempt(self, episode: LiveEpisode) -> Attempt:
        task = self.bundle.tasks_by_id[episode.task_id]
        return Attempt(episode.id, task, episode.trial, tuple(episode.events))

    async def _ours(self, episode: LiveEpisode) -> bool:
        """By content, not by the run's name: a server restarted under a fresh one finishes what it began."""
        if episode.fingerprint != self._fingerprint:
            return False
        if self.plan.files_hash and episode.run not in self._runs_with_our_files:
            plans = await self._store.run(lambda store: store.find_plans(episode.run))
            if any(p.sop == episode.sop and p.files_hash not in (None, self.plan.files_hash) for p in plans):
                return False
            self._runs_with_our_files.add(episode.run)
        return True

    async def _found(self, episode: LiveEpisode | None) -> LiveEpisode:
        if episode is None or episode.sop != self.plan.sop:
            raise _RefusedError(
                f"No task of {self.plan.sop} has this {HANDLE_ARGUMENT}. Copy it exactly from the result of "
                f"{START_TOOL}; if you have lost it, call {START_TOOL} with resume true."
            )
        if not await self._ours(episode):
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
            met_outage = handle in self._store.outages  # first: upkeep may settle it once this call is stored
            episode = await self._found(await self._store.episode(handle))
            if episode.shared:  # a tool that ran on a stale view would have its state rebuilt
                episode = await self._found(await self._store.caught_up(episode))
            trace_episode(episode)
            taken = await self._step(episode, tool, arguments)
            while taken.event and not await self._record(episode, taken.event, taken):
                stale, episode = episode, await self._found(await self._store.caught_up(episode))
                if _holds(episode, taken.event):  # the store had taken it, and its answer was lost
                    break
                moved_on = len(episode.events) > taken.event.seq or episode.status is not stale.status
                taken = await self._step(episode, tool, arguments) if moved_on else withdrawal(_DAMAGED)
            reply = await self._conclude(episode, taken, met_outage)
            self._store.remember(episode)
            return reply

    async def _step(self, episode: LiveEpisode, tool: str, arguments: dict[str, Any]) -> Transition:
        if episode.events and episode.events[-1].seq != len(episode.events) - 1:
            return withdrawal(_DAMAGED)
        ended = None if episode.status is Status.OPEN else Ending(episode.status, episode.decision)
        attempt = self._attempt(episode)
        work = partial(step, self.bundle, attempt, tool, arguments, self._limits, episode.size, ended)
        waits = self.bundle.blocking and tool != SUBMIT_TOOL
        if waits or excess(arguments, _LARGE_ARGUMENTS, self._limits.max_depth):
            return await anyio.to_thread.run_sync(work, limiter=self._tool_threads)
        return work()

    async def _record(self, episode: LiveEpisode, event: Event, taken: Transition) -> bool:
        """False, with nothing written, if the event's place in the episode is taken."""
        if taken.reply and taken.reply.images:
            await self._keep_images(episode, taken.reply.images)
        if (ending := taken.ending) and (decision := ending.decision) is not None:
            return await self._store.run(
                lambda store: store.submit(episode, event, decision, ending.rationale)
            )
        return await self._store.append(episode, event)

    async def _conclude(self, episode: LiveEpisode, taken: Transition, met_outage: bool = False) -> Reply:
        """End the episode if the recorded step does, and return what the agent may now be told."""
        reply, outages = taken.reply, self._store.outages
        if (ending := taken.ending) and ending.status is not Status.SUBMITTED:
            kind = type(self._store.store)
            end = kind.lose if ending.status is Status.LOST else kind.fail
            await self._store.run(lambda store: end(store, episode.id, str(ending.reason)))
            episode.status = ending.status
        if (ending or not reply) and (met_outage or episode.handle in outages):
            await anyio.to_thread.run_sync(outages.settle, episode.handle)
            stored = await self._store.episode(episode.handle, fresh=True)
            if stored and stored.status is Status.LOST and episode.status is not Status.LOST:
                episode.status, reply = Status.LOST, withdrawal(_SPOILT).reply
        if ending:
            log_episode(f"episode {episode.status}", episode)
        if reply:
            return reply
        await self._store.sync()
        return acknowledgement(await self._remaining(episode.run))

    async def _keep_images(self, episode: LiveEpisode, images: Sequence[Image]) -> None:
        for image in (sent.original or sent for sent in images):
            await self._store.keep_picture(episode.run, image.picture, image.data)


def _holds(episode: LiveEpisode, event: Event) -> bool:
    """Whether this very event is recorded. Another call like it has other times."""
    in_its_place = episode.events[event.seq : event.seq + 1]
    return any(
        (one.tool, one.at, one.seconds) == (event.tool, event.at, event.seconds) for one in in_its_place
    )
