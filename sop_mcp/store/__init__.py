"""The store: plans, answer keys, episodes and their calls, in SQLite or PostgreSQL."""

from sop_mcp.store.store import Store
from sop_mcp.store.url import default_store_path, open_store

__all__ = ["Store", "default_store_path", "open_store"]
