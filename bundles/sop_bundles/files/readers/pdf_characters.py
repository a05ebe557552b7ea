"""The characters that a page of a PDF holds, with their fonts."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

import pypdfium2.raw as raw

from sop_bundles.files.readers.looks import BLACK, LEAST_SIZE, Colour
from sop_bundles.files.readers.pdf_parts import Font
from sop_bundles.files.readers.symbols import UNKNOWN, as_shown

_PAGE_HYPHENS = (0x2, 0xFFFE)  # how pdfium gives a hyphen that ends a line
_UNDRAWN = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\xad": "-"})


def characters(text: Any) -> Iterator[tuple[int, str, Font, bool]]:
    """Each character's index, text and font, and whether a space stands before it."""
    fonts: dict[int, Font] = {}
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
        if sign == "\ufffd" or (code < 32 and sign != "-"):
            sign = UNKNOWN
        yield index, sign, font, after_space
        after_space = False


def _font(text: Any, index: int, drawn: Any) -> Font:
    buffer, matrix = ctypes.create_string_buffer(200), raw.FS_MATRIX()
    raw.FPDFText_GetFontInfo(text, index, buffer, len(buffer), None)
    raw.FPDFText_GetMatrix(text, index, matrix)
    name = buffer.value.decode("latin-1").rpartition("+")[2]
    size = abs(raw.FPDFText_GetFontSize(text, index))
    height, width = size * math.hypot(matrix.c, matrix.d), size * math.hypot(matrix.a, matrix.b)
    colour = fill_colour(drawn)
    return Font(
        name=name,
        size=height or 1.0,
        angle=round(math.degrees(math.atan2(-matrix.b, matrix.a)) / 10) * 10 % 360,
        bold="bold" in name.lower(),
        italic="italic" in name.lower() or "oblique" in name.lower(),
        legible=min(height, 3 * width) >= LEAST_SIZE,
        drawn=colour is not None and raw.FPDFTextObj_GetTextRenderMode(drawn) not in _UNDRAWN,
        colour=colour or BLACK,
        address=ctypes.addressof(drawn.contents),
    )


def fill_colour(drawn: Any) -> Colour | None:
    """Nothing if it is transparent."""
    *colour, opacity = (ctypes.c_uint() for _ in range(4))
    if not raw.FPDFPageObj_GetFillColor(drawn, *colour, opacity):
        return BLACK
    return tuple(one.value for one in colour) if opacity.value else None
