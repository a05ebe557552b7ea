"""Reads the parameters of a request. Bad ones raise SopError, which is a 400."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request

from sop_grader.checks.finding import Cause
from sop_grader.checks.verdict import Mark, Result
from sop_grader.gates.one_run import gated
from sop_grader.grading import Graded
from sop_grader.metrics.models import Metric
from sop_grader.runs.run_list import matching
from sop_grader.service.search import search
from sop_mcp.errors import SopError
from sop_mcp.records import RunSummary
from sop_mcp.store import Store

KINDS: dict[str, Callable[[Mark], object]] = {
    "failures": lambda mark: mark.result in (Result.WRONG, Result.FAILED),
    "harmful": lambda mark: mark.harmed,
}
"""What the filter `result` takes beside the results themselves."""

_LARGEST_PAGE = 1000
_MOST_RUNS = 50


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


def choice(request: Request, name: str, choices: Collection[str]) -> str | None:
    value = request.query_params.get(name)
    if value and value not in choices:
        raise SopError(f"{name} takes one of: {', '.join(choices)}.")
    return value or None


def chosen_limits(request: Request) -> dict[str, Any]:
    """The arguments of `Limits`."""
    counted = request.query_params.get("max_broken")
    return {
        "margin": fraction(request, "margin"),
        "max_broken": _whole(request, "max_broken", 0, 0, 10**9) if counted else None,
        "max_harm": fraction(request, "max_harm"),
        "metric": chosen_metric(request),
        "shared_only": choice(request, "shared_only", ("true", "false")) == "true",
        "reworded": choice(request, "reworded", ("true", "false")) == "true",
    }


def chosen_gate(request: Request) -> Callable[[Graded], Graded]:
    min_tsr, max_harm = fraction(request, "min_tsr"), fraction(request, "max_harm")
    return partial(gated, min_tsr=min_tsr, max_harm=max_harm, metric=chosen_metric(request))


def chosen_metric(request: Request) -> Metric:
    return Metric(choice(request, "metric", list(Metric)) or Metric.TSR)


def chosen_runs(request: Request, store: Store) -> list[RunSummary]:
    return matching(store, *(request.query_params.get(name, "") for name in ("name", "agent", "sop", "q")))


def named_runs(request: Request) -> list[str]:
    """Each `run` parameter, once."""
    names = list(dict.fromkeys(request.query_params.getlist("run")))
    if len(names) > _MOST_RUNS:
        raise SopError(f"At most {_MOST_RUNS} runs can be named here. The commands take more.")
    return names


def chosen_marks(request: Request, graded: Graded, store: Store) -> list[Mark]:
    sop, given = choice(request, "sop", graded.grade.sops), request.query_params
    result, cause = choice(request, "result", [*Result, *KINDS]), choice(request, "cause", list(Cause))
    kind = KINDS.get(result or "", lambda mark: result in (None, mark.result))
    marks = [m for m in graded.marks if sop in (None, m.sop) and kind(m) and cause in (None, m.cause)]
    for state in filter(given.get, ("broken", "tried", "undecided", "applied")):
        marks = [mark for mark in marks if given[state] in getattr(mark, f"{state}_rules")]
    return search(marks, given["q"], graded, store) if given.get("q", "").strip() else marks


@dataclass(frozen=True)
class Page:
    """Part of a list, with the addresses of its neighbours."""

    total: int
    offset: int
    limit: int
    previous: str | None
    next: str | None
    items: Sequence[Any]


def changed_address(request: Request, **changes: object) -> str:
    """The request's address with other values for these parameters; None drops one."""
    kept = [(name, value) for name, value in request.query_params.multi_items() if name not in changes]
    changed = [(name, str(value)) for name, value in changes.items() if value is not None]
    return f"{request.scope['path']}?{urlencode(kept + changed)}"


def page_of(request: Request, items: Sequence[Any], size: int, *, nearest: bool = False) -> Page:
    """With `nearest`, an offset past the end gives the last page."""
    offset, limit = _whole(request, "offset", 0, 0, 10**9), _whole(request, "limit", size, 1, _LARGEST_PAGE)
    if nearest and offset >= len(items):
        offset = max(0, len(items) - 1) // limit * limit
    previous = changed_address(request, offset=max(0, offset - limit)) if offset else None
    following = changed_address(request, offset=offset + limit) if offset + limit < len(items) else None
    return Page(len(items), offset, limit, previous, following, items[offset : offset + limit])
