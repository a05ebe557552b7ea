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
    """One for both extensions, as filling one is slow."""
    return tmp_path_factory.mktemp("extension") / "venv"


@pytest.mark.anyio
@pytest.mark.parametrize("own_bundle", [False, True], ids=["built-in", "own-bundle"])
async def test_the_extension_is_valid_and_serves_from_its_own_files(own_bundle, environment, db, tmp_path):
    uv = need_program("uv", "install the dev extra")
    sop = shutil.copytree(resolve([SOP])[0].path, tmp_path / "mine" / SOP) if own_bundle else SOP
    file, folder = tmp_path / "sop.mcpb", tmp_path / "Claude Extensions" / "sop"
    options = ["--extension", file, "--max-tasks", 1, "--seed", "random"]
    name = re.search(r"Run: (\S+)", cli("connect", "claude-desktop", sop, *options).stdout)[1]
    settings = {}
    if own_bundle:
        shutil.rmtree(sop)
        name = settings["run"] = "second try"

    run([*node_tool("mcpb"), "unpack", file, folder], sealed(tmp_path))
    assert "passes" in run([*node_tool("mcpb"), "validate", folder / "manifest.json"], sealed(tmp_path))
    # Only this step may use the package index, and so the developer's settings for it.
    installing = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(environment)}
    run([uv, "sync", "--quiet", "--python", sys.executable], installing, cwd=folder)
    (packages,) = environment.glob("lib/*/site-packages")
    assert not list(packages.glob("*sop*"))

    host = [node(), Path(__file__).with_name("mcpb_host.mjs"), LIBRARY, folder, json.dumps(settings)]
    launch = json.loads(run(host, sealed(tmp_path)))
    assert launch["command"] == "uv"
    env = sealed(tmp_path, PATH=os.defpath, UV_OFFLINE=1, UV_FROZEN=1, UV_PROJECT_ENVIRONMENT=environment)
    async with Client(StdioServerParameters(command=uv, args=launch["args"], env=env, cwd="/")) as client:
        calls = await do_task_with(client)
    assert_graded(db, name, calls=calls)
