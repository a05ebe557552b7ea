"""`--port`: one address, `/mcp`, that passes each tool call on to its episode's own.

A call belongs to the episode that its header names, or else to the only one that can have made it.
"""

import asyncio
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import anyio.to_thread
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.routing import Route

from sop_clients.agents.base import EPISODE_HEADER, Assignment
from sop_clients.agents.mcp_session import Result, Session
from sop_clients.errors import CutOffError, OutageError
from sop_mcp import __version__
from sop_mcp.conversation import SAY_TOOL
from sop_mcp.records import Plan
from sop_servers.episodes.tool_list import listed_tools, own_tools, served_tools
from sop_servers.hosting import hosted
from sop_servers.http_app import Access
from sop_servers.mcp_server import Context

_LINGER_SECONDS = 120.0
"""For so long after its episode, a turn that has not returned may be the source of a call."""
_UNCLEAR = f"a call at /mcp had no {EPISODE_HEADER} header, and could have been another episode's"
_ONE_AT_A_TIME = (
    f"Calls at /mcp have no {EPISODE_HEADER} header, so episodes now run one at a time, and those that "
    "were open together are begun again. Pass the header on from each turn, or give --max-workers 1."
)
_MISNAMED = f"a call at /mcp did not have the {EPISODE_HEADER} header of a turn that was being answered"
_STALE = (
    f"A call at /mcp was refused: it came with no episode open, or its {EPISODE_HEADER} header was not "
    "its turn's. See that the agent sends the header of the turn that it is answering."
)


def _in_turn(episode: Assignment) -> bool:
    """Whether a chat agent may be at work on a turn."""
    turn = episode.turn
    if turn is None or turn.cancelled():
        return False
    return not turn.done() or isinstance(turn.exception(), CutOffError)


def _may_call(episode: Assignment) -> bool:
    ended = episode.ended_at
    return ended is None or (_in_turn(episode) and time.monotonic() < ended + _LINGER_SECONDS)


class FixedAddress:
    """The runner tells it of episodes from one thread, and calls come in another."""

    def __init__(self) -> None:
        self.one_at_a_time = False
        self._episodes: list[Assignment] = []
        self._lock = threading.Lock()
        self.begun = threading.Event()
        self._plan: Plan | None = None
        self._note: Callable[[str], None] = lambda message: None

    def begin(self, plan: Plan, note: Callable[[str], None]) -> None:
        """For an agent's run. Its tools can be listed from now on."""
        self._plan, self._note, self.one_at_a_time = plan, note, False
        self.begun.set()

    def open(self, episode: Assignment) -> None:
        with self._lock:
            self._plan = episode.plan
            self._episodes.append(episode)

    def callers(self, handle: str = "") -> Sequence[Assignment]:
        """The episode that this header names; without one, all from which a call may come."""
        with self._lock:
            self._episodes = [one for one in self._episodes if _may_call(one) or _in_turn(one)]
            return [one for one in self._episodes if (one.handle == handle if handle else _may_call(one))]

    async def outlast_turns(self) -> None:
        """Keep the port while a turn goes on, or its calls could land in the next run."""
        while any(one.turn and not one.turn.done() for one in self.callers()):
            self._note("Waiting up to two minutes for the agent to end its turns. Ctrl-C stops at once.")
            await asyncio.sleep(0.1)

    async def list_tools(self, ctx: Context, params: Any) -> types.ListToolsResult:
        await anyio.to_thread.run_sync(self.begun.wait)  # an agent that connects early may keep the list
        handle = _handle(ctx)
        plan = next((one.plan for one in self.callers(handle) if handle), self._plan)
        if plan and _is_submitted_for(plan):
            tools = [
                one for one in own_tools(plan.procedure) if one.name != SAY_TOOL or not plan.options.chat
            ]
        else:
            tools = served_tools(plan.procedure, pinned=True) if plan else []
        return types.ListToolsResult.model_validate({"tools": listed_tools(tools)})

    async def call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await anyio.to_thread.run_sync(self._pass_on, _handle(ctx), params)
        return types.CallToolResult.model_validate(result.body)

    def _pass_on(self, handle: str, params: types.CallToolRequestParams) -> Result:
        callers = self.callers(handle)
        # As from an agent that keeps one client, and so one header, for all its conversations.
        misnamed = handle and not any(map(_in_turn, callers))
        if answering := [one for one in self.callers() if misnamed and _in_turn(one)]:
            for one in (*callers, *answering):
                one.lose(_MISNAMED, by_agent=True)
        if answering or not callers:
            self._note(_STALE)
            return Result.error("This call belongs to no open episode, so nothing was done.")
        self.one_at_a_time |= not handle
        if len(callers) > 1:
            self._note(_ONE_AT_A_TIME)
            for one in callers:  # before the refusal, on which an agent might end its episode
                one.lose(_UNCLEAR, repeats=sys.maxsize)
            return Result.error(f"Several episodes are open. Name this one in the header {EPISODE_HEADER}.")
        (episode,) = callers
        episode.clock.last_call = time.monotonic()
        if episode.plan.options.chat and params.name == SAY_TOOL:
            return Result.error(f"There is no tool {SAY_TOOL!r}. Answer in the chat.")
        try:
            with Session(episode.tools_url if _is_submitted_for(episode.plan) else episode.url) as session:
                return session.call(params.name, params.arguments or {})
        except OutageError as error:
            episode.lose(str(error), repeats=sys.maxsize)
            return Result.error("The server failed. This task has ended, and does not count against you.")


def _handle(ctx: Context) -> str:
    return ctx.request.headers.get(EPISODE_HEADER, "").strip() if ctx.request else ""


def _is_submitted_for(plan: Plan) -> bool:
    return plan.options.chat or (plan.agent or {}).get("answer") == "stdout"


@contextmanager
def fixed_address(port: int) -> Iterator[FixedAddress]:
    """Serve it on loopback from a thread, or raise SopError if the port is taken."""
    address = FixedAddress()
    server: Server[Any] = Server(
        "sop-mcp", version=__version__, on_list_tools=address.list_tools, on_call_tool=address.call_tool
    )
    manager = StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, security_settings=Access().security()
    )
    routes = [Route("/mcp", StreamableHTTPASGIApp(manager))]
    with hosted(Starlette(routes=routes, lifespan=lambda app: manager.run()), port):
        try:
            yield address
        finally:
            address.begun.set()
