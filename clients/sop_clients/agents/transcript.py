"""What is kept of a conversation with a model: no secrets, and a bounded size."""

from typing import Any

from sop_clients.redaction import redact

SHORTENED_TEXT = 200

_LONGEST_TEXT = 32_000
_LONGEST_TRANSCRIPT = 500_000


class Transcript:
    def __init__(self) -> None:
        self.messages: list[dict[str, Any]] = []
        self._room = _LONGEST_TRANSCRIPT

    def kept(self, text: str) -> str:
        """What there is room for, which this uses up."""
        text = redact(text, max(min(_LONGEST_TEXT, self._room), SHORTENED_TEXT))
        self._room -= len(text)
        return text

    def add(self, role: str, content: str, **details: Any) -> None:
        self.messages.append({"role": role, "content": self.kept(content), **details})

    def add_more(self, text: str) -> None:
        """A piece of a reply that is streamed."""
        if self.messages[-1]["role"] == "assistant" and "tool_calls" not in self.messages[-1]:
            earlier = self.messages.pop()["content"]
            self._room += len(earlier)
            text = earlier + text
        self.add("assistant", text)

    def add_call(self, tool: str, arguments: str) -> None:
        """A call that belongs to the latest reply, or begins one."""
        if self.messages[-1]["role"] != "assistant":
            self.add("assistant", "")
        call = {"name": redact(tool, SHORTENED_TEXT), "arguments": self.kept(arguments)}
        self.messages[-1].setdefault("tool_calls", []).append(call)

    def of(self, role: str) -> list[dict[str, Any]]:
        return [message for message in self.messages if message["role"] == role]
