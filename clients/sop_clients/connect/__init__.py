"""Adds SOPs to off-the-shelf MCP clients. The functions behind `sop-mcp connect` are in `connecting`."""
