"""Our repairs to SOP-Bench's folders, one module for each. docs/reference/sop-bench.md says what they change."""

import dataclasses
import importlib
from collections.abc import Sequence
from pathlib import Path

from sop_bundles.sop_bench.known_folders import AUDITED_FILES, FOLDERS
from sop_bundles.sop_bench.overlay import Overlay

__all__ = ["Overlay", "find_overlay"]


def find_overlay(folder: Path, columns: Sequence[str]) -> Overlay | None:
    """The overlay for a SOP-Bench folder, recognised by its name and its table's columns."""
    name = folder.resolve().name
    known = FOLDERS.get(name)
    if known is None or not set(known.columns.split()) <= set(columns):
        return None
    overlay: Overlay = importlib.import_module(f"{__name__}.sops.{name}").OVERLAY
    return dataclasses.replace(overlay, audited=dict(zip(AUDITED_FILES, known.digests.split(), strict=True)))
