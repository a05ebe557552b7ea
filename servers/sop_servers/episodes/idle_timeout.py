"""Closes episodes that their agents have abandoned."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio
import anyio.to_thread

from sop_mcp.errors import StoreError
from sop_mcp.records import Plan
from sop_servers.episodes.async_store import AsyncStore

_log = logging.getLogger(__name__)


@asynccontextmanager
async def closing_idle_episodes(
    async_store: AsyncStore, plans: Sequence[Plan], seconds: float | None
) -> AsyncIterator[None]:
    async with anyio.create_task_group() as group:
        if seconds:
            group.start_soon(_watch, async_store, plans, seconds)
        yield
        group.cancel_scope.cancel()


async def _watch(async_store: AsyncStore, plans: Sequence[Plan], seconds: float) -> None:
    # Time in which the server or the store was down is not the agent's, so the wait starts again.
    reachable_since = anyio.current_time()
    while True:
        await anyio.sleep(min(seconds / 4, 5))
        try:
            if anyio.current_time() - reachable_since < seconds:
                await anyio.to_thread.run_sync(async_store.store.check_writable)
                continue
            for plan in plans:
                if count := await anyio.to_thread.run_sync(
                    async_store.store.fail_idle, plan.run, plan.sop, seconds, async_store.disturbed
                ):
                    fields = {"run": plan.run, "sop": plan.sop, "count": count}
                    _log.info("idle episodes failed", extra={"fields": fields})
        except StoreError:
            reachable_since = anyio.current_time()
