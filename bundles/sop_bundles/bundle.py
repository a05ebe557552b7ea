"""A loaded bundle, and the seams through which its tools and reference program run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sop_mcp.changes import RowChange, TableSpec
from sop_mcp.errors import BundleError
from sop_mcp.records import Event, Failure, Origin, Picture, PlanOptions, Procedure, Task, TaskKey

if TYPE_CHECKING:
    from sop_bundles.key.expected import ExpectedActions
    from sop_bundles.tables.toolbox import TableToolbox


class ToolError(Exception):
    """A tool cannot answer a call. The agent sees the message, so it should say what to do."""


class ToolFailureError(ToolError):
    """A tool broke, and did not just reject the call."""

    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.failure = failure


class TransientError(ToolError):
    """An injected fault, which a retry clears."""


class UncertainWriteError(ToolError):
    """A write's injected timeout. The agent is not told whether it was made; `changes` is empty if not."""

    def __init__(self, message: str, changes: Sequence[RowChange] = ()) -> None:
        super().__init__(message)
        self.changes = tuple(changes)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """A result, with the rows that the call changed and the pictures that go with it."""

    value: Any
    """Strict JSON."""
    changes: tuple[RowChange, ...] = ()
    pictures: tuple[Picture, ...] = ()

    @classmethod
    def of(cls, returned: Any) -> "ToolResult":
        """Whatever a toolbox returned, in this form."""
        return returned if isinstance(returned, cls) else cls(returned)


@dataclass(frozen=True, slots=True)
class Call:
    """An earlier call of the episode that returned, as a function in `tools.py` sees it."""

    tool: str
    arguments: Mapping[str, Any]
    result: Any


class CallTool(Protocol):
    """How a reference program calls a tool: it returns the result or raises ToolError.

    `call.picture(name)` gives the bytes of a picture that the task has shown.
    """

    def __call__(self, tool: str, /, **arguments: Any) -> Any: ...


Reference = Callable[[Mapping[str, Any], CallTool], Mapping[str, Any]]
"""Follows the SOP from a task's input, and returns answers by decision field name."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """An episode as its tools see it. Their state is a function of this and nothing else."""

    id: str
    """Tells episodes apart, for caches."""
    task: Task
    trial: int = 0
    history: Sequence[Event] = ()
    """Every earlier event, failed ones too."""


class Toolbox(Protocol):
    """The implementation of a bundle's tools. It is safe to call from several threads."""

    @property
    def blocking(self) -> bool:
        """Whether `run` waits on another process, and so must stay off the event loop."""

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        """Return a value that is strict JSON or a ToolResult, or raise ToolError.

        The caller may discard the result, so a change is real only once it is in `attempt.history`.
        """

    def close(self) -> None:
        """End any worker process."""


@dataclass(frozen=True, slots=True)
class EpisodeLimits:
    """What one episode of a bundle needs at its size. None leaves the product's default; a flag overrides."""

    calls: int | None = None
    turns: int | None = None
    seconds: float | None = None


def _task_by_id(task: Task) -> str:
    return f"task {task.id}"


def _no_pictures(picture: Picture) -> bytes:
    raise BundleError(f"This bundle has no picture {picture.name}.")


@dataclass(frozen=True, eq=False)
class Bundle:
    """A procedure with its tasks, tools and answers, loaded with one set of options."""

    procedure: Procedure
    procedure_hash: str
    """Of the text, tools and fields, before ablations."""
    tasks: Sequence[Task]
    toolbox: Toolbox
    key: Callable[[Task], TaskKey]
    """Labels, tags and process rules of a task. Code that answers agents never calls it."""
    reference: Reference | None
    origin: Origin
    path: Path
    options: PlanOptions
    enforce_arguments: bool = False
    distractors: tuple[str, ...] = ()
    answer_tools: tuple[str, ...] = ()
    """Tools known to return graded values."""
    warnings: tuple[str, ...] = ()
    """For the user, such as files that differ from the audited ones."""
    tables: tuple[TableSpec, ...] = ()
    files_hash: str | None = None
    """Of the other files that shape what an agent sees."""
    read_picture: Callable[[Picture], bytes] = _no_pictures
    """The bytes of a picture of the procedure, of a task or of a result just given; else BundleError."""
    limits: EpisodeLimits = EpisodeLimits()
    generated: bool = False
    """Whether another seed gives other tasks."""
    where: Callable[[Task], str] = _task_by_id
    """The file and row of a task, for a message."""
    visible_hash: Callable[[Task], str] | None = None
    """Of only what an agent can reach of a task."""
    own_ids: bool = False
    """Whether the tasks' ids come from a column, and are not row numbers."""
    question_tools: tuple[str, ...] = ()
    """Tools that ask a person."""
    table_tools: "TableToolbox | None" = None
    """The tools on the tables, without ablations."""
    expected_actions: "ExpectedActions | None" = None
    """Like `key`, never used by code that answers agents."""

    @property
    def name(self) -> str:
        return self.procedure.name

    @cached_property
    def tasks_by_id(self) -> Mapping[str, Task]:
        return {task.id: task for task in self.tasks}

    def close(self) -> None:
        self.toolbox.close()
