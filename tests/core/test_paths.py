"""A path under the home of an unknown user is bad input, whichever option takes it."""

import sys

import pytest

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
