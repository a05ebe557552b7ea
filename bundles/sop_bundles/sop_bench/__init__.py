"""Our repairs to SOP-Bench's folders, one module of sops/ for each."""

import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sop_bundles.files.problems import Problems
from sop_bundles.sop_bench.overlay import AUDITED_COMMIT, Overlay
from sop_mcp.records import PlanOptions

__all__ = ["FOLDERS", "Overlay", "find_overlay", "overlay_for"]

FOLDERS = sorted(path.stem for path in Path(__file__).with_name("sops").glob("[!_.]*.py"))


def find_overlay(folder: Path, columns: Sequence[str]) -> Overlay | None:
    """The overlay for a SOP-Bench folder, recognised by its name and its table's columns."""
    name = folder.resolve().name
    if name not in FOLDERS:
        return None
    overlay: Overlay = importlib.import_module(f"{__name__}.sops.{name}").OVERLAY
    return overlay if set(overlay.known_by.split()) <= set(columns) else None


def overlay_for(
    folder: Path, columns: Sequence[str], options: PlanOptions, problems: Problems
) -> Overlay | None:
    """As much of a folder's overlay as these options leave; None if the folder is not SOP-Bench's."""
    overlay = find_overlay(folder, columns)
    if overlay is None:
        return None
    if options.pictures and overlay.picture_column:
        if options.original:
            problems.add("--pictures", "cannot go with --original, whose tools open the files themselves.")
        elif not (folder / "barcode").is_dir():
            problems.add("barcode", "is missing, and --pictures needs it. Use a full clone of SOP-Bench.")
    if options.original:
        return replace(overlay, options=options, toolspecs=list)
    if changed := overlay.changed_files(folder):
        problems.warn(
            "unaudited_files",
            ", ".join(changed),
            f"changed since SOP-Bench commit {AUDITED_COMMIT}, so our repairs and reference may not fit.",
            "Check out that commit, or pass --original.",
        )
    return replace(overlay, options=options, checked=not changed)
