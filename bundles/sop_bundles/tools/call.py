"""The one path that a call to an SOP's tool takes, from the arguments as sent to the event recorded."""

import time
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from sop_bundles.bundle import Attempt, Bundle, ToolError, ToolFailureError, TransientError
from sop_bundles.tools.arguments import ArgumentChecker
from sop_bundles.tools.json_values import as_sent, clean_text
from sop_mcp.errors import did_you_mean
from sop_mcp.records import Event, Failure, Outcome

_checkers: WeakKeyDictionary[Bundle, dict[str, ArgumentChecker]] = WeakKeyDictionary()


def recordable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in strict JSON: NaN, infinities and lone surrogates are spelt out."""
    copy: dict[str, Any] = as_sent(dict(arguments), [])
    return copy


def call_tool(bundle: Bundle, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Event:
    """Coerce and check the arguments, run the tool, and say what happened. This never raises."""
    at, flaws = time.time(), list[str]()
    sent = as_sent(dict(arguments), flaws)
    checkers = _checkers.get(bundle)
    if checkers is None:
        checkers = {spec.name: ArgumentChecker(spec.input_schema) for spec in bundle.procedure.tools}
        _checkers[bundle] = checkers
    result = error = failure = coerced = violation = None
    seconds = 0.0
    if tool not in checkers:
        tool = clean_text(tool[:200])
        outcome, error = Outcome.UNKNOWN_TOOL, f"There is no tool {tool!r}.{did_you_mean(tool, checkers)}"
    else:
        coerced, violation = (None, flaws[0]) if flaws else checkers[tool].check(sent)
        if flaws or (violation and bundle.enforce_arguments):
            outcome, error = Outcome.REFUSED, f"{tool} was not run: {violation}. Correct it and call again."
        else:
            started = time.perf_counter()
            given = sent if coerced is None else coerced
            outcome, result, error, failure = _run(bundle, attempt, tool, given)
            seconds = time.perf_counter() - started
    return Event(
        seq=len(attempt.history),
        tool=tool,
        arguments=sent,
        outcome=outcome,
        result=result,
        error=error,
        failure=failure,
        coerced=coerced,
        violation=violation,
        at=at,
        seconds=seconds,
    )


def _run(
    bundle: Bundle, attempt: Attempt, tool: str, arguments: dict[str, Any]
) -> tuple[Outcome, Any, str | None, Failure | None]:
    try:
        result = bundle.toolbox.run(attempt, tool, arguments)
    except TransientError as error:
        return Outcome.FAULT, None, str(error), None
    except ToolError as error:
        failure = error.failure if isinstance(error, ToolFailureError) else None
        return Outcome.ERROR, None, clean_text(str(error)) or f"{tool} rejected the call.", failure
    except Exception as error:  # noqa: BLE001 - the outer boundary: a tool costs at most its call
        return (
            Outcome.ERROR,
            None,
            clean_text(f"{tool} failed: {type(error).__name__}: {error}"),
            Failure.RAISED,
        )
    return Outcome.EMPTY if result is None else Outcome.OK, result, None, None
