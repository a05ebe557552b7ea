"""Finds a table's header among its first rows, under any titles."""

import re
from collections.abc import Iterable

from sop_bundles.files.sheets.cells import Record

_MOST_TITLE_LINES = 3
_CODE = re.compile("[0-9@]")


def column_form(name: str) -> str:
    """What two spellings of a header have in common."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def matches(cells: Iterable[str], forms: set[str]) -> int:
    return len(forms.intersection(column_form(cell) for cell in cells if len(cell) < 200))


def find_header(head: list[Record], forms: set[str]) -> tuple[int, bool]:
    """The header's index, and whether that is sure.

    It is the row with most of the expected names; failing any, the first that is as full as rows usually are.
    """
    scores = [(matches(cells, forms), sum(map(bool, cells))) for _, cells in head]
    if max(scores)[0]:
        return scores.index(max(scores)), True
    filled = [count for _, count in scores]
    if max(filled) == 1:
        return _in_one_column([line for line, _ in head], [max(cells) for _, cells in head])
    usual = max(sorted(filled)[len(filled) // 2], 2)
    first = next(index for index, count in enumerate(filled) if count >= usual)
    # Titles and a form's pairs of name and value may outnumber the rows of the table under them.
    wide = next((index for index, count in enumerate(filled) if count > 3), first)
    if filled[first] <= 2 and wide > first and not _has_figures(head[wide]):
        return wide, True
    figures = [_has_figures(record) for record in head[first : first + 3]]
    may_be_title = figures == [True, False, True]
    # In a CSV file of one column, cells such as `Smith, John` look like a header and rows under a title.
    under_one = first == 1 and len(head[0][1]) == 1 and head[1][0] == head[0][0] + 1
    may_be_record = under_one and " " not in head[0][1][0] and not any(figures)
    return first, filled[first] > 2 or not (may_be_title or may_be_record)


def _has_figures(record: Record) -> bool:
    return any(cell[:1].isdigit() for cell in record[1])


def _in_one_column(lines: list[int], texts: list[str]) -> tuple[int, bool]:
    """A header under a title stands apart from it, and looks unlike its records."""
    last = min(_MOST_TITLE_LINES, len(lines) - 2)
    after_gap = next((n for n in range(last, 0, -1) if lines[n] > lines[n - 1] + 1), 0)
    candidate = after_gap or 1
    if last < 1 or any(map(str.isdigit, texts[candidate])) or max(map(len, texts)) > 80:
        return 0, True
    below = texts[candidate + 1 :]
    over_codes = all(map(_CODE.search, below)) and not _CODE.search(texts[candidate])
    titled = over_codes or (" " in texts[0] and _look(texts[candidate]) not in map(_look, below))
    if titled and after_gap:
        return after_gap, True
    return 0, not (titled or after_gap)


def _look(text: str) -> tuple[bool, ...]:
    return " " in text, text.islower(), text.isupper(), any(map(str.isdigit, text)), "@" in text
