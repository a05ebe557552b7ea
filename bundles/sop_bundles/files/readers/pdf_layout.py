"""Puts a page's characters together as lines, paragraphs and tables, by where they stand."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from sop_bundles.files.readers.markup import Cell, Format, Span, render, table
from sop_bundles.files.readers.pdf_page import Box, Glyph, around
from sop_bundles.files.readers.pdf_tables import Grid

UNRULED = "has text in columns with no lines between them, which may be read in the wrong order"
_WORD_GAP, _COLUMN_GAP, _PARAGRAPH_GAP = 0.17, 1.5, 1.65  # in font sizes
_HEADING = 1.14
_MARKER = re.compile(r"[^\w\s]|o|\(?([0-9]{1,3}(\.[0-9]+)*\.?|[a-zA-Z]\.?|[ivxIVX]{1,5}\.?)\)?")
_BULLET = re.compile(r"^(\*\*)?[•●○▪■◦·](\*\*)? ")


@dataclass
class Block:
    """A figure or a table that has been read, with its place."""

    box: Box
    texts: list[str] = field(default_factory=list)
    grid: list[list[Cell | None]] = field(default_factory=list)
    xs: Sequence[float] = ()

    def markdown(self) -> list[str]:
        return table(self.grid) if self.grid else self.texts


class Line:
    def __init__(self, glyphs: list[Glyph]) -> None:
        self.glyphs = glyphs
        self.baseline, self.size = glyphs[0].baseline, glyphs[0].size

    @cached_property
    def box(self) -> Box:
        return around([glyph.box for glyph in self.glyphs])

    @cached_property
    def columns(self) -> list[list[Glyph]]:
        """The stretches between wide gaps. A list's bullet or number stays with its text."""
        found = [[self.glyphs[0]]]
        for before, glyph in pairwise(self.glyphs):
            wide = glyph.box.left - before.box.right > _COLUMN_GAP * self.size
            if wide:
                found.append([])
            found[-1].append(glyph)
        if len(found) == 2 and _MARKER.fullmatch("".join(glyph.text for glyph in found[0])):
            return [self.glyphs]
        return found

    def spans(self, glyphs: Sequence[Glyph] = ()) -> list[Span]:
        spans: list[Span] = []
        glyphs = glyphs or self.glyphs
        for before, glyph in zip([None, *glyphs], glyphs, strict=False):
            rise = (self.baseline - glyph.baseline) / self.size if glyph.size < 0.9 * self.size else 0
            form = Format(glyph.struck, glyph.bold, "sup" if rise > 0.15 else "sub" if rise < -0.05 else "")
            if before and (glyph.after_space or glyph.box.left - before.box.right > _WORD_GAP * self.size):
                spans.append((" ", form))
            spans.append((glyph.text, form))
        return spans


def lines_of(glyphs: list[Glyph]) -> list[Line]:
    """From the top down. Small signs that are raised or lowered join the line of the larger ones."""
    alike: dict[tuple[float, float], list[Glyph]] = {}
    for glyph in glyphs:
        alike.setdefault((round(glyph.size, 1), round(glyph.baseline, 1)), []).append(glyph)
    lines: list[Line] = []
    for (size, baseline), group in sorted(alike.items(), reverse=True):
        near = min(lines, key=lambda line: abs(line.baseline - baseline), default=None)
        if near and abs(near.baseline - baseline) < (0.55 if size < 0.9 * near.size else 0.3) * near.size:
            near.glyphs += group
        else:
            lines.append(Line(group))
    for line in lines:
        if not any(unicodedata.bidirectional(glyph.text[0]) in ("R", "AL") for glyph in line.glyphs):
            line.glyphs.sort(key=lambda glyph: glyph.word_left)
        sizes = Counter(round(glyph.size, 1) for glyph in line.glyphs if glyph.text.isalnum())
        if sizes and max(sizes) < 0.9 * line.size:  # only a bullet was larger
            first = next(glyph for glyph in line.glyphs if round(glyph.size, 1) == max(sizes))
            line.baseline, line.size = first.baseline, first.size
    return sorted(lines, key=lambda line: line.baseline)


