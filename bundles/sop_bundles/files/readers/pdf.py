"""Reads a PDF. It holds only signs and lines at positions, so paragraphs and tables are worked out."""

import re
import threading
import unicodedata
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pypdfium2
import pypdfium2.raw as raw

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.pdf_layout import Block, Layout, lines_of
from sop_bundles.files.readers.pdf_page import Box, Page, PageReader, around
from sop_bundles.files.readers.pdf_tables import find_grids

MAX_PAGES = 1000
_MOST_GLYPHS = 2_000_000
_LEAST_LETTERS = 40  # a scanner may stamp a page with its name and a date
_MARGIN = 0.1
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_SIGN_IN_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z]{0,20}([0-9A-Z!#$%&+;<=>?^`{}~])[a-z]{1,20}(?=[\s.,])")
_PDFIUM = threading.Lock()  # it is not safe in threads


@dataclass
class _ReadPage:
    content: Page
    box: Box
    figures: list[Block]


def read_pdf(data: bytes, reading: Reading) -> str:
    doubts: dict[str, dict[int, None]] = {}
    with _PDFIUM, closing(_open(data)) as pdf:
        pages = _read_pages(pdf, reading, doubts)
    sizes = Counter(round(glyph.size, 1) for page in pages for glyph in page.content.glyphs)
    laid_out = []
    for number, page in enumerate(pages, 1):

        def doubt(message: str, number: int = number) -> None:
            doubts.setdefault(message, {})[number] = None

        laid_out.append(_lay_out(page, Layout(sizes.most_common(1)[0][0] or 1, doubt)))
    for message, numbers in doubts.items():
        listed = ", ".join(map(str, list(numbers)[:10])) + ", ..." * (len(numbers) > 10)
        reading.warn(f"{message} (page {listed}). Check the text, or give the file that it was made from.")
    stamps = dict.fromkeys(stamp for page in pages for stamp in page.content.stamps)
    blocks = _join_tables(_without_running_lines(laid_out, [page.box for page in pages]))
    text = "\n\n".join([*stamps, *(text for block in blocks for text in block.markdown())])
    if garbled := _garbled_words(text):
        reading.warn(
            f"has a font whose joined letters are stored wrongly, as in {' and '.join(garbled[:2])}. "
            "Give the file that it was made from."
        )
    return text


def _garbled_words(text: str) -> list[str]:
    """macOS may store a ligature such as ti under any other sign, which then stands inside many words."""
    words: dict[str, dict[str, None]] = {}
    for match in _SIGN_IN_WORD.finditer(text):
        words.setdefault(match[1], {})[repr(match[0])] = None
    most = max(words.values(), key=len, default={})
    return list(most) if len(most) >= 6 else []


def _open(data: bytes) -> Any:
    if b"%PDF-" not in data[:1024]:
        raise DocumentError("is no PDF, whatever its name says. Open it and save it as PDF.")
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise DocumentError("is locked with a password. Save a copy without it.") from error
        raise DocumentError("is damaged or cut short. Copy or save it again.") from error


def _read_pages(pdf: Any, reading: Reading, doubts: dict[str, dict[int, None]]) -> list[_ReadPage]:
    if len(pdf) > MAX_PAGES:
        raise DocumentError(f"has {len(pdf):,} pages, over the limit of {MAX_PAGES:,}. Split it.")
    if not any(_letters(pdf, index) >= _LEAST_LETTERS for index in range(len(pdf))):
        if any(_has_image(pdf, index) for index in range(len(pdf))):
            raise DocumentError(
                "has no text to read: it is a scan. Run it through text recognition (OCR), "
                "or give the file that it was printed from."
            )
        if not any(_letters(pdf, index) for index in range(len(pdf))):
            raise DocumentError("has no text to read: its pages are empty. Save it again.")
    pages, glyphs = [], 0
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            reader = PageReader(page)
            content = reader.read()
            if (glyphs := glyphs + len(content.glyphs)) > _MOST_GLYPHS:
                raise DocumentError(f"has more text than the limit of {_MOST_GLYPHS:,} characters. Split it.")
            places = _figures(content, reader.box)
            figures = [Block(box, [reading.picture(reader.picture(box))]) for box in places]
            pages.append(_ReadPage(content, reader.box, figures))
            reading.invisible(content.invisible)
            directions = {unicodedata.bidirectional(glyph.text[0]) for glyph in content.glyphs}
            scanned = (
                len(content.glyphs) < _LEAST_LETTERS and sum(b.area for b in places) > reader.box.area / 2
            )
            for message, applies in {
                "has a page with no text, which agents get only as a picture": scanned,
                "is a scan, whose recognised text may have mistakes": content.recognised,
                "has hidden text, which agents do not get": content.hides_text,
                "has right-to-left text, which may be read in the wrong order": directions & {"R", "AL"},
                "has comments, markings or form fields, which agents do not get": _is_annotated(page),
            }.items():
                if applies:
                    doubts.setdefault(message, {})[index + 1] = None
    if not glyphs:
        raise DocumentError("has no text to read: all of it is hidden. Save it again.")
    return pages


def _letters(pdf: Any, index: int) -> int:
    with closing(pdf[index]) as page:
        return sum(map(str.isalpha, page.get_textpage().get_text_range()))


def _has_image(pdf: Any, index: int) -> bool:
    with closing(pdf[index]) as page:
        return any(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]))


