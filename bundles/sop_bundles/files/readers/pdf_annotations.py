"""Adds what is laid over a PDF's page: form fields, typed notes, markings, stamps and links."""

import ctypes
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import pypdfium2.raw as raw

from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.markup import with_address
from sop_bundles.files.readers.pdf_parts import Box, Font, Glyph, Page

Turned = Callable[[float, float, float, float], Box]

_UNSHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_DRAWN = (raw.FPDF_ANNOT_LINE, raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_POLYLINE)
_PICTURED = (*_DRAWN, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_CIRCLE, raw.FPDF_ANNOT_POLYGON)


def read_annotations(page: Any, turned: Turned, found: Page, reading: Reading) -> None:
    """Highlights and boxes need no reading: they are in the rendered page, which gives each text its fill."""
    links: dict[int, str] = {}
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, bounds = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFAnnot_GetRect(annotation, bounds)
        box = turned(bounds.left, bounds.bottom, bounds.right, bounds.top)
        if raw.FPDFAnnot_GetFlags(annotation) & _UNSHOWN or not found.box.holds(*box.middle):
            pass
        elif kind == raw.FPDF_ANNOT_LINK:
            address = _address(page, annotation)
            links |= {glyph.order: address for glyph in _under(annotation, box, turned, found)}
        elif kind == raw.FPDF_ANNOT_STRIKEOUT or (kind in _DRAWN and 4 * box.height < box.width):
            for glyph in _under(annotation, box, turned, found):
                glyph.struck |= kind == raw.FPDF_ANNOT_STRIKEOUT or box.middle[1] < glyph.baseline - 1
        elif kind in (raw.FPDF_ANNOT_UNDERLINE, raw.FPDF_ANNOT_SQUIGGLY):
            for glyph in _under(annotation, box, turned, found):
                glyph.underlined = True
        elif kind == raw.FPDF_ANNOT_WIDGET:
            _write(_field(page.formenv and page.formenv.raw, annotation), box, found)
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            _write(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"), box, found)
        elif kind in _PICTURED and min(box.width, box.height) >= 2:
            found.images.append(box)
        if kind == raw.FPDF_ANNOT_TEXT:
            reading.comments()
        raw.FPDFPage_CloseAnnot(annotation)
    for target, linked in groupby(found.glyphs if links else (), lambda glyph: links.get(glyph.order)):
        glyphs = list(linked)
        if target and with_address("".join(glyph.text for glyph in glyphs), target):
            glyphs[-1].link = target


def _under(annotation: Any, box: Box, turned: Turned, page: Page) -> Iterator[Glyph]:
    """A marking over several lines has a box for each."""
    corners, boxes = raw.FS_QUADPOINTSF(), []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, corners)
        xs, ys = (corners.x1, corners.x2, corners.x3), (corners.y1, corners.y2, corners.y3)
        boxes.append(turned(min(xs), min(ys), max(xs), max(ys)))
    for one in boxes or [box]:
        for glyph in page.glyphs:
            level = one.top < glyph.baseline < one.bottom + 0.5 * glyph.size
            if level and one.left <= glyph.box.middle[0] <= one.right:
                yield glyph


def _address(page: Any, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0) + 1)
    raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")


def _field(form: Any, widget: Any) -> str:
    """What a field shows. Without a form, its value is read from the widget."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
    if kind in _TICKED or (kind < 0 and state):
        return "☐" if state in ("", "Off") else "☒"
    if kind < 0:
        return _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD:
        secret = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
        return "" if secret else _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    chosen = [
        _string(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
        for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
    ]
    return ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _string(getter: Any, *arguments: Any) -> str:
    buffer = (raw.FPDF_WCHAR * (getter(*arguments, None, 0) // 2 + 1))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def _write(text: str, box: Box, page: Page) -> None:
    """Put the text on the page as one sign, in the line that it stands beside."""
    if not (text := " ".join(text.split())):
        return
    level = [glyph for glyph in page.glyphs if box.top < glyph.baseline <= box.bottom + 2]
    beside = min(level, key=lambda one: abs(one.box.right - box.left) + one.baseline, default=None)
    baseline, size = (beside.baseline, beside.size) if beside else (box.top + min(box.height, 10), 10.0)
    place = Box(box.left, baseline - 0.8 * size, box.right, baseline + 0.2 * size)
    page.glyphs.append(Glyph(text, place, place, baseline, size, Font(), after_space=True, order=-1))
