"""Notices when a SQLite store's files are taken from under it.

SQLite goes on writing to a file that has lost its name, where nobody will ever read it.
"""

import os
import sqlite3
from contextlib import suppress

from sop_mcp.errors import StoreError


class OpenFiles:
    """The database and its write-ahead log, as they were last seen."""

    def __init__(self, name: str) -> None:
        self._name, self._log_name = name, f"{name}-wal"
        self._file: os.stat_result | None = None
        self._log: os.stat_result | None = None
        self._schema = 0

    def note_file(self) -> None:
        """Call this and `note_log` while a connection holds the file open."""
        self._file = _stat(self._name)

    def note_log(self, db: sqlite3.Connection) -> None:
        self._schema = _schema_version(db)  # the first read opens the log
        self._log = _stat(self._log_name)

    def forget_log(self) -> None:
        """The last connection to close removes it."""
        self._log = None

    def check(self, db: sqlite3.Connection | None = None) -> None:
        """Raise StoreError if what is written now would be lost."""
        schema, file_before, log_before = self._schema, self._file, self._log  # first: other threads look too
        file, log = _stat(self._name), _stat(self._log_name)
        what, fate = "The store", _fate(file_before, file)
        if not fate and db and file and file_before and file.st_size < file_before.st_size:
            if (now := _schema_version(db)) > schema:  # only VACUUM shrinks it, and that counts up
                self._file, self._schema = file, now
            else:
                fate, db = "overwritten", None
        if not fate:
            what, fate = "The log of the store", _fate(log_before, log)
        if not fate:
            if db:
                self._file, self._log = file_before and file, log_before and log
            return
        if db and (log is None or _is_unchanged(log_before, log)):  # else it may be another store's by now
            with suppress(sqlite3.Error):
                # Into the file that it belongs to. Left behind, it would be applied to any of that name.
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        raise StoreError(
            f"{what} {self._name} was {fate} while it was in use, so nothing more can be recorded. "
            "Put the file back, or start again."
        )


def _schema_version(db: sqlite3.Connection) -> int:
    """0 if the file no longer fits its log."""
    try:
        return int(db.execute("PRAGMA schema_version").fetchone()[0])
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return 0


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
