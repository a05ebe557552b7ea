"""The web pages."""

import time
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from sop_grader.episode.verdict import Result
from sop_grader.models import RunGrade
from sop_grader.reports.formatting import CAUSES
from sop_grader.reports.html import comparison_page, render, run_page
from sop_grader.reports.terminal_episodes import is_partial
from sop_grader.service.grade_cache import GradeCache
from sop_grader.service.params import chosen_comparison, chosen_marks, page_of, required
from sop_mcp.errors import SopError
from sop_mcp.records import RunSummary
from sop_mcp.store import Store

_RUNS_ACROSS = 7
_EPISODES_DOWN = 50
_ABANDONED_SECONDS = 900


@dataclass(frozen=True)
class Site:
    store: Store
    cache: GradeCache
    outcomes: GradeCache
    """Runs no reference program, so that the first page is quick."""

    def routes(self) -> list[Route]:
        return [
            Route("/", self.runs),
            Route("/runs/{run:path}", self.run),
            Route("/episodes", self.episodes),
            Route("/episodes/{id:path}", self.episode),
            Route("/compare", self.compare),
            Route("/compare/task", self.pair),
        ]

    def _column(self, run: RunSummary) -> tuple[RunSummary, RunGrade | None, str | None]:
        try:
            return run, self.outcomes.graded(run.name, run).grade, None
        except SopError as error:
            return run, None, str(error)

    def runs(self, request: Request) -> Response:
        # By age, not by last activity, or runs that go on together would keep changing places.
        runs = sorted(self.store.runs(), key=lambda run: run.created_at, reverse=True)
        page = page_of(request, runs, _RUNS_ACROSS)
        columns = [self._column(run) for run in page.items]
        live = any(is_partial(run) and time.time() - run.active_at < _ABANDONED_SECONDS for run in page.items)
        graded = [grade.sops for _, grade, _ in columns if grade]
        html = render(
            "runs.html",
            live=live,
            page=page,
            columns=columns,
            sops=sorted({sop for run in page.items for sop in run.sops}),
            copying={name for sops in graded for name, sop in sops.items() if sop.copies_answers},
            names=[(run.name, f"{run.name} ({run.label})" if run.label else run.name) for run in runs],
        )
        return HTMLResponse(html)

    def run(self, request: Request) -> Response:
        return HTMLResponse(run_page(self.cache.graded(request.path_params["run"])))

    def episodes(self, request: Request) -> Response:
        graded = self.cache.graded(required(request, "run"))
        page = page_of(request, chosen_marks(request, graded), _EPISODES_DOWN)
        filters = [
            ("sop", "SOP", [(sop, sop) for sop in graded.grade.sops]),
            ("result", "Result", [(result, result) for result in Result]),
            ("cause", "Cause", list(CAUSES.items())),
        ]
        context = {"page": page, "marks": page.items, "filters": filters, "chosen": request.query_params}
        return HTMLResponse(render("episodes.html", None, grade=graded.grade, **context))

    def episode(self, request: Request) -> Response:
        return HTMLResponse(render("episode.html", report=self.cache.episode(request.path_params["id"])))

    def compare(self, request: Request) -> Response:
        return HTMLResponse(comparison_page(chosen_comparison(request, self.outcomes)))

    def pair(self, request: Request) -> Response:
        base, new = (self.cache.episode(required(request, side)) for side in ("base", "new"))
        return HTMLResponse(render("pair.html", base=base, new=new))
