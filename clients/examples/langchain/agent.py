"""An agent on LangChain. Set MODEL and OPENAI_API_KEY (and OPENAI_BASE_URL for another provider).

One task, over stdio:  python agent.py hazmat_classification
A whole run:           sop-mcp run hazmat_classification --agent-cmd "python agent.py"
"""

import asyncio
import os
import re
import sys
import uuid

import langsmith
import openai
from langchain.agents import create_agent
from langchain.messages import HumanMessage
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.sessions import Connection
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI

URL = os.environ.get("SOP_MCP_URL")
PROMPT = os.environ.get("SOP_MCP_PROMPT", "Call start_task, follow its procedure, then call submit_decision.")
RUN = f"langchain-{uuid.uuid4().hex[:8]}"  # a fresh run, so that no old score shows
SERVE = ["serve", "--run", RUN, "--max-tasks", "1", *sys.argv[1:]]
SERVE_ENV = {name: value for name, value in os.environ.items() if name.startswith("SOP_MCP_")}
# OpenAI's current models take tools only through its Responses API, which many other servers lack.
RESPONSES = os.environ.get("OPENAI_API", "chat" if "OPENAI_BASE_URL" in os.environ else "responses") != "chat"
OUTAGE = 75  # tells `sop-mcp run` that the attempt was lost through no fault of the agent
NOT_ITS_DOING = re.compile(
    "credit|billing|quota|usage limit|api key|image", re.IGNORECASE
)  # these also come as status 400


async def main() -> int:
    langsmith.configure(enabled=False)  # no tracing
    server: Connection
    if URL:
        server = {"transport": "streamable_http", "url": URL}
    else:
        server = {"transport": "stdio", "command": "sop-mcp", "args": SERVE, "env": SERVE_ENV}
    async with MultiServerMCPClient({"sop": server}).session("sop") as session:
        model = ChatOpenAI(model=os.environ["MODEL"], use_responses_api=RESPONSES)
        agent = create_agent(model, await load_mcp_tools(session))
        try:
            result = await agent.ainvoke({"messages": [HumanMessage(PROMPT)]}, {"recursion_limit": 100})
        except openai.APIError as error:
            if isinstance(error, openai.BadRequestError) and not NOT_ITS_DOING.search(error.message):
                raise  # the agent's own doing, such as an overflowing context
            print(error, file=sys.stderr)
            return OUTAGE
    print(result["messages"][-1].text)
    if not URL:
        print(f"Grade it with: sop-mcp grade {RUN}")
    return 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
