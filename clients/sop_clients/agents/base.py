"""What the runner and an agent agree on: an assignment goes in, and one of three errors may come out.

An agent that returns has ended its episode only if it submitted a decision; the store says whether it did.
"""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from sop_bundles.bundle import Bundle
from sop_mcp.errors import SopError
from sop_mcp.records import AgentReport

OUTAGE_STATUS = 75
"""EX_TEMPFAIL: the exit status with which an agent reports an outage on its side."""
LONGEST_OUTPUT = 64_000

_USAGE_KEYS = ("input_tokens", "output_tokens", "turns")


class AgentFailedError(Exception):
    """The agent's own failure. The episode is `failed`, and counts against it."""


class OutageError(Exception):
    """A fault of the infrastructure. The episode is `lost`, and its attempt is offered again."""


class AgentSetupError(SopError):
    """The agent cannot work at all as it is set up. The run stops, and no attempt is used up."""


@dataclass
class Assignment:
    """One episode, as an agent gets it."""

    sop: str
    url: str = field(repr=False)
    """The episode's own MCP endpoint. It holds the secret handle."""
    prompt: str
    seconds_left: float
    report: AgentReport | None = None
    """The agent sets this, however it ends, with secrets already removed."""

    def extend(self, seconds: float) -> None:
        """Give back time that an outage took."""
        self.seconds_left += seconds


Work = Callable[[Assignment], Awaitable[None]]
"""Does one episode from a fresh state. It is called for several at once, and cancelled to end one."""


class Agent(Protocol):
    @property
    def label(self) -> str:
        """For reports, unless the user gives one."""

    @property
    def identity(self) -> dict[str, Any]:
        """Recorded with the run, and equal only for the same agent. It holds no secret."""

    def open(self, bundles: Sequence[Bundle]) -> AbstractAsyncContextManager[Work]:
        """Get ready for these SOPs, or raise SopError."""


def reported_usage(usage: object) -> dict[str, Any]:
    """The counts in what an agent says of its own use of a model. Anything else in it is ignored."""
    given = usage if isinstance(usage, Mapping) else {}
    return {key: given[key] for key in _USAGE_KEYS if type(given.get(key)) is int and 0 <= given[key] < 2**53}


def proxy_exemption() -> dict[str, str]:
    """Environment variables that keep an agent's loopback traffic from a proxy, if one is set."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        return {}  # on macOS and Windows, NO_PROXY alone would hide the system's proxy
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    hosts = hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1", "localhost"]))
    return {"NO_PROXY": hosts, "no_proxy": hosts}
