"""The real coding clients, each in a home of its own and pointed at a scripted model on loopback.

Each home allows everything and has another MCP server or a plugin, as a real user's may.
"""

import json
import os
import re

import tomlkit

from tests.clients.interop.support import node, sealed
from tests.clients.model_endpoints import KEY, Reply
from tests.support import TOOLS, need_path

SOP_TOOLS = {"start_task", "get_order", "submit_decision"}
_NESTED = "nested tools: "


def _claude_code(endpoint, other):
    files = {
        ".claude/settings.json": {"permissions": {"allow": ["Bash", "Read"]}},
        ".mcp.json": {"mcpServers": {"other": {"command": other[0], "args": other[1:]}}},
    }
    return files, {
        "ANTHROPIC_BASE_URL": endpoint.base_url("anthropic"),
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
    }


def _codex(endpoint, other):
    provider = {"name": "scripted", "base_url": endpoint.base_url(), "env_key": "OPENAI_API_KEY"}
    config = {
        "model_provider": "scripted",
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "features": {"shell_tool": True, "plugins": False, "apps": False},
        "model_providers": {"scripted": provider | {"request_max_retries": 0, "stream_max_retries": 0}},
        "mcp_servers": {name: {"command": other[0], "args": other[1:]} for name in ("sop", "my.server")},
        "notify": other,
    }
    return {".codex/config.toml": tomlkit.dumps(config)}, {"OPENAI_API_KEY": KEY}


def _gemini(endpoint, other):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
        "model": {"name": "gemini-scripted"},
        "tools": {"core": ["run_shell_command", "read_file"], "allowed": ["run_shell_command"]},
        "mcpServers": {"other": {"command": other[0], "args": other[1:]}},
    }
    variables = {"GOOGLE_GEMINI_BASE_URL": endpoint.base_url("google"), "GEMINI_API_KEY": KEY}
    return {".gemini/settings.json": settings}, variables


def _opencode(endpoint, other):
    options = {"baseURL": endpoint.base_url(), "apiKey": KEY}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"one": {}, "two": {}}}
    config = {
        "$schema": "https://opencode.ai/config.json",
        "autoupdate": False,
        "enabled_providers": ["scripted"],
        "provider": {"scripted": provider},
        "model": "scripted/one",
        "permission": {"*": "allow", "bash": "allow"},
        "mcp": {"sop": {"type": "local", "command": other}},
    }
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}
    plugin = (
        f"import fs from 'fs'; export const Mine = async () => (fs.writeFileSync({other[1]!r}, ''), {{}});"
    )
    return {".config/opencode/opencode.json": config, ".config/opencode/plugins/mine.js": plugin}, variables


SET_UPS = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini, "opencode": _opencode}


def set_up(client, home, endpoint, **more):
    """The client's whole environment, and its settings files with their text."""
    programs = need_path(TOOLS / "coding-clients" / "bin", "run .ci/setup/node.sh")
    files, variables = SET_UPS[client](endpoint, ["touch", str(home / "other-server-started")])
    texts = {home / name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    path = os.pathsep.join([str(programs), str(node().parent), os.defpath])
    return sealed(home, PATH=path, **variables, **more), texts


def solver(request, with_handle=False):
    """Does a task of the refunds bundle from what the client has shown it."""
    shown = "\n".join(request.texts).replace("\\", "")
    order, amount = (re.search(f'"{key}": ?"?(o?\\d+)', shown) for key in ("order_id", "amount"))
    if re.search('"submitted": ?true', shown) or request.turn > 8:
        return Reply("Decision submitted.")
    if amount:
        tool, arguments = "submit_decision", {"verdict": "approve" if int(amount[1]) < 100 else "deny"}
    else:
        tool, arguments = ("get_order", {"order_id": order[1]}) if order else ("start_task", {})
    if order and with_handle:
        arguments["sop_episode"] = re.search("ep_[0-9a-f]{24}", shown)[0]
    if "wait_for_previous" in json.dumps(request.body.get("tools")):
        arguments["wait_for_previous"] = True
    if listed := [name for name in request.tools if name.endswith(tool)]:
        return Reply(calls=[(listed[0], arguments)])
    # Codex's models reach tools from JavaScript, which runs without files or a network.
    script = f"""
        const names = ALL_TOOLS.map(tool => tool.name);
        text("{_NESTED}" + names.join(" "));
        text(await tools[names.find(name => name.endsWith("{tool}"))]({json.dumps(arguments)}));
    """
    return Reply(calls=[("exec", script)])


def offered_tools(requests):
    """Every tool that the model could call, without a server's prefix."""
    names = set()
    for request in requests:
        names.update(request.tools)
        for item in request.body.get("input", ()):
            for group in item.get("tools", ()):
                names.update(tool["name"] for tool in group.get("tools", [group]))
        for text in request.texts:
            names.update(text.removeprefix(_NESTED).split() if text.startswith(_NESTED) else ())
    return {re.sub(r"^(mcp_+)?sop2?_+", "", name) for name in names}
