"""Gemini CLI, headless."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from sop_clients.agents.coding.agent import SERVER, CodingAgent, Launch
from sop_clients.agents.coding.log import Log
from sop_mcp._util.strict_json import dumps

_STATUS = re.compile(r"  status: (\d{3})\b")
_RETRY = re.compile(r"Attempt \d+ failed")


class Gemini(CodingAgent):
    name = "gemini"
    program = "gemini"
    package = "@google/gemini-cli"
    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY."

    def launch(self, url: str | None, folder: Path, workspace: Path) -> Launch:
        settings = {
            "mcpServers": {SERVER: {"httpUrl": url, "trust": True}} if url else {},
            # By default it moves most of a long result to a file, which its model cannot read.
            "tools": {"core": [f"mcp_{SERVER}_*"], "truncateToolOutputThreshold": 0},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
        }
        (workspace / ".gemini").mkdir()
        (workspace / ".gemini" / "settings.json").write_text(dumps(settings), "utf-8")
        arguments = ["--output-format", "stream-json", "--approval-mode", "default"]
        arguments += ["--allowed-mcp-server-names", SERVER, "--extensions", "none"]
        return arguments, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}  # else it ignores the folder's settings

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "init", "session_id": session}:
                log.clock.begin_wait()
                log.session = session
            case {"type": "message", "role": "assistant", "content": text}:
                log.clock.begin_wait()
                log.transcript.add_more(text)
            case {"type": "tool_use", "tool_name": name, "parameters": arguments}:
                log.clock.end_wait()
                log.add_call(name.removeprefix(f"mcp_{SERVER}_"), arguments)
            case {"type": "tool_result"}:
                log.clock.begin_wait()
                log.transcript.add("tool", event.get("output") or event.get("error", {}).get("message", ""))
            case {"type": "error", "message": message}:  # a loop, or a reply that is blocked or malformed
                _note_error(message, log)
            case {"type": "result"}:
                log.clock.end_wait()
                if message := event.get("error", {}).get("message"):
                    _note_error(message, log)
                stats = event["stats"]
                beyond_input = stats.get("total_tokens", 0) - stats["input_tokens"]  # with the thinking
                log.usage = stats | {"output_tokens": max(stats["output_tokens"], beyond_input)}

    def read_stderr(self, line: str, log: Log) -> bool:
        if (retry := _RETRY.match(line)) and retry[0] not in log.written:
            log.status = None
            log.clock.await_retry()
        elif (status := _STATUS.match(line)) and status[0] not in log.written:
            log.status = int(status[1])
        return False

    def read_ending(self, log: Log) -> None:
        """After a tool's result it takes a broken stream for an empty reply. Only its history shows which."""
        if log.halted or not log.error:
            log.status = None  # that of a request which was tried again
        if log.error or not log.session:
            return
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
        with suppress(OSError, ValueError, LookupError, AttributeError, NotImplementedError):
            [history] = home.glob(f".gemini/tmp/*/chats/session-*-{log.session[:8]}.jsonl")
            records = map(json.loads, history.read_bytes().splitlines())
            last = [record for record in records if record.get("type") == "gemini"][-1]
            if not (last["tokens"] or last["content"]):
                log.error = "the provider's stream ended without a reply"


def _note_error(message: str, log: Log) -> None:
    log.error, log.halted = message, not message.startswith("[API Error")
