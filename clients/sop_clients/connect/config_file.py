"""Reads and replaces a file that belongs to another program, so that no failure loses it."""

import os
import secrets
import stat
import time
from dataclasses import dataclass
from pathlib import Path

from sop_mcp._util.files import write_atomically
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

    def replace(self, text: str, *, secret: bool = False) -> Path | None:
        """Write the text in one step, through any symlink. Returns the backup, if one was needed.

        A file that gets a `secret` is left to its owner alone. Any other keeps its permissions.
        """
        content = text.encode("utf-8")
        if content == self.content and not secret:
            return None
        # Clients write their own files too, and loading the SOPs can take seconds.
        if ConfigFile.read(self.path) != self:
            raise SopError(f"{self.path} changed just now, so it was left as it is. Run the command again.")
        target = self.path.resolve()
        try:
            if self.content is not None and not os.access(target, os.W_OK):
                raise SopError(f"{self.path} is read-only. Make it writable, or use --print.")
            target.parent.mkdir(parents=True, exist_ok=True)
            if secret and self.content is not None:  # first, so that others can at no moment read it
                target.chmod(stat.S_IMODE(target.stat().st_mode) & stat.S_IRWXU)
            backup = None
            if self.content not in (None, content):
                stem = f"{self.path.name}.sop-mcp-{time.strftime('%Y%m%d-%H%M%S')}-"
                backup = self.path.with_name(f"{stem}{secrets.token_hex(4)}.bak")
                write_atomically(backup, self.content or b"", private=True)  # configurations hold keys
            write_atomically(target, content, private=True)
        except OSError as error:
            raise SopError(
                f"Cannot write {self.path}: {error.strerror}. It was left as it is. "
                "Name another file with --config, or use --print."
            ) from error
        return backup
