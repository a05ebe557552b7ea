"""Claude Code, as `claude -p`."""

from pathlib import Path
from typing import Any

from sop_clients.agents.coding.client import SERVER, CodingClient, Launch, Log
from sop_mcp._util.strict_json import dumps

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STATUS_OF = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429, "server_error": 500}


class ClaudeCode(CodingClient):
    name = "claude-code"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    sign_in = "Run `claude` and /login, or set ANTHROPIC_API_KEY."

    def launch(self, url: str, folder: Path, workspace: Path) -> Launch:
        servers, settings = folder / "mcp.json", folder / "settings.json"
        servers.write_text(dumps({"mcpServers": {SERVER: {"type": "http", "url": url}}}), "utf-8")
        settings.write_text(dumps({"disableAllHooks": True, "autoMemoryEnabled": False}), "utf-8")
        return Launch(
            [
                *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
                *("--mcp-config", str(servers), "--strict-mcp-config", "--settings", str(settings)),
                *("--tools", "", "--allowedTools", f"mcp__{SERVER}", "--permission-mode", "dontAsk"),
                *("--disable-slash-commands", "--no-chrome"),
            ]
        )

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "system", "subtype": "api_retry", "retry_delay_ms": delay}:
                log.waited += delay / 1000
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:  # the client's own error text
                log.status = _STATUS_OF.get(event.get("error", ""))
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    _read_block(event["type"], block, log)
            case {"type": "result", "usage": usage}:
                log.count(
                    input_tokens=sum(usage.get(name, 0) for name in _INPUT_COUNTS),
                    output_tokens=usage["output_tokens"],
                    turns=event["num_turns"],
                    cost_usd=event["total_cost_usd"],
                )
                log.usage["model"] = ", ".join(event.get("modelUsage", ())) or None
                if event["is_error"]:
                    log.error = event.get("result") or event["subtype"]
                    log.status = event.get("api_error_status") or log.status


def _read_block(role: str, block: dict[str, Any], log: Log) -> None:
    match block:
        case {"type": "text", "text": text}:
            log.transcript.add(role, text)
        case {"type": "tool_use", "name": name, "input": arguments}:
            log.transcript.add_call(name.removeprefix(f"mcp__{SERVER}__"), arguments)
        case {"type": "tool_result", "content": str(text)}:
            log.transcript.add("tool", text)
        case {"type": "tool_result", "content": parts}:
            log.transcript.add("tool", "".join(part.get("text", "") for part in parts))
