"""A scripted model on loopback that speaks the OpenAI, Anthropic, Bedrock and Google wire formats.

    with model_endpoint(in_turn(Reply("Hello"), Failure(429))) as endpoint:
        use_dummy_credentials(monkeypatch)
        ... --model MODELS["openai"] --base-url endpoint.base_url("openai")
        endpoint.requests[0].texts

A script is any function from a `Request` to a `Reply`, a `Failure` or a `Garbage`.
"""

import json
import os
import threading
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.clients.model_streams import as_stream

KEY = "dummy-key-0123456789"
MODELS = {
    "openai": "openai:scripted",
    "anthropic": "anthropic:claude-scripted",
    "bedrock": "bedrock:us.anthropic.claude-scripted-v1:0",
    "google": "google:gemini-scripted",
}
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


def use_dummy_credentials(monkeypatch):
    """Hide the machine's own credentials and addresses from this process and its children."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "OTEL_", "LOGFIRE_")):
            monkeypatch.delenv(name)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, KEY)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "OTEL_SDK_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments. On the OpenAI wire, a string is sent as it is."""
    reasoning: str = ""
    refused: bool = False
    truncated: bool = False


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    code: str | None = None
    retry_after: int | None = 0


@dataclass
class Garbage:
    """Status 200 with this body."""

    body: bytes = b"<html>not a completion"
    content_type: str = "application/json"


