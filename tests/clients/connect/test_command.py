"""`sop-mcp connect` on real files, in an empty home."""

import errno
import json
import os
import stat
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from sop_bundles.catalog import load_bundles
from sop_clients.connect.clients import CLIENTS
from sop_clients.connect.config_file import ConfigFile
from sop_grader.grading import grade_run
from sop_mcp.errors import SopError
from sop_mcp.store import open_store
from tests.bundles.rules.support import write as write_desk
from tests.clients.connect.support import connect, make_bundle, option, servers

OTHER = (
    '{\n  // mine\n  "mcpServers": {\n    "other": {"command": "x"}, // kept\n  },\n  "theme": "dark"\n}\n'
)


@pytest.fixture
def orders(tmp_path):
    return make_bundle(tmp_path / "orders")


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "client" / "mcp.json"
    path.parent.mkdir()
    path.write_text(OTHER)
    return path


def run_names(db):
    with open_store(db) as store:
        return [summary.name for summary in store.runs()]


@pytest.mark.skipif(sys.platform != "linux", reason="these are the places on Linux")
@pytest.mark.parametrize(
    ("client", "place", "key", "kind"),
    [
        ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers", None),
        ("claude-code", ".claude.json", "mcpServers", "stdio"),
        ("cursor", ".cursor/mcp.json", "mcpServers", "stdio"),
        ("vscode", ".config/Code/User/mcp.json", "servers", "stdio"),
        ("codex", ".codex/config.toml", "mcp_servers", None),
        ("gemini", ".gemini/settings.json", "mcpServers", None),
    ],
)
def test_each_client_gets_its_own_format_in_its_own_file(client, place, key, kind, orders, home, db):
    printed = connect(client, orders, "--print", "--run", "r")
    assert not list(home.iterdir())
    assert "sop-mcp grade" in printed.stderr
    written = connect(client, orders, "--run", "r")
    assert (home / place).read_text() == printed.stdout
    entry = (tomllib if client == "codex" else json).loads(printed.stdout)[key]["sop-orders"]
    assert (entry.get("type"), entry["command"], option(entry, "--db")) == (kind, sys.executable, str(db))
    assert stat.S_IMODE((home / place).stat().st_mode) == 0o600
    assert "Call start_task on sop-orders" in written.stdout


