"""The store: plans, answer keys, episodes and their calls, in SQLite or PostgreSQL."""

from sop_mcp.store.location import default_store_path, open_store
from sop_mcp.store.store import Store

__all__ = ["Store", "default_store_path", "open_store"]
