"""Our repairs to SOP-Bench's folders, one module for each. docs/sop-bench.md says what they change."""

import importlib
from collections.abc import Sequence
from pathlib import Path

from sop_bundles.overlays.base import Overlay

__all__ = ["Overlay", "find_overlay"]

# Folder name: columns that tell SOP-Bench's folder from a user's own of the same name.
_SIGNATURES: dict[str, tuple[str, ...]] = {}


def find_overlay(folder: Path, columns: Sequence[str]) -> Overlay | None:
    """The overlay for a SOP-Bench folder, recognised by its name and its table's columns."""
    name = folder.resolve().name
    if name not in _SIGNATURES or not set(_SIGNATURES[name]) <= set(columns):
        return None
    overlay: Overlay = importlib.import_module(f"{__name__}.{name}").OVERLAY
    return overlay
