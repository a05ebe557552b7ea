"""The kinds of agent that the runner can drive. Each reaches a procedure only through MCP."""
