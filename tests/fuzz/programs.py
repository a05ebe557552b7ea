"""The parsers of an agent's command line, and of the events that coding clients print."""

import asyncio
import json
from contextlib import suppress
from unittest.mock import AsyncMock

from sop_clients.agents.clock import Clock
from sop_clients.agents.coding.agent import SERVER
from sop_clients.agents.coding.log import Log
from sop_clients.agents.command import CommandAgent, split_command
from sop_clients.agents.spec import CODING_CLIENTS
from sop_clients.errors import AgentFailedError, AgentSetupError, OutageError
from sop_clients.redaction import redact
from sop_mcp.records import AgentReport
from tests.fuzz.bundle_files import refused
from tests.fuzz.parser import Parser

COMMANDS = (
    'python README.md {url} --api-key=secret-value --token \'other secret\' "a \\" b"',
    "sh -ec 'MY_KEY=secret-value agent -H \"Bearer abcdefghij\" {config} | tee log; echo $?'",
    r"\\host\share\agent.exe C:\Users\me\task.json {task}",
)
_TEXT = [{"type": "text", "text": "Done."}]
_TOKENS = {"input_tokens": 9, "output_tokens": 1}
EVENTS = {
    "claude-code": [
        {"type": "system", "subtype": "api_retry", "retry_delay_ms": 500},
        {
            "type": "stream_event",
            "event": {"type": "message_start", "message": {"id": "m", "usage": _TOKENS}},
        },
        {"type": "stream_event", "event": {"type": "message_delta", "usage": _TOKENS}},
        {
            "type": "assistant",
            "message": {"content": [*_TEXT, {"type": "tool_use", "name": "a", "input": {}}]},
        },
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": _TEXT}]}},
        {"type": "assistant", "message": {"model": "<synthetic>"}, "error": "rate_limit"},
        {"type": "result", "usage": _TOKENS, "num_turns": 2, "total_cost_usd": 0.1, "modelUsage": {"m": {}}}
        | {"is_error": True, "result": "Overloaded", "api_error_status": 529},
    ],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}},
        {
            "type": "item.completed",
            "item": {"type": "mcp_tool_call", "tool": "a", "arguments": {}, "result": {"content": _TEXT}},
        },
        {"type": "turn.completed", "usage": _TOKENS},
        {"type": "turn.failed", "error": {"message": "unexpected status 400"}},
    ],
    "gemini": [
        {"type": "message", "role": "assistant", "content": "Do"},
        {"type": "message", "role": "assistant", "content": "ne."},
        {"type": "tool_use", "tool_name": "mcp_sop_a", "parameters": {}},
        {"type": "tool_result", "output": "{}"},
        {"type": "error", "message": "Loop detected"},
        {"type": "result", "stats": _TOKENS, "error": {"message": "[API Error: no]"}},
    ],
    "opencode": [
        {"type": "text", "part": _TEXT[0]},
        {"type": "tool_use", "part": {"tool": "sop_a", "state": {"input": {}, "output": "{}"}}},
        {
            "type": "step_finish",
            "part": {"tokens": {"input": 9, "output": 1, "reasoning": 0, "cache": {}}, "cost": 0},
        },
        {"type": "error", "error": {"name": "APIError", "data": {"message": "No.", "statusCode": 401}}},
    ],
}


def command_read(files, _folder):
    """The command is never run."""
    command = files["command"].decode("utf-8", "surrogateescape")
    with suppress(ValueError):
        assert "\0" not in "".join(split_command(command, windows=True))
    try:
        agent = CommandAgent(command)
    except AgentSetupError as error:
        return refused(error)
    assert agent.label.isprintable() and agent.identity["command"]
    return True


def events_read(files, _folder):
    ((name, printed),) = files.items()
    client = CODING_CLIENTS[name.removesuffix(".jsonl")](None)
    client._server = SERVER  # which `prepare` would ask the program for
    client._run = AsyncMock()  # which would start the program, for a probe
    log = Log(clock=Clock(900))
    log.transcript.add("user", "Begin.")
    known = [
        client.read_line(line, log) or client.read_stderr(line.decode("utf-8", "replace"), log)
        for line in printed.splitlines()
    ]
    report = AgentReport(output=redact(log.last_words), messages=log.transcript.messages, **log.whole_usage())
    assert report.model_dump_json() and 900 <= log.clock.seconds_left < 1000
    with suppress(AgentFailedError, AgentSetupError, OutageError):
        asyncio.run(client._blame(1, log, "status: 429"))
    return all(known)


PARSERS = {
    "commands": Parser(
        command_read, lambda: [{"command": one} for one in COMMANDS], "clients/sop_clients/agents/command.py"
    ),
    "events": Parser(
        events_read,
        lambda: [{f"{name}.jsonl": "\n".join(map(json.dumps, events))} for name, events in EVENTS.items()],
        "clients/sop_clients/agents/coding/*.py",
    ),
}