@pytest.mark.parametrize(
    ("platform", "client", "variable", "place"),
    [
        ("darwin", "claude-desktop", None, "Library/Application Support/Claude/claude_desktop_config.json"),
        ("darwin", "vscode", None, "Library/Application Support/Code/User/mcp.json"),
        ("win32", "claude-desktop", None, "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("win32", "vscode", "APPDATA", "moved/Code/User/mcp.json"),
        ("linux", "vscode", "XDG_CONFIG_HOME", "moved/Code/User/mcp.json"),
        ("linux", "claude-code", "CLAUDE_CONFIG_DIR", "moved/.claude.json"),
        ("linux", "codex", "CODEX_HOME", "moved/config.toml"),
        ("linux", "gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
    ],
)
def test_the_file_follows_the_system_and_the_settings(platform, client, variable, place, home, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    if variable:
        monkeypatch.setenv(variable, str(home / "moved"))
    assert CLIENTS[client].config_path() == home / place


def test_claude_desktop_from_msix_gets_the_file_that_it_reads(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    private = home / "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json"
    plain = home / "AppData/Roaming/Claude/claude_desktop_config.json"
    for path in (private, plain):
        path.parent.mkdir(parents=True)
    assert CLIENTS["claude-desktop"].config_path() == private
    for path in (plain, private):
        path.touch()
        assert CLIENTS["claude-desktop"].config_path() == path


def test_the_rest_of_the_file_its_mode_and_its_symlink_are_kept_and_backed_up(orders, config, tmp_path):
    config.chmod(0o640)
    link = tmp_path / "link.json"
    link.symlink_to(config)
    output = connect("cursor", orders, "--config", link).stdout
    (backup,) = tmp_path.glob("link.json.*.bak")
    assert str(backup) in output
    assert (backup.read_text(), stat.S_IMODE(backup.stat().st_mode)) == (OTHER, 0o600)
    assert list(servers(config)) == ["other", "sop-orders"]
    connect("cursor", orders, "--config", link, "--remove")
    assert (link.readlink(), stat.S_IMODE(config.stat().st_mode)) == (config, 0o640)
    assert config.read_text() == OTHER
    assert list(config.parent.iterdir()) == [config]
    assert len(list(tmp_path.glob("link.json.*.bak"))) == 2


def test_connecting_again_begins_a_fresh_run_and_keeps_what_the_user_added(orders, config, db):
    connect("cursor", orders, "--config", config)
    first = option(servers(config)["sop-orders"], "--run")
    config.write_text(config.read_text().replace('"type"', '"env": {"KEY": "1"}, /* for tools.py */ "type"'))
    connect("cursor", orders, "--config", config)
    entry = servers(config)["sop-orders"]
    assert run_names(db) == [option(entry, "--run"), first]
    assert entry["env"] == {"KEY": "1"}
    assert "/* for tools.py */" in config.read_text()


def test_a_named_run_keeps_its_seed_and_label_and_says_that_it_continues(orders, config, db):
    connect("cursor", orders, "--config", config, "--run", "r", "--seed", "random", "--label", "mine")
    before = config.read_text()
    with open_store(db) as store:
        (plan,) = store.plans("r")
        store.start_episode(plan, load_bundles([str(orders)], options=plan.options)[0].tasks_by_id)
    output = connect("cursor", orders, "--config", config, "--run", "r", "--seed", "random").stdout
    assert config.read_text() == before
    assert "continues a run that has 1 started" in output
    assert "seed was" in connect("cursor", orders, "--config", config, "--run", "r", expect=2).stderr
    assert config.read_text() == before


def test_several_sops_share_a_run_that_is_partial_before_any_server_starts(orders, config, db, tmp_path):
    make_bundle(tmp_path / "refunds")
    connect("cursor", "all", "--bundles", tmp_path, "--config", config, "--seed", "random")
    ours = [servers(config)[name] for name in ("sop-orders", "sop-refunds")]
    ((run, _),) = {(option(entry, "--run"), option(entry, "--seed")) for entry in ours}
    with open_store(db) as store:
        grade = grade_run(store, run)
    assert (grade.partial, list(grade.sops)) == (True, ["orders", "refunds"])
    assert "unchanged: sop-refunds" in connect("cursor", orders, "--config", config).stdout


def test_an_entry_whose_name_must_shrink_replaces_the_old_one(orders, config):
    connect("cursor", orders, "--config", config)
    connect("cursor", make_bundle(orders, ["t" * 48]), "--config", config)
    _, name = servers(config)
    assert len(name) + 48 < 60


def test_limits_of_the_client_and_of_a_chat_are_pointed_out(orders, tmp_path):
    def said(*arguments):
        return connect(*arguments, "--print").stderr

    assert "Warning" not in said("cursor", make_bundle(tmp_path / "a", [f"t{n}" for n in range(78)]))
    crowded = make_bundle(tmp_path / "b", [f"t{n}" for n in range(79)])
    assert "81 tools, and Cursor takes 80" in said("cursor", crowded)
    assert "Warning" not in said("vscode", crowded)
    assert "will hide the tool" in said("cursor", make_bundle(tmp_path / "c", ["t" * 55]))
    assert "--max-tasks 5" in said("claude-desktop", orders, "--trials", 6)
    assert "--max-tasks" not in said("claude-desktop", orders, "--trials", 5)


def test_remove_takes_only_our_entries_even_when_the_bundle_is_gone(orders, config, db, tmp_path):
    connect("cursor", orders, make_bundle(tmp_path / "refunds"), "--config", config)
    copy = f'"my-copy": {json.dumps(servers(config)["sop-orders"])}, "sop-theirs": {{"args": []}}, "other"'
    config.write_text(config.read_text().replace('"other"', copy))
    orders.rename(tmp_path / "moved")
    connect("cursor", "orders", "--config", config, "--remove")
    assert list(servers(config)) == ["my-copy", "sop-theirs", "other", "sop-refunds"]
    refusal = connect("cursor", "refunds", "theirs", "--config", config, "--remove", expect=2).stderr
    assert "no server for 'theirs'" in refusal
    assert "Removed sop-refunds" in connect("cursor", "all", "--config", config, "--remove").stdout
    assert list(servers(config)) == ["my-copy", "sop-theirs", "other"]
    assert len(run_names(db)) == 1


def test_removing_from_no_file_makes_none(home):
    assert "has no servers" in connect("gemini", "all", "--remove").stdout
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("client", "content", "message"),
    [
        ("cursor", b'{\n  "key": "secret"\n  "mcpServers": {}\n}', "line 3 column 3"),
        ("cursor", b'{"mcpServers": ["secret"]}', "maps names to servers"),
        ("cursor", '{"key": "secret"}'.encode("utf-16"), "is not UTF-8"),
        ("cursor", b'{"mcpServers": {"sop-orders": {"command": "secret"}}}', "did not write"),
        ("codex", b'key = "secret"\n[mcp_servers\n', "line 2"),
    ],
)
def test_a_file_that_cannot_be_merged_is_left_alone(client, content, message, orders, config, db):
    config.write_bytes(content)
    refusal = connect(client, orders, "--config", config, expect=2).stderr
    assert message in refusal
    assert "secret" not in refusal
    assert (config.read_bytes(), list(config.parent.iterdir())) == (content, [config])
    assert run_names(db) == []


def test_a_failed_write_leaves_the_file_whole(orders, config, monkeypatch):
    def full(self, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", full)
    assert "Cannot write" in connect("cursor", orders, "--config", config, expect=2).stderr
    assert config.read_text() == OTHER
    assert not list(config.parent.glob(".*"))


def test_a_change_that_the_client_made_meanwhile_is_not_overwritten(config):
    file = ConfigFile.read(config)
    config.write_text('{"new": 1}')
    with pytest.raises(SopError, match="changed just now"):
        file.replace("{}")
    assert config.read_text() == '{"new": 1}'


@pytest.mark.parametrize(
    ("client", "label", "status"),
    [("vscode", "${env:KEY}", 2), ("gemini", "$KEY", 2), ("vscode", "$KEY", 0), ("codex", "${KEY}", 0)],
)
def test_text_that_the_client_would_expand_is_refused(client, label, status, orders):
    result = connect(client, orders, "--print", "--label", label, expect=status)
    assert f"take {label} in" in result.stderr if status else f'"{label}"' in result.stdout


def test_pythonpath_goes_into_the_entry_as_absolute_paths(orders, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "lib")
    connect("cursor", orders, "--config", config)
    assert servers(config)["sop-orders"]["env"] == {"PYTHONPATH": str(tmp_path / "lib")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cursor hazmat_classification --print --remove", "do not go together"),
        ("cursor hazmat_classification --extension a.mcpb", "claude-desktop and one SOP"),
        ("claude-desktop all --extension a.mcpb", "serves one SOP"),
        ("claude-desktop hazmat_classification --extension a.zip", "a.zip.mcpb"),
        (
            "claude-desktop hazmat_classification --extension a.mcpb --db postgresql://u:pw@/d",
            "no database URL",
        ),
        ("claude-desktop hazmat_clasification", "Did you mean 'hazmat_classification'"),
    ],
)
def test_bad_usage_writes_nothing(arguments, message, home, monkeypatch):
    monkeypatch.chdir(home)
    assert message in connect(*arguments.split(), expect=2).stderr
    assert not list(home.iterdir())


def test_an_extension_carries_no_hidden_files_and_no_path_of_this_machine(orders, tmp_path, monkeypatch):
    monkeypatch.delenv("SOP_MCP_DB")
    (orders / ".env").write_text("KEY=secret")
    (orders / "again").symlink_to(orders)
    for _ in range(2):
        connect("claude-desktop", orders, "--extension", orders / "orders.mcpb")
    with zipfile.ZipFile(orders / "orders.mcpb") as archive:
        packed = {name.removeprefix("sop/orders/") for name in archive.namelist() if name.startswith("sop/")}
        manifest = archive.read("manifest.json").decode()
    assert packed == {"sop.txt", "metadata.json", "test_set.csv"}
    assert str(tmp_path) not in manifest


def test_an_extension_carries_the_rules(tmp_path):
    connect("claude-desktop", write_desk(tmp_path / "desk"), "--extension", tmp_path / "desk.mcpb")
    with zipfile.ZipFile(tmp_path / "desk.mcpb") as archive:
        assert {"sop/desk/rules.csv", "server/sop_mcp/rules/guards.py"} <= set(archive.namelist())


def test_an_extension_of_a_shift_names_the_folder_that_it_carries(tmp_path):
    file = tmp_path / "shift.mcpb"
    connect("claude-desktop", "payables_shift", "--extension", file, "--max-tasks", 1)
    with zipfile.ZipFile(file) as archive:
        arguments = json.loads(archive.read("manifest.json"))["server"]["mcp_config"]["args"]
        bundle = arguments[arguments.index("serve") + 1].removeprefix("${__dirname}/")
        assert f"{bundle}/metadata.json" in archive.namelist()


def test_vs_code_gets_the_shared_key_in_the_shared_file(orders, tmp_path):
    file = tmp_path / ".mcp.json"
    connect("vscode", orders, "--config", file)
    assert list(json.loads(file.read_text())) == ["mcpServers"]
