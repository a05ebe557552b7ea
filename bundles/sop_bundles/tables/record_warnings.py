"""Notices columns and rows of a table of records that would load, and not mean what was intended."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations
from typing import Any, NamedTuple

from sop_bundles.files.problems import quote
from sop_bundles.files.sheets.spellings import respelt
from sop_bundles.files.sheets.table_file import NOTE
from sop_bundles.key.labels import likely_type
from sop_bundles.loader.table_warnings import TOTAL
from sop_bundles.tables.columns import Schema
from sop_mcp.values import read_number

_LAST_ROWS = 3


class Doubt(NamedTuple):
    cell: str
    advice: str


def text_doubt(natural: Mapping[str, Any], *, worked_on: bool) -> Doubt | None:
    """For a column that is text only because nothing says otherwise, by what each of its cells is."""
    odd = [text for text, value in natural.items() if type(value) not in (int, float)]
    if not odd or any(text.isdigit() for text in odd):  # leading zeros mean that it is codes
        return None
    if len(odd) * (2 if worked_on else 4) <= len(natural):
        advice = "so its column of numbers is read as text. Correct the cell, or give the column its type"
        return Doubt(odd[0], advice)
    if worked_on and (kind := likely_type(odd)):
        advice = f'which tools compare and add up as text. Give the column the type "{kind}", or else "text",'
        return Doubt(odd[0], advice)
    return None


def number_doubt(natural: Mapping[str, Any]) -> Doubt | None:
    """Clauses 4.1 and 4.10 are two, and would be one number."""
    seen: dict[float, str] = {}
    for text, value in natural.items():
        if value % 1 and (other := seen.setdefault(value, text)) != text:
            advice = f'which is read as equal to {other}. Give the column the type "text", or else "number",'
            return Doubt(text, advice)
    return None


def respelt_keys(tables: Sequence[tuple[Schema, Sequence[Sequence[Any]]]]) -> Iterator[str]:
    """Cells that name a row of another table but for their case or zeros, so that tools miss them."""
    for (keyed, key_rows), (schema, rows) in permutations(tables, 2):
        if keyed.key and keyed.key in schema.columns:
            there, here = list(keyed.columns).index(keyed.key), list(schema.columns).index(keyed.key)
            for cell, key in islice(
                respelt({row[here] for row in rows}, (row[there] for row in key_rows)), 1
            ):
                yield (
                    f"The table {schema.name} has the {keyed.key} {quote(cell)}, and {keyed.name} has "
                    f"{quote(key)}. Tools match them exactly, so write them alike."
                )


def stray_row(rows: Sequence[Sequence[str]]) -> int | None:
    """One of the last rows that is labelled as a total, or holds nothing but a sum or a note."""
    for index in range(max(len(rows) - _LAST_ROWS, 1), len(rows)):
        first, *rest = list(filter(None, rows[index])) or [""]
        gappy = sum(map(bool, rows[index])) < sum(map(bool, rows[0]))
        labelled = TOTAL.fullmatch(first) or (gappy and TOTAL.fullmatch(first.partition(" ")[0]))
        if labelled or (gappy and not rest and (NOTE.search(first) or read_number(first) is not None)):
            return index
    return None
