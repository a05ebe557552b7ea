"""Entries' names, and that a written entry really serves the run that was planned."""

import json
import os
import re
import shlex
import shutil

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from sop_bundles.catalog import resolve
from sop_clients.connect import server_entry
from sop_mcp.cli.options import plan_options
from sop_mcp.records import Plan, PlanOptions
from tests.clients.connect.support import servers
from tests.clients.interop.support import SOP, assert_graded, do_task_with
from tests.servers.support import call
from tests.support import cli

SOP_NAMES = st.from_regex(r"[aB_][aB1_.-]{0,63}", fullmatch=True)


@given(SOP_NAMES, SOP_NAMES, st.integers(15, 64))
def test_a_name_fits_beside_the_longest_tool_and_belongs_to_one_sop(sop, other, longest):
    name = server_entry.entry_name(sop, ["t" * longest])
    assert re.fullmatch("[a-z0-9-]+", name)
    assert len(f"mcp__{name}__") + longest <= 64 or longest > 49
    assert server_entry.is_ours(name, {"args": ["-P", "-m", "sop_mcp", "serve"]})
    assert server_entry.names_sop(name, sop)
    assert server_entry.names_sop(name, other) == (other == sop)


def test_sops_that_differ_only_in_punctuation_or_case_get_different_names():
    names = [server_entry.entry_name(sop, ["start_task"]) for sop in ("a_b", "a-b", "a.b", "A_b", "a__b")]
    assert names[0] == "sop-a-b"
    assert len(set(names)) == len(names)


@given(
    st.builds(
        PlanOptions,
        max_tasks=st.none() | st.integers(1, 99),
        trials=st.integers(1, 9),
        seed=st.integers(0, 2**52),
        cases=st.none() | st.integers(1, 99),
        original=st.booleans(),
        distractors=st.none() | st.integers(0, 9),
        faults=st.floats(0, 1),
        noise=st.integers(0, 9),
    ),
    st.sampled_from(["agent", "--seed", "two words"]),
)
def test_the_arguments_parse_back_to_the_same_options(options, label):
    parser = click.command()(plan_options(lambda plan: plan))
    arguments = server_entry.plan_arguments(Plan.model_construct(options=options, label=label))
    request = parser.main(arguments, standalone_mode=False)
    assert (request.options, request.label, request.random_seed) == (options, label, False)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("client", "file", "own"), [("vscode", "mcp.json", False), ("codex", "c.toml", True)]
)
async def test_an_entry_does_a_task_from_another_folder_with_no_environment(client, file, own, tmp_path):
    here, elsewhere = tmp_path / "my 'wörk'", tmp_path / "elsewhere"
    shutil.copytree(resolve([SOP])[0].path, here / "sops" / SOP)
    # Neither a module nor a bundle in the client's folder may stand in for ours.
    (elsewhere / SOP).mkdir(parents=True)
    (elsewhere / SOP / "sop.txt").write_text("Another procedure.")
    (elsewhere / "click.py").write_text("raise SystemExit('shadowed')")
    options = ["--db", "runs/my.db", "--max-tasks", 1, "--seed", "random", *(["--bundles", "sops"] * own)]
    output = cli("connect", client, SOP, "--config", file, *options, cwd=here).stdout
    (entry,) = servers(here / file).values()
    assert (str(here / "sops" / SOP) in entry["args"]) == own

    command = ["-i", entry["command"], *entry["args"]]
    bare = StdioServerParameters(command=shutil.which("env"), args=command, cwd=elsewhere)
    async with Client(bare) as chat:
        calls = await do_task_with(chat)
    async with Client(bare) as restarted:
        done = await call(restarted, "start_task")
    assert done["done"]

    _, *grading = shlex.split(output.splitlines()[-1])
    assert_graded(here / "runs" / "my.db", grading[-1], calls=calls)
    graded = cli(*grading, "--format", "json", env={"PATH": os.defpath}).stdout
    assert json.loads(graded)["macro"]["tsr"] == 1
