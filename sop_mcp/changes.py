"""Tables as the grader knows them, the rows that calls changed, and the changes that a task expects."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from sop_mcp.decision import DecisionField

RowId = str | int | float
"""A row's key, or its number in a table that has no key."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class TableSpec(_Record):
    """How changes to one table are compared."""

    name: str
    key: str | None = None
    columns: tuple[DecisionField, ...] = ()
    free_text: tuple[str, ...] = ()
    """Columns whose wording is not compared."""
    irreversible: bool = False
    """Every write counts, even one that is later undone."""


class RowChange(_Record):
    """What one call did to one row."""

    table: str
    row: RowId
    before: dict[str, Any] | None = None
    """None for an inserted row."""
    after: dict[str, Any] | None = None
    """None for a deleted row."""


class ExpectedChange(RowChange):
    """A net change that a task calls for."""

    optional: bool = False
    """It may be made or not."""
