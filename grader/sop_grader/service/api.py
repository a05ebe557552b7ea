"""The JSON API. Its bodies are those of the commands' `--format json`."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import IO

import anyio
import anyio.to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sop_grader.comparisons.comparing import Limits, compare
from sop_grader.exports.reader import TraceFile
from sop_grader.grading import Graded, assess_export
from sop_grader.key.resolve import KeyResolver
from sop_grader.metrics.models import RunGrade
from sop_grader.service.grade_cache import GradeCache
from sop_grader.service.params import (
    chosen_gate,
    chosen_limits,
    chosen_marks,
    chosen_runs,
    named_runs,
    page_of,
    required,
)
from sop_grader.service.responses import json_reply
from sop_mcp.store import Store

_PAGE = 100
_UPLOAD_SECONDS = 300


@dataclass(frozen=True)
class Api:
    store: Store
    cache: GradeCache
    upload_resolver: KeyResolver
    max_upload: int
    _uploading: anyio.Lock = field(default_factory=anyio.Lock)

    def routes(self) -> list[Route]:
        return [
            Route("/api/runs", self.runs),
            Route("/api/runs/{run:path}", self.run),
            Route("/api/episodes", self.episodes),
            Route("/api/episodes/{id:path}", self.episode),
            Route("/api/compare", self.compare),
            Route("/api/review", self.review),
            Route("/api/grade", self.grade, methods=["POST"]),
        ]

    def runs(self, request: Request) -> Response:
        page = page_of(request, chosen_runs(request, self.store), _PAGE)
        return json_reply(replace(page, items=self.cache.listed(page.items)))

    def run(self, request: Request) -> Response:
        return json_reply(chosen_gate(request)(self.cache.graded(request.path_params["run"])).grade)

    def episodes(self, request: Request) -> Response:
        marks = chosen_marks(request, self.cache.graded(required(request, "run")), self.store)
        return json_reply(page_of(request, marks, _PAGE))

    def episode(self, request: Request) -> Response:
        return json_reply(self.cache.episode(request.path_params["id"]))

    def compare(self, request: Request) -> Response:
        base, new = (self.cache.graded(required(request, side)) for side in ("base", "new"))
        return json_reply(compare(base, new, Limits(**chosen_limits(request))))

    def review(self, request: Request) -> Response:
        names = named_runs(request) or [required(request, "run")]
        return json_reply(self.cache.review(names))

    async def grade(self, request: Request) -> Response:
        """Grade the export in the body. Nothing of it is kept, and one is handled at a time."""
        gate, run = chosen_gate(request), request.query_params.get("run")
        async with self._uploading:
            with tempfile.TemporaryFile() as upload:
                await self._receive(request, upload)
                grade = await anyio.to_thread.run_sync(self._grade, upload, run, gate)
        return json_reply(grade)

    async def _receive(self, request: Request, upload: IO[bytes]) -> None:
        with anyio.move_on_after(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                if upload.tell() + len(chunk) > self.max_upload:
                    limit = f"The upload is over {self.max_upload:,} bytes."
                    raise HTTPException(413, f"{limit} Raise --max-upload, or use `sop-mcp grade --traces`.")
                upload.write(chunk)
            return
        raise HTTPException(
            408, f"The upload took over {_UPLOAD_SECONDS} seconds. Use `sop-mcp grade --traces`."
        )

    def _grade(self, upload: IO[bytes], run: str | None, gate: Callable[[Graded], Graded]) -> RunGrade:
        return gate(assess_export(TraceFile(upload, "the upload"), run, self.upload_resolver)).grade
