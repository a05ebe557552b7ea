"""The records, the store and the errors that every part of sop-mcp shares."""

from sop_mcp.errors import SopError

__version__ = "0.1.0"

__all__ = ["SopError", "__version__"]
