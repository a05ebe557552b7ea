"""Takes agents through SOPs, each episode on an endpoint of its own, and records every attempt.

with open_store() as store:
    [run] = run_agents(store, ["hazmat_classification"], [AgentSpec("reference")])
"""

from sop_clients.agents.spec import AgentSpec
from sop_clients.runner.run import RunOptions, run_agents, run_agents_async

__all__ = ["AgentSpec", "RunOptions", "run_agents", "run_agents_async"]
