"""Runs on the Python SDK 1.x. Makes the calls that it reads from stdin, and prints each result on a line."""

import asyncio
import json
import sys
from importlib.metadata import version

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


async def main(target, *arguments):
    if target.startswith("http://"):
        transport = streamable_http_client(target)
    else:
        transport = stdio_client(StdioServerParameters(command=target, args=list(arguments)))
    async with transport as (read, write, *_), ClientSession(read, write) as session:
        print(version("mcp"), (await session.initialize()).protocolVersion, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await session.call_tool(*json.loads(line))
            print(result.content[0].text, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
