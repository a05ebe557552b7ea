"""Tools that answer from the episode's own row, in the shape that SOP-Bench's tools answer in.

No error here depends on a label, and none shows a value of the row.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sop_bundles.bundle import Call, ToolError
from sop_mcp.decision import same_value

Row = Mapping[str, Any]
Tool = Callable[..., Any]


def check_call(row: Row, arguments: Row, key: str, *, match: str = "", needs: str = "") -> None:
    """Refuse a call unless it is complete and about this task.

    `key` and each name in `match` must have the value of the column of that name. Those in `needs`
    only have to be sent. Names are separated by spaces.
    """
    missing = [name for name in (key, *match.split()) if arguments.get(name) in (None, "")]
    missing += [name for name in needs.split() if name not in arguments]
    if missing:
        raise ToolError(f"Missing or blank: {', '.join(missing)}. Call again with every required argument.")
    if not _same(arguments[key], row[key]):
        raise ToolError(f"Record not found for this {key}. Only the current task's {key} can be looked up.")
    wrong = [name for name in match.split() if not _same(arguments[name], row[name])]
    if wrong:
        raise ToolError(
            f"Record not found with this {', '.join(wrong)}. "
            "Copy each value from the task or from an earlier result."
        )


def _same(sent: Any, held: Any) -> bool:
    return held is not None and same_value(sent, held)


def lookup(key: str, result: Callable[[Row], Any], *, match: str = "", needs: str = "") -> Tool:
    """A tool that checks the call as `check_call` does, then gives `result` of the row."""

    def tool(row: Row, calls: Sequence[Call], /, **arguments: Any) -> Any:
        check_call(row, arguments, key, match=match, needs=needs)
        return result(row)

    return tool


def columns(names: str) -> Callable[[Row], dict[str, Any]]:
    """A result of these columns under their own names. A blank is null."""
    return lambda row: {name: row[name] for name in names.split()}


def renamed(keys: Mapping[str, str], blank: Any = None) -> Callable[[Row], dict[str, Any]]:
    """A result with these keys, each holding the column that it maps to."""
    return lambda row: {key: blank if row[name] is None else row[name] for key, name in keys.items()}


def no_data(row: Row, calls: Sequence[Call], /, **arguments: Any) -> dict[str, Any]:
    """Stands in for a tool that SOP-Bench declares and leaves empty."""
    return {"data": None, "message": "This tool has no data."}


def call_with(call: Callable[..., Any], tool: str, known: Row, names: str) -> Any:
    """For reference programs: call a tool with the named values out of those known so far."""
    return call(tool, **{name: known[name] for name in names.split()})
