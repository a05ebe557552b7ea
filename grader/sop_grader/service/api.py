"""The JSON API. Its bodies are those of the commands' `--format json`."""

import tempfile
from dataclasses import dataclass, field
from typing import IO

import anyio
import anyio.to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sop_grader.answer_key.resolve import KeyResolver
from sop_grader.exports.reader import TraceFile
from sop_grader.gates import gate_run
from sop_grader.grading import assess_export
from sop_grader.models import RunGrade
from sop_grader.reports.terminal_episodes import run_record
from sop_grader.service.grade_cache import GradeCache
from sop_grader.service.params import chosen_comparison, chosen_marks, fraction, page_of, required
from sop_grader.service.responses import json_reply
from sop_mcp.store import Store

_PAGE = 100
_UPLOAD_SECONDS = 300


def _gated(grade: RunGrade, min_tsr: float | None) -> Response:
    return json_reply(
        grade if min_tsr is None else grade.model_copy(update={"gate": gate_run(grade, min_tsr)})
    )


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
            Route("/api/grade", self.grade, methods=["POST"]),
        ]

    def runs(self, request: Request) -> Response:
        return json_reply(page_of(request, [run_record(run) for run in self.store.runs()], _PAGE))

    def run(self, request: Request) -> Response:
        return _gated(self.cache.graded(request.path_params["run"]).grade, fraction(request, "min_tsr"))

    def episodes(self, request: Request) -> Response:
        marks = chosen_marks(request, self.cache.graded(required(request, "run")))
        return json_reply(page_of(request, marks, _PAGE))

    def episode(self, request: Request) -> Response:
        return json_reply(self.cache.episode(request.path_params["id"]))

    def compare(self, request: Request) -> Response:
        return json_reply(chosen_comparison(request, self.cache))

    async def grade(self, request: Request) -> Response:
        """Grade the export in the body. Nothing of it is kept, and one is handled at a time."""
        min_tsr = fraction(request, "min_tsr")
        async with self._uploading:
            with tempfile.TemporaryFile() as upload:
                await self._receive(request, upload)
                grade = await anyio.to_thread.run_sync(self._grade, upload, request.query_params.get("run"))
        return _gated(grade, min_tsr)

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

    def _grade(self, upload: IO[bytes], run: str | None) -> RunGrade:
        return assess_export(TraceFile(upload, "the upload"), run, self.upload_resolver).grade
