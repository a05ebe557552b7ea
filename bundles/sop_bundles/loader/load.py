"""Loads one bundle's folder: reads its parts, then builds. One BundleError reports every fault."""

from pathlib import Path

from sop_bundles.bundle import Bundle
from sop_bundles.discovery import BundleSource, source_at
from sop_bundles.documents.toolbox import LONG_SOP, with_pictures
from sop_bundles.files.problems import Problems
from sop_bundles.key.process_rules import check_tool_names
from sop_bundles.loader import read, toolspecs
from sop_bundles.loader.build import build_bundle
from sop_bundles.loader.parts import Parts
from sop_bundles.loader.tasks import NO_CASES
from sop_bundles.sop_bench import apply_overlay
from sop_mcp.errors import BundleError, unusable_path
from sop_mcp.records import PlanOptions

DEFAULT_OPTIONS = PlanOptions()


def load_bundle(
    source: BundleSource | Path, options: PlanOptions = DEFAULT_OPTIONS, *, tool_timeout: float = 30.0
) -> Bundle:
    """Read and check a bundle. A user's `tools.py` is not run until a tool is called."""
    source = source if isinstance(source, BundleSource) else source_at(Path(source))
    problems = Problems(source.path)
    try:
        if not source.path.is_dir():
            raise BundleError(f"{source.path} is not a folder. Give the folder that holds the SOP.")
        parts = read.read_folder(source, options, tool_timeout, problems)
        for step in (apply_overlay, read.read_cases, read.read_sop, _add_tools):
            parts = step(parts, problems)
        bundle = build_bundle(parts, problems)
    except OSError as error:  # even asking whether a file is there can fail
        raise BundleError(unusable_path(error)) from error
    if parts.pictures or parts.metadata.tables or (bundle.toolbox.blocking and not source.builtin):
        bundle = with_pictures(bundle, parts.pictures)
    if options.distractors is None and not (options.faults or options.noise or options.write_timeouts):
        return bundle
    from sop_bundles.ablations import apply_ablations  # kept out of a plain server's start

    return apply_ablations(bundle)


def _add_tools(parts: Parts, problems: Problems) -> Parts:
    before = len(problems)
    parts = read.read_tools(parts, problems)
    if parts.cases is not NO_CASES:
        parts = _add_extras(parts, problems)
    if len(problems) == before and (not before or parts.metadata.lookups):
        check_tool_names(parts.metadata, parts.tools, problems)  # with tools unread, all would be unknown
    return parts.with_warnings(*toolspecs.check_tools(parts.tools, problems))


def _add_extras(parts: Parts, problems: Problems) -> Parts:
    """Documents, pictures, people and tables. Their code is imported only for a bundle that has them."""
    if _has_documents(parts):
        from sop_bundles.documents.parts import add_documents

        parts = add_documents(parts, problems)
    if parts.metadata.tables or parts.metadata.table_tools:
        from sop_bundles.tables.parts import add_tables

        parts = add_tables(parts, problems)
    return parts


def _has_documents(parts: Parts) -> bool:
    metadata = parts.metadata
    converted = parts.sop_path is not None and parts.sop_path.suffix.lower() not in read.PLAIN_TEXT
    declared = metadata.documents or metadata.people or "file" in metadata.column_types.values()
    return bool(declared or converted or parts.made or "![" in parts.text or len(parts.text) > LONG_SOP)