class Layout:
    """`body_size` is the size of most of the document's text. `warn` is told what is in doubt."""

    def __init__(self, body_size: float, warn: Callable[[str], None]) -> None:
        self._body_size, self._warn = body_size, warn

    def fill(self, grid: Grid, glyphs: list[Glyph], blocks: list[Block]) -> Block:
        """The table with what lies in it, which is taken out of the two lists."""
        inner: dict[Box, tuple[list[Glyph], list[Block]]] = {
            box: ([], []) for row in grid.cells for box in row
        }
        rest: list[Glyph] = []
        for glyph in glyphs:
            middle = glyph.box.middle
            (inner[grid.cell_at(*middle)][0] if grid.box.holds(*middle) else rest).append(glyph)
        glyphs[:] = rest
        for block in [
            one for one in blocks if grid.box.holds(*one.box.middle) and one.box.area < grid.box.area
        ]:
            inner[grid.cell_at(*block.box.middle)][1].append(block)
            blocks.remove(block)
        lines = {box: lines_of(own) for box, (own, _) in inner.items()}
        cells = {}
        for box, (_, nested) in inner.items():
            padding = min((line.box.left - box.left for line in lines[box]), default=0)
            found = self.flow(lines[box], nested, box.right - min(padding, 8), headings=len(inner) == 1)
            cells[box] = Cell([text for block in found for text in block.markdown()])
        if len(grid.cells) <= 2 and any(_is_many_rows([lines[box] for box in row]) for row in grid.cells):
            self._warn("has a table with no lines between its rows, which may have been run together")
        return Block(grid.box, grid=[[cells[box] for box in row] for row in grid.cells], xs=grid.xs)

    def flow(
        self, lines: list[Line], blocks: list[Block], edge: float, *, headings: bool = True
    ) -> list[Block]:
        """Lines and blocks in reading order. `edge` is the right margin, at which lines wrap."""
        found: list[Block] = []
        waiting: list[Line] = []
        items: list[Line | Block] = [*lines, *blocks]
        for item in sorted(items, key=lambda one: one.baseline if isinstance(one, Line) else one.box.top):
            if isinstance(item, Line):
                waiting.append(item)
            else:
                found += [*self._text(waiting, edge, headings), item]
                waiting = []
        return found + self._text(waiting, edge, headings)

    def _text(self, lines: list[Line], edge: float, headings: bool) -> list[Block]:
        found, start, plain = [], 0, 0
        while start < len(lines):
            end, gutters = _aligned(lines, start)
            if sum(len(line.columns) > 1 for line in lines[start:end]) < 2:
                start += 1
                continue
            found += self._paragraphs(lines[plain:start], edge, headings)
            found += self._columns(lines[start:end], gutters, headings)
            start = plain = end
        return found + self._paragraphs(lines[plain:], edge, headings)

    def _columns(self, lines: list[Line], gutters: list[float], headings: bool) -> list[Block]:
        """Columns of prose are read one after the other, and any others as a table."""
        self._warn(UNRULED)
        rows: list[list[list[Glyph]]] = [[[] for _ in range(len(gutters) + 1)] for _ in lines]
        for line, row in zip(lines, rows, strict=True):
            for glyph in line.glyphs:
                row[sum(glyph.word_left > x for x in gutters)].append(glyph)
        columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]
        if all(len(cells) > 3 and sum(map(len, cells)) > 25 * len(cells) for cells in columns):
            found = []
            for cells in columns:
                own = lines_of([glyph for cell in cells for glyph in cell])
                found += self._paragraphs(own, max(line.box.right for line in own), headings)
            return found
        gaps = [line.baseline - before.baseline for before, line in pairwise(lines)]
        tight = 1.1 * min(gaps) if max(gaps) > 1.25 * min(gaps) else 0  # rows stand further apart than lines
        texts: list[list[list[str]]] = []
        for line, row, gap in zip(lines, rows, [max(gaps), *gaps], strict=True):
            if gap >= tight or all(row):
                texts.append([[] for _ in row])
            for written, cell in zip(texts[-1], row, strict=True):
                written += [render(line.spans(cell))] if cell else []
        grid: list[list[Cell | None]] = [list(map(Cell, row)) for row in texts]
        return [Block(around([line.box for line in lines]), table(grid))]

    def _paragraphs(self, lines: list[Line], edge: float, headings: bool) -> list[Block]:
        groups: list[list[Line]] = []
        for line in lines:
            last = groups[-1][-1] if groups else None
            near = last and line.baseline - last.baseline < _PARAGRAPH_GAP * last.size
            if last and near and abs(line.size - last.size) < 0.06 * last.size:
                groups[-1].append(line)
            else:
                groups.append([line])
        return [self._paragraph(group, edge, headings) for group in groups]

    def _paragraph(self, lines: list[Line], edge: float, headings: bool) -> Block:
        scale = min(glyph.size for glyph in lines[0].glyphs) / self._body_size
        heading = headings and len(lines) <= 2 and scale >= _HEADING
        pieces = [lines[0].spans()]
        for before, line in pairwise(lines):
            if heading or _wraps(before, line, edge):
                pieces[-1] += [(" " * (before.glyphs[-1].text != "-"), pieces[-1][-1][1]), *line.spans()]
            else:
                pieces.append(line.spans())
        text = "\n".join(_BULLET.sub("- ", render(spans, bold=not heading)) for spans in pieces)
        marks = "#" * (1 if scale > 1.5 else 2 if scale > 1.25 else 3) + " " if heading else ""
        return Block(around([line.box for line in lines]), [marks + text])


