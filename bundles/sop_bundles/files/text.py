"""Reads a bundle's text and JSON files, in the encodings that editors save them in."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any

import chardet

from sop_bundles.files.json_values import MAX_DEPTH, as_sent
from sop_bundles.files.problems import Problems, quote

MAX_TEXT_BYTES = 8 * 2**20

# With every encoding to choose from, chardet misreads short files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp932", "cp949", "gb18030", "big5"),
)
_CONFLICT = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)


def first_file(folder: Path, *names: str) -> Path | None:
    """The first of these files that exists, in any letter case, as on Windows and macOS."""
    try:
        present = {path.name.lower(): path for path in sorted(folder.iterdir()) if path.is_file()}
    except OSError:
        return None
    return next((present[name] for name in names if name in present), None)


def read_bytes(path: Path, problems: Problems, limit: int) -> bytes | None:
    try:
        if path.stat().st_size > limit:
            problems.add(path.name, f"is larger than the limit of {limit // 2**20} MiB.")
            return None
        return path.read_bytes()
    except OSError as error:
        problems.add(path.name, f"cannot be read: {error.strerror}.")
        return None


def read_text(
    path: Path, problems: Problems, *, encoding: str | None = None, limit: int = MAX_TEXT_BYTES
) -> str | None:
    """The text with LF line ends, or None after a fault. `encoding` is for a file that is not Unicode."""
    data = read_bytes(path, problems, limit)
    text = None if data is None else _decode(data, path.name, encoding, problems)
    if text is None:
        return None
    text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").removesuffix("\x1a")
    if "\0" in text:
        where = f"{path.name}, line {_line(text, text.index(chr(0)))}"
        problems.add(where, "holds a NUL byte, so it is not plain text. Save it as UTF-8 text.")
        return None
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        where = f"{path.name}, line {_line(text, marker.start())}"
        problems.add(where, "has a merge-conflict marker. Resolve the conflict and remove the markers.")
        return None
    # macOS saves an accent apart from its letter, and a label in that form would equal no agent's answer.
    return text if path.suffix == ".py" else unicodedata.normalize("NFC", text)


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _decode(data: bytes, name: str, declared: str | None, problems: Problems) -> str | None:
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"] or "utf-8"
    codec = found if found.lower().startswith("utf") else declared or found
    try:
        return data.decode(codec)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        remedy = 'Save it as UTF-8, or name its code page in metadata.json, such as "encoding": "cp1251".'
        problems.add(f"{name}, line {line}", f"is not valid {codec.upper()}. {remedy}")
        return None


def read_json(path: Path, problems: Problems) -> Any:
    """The file's value, or None after a fault."""
    text = read_text(path, problems)
    if text is None:
        return None

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, item in pairs:
            if key in found and found[key] != item:
                problems.add(path.name, f"has the key {quote(key)} twice in one object. Keep one.")
            found[key] = item
        return found

    flaws: list[str] = []
    try:
        value = as_sent(json.loads(text, object_pairs_hook=unique), flaws)
    except json.JSONDecodeError as error:
        problems.add(f"{path.name}, line {error.lineno}", f"is not JSON: {error.msg} (column {error.colno}).")
        return None
    except RecursionError:
        flaws.append(f"a value is nested more than {MAX_DEPTH} deep")
    except ValueError:
        flaws.append("a number has too many digits")
    else:
        if value is None:
            flaws.append("holds only null")
        if not flaws:
            return value
    problems.add(path.name, f"{flaws[0]}.")
    return None
