"""The one path that a call to an SOP's tool takes, from the arguments as sent to the event recorded."""

import time
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from sop_bundles.bundle import (
    Attempt,
    Bundle,
    ToolError,
    ToolFailureError,
    TransientError,
    UncertainWriteError,
)
from sop_bundles.files.json_values import as_sent
from sop_bundles.tools.arguments import ArgumentChecker
from sop_mcp.errors import did_you_mean
from sop_mcp.records import Event, Failure, Outcome, ToolSpec
from sop_mcp.values import clean_text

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
    coerced = violation = None
    ending: dict[str, Any]
    if tool not in checkers:
        tool = clean_text(tool[:200])
        error = f"There is no tool {tool!r}.{did_you_mean(tool, checkers)}"
        ending = {"outcome": Outcome.UNKNOWN_TOOL, "error": error}
    else:
        coerced, violation = (None, flaws[0]) if flaws else checkers[tool].check(sent)
        if coerced is not None and bundle.tools[tool].empties:
            coerced = _with_lone_null(sent, coerced, bundle.tools[tool].spec)
        if flaws or (violation and bundle.enforce_arguments):
            error = f"{tool} was not run: {violation}. Correct it and call again."
            ending = {"outcome": Outcome.REFUSED, "error": error}
        else:
            started = time.perf_counter()
            ending = _run(bundle, attempt, tool, sent if coerced is None else coerced)
            ending["seconds"] = time.perf_counter() - started
    seq = len(attempt.history)
    return Event(seq=seq, tool=tool, arguments=sent, coerced=coerced, violation=violation, at=at, **ending)


def _with_lone_null(sent: dict[str, Any], coerced: dict[str, Any], spec: ToolSpec) -> dict[str, Any]:
    optional = sent.keys() - spec.input_schema.get("required", ())
    return dict.fromkeys(optional) | coerced if len(optional) == 1 else coerced


def _run(bundle: Bundle, attempt: Attempt, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The fields of the event that say how the tool ended."""
    try:
        result = bundle.tools[tool].run(attempt, arguments)
    except TransientError as error:
        return {"outcome": Outcome.FAULT, "error": str(error)}
    except UncertainWriteError as error:
        return {"outcome": Outcome.UNCERTAIN, "error": str(error), "changes": error.changes}
    except ToolError as error:
        return {
            "outcome": Outcome.ERROR,
            "error": clean_text(str(error)) or f"{tool} rejected the call.",
            "failure": error.failure if isinstance(error, ToolFailureError) else None,
        }
    except Exception as error:  # noqa: BLE001 - the outer boundary: a tool costs at most its call
        message = clean_text(f"{tool} failed: {type(error).__name__}: {error}")
        return {"outcome": Outcome.ERROR, "error": message, "failure": Failure.RAISED}
    return {
        "outcome": Outcome.EMPTY if result.value is None else Outcome.OK,
        "result": result.value,
        "changes": result.changes,
        "pictures": result.pictures,
    }
