"""Reads a PDF. It holds only signs and lines at positions, so paragraphs and tables are worked out."""

import re
import threading
from collections import Counter
from contextlib import closing
from itertools import pairwise
from typing import Any

import pypdfium2
import pypdfium2.raw as raw

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.looks import Looks
from sop_bundles.files.readers.markup import PAGE_NUMBER, Cell
from sop_bundles.files.readers.pdf_layout import Block, Layout
from sop_bundles.files.readers.pdf_lines import lines_of
from sop_bundles.files.readers.pdf_page import PageReader
from sop_bundles.files.readers.pdf_parts import Box, Grid, Page
from sop_bundles.files.readers.pdf_words import mend_ligatures, plain_text, whole_words

MAX_PAGES = 1000
_MOST_GLYPHS = 2_000_000
_LEAST_LETTERS = 40  # a scanner may stamp a page with its name and a date
_MARGIN = 0.1
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_PDFIUM = threading.Lock()  # it is not safe in threads


def read(data: bytes, reading: Reading) -> str:
    with _PDFIUM, closing(_open(data)) as pdf:
        pages = _read_pages(pdf, reading)
    glyphs = [glyph for page in pages for glyph in page.glyphs]
    mend_ligatures(glyphs)
    looks = Looks(plain_text(glyphs))
    body_size = Counter(round(glyph.size, 1) for glyph in glyphs).most_common(1)[0][0] or 1
    layout = Layout(body_size, looks)
    laid_out = [_lay_out(page, layout) for page in pages]
    stamps = dict.fromkeys(stamp for page in pages for stamp in page.stamps)
    blocks = _join_tables(_without_running_lines(laid_out, [page.box for page in pages], body_size))
    return whole_words("\n\n".join([*stamps, *(text for block in blocks for text in block.markdown(looks))]))


def _open(data: bytes) -> Any:
    if b"%PDF-" not in data[:1024]:
        raise DocumentError("is no PDF, whatever its name says. Open it and save it as PDF.")
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise DocumentError("is locked with a password. Save a copy without it.") from error
        raise DocumentError("is damaged or cut short. Copy or save it again.") from error
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        pdf.close()
        raise DocumentError("is an XFA form, whose pages only Adobe's programs draw. Print it to PDF there.")
    pdf.init_forms()
    return pdf


def _read_pages(pdf: Any, reading: Reading) -> list[Page]:
    if len(pdf) > MAX_PAGES:
        raise DocumentError(f"has {len(pdf):,} pages, over the limit of {MAX_PAGES:,}. Split it.")
    if _is_scan(pdf):
        raise DocumentError(
            "has no text to read: it is a scan. Run it through text recognition (OCR), "
            "or give the file that it was printed from."
        )
    pages, glyphs = [], 0
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            pages.append(PageReader(page, reading).read())
        if (glyphs := glyphs + len(pages[-1].glyphs)) > _MOST_GLYPHS:
            raise DocumentError(f"has more text than the limit of {_MOST_GLYPHS:,} characters. Split it.")
    if not glyphs:
        raise DocumentError(
            "has no text to read: its pages are empty, or all is hidden or too small. Save it again."
        )
    return pages


def _is_scan(pdf: Any) -> bool:
    has_image = False
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            if sum(map(str.isalpha, page.get_textpage().get_text_range())) >= _LEAST_LETTERS:
                return False
            has_image |= any(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]))
    return has_image


def _lay_out(page: Page, layout: Layout) -> list[Block]:
    glyphs, blocks = list(page.glyphs), [Block(box, [text]) for box, text in page.figures]
    for grid in page.grids:
        if not _is_in_line(grid, page):
            blocks.append(layout.fill(grid, page.shades, glyphs, blocks))
    lines = lines_of(glyphs)
    margin = min((line.box.left for line in lines), default=0) - page.box.left
    edge = max([page.box.right - margin, *(line.box.right for line in lines)])
    return layout.flow(lines, blocks, edge)


def _is_in_line(grid: Grid, page: Page) -> bool:
    """Whether it is a box around a value that stands beside its label."""
    box = grid.box
    return (
        len(grid.xs) == len(grid.ys) == 2
        and box.height < 30
        and any(box.top < one.baseline < box.bottom and one.box.right < box.left for one in page.glyphs)
    )


