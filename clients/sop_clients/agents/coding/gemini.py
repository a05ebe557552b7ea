"""Gemini CLI, headless."""

import re
from pathlib import Path
from typing import Any

from sop_clients.agents.coding.client import SERVER, CodingClient, Launch, Log
from sop_mcp._util.strict_json import dumps

_STATUS = re.compile(r"^\s*status: (\d{3})\b", re.MULTILINE)


class Gemini(CodingClient):
    name = "gemini"
    program = "gemini"
    package = "@google/gemini-cli"
    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY."

    def launch(self, url: str, folder: Path, workspace: Path) -> Launch:
        settings = {
            "mcpServers": {SERVER: {"httpUrl": url, "trust": True}},
            "tools": {"core": [f"mcp_{SERVER}_*"]},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
        }
        (workspace / ".gemini").mkdir()
        (workspace / ".gemini" / "settings.json").write_text(dumps(settings), "utf-8")
        return Launch(
            [
                *("--output-format", "stream-json", "--approval-mode", "default"),
                *("--allowed-mcp-server-names", SERVER, "--extensions", "none"),
            ],
            {"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # else it ignores the folder's settings
        )

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": text}:
                log.transcript.add_more(text)
            case {"type": "tool_use", "tool_name": name, "parameters": arguments}:
                log.transcript.add_call(name.removeprefix(f"mcp_{SERVER}_"), arguments)
            case {"type": "tool_result"}:
                log.transcript.add("tool", event.get("output") or event.get("error", {}).get("message", ""))
            case {"type": "result", "stats": stats}:
                log.error = event.get("error", {}).get("message")
                log.count(input_tokens=stats["input_tokens"], output_tokens=stats["output_tokens"])

    def read_stderr(self, text: str, log: Log) -> None:
        if log.error and log.error.startswith("[API Error") and (statuses := _STATUS.findall(text)):
            log.status = int(statuses[-1])
