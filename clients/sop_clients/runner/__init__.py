"""Takes agents through SOPs, each episode on an endpoint of its own, and records every attempt.

with open_store() as store:
    [run] = run_agents(store, ["hazmat_classification"], [AgentSpec("reference")])
"""

from sop_clients.agents.spec import AgentSpec
from sop_clients.runner.run import Runner, RunOptions, run_agents

__all__ = ["AgentSpec", "RunOptions", "Runner", "run_agents"]
