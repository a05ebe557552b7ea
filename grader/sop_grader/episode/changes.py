"""The comparison of an episode's changes with the expected ones, which `check` uses too."""

from sop_mcp.effects.compare import ChangeDiff, MadeChange, compare_changes

__all__ = ["ChangeDiff", "MadeChange", "compare_changes"]
