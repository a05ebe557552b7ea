"""A short way into the SDK's server for tool calls of the revisions before 2026-07-28.

For each such request the SDK's stateless transport builds streams, a dispatcher and their tasks, which
costs more than the call. A plainly well-formed `tools/call` needs none of them: it goes straight to the
SDK's `serve_one`, as a newer request does. The transport answers all else, and so words every refusal.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import anyio
import pydantic_core
from mcp.server.connection import Connection
from mcp.server.runner import serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecurityMiddleware
from mcp.shared.exceptions import MCPError, NoBackChannelError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import INTERNAL_ERROR, CallToolRequestParams, ErrorData
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

_log = logging.getLogger(__name__)

_JSON = "application/json"
_OLDER = {(b"mcp-protocol-version", revision.encode()) for revision in HANDSHAKE_PROTOCOL_VERSIONS}
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


@dataclass
class _Exchange:
    """The SDK's DispatchContext for a request whose JSON reply can carry nothing else."""

    request_id: int | str
    message_metadata: ServerMessageMetadata
    transport = _TRANSPORT
    can_send_request = False

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        return anyio.Event()

    async def send_raw_request(self, method: str, params: Mapping[str, Any] | None, opts: Any = None) -> Any:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: Any = None) -> None:
        pass

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        pass


class DirectCalls:
    """An ASGI application that answers as its stateless, JSON-replying manager would."""

    def __init__(self, manager: StreamableHTTPSessionManager) -> None:
        self.manager = manager
        self._security = TransportSecurityMiddleware(manager.security_settings)
        self._with_whole_body = RequestBodyLimitMiddleware(self._older, manager.max_request_body_size)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        older = scope["method"] == "POST" and not _OLDER.isdisjoint(scope["headers"])
        await (self._with_whole_body if older else self.manager.handle_request)(scope, receive, send)

    async def _older(self, scope: Scope, receive: Receive, send: Send) -> None:
        message, request = await receive(), Request(scope)
        if reply := await self._short_way(message, request):
            await Response(pydantic_core.to_json(reply), media_type=_JSON)(scope, receive, send)
            return
        unread = [message]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self.manager.handle_request(scope, receive_again, send)

    async def _short_way(self, message: Message, request: Request) -> dict[str, Any] | None:
        """The JSON-RPC reply; None, with nothing done, if the request is for the transport to answer."""
        revision = request.headers["mcp-protocol-version"]
        if (
            revision not in HANDSHAKE_PROTOCOL_VERSIONS
            or (call := _tool_call(message)) is None
            or request.headers.get("content-type") != _JSON
            or not check_accept_headers(request)[0]
            or await self._security.validate_request(request) is not None
        ):
            return None
        request_id, params = call
        reply: dict[str, Any] = {"jsonrpc": "2.0", "id": request_id}
        exchange = _Exchange(request_id, ServerMessageMetadata(request_context=request))
        connection = Connection.from_envelope(revision, None, None)
        try:
            return reply | {
                "result": await serve_one(
                    self.manager.app, exchange, "tools/call", params, connection=connection, lifespan_state={}
                )
            }
        except MCPError as refusal:
            error = refusal.error
        except Exception:  # noqa: BLE001 - the outer boundary, as in the SDK
            _log.exception("a tool call raised")
            error = ErrorData(code=INTERNAL_ERROR, message="Internal server error")
        return reply | {"error": error.model_dump(by_alias=True, exclude_unset=True)}


def _tool_call(message: Message) -> tuple[int | str, dict[str, Any]] | None:
    """The id and parameters, if this is the whole body of an ordinary `tools/call`."""
    if message["type"] != "http.request" or message.get("more_body"):
        return None
    try:
        body = pydantic_core.from_json(message.get("body", b""))
    except ValueError:
        return None
    match body:
        case {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": dict(params), **rest}:
            if type(request_id) in (int, str) and not rest and _well_formed(params):
                return request_id, params
    return None


def _well_formed(params: dict[str, Any]) -> bool:
    try:
        CallToolRequestParams.model_validate(params, by_name=False)
    except pydantic_core.ValidationError:
        return False
    return True
