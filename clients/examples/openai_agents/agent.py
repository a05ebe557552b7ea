"""An agent on the OpenAI Agents SDK. Set MODEL and OPENAI_API_KEY (and OPENAI_BASE_URL for another provider).

One task, over stdio:  python agent.py hazmat_classification
A whole run:           sop-mcp run hazmat_classification --agent-cmd "python agent.py"
"""

import asyncio
import os
import re
import sys
import uuid

import openai
from agents import Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, set_tracing_disabled
from agents.mcp import MCPServer, MCPServerStdio, MCPServerStreamableHttp

URL = os.environ.get("SOP_MCP_URL")
PROMPT = os.environ.get("SOP_MCP_PROMPT", "Call start_task, follow its procedure, then call submit_decision.")
RUN = f"openai-agents-{uuid.uuid4().hex[:8]}"  # a fresh run, so that no old score shows
SERVE = ["serve", "--run", RUN, "--max-tasks", "1", *sys.argv[1:]]
SERVE_ENV = {name: value for name, value in os.environ.items() if name.startswith("SOP_MCP_")}
# OpenAI's current models take tools only through its Responses API, which many other servers lack.
RESPONSES = os.environ.get("OPENAI_API", "chat" if "OPENAI_BASE_URL" in os.environ else "responses") != "chat"
OUTAGE = 75  # tells `sop-mcp run` that the attempt was lost through no fault of the agent
NOT_ITS_DOING = re.compile(
    "credit|billing|quota|usage limit|api key|image", re.IGNORECASE
)  # these also come as status 400


async def main() -> None:
    set_tracing_disabled(True)  # else each conversation is also uploaded as a trace
    server: MCPServer
    if URL:
        server = MCPServerStreamableHttp({"url": URL}, client_session_timeout_seconds=60)
    else:
        server = MCPServerStdio(
            {"command": "sop-mcp", "args": SERVE, "env": SERVE_ENV}, client_session_timeout_seconds=60
        )
    model = (OpenAIResponsesModel if RESPONSES else OpenAIChatCompletionsModel)(
        os.environ["MODEL"], openai.AsyncOpenAI()
    )
    await server.connect()
    try:
        result = await Runner.run(Agent("operator", model=model, mcp_servers=[server]), PROMPT, max_turns=50)
    finally:
        await server.cleanup()
    print(result.final_output)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except openai.APIError as error:
        if isinstance(error, openai.BadRequestError) and not NOT_ITS_DOING.search(error.message):
            raise  # the agent's own doing, such as an overflowing context
        print(error, file=sys.stderr)
        sys.exit(OUTAGE)
    if not URL:
        print(f"Grade it with: sop-mcp grade {RUN}")
