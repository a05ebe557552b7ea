"""Reads the parameters of a request. Bad ones raise SopError, which is a 400."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request

from sop_grader.comparing import Comparison, compare
from sop_grader.episode.causes import Cause
from sop_grader.episode.verdict import Mark, Result
from sop_grader.grading import Graded
from sop_grader.service.grade_cache import GradeCache
from sop_mcp.errors import SopError

_LARGEST_PAGE = 1000


def required(request: Request, name: str) -> str:
    if value := request.query_params.get(name):
        return value
    raise SopError(f"The parameter {name} is required.")


def fraction(request: Request, name: str) -> float | None:
    if not (text := request.query_params.get(name)):
        return None
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise SopError(f"{name} takes a fraction from 0 to 1; write 5% as 0.05.")
    return value


def _whole(request: Request, name: str, default: int, least: int, most: int) -> int:
    text = request.query_params.get(name, str(default))
    if text.isascii() and text.isdigit() and len(text) < 12 and least <= int(text) <= most:
        return int(text)
    raise SopError(f"{name} takes a whole number from {least} to {most}.")


def _choice(request: Request, name: str, choices: Collection[str]) -> str | None:
    value = request.query_params.get(name)
    if value and value not in choices:
        raise SopError(f"{name} takes one of: {', '.join(choices)}.")
    return value or None


def chosen_comparison(request: Request, cache: GradeCache) -> Comparison:
    base, new = (cache.graded(required(request, side)) for side in ("base", "new"))
    shared_only = _choice(request, "shared_only", ("true", "false")) == "true"
    return compare(base, new, fraction(request, "margin"), shared_only=shared_only)


def chosen_marks(request: Request, graded: Graded) -> list[Mark]:
    sop = _choice(request, "sop", graded.grade.sops)
    result, cause = _choice(request, "result", list(Result)), _choice(request, "cause", list(Cause))
    return [
        m
        for m in graded.marks
        if sop in (None, m.sop) and result in (None, m.result) and cause in (None, m.cause)
    ]


@dataclass(frozen=True)
class Page:
    """Part of a list, with the addresses of its neighbours."""

    total: int
    offset: int
    limit: int
    previous: str | None
    next: str | None
    items: Sequence[Any]

    @property
    def shown(self) -> int:
        return len(self.items)


def page_of(request: Request, items: Sequence[Any], size: int) -> Page:
    offset, limit = _whole(request, "offset", 0, 0, 10**9), _whole(request, "limit", size, 1, _LARGEST_PAGE)

    def address(start: int) -> str:
        return f"{request.scope['path']}?{urlencode({**request.query_params, 'offset': start})}"

    previous = address(max(0, offset - limit)) if offset else None
    following = address(offset + limit) if offset + limit < len(items) else None
    return Page(len(items), offset, limit, previous, following, items[offset : offset + limit])
