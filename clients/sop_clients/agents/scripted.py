"""Agents that are programs, not models: the ceiling and the floor of a score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sop_bundles.bundle import Reference, ToolError, UncertainWriteError
from sop_bundles.episode_rules import ended_message
from sop_bundles.files.json_values import to_json
from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.replay import reference_for
from sop_bundles.planning import make_plan
from sop_bundles.tools.worker_reference import ReferenceImportError, WorkerReference
from sop_clients.agents.base import Agent, Assignment, Setup
from sop_clients.agents.mcp_session import Result, Session
from sop_clients.errors import AgentFailedError, AgentSetupError, OutageError
from sop_mcp.decision import constant_answer
from sop_mcp.errors import BundleError
from sop_mcp.records import SUBMIT_TOOL, Status

SCRIPTED = "(scripted)"


class ScriptedAgent(Agent):
    def __init__(self, name: str, program_for: Callable[[KeyedBundle], Callable[[str], Reference]]) -> None:
        """`program_for` is given a bundle, and then a task's id."""
        self._program_for = program_for
        self.label, self.identity = f"{name} {SCRIPTED}", {"agent": name}

    async def open(self, setup: Setup) -> None:
        self._programs = {bundle.name: self._program_for(bundle) for bundle in setup.bundles}

    async def work(self, assignment: Assignment) -> None:
        await Session(assignment.url).run(partial(_follow, self._programs[assignment.bundle.name]))


class _ConnectionLost(BaseException):
    """Passes through a program that catches every Exception."""


@dataclass
class _Caller:
    """The `call` that a program is given."""

    session: Session
    pictures: dict[str, bytes] = field(default_factory=dict)

    def __call__(self, tool: str, /, **arguments: Any) -> Any:
        sent = to_json(arguments)
        try:
            return self.read(self.session.insist(tool, sent))
        except OutageError as error:
            raise _ConnectionLost(error) from error

    def read(self, result: Result) -> Any:
        value = result.value
        if result.is_error and value["error"] == ended_message(Status.FAILED):
            raise _ConnectionLost(value["error"])  # or one that retries every error would never stop
        if result.is_error:
            raise (UncertainWriteError if value.get("uncertain") else ToolError)(value["error"])
        self.pictures |= {image.name: image.data for image in result.images}
        return value

    def picture(self, name: str) -> bytes:
        if name not in self.pictures:
            raise ToolError(f"No picture named {name!r} has been sent in this task.")
        return self.pictures[name]


def _follow(program_for: Callable[[str], Reference], session: Session) -> None:
    call = _Caller(session)
    task = call.read(session.start())
    try:
        answers = dict(to_json(program_for(task["task_id"])(task["input"], call)))
    except ReferenceImportError as error:
        raise AgentSetupError(f"The reference program cannot run: {error}") from error
    except _ConnectionLost as lost:
        raise OutageError(str(lost)) from None
    except BundleError as error:  # a user's program, with the place of its fault
        raise AgentFailedError(f"the script failed: {error}") from error
    except BaseException as error:  # in a thread, so never Ctrl-C
        raise AgentFailedError(f"the script raised {type(error).__name__}: {error}") from error
    if (result := session.insist(SUBMIT_TOOL, answers)).is_error:
        raise AgentFailedError(f"the script's decision was refused: {result.value['error']}")


def reference_program(bundle: KeyedBundle) -> Callable[[str], Reference]:
    """The bundle's own or, failing that, one that does each task's expected actions."""
    if not bundle.key.can_solve:
        raise AgentSetupError(
            f"{bundle.name} has no reference program. Add reference.py to {bundle.path}, "
            "or choose another agent, such as --agent majority."
        )
    if isinstance(bundle.key.reference, WorkerReference):
        try:
            bundle.key.reference.load()
        except BundleError as error:
            raise AgentSetupError(f"In {bundle.path}, {error}") from error

    def program_for(task_id: str) -> Reference:
        program = reference_for(bundle, bundle.tasks_by_id[task_id])
        assert program is not None
        return program

    return program_for


def _majority_program(bundle: KeyedBundle) -> Callable[[str], Reference]:
    """It makes no call, so it aims at the tasks that need no change, where there are any."""
    keys = make_plan(bundle, run="")[1].tasks.values()
    idle = [key for key in keys if key.needs_no_call]
    constant = constant_answer(bundle.procedure.fields, (key.labels for key in idle or keys)).decision
    return lambda task_id: lambda task_input, call: constant


SCRIPTS = {"reference": reference_program, "majority": _majority_program}
