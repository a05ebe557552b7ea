"""Codex, as `codex exec`."""

import json
import re
from pathlib import Path
from typing import Any

import tomlkit

from sop_clients.agents.coding.agent import CodingAgent, Launch, free_name
from sop_clients.agents.coding.log import Log

_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "browser_use", "computer_use", "image_generation"),
    *("apps", "plugins", "tool_suggest", "multi_agent", "goals", "hooks", "memories", "sleep_tool"),
    "unbounded_connection_retries",  # else an outage would use up the episode's time, and count as a failure
)
_STATUS = re.compile(r"\bstatus:? (\d{3})\b")
# Its events show neither a model that is thinking or running JavaScript, nor the tokens of a failed turn.
_TRACE = "codex_otel.trace_safe"
_TRACED = re.compile(rf'\S+ +[A-Z]+ .*?{re.escape(_TRACE)}: (?:event\.name="codex\.(\w+)"(.*))?')
_TOKENS = re.compile(
    r" event\.kind=response\.completed input_token_count=(\d{1,15}) output_token_count=(\d{1,15})"
)
_PROGRESS = re.compile(r" event\.kind=response\.(?!created|in_progress|failed)")
_FAILED_REQUEST = re.compile(r"status_code=(429|5\d\d) ")


class Codex(CodingAgent):
    name = "codex"
    program = "codex"
    package = "@openai/codex"
    sign_in = "Run `codex login`, or set CODEX_API_KEY."

    async def prepare(self, folder: Path) -> None:
        off = [f"features.{name}=false" for name in _FEATURES_OFF]
        # No setting removes apply_patch, which reads files. Only a model's entry in the catalogue does.
        catalogue = await self.ask(folder, "debug", "models")
        for model in catalogue["models"]:
            model["apply_patch_tool_type"] = None
        path = folder / "models.json"
        path.write_text(json.dumps(catalogue), "ascii")
        servers = [one["name"] for one in await self.ask(folder, *_options(off), "mcp", "list", "--json")]
        self._server = free_name(servers)
        others = tomlkit.inline_table()  # as a value, since -c splits a key at each dot, even in quotes
        others.update({name: {"enabled": False} for name in servers})
        self._settings = [
            *off,
            f"mcp_servers={others.as_string()}",
            f"model_catalog_json={path}",
            "tool_output_token_limit=200000",  # by default, some models get only 12,000 characters
            *("agents.enabled=false", "web_search=disabled", "approval_policy=never", "notify=[]"),
        ]

    def launch(self, url: str | None, folder: Path, workspace: Path) -> Launch:
        # Codex begins without a server that is not required, if that takes more than a second to answer.
        ours = (f"url={url}", "required=true", "default_tools_approval_mode=approve") if url else ()
        settings = [*self._settings, *(f"mcp_servers.{self._server}.{each}" for each in ours)]
        plain = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
        return [*plain, *_options(settings)], {"RUST_LOG": f"error,{_TRACE}=info"}

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "turn.started"}:
                log.clock.begin_wait()
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                log.clock.await_retry()
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                log.transcript.add("assistant", text)
            case {"type": "item.completed", "item": {"type": "mcp_tool_call"}}:
                call = event["item"]
                log.add_call(call["tool"], call["arguments"])
                parts = call["result"]["content"] if call["result"] else [{"text": call["error"]["message"]}]
                log.transcript.add("tool", "".join(part.get("text", "") for part in parts))
            case {"type": "turn.completed", "usage": usage}:
                log.clock.end_wait()
                log.usage = usage
            case {"type": "turn.failed", "error": {"message": message}}:
                log.error = message
                found = _STATUS.search(message)
                # Of status 400 it gives only the body.
                log.status = 400 if message.startswith("{") else int(found[1]) if found else None

    def read_stderr(self, line: str, log: Log) -> bool:
        if not (traced := _TRACED.match(line)):
            return False
        name, fields = traced.groups("")
        if tokens := _TOKENS.match(fields):
            log.replies[len(log.replies)] = {"input_tokens": int(tokens[1]), "output_tokens": int(tokens[2])}
        step = {"tool_call_received": 1, "tool_result": -1}.get(name, 0)
        log.running = max(log.running + step, 0)
        if log.running:
            log.clock.end_wait()
        elif step or _PROGRESS.match(fields):
            log.clock.begin_wait()
        elif name == "api_request" and _FAILED_REQUEST.search(fields):
            log.clock.await_retry()
        return True


def _options(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]
