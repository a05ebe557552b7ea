"""Where bundles are and what they are called, found without loading them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sop_bundles.faults import Faults
from sop_bundles.files import read_json
from sop_mcp.errors import BundleError
from sop_mcp.jsonio import content_hash

SOP_FILES = ("sop.txt", "sop.md")
_COMPANIONS = {"metadata.json", "toolspecs.json", "tools.py", "cases.py"}
_BUILTIN = Path(__file__).resolve().parent / "builtin"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_SKIPPED = {"__pycache__", "node_modules", "site-packages", "__MACOSX"}


@dataclass(frozen=True)
class BundleSource:
    """A bundle that has been found and not yet read."""

    name: str
    path: Path
    builtin: bool = False


def source_at(folder: Path) -> BundleSource:
    """The bundle in a folder. It has the name in its metadata, if that fits in a URL, else the folder's."""
    folder = folder.resolve()
    if folder.parent == _BUILTIN:
        return BundleSource(folder.name, folder, builtin=True)
    raw = read_json(folder / "metadata.json", Faults(folder))  # loading reports the faults
    name = raw.get("name") if isinstance(raw, dict) else None
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", folder.name).lstrip(".-")[:64]
    return BundleSource(name if name.strip("_") else f"sop_{content_hash(folder.name)[:8]}", folder)


def builtin_sources() -> list[BundleSource]:
    """The procedures that come with the product, by name."""
    return [source_at(path.parent) for path in sorted(_BUILTIN.glob("*/metadata.json"))]


def is_bundle(files: Sequence[str]) -> bool:
    """Whether a folder with these files is meant as a bundle, even if one of them is missing."""
    files = [name.lower() for name in files]
    companions = _COMPANIONS.intersection(files)
    return len(companions) >= (1 if any(name in files for name in SOP_FILES) else 2)


def discover(roots: Sequence[Path]) -> list[BundleSource]:
    """The bundles at any depth under the roots, by name. Hidden folders are not searched."""
    found, seen = [], set()
    for root in roots:
        if not Path(root).is_dir():
            raise BundleError(f"{root} is not a folder. Give --bundles a folder that holds bundles.")
        for folder, subfolders, files in os.walk(root, followlinks=True):
            real = Path(folder).resolve()
            if real in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = [name for name in subfolders if name[0] != "." and name not in _SKIPPED]
            if is_bundle(files):
                found.append(source_at(real))
    return sorted(found, key=lambda source: (source.name, source.path))
