"""Notices cells of expected actions that would load, and mark a right agent wrong or a wrong one right."""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal

from sop_bundles.files.problems import quote
from sop_bundles.files.sheets.spellings import respelt, without_unit
from sop_bundles.files.sheets.workbook import FormattedCell
from sop_bundles.key.labels import likely_type
from sop_mcp.effects.mentions import parts
from sop_mcp.values import spells_blank

Cells = Mapping[int, str]
"""One argument's cells, by row."""
Doubts = Iterator[tuple[int, str]]
"""Rows, each with words that follow the argument's name."""

_PLAIN_VALUE = "Type the very value that the tool is to get, with no sign or format."
_THOUSANDS_OR_FRACTION = re.compile(r"^\D*[1-9][0-9]{0,2}[.,][0-9]{3}\D*$")


def format_doubts(cells: Cells) -> Doubts:
    for index, cell in cells.items():
        if isinstance(cell, FormattedCell) and cell.shown.misleads:
            yield index, f"is read as {cell}, though the sheet shows {cell.shown.text}. {_PLAIN_VALUE}"


def percent_doubts(cells: Cells) -> Doubts:
    for index, cell in cells.items():
        if cell.endswith("%"):
            yield (
                index,
                f"is {quote(cell)}, and is read as {cell[:-1].strip()}, not as a fraction. {_PLAIN_VALUE}",
            )


def untyped_doubts(cells: Cells, entry: str) -> Doubts:
    """For a column that is text only because nothing says otherwise. `entry` is where its type would be."""
    if kind := likely_type(list(dict.fromkeys(cells.values()))):
        index, cell = next(iter(cells.items()))
        message = f"is compared as text, letter by letter, as in {quote(cell)}."
        yield index, f'{message} Give it the type "{kind}", or else "text", under {entry}.'


def spelling_doubts(cells: Cells, known: Iterable[object]) -> Doubts:
    """`known` is what the tasks and tables hold under that name. Spreadsheets drop zeros and write TRUE."""
    others = dict(respelt(cells.values(), known))
    for index, cell in cells.items():
        if others.get(cell, cell).casefold() != cell.casefold():  # answers are equal in any case
            theirs = f"the tasks or tables have {quote(others[cell])}"
            yield index, f"is {quote(cell)}, but {theirs}, which is not equal. Write them alike."


def mention_doubts(cells: Cells, *, decimal_comma: bool) -> Doubts:
    for index, cell in cells.items():
        for part in parts(cell):
            written, value = part.written, part.value
            if decimal_comma and isinstance(value, Decimal) and _THOUSANDS_OR_FRACTION.search(written):
                advice = f"which is read as {float(value):g}. Write it with no thousands separator."
            elif isinstance(value, tuple) and (advice := _advice_on_words(written)):
                advice = f"which must be there word for word. {advice}"
            else:
                continue
            yield index, f"lists {quote(written)}, {advice}"


def _advice_on_words(written: str) -> str:
    if spells_blank(written):
        return "If the wording is free, leave the cell blank."
    if likely_type([written]) == "date":
        return "If it is a date, write it as YYYY-MM-DD."
    if without_unit([written])[1]:
        return "To allow any spelling of the number, make its currency another part."
    return "Put ; between things that are to be mentioned, and no commas." if "," in written else ""
