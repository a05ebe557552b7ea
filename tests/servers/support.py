"""Real servers and real clients for tests."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

from mcp import Client, StdioServerParameters

from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import plan_run
from sop_mcp.errors import StoreError
from sop_mcp.records import PlanOptions
from sop_mcp.store import Store
from sop_servers.hosting import running_server
from tests.support import ROOT, SOP_MCP


def write_claims(folder, verdicts=("valid", "invalid", "valid", "under review", "invalid", "valid")):
    """A bundle with no code. The verdict cannot be told from anything that the agent sees."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sop.txt").write_text("Look the claim up, then give its verdict.\n", encoding="utf-8")
    rows = [f"C{n},{n * 10},{verdict}" for n, verdict in enumerate(verdicts)]
    (folder / "test_set.csv").write_text("\n".join(["claim,amount,verdict", *rows]), encoding="utf-8")
    metadata = {
        "input_columns": ["claim"],
        "output_columns": ["verdict"],
        "arguments": "enforce",
        "column_types": {"amount": "integer"},
        "decision": {"verdict": {"type": "label", "labels": ["valid", "invalid", "under review"]}},
        "lookups": {"get_claim": {"key": "claim", "columns": ["amount"]}},
    }
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    return folder


def copy_refunds(folder):
    """The bundle of `new --tables`. Its task Q-1 calls for a refund of 84.50 on PO-101, and an email."""
    return shutil.copytree(ROOT / "bundles/sop_bundles/templates/tables", folder)


@contextmanager
def served(*arguments, **options):
    """Run `sop-mcp serve --http` on a free port (unless one is given), and stop it afterwards."""
    command = [*SOP_MCP, "serve", "--http", "--port", "0", *map(str, arguments)]
    with (
        tempfile.NamedTemporaryFile("a+", encoding="utf-8") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, **options) as process,
    ):

        def read_log():
            log.seek(0)
            return log.read()

        try:
            line = process.stdout.readline()
            assert line, read_log()
            yield SimpleNamespace(**json.loads(line), process=process, log=read_log)
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def hosted(store, *folders, run="r", limits=None, pinned_only=False, **options):
    """An HTTP server in this process, which starts much faster than the command."""
    bundles = [load_bundle(folder, PlanOptions(**options)) for folder in folders]
    served = list(zip(bundles, plan_run(store, bundles, run), strict=True))
    try:
        with running_server(store, served, limits=limits, pinned_only=pinned_only) as server:
            yield server
    finally:
        for bundle in bundles:
            bundle.close()


def stdio_client(*arguments, **options):
    """An SDK client that starts `sop-mcp serve` itself."""
    command, *rest = [*SOP_MCP, "serve", *map(str, arguments)]
    return Client(StdioServerParameters(command=command, args=rest, env=dict(os.environ)), **options)


def _strict(constant):
    raise AssertionError(f"{constant} is not JSON")


async def call(client, tool, /, *, error=False, **arguments):
    """Call a tool, check that the reply is one block of strict JSON, and return its value."""
    result = await client.call_tool(tool, arguments)
    (block,) = result.content
    assert result.is_error == error, block.text
    return json.loads(block.text, parse_constant=_strict)


async def refused(client, tool, /, **arguments):
    """The message of a call that must fail."""
    return (await call(client, tool, error=True, **arguments))["error"]


def post(url, body, **headers):
    """One raw request, for what the SDK's client would not send. Returns the status and the text."""
    parts = urlsplit(url)
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(
            "POST", parts.path, body if isinstance(body, str) else json.dumps(body), usual | headers
        )
        response = connection.getresponse()
        return response.status, response.read().decode()


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def raw_call(url, tool, /, **arguments):
    """A tool's value or its `{"error": ...}`, with no client in between that might retry."""
    status, text = post(url, request("tools/call", name=tool, arguments=arguments))
    if status != 200:
        raise ConnectionError(f"HTTP {status}: {text}")
    return json.loads(json.loads(text)["result"]["content"][0]["text"], parse_constant=_strict)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def failing(monkeypatch, method, times, *, after_commit=False):
    """Make a method of the store fail so many times, as in an outage."""
    real, left = getattr(Store, method), [None] * times

    def flaky(*arguments, **options):
        if not left:
            return real(*arguments, **options)
        left.pop()
        if after_commit:
            real(*arguments, **options)
        raise StoreError("The store is away.")

    monkeypatch.setattr(Store, method, flaky)


def with_arguments(folder, claim=None, properties=None, **keywords):
    """Give `get_claim` of `write_claims` a schema of its own."""
    listed = {"claim": {"type": "string", **(claim or {})}, **(properties or {})}
    schema = {"type": "object", "properties": listed, "required": ["claim"], **keywords}
    (folder / "toolspecs.json").write_text(
        json.dumps([{"name": "get_claim", "inputSchema": schema}]), encoding="utf-8"
    )


def health(url):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status
