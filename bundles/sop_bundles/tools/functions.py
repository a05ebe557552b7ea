"""Calls a tool's Python function: ours in this process, or a user's in a worker."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from sop_bundles.bundle import Arguments, Attempt, Call, ToolError, ToolFailureError
from sop_bundles.files.json_values import to_json
from sop_bundles.tools.protocol import Tables
from sop_mcp.records import SUBMIT_TOOL, Event, Failure

ToolFunction = Callable[..., Any]


@lru_cache(maxsize=1024)
def before_tables(function: ToolFunction) -> int | None:
    """How many of `task` and `calls` a function takes before `tables`; None if it does not declare that."""
    names = list(inspect.signature(function).parameters)
    return min(names.index("tables"), 2) if "tables" in names else None


def run_with_tables(
    function: ToolFunction, tool: str, leading: Sequence[Any], tables: Any, arguments: Mapping[str, Any]
) -> Any:
    if "tables" in arguments:
        raise ToolError(f"{tool} has no argument 'tables'.")
    return run_function(function, tool, leading[: before_tables(function)], {**arguments, "tables": tables})


def no_implementation(tool: str) -> ToolError:
    return ToolFailureError(f"{tool} has no implementation in this SOP. Go on without it.", Failure.MISSING)


def returned_calls(events: Sequence[Event]) -> list[Event]:
    """The calls that shape the tools' state."""
    return [event for event in events if event.returned and event.tool != SUBMIT_TOOL]


class _Calls(Sequence[Call]):
    """Listed only for a function that looks at them, which few do."""

    def __init__(self, attempt: Attempt) -> None:
        self._history = attempt.history

    @cached_property
    def _listed(self) -> list[Call]:
        return [Call(one.tool, one.effective_arguments, one.result) for one in returned_calls(self._history)]

    def __getitem__(self, index: Any) -> Any:
        return self._listed[index]

    def __len__(self) -> int:
        return len(self._listed)


def run_function(
    function: ToolFunction, tool: str, leading: Sequence[Any], arguments: Mapping[str, Any]
) -> Any:
    """Call a tool's code. Its result comes back as strict JSON, and its failure as ToolError."""
    try:
        result = function(*leading, **arguments)
        if inspect.iscoroutine(result):
            import asyncio  # slow to import, and few tools need it

            result = asyncio.run(result)
    except ToolError:
        raise
    except Exception as error:
        message = f"{tool} failed: {type(error).__name__}: {str(error)[:2000]}"
        if isinstance(error, ImportError):  # no argument is to blame for a module that is missing
            raise ToolFailureError(message, Failure.UNAVAILABLE) from error
        if isinstance(error, TypeError) and (misfit := _misfit(function, leading, arguments)):
            message = f"The arguments do not fit {tool}: {misfit}."
        raise ToolFailureError(message, Failure.RAISED) from error
    try:
        return to_json(result)
    except ValueError as error:
        raise ToolFailureError(f"{tool} returned {error}.", Failure.BROKEN) from error


def _misfit(function: ToolFunction, leading: Sequence[Any], arguments: Mapping[str, Any]) -> str | None:
    try:
        inspect.signature(function).bind(*leading, **arguments)
    except TypeError as error:
        return str(error)[:200]
    return None


def call_function(
    function: ToolFunction, tool: str, attempt: Attempt, arguments: Arguments, tables: Tables | None
) -> Any:
    """Call one of our own functions, with as many of `task`, `calls` and `tables` as it takes."""
    leading = attempt.task.row, _Calls(attempt)
    if tables is not None and before_tables(function) is not None:
        return run_with_tables(function, tool, leading, tables, arguments)
    return run_function(function, tool, leading, arguments)
