"""Attaches to what agents are sent the pictures that it names."""

from dataclasses import replace
from functools import partial

from sop_bundles.bundle import Arguments, Attempt, Bundle, Tool, ToolFailureError, ToolResult
from sop_bundles.files.pictures import MAX_IN_REPLY, Pictures
from sop_mcp.errors import BundleError
from sop_mcp.records import Failure


def _attach(pictures: Pictures, tool: Tool, attempt: Attempt, arguments: Arguments) -> ToolResult:
    """Name the pictures that a tool made, and attach each one that its result names.

    Those past a reply's limit go by name alone, so that a long list of rows can still be read.
    """
    result = tool.run(attempt, arguments)
    try:
        value = pictures.take(result.value, passing=True)
    except ValueError as error:
        raise ToolFailureError(f"{tool.spec.name} returned {error}.", Failure.BROKEN) from error
    named = pictures.named_in(value)
    if len(named) > MAX_IN_REPLY:
        note = f"Only the first {MAX_IN_REPLY} pictures are shown. Ask for fewer at a time."
        value = {**value, "note": note} if isinstance(value, dict) else {"result": value, "note": note}
    return replace(result, value=value, pictures=named[:MAX_IN_REPLY]) if named else result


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
    return replace(bundle, procedure=procedure, tasks=tasks).wrapped(partial(_attach, pictures))
