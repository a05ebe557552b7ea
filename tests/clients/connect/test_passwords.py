"""A PostgreSQL URL reaches the server, and its password reaches no message or command line."""

import pytest
from mcp import Client, StdioServerParameters

from tests.clients.connect.support import connect, option, servers
from tests.clients.interop.support import SOP, assert_graded, do_task_with
from tests.postgres import PASSWORD


@pytest.mark.anyio
async def test_the_url_goes_into_the_environment_of_the_entry_alone(postgres, tmp_path, db):
    url, config = postgres.new_database(), tmp_path / "mcp.json"
    config.write_text("{}")
    config.chmod(0o644)
    connect("cursor", SOP, "--config", config, "--max-tasks", 1)  # an earlier entry, on SQLite
    result = connect("cursor", SOP, "--config", config, "--max-tasks", 1, "--db", url, "--run", "r")
    (entry,) = servers(config).values()
    assert PASSWORD not in result.output + str(entry["args"])
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("mcp.json*")} == {0o600}
    async with Client(StdioServerParameters(**entry)) as client:
        calls = await do_task_with(client)
    assert_graded(url, "r", calls=calls)

    connect("cursor", SOP, "--config", config, "--max-tasks", 1)
    assert PASSWORD not in config.read_text()
    assert option(*servers(config).values(), "--db") == str(db)


def test_print_gives_the_password_as_data_and_warns(postgres, monkeypatch):
    monkeypatch.setenv("PGAPPNAME", "mine")
    result = connect("codex", SOP, "--print", "--max-tasks", 1, "--db", postgres.new_database())
    assert PASSWORD in result.stdout
    assert PASSWORD not in result.stderr
    assert "Keep it private" in result.stderr
    assert "PGAPPNAME" in result.stderr


def test_a_wrong_password_is_not_shown_and_writes_nothing(postgres, home):
    url = postgres.new_database().replace(PASSWORD, "wr$ong-word")
    assert "ong-word" not in connect("gemini", SOP, "--db", url, expect=2).output
    assert not list(home.iterdir())
