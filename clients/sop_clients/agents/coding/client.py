"""What a coding client's driver provides, and what is learnt from the client's output in one episode."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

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

    transcript: Transcript
    usage: dict[str, Any] = Field(default={})
    """With the keys of AgentReport."""
    error: str | None = None
    """The error that ended the client's work."""
    status: int | None = None
    """The HTTP status of that error, where the provider gave one."""
    waited: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    """Seconds that the client has said it waits for a provider."""

    def count(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.usage[name] = self.usage.get(name, 0) + amount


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

    def launch(self, url: str, folder: Path, workspace: Path) -> Launch:
        """Leave the model only the tools at `url`. The program runs in `workspace`; `folder` is for files."""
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

    def read_stderr(self, text: str, log: Log) -> None:
        """After a failure, for a client whose events do not say enough."""
