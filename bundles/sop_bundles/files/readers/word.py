"""Reads a .docx file as Word shows it, with tracked changes accepted.

This walks the XML itself: python-docx leaves out insertions, content controls and the numbers of list
items, and mammoth starts those numbers again after any other paragraph.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import Reading, check_length, missing
from sop_bundles.files.readers.markup import PLAIN, Cell, Format, Span, render, table
from sop_bundles.files.readers.symbols import UNKNOWN, as_shown
from sop_bundles.files.readers.word_math import equation
from sop_bundles.files.readers.word_package import Element, Package, number, switch, value, within
from sop_bundles.files.readers.word_styles import Numbering, RunProperties, Styles

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS = {"superscript": "sup", "subscript": "sub"}
_DRAWINGS = ("drawing", "pict", "object")
_MOST_COLUMNS = 63  # Word's own limit
_LEAST_RAISE = 5  # half-points; less is a nudge to the layout
_PAGE_NUMBER = re.compile(r"\W*(page)?\W*\d*\W*(of)?\W*\d*\W*", re.IGNORECASE)
_WARNINGS = {
    (
        ".//ins",
        ".//del",
        ".//moveTo",
    ): "has tracked changes, which are read as accepted. Accept or reject them.",
    (".//commentReference",): "has comments, which agents do not get. Put any rule of theirs in the text.",
    (".//altChunk", ".//subDoc"): "takes in another file, which is not read. Save it again in Word.",
    (".//x_OLEObject",): "has an embedded file, which is not read. Paste it as a table or a picture.",
    (".//x_cxnSp", ".//x_cNvCnPr", ".//x_wpc", ".//x_wgp"): (
        "has a diagram made of shapes. Its words are read, but not its arrows. Paste it as a picture."
    ),
}


def read_word(data: bytes, reading: Reading) -> str:
    package = Package(data)
    main = package.linked("", "officeDocument") or "word/document.xml"
    root = package.xml(main)
    if root is None or (body := root.find("body")) is None:
        raise DocumentError("is no Word document, whatever its name says. Open it and save it as .docx.")
    for paths, warning in _WARNINGS.items():
        if any(body.find(path) is not None for path in paths):
            reading.warn(warning)
    reader = _Reader(package, main, reading)
    blocks = reader.blocks(body)
    return "\n\n".join([*reader.margins(body, "header"), *blocks, *reader.margins(body, "footer")])


@dataclass
class _Paragraph:
    style: str | None
    spans: list[Span] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    """Its text boxes."""


class _Reader:
    def __init__(self, package: Package, main: str, reading: Reading) -> None:
        self._package, self._main, self._part, self._reading = package, main, main, reading
        self._styles = Styles(self._linked("styles"))
        self._numbering = Numbering(self._linked("numbering"), self._styles, reading.warn)
        self._notes = {
            (kind, note.get("id")): note
            for kind in ("footnote", "endnote")
            if (notes := self._linked(f"{kind}s")) is not None
            for note in notes
        }
        self._note_numbers: dict[tuple[str, str], int] = {}
        self._waiting_notes: list[str] = []
        self._pictures: dict[tuple[str, str, tuple[float, ...]], str] = {}
        self._in_field_code: list[bool] = []
        self._length = 0

    def _linked(self, kind: str) -> Element | None:
        part = self._package.linked(self._main, kind)
        return self._package.xml(part) if part else None

    def _blocks_of(self, part: str, root: Element) -> list[str]:
        outer, self._part = self._part, part
        blocks = self.blocks(root)
        self._part = outer
        return blocks

    def margins(self, body: Element, kind: str) -> list[str]:
        """The headers or the footers that are shown, each once."""
        links, found = self._package.links(self._main), dict[str, None]()
        shown = {"default": True, "even": switch(self._linked("settings"), "evenAndOddHeaders")}
        shown["first"] = any(switch(section, "titlePg") for section in body.iter("sectPr"))
        used = (one.get("r_id") for one in body.iter(f"{kind}Reference") if shown.get(one.get("type")))
        for part in dict.fromkeys(links[key].target for key in used if key in links):
            if (root := self._package.xml(part)) is not None:
                found |= dict.fromkeys(self._blocks_of(part, root))
        return [block for block in found if len(block) > 30 or not _PAGE_NUMBER.fullmatch(block)]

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
                self._gather(block, paragraph)
                carried = paragraph if self._runs_on(block, paragraph) else None
                blocks += [] if carried else self._paragraph(block, paragraph)
            if parent.tag == "body" and not carried:
                blocks += self._waiting_notes
                self._waiting_notes = []
        return [*blocks, *_unfinished(carried), *(self._waiting_notes if parent.tag == "body" else ())]

    def _runs_on(self, element: Element, paragraph: _Paragraph) -> bool:
        """Whether the paragraph's end is deleted or hidden, so that it joins the next and has no number."""
        mark = element.find("pPr/rPr")
        if mark is not None and (mark.find("del") is not None or mark.find("moveFrom") is not None):
            return True
        return not paragraph.spans and self._styles.run_properties(mark, paragraph.style).is_on("vanish")

    def _paragraph(self, element: Element, paragraph: _Paragraph) -> list[str]:
        marker = self._numbering.marker(element, paragraph.style)  # an empty item takes a number too
        level = self._styles.heading_level(element, paragraph.style)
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
            if row.find("trPr/del") is not None:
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
                    content = Cell(self.blocks(cell))
                places += [content] * min(max(number(value(cell, "tcPr/gridSpan")), 1), _MOST_COLUMNS)
            grid.append(places)
        return table(grid)

    def _gather(self, parent: Element, paragraph: _Paragraph) -> None:
        for child in within(parent, "r", "m_oMath", "hyperlink", "pPr"):
            if child.tag == "r":
                self._run(child, paragraph)
            elif child.tag == "m_oMath":
                paragraph.spans.append((equation(child, self._reading.warn), PLAIN))
            elif child.tag == "hyperlink":
                start = len(paragraph.spans)
                self._gather(child, paragraph)
                link = self._package.links(self._part).get(child.get("r_id"))
                shown = "".join(text for text, _ in paragraph.spans[start:])
                if shown and link and link.target.removeprefix("mailto:").rstrip("/") not in shown:
                    paragraph.spans.append((f" ({link.target})", paragraph.spans[-1][1]))

    def _run(self, run: Element, paragraph: _Paragraph) -> None:
        properties = self._styles.run_properties(run.find("rPr"), paragraph.style)
        hidden, form = properties.is_on("vanish"), _format(properties)
        invisible = self._styles.is_invisible(run, properties, paragraph.style)
        for child in _contents(run):
            if child.tag == "fldChar":
                text = self._field(child)
            elif any(self._in_field_code):
                continue
            elif hidden:
                if child.tag in _DRAWINGS or (child.tag == "t" and (child.text or "").strip()):
                    self._reading.warn("has hidden text, which agents do not get. Unhide any that is a rule.")
                continue
            else:
                text = self._content(child, properties, paragraph)
            if text and not hidden:
                is_text = child.tag in ("t", "sym", *_SIGNS)
                if is_text and invisible:
                    self._reading.invisible(text)
                paragraph.spans.append((text, form if is_text else Format(struck=form.struck)))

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
        if child.tag in _DRAWINGS:
            return self._drawing(child, paragraph)
        if child.tag == "ruby":
            return "".join(piece.text or "" for piece in child.iterfind("rubyBase//t"))
        return _SIGNS.get(child.tag, "")

    def _field(self, mark: Element) -> str:
        """Of a field, only the result is shown. That of a form's tick box or list is in its data."""
        kind = mark.get("fldCharType")
        if kind == "begin":
            self._in_field_code.append(True)
        elif kind == "separate" and self._in_field_code:
            self._in_field_code[-1] = False
        elif self._in_field_code:
            self._in_field_code.pop()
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
        pieces = []
        for part in within(
            element, "txbxContent", "x_blip", "x_imagedata", "x_textpath", "x_chart", "x_relIds"
        ):
            if part.tag == "txbxContent":
                if text := "\n".join(self.blocks(part)):
                    paragraph.after.append(re.sub("(?m)^", "> ", text))
            elif part.tag == "x_textpath":  # WordArt, such as the watermark DRAFT
                pieces.append(part.get("string", ""))
            elif part.tag in ("x_chart", "x_relIds"):
                self._reading.warn("has a chart or SmartArt, which agents do not get. Paste it as a picture.")
                pieces.append(missing("diagram", description))
            else:
                pieces.append(self._picture(part, description))
        return " ".join(filter(None, pieces))

    def _picture(self, element: Element, description: str) -> str:
        key = element.get("r_embed") or element.get("r_id") or element.get("r_link")
        if (link := self._package.links(self._part).get(key)) is None:
            return ""
        if link.external:
            return self._reading.linked_picture(link.target, description) or missing("picture", description)
        crop = tuple(_share(value(element.getparent(), "x_srcRect", side)) for side in "ltrb")
        if (known := (link.target, description, crop)) not in self._pictures:
            self._pictures[known] = self._reading.picture(self._package.read(link.target), description, crop)
        return self._pictures[known]


def _contents(run: Element) -> Iterator[Element]:
    """A run's children. Where Word gives two forms of one, the newer, unless it is an emoji's."""
    for child in run:
        if child.tag != "x_AlternateContent":
            yield child
        elif len(child):
            yield from child[0] if child.find(".//x_symEx") is None else child[-1]


def _format(properties: RunProperties) -> Format:
    raised = number(properties.get("position"))
    moved = "sup" if raised >= _LEAST_RAISE else "sub" if raised <= -_LEAST_RAISE else ""
    return Format(
        struck=properties.is_on("strike") or properties.is_on("dstrike"),
        bold=properties.is_on("b"),
        script=_SCRIPTS.get(properties.get("vertAlign"), moved),
    )


def _continues(cell: Element, merge: str) -> bool:
    return cell.find(f"tcPr/{merge}") is not None and value(cell, f"tcPr/{merge}") != "restart"


def _unfinished(paragraph: _Paragraph | None) -> list[str]:
    return [text for text in (render(paragraph.spans), *paragraph.after) if text] if paragraph else []


def _share(text: str | None) -> float:
    """Thousandths of a percent, or in Strict Open XML a percentage."""
    return float(text[:-1]) / 100 if text and text.endswith("%") else number(text) / 100_000
