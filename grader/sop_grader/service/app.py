"""Puts the service together, and runs it under uvicorn."""

import signal
import socket
from collections.abc import Collection, Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp

from sop_grader.key.resolve import KeyResolver
from sop_grader.service.api import Api
from sop_grader.service.auth import Guard
from sop_grader.service.grade_cache import GradeCache
from sop_grader.service.pages import Pages
from sop_grader.service.responses import problem
from sop_mcp.errors import NotFoundError, SopError, StoreError
from sop_mcp.store import Store

_MOST_UPLOADED_CASES = 20_000


def _refuse(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        return problem(path, error.status_code, error.detail)
    status = 404 if isinstance(error, NotFoundError) else 503 if isinstance(error, StoreError) else 400
    return problem(path, status, str(error))


def grader_app(
    store: Store,
    *,
    token: str,
    code: str,
    max_upload: int,
    bundles: Sequence[Path] = (),
    hosts: Collection[str] = (),
) -> ASGIApp:
    """The pages and the API. `code` makes the link `/login?code=...` work once; `max_upload` is in bytes."""
    cache = GradeCache(store, bundles)
    api = Api(store, cache, KeyResolver(bundles, most_cases=_MOST_UPLOADED_CASES), max_upload)
    routes = [*api.routes(), *Pages(store, cache).routes()]
    handlers = dict.fromkeys((SopError, HTTPException, ClientDisconnect), _refuse)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token, code, hosts)


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,  # the one-time link is an address
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=10,
    )
    server = uvicorn.Server(config)
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, server.handle_exit)  # uvicorn raises the signal again once it has drained
    server.run([listener])
