"""`--faults`: calls that fail before the tool runs, and pass when they are made again."""

from functools import partial

from sop_bundles.ablations._shared import digest, draw
from sop_bundles.bundle import Arguments, Attempt, Bundle, Tool, ToolResult, TransientError
from sop_mcp.records import Outcome, PlanOptions

_MOST_IN_A_ROW = 2
_REACHED_THE_TOOL = (Outcome.OK, Outcome.EMPTY, Outcome.ERROR, Outcome.FAULT, Outcome.UNCERTAIN)
_CAUSES = (
    "timed out before it could start",
    "is over its rate limit",
    "is unavailable for the moment",
)


def with_faults(bundle: Bundle) -> Bundle:
    return bundle.wrapped(partial(_unreliable, bundle.options))


def _unreliable(options: PlanOptions, tool: Tool, attempt: Attempt, arguments: Arguments) -> ToolResult:
    """Only earlier tries of the same call count, so the order of other calls changes nothing."""
    name, call = tool.spec.name, digest(dict(arguments))
    tries = [
        event.outcome
        for event in attempt.history
        if event.tool == name
        and event.effective_arguments == arguments  # quick, but takes True for 1
        and event.outcome in _REACHED_THE_TOOL
        and digest(event.effective_arguments) == call
    ]
    cleared = tries[-_MOST_IN_A_ROW:] == [Outcome.FAULT] * _MOST_IN_A_ROW
    bits = draw("fault", options.seed, attempt.task.hash, name, call, len(tries))
    if not cleared and bits < options.faults * 2**128:
        cause = _CAUSES[bits % len(_CAUSES)]
        raise TransientError(f"{name} {cause}. Nothing was done; the same call can be made again.")
    return tool.run(attempt, arguments)
