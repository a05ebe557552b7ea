"""The MCP server: stdio, Streamable HTTP and the episode rules."""
