"""Reads bundles and runs their tools. A bundle's own code needs only the names below."""

from sop_bundles.bundle import Call, CallTool, ToolError
from sop_bundles.tools.protocol import Tables

__all__ = ["Call", "CallTool", "Tables", "ToolError"]
