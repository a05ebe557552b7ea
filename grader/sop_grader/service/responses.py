"""Replies that the pages and the API have in common."""

from typing import Any

from pydantic_core import to_json
from starlette.responses import HTMLResponse, Response

from sop_grader.reports.html import render


def json_reply(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


def problem(path: str, status: int, message: str, back_to: str = "/", *, mistaken: bool = False) -> Response:
    """`{"error": ...}` under /api, else a page. Signing in there leads to `back_to`."""
    if path.startswith("/api"):
        response = json_reply({"error": message.encode(errors="replace").decode()}, status)
    else:
        context = {"status": status, "message": message, "back_to": back_to, "mistaken": mistaken}
        response = HTMLResponse(render("message.html", **context), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
