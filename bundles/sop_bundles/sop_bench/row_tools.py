"""Tools that answer from the episode's own row, in the shape that SOP-Bench's tools answer in.

No error here depends on a label, and none shows a value of the row. Names are separated by spaces.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sop_bundles.bundle import Call, ToolError
from sop_mcp.decision import same_value

Row = Mapping[str, Any]


@dataclass(frozen=True)
class RowTool:
    """Refuses a call unless it is complete and about this task."""

    key: str
    """The argument that names the task. It must have the value of the column of its name."""
    answer: Callable[[Row, Row], Any]
    """The result, from the row and the arguments."""
    match: str = ""
    """Other arguments that must have the values of their columns."""
    needs: str = ""
    """Arguments that only have to be sent."""

    @property
    def arguments(self) -> list[str]:
        return [self.key, *self.match.split(), *self.needs.split()]

    def __call__(self, row: Row, calls: Sequence[Call], /, **arguments: Any) -> Any:
        key, match = self.key, self.match.split()
        missing = [name for name in (key, *match) if arguments.get(name) in (None, "")]
        missing += [name for name in self.needs.split() if name not in arguments]
        if missing:
            raise ToolError(
                f"Missing or blank: {', '.join(missing)}. Call again with every required argument."
            )
        if not _same(arguments[key], row[key]):
            raise ToolError(
                f"Record not found for this {key}. Only the current task's {key} can be looked up."
            )
        if wrong := [name for name in match if not _same(arguments[name], row[name])]:
            raise ToolError(
                f"Record not found with this {', '.join(wrong)}. "
                "Copy each value from the task or from an earlier result."
            )
        return self.answer(row, arguments)


def _same(sent: Any, held: Any) -> bool:
    return held is not None and same_value(sent, held)


def lookup(key: str, result: str | Callable[[Row], Any], *, match: str = "", needs: str = "") -> RowTool:
    """A tool whose result depends on the row alone: these columns, or this function of it."""
    give = columns(result) if isinstance(result, str) else result
    return RowTool(key, lambda row, arguments: give(row), match, needs)


def columns(names: str, blank: Any = None, *, spaced: bool = False) -> Callable[[Row], dict[str, Any]]:
    """A result of these columns. `key=column` renames one, and `spaced` keys have a space for each `_`."""
    keys = {}
    for name in names.split():
        key, _, column = name.partition("=")
        keys[key.replace("_", " ") if spaced else key] = column or key
    return lambda row: {key: blank if row[name] is None else row[name] for key, name in keys.items()}


def no_data(row: Row, calls: Sequence[Call], /, **arguments: Any) -> dict[str, Any]:
    """Stands in for a tool that SOP-Bench declares and leaves empty."""
    return {"data": None, "message": "This tool has no data."}
