"""How the reference programs read a shift's pictures: from the pixels alone."""

import io
import re
from functools import lru_cache, reduce
from operator import and_

from sop_bundles.shifts.common.drawing import SCALE
from sop_bundles.shifts.common.font import GLYPHS, HEIGHT, WIDTH

_RULE = HEIGHT + 2
"""A straight run of this many dots is a line or a bar, and no part of a letter."""
_LINE = re.compile(f"1{{{_RULE},}}")
_SPACE = 5
"""This many blank columns part two words."""
_INK = bytes(ord("1") if shade < 100 else ord("0") for shade in range(256))


def dots(png: bytes) -> list[str]:
    """A picture's rows, with 1 for each dot of ink."""
    from PIL import Image  # slow to import

    with Image.open(io.BytesIO(png)) as image:
        width, height = image.width // SCALE, image.height // SCALE
        grey = image.resize((width, height), Image.Resampling.NEAREST).convert("L")
    text = grey.tobytes().translate(_INK).decode()
    return [text[y * width : (y + 1) * width] for y in range(height)]


def _columns(rows: list[str]) -> list[str]:
    return list(map("".join, zip(*rows, strict=True)))


def _shape(glyph: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(column for column in _columns([f"{row:0{WIDTH}b}" for row in glyph]) if "1" in column)


_LETTERS = {_shape(glyph): letter for letter, glyph in GLYPHS.items()}


def _lettering(rows: list[int]) -> list[int]:
    """The rows without lines, bars and specks."""
    kept = list(rows)
    for y, row in enumerate(rows):
        if "1" * _RULE in f"{row:b}":
            kept[y] &= int(_LINE.sub(lambda line: "0" * len(line[0]), f"{row:b}"), 2)
        if len(below := rows[y : y + _RULE]) == _RULE and (upright := reduce(and_, below)):
            kept[y : y + _RULE] = [other & ~upright for other in kept[y : y + _RULE]]
    padded = [0, *kept, 0]
    for y, row in enumerate(padded[1:-1]):
        around = padded[y] | padded[y + 2]
        kept[y] = row & (around | (around | row) << 1 | (around | row) >> 1)
    return kept


@lru_cache(maxsize=1024)
def read_text(png: bytes) -> str:
    """A picture's lines of lettering. A mark that is no letter reads as `?`."""
    grid = dots(png)
    rows, lines = _lettering([int(row, 2) for row in grid]), []
    for band in re.finditer("1+", "".join("1" if row else "0" for row in rows)):
        columns = _columns([f"{row:0{len(grid[0])}b}" for row in rows[band.start() : band.end()]])
        inked = "".join("1" if "1" in column else "0" for column in columns)
        line = ""
        for mark in re.finditer("(0*)(1+)", inked.rstrip("0")):
            line += " " * (len(mark[1]) >= _SPACE) + _LETTERS.get(tuple(columns[slice(*mark.span(2))]), "?")
        lines.append(line.strip())
    return "\n".join(lines)


def read_gauge(png: bytes) -> int:
    """The last mark that a thermometer's column reaches, counting from 0."""
    grid = dots(png)
    widest = max(row.count("1") for row in grid)
    top, bottom = (y for y, row in enumerate(grid) if row.count("1") == widest)
    column = grid[(top + bottom) // 2]
    return grid[bottom + 1][: column.index("10") + 1].count("1") - 1
