"""Codex, as `codex exec`."""

import json
import re
from pathlib import Path
from typing import Any

from sop_clients.agents.coding.client import SERVER, Ask, CodingClient, Launch, Log

_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "browser_use", "computer_use", "image_generation"),
    *("apps", "plugins", "tool_suggest", "multi_agent", "goals", "hooks", "memories", "sleep_tool"),
    "unbounded_connection_retries",  # else an outage would use up the episode's time, and count as a failure
)
_STATUS = re.compile(r"\bstatus:? (\d{3})\b")


class Codex(CodingClient):
    name = "codex"
    program = "codex"
    package = "@openai/codex"
    sign_in = "Run `codex login`, or set CODEX_API_KEY."

    async def prepare(self, ask: Ask, folder: Path) -> None:
        off = [f"features.{name}=false" for name in _FEATURES_OFF]
        # No setting removes apply_patch, which reads files. Only a model's entry in the catalogue does.
        catalogue = await ask(["debug", "models"])
        for model in catalogue["models"]:
            model["apply_patch_tool_type"] = None
        path = folder / "models.json"
        path.write_text(json.dumps(catalogue), "ascii")
        servers = [server["name"] for server in await ask([*_options(off), "mcp", "list", "--json"])]
        self._server = SERVER
        while self._server in servers:  # settings of the same name would be merged into ours
            self._server += "2"
        self._settings = [
            *off,
            *(f"mcp_servers.{name}.enabled=false" for name in servers),
            f"model_catalog_json={path}",
            *("agents.enabled=false", "web_search=disabled", "approval_policy=never"),
        ]

    def launch(self, url: str, folder: Path, workspace: Path) -> Launch:
        # Codex begins without a server that is not required, if that takes more than a second to answer.
        ours = (f"url={url}", "required=true", "default_tools_approval_mode=approve")
        settings = [*self._settings, *(f"mcp_servers.{self._server}.{each}" for each in ours)]
        plain = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
        return Launch([*plain, *_options(settings)])

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                log.transcript.add("assistant", text)
            case {"type": "item.completed", "item": {"type": "mcp_tool_call"}}:
                call = event["item"]
                log.transcript.add_call(call["tool"], call["arguments"])
                parts = call["result"]["content"] if call["result"] else [{"text": call["error"]["message"]}]
                log.transcript.add("tool", "".join(part.get("text", "") for part in parts))
            case {"type": "turn.completed", "usage": usage}:
                log.count(input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"])
            case {"type": "turn.failed", "error": {"message": message}}:
                log.error = message
                log.status = int(found[1]) if (found := _STATUS.search(message)) else None


def _options(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]
