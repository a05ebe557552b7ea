"""What a function in `tools.py` can do with its `tables` parameter."""

from collections.abc import Mapping
from typing import Any, Protocol


class Tables(Protocol):
    """One episode's tables. Bad input raises ToolError, and a function that raises leaves no write."""

    def get(self, table: str, key: Any, /) -> dict[str, Any] | None:
        """The row with this key, or None."""

    def rows(self, table: str, /, **equal: Any) -> list[dict[str, Any]]:
        """The rows that have these values, in the table's order."""

    def search(self, table: str, query: str, /) -> list[dict[str, Any]]:
        """The rows that have all these words, in the columns that the table's search tools name."""

    def sql(self, statement: str, /, **parameters: Any) -> list[dict[str, Any]]:
        """The rows of one SELECT statement, with a value for each `:name` in it."""

    def insert(self, table: str, values: Mapping[str, Any], /) -> dict[str, Any]:
        """Add a row, and give it back. Its key is generated unless it is among the values."""

    def update(self, table: str, key: Any, values: Mapping[str, Any], /) -> dict[str, Any]:
        """Set cells of a row, and give the whole row back."""

    def delete(self, table: str, key: Any, /) -> dict[str, Any]:
        """Remove a row, and give the row that was."""
