"""The servers that ours is measured against: `python -m benchmarks.peers NAME [PORT]`.

Each has one tool that does nothing. It is `async`, which spares the peer a thread.
All HTTP ones run on uvloop and httptools, as ours does.
"""

import json
import logging
import sys


async def nothing(key: str) -> str:
    return key


def stock(**options):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("stock", log_level="ERROR")
    server.add_tool(nothing)
    return server.streamable_http_app(**options)


def fast():
    from fastmcp import FastMCP

    server = FastMCP("fastmcp")
    server.tool(nothing)
    return server.http_app()


def echo():
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    async def answer(request):
        message = json.loads(await request.body())
        text = message.get("params", {}).get("arguments", {}).get("key", "")
        result = {"content": [{"type": "text", "text": text}]}
        return JSONResponse({"jsonrpc": "2.0", "id": message.get("id"), "result": result})

    return Starlette(routes=[Route("/mcp", answer, methods=["POST"])])


def bare_stdio():
    import anyio
    import mcp_types as types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    async def list_tools(ctx, params):
        return types.ListToolsResult(tools=[types.Tool(name="nothing", input_schema={"type": "object"})])

    async def serve():
        server = Server("bare", on_list_tools=list_tools)
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    anyio.run(serve)


HTTP = {
    "MCPServer": stock,
    "MCPServer, stateless JSON": lambda: stock(stateless_http=True, json_response=True),
    "fastmcp": fast,
    "Starlette echo": echo,
}

if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        bare_stdio()
    else:
        import uvicorn

        app = HTTP[sys.argv[1]]()
        logging.disable(logging.WARNING)
        options = {"loop": "uvloop", "http": "httptools", "access_log": False, "timeout_keep_alive": 600}
        uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), **options)
