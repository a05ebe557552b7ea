"""The Markdown that every reader writes: formatted text, tables and the numbers of list items."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import check_length

_MOST_CELLS = 300_000
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc")),
    *((50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_ALWAYS_RAISED = re.compile("st|nd|rd|th|[®™©°*†‡]+")


class Format(NamedTuple):
    """The formatting that is kept, from the outermost to the innermost."""

    struck: bool = False
    bold: bool = False
    script: str = ""
    """`sup`, `sub` or nothing."""


Span = tuple[str, Format]
PLAIN = Format()


def render(spans: Iterable[Span], *, bold: bool = True) -> str:
    """A paragraph's text. A heading has no need of `bold`."""
    pieces = []
    for struck, alike in groupby((span for span in spans if span[0]), lambda span: span[1].struck):
        runs = groupby(alike, lambda span: bold and span[1].bold)
        text = "".join(_marked(_scripts(run), "**" * heavy) for heavy, run in runs)
        pieces.append(_marked(text, "~~" * struck))
    return "".join(pieces).strip()


def _scripts(spans: Iterable[Span]) -> str:
    pieces = []
    for script, alike in groupby(spans, lambda span: span[1].script):
        text = "".join(span[0] for span in alike)
        plain = not script or _ALWAYS_RAISED.fullmatch(text.strip())
        pieces.append(text if plain else _marked(text, f"<{script}>", f"</{script}>"))
    return "".join(pieces)


def _marked(text: str, opening: str, closing: str = "") -> str:
    core = text.strip()
    return text.replace(core, f"{opening}{core}{closing or opening}", 1) if core and opening else text


class Cell:
    """A table's cell. A merged one stands in every place of the grid that it covers."""

    def __init__(self, blocks: Sequence[str] = ()) -> None:
        self.blocks = blocks
        lines = (" ".join(line.split()) for block in blocks for line in block.splitlines())
        self.text = "<br>".join(filter(None, lines)).replace("|", r"\|")


def check_cells(count: int) -> None:
    if count > _MOST_CELLS:
        raise DocumentError(f"has a table with more cells than the limit of {_MOST_CELLS:,}. Split it.")


def table(grid: Sequence[Sequence[Cell | None]]) -> list[str]:
    """A table's blocks. A merged cell is repeated, so that each row can be read by itself.

    One that fills its row is given once. A table of one column is only a frame, so it becomes paragraphs.
    """
    rows = [row for row in grid if any(cell and cell.text for cell in row)]
    width = max(map(len, rows), default=0)
    check_cells(width * len(rows))
    if all(len({cell for cell in row if cell}) == 1 for row in rows):
        return [block for cell in dict.fromkeys(c for row in rows for c in row if c) for block in cell.blocks]
    texts = [
        [cell.text if cell else "" for cell in (row[:1] if len(row) == width and len(set(row)) == 1 else row)]
        for row in rows
    ]
    check_length(sum(len(text) for row in texts for text in row))
    texts.insert(1, ["---"] * width)
    return ["\n".join(f"| {' | '.join([*row, *[''] * (width - len(row))])} |" for row in texts)]


def letters(number: int) -> str:
    """a to z, then aa, ab, as browsers count."""
    text = ""
    while number > 0:
        number, rest = divmod(number - 1, 26)
        text = chr(ord("a") + rest) + text
    return text or str(number)


def roman(number: int) -> str:
    if not 0 < number < 4000:
        return str(number)
    text = ""
    for worth, digits in _ROMAN:
        times, number = divmod(number, worth)
        text += digits * times
    return text
