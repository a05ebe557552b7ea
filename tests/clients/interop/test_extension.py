"""The Claude Desktop extension, handled as its host handles it: unpack, validate, `uv sync`, start."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from sop_bundles.catalog import resolve
from tests.clients.interop.support import SOP, assert_graded, do_task_with, node, node_tool, run, sealed
from tests.support import TOOLS, cli, need_program

LIBRARY = TOOLS / "mcp-tools" / "node_modules" / "@anthropic-ai" / "mcpb" / "dist" / "index.js"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for all extensions, as filling one is slow."""
    return tmp_path_factory.mktemp("extension") / "venv"


def install(file, folder, environment, home, **settings):
    """How the host starts the server, once it has installed it."""
    uv = need_program("uv", "install the dev extra")
    run([*node_tool("mcpb"), "unpack", file, folder], sealed(home))
    assert "passes" in run([*node_tool("mcpb"), "validate", folder / "manifest.json"], sealed(home))
    # Only this step may use the package index, and so the developer's settings for it.
    installing = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(environment)}
    run([uv, "sync", "--quiet", "--python", sys.executable], installing, cwd=folder)
    (packages,) = environment.glob("lib/*/site-packages")
    assert not list(packages.glob("*sop*"))

    host = [node(), Path(__file__).with_name("mcpb_host.mjs"), LIBRARY, folder, json.dumps(settings)]
    launch = json.loads(run(host, sealed(home)))
    assert launch["command"] == "uv"
    env = sealed(home, PATH=os.defpath, UV_OFFLINE=1, UV_FROZEN=1, UV_PROJECT_ENVIRONMENT=environment)
    return StdioServerParameters(command=uv, args=launch["args"], env=env, cwd="/")


@pytest.mark.anyio
@pytest.mark.parametrize("own_bundle", [False, True], ids=["built-in", "own-bundle"])
async def test_the_extension_is_valid_and_serves_from_its_own_files(own_bundle, environment, db, tmp_path):
    sop = shutil.copytree(resolve([SOP])[0].path, tmp_path / "mine" / SOP) if own_bundle else SOP
    file, folder = tmp_path / "sop.mcpb", tmp_path / "Claude Extensions" / "sop"
    options = ["--extension", file, "--max-tasks", 1, "--seed", "random"]
    name = re.search(r"Run: (\S+)", cli("connect", "claude-desktop", sop, *options).stdout)[1]
    settings = {}
    if own_bundle:
        shutil.rmtree(sop)
        name = settings["run"] = "second try"

    async with Client(install(file, folder, environment, tmp_path, **settings)) as client:
        calls = await do_task_with(client)
    assert_graded(db, name, calls=calls)


@pytest.mark.anyio
async def test_the_extension_carries_tables_and_documents(environment, db, tmp_path):
    sop, file = tmp_path / "refunds", tmp_path / "sop.mcpb"
    cli("new", sop, "--tables")
    (sop / "policies").mkdir()
    (sop / "policies" / "tone.html").write_text("<h1>Tone</h1><p>Thank the customer.</p>")
    metadata = json.loads((sop / "metadata.json").read_text()) | {"documents": ["policies/"]}
    (sop / "metadata.json").write_text(json.dumps(metadata))
    cli("connect", "claude-desktop", sop, "--extension", file, "--run", "r")
    shutil.rmtree(sop)

    async with Client(install(file, tmp_path / "installed", environment, tmp_path)) as client:

        async def call(tool, **arguments):
            return json.loads((await client.call_tool(tool, arguments | handle)).content[0].text)

        handle = {}
        handle["sop_episode"] = (await call("start_task", task_id="Q-1"))["sop_episode"]
        assert "Thank the customer." in str(await call("read_document", name="tone"))
        await call("issue_refund", order_id="PO-101", amount=84.5)
        await call("send_email", to="ines@example.com", body="We have refunded 84.50 for PO-101.")
        await call("submit_decision", outcome="refund")
    grade = json.loads(cli("grade", "r", "--format", "json").stdout)
    assert (grade["attempted"], grade["correct"]) == (1, 1)


@pytest.mark.anyio
async def test_the_extension_carries_rules(environment, db, tmp_path):
    sop, file = tmp_path / "refunds", tmp_path / "sop.mcpb"
    cli("new", sop)
    cli("connect", "claude-desktop", sop, "--extension", file, "--run", "r")
    shutil.rmtree(sop)
    async with Client(install(file, tmp_path / "installed", environment, tmp_path)) as client:
        task = json.loads((await client.call_tool("start_task", {"task_id": "0"})).content[0].text)
        handle = {"sop_episode": task["sop_episode"]}
        await client.call_tool("get_order", {"order_id": task["input"]["order_id"], **handle})
        await client.call_tool("submit_decision", {"decision": "deny", **handle})
    assert "Otherwise, the decision is approve" in " ".join(cli("grade", "r").stdout.split())
