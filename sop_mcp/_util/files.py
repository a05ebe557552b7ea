"""Writes a file whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes | Iterable[bytes], *, private: bool = False) -> None:
    """Replace a file, keeping its permissions and owner. A new `private` file is for its owner alone."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    old = path.stat() if path.exists() else None
    mode = 0o600 if private or old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        if old:
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
