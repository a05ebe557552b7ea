"""Settles which characters a reader sees: those that change the rendered page where they stand.

That one test covers text that is under something, clipped, transparent, in a layer that is switched off,
or of its background's colour.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from sop_bundles.files.readers.looks import LEAST_CONTRAST, LEAST_SIZE, Colour, alike
from sop_bundles.files.readers.pdf_parts import Box, Glyph, around

_SCALE, _MOST_PIXELS = 1.5, 16_000_000
_MOST_LAYERS = 8
_WIDEST = 14_400  # that a page can be

Pixels = NDArray[np.uint8]
"""Rows of red, green, blue and a fourth byte."""


class Ink:
    """`render` draws the page at a scale. `texts` has its text objects, by address."""

    def __init__(self, render: Callable[[float], Pixels], page: Box, texts: Mapping[int, Any]) -> None:
        self._render, self._page, self._texts = render, page, texts
        self._scale = min(_SCALE, math.sqrt(_MOST_PIXELS / max(page.area, 1)))
        self._paper = self._with_only(set())
        self.overlaps = False
        """Whether `seen` has found text on top of text."""

    def behind(self, places: Sequence[tuple[float, float]]) -> list[Colour]:
        """The page's colour at each place, without its text."""
        xs, ys = self._pixels(places)
        codes = self._paper.view("<u4")[ys, xs, 0].tolist()
        colours = {code: tuple(code.to_bytes(4, "little")[:3]) for code in set(codes)}
        return [colours[code] for code in codes]

    def is_blank(self, box: Box) -> bool:
        (left, right), (top, bottom) = self._pixels([box])
        part = self._paper[top : bottom + 1, left : right + 1, :3]
        return bool(np.ptp(part, axis=(0, 1)).max() < LEAST_CONTRAST)

    def is_written(self, glyphs: Sequence[Glyph]) -> bool:
        """Whether something else draws these characters, as outlines or as a mask do."""
        line = around([glyph.ink for glyph in glyphs])
        above = line._replace(top=line.top - 2, bottom=line.top - 2)
        boxes = [glyph.ink for glyph in glyphs if glyph.text.isalnum()]
        tops = [box._replace(bottom=box.top + box.height / 3) for box in boxes]
        bottoms = [box._replace(top=box.bottom - box.height / 3) for box in boxes]
        return self.is_blank(above) and not any(map(self.is_blank, [*tops, *bottoms] or [line]))

    def seen(self, glyphs: Sequence[Glyph]) -> set[int]:
        """The `order` of each character that shows."""
        legible = [
            one
            for one in glyphs
            if self._page.holds(*one.ink.middle)
            and (one.font.legible or min(one.ink.width, one.ink.height) >= LEAST_SIZE)
        ]
        layers = _layers(legible)
        # pdfium gives no characters for an object that repeats another, which may be the one that shows.
        repeats = self._texts.keys() - {glyph.font.address for glyph in glyphs}
        found: set[int] = set()
        self.overlaps = len(layers) > 1
        for number, layer in enumerate(layers):
            drawn = self._with_only({glyph.font.address for glyph in layer} | (set() if number else repeats))
            inked = self._are_inked(drawn, [glyph.ink for glyph in layer])
            found |= {
                one.order for one, shows in zip(layer, inked, strict=True) if shows or self._lacks_font(one)
            }
        return found

    def _lacks_font(self, glyph: Glyph) -> bool:
        """Whether it would show, if this machine had a font with its shape."""
        font = glyph.font
        if glyph.ink.height > 0.05 or not font.drawn or font.address not in self._texts:
            return False
        embedded = raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(self._texts[font.address]))
        return not embedded and not alike(font.colour, self.behind([glyph.box.middle])[0])

    def _are_inked(self, drawn: Pixels, boxes: list[Box]) -> list[bool]:
        """Neighbours reach into the sides of a box, and a tail may stick out from under a cover.

        So there must be ink down the middle of a box, and in both its upper and its lower half.
        """
        new, old = drawn.view(np.uint32).ravel(), self._paper.view(np.uint32).ravel()
        changed = np.flatnonzero(new != old)
        change = np.abs(new[changed].view(np.uint8).astype(np.int16) - old[changed].view(np.uint8))
        ink = changed[(change >= LEAST_CONTRAST).view(np.uint32) != 0]

        def has_ink(left: Any, top: Any, right: Any, bottom: Any) -> Any:
            heights = bottom - top + 1
            owners = np.repeat(np.arange(len(boxes)), heights)  # the box of each row of pixels
            rows = np.arange(len(owners)) + (bottom + 1 - heights.cumsum())[owners]
            starts = rows * drawn.shape[1]
            first, last = starts + left[owners], starts + right[owners]
            return np.bincount(owners, ink.searchsorted(last, "right") - ink.searchsorted(first)) > 0

        xs, ys = self._pixels(boxes)
        left, top, right, bottom = xs[::2], ys[::2] - 1, xs[1::2], ys[1::2] + 1
        side, half = (right - left + 1) // 4, (top + bottom) // 2
        whole = (bottom - top < 6) | (has_ink(left, top, right, half) & has_ink(left, half, right, bottom))
        inked: list[bool] = (whole & has_ink(left + side, top, right - side, bottom)).tolist()
        return inked

    def _pixels(self, places: Sequence[Sequence[float]]) -> Any:
        """The columns and the rows of these points or boxes' corners, or of the nearest on the page."""
        height, width, _ = self._paper.shape
        points = np.fromiter(chain.from_iterable(places), float).reshape(-1, 2)
        scaled = np.nan_to_num((points - self._page[:2]) * self._scale)
        return scaled.clip(0, (width - 1, height - 1)).astype(int).T

    def _with_only(self, shown: set[int]) -> Pixels:
        hidden = [one for address, one in self._texts.items() if address not in shown]
        for one in hidden:
            raw.FPDFPageObj_SetIsActive(one, False)
        image = self._render(self._scale)
        for one in hidden:
            raw.FPDFPageObj_SetIsActive(one, True)
        return image


def _layers(glyphs: Sequence[Glyph]) -> list[list[Glyph]]:
    """Objects that overlap are drawn apart, so that a correction lends no ink to the words under it."""
    objects: dict[int, list[Glyph]] = {}
    for glyph in glyphs:
        objects.setdefault(glyph.font.address, []).append(glyph)
    layers: list[list[Glyph]] = [[] for _ in range(_MOST_LAYERS)]
    taken: list[dict[int, int]] = [{} for _ in layers]  # for each height, a bit for each point across
    origin = min((glyph.ink.left for glyph in glyphs), default=0)
    for own in objects.values():
        box = around([glyph.ink for glyph in own])
        start, width = int(min(box.left - origin, _WIDEST)), int(min(box.width, _WIDEST))
        bits = (2 ** max(width - 1, 1) - 1) << start
        top = int(box.top + box.height / 4)
        rows = range(top, top + int(min(box.height, _WIDEST) / 2) + 1)
        free = (n for n, used in enumerate(taken) if not any(used.get(row, 0) & bits for row in rows))
        number = next(free, _MOST_LAYERS - 1)
        layers[number] += own
        for row in rows:
            taken[number][row] = taken[number].get(row, 0) | bits
    return [layer for layer in layers if layer]
