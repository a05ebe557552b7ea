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
from sop_grader.comparisons.comparing import Comparison, Limits, compare
from sop_grader.gates.one_run import gated
from sop_grader.grading import Graded
from sop_grader.metrics.formatting import value_text
from sop_grader.metrics.models import Metric
from sop_grader.runs.run_list import matching
from sop_grader.service.grade_cache import GradeCache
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


def chosen_comparison(request: Request, cache: GradeCache) -> Comparison:
    base, new = (cache.graded(required(request, side)) for side in ("base", "new"))
    counted = request.query_params.get("max_broken")
    limits = Limits(
        margin=fraction(request, "margin"),
        max_broken=_whole(request, "max_broken", 0, 0, 10**9) if counted else None,
        max_harm=fraction(request, "max_harm"),
        metric=chosen_metric(request),
        shared_only=choice(request, "shared_only", ("true", "false")) == "true",
        reworded=choice(request, "reworded", ("true", "false")) == "true",
    )
    return compare(base, new, limits)


def chosen_gate(request: Request) -> Callable[[Graded], Graded]:
    min_tsr, max_harm = fraction(request, "min_tsr"), fraction(request, "max_harm")
    return partial(gated, min_tsr=min_tsr, max_harm=max_harm, metric=chosen_metric(request))


def chosen_metric(request: Request) -> Metric:
    return Metric(choice(request, "metric", list(Metric)) or Metric.TSR)


def chosen_runs(request: Request, store: Store) -> list[RunSummary]:
    given = request.query_params
    filters = {name: given.get(name, "") for name in ("name", "agent", "sop")}
    return matching(store.runs(), words=given.get("q", ""), **filters)


def named_runs(request: Request) -> list[str]:
    """Each `run` parameter, once."""
    names = list(dict.fromkeys(request.query_params.getlist("run")))
    if len(names) > _MOST_RUNS:
        raise SopError(f"At most {_MOST_RUNS} runs can be named here. The commands take more.")
    return names


def _found(graded: Graded, query: str) -> set[str]:
    """The episodes of the task with this id, or else those that have all its words in an id, input or tag."""
    if exact := {mark.id for mark in graded.marks if mark.task_id.casefold() == query}:
        return exact
    found = set()
    for episode in graded.recording.episodes() if graded.recording else ():
        tags = graded.graders[episode.sop].key.tasks[episode.task_id].tags
        values = [episode.sop, episode.task_id, *episode.input.values(), *tags.values()]
        text = "\n".join(map(value_text, values)).casefold()
        if episode.id.startswith(query) or all(word in text for word in query.split()):
            found.add(episode.id)
    return found


def chosen_marks(request: Request, graded: Graded) -> list[Mark]:
    sop = choice(request, "sop", graded.grade.sops)
    result, cause = choice(request, "result", [*Result, *KINDS]), choice(request, "cause", list(Cause))
    query = request.query_params.get("q", "").strip().casefold()
    found = _found(graded, query) if query else None
    kind = KINDS.get(result or "", lambda mark: result in (None, mark.result))
    return [
        m
        for m in graded.marks
        if sop in (None, m.sop) and kind(m) and cause in (None, m.cause) and (found is None or m.id in found)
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


def changed_address(request: Request, **changes: object) -> str:
    """The request's address with other values for these parameters; None drops one."""
    kept = [(name, value) for name, value in request.query_params.multi_items() if name not in changes]
    changed = [(name, str(value)) for name, value in changes.items() if value is not None]
    return f"{request.scope['path']}?{urlencode(kept + changed)}"


def page_of(request: Request, items: Sequence[Any], size: int) -> Page:
    offset, limit = _whole(request, "offset", 0, 0, 10**9), _whole(request, "limit", size, 1, _LARGEST_PAGE)

    def address(start: int) -> str:
        return changed_address(request, offset=start)

    previous = address(max(0, offset - limit)) if offset else None
    following = address(offset + limit) if offset + limit < len(items) else None
    return Page(len(items), offset, limit, previous, following, items[offset : offset + limit])
