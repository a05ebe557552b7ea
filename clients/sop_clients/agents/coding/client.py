"""What a coding client's driver provides, and what is learnt from the client's output in one episode."""

import json
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from sop_clients.agents.base import reported_usage
from sop_clients.agents.provider_wait import ProviderWait
from sop_clients.agents.transcript import Transcript

SERVER = "sop"
"""Our server's name in a client."""

Ask = Callable[[Sequence[str]], Awaitable[Any]]
"""Runs the client's program with these arguments, and returns the JSON that it prints."""


@dataclass(frozen=True)
class Launch:
    """How to start the program. It reads the prompt on stdin, and prints one JSON event a line."""

    arguments: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)


class Log(BaseModel, validate_assignment=True, arbitrary_types_allowed=True):
    """What the events of one episode said. A value of another kind raises ValueError."""

    transcript: Transcript = Field(default_factory=Transcript)
    wait: ProviderWait
    usage: dict[str, Any] = Field(default={})
    """The client's own totals, with the keys of AgentReport."""
    replies: dict[str | int, dict[str, Any]] = Field(default={})
    """The same for each reply of the model, as far as it has been counted."""
    error: str | None = None
    """The error that ended the client's work."""
    status: int | None = None
    """The HTTP status of that error, where the provider gave one."""
    halted: bool = False
    """The error is the client's own, as for a loop, unless its words say otherwise."""
    session: str | None = None
    running: int = 0
    """Tool calls that have no result yet."""

    @property
    def has_reply(self) -> bool:
        blocked = self.halted and self.usage.get("output_tokens")  # the client may not have shown it
        return bool(self.transcript.has_reply or self.replies or blocked)

    @property
    def written(self) -> str:
        """The model's own text and calls."""
        replies = [message for message in self.transcript.messages if message["role"] == "assistant"]
        calls = [text for reply in replies for call in reply.get("tool_calls", ()) for text in call.values()]
        return "\n".join([*calls, *(reply["content"] for reply in replies)])

    def whole_usage(self) -> dict[str, Any]:
        """The totals, else the sum of the replies, else nothing. Clients count 0 for what they don't know."""
        usage = reported_usage(self.usage)
        replies = [reported_usage(reply) for reply in self.replies.values()]
        if not _is_counted(usage):
            if not (replies and all(map(_is_counted, replies))):
                return {}
            sums = {key: sum(reply.get(key, 0) for reply in replies) for key in replies[0]}
            usage = reported_usage(sums | {"turns": len(replies)})
        return {key: value for key, value in usage.items() if value or key == "output_tokens"}


def _is_counted(usage: Mapping[str, Any]) -> bool:
    return bool(usage.get("input_tokens")) and "output_tokens" in usage


def free_name(servers: Collection[str]) -> str:
    """For our server. The settings of a user's server of the same name would be merged into ours."""
    return next(name for n in count() if (name := SERVER + "2" * n) not in servers)


class CodingClient:
    """One for each run. Nothing that it writes lies outside the folders that it is given."""

    name: str
    program: str
    package: str
    """On npm."""
    sign_in: str
    """What a user does about a refused key."""

    async def prepare(self, ask: Ask, folder: Path) -> None:
        """Find out, once, what `launch` needs to know of this installation."""

    def launch(self, url: str | None, folder: Path, workspace: Path) -> Launch:
        """Leave the model only the tools at `url`, if any. It runs in `workspace`; `folder` is for files."""
        raise NotImplementedError

    def read_line(self, line: bytes | bytearray, log: Log) -> bool:
        """False for a line that is no event, or one of a form that is not known."""
        try:
            self.read(json.loads(line), log)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return False
        return True

    def read(self, event: dict[str, Any], log: Log) -> None:
        raise NotImplementedError

    def read_stderr(self, line: str, log: Log) -> bool:
        """For a client whose events do not say enough. True for a line that is not worth keeping."""
        return False

    def read_ending(self, log: Log, environment: Mapping[str, str]) -> None:
        """The same, once the program has exited."""