def overflow(wire):
    """Each provider's way of saying that the prompt is too long."""
    return {
        "openai": Failure(400, "Too many tokens.", "context_length_exceeded"),
        "anthropic": Failure(400, "prompt is too long: 300000 tokens > 200000 maximum"),
        "bedrock": Failure(400, "Input is too long for requested model."),
        "google": Failure(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
    }[wire]


@dataclass
class Request:
    wire: str
    body: dict
    headers: dict
    path: str = ""

    @property
    def _messages(self):
        if self.wire == "responses":  # its items have a role only where they are messages
            return [
                {"role": "tool" if "output" in item else "assistant"} | item for item in self.body["input"]
            ]
        return self.body.get("messages") or self.body["contents"]

    @property
    def turn(self):
        """How many replies of the model the conversation holds."""
        return sum(message["role"] in ("assistant", "model") for message in self._messages)

    @property
    def texts(self):
        """The text of each prompt and tool result, in order; without the model's own."""
        system = (
            self.body.get("system") or self.body.get("systemInstruction") or self.body.get("instructions")
        )
        return list(_texts([system, *(m for m in self._messages if m["role"] not in ("assistant", "model"))]))

    @property
    def tools(self):
        listed = self.body.get("tools") or self.body.get("toolConfig", {}).get("tools", [])
        if self.wire == "google":
            listed = [tool for group in listed for tool in group.get("functionDeclarations", ())]
        return [
            (tool.get("function") or tool.get("toolSpec") or tool).get("name") or tool["type"]
            for tool in listed
        ]

    @property
    def settings(self):
        """The temperature, token limit and stop sequences, under the same names for every wire."""
        given = self.body.get("inferenceConfig") or self.body.get("generationConfig") or self.body
        names = {
            "temperature": ("temperature",),
            "max_tokens": ("max_tokens", "max_completion_tokens", "maxTokens", "maxOutputTokens"),
            "stop": ("stop", "stop_sequences", "stopSequences"),
        }
        return {name: given[key] for name, keys in names.items() for key in keys if key in given}


def _texts(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
    elif isinstance(node, dict):
        if "functionResponse" in node:
            yield from _texts(list(node["functionResponse"]["response"].values()))
        for key in ("content", "text", "parts", "toolResult", "output"):
            yield from _texts(node.get(key))


def in_turn(*answers):
    """A script that gives these answers to successive requests, and then the last one for ever."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def _openai(reply, calls):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.refused:
        message["refusal"] = "I cannot help with that."
    if calls:
        message["tool_calls"] = [
            {
                "id": id_,
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for id_, name, given in calls
        ]
    finish = "length" if reply.truncated else "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
    }


def _responses(reply, calls):
    text = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": [text]}
    output = [message] if reply.text else []
    for id_, name, given in calls:
        if isinstance(given, str):  # a tool that takes free text
            call = {"type": "custom_tool_call", "input": given}
        else:
            call = {"type": "function_call", "arguments": json.dumps(given)}
        namespace, _, tool = name.rpartition("/")
        call |= {"namespace": namespace} if namespace else {}
        output.append(call | {"id": f"fc_{id_}", "call_id": id_, "name": tool, "status": "completed"})
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": output,
        "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS},
    }


def _stop_reason(reply, refusal):
    if reply.refused:
        return refusal
    return "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"


def _anthropic(reply, calls):
    content = [{"type": "thinking", "thinking": reply.reasoning, "signature": "s"}] if reply.reasoning else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": id_, "name": name, "input": given} for id_, name, given in calls]
    return {
        "id": f"msg_{uuid.uuid4().hex}",  # Claude Code joins messages that have one id
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": content,
        "stop_reason": _stop_reason(reply, "refusal"),
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _bedrock(reply, calls):
    thought = {"reasoningContent": {"reasoningText": {"text": reply.reasoning, "signature": "s"}}}
    content = [thought] if reply.reasoning else []
    content += [{"text": reply.text}] if reply.text else []
    content += [{"toolUse": {"toolUseId": id_, "name": name, "input": given}} for id_, name, given in calls]
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": _stop_reason(reply, "content_filtered"),
        "usage": usage | {"totalTokens": INPUT_TOKENS + OUTPUT_TOKENS},
        "metrics": {"latencyMs": 1},
    }


def _google(reply, calls):
    parts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    parts += [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"id": id_, "name": name, "args": given}} for id_, name, given in calls]
    finish = "SAFETY" if reply.refused else "MAX_TOKENS" if reply.truncated else "STOP"
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
        "modelVersion": "scripted",
    }


_REPLIES = {
    "openai": _openai,
    "responses": _responses,
    "anthropic": _anthropic,
    "bedrock": _bedrock,
    "google": _google,
}
# By status: Anthropic's and OpenAI's type, Bedrock's exception, Google's status.
_ERRORS = {
    400: ("invalid_request_error", "ValidationException", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UnrecognizedClientException", "UNAUTHENTICATED"),
    404: ("not_found_error", "ResourceNotFoundException", "NOT_FOUND"),
    405: ("invalid_request_error", "UnknownOperationException", "UNKNOWN"),
    429: ("rate_limit_error", "ThrottlingException", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "InternalServerException", "INTERNAL"),
    503: ("api_error", "ServiceUnavailableException", "UNAVAILABLE"),
}


def _render(request, answer):
    """The status, headers and body."""
    if isinstance(answer, Garbage):
        return 200, {"Content-Type": answer.content_type}, answer.body
    if isinstance(answer, Reply):
        calls = [(f"call_{request.turn}_{i}", name, given) for i, (name, given) in enumerate(answer.calls)]
        return 200, {}, json.dumps(_REPLIES[request.wire](answer, calls)).encode()
    kind, exception, status = _ERRORS[answer.status]
    headers = {} if answer.retry_after is None else {"Retry-After": str(answer.retry_after)}
    body = {
        "openai": {"error": {"message": answer.message, "type": kind, "code": answer.code}},
        "anthropic": {"type": "error", "error": {"type": kind, "message": answer.message}},
        "bedrock": {"message": answer.message},
        "google": {"error": {"code": answer.status, "message": answer.message, "status": status}},
    }["openai" if request.wire == "responses" else request.wire]
    return answer.status, headers | {"x-amzn-ErrorType": exception}, json.dumps(body).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        wire = "responses" if self.path.endswith("/responses") else self.path.split("/")[1]
        request = Request(wire, body, {k.lower(): v for k, v in self.headers.items()}, self.path)
        self.server.requests.append(request)
        answer = self.server.script(request)
        status, headers, content = _render(request, answer)
        if isinstance(answer, Reply) and (body.get("stream") or "alt=sse" in self.path):
            headers, content = {"Content-Type": "text/event-stream"}, as_stream(wire, json.loads(content))
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):  # a client may have given up waiting
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Endpoint(ThreadingHTTPServer):
    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []

    def base_url(self, wire="openai"):
        return f"http://127.0.0.1:{self.server_port}/{wire}"


@contextmanager
def model_endpoint(script):
    with Endpoint(script) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()
