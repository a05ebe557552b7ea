"""Adds SOPs to off-the-shelf MCP clients."""
