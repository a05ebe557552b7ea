"""Finds and hashes the files beside `tools.py` that its code may read."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "__MACOSX", "authoring"}
_NEVER = re.compile(r"^[.~]|\.(log|pyc|tmp|bak|lock)$|-(wal|shm|journal)$|~$|^(Thumbs\.db|desktop\.ini)$")
# People keep reports, exports, stores, notes and their agent in the folder too.
_ONLY_IF_NAMED = re.compile(r"\.(py|db|sqlite3?|json|jsonl|gz|csv|md|txt|out|html?|xml|zip|mcpb|ipynb|sh)$")
_LISTS_FOLDER = re.compile(r"\b(listdir|iterdir|scandir|walk)\(")
_PLACEHOLDER = re.compile(r"\{[^{}\s:]*\}|%s")
_SQLITE = b"SQLite format 3\0"


def code_files(folder: Path, code: str, left_out: Collection[str]) -> dict[str, str]:
    """Digests by relative path. `left_out` are the files and folders at the top that are hashed otherwise.

    A file of a kind that sop-mcp or its user also writes counts only if the code, or a module that it
    names, has the file's name, its folder's name or a pattern for its suffix.
    """
    waiting = [path for path in _files(folder) if path.relative_to(folder).parts[0] not in left_out]
    found: dict[str, str] = {}
    while reached := [path for path in waiting if _may_read(code, path, folder)]:
        waiting = sorted(set(waiting).difference(reached))
        for path in reached:
            found[path.relative_to(folder).as_posix()] = _digest(path)
            if path.suffix in (".py", ".json", ".yaml", ".yml", ".toml", ".ini"):  # these name other files
                code += _head(path, 2**20).decode("utf-8", "replace")
    return found


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name not in _SKIPPED_FOLDERS and not (here / name / "pyvenv.cfg").exists()
        ]
        yield from (here / name for name in names if not _NEVER.search(name) and (here / name).is_file())


def _may_read(code: str, path: Path, folder: Path) -> bool:
    if not _ONLY_IF_NAMED.search(path.name.lower()):
        return True
    if path.suffix == ".py":
        module = re.escape(path.relative_to(folder).parts[0].removesuffix(".py"))
        return bool(re.search(rf"\b(import|from)\b.*\b{module}\b|[\"'/]{module}(\.py)?[\"']", code))
    if path.name in code:
        return True
    names = "|".join(map(re.escape, [path.stem, *path.relative_to(folder).parts[:-1]]))
    suffix = rf"[\"']([*.]+/)*([\w-]*\*[\w*-]*)?{re.escape(path.suffix)}[\"']"
    named = re.search(rf"[\"'/]({names})[\"'/]|{suffix}", _PLACEHOLDER.sub("*", code))
    return bool(named or _LISTS_FOLDER.search(code)) and not _is_store(path)


def _is_store(path: Path) -> bool:
    head = _head(path, 2**16)
    return head.startswith(_SQLITE) and b"episodes" in head and b"plans" in head


def _head(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _digest(path: Path) -> str:
    """Line ends do not count, since git may change them on checkout."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(2**20) + file.readline(2**20):
                digest.update(block.replace(b"\r\n", b"\n"))
    except OSError:
        return "unreadable"
    return digest.hexdigest()
