"""Agents, the runner that drives them, and configuration for MCP clients."""
