"""Paths as users have them."""

import os
import sys

import pytest

from sop_mcp.store import open_store
from tests.support import cli

CONNECT = ["connect", "claude-desktop", "hazmat_classification", "--max-tasks", "1"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows guesses a home folder for any name")
@pytest.mark.parametrize(
    "arguments",
    [
        ["grade", "--db"],
        [*CONNECT, "--print", "--db"],
        [*CONNECT, "--db", "store.db", "--config"],
        [*CONNECT, "--db", "store.db", "--extension"],
    ],
    ids=" ".join,
)
def test_an_unknown_home_is_named_with_its_option_and_nothing_is_written(tmp_path, arguments):
    work = tmp_path / "work"
    work.mkdir()
    done = cli(*arguments, "~nosuchuser/x.mcpb", expect=2, cwd=work)
    named = "the store" if arguments[0] == "grade" else arguments[-1]
    assert f"no home folder is known for ~nosuchuser. Give {named} a full path" in done.stderr
    assert not list(work.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems' paths are always Unicode")
def test_a_folder_whose_name_is_not_unicode_holds_a_bundle_and_its_store(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    cli("new", folder / "refunds")
    run = ["--agent", "majority", "--run", "r", "--max-tasks", 1, "--db", folder / "store.db"]
    cli("run", folder / "refunds", *run)
    cli("run", "--resume", *run)
    with open_store(folder / "store.db") as store:
        assert store.plans("r")[0].bundle_path == str(folder / "refunds")
