"""Reads what a page of a PDF shows: characters, straight lines and figures."""

import ctypes
import io
import math
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import pypdfium2
import pypdfium2.raw as raw

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.looks import WHITE, Colour, alike
from sop_bundles.files.readers.pdf_annotations import read_annotations
from sop_bundles.files.readers.pdf_characters import characters, fill_colour
from sop_bundles.files.readers.pdf_ink import Ink, Pixels
from sop_bundles.files.readers.pdf_parts import Box, Glyph, Page, around
from sop_bundles.files.readers.pdf_tables import find_grids

_MOST_OBJECTS = 100_000
_THIN = 3.0
_LEAST_FIGURE = 5.0
_LEAST_CURVE = 9.0  # smaller ones are bullets
_RENDERED_SIDE = 1600


class PageReader:
    def __init__(self, page: Any, reading: Reading) -> None:
        self._page, self._reading, self._turn = page, reading, 0
        self._panels: list[tuple[Box, Colour]] = []
        self._texts: dict[int, Any] = {}

    def read(self) -> Page:
        glyphs = self._glyphs()
        found = Page(self._box)
        self._draw(found)
        ink = Ink(self._pixels, self._box, self._texts)
        self._write(self._shown(glyphs, ink, found), found)
        read_annotations(self._page, self._turned, found, self._reading)
        found.grids = find_grids(found.rules)
        cells = [box for grid in found.grids for row in grid.cells for box in row]
        shades = ink.behind([(box.left + _THIN, box.middle[1]) for box in cells])
        found.shades = dict(zip(cells, shades, strict=True))
        places = [(glyph.box.left + 1, glyph.baseline - 0.6 * glyph.size) for glyph in found.glyphs]
        for glyph, place, fill in zip(found.glyphs, places, ink.behind(places), strict=True):
            on_picture = found.images and any(one.holds(*place) for one in found.images)
            glyph.fill = None if on_picture or not glyph.font.drawn else fill
        found.shapes += _bars(self._panels, found)
        _mark_lines(found)
        _mark_words(found.glyphs)
        found.figures = [(box, self._reading.picture(self._picture(box))) for box in _figures(found)]
        return found

    def _glyphs(self) -> list[Glyph]:
        """Every character that the page holds, whether it shows or not."""
        text = self._page.get_textpage()
        signs = list(characters(text.raw))
        angles = Counter(font.angle for _, _, font, _ in signs if font.angle % 90 == 0)
        self._turn = angles.most_common(1)[0][0] if angles else -self._page.get_rotation() % 360
        self._box = self._turned(*self._page.get_bbox())
        x, y, left, right, bottom, top = (ctypes.c_double() for _ in range(6))
        loose, glyphs = raw.FS_RECTF(), []
        for order, (index, sign, font, after_space) in enumerate(signs):
            raw.FPDFText_GetLooseCharBox(text.raw, index, loose)
            raw.FPDFText_GetCharBox(text.raw, index, left, right, bottom, top)
            raw.FPDFText_GetCharOrigin(text.raw, index, x, y)
            box = self._turned(loose.left, loose.bottom, loose.right, loose.top)
            ink = self._turned(left.value, bottom.value, right.value, top.value)
            baseline = self._point(x.value, y.value)[1]
            glyphs.append(Glyph(sign, box, ink, baseline, font.size, font, after_space, order))
        return glyphs

    def _shown(self, glyphs: list[Glyph], ink: Ink, found: Page) -> list[Glyph]:
        seen = ink.seen(glyphs)
        # A scan's recognised text is not drawn. It stands for the writing in the picture.
        is_scan = len(seen) < len(glyphs) / 2 and any(one.area > self._box.area / 2 for one in found.images)
        for font, unseen in groupby((one for one in glyphs if one.order not in seen), lambda one: one.font):
            line = list(unseen)
            box = around([glyph.box for glyph in line])
            if font.legible and self._box.holds(*box.middle):
                stands_in = not ink.is_blank(box) if is_scan else not font.drawn and ink.is_written(line)
                seen.update(glyph.order for glyph in line if stands_in)
        self._reading.hidden(
            "".join(" " * one.after_space + one.text for one in glyphs if one.order not in seen)
        )
        shown = [glyph for glyph in glyphs if glyph.order in seen]
        return _once(shown) if ink.overlaps else shown

    def _write(self, glyphs: list[Glyph], found: Page) -> None:
        before, last = None, self._box
        for glyph in glyphs:
            font, box = glyph.font, glyph.box
            goes_on = before is not None and before.angle == font.angle != self._turn
            if font.angle % 90:
                found.stamps += [] if goes_on else [""]
                found.stamps[-1] += " " * (glyph.after_space and goes_on) + glyph.text
            elif goes_on and math.dist(last.middle, box.middle) < 2 * font.size:
                # Text on its side, as in a narrow heading, is kept together as one sign.
                found.glyphs[-1].text += " " * glyph.after_space + glyph.text
                found.glyphs[-1].box = around([found.glyphs[-1].box, box])
            else:
                found.glyphs.append(glyph)
            before, last = font, box

    def _picture(self, box: Box) -> bytes:
        """That part of the page as it is shown, as PNG."""
        page = self._box
        cuts = (box.left - page.left, page.bottom - box.bottom, page.right - box.right, box.top - page.top)
        scale = min(3.0, _RENDERED_SIDE / max(box.width, box.height))
        saved = io.BytesIO()
        self._render(scale, crop=[max(cut, 0) for cut in cuts]).to_pil().save(saved, "PNG")
        return saved.getvalue()

    def _pixels(self, scale: float) -> Pixels:
        pixels: Pixels = self._render(scale, prefer_bgrx=True, rev_byteorder=True).to_numpy()
        return pixels

    def _render(self, scale: float, **options: Any) -> Any:
        rotation = (-self._turn - self._page.get_rotation()) % 360
        return self._page.render(scale=scale, rotation=rotation, **options)

    def _point(self, x: float, y: float) -> tuple[float, float]:
        if self._turn == 0:
            return x, -y
        return {90: (-y, -x), 180: (-x, y), 270: (y, x)}[self._turn]

    def _turned(self, left: float, bottom: float, right: float, top: float) -> Box:
        if self._turn == 0 and left <= right and bottom <= top:
            return Box(left, -top, right, -bottom)
        (x0, y0), (x1, y1) = self._point(left, top), self._point(right, bottom)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def _draw(self, found: Page) -> None:
        count = 0
        matrices = {None: pypdfium2.PdfMatrix()}  # by the form that holds an object
        for one in self._page.get_objects(max_depth=16):
            matrix = matrices[one.container]
            if one.type == raw.FPDF_PAGEOBJ_FORM:
                matrices[one] = one.get_matrix().multiply(matrix)
                continue
            if one.type == raw.FPDF_PAGEOBJ_TEXT:
                self._texts[ctypes.addressof(one.raw.contents)] = one.raw
                continue
            if (count := count + 1) > _MOST_OBJECTS:
                raise DocumentError(f"has a page of over {_MOST_OBJECTS:,} objects. Save a simpler copy.")
            box = self._turned(*matrix.on_rect(*one.get_bounds()))
            if one.type == raw.FPDF_PAGEOBJ_PATH:
                self._path(one, one.get_matrix().multiply(matrix), found)
            elif one.type == raw.FPDF_PAGEOBJ_IMAGE and min(box.width, box.height) >= _LEAST_FIGURE:
                found.images += [box] if self._box.holds(*box.middle) else []

    def _path(self, path: Any, matrix: Any, found: Page) -> None:
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(path.raw, fill, stroke)
        colour = (fill_colour(path.raw) if fill.value else None) or WHITE
        filled = min(colour) <= 250
        for points, curved in _outlines(path.raw):
            corners = [Box(x, y, x, y) for x, y in (self._point(*matrix.on_point(*one)) for one in points)]
            whole, sides = around(corners), [around([a, b]) for a, b in pairwise(corners)]
            least, most = sorted((whole.width, whole.height))
            if least <= _THIN:
                found.rules += [_as_rule(whole)] if most > _THIN and (fill.value or stroke.value) else []
                continue
            straight = [side for side in sides if min(side.width, side.height) < 1]
            if stroke.value:
                found.rules += map(_as_rule, straight)
            if most < (_LEAST_CURVE if curved else _LEAST_FIGURE) or not self._box.holds(*whole.middle):
                continue
            if len(straight) < len(sides) and (filled or stroke.value):
                found.shapes.append(whole)
            elif filled and least >= _LEAST_CURVE:
                self._panels.append((whole, colour))


