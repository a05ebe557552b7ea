"""Runs the tools that live in this process: declared look-ups, and the functions that we ship."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sop_bundles.bundle import Attempt, Call, Toolbox, ToolError, ToolFailureError
from sop_bundles.declarations.metadata import Lookup
from sop_bundles.files.problems import quote
from sop_bundles.tools.json_values import to_json
from sop_mcp.records import SUBMIT_TOOL, Event, Failure, ToolSpec

ToolFunction = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class AttemptWithTables(Attempt):
    """An attempt during one call, in a bundle that has tables."""

    tables: Any = None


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
    return run_function(function, tool, leading, {**arguments, "tables": tables})


def no_implementation(tool: str) -> ToolError:
    return ToolFailureError(f"{tool} has no implementation in this SOP. Go on without it.", Failure.MISSING)


def returned_calls(attempt: Attempt) -> list[Event]:
    """The episode's calls that shape its tools' state."""
    return [event for event in attempt.history if event.returned and event.tool != SUBMIT_TOOL]


def _calls(attempt: Attempt) -> list[Call]:
    return [Call(event.tool, event.effective_arguments, event.result) for event in returned_calls(attempt)]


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


def look_up(lookup: Lookup, row: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
    """The look-up's columns of this row, if the key is this row's."""
    given, own = arguments.get(lookup.key), row.get(lookup.key)
    if given is None and (given := arguments.get(lookup.argument)) is None:
        raise ToolError(f"Give {lookup.argument}, the key to look up.")
    same_number = type(given) in (int, float) and type(own) in (int, float) and given == own
    if own is None or not (same_number or str(given).strip() == str(own)):
        raise ToolError(f"{lookup.key} {quote(given)} was not found. Check the value against the task.")
    return {column: to_json(row.get(column)) for column in lookup.columns}


def lookup_spec(name: str, lookup: Lookup, rows: Sequence[Mapping[str, Any]]) -> ToolSpec:
    """The spec of a look-up that `toolspecs.json` does not describe."""
    kinds = {type(row.get(lookup.key)) for row in rows} - {type(None)}
    key_type = "integer" if kinds == {int} else "number" if kinds and kinds <= {int, float} else "string"
    return ToolSpec(
        name=name,
        description=lookup.description or f"Look up {', '.join(lookup.columns)} by {lookup.key}.",
        input_schema={
            "type": "object",
            "properties": {
                lookup.argument: {"type": key_type, "description": f"The {lookup.key} to look up."}
            },
            "required": [lookup.argument],
        },
    )


class BundleToolbox:
    """Sends a call to a function, a look-up or, failing those, the worker that runs the user's code."""

    def __init__(
        self, functions: Mapping[str, ToolFunction], lookups: Mapping[str, Lookup], worker: Toolbox | None
    ) -> None:
        self._functions = functions
        self._lookups = lookups
        self._worker = worker

    @property
    def blocking(self) -> bool:
        return self._worker is not None

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        if function := self._functions.get(tool):
            if isinstance(attempt, AttemptWithTables) and (count := before_tables(function)) is not None:
                leading = (attempt.task.row, _calls(attempt) if count == 2 else ())[:count]
                return run_with_tables(function, tool, leading, attempt.tables, arguments)
            return run_function(function, tool, (attempt.task.row, _calls(attempt)), arguments)
        if lookup := self._lookups.get(tool):
            return look_up(lookup, attempt.task.row, arguments)
        if self._worker is None:
            raise no_implementation(tool)
        return self._worker.run(attempt, tool, arguments)

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
