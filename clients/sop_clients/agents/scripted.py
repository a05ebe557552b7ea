"""Agents that are programs, not models: the ceiling and the floor of a score."""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import anyio
import anyio.to_thread

from sop_bundles.bundle import Bundle, CallTool, Reference, ToolError
from sop_bundles.planning import make_plan
from sop_bundles.tools.json_values import to_json
from sop_clients.agents.base import AgentFailedError, AgentSetupError, Assignment, Work
from sop_clients.agents.mcp_session import Session, loopback_client, open_session
from sop_mcp.decision import Decision, same_decision
from sop_mcp.errors import BundleError
from sop_mcp.records import SUBMIT_TOOL

SCRIPTED = "(scripted)"

_CANDIDATES = 100


@dataclass(frozen=True)
class ScriptedAgent:
    name: str
    program_for: Callable[[Bundle], Reference]

    @property
    def label(self) -> str:
        return f"{self.name} {SCRIPTED}"

    @property
    def identity(self) -> dict[str, Any]:
        return {"agent": self.name}

    @asynccontextmanager
    async def open(self, bundles: Sequence[Bundle]) -> AsyncIterator[Work]:
        programs = {bundle.name: self.program_for(bundle) for bundle in bundles}
        threads = anyio.CapacityLimiter(sys.maxsize)  # the runner limits how many episodes run at once

        async def work(assignment: Assignment) -> None:
            async with open_session(http, assignment.url) as session:
                task = await session.start()
                answers = await _follow(programs[assignment.sop], task["input"], session, threads)
                result = await session.insist(SUBMIT_TOOL, answers)
            if result.is_error:
                raise AgentFailedError(f"the script's decision was refused: {result.value['error']}")

        async with loopback_client() as http:
            yield work


class _ConnectionLost(BaseException):
    """Passes through a program that catches every Exception."""


async def _follow(
    program: Reference, task_input: Mapping[str, Any], session: Session, threads: anyio.CapacityLimiter
) -> dict[str, Any]:
    """Run a blocking program in a thread, with its calls going through the session."""
    loop = asyncio.get_running_loop()
    over = False

    def call(tool: str, /, **arguments: Any) -> Any:
        sent = to_json(arguments)
        if over:
            raise _ConnectionLost
        try:
            result = asyncio.run_coroutine_threadsafe(session.insist(tool, sent), loop).result()
        except Exception as error:
            raise _ConnectionLost from error
        if result.is_error:
            raise ToolError(result.value["error"])
        return result.value

    def solve() -> dict[str, Any]:
        try:
            return dict(to_json(program(task_input, call)))
        except _ConnectionLost as lost:
            raise lost.__cause__ or AgentFailedError("the episode has ended") from None
        except BundleError as error:  # a user's program, with the place of its fault
            raise AgentFailedError(f"the script failed: {error}") from error
        except (Exception, SystemExit) as error:
            raise AgentFailedError(f"the script raised {type(error).__name__}: {error}") from error

    try:
        return await anyio.to_thread.run_sync(solve, abandon_on_cancel=True, limiter=threads)
    finally:
        over = True


def reference_program(bundle: Bundle) -> Reference:
    if bundle.reference is None:
        raise AgentSetupError(
            f"{bundle.name} has no reference program. Add reference.py to {bundle.path}, "
            "or choose another agent, such as --agent majority."
        )
    return bundle.reference


def _commonest_decision(bundle: Bundle) -> Decision:
    """The one answer that is right on the most planned tasks."""
    _, key = make_plan(bundle, run="")
    counts = Counter(tuple(task.labels.items()) for task in key.tasks.values())

    def hits(answer: Decision) -> int:
        fields = bundle.procedure.fields
        return sum(n for labels, n in counts.items() if same_decision(fields, answer, dict(labels)))

    return max((dict(labels) for labels, _ in counts.most_common(_CANDIDATES)), key=hits)


def _majority_program(bundle: Bundle) -> Reference:
    constant = _commonest_decision(bundle)

    def solve(task_input: Mapping[str, Any], call: CallTool) -> Decision:
        return constant

    return solve


REFERENCE = ScriptedAgent("reference", reference_program)
MAJORITY = ScriptedAgent("majority", _majority_program)
