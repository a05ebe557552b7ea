"""Puts a page's characters together as lines, paragraphs and tables, by where they stand."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from sop_bundles.files.readers.looks import Colour, Looks
from sop_bundles.files.readers.markup import Cell, Span, render, table
from sop_bundles.files.readers.pdf_lines import HEADING, Line, joint, lines_of, wraps
from sop_bundles.files.readers.pdf_parts import Box, Glyph, Grid, around

_PARAGRAPH_GAP = 1.65  # in font sizes
_BULLET = re.compile(r"^(\*\*)?[•●○▪■◦·](\*\*)? ")


@dataclass
class Block:
    """A figure or a table that has been read, with its place."""

    box: Box
    texts: list[str] = field(default_factory=list)
    grid: list[list[Cell | None]] = field(default_factory=list)
    xs: Sequence[float] = ()
    size: float = 0.0
    """That of a paragraph's text."""

    def markdown(self, looks: Looks) -> list[str]:
        return table(self.grid, looks) if self.grid else self.texts


class Layout:
    """`body_size` is the size of most of the document's text."""

    def __init__(self, body_size: float, looks: Looks) -> None:
        self._body_size, self._looks = body_size, looks

    def fill(
        self, grid: Grid, shades: Mapping[Box, Colour | None], glyphs: list[Glyph], blocks: list[Block]
    ) -> Block:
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
            cells[box] = Cell([text for block in found for text in block.markdown(self._looks)], shades[box])
        rows: list[list[Cell | None]] = []
        for row in grid.cells:
            only_text = not any(inner[box][1] for box in row)
            if len(grid.cells) <= 2 and only_text and _is_many_rows([lines[box] for box in row]):
                own = lines_of([glyph for box in dict.fromkeys(row) for glyph in inner[box][0]])
                rows += self._rows(own, grid.xs[1:-1])
            else:
                rows.append([cells[box] for box in row])
        return Block(grid.box, grid=rows, xs=grid.xs)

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
        columns = [
            list(filter(None, one)) for one in zip(*(line.split(gutters) for line in lines), strict=True)
        ]
        long = all(len(cells) > 3 and sum(map(len, cells)) > 25 * len(cells) for cells in columns)
        if not long or _keep_step(lines, gutters):
            return [
                Block(around([line.box for line in lines]), table(self._rows(lines, gutters), self._looks))
            ]
        found = []
        for cells in columns:
            own = lines_of([glyph for cell in cells for glyph in cell])
            found += self._paragraphs(own, max(line.box.right for line in own), headings)
        return found

    def _rows(self, lines: list[Line], gutters: Sequence[float]) -> list[list[Cell | None]]:
        """Where no lines are drawn, a row ends at a wider gap, or where no cell's sentence goes on."""
        rows: list[list[list[str]]] = []
        openings: list[list[Glyph]] = []
        spaced = _spaced(lines)
        for number, line in enumerate(lines):
            cells = line.split(gutters)
            goes_on = [
                cell[0].text.islower() and bool(opening) and opening[0].text.isupper()
                for cell, opening in zip(cells, openings, strict=False)
                if cell
            ]
            wrapped = all(goes_on) or (spaced and (goes_on[0] or not all(cells)))
            if not rows or number in spaced or not wrapped:
                rows.append([[] for _ in cells])
                openings = cells
            for written, cell in zip(rows[-1], cells, strict=True):
                written += [render(self._spans(line, cell))] if cell else []
        return [list(map(Cell, row)) for row in rows]

    def _spans(self, line: Line, glyphs: Sequence[Glyph] = ()) -> list[Span]:
        return line.spans(glyphs or line.glyphs, self._looks, line.size >= HEADING * self._body_size)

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
        heading = headings and len(lines) <= 2 and scale >= HEADING
        pieces = [self._spans(lines[0])]
        for before, line in pairwise(lines):
            if heading or wraps(before, line, edge):
                pieces[-1] += [(joint(before, line), pieces[-1][-1][1]), *self._spans(line)]
            else:
                pieces.append(self._spans(line))
        text = "\n".join(_BULLET.sub("- ", render(spans, bold=not heading)) for spans in pieces)
        marks = "#" * (1 if scale > 1.5 else 2 if scale > 1.25 else 3) + " " if heading else ""
        return Block(around([line.box for line in lines]), [marks + text], size=lines[0].size)


def _spaced(lines: list[Line]) -> set[int]:
    """The lines that stand further below the one before than others do."""
    gaps = [line.baseline - before.baseline for before, line in pairwise(lines)]
    if not gaps or max(gaps) <= 1.25 * min(gaps):
        return set()
    return {number for number, gap in enumerate(gaps, 1) if gap >= 1.1 * min(gaps)}


def _keep_step(lines: list[Line], gutters: Sequence[float]) -> bool:
    """Whether the columns begin their sentences side by side, as a table's do and those of prose do not."""
    spaced = _spaced(lines)
    starts = [[bool(cell) and not cell[0].text.islower() for cell in line.split(gutters)] for line in lines]
    together = [number for number, row in enumerate(starts) if number and all(row)]
    if len(spaced) >= 2 and all(all(lines[number].split(gutters)) for number in spaced):
        return True
    cased = all(any(glyph.text.islower() for glyph in line.glyphs) for line in lines[1:])
    return cased and len(together) >= max(2, 0.8 * sum(row[0] for row in starts[1:]))


def _is_many_rows(cells: list[list[Line]]) -> bool:
    """Whether a row's cells all have several lines at the same heights, as a list of rows has."""
    heights = {tuple(round(line.baseline) for line in lines) for lines in cells}
    firsts = ["".join(line.glyphs[0].text[0] for line in lines) for lines in cells]
    wrapped = any(signs[:1].isupper() and any(map(str.islower, signs)) for signs in firsts)
    return len(cells) > 1 and len(heights) == 1 and len(cells[0]) > 1 and not wrapped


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
