"""The Markdown that every reader writes: formatted text, tables and the numbers of list items."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import NamedTuple

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import check_length
from sop_bundles.files.readers.looks import Colour, Looks, shade_name

PAGE_NUMBER = re.compile(r"\W*+(page)?\W*+\d*+\W*+(of)?\W*+\d*+\W*+", re.IGNORECASE)
_MOST_CELLS = 300_000
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc")),
    *((50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_ALWAYS_RAISED = re.compile("st|nd|rd|th|[®™©°*†‡]+")


class Format(NamedTuple):
    """The formatting that is kept, from the outermost to the innermost."""

    struck: bool = False
    look: str = ""
    """What `Looks.mark` gives."""
    bold: bool = False
    script: str = ""
    """`sup`, `sub` or nothing."""


Span = tuple[str, Format]
PLAIN = Format()


def render(spans: Iterable[Span], *, bold: bool = True) -> str:
    """A paragraph's text. A heading has no need of `bold`."""
    pieces = []
    runs = [("".join(map(itemgetter(0), run)), form) for form, run in groupby(spans, itemgetter(1))]
    for struck, alike in groupby((span for span in runs if span[0]), lambda span: span[1].struck):
        pieces.append(_marked(_looks(alike, bold), "~~" * struck))
    return "".join(pieces).strip()


def _looks(spans: Iterable[Span], bold: bool) -> str:
    pieces = []
    for look, alike in groupby(spans, lambda span: span[1].look):
        runs = groupby(alike, lambda span: bold and span[1].bold)
        text = "".join(_marked(_scripts(run), "**" * heavy) for heavy, run in runs)
        is_bullet = text.strip(" *") in ("•", "▪", "-")
        pieces.append(_marked(text, f'<span class="{look}">', "</span>") if look and not is_bullet else text)
    return "".join(pieces)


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

    def __init__(self, blocks: Sequence[str] = (), shade: Colour | None = None) -> None:
        self.blocks, self.shade = blocks, shade
        lines = (" ".join(line.split()) for block in blocks for line in block.splitlines())
        self.text = "<br>".join(filter(None, lines)).replace("|", r"\|")


def check_cells(count: int) -> None:
    if count > _MOST_CELLS:
        raise DocumentError(f"has a table with more cells than the limit of {_MOST_CELLS:,}. Split it.")


def table(grid: Sequence[Sequence[Cell | None]], looks: Looks) -> list[str]:
    """A table's blocks. A merged cell is repeated, so that each row can be read by itself.

    One that fills its row is given once. A table of one column is only a frame, so it becomes paragraphs.
    """
    rows = [row for row in grid if any(cell and cell.text for cell in row)]
    width = max(map(len, rows), default=0)
    check_cells(width * len(rows))
    if all(len({cell for cell in row if cell}) == 1 for row in rows):
        return [block for cell in dict.fromkeys(c for row in rows for c in row if c) for block in cell.blocks]
    looks.telling_shades |= _telling_shades(rows)

    def shown(cell: Cell | None, in_body: bool) -> str:
        text, shade = (cell.text, shade_name(cell.shade)) if cell else ("", "")
        telling = shade in looks.telling_shades and (in_body or not text) and "shaded-" not in text
        return f"[shaded {shade}] {text}".strip() if telling else text

    texts = [
        [shown(cell, number > 0) for cell in (row[:1] if len(row) == width and len(set(row)) == 1 else row)]
        for number, row in enumerate(rows)
    ]
    check_length(sum(len(text) for row in texts for text in row))
    texts.insert(1, ["---"] * width)
    return ["\n".join(f"| {' | '.join([*row, *[''] * (width - len(row))])} |" for row in texts)]


def _telling_shades(rows: Sequence[Sequence[Cell | None]]) -> set[str]:
    """Those that fill an empty cell, or set a cell apart. Headers and stripes only adorn."""
    shades = [[shade_name(cell.shade if cell else None) for cell in row] for row in rows]
    columns = [set(column) for column in zip_longest(*shades[1:], fillvalue="")]
    found = set()
    for number, (row, names) in enumerate(zip(rows, shades, strict=True)):
        uneven = len(set(names)) > 1
        apart_in_row = (
            len({name for name, own in zip(names[1:], columns[1:], strict=False) if len(own) > 1}) > 1
        )
        for column, (cell, name) in enumerate(zip(row, names, strict=True)):
            apart = number > 0 and column > 0 and (apart_in_row or not names[0]) and len(columns[column]) > 1
            is_corner = number == column == 0 and len(rows) > 1
            if cell and name and (apart or (uneven and not cell.text and not is_corner)):
                found.add(name)
    return found


def with_address(shown: str, address: str) -> str:
    """What follows a link's text: its address, unless the text gives it or it leads within the document."""
    bare = re.sub("^(mailto:|tel:|https?://)", "", address).rstrip("/")
    leads_away = not address.lower().startswith(("#", "javascript:", "data:"))
    return f" ({address})" if shown.strip() and leads_away and bare not in shown else ""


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
