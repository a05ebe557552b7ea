"""What a page of a PDF is made of.

Positions are in points, turned so that the text is upright, with y growing downwards.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

from sop_bundles.files.readers.looks import BLACK, Colour


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


def around(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


class Font(NamedTuple):
    """What the characters of one text object share."""

    name: str = ""
    size: float = 10.0
    angle: int = 0
    bold: bool = False
    italic: bool = False
    legible: bool = True
    drawn: bool = True
    colour: Colour = BLACK
    address: int = 0


@dataclass(slots=True)
class Glyph:
    text: str
    box: Box
    ink: Box
    """Tight around its shape."""
    baseline: float
    size: float
    font: Font
    after_space: bool
    order: int
    """Its place in the order of drawing. The whole text of a form field is one sign, with -1."""
    fill: Colour | None = None
    struck: bool = False
    underlined: bool = False
    link: str = ""
    word_left: float = 0.0
    """Where its word begins. Sorted by this, words that overlap keep their own letters."""


@dataclass(frozen=True)
class Grid:
    """A table's lines. In `cells`, the places of a merged cell have the same box."""

    box: Box
    xs: list[float]
    ys: list[float]
    cells: list[list[Box]]

    def cell_at(self, x: float, y: float) -> Box:
        return self.cells[max(bisect_left(self.ys, y) - 1, 0)][max(bisect_left(self.xs, x) - 1, 0)]


@dataclass
class Page:
    box: Box
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    """Level and upright lines, as boxes without height or without width."""
    grids: list[Grid] = field(default_factory=list)
    shades: dict[Box, Colour] = field(default_factory=dict)
    """Of the grids' cells."""
    images: list[Box] = field(default_factory=list)
    shapes: list[Box] = field(default_factory=list)
    """Curves, slanting lines and bars."""
    stamps: list[str] = field(default_factory=list)
    """Slanting text, such as a watermark."""
    figures: list[tuple[Box, str]] = field(default_factory=list)
    """The places that are shown as pictures, with their Markdown."""
