"""What the runner and an agent agree on: an assignment goes in, and a report comes out.

An agent that returns has ended its episode only if it submitted a decision; the store says whether it did.
"""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from sop_bundles.key.key import KeyedBundle
from sop_clients.agents.clock import Clock
from sop_mcp.records import AgentReport, Plan

OUTAGE_STATUS = 75
"""EX_TEMPFAIL: the exit status with which an agent reports an outage on its side."""
LONGEST_OUTPUT = 64_000
EPISODE_HEADER = "Sop-Episode"

_USAGE_KEYS = ("input_tokens", "output_tokens", "turns")
_LONGEST_NAME = 200


@dataclass(frozen=True, repr=False)
class Setup:
    """What an agent gets ready for."""

    bundles: Sequence[KeyedBundle]
    store: str
    """A path, or a URL that may hold a password."""
    stack: AsyncExitStack
    """Closes what the agent opens, once all the runs are over."""


@dataclass(repr=False)
class Assignment:
    """One episode, as an agent gets it. Its handle and addresses are secret."""

    bundle: KeyedBundle
    plan: Plan
    handle: str
    url: str
    """The episode's own MCP endpoint."""
    tools_url: str
    """The same episode with only the SOP's own tools."""
    clock: Clock
    lose: Callable[..., object]
    """The store's `lose`, for this episode."""
    turn: asyncio.Future[Any] | None = None
    """A chat agent's latest turn, which may go on after the episode has ended."""
    ended_at: float | None = None
    """The runner sets it, by the monotonic clock."""
    report: AgentReport | None = None
    """The agent sets this, however it ends, with secrets already removed."""


class Agent(ABC):
    label: str
    """For reports, unless the user gives one."""
    identity: dict[str, Any]
    """Recorded with the run, and equal only for the same agent. It holds no secret."""
    secrets: Collection[str] = ()
    """Its own, beyond those in the environment. They are known once it is open."""

    @abstractmethod
    async def open(self, setup: Setup) -> None:
        """Get ready, or raise SopError."""

    @abstractmethod
    async def work(self, assignment: Assignment) -> None:
        """Do one episode from a fresh state. It is called for several at once, and cancelled to end one."""


def reported_usage(usage: object) -> dict[str, Any]:
    """The counts, cost and model in what an agent says of its own use of a model. All else is ignored."""
    given = usage if isinstance(usage, Mapping) else {}
    kept = {key: given[key] for key in _USAGE_KEYS if type(given.get(key)) is int and 0 <= given[key] < 2**53}
    cost: Any = given.get("cost_usd")
    if type(cost) in (int, float) and 0 <= cost < 2**53:
        kept["cost_usd"] = cost
    if isinstance(model := given.get("model"), str) and model.isprintable():
        kept["model"] = model[:_LONGEST_NAME]
    return kept


def proxy_exemption() -> dict[str, str]:
    """Environment variables that keep an agent's loopback traffic from a proxy, if one is set."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        return {}  # on macOS and Windows, NO_PROXY alone would hide the system's proxy
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    hosts = hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1", "localhost"]))
    return {"NO_PROXY": hosts, "no_proxy": hosts}
