"""What is kept of a conversation with a model: no secrets, and a bounded size."""

import json
from typing import TYPE_CHECKING, Any

from sop_clients.redaction import redact

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

_LONGEST_TEXT = 32_000
_LONGEST_TRANSCRIPT = 500_000
_SHORTENED_TEXT = 200
_MOST_CALLS = 50


class Transcript:
    def __init__(self, sop: str = "") -> None:
        self._sop = sop
        self._room = _LONGEST_TRANSCRIPT
        self._messages: list[dict[str, Any]] = []
        self.turns = 0

    def _kept(self, text: str) -> str:
        text = redact(text, max(min(_LONGEST_TEXT, self._room), _SHORTENED_TEXT))
        self._room -= len(text)
        return text

    def add(self, role: str, content: str, tool: str | None = None) -> None:
        if role == "system" and self._sop:
            content = content.replace(self._sop, "[the procedure's text, which the run's plan holds]")
        named = {} if tool is None else {"name": redact(tool, _SHORTENED_TEXT)}
        self._messages.append({"role": role, "content": self._kept(content), **named})

    def add_more(self, text: str) -> None:
        """A piece of a reply that is streamed."""
        if self._messages[-1]["role"] == "assistant" and "tool_calls" not in self._messages[-1]:
            earlier = self._messages.pop()["content"]
            self._room += len(earlier)
            text = earlier + text
        self.add("assistant", text)

    def add_call(self, tool: str, arguments: object) -> None:
        """A call that belongs to the latest reply, or begins one."""
        if self._messages[-1]["role"] != "assistant":
            self.add("assistant", "")
        self._add_call(tool, json.dumps(arguments))

    def _add_call(self, tool: str, arguments: str) -> None:
        call = {"name": redact(tool, _SHORTENED_TEXT), "arguments": self._kept(arguments)}
        self._messages[-1].setdefault("tool_calls", []).append(call)

    @property
    def messages(self) -> tuple[dict[str, Any], ...]:
        return tuple(self._messages)

    @property
    def has_reply(self) -> bool:
        return any(message["role"] == "assistant" for message in self._messages)

    @property
    def last_words(self) -> str:
        said = (message["content"] for message in reversed(self._messages) if message["role"] == "assistant")
        return next(said, "")

    def add_reply(self, reply: "ModelResponse", seconds: float) -> None:
        message: dict[str, Any] = {
            "role": "assistant",
            "content": self._kept(reply.text or ""),
            "input_tokens": reply.usage.input_tokens,
            "output_tokens": reply.usage.output_tokens,
            "seconds": round(seconds, 3),
            "finish_reason": reply.finish_reason,
        }
        if reply.thinking:
            message["reasoning"] = self._kept(reply.thinking)
        self._messages.append(message)
        for call in reply.tool_calls[:_MOST_CALLS]:
            self._add_call(
                call.tool_name, call.args if isinstance(call.args, str) else call.args_as_json_str()
            )
