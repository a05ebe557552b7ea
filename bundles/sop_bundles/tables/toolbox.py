"""Runs a call with the episode's tables open, and hands back the rows that it changed."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from sop_bundles.bundle import Attempt, Toolbox, ToolResult
from sop_bundles.tables.state import TableState
from sop_bundles.tables.table_tools import DeclaredTool
from sop_bundles.tools.toolbox import AttemptWithTables

TASK_TABLES = "tables"
TASK_ACTIONS = "expected_actions"
"""These two are the keys of a generated row that no agent and no tool sees."""


class TableToolbox:
    """Answers the declared tools itself, and gives the others `tables`."""

    def __init__(self, inner: Toolbox, state: TableState, tools: Mapping[str, DeclaredTool]) -> None:
        self._inner = inner
        self.state = state
        self.tools = tools
        # A statement may take seconds, which must not hold up the event loop.
        self.blocking = inner.blocking or any(tool.kind == "sql" for tool in tools.values())

    def run(
        self,
        attempt: Attempt,
        tool: str,
        arguments: Mapping[str, Any],
        planning: Callable[[], int] | None = None,
    ) -> ToolResult:
        with self.state.open(attempt, planning) as tables:
            if declared := self.tools.get(tool):
                return ToolResult(declared.run(tables, arguments), tables.changes)
            task = attempt.task
            if TASK_TABLES in task.row or TASK_ACTIONS in task.row:
                row = {
                    name: value for name, value in task.row.items() if name not in (TASK_TABLES, TASK_ACTIONS)
                }
                task = replace(task, row=row)
            opened = AttemptWithTables(attempt.id, task, attempt.trial, attempt.history, tables)
            return replace(ToolResult.of(self._inner.run(opened, tool, arguments)), changes=tables.changes)

    def close(self) -> None:
        self._inner.close()
