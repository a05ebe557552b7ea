"""What is drawn on a page of a PDF: characters, straight lines and figures.

Positions are in points, turned so that the text is upright, with y growing downwards.
"""

import ctypes
import io
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as raw

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.symbols import UNKNOWN, as_shown

_MOST_OBJECTS = 100_000
_THIN = 3.0
_LEAST_FIGURE = 5.0
_LEAST_CURVE = 9.0  # smaller ones are bullets
_RENDERED_SIDE = 1600
_PAGE_HYPHENS = (0x2, 0xFFFE)  # how pdfium gives a hyphen that ends a line
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\xad": "-"})


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


def around(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(slots=True)
class Glyph:
    text: str
    box: Box
    baseline: float
    size: float
    bold: bool
    after_space: bool
    struck: bool = False
    word_left: float = 0.0
    """Where its word begins. Sorted by this, words that overlap keep their own letters."""


class _Font(NamedTuple):
    name: str
    size: float
    angle: int
    bold: bool
    invisible: bool
    white: bool
    colour: tuple[int, ...]
    address: int
    """That of its text object."""


class _Layer(NamedTuple):
    """Something painted. Only a plain, opaque rectangle has a colour."""

    order: int
    box: Box
    colour: tuple[int, ...] | None = None


@dataclass
class Page:
    glyphs: list[Glyph] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    """Level and upright lines, as boxes without height or without width."""
    images: list[Box] = field(default_factory=list)
    shapes: list[Box] = field(default_factory=list)
    """Curves and slanting lines."""
    stamps: list[str] = field(default_factory=list)
    """Slanting text, such as a watermark."""
    hides_text: bool = False
    invisible: str = ""
    """The text that is under a box, or on one of its own colour."""
    recognised: bool = False
    """Whether it is a scan with a layer of recognised text."""


class PageReader:
    def __init__(self, page: Any) -> None:
        self._page, self._turn = page, 0
        self._fills: list[Box] = []
        self._layers: list[_Layer] = []
        self._layers_at: dict[int, list[_Layer]] = {}
        self._text_order: dict[int, int] = {}

    def read(self) -> Page:
        found, text = Page(), self._page.get_textpage()
        characters = list(_characters(text.raw))
        angles = Counter(font.angle for _, _, font, _ in characters if font.angle % 90 == 0)
        self._turn = angles.most_common(1)[0][0] if angles else -self._page.get_rotation() % 360
        self.box = self._box(*self._page.get_bbox())
        self._draw(found)
        x, y, bounds = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
        before, last = None, self.box
        for index, sign, font, after_space in characters:
            raw.FPDFText_GetLooseCharBox(text.raw, index, bounds)
            raw.FPDFText_GetCharOrigin(text.raw, index, x, y)
            box = self._box(bounds.left, bounds.bottom, bounds.right, bounds.top)
            if self._is_hidden(box, font, found):
                continue
            if self._is_covered(box, font):
                found.invisible += " " * after_space + sign
            goes_on = before is not None and before.angle == font.angle != self._turn
            if font.angle % 90:
                found.stamps += [] if goes_on else [""]
                found.stamps[-1] += " " * (after_space and goes_on) + sign
            elif (
                goes_on and math.dist(last.middle, box.middle) < 2 * font.size
            ):  # text on its side, as in a narrow heading, is kept together as one sign
                found.glyphs[-1].text += " " * after_space + sign
                found.glyphs[-1].box = around([found.glyphs[-1].box, box])
            else:
                baseline = self._point(x.value, y.value)[1]
                found.glyphs.append(Glyph(sign, box, baseline, font.size, font.bold, after_space))
            before, last = font, box
        _mark_struck(found)
        _mark_words(found.glyphs)
        return found

    def picture(self, box: Box) -> bytes:
        """That part of the page as it is shown, as PNG."""
        page = self.box
        cuts = (box.left - page.left, page.bottom - box.bottom, page.right - box.right, box.top - page.top)
        scale = min(3.0, _RENDERED_SIDE / max(box.right - box.left, box.bottom - box.top))
        rotation = (-self._turn - self._page.get_rotation()) % 360
        bitmap = self._page.render(scale=scale, rotation=rotation, crop=[max(cut, 0) for cut in cuts])
        saved = io.BytesIO()
        bitmap.to_pil().save(saved, "PNG")
        return saved.getvalue()

    def _point(self, x: float, y: float) -> tuple[float, float]:
        if self._turn == 0:
            return x, -y
        return {90: (-y, -x), 180: (-x, y), 270: (y, x)}[self._turn]

    def _box(self, left: float, bottom: float, right: float, top: float) -> Box:
        (x0, y0), (x1, y1) = self._point(left, top), self._point(right, bottom)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def _is_hidden(self, box: Box, font: _Font, found: Page) -> bool:
        middle = box.middle
        if font.invisible and any(image.holds(*middle) for image in found.images):
            found.recognised = True
            return False
        unseen = font.white and not any(one.holds(*middle) for one in (*self._fills, *found.images))
        hidden = font.invisible or unseen or not self.box.holds(*middle)
        found.hides_text |= hidden
        return hidden

    def _is_covered(self, box: Box, font: _Font) -> bool:
        x, y = box.middle
        if (height := round(y)) not in self._layers_at:
            self._layers_at[height] = [one for one in self._layers if one.box.top <= y <= one.box.bottom]
        top = next((one for one in reversed(self._layers_at[height]) if one.box.holds(x, y)), None)
        if top is None or top.colour is None:
            return False
        return top.colour == font.colour or top.order > self._text_order.get(font.address, top.order)

    def _draw(self, found: Page) -> None:
        count = 0
        for one, matrix in _objects(self._page, None, pypdfium2.PdfMatrix()):
            if one.type == raw.FPDF_PAGEOBJ_TEXT:
                self._text_order[ctypes.addressof(one.raw.contents)] = len(self._layers) - 1
                continue
            if (count := count + 1) > _MOST_OBJECTS:
                raise DocumentError(f"has a page of over {_MOST_OBJECTS:,} objects. Save a simpler copy.")
            box = self._box(*matrix.on_rect(*one.get_bounds()))
            if one.type == raw.FPDF_PAGEOBJ_PATH:
                self._path(one, one.get_matrix().multiply(matrix), box, found)
                continue
            self._layers.append(_Layer(len(self._layers), box))
            if one.type == raw.FPDF_PAGEOBJ_SHADING:
                self._fills.append(box)
            elif min(box.right - box.left, box.bottom - box.top) >= _LEAST_FIGURE:
                found.images += [box] if self.box.holds(*box.middle) else []

    def _path(self, path: Any, matrix: Any, box: Box, found: Page) -> None:
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(path.raw, fill, stroke)
        filled = bool(fill.value) and not _is_white(_colour(path.raw))
        self._fills += [box] if filled else []
        outlines = list(_outlines(path.raw))
        for points, curved in outlines:
            corners = [Box(x, y, x, y) for x, y in (self._point(*matrix.on_point(*one)) for one in points)]
            whole, sides = around(corners), [around([a, b]) for a, b in pairwise(corners)]
            least, most = sorted((whole.right - whole.left, whole.bottom - whole.top))
            if least <= _THIN:
                found.rules += [_as_rule(whole)] if most > _THIN and (fill.value or stroke.value) else []
                continue
            straight = [side for side in sides if min(side.right - side.left, side.bottom - side.top) < 1]
            if fill.value:
                is_frame = len(outlines) > 1 and whole.area > box.area / 2
                plain = len(straight) == len(sides) <= 5 and not is_frame
                opaque = plain and not raw.FPDFPageObj_HasTransparency(path.raw)
                colour = _colour(path.raw) if opaque else None
                self._layers.append(_Layer(len(self._layers), whole, colour))
            if stroke.value:
                found.rules += map(_as_rule, straight)
            large = most >= (_LEAST_CURVE if curved else _LEAST_FIGURE)
            if len(straight) < len(sides) and large and (filled or stroke.value):
                found.shapes += [whole] if self.box.holds(*whole.middle) else []


def _as_rule(box: Box) -> Box:
    x, y = box.middle
    level = box.right - box.left >= box.bottom - box.top
    return Box(box.left, y, box.right, y) if level else Box(x, box.top, x, box.bottom)


def _objects(page: Any, form: Any, matrix: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """In the order of drawing, each with the matrix of the forms that hold it."""
    for one in page.get_objects(max_depth=1, form=form):
        if one.type == raw.FPDF_PAGEOBJ_FORM and depth < 15:
            yield from _objects(page, one, one.get_matrix().multiply(matrix), depth + 1)
        elif one.type != raw.FPDF_PAGEOBJ_FORM:
            yield one, matrix


def _outlines(path: Any) -> Iterator[tuple[list[tuple[float, float]], bool]]:
    """The points of each separate line of a path, and whether it has a curve."""
    x, y = ctypes.c_float(), ctypes.c_float()
    points: list[tuple[float, float]] = []
    curved = False
    for index in range(min(raw.FPDFPath_CountSegments(path), _MOST_OBJECTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO and points:
            yield points, curved
            points, curved = [], False
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append((x.value, y.value))
        curved |= kind == raw.FPDF_SEGMENT_BEZIERTO
    if points:
        yield points, curved


def _colour(drawn: Any) -> tuple[int, ...]:
    """Red, green, blue and opacity of the fill; nothing if it has none."""
    channels = [ctypes.c_uint() for _ in range(4)]
    return tuple(one.value for one in channels) if raw.FPDFPageObj_GetFillColor(drawn, *channels) else ()


def _is_white(colour: tuple[int, ...]) -> bool:
    return bool(colour) and (min(colour[:3]) > 250 or not colour[3])


def _characters(text: Any) -> Iterator[tuple[int, str, _Font, bool]]:
    """Each visible character's index, text and font, and whether a space stands before it."""
    fonts: dict[int, _Font] = {}
    after_space, high = False, 0
    for index in range(raw.FPDFText_CountChars(text)):
        code = raw.FPDFText_GetUnicode(text, index)
        if 0xD800 <= code < 0xDC00:
            high = code
            continue
        if 0xDC00 <= code < 0xE000:
            code = 0x10000 + ((high & 0x3FF) << 10) + (code & 0x3FF)
        sign = "-" if code in _PAGE_HYPHENS else chr(code) if 0 < code <= 0x10FFFF else UNKNOWN
        drawn = raw.FPDFText_GetTextObject(text, index)
        if sign.isspace() or not drawn:
            after_space |= sign not in "\r\n"  # which pdfium puts in wherever the baseline moves
            continue
        address = ctypes.addressof(drawn.contents)
        font = fonts.get(address) or fonts.setdefault(address, _font(text, index, drawn))
        if not sign.isascii():
            sign = as_shown(sign.translate(_LIGATURES), font.name, private_only=True)
        if code < 32 and sign != "-":
            sign = UNKNOWN
        yield index, sign, font, after_space
        after_space = False


def _font(text: Any, index: int, drawn: Any) -> _Font:
    buffer, matrix = ctypes.create_string_buffer(200), raw.FS_MATRIX()
    raw.FPDFText_GetFontInfo(text, index, buffer, len(buffer), None)
    raw.FPDFText_GetMatrix(text, index, matrix)
    name = buffer.value.decode("latin-1").rpartition("+")[2]
    mode, colour = raw.FPDFTextObj_GetTextRenderMode(drawn), _colour(drawn)
    return _Font(
        name=name,
        size=abs(raw.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d) or 1.0,
        angle=round(math.degrees(math.atan2(-matrix.b, matrix.a)) / 10) * 10 % 360,
        bold="bold" in name.lower(),
        invisible=mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE,
        white=mode == raw.FPDF_TEXTRENDERMODE_FILL and _is_white(colour),
        colour=colour,
        address=ctypes.addressof(drawn.contents),
    )


def _mark_words(glyphs: list[Glyph]) -> None:
    for before, glyph in zip([None, *glyphs], glyphs, strict=False):
        glyph.word_left = glyph.box.left
        if before and not glyph.after_space and abs(glyph.baseline - before.baseline) < 0.1:
            goes_on = before.box.left - glyph.size / 4 <= glyph.box.left < before.box.right + glyph.size / 6
            glyph.word_left = before.word_left if goes_on else glyph.word_left


def _mark_struck(page: Page) -> None:
    level: dict[int, list[Box]] = {}
    for rule in page.rules:
        if rule.top == rule.bottom:
            level.setdefault(round(rule.top), []).append(rule)
    for glyph in page.glyphs if level else ():
        size, x = min(glyph.size, 100), glyph.box.middle[0]
        heights = range(round(glyph.baseline - 0.48 * size), round(glyph.baseline - 0.18 * size) + 1)
        glyph.struck = any(rule.left <= x <= rule.right for y in heights for rule in level.get(y, ()))