def _once(glyphs: list[Glyph]) -> list[Glyph]:
    """Text may be drawn again a little aside, to look bold or to cast a shadow."""
    places: dict[tuple[str, int], list[Glyph]] = {}
    kept = []
    for glyph in glyphs:
        left, reach = glyph.box.left, 0.12 * glyph.size
        if not any(
            abs(other.box.left - left) < reach
            and abs(other.baseline - glyph.baseline) < reach
            and other.font is not glyph.font
            and other.font.name == glyph.font.name
            for other in places.get((glyph.text, int(left // 4)), ())
        ):
            kept.append(glyph)
            for column in {int((left + step) // 4) for step in (-2, 2)}:
                places.setdefault((glyph.text, column), []).append(glyph)
    return kept


def _bars(panels: list[tuple[Box, Colour]], page: Page) -> list[Box]:
    """The filled boxes that are no background: a chart's bars, or the cells of a matrix without lines."""
    if len(panels) < 2:
        return []
    backgrounds = {glyph.fill for glyph in page.glyphs}
    return [
        box
        for box, colour in panels
        if box.width < 0.7 * page.box.width
        and not any(fill and alike(colour, fill) for fill in backgrounds)
        and not any(len(grid.xs) > 2 and grid.box.holds(*box.middle) for grid in page.grids)
    ]


def _as_rule(box: Box) -> Box:
    x, y = box.middle
    level = box.width >= box.height
    return Box(box.left, y, box.right, y) if level else Box(x, box.top, x, box.bottom)


def _figures(found: Page) -> list[Box]:
    """The places to show as pictures: each image, and one with all the shapes and their lines."""
    images = found.images if len(found.images) <= 20 else [around(found.images)]  # cut into strips
    if len(found.shapes) < 2:
        return images
    page, drawing = found.box, around(found.shapes)
    reach = page._replace(top=drawing.top - 60, bottom=drawing.bottom + 60)
    lines = [rule for rule in found.rules if reach.holds(*rule.middle)]
    drawing = around([drawing, *lines])
    drawing = page._replace(top=max(drawing.top - 20, page.top), bottom=min(drawing.bottom + 20, page.bottom))
    return [drawing, *(image for image in images if not drawing.holds(*image.middle))]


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


def _mark_words(glyphs: list[Glyph]) -> None:
    for before, glyph in zip([None, *glyphs], glyphs, strict=False):
        glyph.word_left = glyph.box.left
        if before and not glyph.after_space and abs(glyph.baseline - before.baseline) < 0.1:
            goes_on = before.box.left - glyph.size / 4 <= glyph.box.left < before.box.right + glyph.size / 6
            glyph.word_left = before.word_left if goes_on else glyph.word_left


def _mark_lines(page: Page) -> None:
    """Note the characters that a line runs through or under."""
    level: dict[int, list[Box]] = {}
    for rule in page.rules:
        if rule.top == rule.bottom:
            level.setdefault(round(rule.top), []).append(rule)

    def crossed(glyph: Glyph, top: float, bottom: float) -> bool:
        size, x = min(glyph.size, 100), glyph.box.middle[0]
        heights = range(round(glyph.baseline + top * size), round(glyph.baseline + bottom * size) + 1)
        return any(rule.left <= x <= rule.right for y in heights if y in level for rule in level[y])

    for glyph in page.glyphs if level else ():
        if crossed(glyph, -0.48, 0.25):
            glyph.struck |= glyph.order >= 0 and crossed(glyph, -0.48, -0.18)  # a field has no true baseline
            glyph.underlined |= crossed(glyph, 0, 0.25)
