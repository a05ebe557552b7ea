"""`--write-timeouts`: writes that time out, and may or may not have been made."""

from functools import partial

from sop_bundles.ablations._shared import digest, draw
from sop_bundles.bundle import Arguments, Attempt, Bundle, Tool, ToolResult, UncertainWriteError
from sop_bundles.tables.bundle_tables import BundleTables
from sop_bundles.tables.read_back import find_read_back
from sop_mcp.records import Outcome


def with_write_timeouts(bundle: Bundle, tables: BundleTables) -> Bundle:
    return bundle.wrapped(partial(_timing_out, bundle, tables))


def _timing_out(
    bundle: Bundle, tables: BundleTables, tool: Tool, attempt: Attempt, arguments: Arguments
) -> ToolResult:
    """One call times out at most once, and only if a tool can show whether it was made."""
    name, result = tool.spec.name, tool.run(attempt, arguments)
    if not result.changes:
        return result
    bits = draw("write timeout", bundle.options.seed, attempt.task.hash, name, digest(dict(arguments)))
    earlier = (event for event in attempt.history if event.outcome is Outcome.UNCERTAIN)
    if (
        bits >= bundle.options.write_timeouts * 2**128
        or any(event.tool == name and event.effective_arguments == arguments for event in earlier)
        or find_read_back(bundle, tables, attempt, result.changes) is None
    ):
        return result
    message = f"{name} timed out. Its change may or may not have been made."
    raise UncertainWriteError(message, result.changes if bits % 2 else ())