def _is_annotated(page: Any) -> bool:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind != raw.FPDF_ANNOT_LINK:
            return True
    return False


def _figures(content: Page, page: Box) -> list[Box]:
    """The places to show as pictures: each image, and one with all the shapes and their lines."""
    images = content.images if len(content.images) <= 20 else [around(content.images)]  # cut into strips
    if len(content.shapes) < 2:
        return images
    drawing = around(content.shapes)
    reach = page._replace(top=drawing.top - 60, bottom=drawing.bottom + 60)
    lines = [rule for rule in content.rules if reach.holds(*rule.middle)]
    drawing = around([drawing, *lines])
    drawing = page._replace(top=max(drawing.top - 20, page.top), bottom=min(drawing.bottom + 20, page.bottom))
    return [drawing, *(image for image in images if not drawing.holds(*image.middle))]


def _lay_out(page: _ReadPage, layout: Layout) -> list[Block]:
    glyphs, blocks = list(page.content.glyphs), list(page.figures)
    for grid in find_grids(page.content.rules):
        blocks.append(layout.fill(grid, glyphs, blocks))
    lines = lines_of(glyphs)
    margin = min((line.box.left for line in lines), default=0) - page.box.left
    edge = max([page.box.right - margin, *(line.box.right for line in lines)])
    return layout.flow(lines, blocks, edge)


def _without_running_lines(pages: list[list[Block]], boxes: list[Box]) -> list[list[Block]]:
    """Give a header or footer once. It stands in the margin of many pages, alike but for their numbers."""

    def running(block: Block, page: Box, number: int) -> str | None:
        margin = _MARGIN * (page.bottom - page.top)
        if block.box.bottom > page.top + margin and block.box.top < page.bottom - margin:
            return None
        near = "|".join(str(number + step) for step in (-2, -1, 0))  # a cover may have no number
        return re.sub(rf"(?<![\d.,$])({near})(?![\d.,])", "", "\n".join(block.markdown()))

    keys = [
        [running(block, box, number) for block in blocks]
        for number, (blocks, box) in enumerate(zip(pages, boxes, strict=True), 1)
    ]
    counts = Counter(key for page in keys for key in set(page) if key is not None)
    repeated = {key for key, count in counts.items() if count >= max(2, 0.4 * len(pages))}
    first: dict[str | None, Block] = {}
    kept: list[list[Block]] = []
    for blocks, page in zip(pages, keys, strict=True):
        kept.append([block for block, key in zip(blocks, page, strict=True) if key not in repeated])
        first |= {
            key: block for block, key in zip(blocks, page, strict=True) if key in repeated - first.keys()
        }
    return [[block for key, block in first.items() if key and key.strip(" -*")], *kept]


def _join_tables(pages: list[list[Block]]) -> list[Block]:
    """A table that ends a page goes on in one with the same columns that begins the next."""
    joined: list[Block] = []
    for blocks in pages:
        last, first = joined[-1] if joined else None, blocks[0] if blocks else None
        if last and first and _same_columns(last, first):
            heads = [[cell and cell.text for cell in block.grid[0]] for block in (last, first)]
            last.grid += first.grid[heads[0] == heads[1] :]
            blocks = blocks[1:]
        joined += blocks
    return joined


def _same_columns(one: Block, other: Block) -> bool:
    return len(one.xs) == len(other.xs) > 2 and all(
        abs(a - b) < 3 for a, b in zip(one.xs, other.xs, strict=True)
    )
