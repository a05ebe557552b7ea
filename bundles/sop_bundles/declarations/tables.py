"""The keys `tables` and `table_tools` of `metadata.json`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sop_bundles.declarations.section import FieldDeclaration, Section
from sop_mcp.changes import key_columns

ONLY_IN = "only_in"
"""The column that names the tasks in which a row exists."""
KINDS = ("get", "list", "search", "insert", "update", "delete", "sql")
WRITING_KINDS = ("insert", "update", "delete")
_KINDS_BY_SETTING = {
    "by": ("list",),
    "within": ("search",),
    "columns": ("insert", "update"),
    "set": ("insert", "update"),
    "optional": ("insert", "update", "search"),
    "page_size": ("list", "search", "sql"),
}

TypeName = Literal[
    "text", "number", "integer", "boolean", "date", "json", "file", "list", "shown", "choice", "label"
]
Names = list[str]


class ColumnDeclaration(FieldDeclaration):
    """One column. What is left out is inferred from the table's file."""

    type: TypeName | None = None  # type: ignore[assignment]


def _declarations(value: Any) -> Any:
    """A list of names, and a type's name, are short forms."""
    if isinstance(value, dict):
        return {name: {"type": one} if isinstance(one, str) else one for name, one in value.items()}
    names = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return {name: {} for name in value} if names else value


Columns = Annotated[
    dict[str, ColumnDeclaration],
    BeforeValidator(_declarations, json_schema_input_type=dict[str, TypeName | ColumnDeclaration] | Names),
]


def _as_key(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if not value or not all(isinstance(name, str) and value.count(name) == 1 for name in value):
        raise ValueError("It must be a column's name, or a list of names, once each")
    return tuple(value) if len(value) > 1 else value[0]


Key = Annotated[
    str | tuple[str, ...] | None, BeforeValidator(_as_key, json_schema_input_type=str | Names | None)
]


class TableDeclaration(Section):
    """Records that the tasks share. Each episode sees its own changes only."""

    key: Key = Field(default=None, description="The column, or columns, that name each row.")
    file: str | None = Field(default=None, description="Its file in tables/, if not named as the table is.")
    sheet: str | None = Field(default=None, description="Its sheet, if that is not named as the table is.")
    columns: Columns = Field(
        default={},
        description="Names of columns, or their types by name. One that the file lacks is added, blank.",
    )
    free_text: Names = Field(default=[], description="Columns whose wording is not compared.")
    irreversible: bool = Field(default=False, description="Every write counts, even one later undone.")

    @property
    def keys(self) -> tuple[str, ...]:
        return key_columns(self.key)


class TableTool(Section):
    """A tool with no code. It has exactly one of get, list, search, insert, update, delete and sql."""

    get: str | None = Field(default=None, description="The table from which it gives a row by its key.")
    list: str | None = Field(default=None, description="The table whose rows it lists.")
    search: str | None = Field(default=None, description="The table in which it finds rows by their words.")
    insert: str | None = Field(default=None, description="The table to which it adds a row.")
    update: str | None = Field(default=None, description="The table in which it changes a row.")
    delete: str | None = Field(default=None, description="The table from which it removes a row.")
    sql: str | None = Field(default=None, description="A SELECT statement; each :name is an argument.")
    by: Names = Field(default=[], description="The columns that a list's arguments must equal.")
    within: Names | None = Field(
        default=None, alias="in", min_length=1, description="The columns to search. Default: all."
    )
    columns: Names | None = Field(default=None, description="The columns that the agent gives.")
    set: dict[str, Any] = Field(default={}, description="Values that the tool always writes.")
    optional: Names | None = Field(
        default=None, description="The only columns that may be left out. Default: any, if there are several."
    )
    page_size: int = Field(default=50, ge=1, le=500, description="Rows in a page.")
    description: str = Field(default="", description="What the agent is told about the tool.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"It needs exactly one of the keys {', '.join(KINDS)}")
        for setting in sorted(self.model_fields_set.intersection(_KINDS_BY_SETTING)):
            if self.kind not in (kinds := _KINDS_BY_SETTING[setting]):
                name = "in" if setting == "within" else setting
                raise ValueError(f'"{name}" belongs to {" and ".join(kinds)}, not to {self.kind}')
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def target(self) -> str:
        """The table, or the statement."""
        return str(getattr(self, self.kind))
