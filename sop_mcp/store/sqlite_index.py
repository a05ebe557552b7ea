"""Reads how far a SQLite log has been copied into its file, from the `-shm` index. No pragma tells that."""

import os
import struct
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("=16xI12x8s56xI28xI")  # as in SQLite's "WAL-mode File Format"
SALT = slice(32, 40)


class Progress(NamedTuple):
    frames: int
    salt: bytes
    """Changes each time that the log begins again."""
    copied: int
    attempted: int
    """More than `copied` during a checkpoint, and after a kill that may have cut one short."""


class LogIndex:
    def __init__(self, name: str) -> None:
        self.descriptor = os.open(name, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor).atexit = False

    def header(self) -> bytes:
        return os.pread(self.descriptor, _HEADER.size, 0)


def progress(header: bytes) -> Progress:
    return Progress._make(_HEADER.unpack(header.ljust(_HEADER.size, b"\0")))


_kept: list[LogIndex] = []
"""Closing a descriptor drops all of the process's locks on its file, so each is kept while that exists."""
_keeping = threading.Lock()


def open_index(name: str) -> LogIndex | None:
    """None where there is none, and on Windows, which does not keep an open file's times up to date."""
    if sys.platform != "win32":
        with _keeping, suppress(OSError):
            _kept[:] = [index for index in _kept if os.fstat(index.descriptor).st_nlink]
            for index in _kept:
                if os.path.samestat(os.fstat(index.descriptor), Path(name).stat()):
                    return index
            _kept.append(LogIndex(name))
            return _kept[-1]
    return None
