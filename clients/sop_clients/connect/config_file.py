"""Reads and replaces a file that belongs to another program, so that no failure loses it."""

import contextlib
import os
import stat
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from sop_mcp.errors import SopError


@dataclass(frozen=True)
class ConfigFile:
    """A file as it was when it was read."""

    path: Path
    content: bytes | None
    """None if there was no file."""

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise SopError(f"{path} is not a file. Give --config the client's configuration file.")
            return cls(path, path.read_bytes())
        except FileNotFoundError:
            return cls(path, None)
        except OSError as error:
            raise SopError(
                f"Cannot read {path}: {error.strerror}. Name another file with --config."
            ) from error

    @property
    def text(self) -> str:
        try:
            return (self.content or b"").decode("utf-8")
        except UnicodeDecodeError as error:
            raise SopError(
                f"{self.path} is not UTF-8 (at byte {error.start}). It was left as it is. "
                "Save it as UTF-8 and try again."
            ) from error

    def replace(self, text: str) -> Path | None:
        """Write the text in one step, through any symlink. Returns the backup, if one was needed."""
        content = text.encode("utf-8")
        if content == self.content:
            return None
        # Clients write their own files too, and loading the SOPs can take seconds.
        if ConfigFile.read(self.path) != self:
            raise SopError(f"{self.path} changed just now, so it was left as it is. Run the command again.")
        target = self.path.resolve()
        try:
            if self.content is not None and not os.access(target, os.W_OK):
                raise SopError(f"{self.path} is read-only. Make it writable, or use --print.")
            target.parent.mkdir(parents=True, exist_ok=True)
            backup = None
            if self.content is not None:
                stem = f"{self.path.name}.sop-mcp-{time.strftime('%Y%m%d-%H%M%S')}-"
                backup = _new_file(self.path.parent, stem, ".bak", self.content)
            write_atomically(target, content)
        except OSError as error:
            raise SopError(
                f"Cannot write {self.path}: {error.strerror}. It was left as it is. "
                "Name another file with --config, or use --print."
            ) from error
        return backup


def write_atomically(target: Path, content: bytes) -> None:
    """Replace a file, keeping its permissions and owner. A new file is for its owner alone."""
    temporary = _new_file(target.parent, f".{target.name}.", ".tmp", content)
    try:
        if target.exists():
            old = target.stat()
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(temporary, old.st_uid, old.st_gid)
            temporary.chmod(stat.S_IMODE(old.st_mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _new_file(folder: Path, prefix: str, suffix: str, content: bytes) -> Path:
    """A file with a new name that only its owner can read, as configurations hold keys."""
    descriptor, name = tempfile.mkstemp(suffix, prefix, folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        Path(name).unlink()
        raise
    return Path(name)
