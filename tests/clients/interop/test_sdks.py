"""The official clients, with no model: both Python SDKs and the Inspector's command line."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.clients.interop.support import (
    SOP,
    assert_graded,
    do_task,
    do_task_with,
    node_tool,
    python,
    run,
    sealed,
)
from tests.servers.support import served
from tests.support import SOP_MCP, cli


@contextmanager
def target(transport, db):
    """A URL, or a command and its arguments."""
    plan = [SOP, "--run", "r", "--max-tasks", "1", "--db", str(db)]
    if transport == "stdio":
        yield [*SOP_MCP, "serve", *plan]
    else:
        with served(*plan) as server:
            yield [server.sops[SOP]]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_python_sdk_1_completes_a_task(transport, db, tmp_path):
    relay = [python("agents-mcp1"), Path(__file__).with_name("sdk1_relay.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        target(transport, db) as server,
        subprocess.Popen([*relay, *server], env=sealed(tmp_path), **pipes) as client,
    ):

        def call(*step):
            print(json.dumps(step), file=client.stdin, flush=True)
            return client.stdout.readline()

        sdk, revision = client.stdout.readline().split()
        calls = do_task(call)
    assert (sdk[:2], revision, client.returncode) == ("1.", "2025-11-25", 0)
    assert_graded(db, "r", calls=calls)


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_python_sdk_2_completes_a_task(transport, db):
    with target(transport, db) as (first, *rest):
        async with Client(StdioServerParameters(command=first, args=rest) if rest else first) as client:
            assert client.protocol_version == "2026-07-28"
            calls = await do_task_with(client)
    assert_graded(db, "r", calls=calls)


def test_the_inspector_completes_a_task_from_a_written_entry_with_a_new_server_for_each_call(db, tmp_path):
    config = tmp_path / "mcp.json"
    cli("connect", "claude-desktop", SOP, "--config", config, "--run", "r", "--max-tasks", 1, "--seed", 1)
    (name,) = json.loads(config.read_text())["mcpServers"]
    inspector = [*node_tool("mcp-inspector"), "--cli", "--config", config, "--server", name, "--method"]

    def call(tool, arguments):
        options = ["tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
        return json.loads(run([*inspector, *options], sealed(tmp_path), cwd=tmp_path))["content"][0]["text"]

    assert_graded(db, "r", calls=do_task(call))
