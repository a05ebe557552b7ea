"""What is learnt from a coding client's output in one episode."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from sop_clients.agents.base import reported_usage
from sop_clients.agents.clock import Clock
from sop_clients.agents.transcript import Transcript


class Log(BaseModel, validate_assignment=True, arbitrary_types_allowed=True):
    """What the events of one episode said. A value of another kind raises ValueError."""

    transcript: Transcript = Field(default_factory=Transcript)
    clock: Clock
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
    offered: int | None = None
    """How many of our tools the model was given, where the client says."""
    denied: bool = False
    """The client refused to call one of them."""
    session: str | None = None
    running: int = 0
    """Tool calls that have no result yet."""

    def add_call(self, tool: str, arguments: object) -> None:
        self.transcript.add_call(tool, json.dumps(arguments))

    @property
    def has_reply(self) -> bool:
        blocked = self.halted and self.usage.get("output_tokens")  # the client may not have shown it
        return bool(self.transcript.of("assistant") or self.replies or blocked)

    @property
    def last_words(self) -> str:
        replies = self.transcript.of("assistant")
        return self.error or (replies[-1]["content"] if replies else "")

    @property
    def written(self) -> str:
        """The model's own text and calls."""
        replies = self.transcript.of("assistant")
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
