"""Runs a reference program as an agent: against `sop-mcp serve`, with nothing but what MCP gives it."""

import json
import os
import time
from dataclasses import dataclass
from functools import partial

from anyio import from_thread, to_thread
from mcp import Client, StdioServerParameters

from sop_bundles import ToolError
from sop_mcp.decision import same_decision
from sop_mcp.records import Plan
from sop_mcp.store import open_store
from tests.support import SOP_MCP


@dataclass(frozen=True)
class Served:
    right: set[str]
    """The ids of the tasks whose recorded decision equals the label."""
    plan: Plan
    """As the server's process made it."""
    startup_seconds: float
    """From starting the server's process to its list of tools."""


def _work(client, reference, count):
    def call(tool, /, **arguments):
        reply = from_thread.run(client.call_tool, tool, arguments)
        value = json.loads(reply.content[0].text)
        if reply.is_error:
            raise ToolError(value["error"])
        return value

    for _ in range(count):
        task = call("start_task")
        in_episode = partial(call, sop_episode=task["sop_episode"])
        in_episode("submit_decision", **reference(task["input"], in_episode))


async def solve_over_mcp(bundle, db, count):
    """Solve the first `count` default tasks that the server hands out."""
    options = ["--run", "wire", "--db", str(db), "--log-level", "warning"]
    command, *arguments = [*SOP_MCP, "serve", bundle.name, *options]
    started = time.perf_counter()
    async with Client(StdioServerParameters(command=command, args=arguments, env=dict(os.environ))) as client:
        await client.list_tools()
        startup_seconds = time.perf_counter() - started
        await to_thread.run_sync(_work, client, bundle.reference, count)
    with open_store(str(db)) as store:
        episodes = list(store.episodes("wire"))
        (plan,) = store.plans("wire")
    labels = {task.id: bundle.key(task).labels for task in bundle.tasks}
    fields = bundle.procedure.fields
    right = {
        e.task_id for e in episodes if e.decision and same_decision(fields, e.decision, labels[e.task_id])
    }
    return Served(right, plan, startup_seconds)
