"""Runs a reference program as an agent, with nothing but what MCP gives it."""

import json
from functools import partial

from anyio import from_thread, to_thread

from sop_bundles import ToolError
from sop_mcp.decision import same_decision


async def solve_over_mcp(client, reference, count):
    """Solve the next `count` tasks that the server hands out."""

    def call(tool, /, **arguments):
        reply = from_thread.run(client.call_tool, tool, arguments)
        value = json.loads(reply.content[0].text)
        if reply.is_error:
            raise ToolError(value["error"])
        return value

    def solve_one():
        task = call("start_task")
        in_episode = partial(call, sop_episode=task["sop_episode"])
        in_episode("submit_decision", **reference(task["input"], in_episode))

    for _ in range(count):
        await to_thread.run_sync(solve_one)


def recorded_right(store, run, bundle):
    """How many of the run's recorded decisions equal their labels."""
    return sum(
        same_decision(bundle.procedure.fields, e.decision, bundle.key(bundle.tasks_by_id[e.task_id]).labels)
        for e in store.episodes(run, bundle.name)
        if e.decision
    )
