"""The commands that serve procedures."""
