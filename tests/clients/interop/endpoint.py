"""An OpenAI-compatible endpoint on loopback, whose "model" is the scripted agent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.clients.interop.support import next_call

KEY = "not-a-real-key"


class ScriptedModel:
    def __init__(self, failures=(), mistakes=0):
        self.failures = list(failures)
        """HTTP statuses for the first requests, each alone or with a message."""
        self.mistakes = mistakes
        """Calls that the SOP's tool rejects, made straight after start_task."""
        self.calls = 0
        """To the SOP's tools, in the last conversation that reached its end."""
        self.faults = []

    def reply(self, request):
        tools = {tool["function"]["name"]: tool["function"] for tool in request["tools"]}
        pinned = "sop_episode" not in tools["submit_decision"]["parameters"]["properties"]
        texts = [(message["role"], _text(message.get("content"))) for message in request["messages"]]
        # smolagents hands results back as a user's messages.
        results = [text for role, text in texts if role == "tool" or text.startswith("Observation:")]
        values = [json.JSONDecoder().raw_decode(text, text.index("{"))[0] for text in results]
        rejected = values[1 : 1 + self.mistakes]
        assert all("error" in json.dumps(value) for value in rejected), rejected
        if values and len(rejected) < self.mistakes:
            tool, arguments = next_call(values[:1], pinned=pinned)
            step = (tool, {**arguments, "consignment_id": "no-such-consignment"})
        else:
            step = next_call(values[:1] + values[1 + self.mistakes :], pinned=pinned)
        if step is None:
            self.calls = len(values) - 2
            if "final_answer" not in tools:
                return {"role": "assistant", "content": "Decision submitted."}
            step = ("final_answer", {"answer": "Decision submitted."})
        name, arguments = step
        assert arguments.keys() <= tools[name]["parameters"].get("properties", {}).keys()
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{len(values)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}


def _text(content):
    return "".join(part["text"] for part in content) if isinstance(content, list) else content or ""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if model.failures:
            failure = model.failures.pop(0)
            status, message = failure if isinstance(failure, tuple) else (failure, "Scripted failure.")
            return self._send(status, {"error": {"message": message}})
        try:
            assert (self.path, self.headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
            message = model.reply(request)
        except Exception as error:  # noqa: BLE001 (raised again in the test's own thread)
            model.faults.append(error)
            return self._send(400, {"error": {"message": repr(error)}})
        ending = "tool_calls" if "tool_calls" in message else "stop"
        completion = {"id": "scripted", "object": "chat.completion", "created": 1, "model": request["model"]}
        completion["choices"] = [{"index": 0, "message": message, "finish_reason": ending}]
        completion["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        return self._send(200, completion)

    def _send(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Should-Retry", "false")  # one failure is one outage, with no back-off to wait for
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(model):
    """Yields the environment variables that point an example at the model."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.model = model
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1"
            yield {"MODEL": "scripted", "OPENAI_BASE_URL": url, "OPENAI_API_KEY": KEY}
        finally:
            server.shutdown()
            thread.join()
            if model.faults:
                raise model.faults[0]