def _without_running_lines(pages: list[list[Block]], boxes: list[Box], body_size: float) -> list[list[Block]]:
    """Give a header or footer once. It stands in the margin of every page, alike but for their numbers.

    Text that only some pages have stays on those, since it holds only for them.
    """

    def running(block: Block, blocks: list[Block], page: Box, number: int) -> str | None:
        margin = _MARGIN * page.height
        if block.box.bottom > page.top + margin and block.box.top < page.bottom - margin:
            return None
        near = "|".join(str(number + step) for step in (-2, -1, 0))  # a cover may have no number
        text = "\n".join(block.markdown(Looks()))
        key = re.sub(rf"(?<![\d.,$])({near})(?![\d.,])", "", re.sub(r"(?<=\d)\W*(of|/)\W*\d+", "", text))
        gaps = (max(one.box.top - block.box.bottom, block.box.top - one.box.bottom) for one in blocks)
        near_others = sum(gap < 1.5 * body_size for gap in gaps) > 1
        is_step = key == text and text.endswith(".") and abs(block.size - body_size) < 0.1 and near_others
        return None if is_step else key

    keys = [
        [running(block, blocks, box, number) for block in blocks]
        for number, (blocks, box) in enumerate(zip(pages, boxes, strict=True), 1)
    ]
    counts = Counter(key for page in keys for key in set(page) if key is not None)
    repeated = {
        key
        for key, count in counts.items()
        if count >= max(2, 0.4 * len(pages))
        and (key[:2] == "![" or PAGE_NUMBER.fullmatch(key) or _runs_through(key, keys))
    }
    first: dict[str | None, Block] = {}
    kept: list[list[Block]] = []
    for blocks, page in zip(pages, keys, strict=True):
        kept.append([block for block, key in zip(blocks, page, strict=True) if key not in repeated])
        first |= {
            key: block for block, key in zip(blocks, page, strict=True) if key in repeated - first.keys()
        }
    return [[block for key, block in first.items() if key and key.strip(" -*")], *kept]


def _runs_through(key: str, pages: list[list[str | None]]) -> bool:
    """Whether all pages but the cover have it, or in a longer document at least every other one."""
    having = [key in page for page in pages[1:]]
    return all(map(any, pairwise(having))) if len(pages) > 4 else all(having)


def _join_tables(pages: list[list[Block]]) -> list[Block]:
    """A table that ends a page goes on in one with the same columns that begins the next."""
    joined: list[Block] = []
    for blocks in pages:
        if joined and blocks and _same_columns(joined[-1], blocks[0]):
            last, first = joined[-1], blocks.pop(0)
            heads = [[cell and cell.text for cell in block.grid[0]] for block in (last, first)]
            rows = first.grid[heads[0] == heads[1] :]
            if rows and _is_rest_of_row(rows[0], last.grid):
                _extend(last.grid, rows.pop(0))
            last.grid += rows
        joined += blocks
    return joined


def _is_rest_of_row(row: list[Cell | None], grid: list[list[Cell | None]]) -> bool:
    """Whether a page break has cut a row: the rest has no first cell of its own, or goes on mid-sentence."""
    pairs = [(above.text, cell.text) for above, cell in zip(grid[-1], row, strict=True) if above and cell]
    unfinished = [text for above, text in pairs if re.fullmatch(r"\**[^\Wa-z].*[^.]", above)]
    goes_on = [text for text in unfinished if text[:1].islower()]
    goes_on += [text for above, text in pairs if above.endswith(",") and text and text not in goes_on]
    if pairs[0][1]:
        return len(goes_on) == sum(bool(text) for _, text in pairs) or any(
            text.count(" ") > 3 for text in goes_on
        )
    firsts = [one[0] for one in grid]
    each_has_its_own = len(set(firsts)) == len(firsts) and all(cell and cell.text for cell in firsts[1:])
    return bool(goes_on) or (each_has_its_own and len(grid) > 1)


def _extend(grid: list[list[Cell | None]], rest: list[Cell | None]) -> None:
    whole = {
        above: Cell([" ".join(filter(None, ("\n".join(above.blocks), "\n".join(cell.blocks))))], above.shade)
        for above, cell in zip(grid[-1], rest, strict=True)
        if above and cell
    }
    grid[:] = [[cell and whole.get(cell, cell) for cell in row] for row in grid]


def _same_columns(one: Block, other: Block) -> bool:
    return len(one.xs) == len(other.xs) > 2 and all(
        abs(a - b) < 3 for a, b in zip(one.xs, other.xs, strict=True)
    )
