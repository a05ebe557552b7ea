"""Real SOP-Bench procedures from end to end: the SDK's client, a server process, and the grader."""

import json
from contextlib import ExitStack
from functools import partial

import anyio
import pytest
from mcp import Client

from sop_bundles import ToolError
from sop_bundles.catalog import load_bundles
from tests.servers.support import call, served, stdio_client
from tests.support import cli, sop_bench

pytestmark = pytest.mark.anyio

# dangerous_goods states no class limits. The reference takes even bands: see its overlay.
EXPECTED = {
    "customer_service": (156, 1.0),
    "dangerous_goods": (274, 0.763),
    "referral_abuse_detection_v2": (200, 1.0),
}


async def follow_the_rules(client, reference):
    def use(handle, tool, /, **arguments):
        result = anyio.from_thread.run(client.call_tool, tool, {"sop_episode": handle, **arguments})
        if result.is_error:
            raise ToolError(result.content[0].text)
        return json.loads(result.content[0].text)

    while "done" not in (task := await call(client, "start_task")):
        handle = task["sop_episode"]
        decision = await anyio.to_thread.run_sync(reference, task["input"], partial(use, handle))
        await call(client, "submit_decision", sop_episode=handle, **decision)


def scores(*arguments):
    grade = json.loads(cli("grade", *arguments, "--format", "json").stdout)
    assert not grade["partial"]
    return {sop: (score["completed"], round(score["tsr"], 3)) for sop, score in grade["sops"].items()}


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_rule_following_programs_complete_all_630_tasks(transport, tmp_path):
    where = ["--bundles", sop_bench()]
    with ExitStack() as stack:
        if transport == "http":
            server = stack.enter_context(served(*EXPECTED, *where, "--run", "r"))
        for bundle in load_bundles(list(EXPECTED), [sop_bench()]):
            client = (
                Client(server.sops[bundle.name])
                if transport == "http"
                else stdio_client(bundle.name, *where, "--run", "r")
            )
            async with client:
                await follow_the_rules(client, bundle.key.reference)
    assert scores() == EXPECTED
    export = tmp_path / "run.jsonl"
    export.write_text(cli("export", "r").stdout, encoding="utf-8")
    assert scores("--traces", export, *where) == EXPECTED
