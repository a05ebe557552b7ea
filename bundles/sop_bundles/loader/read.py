"""Reads a bundle's files into parts. Faults are noted, and reading goes on as far as it can."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, Metadata, parse_metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.discovery import SOP_FILES, BundleSource
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.column_types import table_cases
from sop_bundles.files.sheets.table_file import TABLE_FILES, read_table
from sop_bundles.files.text import first_file, read_json, read_text
from sop_bundles.key.decision_fields import needs_inference
from sop_bundles.loader import toolspecs
from sop_bundles.loader.generator import Generator
from sop_bundles.loader.parts import Parts
from sop_bundles.tools.toolbox import lookup_spec
from sop_bundles.tools.user_code import FileReference
from sop_mcp.errors import did_you_mean
from sop_mcp.records import Origin, PlanOptions

PLAIN_TEXT = (".txt", ".md")


def read_folder(source: BundleSource, options: PlanOptions, tool_timeout: float, problems: Problems) -> Parts:
    """The metadata, the reference program and the text of the task table: all that tells an overlay."""
    raw = _read_metadata(source.path, problems)
    reference = source.path / "reference.py"
    parts = Parts(
        source=source,
        options=options,
        tool_timeout=tool_timeout,
        origin=Origin.BUILTIN if source.builtin else Origin.USER,
        metadata=Metadata() if raw is None else parse_metadata(raw, problems),
        raw_metadata=raw,
        audited=source.builtin,
        reference=FileReference(reference, builtin=source.builtin) if reference.is_file() else None,
    )
    return parts if parts.generated else _read_task_table(parts, problems)


def _read_metadata(folder: Path, problems: Problems) -> dict[str, Any] | None:
    path = folder / FILE
    if not path.is_file():
        problems.add(FILE, 'is missing. It needs at least {"output_columns": ["<the column to decide>"]}.')
        return None
    raw = read_json(path, problems)
    if raw is not None and not isinstance(raw, dict):
        problems.add(FILE, 'must be an object, such as {"output_columns": ["decision"]}.')
        return None
    return raw


def _read_task_table(parts: Parts, problems: Problems) -> Parts:
    path = first_file(parts.source.path, *TABLE_FILES) or _only_workbook(parts.source.path, problems)
    if path is None:
        return parts
    if path.suffix == ".csv" and path.with_suffix(".xlsx").is_file():
        parts = parts.with_warnings(
            f"The tasks come from {path.name}. To use {path.stem}.xlsx, remove {path.name}."
        )
    metadata = parts.metadata
    expected = [column for column, _ in metadata.named_columns()]
    table = read_table(path, expected, metadata.encoding, problems, unlikely=metadata.other_sheets())
    return replace(parts, table=table, tasks_file=path, tasks_sheet=table.sheet if table else None)


def _only_workbook(folder: Path, problems: Problems) -> Path | None:
    found = [
        path
        for path in sorted(folder.glob("[!.~]*.[xX][lL][sS][xX]"))  # Excel's lock files begin with ~$
        if path.stem.lower() != EXPECTED_ACTIONS
    ]
    if len(found) == 1:
        return found[0]
    if found:
        names = " and ".join(path.name for path in found)
        problems.add(names, "could each hold the tasks. Rename the one that does to data.xlsx.")
    else:
        problems.add("data.csv", "is missing. Put one task a row in it or in a workbook, or write cases.py.")
    return None


def read_cases(parts: Parts, problems: Problems) -> Parts:
    if parts.generated:
        return _generate(parts, problems)
    if parts.table is None:
        return parts
    cases = table_cases(parts.table, parts.metadata, problems)
    parts = parts.with_warnings(*_idle_options(parts, len(cases.rows)))
    return replace(parts, table=None, cases=cases, sample=cases.rows)


def _generate(parts: Parts, problems: Problems) -> Parts:
    source, metadata, options = parts.source, parts.metadata, parts.options
    generator = Generator(source, metadata, problems, parts.tool_timeout, parts.pictures.take)
    parts = replace(parts, made=generator.documents(options.seed, problems), limits=generator.limits(options))
    cases = generator.cases(options, problems)
    if cases is None:
        return parts
    named = {column for column, _ in metadata.named_columns()}
    if needs_inference(metadata) or named - set(cases.columns):
        # Always the same sample: the labels of a small run, listed, would be its answers.
        sample = cases if options == PlanOptions() else generator.cases(PlanOptions(), problems)
        if sample is not None:
            parts = replace(parts, sample=sample.rows if needs_inference(metadata) else ())
            columns = dict.fromkeys([*sample.columns, *cases.columns])  # a few cases may lack some
            cases = replace(cases, columns=list(columns))
    if table := first_file(source.path, *TABLE_FILES):
        parts = parts.with_warnings(f"The tasks come from cases.py; {table.name} is not read as tasks.")
    if options.size and generator.size(options) is None:
        parts = parts.with_warnings("--size changes nothing: its make_case takes no size.")
    return replace(parts, cases=cases, options=options.model_copy(update={"size": generator.size(options)}))


def _idle_options(parts: Parts, rows: int) -> Iterator[str]:
    """Warnings on options that only a generator can follow."""
    if parts.options.cases not in (None, rows):
        yield (
            f"--cases {parts.options.cases} changes nothing: the tasks are the {rows} rows of a table. "
            "Use --max-tasks for fewer, and --trials to repeat them."
        )
    if parts.options.size:
        yield "--size changes nothing: the tasks are the rows of a table."


def read_sop(parts: Parts, problems: Problems) -> Parts:
    """Find the SOP's file, and read it if it is plain text."""
    if parts.made is not None:
        return parts
    folder, named = parts.source.path, parts.metadata.sop_file
    path = folder / named if named else first_file(folder, *SOP_FILES)
    if path is None:
        remedy = f'Name the procedure sop.txt, .md, .docx, .pdf or .html, or set "sop_file" in {FILE}.'
        problems.add("sop.txt", f"is missing. {remedy}")
        return parts
    if named and not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        hint = did_you_mean(named, [one.name for one in folder.iterdir()])
        problems.add(FILE, f"sop_file is {quote(named)}, which is no file in the bundle's folder.{hint}")
        return parts
    if path.suffix.lower() not in PLAIN_TEXT:
        return replace(parts, sop_path=path)
    text = read_text(path, problems, encoding=parts.metadata.encoding)
    if text is not None and not text.strip():
        problems.add(path.name, "is empty. Put the procedure's text in it.")
    return replace(parts, sop_path=path, text=text or "")


def read_tools(parts: Parts, problems: Problems) -> Parts:
    """The tools of `toolspecs.json`, and the look-ups."""
    path, before = parts.source.path / toolspecs.FILE, len(problems)
    if path.is_file():
        tools = toolspecs.read_toolspecs(path, problems, validate=not parts.audited)
        parts = replace(parts, tools=parts.repair_tools(tools) if len(problems) == before else tools)
    elif parts.missing_tools_remedy or path.with_name("tools.py").is_file():
        problems.add(path.name, "is missing. It describes the tools to the agent.")
    lookups = parts.metadata.lookups.items()
    return parts.with_tools(
        lookup_spec(name, lookup, parts.cases.rows).model_copy(update={"writes": False})
        for name, lookup in lookups
    )
