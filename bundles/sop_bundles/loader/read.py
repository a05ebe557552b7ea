"""Reads a bundle's metadata, tasks and texts. Faults are noted, and reading goes on as far as it can."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sop_bundles.declarations.metadata import Metadata, parse_metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.discovery import SOP_FILES, BundleSource
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.table_file import read_table
from sop_bundles.files.text import first_file, read_json, read_text
from sop_bundles.folder.cases import NO_CASES
from sop_bundles.folder.folder import Folder
from sop_bundles.folder.places import task_files
from sop_bundles.loader.generator import Generator
from sop_bundles.loader.rule_file import read_rule_file
from sop_bundles.loader.task_table import table_cases
from sop_bundles.loader.unread_files import check_unread_files
from sop_bundles.sop_bench import Overlay, overlay_for
from sop_mcp.errors import did_you_mean
from sop_mcp.records import Origin, PlanOptions

SECOND_SOP = "second_sop"
"""The code of a warning with which a bundle still opens, but is not served."""


def read_folder(
    source: BundleSource, options: PlanOptions, tool_timeout: float, problems: Problems
) -> tuple[Folder, Overlay | None]:
    """The folder, and our repairs if it is one of SOP-Bench's."""
    raw = read_metadata(source.path, problems)
    metadata = Metadata() if raw is None else parse_metadata(raw, problems)
    origin = Origin.BUILTIN if source.builtin else Origin.USER
    folder = Folder(source=source, options=options, origin=origin, metadata=metadata)
    made = overlay = None
    if not folder.generated:
        folder = replace(folder, tasks_file=_tasks_file(source.path, problems))
    folder = replace(folder, rules=read_rule_file(folder, problems))
    if raw is not None and not (raw.get("output_columns") or raw.get("tables") or folder.rules):
        problems.add(FILE, 'needs "output_columns": the list of columns that the agent is to decide.')
    if folder.generated:
        generator = Generator(folder, problems, tool_timeout)
        made, folder = generator.documents(), generator.with_cases()
    else:
        folder, overlay = _read_tasks(folder, raw, problems)
    if made is None:
        folder = find_sop(folder, problems)
    if folder.cases is not NO_CASES and _has_documents(folder, made):
        from sop_bundles.documents.texts import read_texts  # kept out of a plain bundle's start

        folder = read_texts(folder, made or {}, problems)
    if folder.cases is not NO_CASES and folder.origin is Origin.USER and raw is not None:
        check_unread_files(folder, problems)
    return folder, overlay


def read_metadata(folder: Path, problems: Problems) -> dict[str, Any] | None:
    path = folder / FILE
    if not path.is_file():
        problems.add(FILE, 'is missing. It needs at least {"output_columns": ["<the column to decide>"]}.')
        return None
    raw = read_json(path, problems)
    if raw is not None and not isinstance(raw, dict):
        problems.add(FILE, 'must be an object, such as {"output_columns": ["decision"]}.')
        return None
    return raw


def _read_tasks(
    folder: Folder, raw: Mapping[str, Any] | None, problems: Problems
) -> tuple[Folder, Overlay | None]:
    if (path := folder.tasks_file) is None:
        return folder, None
    metadata, options = folder.metadata, folder.options
    expected = [column for column, _ in metadata.named_columns()]
    table = read_table(path, expected, metadata.encoding, problems, unlikely=metadata.other_sheets())
    if table is None:
        return folder, None
    if overlay := overlay_for(folder.source.path, table.header, options, problems):
        if raw is not None and not problems:
            metadata = parse_metadata({**raw, **overlay.metadata}, problems)
        folder = replace(folder, origin=Origin.ORIGINAL if options.original else Origin.OVERLAY)
    folder = replace(folder, metadata=metadata, tasks_sheet=table.sheet)
    cases = table_cases(table, folder, problems)
    folder = replace(folder, cases=cases, sample=cases.rows)
    own = len(cases.rows)
    if options.cases and (options.cases < own or (options.cases > own and not folder.rules)):
        message = f"changes nothing, as the tasks are the {own} rows of a table."
        remedy = "Use --max-tasks for fewer, and --trials to repeat them."
        problems.warn("idle_option", f"--cases {options.cases}", message, remedy)
    if options.size:
        message = "changes nothing, as the tasks are the rows of a table."
        problems.warn("idle_option", "--size", message, "Leave it out.")
    return folder, overlay


def _tasks_file(folder: Path, problems: Problems) -> Path | None:
    found = task_files(folder)
    if len(found) == 1:
        return found[0]
    if found:
        names = " and ".join(path.name for path in found)
        problems.add(names, "could each hold the tasks. Rename the one that does to data.xlsx.")
    else:
        problems.add("data.csv", "is missing. Put one task a row in it or in a workbook, or write cases.py.")
    return None


def find_sop(folder: Folder, problems: Problems) -> Folder:
    """Find the SOP's file, and read it if it is plain text."""
    root, named = folder.source.path, folder.metadata.sop_file
    path = root / named if named else first_file(root, *SOP_FILES)
    if path is None:
        remedy = f'Name the procedure sop.txt, .md, .docx, .pdf or .html, or set "sop_file" in {FILE}.'
        problems.add("sop.txt", f"is missing. {remedy}")
        return folder
    if named and not (path.is_file() and path.resolve().is_relative_to(root.resolve())):
        hint = did_you_mean(named, [one.name for one in root.iterdir()])
        problems.add(FILE, f"sop_file is {quote(named)}, which is no file in the bundle's folder.{hint}")
        return folder
    if not named and (other := first_file(root, *SOP_FILES[SOP_FILES.index(path.name.lower()) + 1 :])):
        remedy = f'Keep one, or set "sop_file" in {FILE}.'
        problems.warn(SECOND_SOP, other.name, f"is not read, as the SOP is {path.name}.", remedy)
    if path.suffix.lower() != ".txt":
        return replace(folder, sop_path=path)
    text = read_text(path, problems, encoding=folder.metadata.encoding)
    if text is not None and not text.strip():
        problems.add(path.name, "is empty. Put the procedure's text in it.")
    return replace(folder, sop_path=path, text=text or "")


def _has_documents(folder: Folder, made: Mapping[str, Any] | None) -> bool:
    metadata = folder.metadata
    converted = folder.sop_path is not None and folder.sop_path.suffix.lower() != ".txt"
    declared = metadata.documents or "file" in metadata.column_types.values()
    return bool(declared or converted or made or "![" in folder.text)
