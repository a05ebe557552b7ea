"""Two scripted agents on one built-in SOP, through a real server and a real MCP client."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sop_bundles.bundle import CallTool, Reference
from sop_bundles.key.key import KeyedBundle
from sop_bundles.planning import fresh_run_name
from sop_clients.agents.scripted import ScriptedAgent, reference_program
from sop_clients.runner import AgentSpec, RunOptions, run_agents
from sop_mcp.records import PlanOptions
from sop_mcp.store import Store

SOP = "hazmat_classification"
TASKS = 30

_ASSUMED = {
    "get_lab_report": {"status": "no_report"},
    "get_packaging_certificate": {"grade": "A", "expires_on": "9999-12-31"},
}


def _cutting_corners(bundle: KeyedBundle) -> Callable[[str], Reference]:
    """Reads the consignment and its safety sheet, but assumes what the two slower checks would say."""
    careful = reference_program(bundle)

    def solve(task_id: str, task_input: Mapping[str, Any], call: CallTool) -> Mapping[str, Any]:
        def call_or_assume(tool: str, /, **arguments: Any) -> Any:
            return _ASSUMED[tool] if tool in _ASSUMED else call(tool, **arguments)

        return careful(task_id)(task_input, call_or_assume)

    return lambda task_id: partial(solve, task_id)


def run_demo(store: Store) -> list[str]:
    """Record two fresh runs, and return their names: the careful agent's, then the corner-cutter's."""
    runs = []
    for name, program in (("careful", reference_program), ("corner-cutter", _cutting_corners)):
        options = RunOptions(run=fresh_run_name(f"demo {name}"), plan=PlanOptions(max_tasks=TASKS))
        runs += run_agents(store, [SOP], [AgentSpec(ScriptedAgent(name, program))], options)
    return runs
