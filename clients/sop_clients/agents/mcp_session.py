"""An ordinary MCP client on one episode's endpoint, for the agents that come with the product."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types.version import LATEST_MODERN_VERSION

from sop_clients.agents.base import OutageError
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import START_TOOL

_RETRIES_AT_ONCE = 5
_RETRY_SECONDS = 0.25


@dataclass(frozen=True)
class Result:
    text: str
    """JSON, as the server sent it."""
    is_error: bool

    @classmethod
    def error(cls, message: str) -> "Result":
        return cls(dumps({"error": message}), True)

    @property
    def value(self) -> Any:
        return json.loads(self.text)


class Session:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def tools(self) -> list[types.Tool]:
        return (await self._client.list_tools()).tools

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> Result:
        """A protocol error that the caller caused, such as an unknown tool, is an error result too."""
        try:
            result = await self._client.call_tool(tool, dict(arguments))
        except MCPError as error:
            if isinstance(error, ConnectionClosedError) or error.code == types.INTERNAL_ERROR:
                raise
            return Result.error(error.message)
        text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
        return Result(text, result.is_error)

    async def insist(self, tool: str, arguments: Mapping[str, Any]) -> Result:
        """Like `call`, but repeat it while the error is marked retryable. The episode's time bounds this."""
        tries = 0
        while (result := await self.call(tool, arguments)).is_error and result.value.get("retryable"):
            tries += 1
            if tries > _RETRIES_AT_ONCE:  # an injected fault clears at once; the store takes longer
                await asyncio.sleep(_RETRY_SECONDS)
        return result

    async def start(self) -> dict[str, Any]:
        """The task, with `sop` and `input`."""
        task: dict[str, Any] = (await self.insist(START_TOOL, {})).value
        if "input" not in task:
            raise OutageError(f"the server gave no task: {task.get('error') or task.get('message')}")
        return task


def loopback_client() -> httpx2.AsyncClient:
    """One for all of an agent's episodes. It uses no proxy, and loads no certificates for plain HTTP."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    return httpx2.AsyncClient(timeout=None, limits=limits, trust_env=False, verify=False)


@asynccontextmanager
async def open_session(http: httpx2.AsyncClient, url: str) -> AsyncIterator[Session]:
    """A failure of the connection or of the server itself comes out as OutageError."""
    transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
    client = Client(transport, mode=LATEST_MODERN_VERSION, validate_tool_results=False, cache=None)
    try:
        async with client:
            yield Session(client)
    except Exception as error:
        cause = error
        while isinstance(cause, ExceptionGroup):  # the client's task groups wrap what passes through them
            cause = cause.exceptions[0]
        if isinstance(cause, MCPError | httpx2.HTTPError):
            raise OutageError(f"the MCP server failed: {cause}") from error
        raise cause from cause.__cause__
