"""Adds the tools of documents and people to a bundle's own, and pictures to what agents are sent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sop_bundles.bundle import Attempt, Bundle, Toolbox, ToolFailureError, ToolResult
from sop_bundles.files.pictures import MAX_IN_REPLY, Pictures
from sop_mcp.errors import BundleError
from sop_mcp.records import Failure, Task

LONG_SOP = 30_000
"""Clients may cut an SOP of more characters, so it can also be read in pages."""

Answer = Callable[[Task, Mapping[str, Any]], Any]
"""A tool that only reads: its result for a task and the call's arguments."""


@dataclass(frozen=True)
class ReadingToolbox:
    inner: Toolbox
    answers: Mapping[str, Answer]

    @property
    def blocking(self) -> bool:
        return self.inner.blocking

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        answer = self.answers.get(tool)
        return answer(attempt.task, arguments) if answer else self.inner.run(attempt, tool, arguments)

    def close(self) -> None:
        self.inner.close()


@dataclass(frozen=True)
class PictureToolbox:
    """Names the pictures that a tool made, and attaches each one that its result names.

    Those past a reply's limit go by name alone, so that a long list of rows can still be read.
    """

    inner: Toolbox
    pictures: Pictures

    @property
    def blocking(self) -> bool:
        return self.inner.blocking

    def run(self, attempt: Attempt, tool: str, arguments: Mapping[str, Any]) -> Any:
        returned = self.inner.run(attempt, tool, arguments)
        result = ToolResult.of(returned)
        try:
            value = self.pictures.take(result.value, passing=True)
        except ValueError as error:
            raise ToolFailureError(f"{tool} returned {error}.", Failure.BROKEN) from error
        named = self.pictures.named_in(value)
        if len(named) > MAX_IN_REPLY:
            note = f"Only the first {MAX_IN_REPLY} pictures are shown. Ask for fewer at a time."
            value = {**value, "note": note} if isinstance(value, dict) else {"result": value, "note": note}
        return replace(result, value=value, pictures=named[:MAX_IN_REPLY]) if named else returned

    def close(self) -> None:
        self.inner.close()


def with_pictures(bundle: Bundle, pictures: Pictures) -> Bundle:
    """The bundle, sending each picture that its SOP, a task's input or a result names."""
    procedure, tasks = bundle.procedure, bundle.tasks
    if figures := pictures.named_in(procedure.text):
        procedure = procedure.model_copy(update={"pictures": figures[:MAX_IN_REPLY]})
    if pictures:
        tasks = [replace(task, pictures=pictures.named_in(task.input)) for task in tasks]
    if crowded := next((task for task in tasks if len(task.pictures) > MAX_IN_REPLY), None):
        raise BundleError(
            f"Task {crowded.id} of {bundle.name} has {len(crowded.pictures)} pictures in its input, over the "
            f"limit of {MAX_IN_REPLY}. Put them in a table, from which a tool gives a few at a time."
        )
    toolbox = PictureToolbox(bundle.toolbox, pictures)
    return replace(bundle, procedure=procedure, tasks=tasks, toolbox=toolbox, read_picture=pictures.data)
