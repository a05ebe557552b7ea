"""The clients that `connect` knows: where each keeps its configuration, and its limits."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BRACED_VARIABLE = re.compile(r"\$\{[^}]*\}")


@dataclass(frozen=True, kw_only=True)
class Client:
    name: str
    title: str
    config_path: Callable[[], Path]
    """The user's own file. Entries hold this machine's paths, so a project's shared file is no default."""
    reload: str
    """How to make the client read its file again."""
    servers_key: str = "mcpServers"
    toml: bool = False
    typed: bool = False
    """An entry has "type": "stdio"."""
    required: bool = False
    """An entry has `required = true`, without which the client waits only a second for a server."""
    variable: re.Pattern[str] | None = BRACED_VARIABLE
    """What the client replaces in an entry's strings."""
    tool_limit: int | None = None
    """For all of its servers together."""
    name_limit: int | None = None
    """It drops a tool whose name and server's name are together longer than this."""
    reads_files: bool = True
    """Its agent has tools of its own, with which it could read the answers."""


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def _application_data() -> Path:
    """Electron's appData folder."""
    platform: str = sys.platform
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    if platform == "win32":
        return _folder("APPDATA", Path.home() / "AppData" / "Roaming")
    return _folder("XDG_CONFIG_HOME", Path.home() / ".config")


def _claude_desktop() -> Path:
    folder = _application_data() / "Claude"
    platform: str = sys.platform
    if platform == "win32":
        # An MSIX install sees a private %APPDATA%, and the real one only for files that it has no copy of.
        packages = _folder("LOCALAPPDATA", Path.home() / "AppData" / "Local") / "Packages"
        private = sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude"))
        existing = [each for each in (*private, folder) if (each / "claude_desktop_config.json").exists()]
        folder = (*existing, *private, folder)[0]
    return folder / "claude_desktop_config.json"


CLIENTS = {
    client.name: client
    for client in (
        Client(
            name="claude-desktop",
            title="Claude Desktop",
            config_path=_claude_desktop,
            reload="Quit Claude Desktop completely (closing its window is not enough) and open it again.",
            variable=None,
            reads_files=False,
        ),
        Client(
            name="claude-code",
            title="Claude Code",
            config_path=lambda: _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json",
            reload="Start Claude Code again; /mcp lists its servers.",
            typed=True,
        ),
        Client(
            name="cursor",
            title="Cursor",
            config_path=lambda: Path.home() / ".cursor" / "mcp.json",
            reload="Start Cursor again, and see that the server is switched on in its MCP settings.",
            typed=True,
            tool_limit=80,
            name_limit=59,
        ),
        Client(
            name="vscode",
            title="VS Code",
            config_path=lambda: _application_data() / "Code" / "User" / "mcp.json",
            reload="In VS Code, run 'MCP: List Servers' and start or restart the server.",
            servers_key="servers",
            typed=True,
            tool_limit=128,
        ),
        Client(
            name="codex",
            title="Codex",
            config_path=lambda: _folder("CODEX_HOME", Path.home() / ".codex") / "config.toml",
            reload="Start Codex again; /mcp lists its servers.",
            servers_key="mcp_servers",
            toml=True,
            required=True,
            variable=None,
        ),
        Client(
            name="gemini",
            title="Gemini CLI",
            config_path=lambda: _folder("GEMINI_CLI_HOME", Path.home()) / ".gemini" / "settings.json",
            reload="Start Gemini CLI again, in a folder that it trusts; /mcp lists its servers.",
            variable=re.compile(r"\$(\w+|\{[^}]*\})"),
        ),
    )
}
