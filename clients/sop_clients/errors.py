"""Whose fault a failure is decides a score, so agents and their models raise only these errors."""

from sop_mcp.errors import SopError


class AgentSetupError(SopError):
    """The agent or its model cannot work at all as it is set up. The run stops, and no attempt is used up."""


class AgentFailedError(SopError):
    """The agent's or its model's own failure. The episode is `failed`, and counts against it."""


class OutageError(SopError):
    """A fault of the infrastructure. The episode is `lost`, and its attempt is offered again."""


class DeclaredOutageError(OutageError):
    """An outage for which there is only the agent's word, so that a grade can tell it apart."""


class CutOffError(OutageError):
    """A chat agent's reply did not get through, so it may still be at work on that turn."""
