"""A small MCP client on one episode's endpoint, for the agents that come with the product.

It speaks Streamable HTTP to our own server, which needs no handshake and always replies with JSON.
The SDK's general client costs more CPU for a call than the server does.
"""

import base64
import json
import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import httptools
import mcp_types as types
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from sop_clients.agents.threads import in_thread
from sop_clients.errors import OutageError
from sop_mcp._util.strict_json import dumps
from sop_mcp.records import START_TOOL
from sop_servers.mcp_server import PICTURE_NAME

T = TypeVar("T")

_RETRIES_AT_ONCE = 5
_RETRY_SECONDS = 0.25
_TOO_LARGE = 413
_CALLERS_FAULTS = (types.PARSE_ERROR, types.INVALID_REQUEST, types.INVALID_PARAMS)
_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": LATEST_HANDSHAKE_VERSION,  # later ones need some arguments in headers too
}


@dataclass(frozen=True)
class Image:
    name: str
    """What the JSON calls it."""
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Result:
    body: dict[str, Any]
    """As MCP has it: JSON text, then any pictures."""

    @classmethod
    def error(cls, message: str) -> "Result":
        return cls({"content": [{"type": "text", "text": dumps({"error": message})}], "isError": True})

    @property
    def is_error(self) -> bool:
        return bool(self.body.get("isError"))

    @property
    def text(self) -> str:
        return str(self.body["content"][0]["text"])

    @property
    def value(self) -> Any:
        return json.loads(self.text)

    @property
    def images(self) -> list[Image]:
        return [
            Image(one["_meta"][PICTURE_NAME], one["mimeType"], base64.b64decode(one["data"]))
            for one in self.body["content"][1:]
        ]


class _Reply:
    """Takes an HTTP reply from the parser."""

    def __init__(self) -> None:
        self.body = bytearray()
        self.complete = False

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.complete = True


class Session:
    """It blocks, and is for one thread at a time. A failure of the connection or server is an OutageError."""

    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._socket: socket.socket | None = None
        self._abandoned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    async def run(self, action: Callable[[Self], T]) -> T:
        """Do blocking work with the session from an event loop. Cancelling refuses its further calls."""

        def act() -> T:
            with self:
                return action(self)

        try:
            return await in_thread(act)
        except BaseException:
            self._abandoned = True
            raise

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Result:
        """A protocol error that the caller caused is an error result too."""
        if self._abandoned:
            raise OutageError("the episode has ended")
        params = {"name": tool, "arguments": dict(arguments)}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        try:
            reply = self._post(body.encode())
        except (OSError, httptools.HttpParserError, ValueError) as error:
            raise OutageError(f"the MCP server failed: {error}") from error
        match reply:
            case {"result": result}:
                return Result(result)
            case {"error": {"code": code, "message": message}} if code in _CALLERS_FAULTS:
                return Result.error(message)
        raise OutageError(f"the MCP server failed: {reply.get('error')}")

    def insist(self, tool: str, arguments: Mapping[str, Any]) -> Result:
        """Like `call`, but repeat it while the error is marked retryable. The episode's time bounds this."""
        tries = 0
        while (result := self.call(tool, arguments)).is_error and result.value.get("retryable"):
            tries += 1
            if tries > _RETRIES_AT_ONCE:  # an injected fault clears at once; the store takes longer
                time.sleep(_RETRY_SECONDS)
        return result

    def start(self) -> Result:
        """What `start_task` gives."""
        result = self.insist(START_TOOL, {})
        if "input" not in (task := result.value):
            raise OutageError(f"the server gave no task: {task.get('error') or task.get('message')}")
        return result

    def _post(self, body: bytes) -> Any:
        """In one write, unlike http.client: each wakes the server's thread, which is costly."""
        address = self._address
        self._socket = self._socket or socket.create_connection((address.hostname, address.port or 80))
        headers = _HEADERS | {"Host": address.netloc, "Content-Length": str(len(body))}
        lines = [f"POST {address.path} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        self._socket.sendall("\r\n".join(lines).encode() + body)
        reply = _Reply()
        parser = httptools.HttpResponseParser(reply)
        while not reply.complete:
            if not (data := self._socket.recv(65_536)):
                raise ConnectionError("it closed the connection")
            parser.feed_data(data)
        if parser.get_status_code() == _TOO_LARGE:
            self.__exit__()
            return {"error": {"code": types.INVALID_PARAMS, "message": "The arguments are too long."}}
        return json.loads(reply.body)
