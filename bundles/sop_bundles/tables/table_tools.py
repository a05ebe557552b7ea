"""The tools that need no code: get, list, search, insert, update, delete and sql."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.declarations.section import argument_name
from sop_bundles.declarations.tables import WRITING_KINDS, ColumnDeclaration, TableTool
from sop_bundles.files.problems import quote
from sop_bundles.tables.columns import Column, Row, schema_of
from sop_bundles.tables.sql_text import is_worked_on
from sop_bundles.tables.state import EpisodeTables, TableState, not_found
from sop_mcp.notation import ANY
from sop_mcp.records import HANDLE_ARGUMENT, ToolSpec

_PAGE = Column("page", "integer", ColumnDeclaration(description="Which page of rows, from 1."))
_QUERY = Column("query", "text", ColumnDeclaration(description="Words that a row must all have."))
_PAGED = ("list", "search", "sql")
_UNSEARCHED = ("boolean", "json", "file")
_LAST_PAGE = 10**9


class _Untyped(Column):
    """A parameter of a statement that takes text or a number."""

    def read(self, given: Any) -> Any:
        return given if isinstance(given, int | float) else super().read(given)

    def json_schema(self) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, {"type": "number"}]}


def _argument_names(columns: Iterable[Column]) -> dict[str, Column]:
    named: dict[str, Column] = {}
    for number, column in enumerate(columns, 1):
        name = argument_name(column.name)[:64]
        if name in (*named, HANDLE_ARGUMENT) or not re.search("[A-Za-z0-9]", name):
            name = f"column_{number}"
        named[name] = column
    return named


class DeclaredTool:
    """One entry of `table_tools`. The constructor raises ToolError for a fault in it."""

    def __init__(self, name: str, declared: TableTool, state: TableState) -> None:
        self.name, self.declared, self.kind = name, declared, declared.kind
        self.searched: list[str] = []
        if self.kind == "sql":
            statement = state.database.statement(declared.target)
            self.tables = statement.tables
            given = [self._parameter(parameter, state) for parameter in statement.parameters]
            needed = given
        else:
            self.schema = schema_of(declared.target, state.schemas)
            self.tables = frozenset([declared.target])
            given, needed = self._columns()
            if doubt := next((c.doubt for c in given if c.doubt and c.name not in self.schema.keys), None):
                raise ToolError(doubt)
        self.arguments = _argument_names([_PAGE, *given] if self.kind in _PAGED else given)
        if self.kind in _PAGED:
            self.arguments["page"] = self.arguments.pop("page")
        self.by_value = self._by_value(state)
        """The columns of amounts, dates and the like that it writes, or that its SQL works on."""
        self.required = [name for name, column in self.arguments.items() if any(column is c for c in needed)]

    @property
    def writes(self) -> bool:
        return self.kind in WRITING_KINDS

    @property
    def key_arguments(self) -> list[str]:
        """Those that name the row which it writes, in the key's order."""
        keys = self.schema.keys if self.writes else ()
        return [name for key in keys for name, column in self.arguments.items() if column.name == key]

    def may_generate(self, argument: str) -> bool:
        """Whether it is the key of a new row, so that one can be made where any key is right."""
        return self.kind == "insert" and self.arguments[argument].name == self.schema.key

    def _by_value(self, state: TableState) -> list[str]:
        columns = list(self.arguments.values()) if self.writes else []
        if self.kind == "sql":
            read = (column for table in self.tables for column in state.schemas[table].columns.values())
            columns = [column for column in read if is_worked_on(column.name, self.declared.target)]
        return [column.name for column in columns if column.notation not in (None, ANY)]

    def _parameter(self, name: str, state: TableState) -> Column:
        """It takes the type of the columns of its name, if they agree."""
        tables = [state.schemas[table] for table in sorted(self.tables)]
        alike = [table.columns[name] for table in tables if name in table.columns]
        if len({column.type for column in alike}) == 1 and not alike[0].nested:
            return Column(name, alike[0].type, alike[0].declared)
        return _Untyped(name, "text", ColumnDeclaration())

    def _columns(self) -> tuple[list[Column], list[Column]]:
        """The columns that are arguments, and those of them that are required."""
        schema, declared = self.schema, self.declared
        if self.kind == "list":
            by = [schema.column(name) for name in declared.by]
            return by, by
        if self.kind == "search":
            named = [name for name, column in schema.columns.items() if column.type not in _UNSEARCHED]
            self.searched = [schema.column(name).name for name in declared.within or named]
            if not self.searched:
                raise ToolError(f'{schema.name} has nothing to search. Name columns under "in".')
            return [_QUERY], [] if "query" in (declared.optional or ()) else [_QUERY]
        key = [schema.columns[name] for name in schema.keys]
        if self.kind in ("get", "delete"):
            return key, key
        written = self._written()
        several = len(written) > 1
        needed = [
            column
            for column in written
            if column.name in schema.keys
            or (column.declared.optional is False and self.kind == "insert")
            or not (
                column.declared.optional
                or (several if declared.optional is None else column.name in declared.optional)
            )
        ]
        return (written, needed) if self.kind == "insert" else (key + written, key + needed)

    def _written(self) -> list[Column]:
        schema, declared = self.schema, self.declared
        for name, value in declared.set.items():
            schema.column(name).read_written(value)
        for name in declared.optional or ():
            schema.column(name)
        names = declared.columns
        if names is None:
            others = [n for n, c in schema.columns.items() if n not in declared.set and c.type != "file"]
            names = [] if declared.set and self.kind == "update" else [n for n in others if n != schema.key]
            names = [name for name in names if self.kind == "insert" or name not in schema.keys]
        if self.kind == "insert" and isinstance(schema.key, tuple):  # no part of such a key is generated
            names = [*(name for name in schema.key if name not in declared.set), *names]
        written = [schema.column(name) for name in dict.fromkeys(names)]
        for column in written:
            if column.type == "file":
                raise ToolError(f"{column.name} holds a file, which no tool can write.")
            if column.name in declared.set:
                raise ToolError(f'{column.name} is under both "columns" and "set". Remove it from one.')
        fixed = (*declared.set, *names) if self.kind == "update" else declared.set.keys() & {schema.key}
        for name in (name for name in schema.keys if name in fixed):
            raise ToolError(f"{name} is the key of {schema.name}, which this tool cannot set.")
        if not written and not declared.set:
            raise ToolError('It writes nothing. Give it "columns" or "set".')
        return written

    @property
    def spec(self) -> ToolSpec:
        properties = {}
        for name, column in self.arguments.items():
            schema = column.json_schema()
            if column.name != name and not column.declared.description:
                schema["description"] = f"{column.name}. {schema.get('description', '')}".strip()
            properties[name] = schema
        return ToolSpec(
            name=self.name,
            description=self.declared.description or self._description(),
            input_schema={"type": "object", "properties": properties, "required": self.required},
            writes=self.writes,
        )

    def _description(self) -> str:
        declared = self.declared
        if self.kind == "sql":
            return f"Run the report {self.name} on {', '.join(sorted(self.tables)) or 'its arguments'}."
        table, key = self.schema.name, " and ".join(self.schema.keys)
        by = f" that have this {' and '.join(declared.by)}" if declared.by else ""
        fixed = " and ".join(f"{name} to {quote(value)}" for name, value in declared.set.items())
        texts = [name for name in self.searched if self.schema.columns[name].type in ("text", "label")]
        searched = ", ".join(self.searched if declared.within else texts or self.searched)
        return {
            "get": f"Get the row of {table} that has this {key}.",
            "list": f"List the rows of {table}{by}.",
            "search": f"Find the rows of {table} that have all these words in {searched}.",
            "insert": f"Add a row to {table}.",
            "update": f"Change the row of {table} that has this {key}.",
            "delete": f"Delete the row of {table} that has this {key}.",
        }[self.kind] + (f" It sets {fixed}." if fixed else "")

    def run(self, tables: EpisodeTables, arguments: Mapping[str, Any]) -> Any:
        for name in (name for name in arguments if name not in self.arguments):
            known = ", ".join(self.arguments)
            raise ToolError(f"{self.name} has no argument {quote(name)}. Its arguments are {known}.")
        if absent := [name for name in self.required if self._lacks(name, arguments)]:
            raise ToolError(f"{self.name} needs {', '.join(absent)}.")
        values = {self.arguments[n].name: v for n, v in arguments.items() if self.arguments[n] is not _PAGE}
        if self.kind in _PAGED:
            return self._page(tables, values, _PAGE.read(arguments.get("page")))
        table = self.schema.name
        key = None
        if self.kind != "insert":
            key = self.schema.key_of(values)
            values = {name: value for name, value in values.items() if name not in self.schema.keys}
        if self.kind == "get":
            if (row := tables.get(table, key)) is None:
                raise ToolError(not_found(self.schema, key))
            return row
        if self.kind == "delete":
            return tables.delete(table, key)
        for name in (name for name in values if name not in self.schema.keys):
            self.schema.columns[name].check_clear(values[name])
        if not (values := values | self.declared.set):
            others = [name for name in self.arguments if name not in self.required]
            raise ToolError(f"{self.name} needs at least one of {', '.join(others)}.")
        return tables.insert(table, values) if self.kind == "insert" else tables.update(table, key, values)

    def _lacks(self, name: str, arguments: Mapping[str, Any]) -> bool:
        """An update's only column is required just so that it writes something, and so it may be emptied."""
        only = self.kind == "update" and self.declared.optional is None and name not in self.key_arguments
        return name not in arguments if only else _is_blank(arguments.get(name))

    def _page(self, tables: EpisodeTables, values: Row, page: int | None) -> Row:
        page = 1 if page is None else page
        if not 1 <= page <= _LAST_PAGE:
            raise ToolError("page counts from 1. Give the next_page of the last result.")
        target, size = self.declared.target, self.declared.page_size
        part = range((page - 1) * size, page * size)
        if self.kind == "list":
            rows, total = tables.page(target, values, part)
        elif self.kind == "sql":
            bound = {c.name: c.read(values[c.name]) for c in self.arguments.values() if c is not _PAGE}
            rows, total = tables.sql_page(target, bound, part)
        elif query := _QUERY.read(values.get("query")):
            rows, total = tables.search_page(target, self.searched, query, part)
        else:
            rows, total = tables.page(target, {}, part)
        return {"rows": rows, "total": total, "next_page": page + 1 if part.stop < total else None}


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
