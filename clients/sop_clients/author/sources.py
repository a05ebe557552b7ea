"""Reads what a team hands over: the SOP, the documents that it refers to, and a workbook."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sop_bundles.documents.library import SOP_NAME
from sop_bundles.files.archive import DocumentError
from sop_bundles.files.problems import Problems
from sop_bundles.files.readers.reading import read_document
from sop_bundles.files.sheets.columns import read_columns
from sop_bundles.files.sheets.workbook import WORKBOOK_SUFFIXES
from sop_bundles.starter.gathering import read_sheets
from sop_clients.author.checks import is_too_short
from sop_clients.author.options import Request
from sop_clients.author.workspace import DOCUMENT, WORKBOOK
from sop_mcp.errors import SopError

_MOST_CHARACTERS = 300_000  # a brief holds them all, and must fit a model's context

Warn = Callable[[str], None]


@dataclass
class Sources:
    """What was given this time."""

    sop: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    """By their names in the job's folder, the other documents and the workbook."""
    pictures: dict[str, bytes] = field(default_factory=dict)


def read_sources(request: Request, warn: Warn) -> Sources:
    """The files that a request names, or SopError. `warn` is told of what could not be read."""
    sources, taken = Sources(), {SOP_NAME}
    if request.sop is not None:
        sources.sop = _read(request.sop, sources, warn)
        if is_too_short(sources.sop):
            raise SopError(f"{request.sop} is too short to be a procedure. Use --title to draft one.")
    for path in request.documents:
        if path.stem.casefold() in taken:
            raise SopError(f"{path} would have the same name as the SOP or another document. Rename it.")
        taken.add(path.stem.casefold())
        sources.files[DOCUMENT.format(path.stem)] = _read(path, sources, warn)
    check_length([sources.sop or "", *sources.files.values()])
    if request.workbook is not None:
        sources.files[WORKBOOK] = _read_workbook(request.workbook, warn)
    return sources


def check_length(texts: Iterable[str]) -> None:
    if sum(map(len, texts)) > _MOST_CHARACTERS:
        raise SopError(
            f"The documents have over {_MOST_CHARACTERS:,} characters. Give one procedure at a time."
        )


def _read(path: Path, sources: Sources, warn: Warn) -> str:
    if not path.is_file():
        raise SopError(f"{path} is not a file. Give --sop the document that holds the procedure.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise SopError(f"{path} is a workbook. Give it as --workbook.")
    try:
        document = read_document(path, path.parent)
    except DocumentError as error:
        raise SopError(f"{path} {error}") from error
    for warning in document.warnings:
        warn(str(warning))
    if not (text := document.text.strip("\ufeff \t\n")):
        raise SopError(f"{path} has no text. Give --sop a written procedure, or use --title to draft one.")
    sources.pictures |= document.pictures
    return text + "\n"


def _read_workbook(path: Path, warn: Warn) -> str:
    """As JSON, a `Sheet` for each name."""
    if not path.is_file() or path.suffix.lower() not in WORKBOOK_SUFFIXES:
        raise SopError(f"{path} is no .xlsx file. Give --workbook an Excel workbook.")
    sheets: dict[str, Any] = {}
    faults = []
    for table, found in read_sheets(path):
        problems = Problems(path.parent)
        columns = read_columns(table, {}, None, problems) if table and not found else {}
        if table is None or found or problems:
            faults.append(" ".join([*found, *problems.messages]))
            continue
        for column in (column for column in columns.values() if column.doubt):
            warn(": ".join(column.fault))  # a model would have to guess at it
        rows = zip(*(column.values for column in columns.values()), strict=True)
        sheets[table.sheet or path.stem] = {
            "columns": {header: column.type for header, column in columns.items()},
            "rows": dict(zip(table.lines, rows, strict=True)),
        }
    if not sheets:
        raise SopError("\n".join(faults))
    for fault in faults:
        warn(f"A sheet is left out. {fault}")
    text = json.dumps(sheets, ensure_ascii=False) + "\n"
    if len(text) > _MOST_CHARACTERS:
        raise SopError(
            f"{path} holds over {_MOST_CHARACTERS:,} characters. Give a copy with fewer cases and their "
            "records, or write metadata.json yourself, which needs no model."
        )
    return text
