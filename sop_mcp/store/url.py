"""Opens the store that `--db` names."""

import os
import re
from pathlib import Path

from sop_mcp._util.paths import expand_home
from sop_mcp.errors import StoreError
from sop_mcp.store.engine import Engine
from sop_mcp.store.schema import migrate, missing_migrations
from sop_mcp.store.sqlite import SqliteEngine
from sop_mcp.store.store import Store


def default_store_path() -> Path:
    """The SQLite file in the user's data folder."""
    import platformdirs  # not needed when --db is given, as it is at every stdio start

    return platformdirs.user_data_path("sop-mcp", appauthor=False) / "store.db"


def open_store(location: str | Path | None = None, *, create: bool = True) -> Store:
    """Open a SQLite file or a postgresql:// URL; by default `SOP_MCP_DB`, else the user's own file.

    With `create=False`, a file that does not exist is an error, which suits commands that only read.
    """
    location = str(location or os.environ.get("SOP_MCP_DB") or default_store_path())
    engine = _engine(location, create)
    try:
        with engine.snapshot() as db:
            missing = missing_migrations(engine, db)
        if isinstance(engine, SqliteEngine):
            engine.use_wal()
        if missing:
            migrate(engine)
    except StoreError:
        engine.close()
        raise
    return Store(engine, engine.name if isinstance(engine, SqliteEngine) else location)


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
        raise StoreError(f"--db takes a file's path or a postgresql:// URL, not a {scheme[0]} URL.")
    path = expand_home(location, "--db").resolve()
    try:
        if not create and not path.exists():
            raise StoreError(
                f"There is no store at {path}. Record a run first (try `sop-mcp demo`), "
                "or name the store with --db."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot make the store {path}: {error.strerror}. Name a file in a writable folder with --db."
        ) from error
    return SqliteEngine(path)
