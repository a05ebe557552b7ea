"""Starts a job, or brings one up to date with what the command line says."""

from pathlib import Path

from sop_bundles.tools.json_values import clean_text
from sop_clients.author.build_bundle import bundle_files
from sop_clients.author.options import Request
from sop_clients.author.stage_order import STAGES
from sop_clients.author.workspace import Workspace, text_hash
from sop_mcp.errors import SopError

_SOURCE = STAGES["draft"].file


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


def take_in(space: Workspace, request: Request, document: str | None) -> None:
    job = space.job
    for name in ("title", "context", "answered_by", "provenance"):
        if (given := getattr(request, name)) is not None:
            setattr(job, name, clean_text(given).strip())
    job.cases = request.cases or job.cases
    present = space.read(_SOURCE)
    if document is not None and (text_hash(document) != job.source or present is None):
        if present not in (None, document) and text_hash(present) != job.source:
            raise SopError(
                f"{space.folder / _SOURCE} has been edited or drafted, and {request.sop} would replace it. "
                "Leave out --sop to go on with it, or move it away."
            )
        if present != document:
            space.shelve(_SOURCE)
            space.write(_SOURCE, document)
        job.source = text_hash(document)
    if job.source is not None and "draft" in request.redo:
        raise SopError("This SOP was not drafted. To replace its text, give --sop.")
    for name in request.redo:
        space.shelve(STAGES[name].file)
    space.save()
