"""What a server does between calls: it ends episodes that were abandoned, or that an outage has spoilt."""

import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
import anyio.to_thread

from sop_mcp.errors import StoreError
from sop_mcp.records import Plan
from sop_servers.episodes.async_store import AsyncStore
from sop_servers.episodes.outages import Outages

_log = logging.getLogger(__name__)

_SETTLE_SECONDS = 0.5


@asynccontextmanager
async def upkeep(
    async_store: AsyncStore, plans: Sequence[Plan], idle_seconds: float | None
) -> AsyncIterator[None]:
    async with anyio.create_task_group() as group:
        group.start_soon(_settle_outages, async_store.outages)
        if idle_seconds:
            group.start_soon(_fail_idle, async_store, plans, idle_seconds)
        yield
        group.cancel_scope.cancel()
    with suppress(StoreError):
        async_store.outages.settle_all(last_chance=True)


async def _settle_outages(outages: Outages) -> None:
    while True:
        await anyio.sleep(_SETTLE_SECONDS)
        with suppress(StoreError):
            await anyio.to_thread.run_sync(outages.settle_all)


async def _fail_idle(async_store: AsyncStore, plans: Sequence[Plan], seconds: float) -> None:
    # Time in which the server or the store was down is not the agent's, so the wait starts again.
    reachable_since = time.time()  # unlike the monotonic clock, it shows a machine's sleep
    while True:
        began = time.time()
        await anyio.sleep(min(seconds / 4, 5))
        if time.time() - began > seconds / 2:
            reachable_since = time.time()
        try:
            if time.time() - reachable_since < seconds:
                await anyio.to_thread.run_sync(async_store.store.check_writable)
                continue
            for plan in plans:
                if count := await anyio.to_thread.run_sync(
                    async_store.store.fail_idle, plan.run, plan.sop, seconds
                ):
                    fields = {"run": plan.run, "sop": plan.sop, "count": count}
                    _log.info("idle episodes failed", extra={"fields": fields})
        except StoreError:
            reachable_since = time.time()
