"""opencode, as `opencode run`."""

from pathlib import Path
from typing import Any

from sop_clients.agents.coding.client import SERVER, Ask, CodingClient, Launch, Log
from sop_mcp._util.strict_json import dumps

_AGENT = "sop-mcp"
_LONGEST_RESULT = 500_000
"""Beyond its limit, 50 KB by default, opencode shows the model none of a result that is one line."""


class Opencode(CodingClient):
    name = "opencode"
    program = "opencode"
    package = "opencode-ai"
    sign_in = "Run `opencode auth login`."

    async def prepare(self, ask: Ask, folder: Path) -> None:
        self._servers = list((await ask(["debug", "config", "--pure"])).get("mcp", ()))
        self._server = SERVER
        while self._server in self._servers:  # settings of the same name would be merged into ours
            self._server += "2"

    def launch(self, url: str, folder: Path, workspace: Path) -> Launch:
        # An agent of our own, since its permissions come after the user's, and the last rule wins.
        config = {
            "share": "disabled",
            "tool_output": {"max_bytes": _LONGEST_RESULT},
            "mcp": {name: {"enabled": False} for name in self._servers}
            | {self._server: {"type": "remote", "url": url, "oauth": False}},
            "agent": {_AGENT: {"mode": "primary", "permission": {"*": "deny", f"{self._server}_*": "allow"}}},
        }
        arguments = ["run", "--format", "json", "--agent", _AGENT, "--title", _AGENT]
        return Launch(arguments, {"OPENCODE_CONFIG_CONTENT": dumps(config)})

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "text", "part": {"text": text}}:
                log.transcript.add("assistant", text)
            case {"type": "tool_use", "part": {"tool": name, "state": state}}:
                log.transcript.add_call(name.removeprefix(f"{self._server}_"), state["input"])
                log.transcript.add("tool", state.get("output") or state.get("error", ""))
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost}}:
                log.count(
                    input_tokens=tokens["input"] + sum(tokens["cache"].values()),
                    output_tokens=tokens["output"] + tokens["reasoning"],
                    turns=1,
                    cost_usd=cost,
                )
            case {"type": "error", "error": {"name": name}}:
                data = event["error"].get("data", {})
                log.error, log.status = f"{name}: {data.get('message', '')}", data.get("statusCode")
