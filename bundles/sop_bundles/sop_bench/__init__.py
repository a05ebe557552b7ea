"""Our repairs to SOP-Bench's folders, one module for each. docs/reference/sop-bench.md describes them."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sop_bundles.declarations.metadata import parse_metadata
from sop_bundles.files.problems import Problems
from sop_bundles.loader.parts import Parts
from sop_bundles.sop_bench.known_folders import AUDITED_FILES, FOLDERS
from sop_bundles.sop_bench.overlay import Overlay
from sop_mcp.records import Origin

__all__ = ["Overlay", "apply_overlay", "find_overlay"]

_KEPT_UNDER_ORIGINAL = ("decision", "answer_tools")


def find_overlay(folder: Path, columns: Sequence[str]) -> Overlay | None:
    """The overlay for a SOP-Bench folder, recognised by its name and its table's columns."""
    name = folder.resolve().name
    known = FOLDERS.get(name)
    if known is None or not set(known.columns.split()) <= set(columns):
        return None
    overlay: Overlay = importlib.import_module(f"{__name__}.sops.{name}").OVERLAY
    return replace(overlay, audited=dict(zip(AUDITED_FILES, known.digests.split(), strict=True)))


def apply_overlay(parts: Parts, problems: Problems) -> Parts:
    """The parts with our repairs if they are a SOP-Bench folder's, else as they are."""
    folder, options = parts.source.path, parts.options
    overlay = find_overlay(folder, parts.table.header) if parts.table else None
    if overlay is None:
        return parts
    remedy = "Point --bundles at a full clone of SOP-Bench"
    remedy += "." if overlay.functions is None else ", or leave out --original."
    parts = replace(parts, reference=overlay.reference, missing_tools_remedy=remedy)
    if options.original:
        counted = () if options.distractors is None else ("distractors",)  # the folder's stubs
        ours = {key: item for key, item in overlay.metadata.items() if key in _KEPT_UNDER_ORIGINAL + counted}
        parts = replace(parts, origin=Origin.ORIGINAL)
    else:
        ours, changed = dict(overlay.metadata), overlay.warnings(folder)
        parts = replace(
            parts.with_warnings(*changed),
            origin=Origin.OVERLAY,
            functions=overlay.functions,
            repair_tools=overlay.toolspecs,
            audited=not changed,
        )
    if options.pictures and overlay.picture_column:
        if options.original:
            problems.add("--pictures", "cannot go with --original, whose tools open the files themselves.")
        elif not (folder / "barcode").is_dir():
            problems.add("barcode", "is missing, and --pictures needs it. Use a full clone of SOP-Bench.")
        else:
            ours["column_types"] = {**ours["column_types"], overlay.picture_column: "file"}
    if parts.raw_metadata is None or problems:
        return parts
    return replace(parts, metadata=parse_metadata({**parts.raw_metadata, **ours}, problems))
