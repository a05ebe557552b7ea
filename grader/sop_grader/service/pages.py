"""The web pages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from sop_grader.comparisons.comparing import Limits, compare
from sop_grader.comparisons.many_runs import ManyRuns
from sop_grader.metrics.formatting import CAUSES, agent_and_run, natural_order
from sop_grader.reports.html import RESULTS, comparison_page, render, run_page
from sop_grader.reports.links import PICTURE_TYPES, Links
from sop_grader.runs.run_list import ListedRun
from sop_grader.service.grade_cache import GradeCache
from sop_grader.service.params import (
    changed_address,
    choice,
    chosen_limits,
    chosen_marks,
    chosen_runs,
    fraction,
    named_runs,
    page_of,
    required,
)
from sop_mcp.errors import NotFoundError, SopError, StoreError
from sop_mcp.records import RunSummary, Status
from sop_mcp.store import Store

_ROWS = 50
_NEWEST_RUNS = 7
_BUSY_SECONDS, _QUIET_SECONDS = 3, 8
_LOG_RESULTS = [
    ("failures", "broke a rule"),
    ("harmful", "did harm"),
    ("undecided", "undecided"),
    ("right", "broke no rule"),
]
_GATE = tuple(limit.name for limit in fields(Limits))
_ORDERS: dict[str, Callable[[RunSummary], Any]] = {
    "run": lambda run: natural_order(run.name),
    "agent": lambda run: natural_order(run.label),
    "sops": lambda run: (len(run.sops), run.sops),
    "episodes": lambda run: run.submitted + run.failed,
    "started": lambda run: run.created_at,
}
_SCORE_ORDERS: dict[str, Callable[[ListedRun], float | None]] = {
    "tsr": lambda run: None if run.unsettled else run.tsr,
    "kept": lambda run: run.rules_kept,
    "harm": lambda run: run.harm_rate,
}


@dataclass(frozen=True)
class Pages:
    store: Store
    cache: GradeCache

    def routes(self) -> list[Route]:
        return [
            Route("/", self.runs),
            Route("/runs/{run:path}", self.run),
            Route("/table", self.table),
            Route("/review", self.review),
            Route("/episodes", self.episodes),
            Route("/episodes/{id:path}", self.episode),
            Route("/compare", self.compare),
            Route("/compare/task", self.pair),
            Route("/pictures/{digest}", self.picture),
        ]

    def _links(self, request: Request) -> Links:
        gate = {name: value for name in _GATE if (value := request.query_params.get(name))}
        return Links([self.store.picture], gate=gate)

    def _live(self, *runs: str) -> dict[str, Any]:
        going_on = any(map(self.store.is_going_on, runs))
        seconds = _BUSY_SECONDS if going_on else _QUIET_SECONDS
        return {"going_on": going_on, "stopped": not going_on, "seconds": seconds}

    def _newest_first(self) -> list[RunSummary]:
        """By age, not by last activity, or runs that go on together would keep changing places."""
        return sorted(self.store.runs(), key=_ORDERS["started"], reverse=True)

    def _names(self) -> list[tuple[str, str]]:
        return [(run.name, agent_and_run(run.label, run.name)) for run in self._newest_first()]

    def _sorted(self, runs: Sequence[RunSummary], column: str, falling: bool) -> list[RunSummary]:
        runs = sorted(runs, key=_ORDERS["started"], reverse=True)
        if column in _ORDERS:
            return sorted(runs, key=_ORDERS[column], reverse=falling)
        scores = {run.name: _SCORE_ORDERS[column](run) for run in self.cache.listed(runs)}
        sign = -1 if falling else 1
        return sorted(runs, key=lambda run: (scores[run.name] is None, sign * (scores[run.name] or 0)))

    def runs(self, request: Request) -> Response:
        columns = [*_ORDERS, *_SCORE_ORDERS]
        order = choice(request, "sort", [*columns, *(f"-{column}" for column in columns)]) or "-started"
        runs = self._sorted(chosen_runs(request, self.store), order.lstrip("-"), order.startswith("-"))
        page = page_of(request, runs, _ROWS, nearest=True)
        page = replace(page, items=self.cache.listed(page.items))
        html = render(
            "runs.html",
            page=page,
            order=order,
            address=partial(changed_address, request, offset=None),
            chosen=request.query_params,
            names=self._names(),
            **self._live(*(run.name for run in page.items if run.going_on)),
        )
        return HTMLResponse(html)

    def run(self, request: Request) -> Response:
        run = request.path_params["run"]
        opened = request.query_params.get("document")
        return HTMLResponse(run_page(self.cache.graded(run), opened=opened, **self._live(run)))

    def table(self, request: Request) -> Response:
        """Of the runs that are named, or else of those of the newest that can be graded."""
        names, margin = named_runs(request), fraction(request, "margin")
        graded, problems = [], []
        for name in names or [run.name for run in self._newest_first()[:_NEWEST_RUNS]]:
            try:
                graded.append(self.cache.graded(name))
            except SopError as error:
                if names:
                    raise
                problems.append(str(error))
        logs = [one.grade.run for one in graded if one.grade.log]
        problems += [f"{run} is of logs, which have no TSR to rank." for run in logs]
        graded = [one for one in graded if not one.grade.log]
        many = ManyRuns(graded, margin)
        live = self._live(*(one.grade.run for one in graded))
        return HTMLResponse(render("table.html", many=many, named=names, problems=problems, **live))

    def review(self, request: Request) -> Response:
        if not (names := named_runs(request)):
            raise SopError("Tick the runs to review in the list of runs: three, or one with three trials.")
        found = self.cache.review(names)
        page = page_of(request, found.tasks, _ROWS, nearest=True)
        context = {"review": found, "tasks": page.items, "page": page, "relabelled": bool(self.cache.roots)}
        return HTMLResponse(render("review.html", **context))

    def episodes(self, request: Request) -> Response:
        graded = self.cache.graded(required(request, "run"))
        marks = chosen_marks(request, graded, self.store)
        marks.sort(key=lambda mark: (mark.sop, natural_order(mark.task_id), mark.trial))
        page = page_of(request, marks, _ROWS, nearest=True)
        results = [("failures", "all failures"), ("harmful", "did harm"), *RESULTS.items()]
        results = _LOG_RESULTS if graded.grade.log else results
        filters = [
            ("sop", "SOP", [(sop, sop) for sop in graded.grade.sops]),
            ("result", "Result", results),
            ("cause", "Cause", list(CAUSES.items())),
        ]
        context = {"page": page, "marks": page.items, "filters": filters, "chosen": request.query_params}
        by_runner = any(one.setup.agent for one in graded.outcomes.values())
        live = self._live(graded.grade.run) | {"by_runner": by_runner}
        return HTMLResponse(render("episodes.html", grade=graded.grade, **context, **live))

    def episode(self, request: Request) -> Response:
        report = self.cache.episode(request.path_params["id"])
        live = self._live(report.run) if report.status is Status.OPEN else {}
        return HTMLResponse(render("episode.html", links=self._links(request), report=report, **live))

    def compare(self, request: Request) -> Response:
        base, new = (self.cache.graded(required(request, side)) for side in ("base", "new"))
        links, names, runs = self._links(request), self._names(), (base.grade.run, new.grade.run)
        limits = chosen_limits(request)
        try:
            comparison = compare(base, new, Limits(**limits))
        except StoreError:
            raise
        except SopError as error:
            return HTMLResponse(
                render("uncompared.html", links=links, why=str(error), names=names, runs=runs), 400
            )
        return HTMLResponse(comparison_page(comparison, new, links, names=names, **self._live(*runs)))

    def pair(self, request: Request) -> Response:
        base, new = (self.cache.episode(required(request, side)) for side in ("base", "new"))
        return HTMLResponse(render("pair.html", links=self._links(request), base=base, new=new))

    def picture(self, request: Request) -> Response:
        found = self.store.picture(request.path_params["digest"])
        if found is None or found[0] not in PICTURE_TYPES:
            raise NotFoundError("The store does not hold this picture.")
        return Response(found[1], media_type=found[0])
