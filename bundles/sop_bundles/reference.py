"""Runs a reference program on a task, in this process and through the same path as an agent's calls."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sop_bundles.bundle import Attempt, Bundle, Reference, ToolError, UncertainWriteError
from sop_bundles.loader.user_code import describe
from sop_bundles.tools.call import call_tool
from sop_bundles.tools.json_values import to_json
from sop_mcp.decision import Decision, InvalidDecisionError, read_decision
from sop_mcp.errors import BundleError
from sop_mcp.records import Event, Failure, Outcome, Task

_MOST_TRIES = 100
_MOST_CALLS = 10_000


@dataclass(frozen=True)
class Solution:
    """What a reference program did: a decision, or else the error that kept it from one."""

    decision: Decision | None
    events: tuple[Event, ...]
    error: str | None = None


def run_reference(bundle: Bundle, task: Task, reference: Reference | None = None) -> Solution:
    """Follow `reference`, by default the bundle's own, retrying injected faults. This never raises."""
    reference = reference or bundle.reference
    if reference is None:
        return Solution(None, (), f"{bundle.name} has no reference program.")
    events: list[Event] = []
    attempt = Attempt(id=f"reference-{secrets.token_hex(8)}", task=task, history=events)

    def call(tool: str, /, **arguments: Any) -> Any:
        if len(events) >= _MOST_CALLS:
            raise BundleError(f"The reference program made more than {_MOST_CALLS} calls.")
        for _ in range(_MOST_TRIES):
            event = call_tool(bundle, attempt, tool, arguments)
            events.append(event)
            if event.outcome is not Outcome.FAULT:
                break
        if event.failure is Failure.UNAVAILABLE:  # not for the program to catch and decide on
            raise BundleError(event.error)
        if event.outcome is Outcome.UNCERTAIN:  # the program learns no more than an agent would
            raise UncertainWriteError(str(event.error))
        if not event.returned:
            raise ToolError(event.error)
        return to_json(event.result)  # a copy, so that the program cannot change the record

    try:
        answers = reference(to_json(task.input), call)
        if not isinstance(answers, Mapping):
            raise InvalidDecisionError("it must be a dict of answers by field name.")
        return Solution(read_decision(bundle.procedure.fields, to_json(answers)), tuple(events))
    except InvalidDecisionError as error:
        reason = f"The reference program's decision is invalid: {error}"
    except BundleError as error:
        reason = str(error)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's code may raise anything
        reason = describe(error, bundle.path / "reference.py")
    return Solution(None, tuple(events), reason)
