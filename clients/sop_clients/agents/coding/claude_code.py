"""Claude Code, as `claude -p`."""

from pathlib import Path
from typing import Any

from sop_clients.agents.coding.agent import SERVER, CodingAgent, Launch
from sop_clients.agents.coding.log import Log
from sop_mcp._util.strict_json import dumps

_PREFIX = f"mcp__{SERVER}__"
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MODEL_INPUT_COUNTS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
_LONGEST_RESULT = "200000"
"""Beyond its limit, 25,000 tokens by default, Claude Code leaves out a result's last pictures."""
_STATUS_OF = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429, "server_error": 500}


class ClaudeCode(CodingAgent):
    name = "claude-code"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    sign_in = "Run `claude` and /login, or set ANTHROPIC_API_KEY."

    def launch(self, url: str | None, folder: Path, workspace: Path) -> Launch:
        servers, settings = folder / "mcp.json", folder / "settings.json"
        ours = {SERVER: {"type": "http", "url": url}} if url else {}
        servers.write_text(dumps({"mcpServers": ours}), "utf-8")
        settings.write_text(dumps({"disableAllHooks": True, "autoMemoryEnabled": False}), "utf-8")
        arguments = [
            *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            *("--mcp-config", str(servers), "--strict-mcp-config", "--settings", str(settings)),
            *("--tools", "", "--allowedTools", f"mcp__{SERVER}", "--permission-mode", "dontAsk"),
            *("--disable-slash-commands", "--no-chrome", "--include-partial-messages"),
        ]
        return arguments, {"MAX_MCP_OUTPUT_TOKENS": _LONGEST_RESULT}

    def read(self, event: dict[str, Any], log: Log) -> None:
        match event:
            case {"type": "system", "subtype": "api_retry"}:
                log.clock.await_retry()
            case {"type": "system", "subtype": "init"}:
                log.clock.begin_wait()
                log.offered = sum(name.startswith(_PREFIX) for name in event["tools"])
            case {"type": "system", "subtype": "permission_denied"}:
                log.denied |= event["tool_name"].startswith(_PREFIX)
            case {"type": "stream_event", "event": {"type": kind} as part} if kind != "ping":
                log.clock.begin_wait()
                if kind == "message_start":  # whose count of output is only that of its first token
                    log.replies[part["message"]["id"]] = {"input_tokens": _input(part["message"]["usage"])}
                elif kind == "message_delta":
                    _count(log.replies[list(log.replies)[-1]], part["usage"])
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:  # the client's own error text
                log.status = _STATUS_OF.get(event.get("error", ""))
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                log.clock.end_wait()
                for block in blocks:
                    _read_block("assistant", block, log)
                # Each block of a reply comes as an event, with the reply's id and its count so far.
                reply = log.replies.setdefault(message.get("id", len(log.replies)), {"output_tokens": 0})
                if "output_tokens" in reply:
                    _count(reply, message.get("usage", {}))
            case {"type": "user", "message": {"content": list(blocks)}}:
                log.clock.begin_wait()
                for block in blocks:
                    _read_block("user", block, log)
            case {"type": "result"}:
                log.clock.end_wait()
                if event.get("is_error"):
                    log.error = event.get("result") or " ".join([event["subtype"], *event.get("errors", ())])
                    log.status = log.status or event.get("api_error_status")  # spent credit comes as 400
                    log.halted = event.get("subtype", "").startswith("error_")
                log.usage = _totals(event)


def _input(usage: dict[str, Any], names: tuple[str, ...] = _INPUT_COUNTS) -> int:
    return sum(usage.get(name) or 0 for name in names)


def _count(counts: dict[str, Any], usage: dict[str, Any]) -> None:
    counts["input_tokens"] = max(counts.get("input_tokens", 0), _input(usage))
    counts["output_tokens"] = max(counts.get("output_tokens", 0), usage.get("output_tokens", 0))


def _totals(result: dict[str, Any]) -> dict[str, Any]:
    """Only the counts for each model include the client's own requests, as for a summary."""
    models = result.get("modelUsage", {})
    totals = {
        "input_tokens": sum(_input(model, _MODEL_INPUT_COUNTS) for model in models.values()),
        "output_tokens": sum(model.get("outputTokens", 0) for model in models.values()),
        "turns": result.get("num_turns"),
        "cost_usd": result.get("total_cost_usd"),
        "model": ", ".join(models),
    }
    _count(totals, result["usage"])
    return totals


def _read_block(role: str, block: dict[str, Any], log: Log) -> None:
    match block:
        case {"type": "text", "text": text}:
            log.transcript.add(role, text)
        case {"type": "tool_use", "name": name, "input": arguments}:
            log.add_call(name.removeprefix(_PREFIX), arguments)
        case {"type": "tool_result", "content": str(text)}:
            log.transcript.add("tool", text)
        case {"type": "tool_result", "content": parts}:
            log.transcript.add("tool", "".join(part.get("text", "") for part in parts))
