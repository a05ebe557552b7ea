"""Makes a bundle's cases of the rows of its table of tasks."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sop_bundles.declarations.metadata import ID_COLUMN, RULE_COLUMN, Metadata
from sop_bundles.files.problems import Problems
from sop_bundles.files.sheets.columns import Column, ColumnType, literal, read_columns
from sop_bundles.files.sheets.table_file import Table, column_form
from sop_bundles.folder.cases import Cases, unhashed_columns
from sop_bundles.folder.folder import Folder
from sop_mcp.decision import FieldKind
from sop_mcp.identity import task_hash

_HASHED_AS_NUMBER = re.compile(
    r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,30}([eE][+-]?[0-9]{1,3})?|[eE][+-][0-9]{1,3})?"
)
_TYPE_OF_KIND: dict[FieldKind | None, ColumnType] = {
    FieldKind.LABEL: "text",
    FieldKind.TEXT: "text",
    FieldKind.BOOLEAN: "boolean",
    FieldKind.DATE: "date",
}


def table_cases(table: Table, folder: Folder, problems: Problems) -> Cases:
    """Typed rows, with the columns named as the metadata spells them."""
    metadata, clauses = folder.metadata, None
    named = [name for name, _ in metadata.named_columns()]
    named += [ID_COLUMN, RULE_COLUMN] if folder.names_clauses else [ID_COLUMN]
    types = {name: kind for name in named if (kind := _declared_type(name, metadata))}
    columns = read_columns(table, types, metadata.decimal, problems, spellings=named)
    if folder.names_clauses:
        is_tag = RULE_COLUMN in metadata.tag_columns
        clauses = columns.get(RULE_COLUMN) if is_tag else columns.pop(RULE_COLUMN, None)
    left_out = unhashed_columns(metadata)
    typed, hashed = [], {}
    for name, column in columns.items():
        as_text = column.type in ("json", "text") and name not in types and name in metadata.output_columns
        typed.append([str(text) or None for text in column.texts] if as_text else column.values)
        if name not in left_out:
            same = {text: _hashed(text, column) for text in column.served}
            hashed[name] = column_form(name), list(map(same.get, column.texts))
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*typed, strict=True)]

    def hash_over(names: Collection[str], index: int) -> str:
        # As each cell reads by itself, so that neither declared types nor other rows change a hash.
        return task_hash({form: cells[index] for name, (form, cells) in hashed.items() if name in names})

    compared = [*metadata.output_columns, *(lookup.key for lookup in metadata.lookups.values())]
    numbers = range(len(rows))
    ids = columns.get(metadata.task_id_column)
    return Cases(
        file=table.file,
        columns=list(columns),
        rows=rows,
        ids=list(map(str, ids.texts if ids else numbers)),
        hashes=[hash_over(hashed, number) for number in numbers],
        where=replace(table, rows=[]).where,  # without holding on to the text
        hash_over=hash_over,
        compared={
            name: one for name, one in columns.items() if folder.rules or metadata.process or name in compared
        },
        clauses=clauses.texts if clauses else (),
    )


def _declared_type(name: str, metadata: Metadata) -> ColumnType | None:
    if name in metadata.column_types:
        return metadata.column_types[name]
    if name == ID_COLUMN:
        return "text"
    if (declared := metadata.decision.get(name)) is None:
        return None
    return "list" if declared.is_list else _TYPE_OF_KIND.get(declared.kind)


def _hashed(text: str, column: Column) -> Any:
    """What a cell is, taken by itself. Stored runs hold hashes of this, so the formula is frozen."""
    value = column.served[text]
    if column.type in ("number", "integer") and value is not None and not re.match(r"[+.]|-?0[0-9]", text):
        return _whole(value) if not text.lstrip("-").isdigit() or abs(value) < 1e15 else str(text)
    if text[0] in "[{" and (parsed := literal(text)) is not None:
        return parsed
    if not column.codes and _HASHED_AS_NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return _whole(number)
    return {"true": True, "false": False}.get(text.lower(), str(text)) if len(text) <= 5 else str(text)


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 1e15 else value
