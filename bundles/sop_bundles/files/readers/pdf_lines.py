"""Puts a page's characters together as lines of text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise
from operator import attrgetter

from sop_bundles.files.readers.looks import Look, Looks
from sop_bundles.files.readers.markup import PLAIN, Format, Span
from sop_bundles.files.readers.pdf_parts import Box, Glyph, around
from sop_bundles.files.readers.pdf_words import LINE_END

HEADING = 1.14  # times the size of the body's text
_WORD_GAP, _COLUMN_GAP = 0.17, 1.5  # in font sizes
_MARKER = re.compile(r"[^\w\s]|o|\(?([0-9]{1,3}(\.[0-9]+)*\.?|[a-zA-Z]\.?|[ivxIVX]{1,5}\.?)\)?")
_LEFTWARD = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Over a line's kinds of signs: Right-to-left, Left-to-right, Digit, Unit, Separator and Other.
_RIGHTWARD_RUN = re.compile(r"L(?:[^R]*[LD])?|U*D+(?:SD+)*U*")
_MIRRORED = str.maketrans("()[]<>≤≥", ")(][><≥≤")
_LEFTWARD_RUN = re.compile(r"R(?:[^L]*R)?")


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
            if glyph.box.left - before.box.right > _COLUMN_GAP * self.size:
                found.append([])
            found[-1].append(glyph)
        if len(found) == 2 and _MARKER.fullmatch("".join(glyph.text for glyph in found[0])):
            return [self.glyphs]
        return found

    def split(self, gutters: Sequence[float]) -> list[list[Glyph]]:
        cells: list[list[Glyph]] = [[] for _ in range(len(gutters) + 1)]
        for glyph in self.glyphs:
            cells[sum(glyph.word_left > x for x in gutters)].append(glyph)
        return cells

    def spans(self, glyphs: Sequence[Glyph], looks: Looks, large: bool) -> list[Span]:
        spans: list[Span] = []
        leftward = _is_leftward(glyphs)
        last, form = None, PLAIN
        for before, glyph in zip([None, *glyphs], glyphs, strict=False):
            if last != (last := (glyph.font, glyph.fill, glyph.struck, glyph.underlined, glyph.baseline)):
                form = self._format(glyph, looks, large)
            if before:
                gap = (glyph.box.left - before.box.right) / self.size
                if gap > _WORD_GAP or (not leftward and _has_space(before, glyph, gap)):
                    spans.append((" ", form))
            spans.append((f"{glyph.text} ({glyph.link})" if glyph.link else glyph.text, form))
        return _in_reading_order(spans) if leftward else spans

    def _format(self, glyph: Glyph, looks: Looks, large: bool) -> Format:
        font = glyph.font
        rise = (self.baseline - glyph.baseline) / self.size if glyph.size < 0.9 * self.size else 0
        mark = looks.mark(Look(font.colour, glyph.fill, font.italic, glyph.underlined, font.bold or large))
        return Format(glyph.struck, mark, font.bold, "sup" if rise > 0.15 else "sub" if rise < -0.05 else "")


def _has_space(before: Glyph, glyph: Glyph, gap: float) -> bool:
    """What was typed into a word afterwards has filled the gap that passed for a space."""
    if not glyph.after_space:
        return before.order < 0
    touches = abs(gap) < 0.1 and abs(glyph.baseline - before.baseline) < 1
    return not (touches and before.order > glyph.order >= 0)


def _is_leftward(glyphs: Sequence[Glyph]) -> bool:
    return _LEFTWARD.search("".join(glyph.text for glyph in glyphs)) is not None


def _in_reading_order(spans: list[Span]) -> list[Span]:
    """Hebrew and Arabic run from the right, but the numbers and Latin words in them from the left."""
    codes = {"R": "R", "AL": "R", "L": "L", "EN": "D", "AN": "D", "ET": "U", "CS": "S", "ES": "S"}
    kinds = "".join(codes.get(unicodedata.bidirectional(text[0]), "O") for text, _ in spans)
    if kinds.count("R") >= kinds.count("L"):
        stretches = [(0, len(spans))]
    else:
        stretches = [match.span() for match in _LEFTWARD_RUN.finditer(kinds)]
    for start, end in stretches:
        for run in _RIGHTWARD_RUN.finditer(kinds, start, end):
            spans[run.start() : run.end()] = reversed(spans[run.start() : run.end()])
        spans[start:end] = reversed(spans[start:end])
    # Some programs store a bracket as it is drawn, and others as it was typed.
    if next((text for text, _ in spans if text in "()[]"), "(") in ")]":
        return [(text.translate(_MIRRORED), form) for text, form in spans]
    return spans


def lines_of(glyphs: list[Glyph]) -> list[Line]:
    """From the top down. Small signs that are raised or lowered join the line of the larger ones."""
    alike: dict[tuple[float, float], list[Glyph]] = {}
    for (size, baseline), run in groupby(glyphs, attrgetter("size", "baseline")):
        alike.setdefault((round(size, 1), round(baseline, 1)), []).extend(run)
    lines: list[Line] = []
    for (size, baseline), group in sorted(alike.items(), reverse=True):
        near = min(lines, key=lambda line: abs(line.baseline - baseline), default=None)
        if near and abs(near.baseline - baseline) < (0.55 if size < 0.9 * near.size else 0.3) * near.size:
            near.glyphs += group
        else:
            lines.append(Line(group))
    for line in lines:
        if _is_leftward(line.glyphs):
            line.glyphs.sort(key=lambda glyph: glyph.box.middle[0])
        else:
            line.glyphs.sort(key=lambda glyph: (glyph.word_left, glyph.order))
        sizes = {round(size, 1) for size in {glyph.size for glyph in line.glyphs if glyph.text.isalnum()}}
        if sizes and max(sizes) < 0.9 * line.size:  # only a bullet was larger
            first = next(glyph for glyph in line.glyphs if round(glyph.size, 1) == max(sizes))
            line.baseline, line.size = first.baseline, first.size
    return sorted(lines, key=lambda line: line.baseline)


def wraps(before: Line, line: Line, edge: float) -> bool:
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


def joint(before: Line, line: Line) -> str:
    """What stands between a wrapped line and the next. Chinese and Japanese have no spaces."""
    last, first = before.glyphs[-1].text[-1], line.glyphs[0].text[0]
    if last in "-\u2010":
        return LINE_END
    unspaced = all("\u3000" <= sign <= "\u9fff" or "\uff00" <= sign <= "\uff60" for sign in (last, first))
    return "" if unspaced else " "
