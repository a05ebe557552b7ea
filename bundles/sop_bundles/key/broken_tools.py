"""Tells a broken tool from one that an agent's arguments broke, by whether the reference gets past it.

Only that much of the reference program's work reaches the agent: no answer does.
"""

from functools import lru_cache

from sop_bundles.bundle import Arguments, Attempt, Tool, ToolFailureError, ToolResult
from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.reference import run_reference
from sop_mcp.records import Failure


def excusing_broken_tools(bundle: KeyedBundle) -> KeyedBundle:
    """The bundle, in which a tool's failure loses the episode if it also stops the reference on that task."""

    @lru_cache(maxsize=1024)
    def stopped_by(task_id: str) -> str | None:
        solution = run_reference(bundle, bundle.tasks_by_id[task_id])
        last = solution.events[-1] if solution.events else None
        return last.tool if last and last.failure and solution.decision is None else None

    def run(tool: Tool, attempt: Attempt, arguments: Arguments) -> ToolResult:
        try:
            return tool.run(attempt, arguments)
        except ToolFailureError as error:
            if error.failure is Failure.UNAVAILABLE or stopped_by(attempt.task.id) != tool.spec.name:
                raise
            message = f"{str(error).rstrip('.')}. It fails for the reference program too."
            raise ToolFailureError(message, Failure.UNAVAILABLE) from error

    return bundle.wrapped(run)