def _is_many_rows(cells: list[list[Line]]) -> bool:
    """Whether a row's cells all have several lines at the same heights, as a list of rows has."""
    heights = {tuple(round(line.baseline) for line in lines) for lines in cells}
    return len(cells) > 1 and len(heights) == 1 and len(cells[0]) > 1


def _wraps(before: Line, line: Line, edge: float) -> bool:
    """Whether a line began only because its first word did not fit on the one before."""
    word = [line.glyphs[0]]
    for last, glyph in pairwise(line.glyphs):
        if glyph.after_space or last.text == "-" or glyph.box.left - last.box.right > _WORD_GAP * line.size:
            break
        word.append(glyph)
    text = "".join(glyph.text for glyph in word)
    begins_item = _MARKER.fullmatch(text) and not text.isalnum() and line.box.left <= before.box.left + 1
    width = word[-1].box.right - word[0].box.left
    return not begins_item and before.box.right + width + line.size / 2 > edge


def _aligned(lines: list[Line], start: int) -> tuple[int, list[float]]:
    """How far the gaps in this line run down the page, and where they are."""
    taken = [(column[0].box.left, max(one.box.right for one in column)) for column in lines[start].columns]
    end = last_split = start + 1
    while len(taken) > 1 and end < len(lines):
        line, joined = lines[end], list[tuple[float, float]]()
        for left, right in sorted([*taken, *((glyph.box.left, glyph.box.right) for glyph in line.glyphs)]):
            if joined and left - joined[-1][1] < line.size * 0.7:
                joined[-1] = joined[-1][0], max(right, joined[-1][1])
            else:
                joined.append((left, right))
        if len(joined) < len(taken) or line.baseline - lines[end - 1].baseline > 4 * line.size:
            break
        taken, end = joined, end + 1
        last_split = end if line.box.right > taken[0][1] else last_split
    return last_split, [(one[1] + other[0]) / 2 for one, other in pairwise(taken)]
