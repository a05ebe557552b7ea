"""Serves one SOP on standard input and output."""

import sys
from contextlib import redirect_stdout

import anyio
from mcp.server.stdio import stdio_server

from sop_bundles.bundle import Bundle
from sop_bundles.planning import derived_run_name, make_plan
from sop_mcp.store import Store
from sop_mcp.store.plans import check_names
from sop_servers.episodes.async_store import AsyncStore
from sop_servers.episodes.idle_timeout import closing_idle_episodes
from sop_servers.episodes.service import EpisodeService
from sop_servers.limits import Limits
from sop_servers.mcp_server import mcp_server


def serve_stdio(
    store: Store, bundle: Bundle, *, run: str | None = None, label: str = "", limits: Limits | None = None
) -> None:
    """Serve until the client closes standard input.

    The run is recorded only when a task is first asked for. Chat clients start all their servers at
    launch, and show a tool's error to the user but not a server's, such as a conflict with the run.
    """
    limits = limits or Limits()
    plan, key = make_plan(bundle, run or "", label)
    if run is None:
        plan = plan.model_copy(update={"run": derived_run_name(label, [plan])})
    check_names(plan.run, label)
    print(f"Serving {plan.sop} on stdio, in the run {plan.run!r}.", file=sys.stderr)

    async def serve() -> None:
        async_store = AsyncStore(store)
        service = EpisodeService(
            async_store, bundle, plan, limits, register=lambda store: store.add_plan(plan, key)
        )
        server = mcp_server(service)
        async with stdio_server() as streams, closing_idle_episodes(async_store, [plan], limits.idle_timeout):
            with redirect_stdout(sys.stderr):  # else a buffered print would reach the client at exit
                await server.run(streams[0], streams[1], server.create_initialization_options())

    anyio.run(serve)
