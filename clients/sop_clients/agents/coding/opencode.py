"""opencode, as `opencode run`."""

import re
from pathlib import Path
from typing import Any

from sop_clients.agents.coding.agent import CodingAgent, Launch, free_name
from sop_clients.agents.coding.log import Log
from sop_mcp._util.strict_json import dumps

_AGENT = "sop-mcp"
_LONGEST_RESULT = 500_000
"""Beyond its limit, 50 KB by default, opencode shows the model none of a result that is one line."""
_FAILED_REQUEST = re.compile(r'timestamp=\S+ level=ERROR run=\S+ message="stream error"')


class Opencode(CodingAgent):
    name = "opencode"
    program = "opencode"
    package = "opencode-ai"
    sign_in = "Run `opencode auth login`."

    async def prepare(self, folder: Path) -> None:
        self._servers = list((await self.ask(folder, "debug", "config", "--pure")).get("mcp", ()))
        self._server = free_name(self._servers)

    def launch(self, url: str | None, folder: Path, workspace: Path) -> Launch:
        ours = {self._server: {"type": "remote", "url": url, "oauth": False}} if url else {}
        # An agent of our own, since its permissions come after the user's, and the last rule wins.
        config = {
            "share": "disabled",
            "tool_output": {"max_bytes": _LONGEST_RESULT},
            "mcp": {name: {"enabled": False} for name in self._servers} | ours,
            "agent": {_AGENT: {"mode": "primary", "permission": {"*": "deny", f"{self._server}_*": "allow"}}},
        }
        arguments = ["run", "--pure", "--format", "json", "--agent", _AGENT, "--title", _AGENT]
        arguments += ["--print-logs", "--log-level", "ERROR"]  # its retries show nowhere else
        return arguments, {"OPENCODE_CONFIG_CONTENT": dumps(config)}

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "text", "part": {"text": text}}:
                _reply(log)
                log.transcript.add("assistant", text)
            case {"type": "tool_use", "part": {"tool": name, "state": state}}:
                _reply(log)
                log.add_call(name.removeprefix(f"{self._server}_"), state["input"])
                log.transcript.add("tool", state.get("output") or state.get("error", ""))
            case {"type": "step_finish", "part": {"reason": "unknown", "tokens": {"input": 0, "output": 0}}}:
                log.clock.await_retry()  # the stream broke off, and opencode asks again
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost} as step}:
                read = tokens["input"] + sum(tokens["cache"].values())
                written = max(tokens["output"] + tokens["reasoning"], tokens.get("total", 0) - read)
                _reply(log).update(input_tokens=read, output_tokens=written, cost_usd=cost)
                log.error = log.status = None  # it has got over any, as by a summary after an overflow
                if step.get("reason") != "tool-calls":
                    log.clock.end_wait()
            case {"type": "error", "error": {"name": name}}:
                data = event["error"].get("data", {})
                log.error = f"{name}: {data.get('message', '')} {data.get('responseBody', '')}"
                log.status = data.get("statusCode")

    def read_stderr(self, line: str, log: Log) -> bool:
        if _FAILED_REQUEST.match(line):
            log.clock.await_retry()
        return False


def _reply(log: Log) -> dict[str, Any]:
    """The counts of the reply that is coming in, which are empty until its step finishes."""
    log.clock.begin_wait()
    last = len(log.replies) - 1
    return log.replies.setdefault(last if log.replies.get(last) == {} else last + 1, {})
