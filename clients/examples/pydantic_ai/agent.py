"""An agent on Pydantic AI. Set MODEL and OPENAI_API_KEY (and OPENAI_BASE_URL for another provider).

One task, over stdio:  python agent.py hazmat_classification
A whole run:           sop-mcp run hazmat_classification --agent-cmd "python agent.py"
"""

import asyncio
import os
import re
import sys
import uuid

import openai
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent, ModelAPIError
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

URL = os.environ.get("SOP_MCP_URL")
PROMPT = os.environ.get("SOP_MCP_PROMPT", "Call start_task, follow its procedure, then call submit_decision.")
RUN = f"pydantic-ai-{uuid.uuid4().hex[:8]}"  # a fresh run, so that no old score shows
SERVE = ["serve", "--run", RUN, "--max-tasks", "1", *sys.argv[1:]]
SERVE_ENV = {name: value for name, value in os.environ.items() if name.startswith("SOP_MCP_")}
# OpenAI's current models take tools only through its Responses API, which many other servers lack.
RESPONSES = os.environ.get("OPENAI_API", "chat" if "OPENAI_BASE_URL" in os.environ else "responses") != "chat"
OUTAGE = 75  # tells `sop-mcp run` that the attempt was lost through no fault of the agent
NOT_ITS_DOING = re.compile(
    "credit|billing|quota|usage limit|api key|image", re.IGNORECASE
)  # these also come as status 400


async def main() -> None:
    server = URL or StdioTransport("sop-mcp", SERVE, SERVE_ENV, keep_alive=False)
    # "failed" shows a tool's error to the model; by default, a second error in a row would end the run.
    toolset = MCPToolset[None](server, tool_error_behavior="failed", init_timeout=60)
    model = (OpenAIResponsesModel if RESPONSES else OpenAIChatModel)(os.environ["MODEL"])
    agent = Agent(model, toolsets=[toolset])  # not instrumented: no tracing
    result = await agent.run(PROMPT)
    print(result.output)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except ModelAPIError as error:
        cause = error.__cause__
        rejected = isinstance(cause, openai.BadRequestError) and not NOT_ITS_DOING.search(cause.message)
        if rejected or not isinstance(cause, openai.APIError):
            raise  # the agent's own doing, such as an overflowing context
        print(error, file=sys.stderr)
        sys.exit(OUTAGE)
    if not URL:
        print(f"Grade it with: sop-mcp grade {RUN}")
