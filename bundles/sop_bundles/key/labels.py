"""Reads an output column whose cells are text and mean something else: amounts, dates or lists."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sop_bundles.files.problems import Problems
from sop_bundles.files.sheets.column_types import literal, typed_columns
from sop_bundles.files.sheets.spellings import YES_OR_NO, read_dates, without_unit
from sop_bundles.files.sheets.table_file import Table
from sop_mcp.decision import FieldKind, Scalar
from sop_mcp.values import read_date, spells_blank

_CODE = re.compile(r"0[0-9]|[0-9]{16}")
_MEASURE = re.compile(r"[^\w\s]{0,3}\s?[0-9][0-9.,]{0,20}(\s[^\W\d]{1,12}|\s?[^\w\s])?")
_POINT_CURRENCIES = ("$", "£", "¥", "USD", "GBP")


@dataclass(frozen=True)
class Reading:
    """What a column's texts stand for."""

    kind: FieldKind
    values: Mapping[str, Any] = field(default_factory=dict)
    unit: str = ""
    is_list: bool = False


def read_amounts(texts: Sequence[str], decimal: str | None) -> Reading | None:
    """The numbers, if every text is one, with at most a currency or percent sign, or is a word for blank."""
    amounts = [text for text in texts if not spells_blank(text)]
    bare, unit = without_unit(amounts)
    if not amounts or len(bare) < len(amounts) or any(map(_CODE.match, bare.values())):
        return None
    decimal = decimal or ("." if unit in _POINT_CURRENCIES else None)
    table = Table("", ["amount"], [(text,) for text in amounts], [0] * len(amounts), ";")
    problems = Problems(Path())
    column = typed_columns(table, {"amount": "number"}, decimal, problems)["amount"]
    values = dict.fromkeys(texts) | dict(zip(amounts, column.values, strict=True))
    return None if problems else Reading(FieldKind.NUMBER, values, unit)


def read_iso_dates(texts: Sequence[str]) -> Reading | None:
    values = {text: read_date(text) for text in texts if not spells_blank(text)}
    return Reading(FieldKind.DATE, dict.fromkeys(texts) | values) if values and all(values.values()) else None


def read_lists(texts: Sequence[str]) -> Reading | None:
    values = {text: literal(text) if text.startswith("[") else None for text in texts}
    kind = item_kind(list(values.values()))
    return Reading(kind, values, is_list=True) if kind else None


def item_kind(lists: Sequence[Any]) -> FieldKind | None:
    """The kind of the items, if these are all lists of single values."""
    if not lists or not all(isinstance(one, list) for one in lists):
        return None
    items = [item for one in lists for item in one]
    if not all(isinstance(item, Scalar) and item != "" for item in items):
        return None
    types = set(map(type, items))
    return FieldKind.NUMBER if types and types <= {int, float} else FieldKind.TEXT


def likely_type(texts: Sequence[str]) -> Literal["boolean", "date", "number"] | None:
    """What most of these distinct texts look like. Bare digits and phone numbers are no amounts."""
    if all(text.casefold() in YES_OR_NO for text in texts):
        return "boolean"
    if len(read_dates(texts[:50])[0]) * 2 > len(texts[:50]):
        return "date"
    amounts = (text for text in texts if _MEASURE.fullmatch(text) or without_unit([text])[1])
    return (
        "number" if sum(not (text.isdigit() or text[0] == "+") for text in amounts) * 2 > len(texts) else None
    )


def likely_meaning(texts: Sequence[str]) -> str | None:
    """Advice for a column that is compared as text and looks like something else."""
    if (kind := likely_type(texts)) == "date":
        return 'If they are dates, set "type": "date"'
    if kind == "number":
        return 'If they are numbers, write them with one currency sign or none, and set "type": "number"'
    listed = [parts for text in texts if len(parts := re.split(r"[,;]", text)) > 1]
    if len(listed) * 4 > len(texts) and all(len(part.split()) < 4 for parts in listed for part in parts):
        return 'If they are lists, set "list": true'
    if any(map(spells_blank, texts)):
        return 'If a cell such as N/A means blank, empty it and set "optional": true'
    return None
