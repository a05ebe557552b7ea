"""Starts a job, or brings one up to date with what the command line says."""

from pathlib import Path

from sop_clients.author.build_bundle import bundle_files
from sop_clients.author.options import Request
from sop_clients.author.sources import Sources, Warn
from sop_clients.author.stage_order import STAGES
from sop_clients.author.workspace import WORKBOOK, Workspace, document_file, text_hash, write_file
from sop_mcp.errors import SopError
from sop_mcp.values import clean_text

_SOURCE = STAGES["draft"].file
_READER = 3


def check_start(folder: Path, request: Request) -> None:
    """Refuse a new job that could not finish, before anything is written."""
    if Workspace.exists(folder):
        return
    if request.sop is None and not (request.title or "").strip():
        raise SopError(
            f"There is no job in {folder} yet. Start one with --sop FILE, or with --title to have the SOP "
            "drafted, and a line of --context."
        )
    if request.sop is None and not (request.context or "").strip():
        raise SopError("A draft needs --context: a line on who uses the procedure, and for what.")
    if taken := bundle_files(folder):
        raise SopError(f"{taken[0]} is in the way of the bundle's own files. Move it, or name a new folder.")


def take_in(space: Workspace, request: Request, sources: Sources, warn: Warn) -> None:
    job = space.job
    for name in ("title", "context", "answered_by", "provenance"):
        if (given := getattr(request, name)) is not None:
            setattr(job, name, clean_text(given).strip())
    job.cases = request.cases or job.cases
    if job.source is not None and "draft" in request.redo and sources.sop is None:
        raise SopError("This SOP was not drafted. To replace its text, give --sop.")
    for name, data in sources.pictures.items():
        write_file(space.folder / name, data)
    if sources.sop is not None:
        _take_sop(space, request, sources.sop, sources.converted, warn)
    files = {document_file(name): text for name, text in (sources.documents or {}).items()}
    for name, text in (files | ({WORKBOOK: sources.workbook} if sources.workbook else {})).items():
        _replace(space, name, text)
    job.documents = list(sources.documents) if sources.documents else job.documents
    for name in request.redo:
        if name != "draft" or sources.sop is None:
            space.shelve(STAGES[name].file)
    space.save()


def _take_sop(space: Workspace, request: Request, text: str, converted: bool, warn: Warn) -> None:
    job, present, anew = space.job, space.read(_SOURCE), "draft" in request.redo
    if present is not None and not anew and text_hash(text) != job.source:
        if converted and job.source is not None and job.reader != _READER:
            warn(
                f"This job goes on with {space.folder / _SOURCE}, as an earlier version read {request.sop}. "
                "Today's reading differs. To take it, add --redo draft, which makes the stages stale."
            )
            return
        if present != text and text_hash(present) != job.source:
            raise SopError(
                f"{space.folder / _SOURCE} has been edited or drafted, and {request.sop} would replace it. "
                "Leave out --sop to go on with it, or move it away."
            )
    if present is None or anew or text_hash(text) != job.source:
        _replace(space, _SOURCE, text)
    job.source, job.reader = text_hash(text), _READER


def _replace(space: Workspace, name: str, text: str) -> None:
    if space.read(name) != text:
        space.shelve(name)
        space.write(name, text)
