"""Opens the store that a path or URL names."""

import os
import re
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from sop_mcp._util.paths import expand_home
from sop_mcp.errors import StoreError
from sop_mcp.store.engine import Engine
from sop_mcp.store.schema import migrate, missing_migrations
from sop_mcp.store.sqlite import SqliteEngine
from sop_mcp.store.sqlite_files import keep_private
from sop_mcp.store.store import Store

MEMORY = ":memory:"


def default_store_path() -> Path:
    """The SQLite file in the user's data folder."""
    import platformdirs  # not needed when a store is named, as one is at every stdio start

    path = platformdirs.user_data_path("sop-mcp", appauthor=False) / "store.db"
    if sys.platform == "win32" and not path.exists():
        # A packaged app, as Claude Desktop is, gets a private copy of any new file under AppData.
        return Path.home() / ".sop-mcp" / "store.db"
    return path


def open_store(location: str | Path | None = None, *, create: bool = True) -> Store:
    """Open a SQLite file or a postgresql:// URL; by default `SOP_MCP_DB`, else the user's own file.

    With `create=False`, a file that does not exist is an error, which suits commands that only read.
    `:memory:` is a private store that is gone once it is closed.
    """
    location = str(location or os.environ.get("SOP_MCP_DB") or default_store_path())
    if location == MEMORY:
        return _temporary_store()
    engine = _engine(location, create)
    try:
        with engine.snapshot() as db:
            missing = missing_migrations(engine, db)
        if isinstance(engine, SqliteEngine):
            if missing and not create and not os.access(engine.name, os.W_OK):
                with closing(engine):  # an older store that can be read, but not migrated in place
                    return _temporary_store(engine)
            keep_private(engine.name)
            engine.use_wal()
        if missing:
            migrate(engine)
        if isinstance(engine, SqliteEngine):
            engine.watch_log()
    except StoreError:
        engine.close()
        raise
    return Store(engine, engine.name if isinstance(engine, SqliteEngine) else location)


def _temporary_store(original: SqliteEngine | None = None) -> Store:
    # A file, since SQLite's own in-memory databases have no WAL mode: a reader would block every writer.
    folder = tempfile.TemporaryDirectory(prefix="sop-mcp-", ignore_cleanup_errors=True)
    path = Path(folder.name, "store.db")
    if original:
        original.copy_to(path)
    engine = SqliteEngine(path)
    engine.use_wal()
    migrate(engine)
    return Store(engine, engine.name, folder.cleanup)


def _engine(location: str, create: bool) -> Engine:
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from sop_mcp.store.postgres import PostgresEngine
        except ImportError as error:
            raise StoreError(
                "A PostgreSQL store needs the postgres extra. In the project's folder, run: "
                "pip install '.[postgres]'"
            ) from error
        return PostgresEngine(location)
    if scheme := re.match(r"[A-Za-z][\w+.-]+://", location):
        raise StoreError(f"A store is a file's path or a postgresql:// URL, not a {scheme[0]} URL.")
    path = expand_home(location, "the store").resolve()
    try:
        if not create and not path.exists():
            raise StoreError(
                f"There is no store at {path}. Record a run first (try `sop-mcp demo`), "
                "or name another store."
            )
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # SQLite gives the log and its index the file's mode
    except OSError as error:
        raise StoreError(
            f"Cannot make the store {path}: {error.strerror}. Name a file in a writable folder."
        ) from error
    return SqliteEngine(path)
