"""Reads a .docx file as Word shows it, with tracked changes accepted.

This walks the XML itself: python-docx leaves out insertions, content controls and the numbers of list
items, and mammoth starts those numbers again after any other paragraph.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import ICON, Reading, View, check_length, unreadable
from sop_bundles.files.readers.looks import Look, Looks
from sop_bundles.files.readers.markup import PLAIN, Cell, Format, Span, render, table, with_address
from sop_bundles.files.readers.symbols import UNKNOWN, as_shown
from sop_bundles.files.readers.word_diagrams import arrows, chart, picture_view, smart_art
from sop_bundles.files.readers.word_math import equation
from sop_bundles.files.readers.word_package import Element, Link, Package, number, switch, value, within
from sop_bundles.files.readers.word_sections import in_sections
from sop_bundles.files.readers.word_sight import DRAWINGS, Sight, as_colour, cell_shade, covers_text, place_of
from sop_bundles.files.readers.word_styles import Numbering, RunProperties, Styles

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS = {"superscript": "sup", "subscript": "sub"}
_MOST_COLUMNS = 63  # Word's own limit
_LEAST_RAISE = 5  # half-points; less is a nudge to the layout
_LETTERHEAD = 100  # points high
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^"\\\s][^"]*?)"?(?:\s+\\|\s*$)')


def read(data: bytes, reading: Reading) -> str:
    package = Package(data)
    main = package.linked("", "officeDocument") or "word/document.xml"
    root = package.xml(main)
    if root is None or (body := root.find("body")) is None:
        raise DocumentError("is no Word document, whatever its name says. Open it and save it as .docx.")
    if list(body.iter("ins", "del", "moveTo")):
        reading.warn(
            "tracked_changes", "has tracked changes, which are read as accepted.", "Accept or reject them."
        )
    if body.find(".//commentReference") is not None:
        reading.comments()
    if list(body.iter("altChunk", "subDoc")):
        raise DocumentError("takes in another file. Open it in Word and save it again.")
    return "\n\n".join(_Reader(package, main, body, reading).with_margins(body))


@dataclass
class _Field:
    code: str = ""
    result: int | None = None
    """The span at which its result begins, once its code has ended."""


@dataclass
class _Paragraph:
    style: str | None
    level: int = 0
    spans: list[Span] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    """Its text boxes and diagrams."""


class _Reader:
    def __init__(self, package: Package, main: str, body: Element, reading: Reading) -> None:
        self._package, self._main, self._part, self._reading = package, main, main, reading
        self._styles = Styles(self._linked("styles"))
        self._numbering = Numbering(self._linked("numbering"), self._styles)
        self._sight = Sight(body, self._styles)
        self._labels = {
            value(one, "x_cNvPr", "id") or _drawing_id(one): _words(one) for one in body.iter("x_wsp")
        }
        self._notes = {
            (kind, note.get("id")): note
            for kind in ("footnote", "endnote")
            if (notes := self._linked(f"{kind}s")) is not None
            for note in notes
        }
        self._looks = Looks(" ".join(map(_words, [body, *self._notes.values()])))
        self._note_numbers: dict[tuple[str, str], int] = {}
        self._waiting_notes: list[str] = []
        self._shown = cache(self._read_picture)
        self._fields: list[_Field] = []
        self._section_ends: list[int] = []
        self._length = 0

    def _linked(self, kind: str) -> Element | None:
        part = self._package.linked(self._main, kind)
        return self._package.xml(part) if part else None

    def _blocks_of(self, part: str, root: Element) -> list[str]:
        outer, self._part = self._part, part
        blocks = self.blocks(root)
        self._part = outer
        return blocks

    def with_margins(self, body: Element) -> Iterator[str]:
        links = self._package.links(self._main)

        @cache
        def margin(key: str) -> list[str]:
            root = self._package.xml(links[key].target) if key in links else None
            return [] if root is None else self._blocks_of(links[key].target, root)

        return in_sections(body, self.blocks(body), self._section_ends, margin, self._linked("settings"))

    def blocks(self, parent: Element) -> list[str]:
        """Each footnote follows the paragraph or table that refers to it, so that they share a page."""
        blocks: list[str] = []
        carried: _Paragraph | None = None
        for block in within(parent, "p", "tbl"):
            if block.tag == "tbl":
                blocks += [*_unfinished(carried), *self._table(block)]
                carried = None
            else:
                paragraph = carried or _Paragraph(None)
                paragraph.style = value(block, "pPr/pStyle") or self._styles.default
                paragraph.level = self._styles.heading_level(block, paragraph.style)
                if self._is_in_sight(block):
                    self._gather(block, paragraph)
                carried = paragraph if self._runs_on(block, paragraph) else None
                blocks += [] if carried else self._paragraph(block, paragraph)
            if parent.tag == "body" and not carried:
                blocks += self._waiting_notes
                self._waiting_notes = []
            if parent.tag == "body":
                self._section_ends += [len(blocks) for _ in block.findall("pPr/sectPr")]
        return [*blocks, *_unfinished(carried), *(self._waiting_notes if parent.tag == "body" else ())]

    def _is_in_sight(self, element: Element) -> bool:
        if out := self._sight.is_out_of_sight(element):
            self._reading.hidden(_words(element))
        return not out

    def _runs_on(self, element: Element, paragraph: _Paragraph) -> bool:
        """Whether the paragraph's end is deleted or hidden, so that it joins the next and has no number."""
        mark = element.find("pPr/rPr")
        if mark is not None and (mark.find("del") is not None or mark.find("moveFrom") is not None):
            return True
        return not paragraph.spans and self._styles.run_properties(mark, paragraph.style).is_on("vanish")

    def _paragraph(self, element: Element, paragraph: _Paragraph) -> list[str]:
        marker = self._numbering.marker(element, paragraph.style)  # an empty item takes a number too
        level = paragraph.level
        text = render(paragraph.spans, bold=not level)
        self._length += len(text)
        check_length(self._length)
        if text and level:
            return [f"{'#' * level} {marker.lstrip()}{' '.join(text.split())}", *paragraph.after]
        numbered = marker.strip(" -")
        return [(marker + text).rstrip(), *paragraph.after] if text or numbered else paragraph.after

    def _table(self, element: Element) -> list[str]:
        grid: list[list[Cell | None]] = []
        for row in within(element, "tr"):
            if row.find("trPr/del") is not None or not self._is_in_sight(row):
                continue
            places: list[Cell | None] = [None] * min(number(value(row, "trPr/gridBefore")), _MOST_COLUMNS)
            for cell in within(row, "tc"):
                if cell.find("tcPr/cellDel") is not None:
                    continue
                above = grid[-1][len(places)] if grid and len(places) < len(grid[-1]) else None
                if above and _continues(cell, "vMerge"):
                    content = above
                elif places and places[-1] and _continues(cell, "hMerge"):
                    content = places[-1]
                else:
                    content = Cell(self.blocks(cell), cell_shade(cell))
                places += [content] * min(max(number(value(cell, "tcPr/gridSpan")), 1), _MOST_COLUMNS)
            grid.append(places)
        return table(grid, self._looks)

    def _gather(self, parent: Element, paragraph: _Paragraph) -> None:
        for child in within(parent, "r", "m_oMath", "hyperlink", "fldSimple", "pPr"):
            if child.tag == "r":
                self._run(child, paragraph)
            elif child.tag == "m_oMath":
                paragraph.spans.append((equation(child), PLAIN))
            elif child.tag != "pPr":
                start = len(paragraph.spans)
                self._gather(child, paragraph)
                link = self._package.links(self._part).get(child.get("r_id"))
                _add_address(paragraph, start, link.target if link else _address(child.get("instr", "")))

    def _run(self, run: Element, paragraph: _Paragraph) -> None:
        properties = self._styles.run_properties(run.find("rPr"), paragraph.style)
        vanished, unseen = properties.is_on("vanish"), self._sight.hides(run, properties)
        form = self._format(run, properties, paragraph)
        for child in _contents(run):
            is_text = child.tag in ("t", "sym", *_SIGNS)
            if child.tag == "fldChar":
                text = self._field(child, paragraph)
            elif any(one.result is None for one in self._fields):
                self._fields[-1].code += child.text or ""
                continue
            elif vanished or (unseen and child.tag not in (*DRAWINGS, *_SIGNS)):
                self._reading.hidden(child.text or "")
                # Unlike vanished text, it still takes room between its neighbours.
                apart = not paragraph.spans or paragraph.spans[-1][0][-1:].isspace()
                text = "" if apart or not is_text else " "
            else:
                text = self._content(child, properties, paragraph)
            if text and not vanished:
                paragraph.spans.append((text, form if is_text else Format(struck=form.struck)))

    def _format(self, run: Element, properties: RunProperties, paragraph: _Paragraph) -> Format:
        raised, bold = number(properties.get("position")), properties.is_on("b")
        moved = "sup" if raised >= _LEAST_RAISE else "sub" if raised <= -_LEAST_RAISE else ""
        look = Look(
            colour=as_colour(properties.get("color")),
            fill=self._sight.fill(run, properties) or None,
            italic=properties.is_on("i"),
            underlined=properties.get("u") not in ("", "none"),
            set_off=bold or paragraph.level > 0,
        )
        return Format(
            struck=properties.is_on("strike") or properties.is_on("dstrike"),
            look=self._looks.mark(look),
            bold=bold,
            script=_SCRIPTS.get(properties.get("vertAlign"), moved),
        )

    def _content(self, child: Element, properties: RunProperties, paragraph: _Paragraph) -> str:
        if child.tag == "t":
            text = as_shown(child.text or "", properties.get("rFonts", "ascii"))
            return re.sub(r"[^µμß]+", lambda m: m[0].upper(), text) if properties.is_on("caps") else text
        if child.tag == "sym":
            code = child.get("char", "")
            known = re.fullmatch("[0-9a-fA-F]{1,4}", code)
            return as_shown(chr(int(code, 16)), child.get("font", "")) if known else UNKNOWN
        if child.tag in ("footnoteReference", "endnoteReference"):
            return self._note(child.tag.removesuffix("Reference"), child.get("id"))
        if child.tag in DRAWINGS:
            return self._drawing(child, paragraph) if self._is_in_sight(child) else ""
        if child.tag == "ruby":
            return "".join(piece.text or "" for piece in child.iterfind("rubyBase//t"))
        return _SIGNS.get(child.tag, "")

    def _field(self, mark: Element, paragraph: _Paragraph) -> str:
        """Of a field, only the result is shown. That of a form's tick box or list is in its data."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._fields.append(_Field())
        elif kind == "separate" and self._fields:
            self._fields[-1].result = len(paragraph.spans)
        elif self._fields and (ended := self._fields.pop()).result is not None:
            _add_address(paragraph, ended.result, _address(ended.code))
        if (box := mark.find("ffData/checkBox")) is not None:
            ticked = switch(box, "checked")
            return "☒" if (switch(box, "default") if ticked is None else ticked) else "☐"
        entries = [entry.get("val", "") for entry in mark.iterfind("ffData/ddList/listEntry")]
        chosen = number(value(mark, "ffData/ddList/result") or value(mark, "ffData/ddList/default"))
        return "".join(entries[chosen : chosen + 1])

    def _note(self, kind: str, note_id: str) -> str:
        key = kind, note_id
        if key not in self._notes:
            return ""
        if key not in self._note_numbers:
            count = self._note_numbers[key] = len(self._note_numbers) + 1
            blocks = self._blocks_of(self._package.linked(self._main, f"{kind}s") or "", self._notes[key])
            self._waiting_notes.append(f"[^{count}]: " + "\n".join(blocks))
        return f"[^{self._note_numbers[key]}]"

    def _drawing(self, element: Element, paragraph: _Paragraph) -> str:
        description = value(element, ".//x_docPr", "descr") or value(element, ".//x_shape", "alt") or ""
        if self._part == self._main and covers_text(element):
            raise unreadable("a shape or a picture in front of its text")
        pieces = []
        for part in within(
            element, "txbxContent", "x_blip", "x_imagedata", "x_textpath", "x_chart", "x_relIds"
        ):
            if part.tag == "txbxContent":
                if text := "\n".join(self.blocks(part)):
                    paragraph.after.append(re.sub("(?m)^", "> ", text))
            elif part.tag == "x_textpath":  # WordArt, such as the watermark DRAFT
                pieces.append(part.get("string", ""))
            elif part.tag == "x_chart":
                paragraph.after += chart(self._data(part.get("r_id")))
            elif part.tag == "x_relIds":
                paragraph.after.append(smart_art(self._data(part.get("r_dm"))))
            else:
                pieces.append(self._picture(part, description, self._is_aside(element)))
        paragraph.after += [f"> {arrow}" for arrow in arrows(element, self._labels)]
        return " ".join(filter(None, pieces))

    def _is_aside(self, drawing: Element) -> bool:
        """Whether it is in a header or a footer, is a letterhead, or is an icon beside words."""
        if drawing.getroottree().getroot().tag in ("hdr", "ftr"):
            return True
        *_, width, height = place_of(drawing)
        is_icon = max(width, height) <= ICON and _words(next(drawing.iterancestors("p"), drawing)).strip()
        is_letterhead = not self._length and height < _LETTERHEAD
        return drawing.tag != "object" and bool(is_icon or is_letterhead)  # an object may be an equation

    def _data(self, key: str) -> Element:
        link = self._package.links(self._part).get(key)
        if link is None or (root := self._package.xml(link.target)) is None:
            raise unreadable("a chart or a diagram without its data")
        return root

    def _picture(self, element: Element, description: str, aside: bool) -> str:
        key = element.get("r_embed") or element.get("r_id") or element.get("r_link")
        if (link := self._package.links(self._part).get(key)) is None:
            return ""
        return self._shown(link, description, picture_view(element), aside)

    def _read_picture(self, link: Link, description: str, view: View, aside: bool) -> str:
        source = link.target if link.external else self._package.read(link.target)
        return self._reading.picture(source, description, view, description or link.target, aside=aside)


def _words(element: Element) -> str:
    return " ".join("".join(text.text or "" for text in one.iterfind("r/t")) for one in element.iter("p"))


def _drawing_id(shape: Element) -> str | None:
    """A shape that is in no group has the id of its drawing."""
    return value(next(shape.iterancestors("drawing"), None), ".//x_docPr", "id")


def _address(field_code: str) -> str:
    return match[1] if (match := _LINK_FIELD.match(field_code[:2000])) else ""


def _add_address(paragraph: _Paragraph, start: int, address: str) -> None:
    if added := with_address("".join(text for text, _ in paragraph.spans[start:]), address):
        paragraph.spans.append((added, paragraph.spans[-1][1]))


def _contents(run: Element) -> Iterator[Element]:
    """A run's children. Where Word gives two forms of one, the newer, unless it is an emoji's."""
    for child in run:
        if child.tag != "x_AlternateContent":
            yield child
        elif len(child):
            yield from child[0] if child.find(".//x_symEx") is None else child[-1]


def _continues(cell: Element, merge: str) -> bool:
    return cell.find(f"tcPr/{merge}") is not None and value(cell, f"tcPr/{merge}") != "restart"


def _unfinished(paragraph: _Paragraph | None) -> list[str]:
    return [text for text in (render(paragraph.spans), *paragraph.after) if text] if paragraph else []
