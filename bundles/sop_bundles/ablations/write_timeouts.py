"""`--write-timeouts`: writes that time out, and may or may not have been made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sop_bundles.ablations._shared import Wrapper, digest, draw
from sop_bundles.bundle import Attempt, Bundle, ToolResult, UncertainWriteError
from sop_bundles.tables.read_back import find_read_back
from sop_mcp.records import Outcome


def with_write_timeouts(bundle: Bundle) -> Bundle:
    if bundle.table_tools is None:
        warning = f"{bundle.name} has no tables, so none of its writes will time out."
        return replace(bundle, warnings=(*bundle.warnings, warning))
    return replace(bundle, toolbox=_TimingOut(bundle))


class _TimingOut(Wrapper):
    """One call times out at most once, and only if a tool can show whether it was made."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle.toolbox)
        self._bundle = bundle
        self._threshold = bundle.options.write_timeouts * 2**128

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        result = ToolResult.of(self._inner.run(attempt, tool, arguments))
        if not result.changes:
            return result
        bits = draw(
            "write timeout", self._bundle.options.seed, attempt.task.hash, tool, digest(dict(arguments))
        )
        earlier = (event for event in attempt.history if event.outcome is Outcome.UNCERTAIN)
        if (
            bits >= self._threshold
            or any(event.tool == tool and event.effective_arguments == arguments for event in earlier)
            or find_read_back(self._bundle, attempt, result.changes) is None
        ):
            return result
        message = f"{tool} timed out. Its change may or may not have been made."
        raise UncertainWriteError(message, result.changes if bits % 2 else ())
