"""The team's workbook, and the parts of the schema that use it: tables of records and a sheet of cases."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from sop_clients.author.stages.parsing import Name, Part, Sentence, unknown
from sop_mcp.errors import SopError


class Sheet(Part):
    columns: dict[str, str]
    """The type of each."""
    rows: dict[str, list[Any]]
    """By their numbers in the workbook."""

    def records(self) -> dict[int, dict[str, Any]]:
        return {int(n): dict(zip(self.columns, row, strict=False)) for n, row in self.rows.items()}


Workbook = Mapping[str, Sheet]


def read_workbook(text: str | None) -> Workbook:
    try:
        return {name: Sheet.model_validate(sheet) for name, sheet in json.loads(text or "{}").items()}
    except (ValueError, AttributeError) as error:
        raise SopError("The job's copy of the workbook is damaged. Give --workbook again.") from error


class Table(Part):
    """A sheet of records that all cases share. Agents read it through tools that need no code."""

    name: Name
    sheet: str
    description: Sentence
    key: str | None = None
    list_by: list[str] = Field(default=[])
    search: list[str] = Field(default=[])

    def tools(self, sheet: Sheet) -> dict[str, dict[str, Any]]:
        """Its entries under `table_tools`."""
        columns = ", ".join(f"{name} ({kind})" for name, kind in sheet.columns.items())
        about = f"{self.description} A row has {columns}."
        paged = "Returns rows, total and next_page."
        tools: dict[str, dict[str, Any]] = {}
        if self.key:
            tools[f"get_{self.name}"] = {"get": self.name, "description": f"Read one row. {about}"}
        if self.search:
            does = (
                f"Find the rows whose {' or '.join(self.search)} has all the query's words. {about} {paged}"
            )
            tools[f"search_{self.name}"] = {"search": self.name, "in": self.search, "description": does}
        if self.list_by or not tools:
            does = f"List rows. {about} {paged}"
            tools[f"list_{self.name}"] = {"list": self.name, "by": self.list_by, "description": does}
        return tools

    def problems(self, workbook: Workbook) -> Iterator[str]:
        yield from unknown([self.sheet], workbook, f"tables, {self.name}", "a sheet of the workbook")
        if sheet := workbook.get(self.sheet):
            named = [*filter(None, [self.key]), *self.list_by, *self.search]
            yield from unknown(named, sheet.columns, f"tables, {self.name}", f"a column of {self.sheet}")
            keys = [row.get(self.key or "") for row in sheet.records().values()]
            if self.key in sheet.columns and (None in keys or len(set(map(str, keys))) < len(keys)):
                yield f"tables, {self.name}: {self.key} is blank or repeated in some rows, so it is no key."


class CaseSheet(Part):
    """The sheet with the team's own cases."""

    sheet: str
    columns: dict[str, str] = Field(min_length=1)
    """For an input, fact or outcome, the column that holds it."""


def as_type(cell: Any, kind: str) -> Any:
    """A sheet's cell in the type that the schema gives it, where that changes no meaning."""
    if kind == "text" and type(cell) in (int, float):
        return str(cell)
    if kind == "integer" and isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if kind == "list" and not isinstance(cell, list):
        return [item.strip() for item in re.split("[,;]", "" if cell is None else str(cell)) if item.strip()]
    return cell
