"""One turn of an agent behind an OpenAI-style chat endpoint.

A turn may have called tools, so a failed one is never sent again: its episode is lost, and begun afresh.
"""

import json
import os
import re
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2

from sop_clients.agents.baselines.final_answer import without_reasoning
from sop_clients.errors import (
    AgentFailedError,
    AgentSetupError,
    CutOffError,
    DeclaredOutageError,
    OutageError,
)
from sop_clients.llm.blame import PROBE, Cause, cause_of, error_within
from sop_clients.redaction import redact
from sop_mcp._util.network import is_loopback

KEY_VARIABLE = "SOP_MCP_CHAT_KEY"

_CONNECT_SECONDS = 10.0
_BREAKDOWN = 500
_GATEWAY_GAVE_UP = (408, 502, 504, 524)
_SPOKEN = ("text", "output_text")


class _NoWordsError(Exception):
    """A reply that is no chat completion: its status, and its text."""


class ChatEndpoint:
    def __init__(self, url: str, model: str | None) -> None:
        parts = urlsplit(url)
        path = parts.path.rstrip("/") or "/v1"
        path = f"{path}/chat/completions" if re.search(r"/v\d+$", path) else parts.path
        self._url, self._model = parts._replace(path=path).geturl(), model or "agent"
        self.secrets = {unquote(parts.password or ""), *(value for _, value in parse_qsl(parts.query))}
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise AgentSetupError(f"{KEY_VARIABLE} has characters that no key has. Set it again.")
        self.client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            trust_env=not is_loopback(parts.hostname or ""),
        )
        self._reached = self._answered = False

    async def reply(self, messages: list[dict[str, str]], headers: dict[str, str]) -> tuple[str, Any]:
        """The agent's words, and the endpoint's count of tokens."""
        try:
            return await self._send(messages, headers)
        except _NoWordsError as error:
            status, text = error.args
        written = "\n".join(message["content"] for message in messages)
        cause = cause_of(status, text, written=written, pictures=False)
        about = f"the chat endpoint gave status {status} and no chat completion: {redact(text, 500)}"
        if status in _GATEWAY_GAVE_UP:
            raise CutOffError(about)
        if cause in (Cause.OVERFLOW, Cause.REFUSAL) and status <= _BREAKDOWN:
            raise AgentFailedError(about)
        if cause is Cause.REJECTION and self._answered:
            try:
                await self._send([{"role": "user", "content": PROBE}], headers)
            except _NoWordsError:
                raise OutageError(f"even a trivial request fails: {about}") from None
            raise AgentFailedError(about)
        if cause is not Cause.ACCOUNT and (cause is Cause.OUTAGE or status >= _BREAKDOWN or self._answered):
            raise DeclaredOutageError(about)
        raise AgentSetupError(
            f"--agent-chat cannot be used: {about} Check the address, --model and the key in {KEY_VARIABLE}."
        )

    async def _send(self, messages: list[dict[str, str]], headers: dict[str, str]) -> tuple[str, Any]:
        request = {"model": self._model, "messages": messages, "stream": False}
        try:
            response = await self.client.post(self._url, json=request, headers=headers)
        except httpx2.HTTPError as error:
            about = redact(f"{type(error).__name__}: {error}", 300)
            unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if unsent and not self._reached:
                raise AgentSetupError(f"Cannot reach --agent-chat ({about}). Check that it runs.") from None
            raise (OutageError if unsent else CutOffError)(f"the chat endpoint failed: {about}") from None
        self._reached = True
        try:
            completion = _read(response.raise_for_status())
        except (httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            raise _NoWordsError(response.status_code, response.text) from None
        self._answered = True
        return completion


def _read(response: httpx2.Response) -> tuple[str, Any]:
    """Some endpoints stream although they were asked not to. A whole reply is read as a stream of one."""
    streamed = "event-stream" in response.headers.get("Content-Type", "")
    data = re.findall(r"^data: *(\S[^\r\n]*)", response.text, re.MULTILINE) if streamed else [response.text]
    chunks = [json.loads(one) for one in data if one != "[DONE]"]
    if error := next(filter(None, map(error_within, chunks)), None):
        raise _NoWordsError(error[0], json.dumps(error[1]))
    choices = [choice for chunk in chunks for choice in chunk.get("choices", [])[:1]]
    if streamed and "[DONE]" not in data and not any(one.get("finish_reason") for one in choices):
        raise CutOffError("the chat endpoint's stream broke off")
    if not choices:
        raise _NoWordsError(response.status_code, response.text)
    pieces = [choice.get("delta") or {} for choice in choices] if streamed else [choices[0]["message"]]
    if any(choice.get("finish_reason") == "tool_calls" for choice in choices):
        raise AgentSetupError(
            "--agent-chat asked for a tool call. A chat agent must make its calls itself, at --port. "
            "To test a bare model, use --agent function_calling."
        )
    usage = next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None)
    return without_reasoning("".join(map(_words, pieces))).strip(), usage


def _words(message: dict[str, Any]) -> Any:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type", "text") in _SPOKEN)
    return content
