"""An agent on smolagents. Set MODEL and OPENAI_API_KEY (and OPENAI_BASE_URL for another provider).

One task, over stdio:  python agent.py hazmat_classification
A whole run:           sop-mcp run hazmat_classification --agent-cmd "python agent.py"
"""

import os
import re
import sys
import uuid

import openai
from mcp import StdioServerParameters
from smolagents import AgentGenerationError, MCPClient, OpenAIModel, ToolCallingAgent

URL = os.environ.get("SOP_MCP_URL")
PROMPT = os.environ.get("SOP_MCP_PROMPT", "Call start_task, follow its procedure, then call submit_decision.")
RUN = f"smolagents-{uuid.uuid4().hex[:8]}"  # a fresh run, so that no old score shows
SERVE = ["serve", "--run", RUN, "--max-tasks", "1", *sys.argv[1:]]
SERVE_ENV = {name: value for name, value in os.environ.items() if name.startswith("SOP_MCP_")}
OUTAGE = 75  # tells `sop-mcp run` that the attempt was lost through no fault of the agent
NOT_ITS_DOING = re.compile(
    "credit|billing|quota|usage limit|api key|image", re.IGNORECASE
)  # these also come as status 400


def main() -> None:
    stdio = StdioServerParameters(command="sop-mcp", args=SERVE, env=SERVE_ENV)
    with MCPClient({"url": URL} if URL else stdio, structured_output=False) as tools:
        agent = ToolCallingAgent(tools, OpenAIModel(os.environ["MODEL"]), max_steps=50, verbosity_level=0)
        print(agent.run(PROMPT))


if __name__ == "__main__":
    try:
        main()
    except AgentGenerationError as error:
        cause = error.__cause__
        rejected = isinstance(cause, openai.BadRequestError) and not NOT_ITS_DOING.search(cause.message)
        if rejected or not isinstance(cause, openai.APIError):
            raise  # the agent's own doing, such as an overflowing context
        print(error, file=sys.stderr)
        sys.exit(OUTAGE)
    if not URL:
        print(f"Grade it with: sop-mcp grade {RUN}")
