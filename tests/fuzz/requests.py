"""The parsers of HTTP requests: an agent's to the server, and a browser's or a program's to the grader."""

import itertools
import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import quote

import uvicorn

from sop_grader.service.app import grader_app
from sop_mcp._util.network import listen
from sop_mcp.store import open_store
from tests.fuzz.agent_text import CALLS
from tests.fuzz.bundle_files import DESK
from tests.fuzz.parser import Parser, as_files, write_files
from tests.grader.support import FAILED, record, sop
from tests.servers.support import hosted, raw_call, request
from tests.servers.test_clients import HELLO, MODERN
from tests.support import ROOT

ADDRESSES = (
    "/?q=a&name=o&agent=&sop=refunds&offset=0&limit=1",
    "/runs/one?metric=tsr",
    "/episodes?run=one&sop=refunds&result=failures&cause=unwanted_change&q=Q-1",
    "/table?run=one&run=two",
    "/review?run=one&run=two",
    "/compare?base=one&new=two&margin=0.05&shared_only=true",
    "/compare/task?base=ccad8af6&new=48b159ac",
    "/episodes/ccad8af629fe4714",
    "/api/runs/one?min_tsr=0.5",
    "/api/episodes?run=two&offset=1&limit=2",
    "/api/compare?base=one&new=two",
    "/api/review?run=one&run=two",
)
_EPISODE, _CALLS_IN_AN_EPISODE = "EPISODE", 20


def exchange(port, method, path, body, headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def messages():
    calls = (*CALLS[:2], CALLS[-1], ("start_task", {"task_id": "a", "resume": True}))
    asked = [
        *(
            ("tools/call", {"name": name, "arguments": {"sop_episode": _EPISODE} | given})
            for name, given in calls
        ),
        ("resources/read", {"uri": "sop://desk/text"}),
        ("prompts/get", {"name": "do_procedure"}),
    ]
    older = [request("initialize", **HELLO), *(request(method, **params) for method, params in asked)]
    newer = [request(method, **params, _meta=MODERN) for method, params in asked[1:2]]
    return [{"2025-11-25.json": one} for one in older] + [{"2026-07-28.json": one} for one in newer]


@contextmanager
def server(folder):
    """Gives its port, and for each request an episode. All that it records must then be gradable."""
    desk, db = write_files(folder / "desk", as_files(DESK)), folder / "store.db"
    with open_store(db) as store, hosted(store, desk, trials=10_000) as running:
        started = (raw_call(running.sop_url("desk"), "start_task") for _ in itertools.count())
        handles = (task.get("sop_episode", "") for task in started for _ in range(_CALLS_IN_AN_EPISODE))
        yield int(running.url.rpartition(":")[2]), handles
    sop("grade", "r", "--db", db)


def message_answered(files, running):
    ((name, body),), (port, handles) = files.items(), running
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": name.removesuffix(".json"),
    }
    if name.startswith("2026"):
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": CALLS[1][0]}
    body = body.replace(_EPISODE.encode(), next(handles).encode())
    status, text = exchange(port, "POST", "/sops/desk/mcp", body, headers)
    reply = json.loads(text or "{}")
    assert status < 500 and reply.get("error", {}).get("code") != -32603, text
    return "result" in reply


@contextmanager
def grader(folder):
    """Gives its port."""
    sop("import", ROOT / "tests/formats/2/export.jsonl", "--db", folder / "db")
    sop("rename", "kept", "one", "--db", folder / "db")
    record(folder / "db", "two", lambda _: FAILED, ROOT / "tests/formats/2/refunds")
    with open_store(folder / "db") as store, listen("127.0.0.1", 0) as listener:
        app = grader_app(store, token="token", code="code", max_upload=1)
        running = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            running.should_exit = True
            thread.join()


def address_answered(files, port):
    path = "/" + quote(files["address"][1:8000], safe="/?&=%+")
    status, text = exchange(port, "GET", path, None, {"Authorization": "Bearer token"})
    assert status < 500, text
    return status == 200


PARSERS = {
    "messages": Parser(message_answered, messages, "servers/sop_servers/episodes/service.py", setup=server),
    "addresses": Parser(
        address_answered,
        lambda: [{"address": address} for address in ADDRESSES],
        "grader/sop_grader/service/p*.py grader/sop_grader/checks/process.py",
        setup=grader,
    ),
}
