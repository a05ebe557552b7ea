"""A SQLite store's files: keeps them for their owner, and notices when they are taken from under it.

SQLite goes on writing to a file that has lost its name, where nobody will ever read it, and to a log whose
file has been overwritten with another.
"""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from sop_mcp.errors import StoreError
from sop_mcp.store.sqlite_index import SALT, LogIndex, open_index, progress


def keep_private(name: str) -> None:
    """Take others' access to a store away. A group that was given the right to write keeps it."""
    with suppress(OSError):  # it is another user's
        mode = stat.S_IMODE(Path(name).stat().st_mode)
        private = mode & (0o770 if mode & stat.S_IWGRP else 0o700)
        for suffix in ("", "-wal", "-shm") if mode != private and mode & stat.S_IWUSR else ():
            Path(name + suffix).chmod(private)


class _Look(NamedTuple):
    state: tuple[int, int]
    """The file's time and size."""
    header: bytes
    """Of the log's index."""
    content: object


class OpenFiles:
    """The database and its write-ahead log, as they were last seen."""

    def __init__(self, name: str) -> None:
        self._name, self._log_name = name, f"{name}-wal"
        self._file: os.stat_result | None = None
        self._log: os.stat_result | None = None
        self._index: LogIndex | None = None
        self._seen: _Look | None = None
        self._overwritten = False

    def note_file(self) -> None:
        """Call this and `note_log` while a connection holds the file open."""
        self._file = _stat(self._name)

    def note_log(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA schema_version").fetchall()  # the first read opens the log
        self._log, self._index = _stat(self._log_name), open_index(f"{self._name}-shm")

    def forget_log(self) -> None:
        """The last connection to close removes it."""
        self._log = self._index = None

    @property
    def log_size(self) -> int:
        return self._log.st_size if self._log else 0

    @property
    def half_copied(self) -> bool:
        now = progress(self._index.header() if self._index else b"")
        return now.attempted > now.copied

    @property
    def log_began_again(self) -> bool:
        """Since the last `check`."""
        seen, index = self._seen, self._index
        return bool(seen and index and index.header()[SALT] != seen.header[SALT])

    def check(self, db: sqlite3.Connection | None = None) -> None:
        """Raise StoreError if what is written now would be lost."""
        seen, index, log_before = self._seen, self._index, self._log  # first: other threads look too
        header = index.header() if index else b""
        file, log = _stat(self._name), _stat(self._log_name)
        what, fate = "The store", _fate(self._file, file)
        if not fate and (fate := _fate(log_before, log)):
            what = "The log of the store"
        if not fate and index and file and log:
            state = file.st_mtime_ns, file.st_size
            if seen and state == seen.state:
                self._seen = _Look(state, header, seen.content)
            else:
                look = _Look(state, header, (file.st_size, _latest_rows(self._name)))
                newer = min(file.st_mtime_ns, file.st_ctime_ns) > log.st_mtime_ns
                if _is_overwritten(self._name, seen, look, index.header(), newer):
                    self._overwritten = True
                self._seen = look
        if self._overwritten:
            what, fate, db = "The store", "overwritten", None
        if not fate:
            if db:
                self._log = log_before and log
            return
        if db and (log is None or _is_unchanged(log_before, log)):  # else it may be another store's by now
            with suppress(sqlite3.Error):
                # Into the file that it belongs to. Left behind, it would be applied to any of that name.
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        raise StoreError(
            f"{what} {self._name} was {fate} while it was in use, so nothing more can be recorded. "
            "Stop all that use it, put the file back, and start again."
        )


def _is_overwritten(name: str, seen: _Look | None, look: _Look, header: bytes, newer_than_log: bool) -> bool:
    """Whether a change of the file is neither of its date alone nor a checkpoint, SQLite's only write to it.

    `header` was read after the `look`.
    """
    now = progress(header)
    if now.attempted > now.copied:
        return False
    if seen and (progress(seen.header).salt, progress(seen.header).copied) == (now.salt, now.copied):
        return seen.content != look.content
    # With no look since the last checkpoint, only whether the log still fits the file can tell.
    quiet = progress(look.header) == now and now.frames > 0 and not now.copied
    return newer_than_log and quiet and _ask(name, "mode=ro", "PRAGMA integrity_check(1)") != [[("ok",)]]


def _latest_rows(name: str) -> object:
    """What tells one state of a store from another, in the file without its log."""
    return _ask(name, "immutable=1", "SELECT * FROM plans", "SELECT max(rowid), at FROM events")


def _ask(name: str, options: str, *queries: str) -> object:
    """The rows or the error. Closing a descriptor that SQLite does not know of would drop its locks."""
    try:
        with closing(sqlite3.connect(f"{Path(name).absolute().as_uri()}?{options}", uri=True)) as db:
            return [db.execute(query).fetchall() for query in queries]
    except sqlite3.Error as error:
        return str(error)


def _stat(name: str) -> os.stat_result | None:
    try:
        return os.stat(name)  # noqa: PTH116 - at each call, so without a Path
    except OSError:
        return None


def _fate(before: os.stat_result | None, now: os.stat_result | None) -> str | None:
    if before is None or (now and os.path.samestat(before, now)):
        return None
    return "replaced" if now else "deleted or moved"


def _is_unchanged(before: os.stat_result | None, now: os.stat_result) -> bool:
    return before is not None and os.path.samestat(before, now) and before.st_mtime_ns == now.st_mtime_ns
