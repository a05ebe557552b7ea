"""The spec of `submit_decision`, as agents are shown it."""

from typing import Any

from sop_mcp.decision import DecisionField
from sop_mcp.records import RATIONALE_ARGUMENT, SUBMIT_TOOL, Procedure, ToolSpec


def submit_tool(procedure: Procedure) -> ToolSpec:
    properties = {field.name: _field_schema(field) for field in procedure.fields}
    properties[RATIONALE_ARGUMENT] = {"type": "string", "description": "Your reasons, briefly. Not graded."}
    description = (
        "Submit the procedure's outcome and end the task. Call it on its own, after you have "
        "read the other tools' results: the first valid decision is final."
        if procedure.fields
        else "End the task. Call it on its own, when all the work is done: no other call is taken after it."
    )
    return ToolSpec(
        name=SUBMIT_TOOL,
        description=description,
        writes=True,
        input_schema={
            "type": "object",
            "properties": properties,
            "required": [field.name for field in procedure.fields if not field.optional],
        },
    )


def _field_schema(field: DecisionField) -> dict[str, Any]:
    # A blank is an absent argument: several model APIs refuse null types and empty enum members.
    words = [field.description or f"The procedure's {field.column}."]
    if field.description and not field.column.isascii():  # its name has lost those letters
        words.insert(0, f"{field.column}:")
    if field.optional:
        words.append("Leave out if it is blank.")
    return field.json_schema(" ".join(words))
