"""Real servers and real clients for tests."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

from mcp import Client, StdioServerParameters

from tests.support import SOP_MCP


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
