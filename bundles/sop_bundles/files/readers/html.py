"""Reads an HTML page as a browser shows it. Scripts are not run, and nothing is fetched."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import lxml.html
import tinycss2

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import Reading, unreadable
from sop_bundles.files.readers.html_objects import UNSHOWN, replaced
from sop_bundles.files.readers.html_paint import Paint, clipped_size, is_cover, is_gone, paint
from sop_bundles.files.readers.html_styles import Element, PageStyles, style_sheets
from sop_bundles.files.readers.looks import Look, Looks
from sop_bundles.files.readers.markup import (
    PLAIN,
    Cell,
    Format,
    Span,
    check_cells,
    letters,
    render,
    roman,
    table,
    with_address,
)
from sop_bundles.files.readers.symbols import as_shown

_BLOCKS = {
    *("p", "div", "section", "article", "main", "header", "footer", "aside", "nav", "address", "center"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "pre", "hr"),
    *("figure", "figcaption", "details", "summary", "form", "fieldset", "legend"),
    *("caption", "tr", "td", "th"),
}
_BLOCK_DISPLAYS = ("block", "list-item", "flex", "grid", "table", "table-row")
_SCRIPTS = {"sup": "sup", "super": "sup", "sub": "sub"}
_LIST_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman", "1": "decimal"}
_SPACE = re.compile(r"[ \t\n\r\f]+")
_MOST_COLUMNS = 1000  # a browser's own limit
_MOST_TAGS = 500_000


def read(data: bytes, reading: Reading) -> str:
    """`data` is in UTF-8, whatever the page declares."""
    page = data.decode()
    if page.count("<") > _MOST_TAGS:
        raise DocumentError(f"has more tags than the limit of {_MOST_TAGS:,}. Split it.")
    if not page.strip():
        return ""
    # A picture's data: address is longer than the parser allows by default.
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = lxml.html.document_fromstring(f"{page}<p></p>".encode(), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise DocumentError("is nested too deeply to be read. Save a simpler copy.")
    styles = PageStyles(root, list(style_sheets(root, reading)))
    words = (text for one in root.iter() for text in (one.tag not in UNSHOWN and one.text, one.tail) if text)
    reader = _Reader(styles, Looks(" ".join(words)), reading)
    return "\n\n".join(reader.blocks(root, _Inherited(paint(root, styles.of(root), Paint()))))


class _Inherited(NamedTuple):
    paint: Paint
    look: Look = Look()
    form: Format = PLAIN
    font: str = ""
    keeps_spaces: bool = False


@dataclass
class _Flow:
    """The finished blocks, and the text of the one that is being written."""

    bold: bool = True
    blocks: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)

    def write(self, text: str | None, inherited: _Inherited) -> None:
        text = as_shown(text or "", inherited.font)
        if text and inherited.paint.is_invisible:
            text = " "
        if not inherited.keeps_spaces:
            text = _SPACE.sub(" ", text)
            if not self.spans or self.spans[-1][0].endswith((" ", "\n")):
                text = text.lstrip(" ")
        if text:
            self.spans.append((text, inherited.form))

    def add(self, *blocks: str) -> None:
        self.blocks += filter(None, [render(self.spans, bold=self.bold), *blocks])
        self.spans = []


class _Reader:
    def __init__(self, styles: PageStyles, looks: Looks, reading: Reading) -> None:
        self._styles, self._looks, self._reading = styles, looks, reading
        self._numbers: dict[Element, int] = {}

    def blocks(self, element: Element, inherited: _Inherited, *, bold: bool = True) -> list[str]:
        flow = _Flow(bold)
        self._children(element, flow, inherited)
        flow.add()
        lines = sum(block.count("\n") + 1 for block in flow.blocks)
        if (lines - 1) * inherited.paint.size >= clipped_size(self._styles.of(element))[1]:
            raise unreadable("a box that cuts off some of its text")
        return flow.blocks

    def _children(self, element: Element, flow: _Flow, inherited: _Inherited) -> None:
        if inherited.paint.is_invisible:
            self._reading.hidden(" ".join(filter(None, (element.text, *(one.tail for one in element)))))
        flow.write(self._generated(element, "before"), inherited)
        flow.write(element.text, inherited)
        for child in element:
            if self._is_shown(child):
                self._element(child, flow, self._inherit(child, inherited))
            flow.write(child.tail, inherited)
        flow.write(self._generated(element, "after"), inherited)

    def _is_shown(self, element: Element) -> bool:
        if element.tag in UNSHOWN:
            return False
        style = self._styles.of(element)
        if is_gone(element, style):
            self._reading.hidden(element.text_content())
            return False
        if is_cover(element, style):
            raise unreadable("a blank box that is laid over the page")
        return True

    def _inherit(self, element: Element, outer: _Inherited) -> _Inherited:
        tag, style = element.tag, self._styles.of(element)
        weight = style.get("font-weight") or ("bold" if tag in ("b", "strong") else "")
        struck = tag in ("s", "strike", "del") or "line-through" in style.get("text-decoration", "")
        script = _SCRIPTS.get(style.get("vertical-align") or tag) if tag not in _BLOCKS else None
        bold = weight.startswith(("bold", "6", "7", "8", "9")) if weight else outer.form.bold
        own = paint(element, style, outer.paint)
        slant = style.get("font-style") or ("italic" if tag in ("i", "em", "cite") else "")
        look = Look(
            colour=own.colour,
            fill=own.fill,
            italic=slant != "normal" if slant else outer.look.italic,
            underlined=outer.look.underlined or tag == "u" or "underline" in style.get("text-decoration", ""),
            set_off=outer.look.set_off or re.fullmatch("h[1-6]|th|a|code", tag) is not None,
        )
        mark = self._looks.mark(look._replace(set_off=look.set_off or bold))
        form = Format(outer.form.struck or struck, mark, bold, script or outer.form.script)
        font = (style.get("font-family") or element.get("face") or outer.font).partition(",")[0].strip("\"' ")
        spaces = style.get("white-space") or ("pre" if tag == "pre" else "")
        return _Inherited(own, look, form, font, spaces.startswith("pre") if spaces else outer.keeps_spaces)

    def _element(self, element: Element, flow: _Flow, inherited: _Inherited) -> None:
        tag, display = element.tag, self._styles.of(element).get("display", "")
        if (text := replaced(element, inherited.paint, self._styles, self._reading)) is not None:
            flow.spans += [(text, Format(struck=inherited.form.struck))] if text else []
        elif tag == "table":
            flow.add(*self._table(element, inherited))
        elif tag == "li":
            flow.add(*self._item(element, inherited))
        elif re.fullmatch("h[1-6]", tag):
            title = " ".join(" ".join(self.blocks(element, inherited, bold=False)).split())
            flow.add(title and f"{'#' * int(tag[1])} {title}")
        elif tag in _BLOCKS or display in _BLOCK_DISPLAYS:
            blocks = self.blocks(element, inherited, bold=flow.bold)
            flow.add(*(re.sub("(?m)^", "> ", block) if tag == "blockquote" else block for block in blocks))
        else:
            start = len(flow.spans)
            # The children of a flexible box stand apart with no space between them.
            apart = self._styles.of(element.getparent()).get("display", "").endswith(("flex", "grid"))
            gap = " " if apart or display in ("inline-block", "table-cell") else ""
            flow.write(gap, inherited)
            self._children(element, flow, inherited)
            flow.write(gap, inherited)
            if tag == "a":
                shown = "".join(text for text, _ in flow.spans[start:])
                flow.write(with_address(shown, element.get("href", "").strip()), inherited)

    def _generated(self, element: Element, side: str) -> str:
        """The words that a style sheet puts before or after an element."""
        content = self._styles.of(element).get(f"{side} content", "")
        if "counter" in content:
            if not (element.tag == "li" and side == "before" and content.count("counter") == 1):
                raise unreadable("parts that a style sheet numbers")
            return ""
        tokens = tinycss2.parse_component_value_list(content) if content else ()
        return "".join(token.value for token in tokens if token.type == "string")

    def _item(self, element: Element, inherited: _Inherited) -> list[str]:
        parent, style = element.getparent(), self._styles.of(element)
        step = 1 if parent.get("reversed") is None else -1
        first = _integer(parent.get("start"), 1 if step > 0 else len(parent.findall("li")))
        following = self._numbers.get(parent, first - step) + step
        count = self._numbers[parent] = _integer(element.get("value"), following)
        kind = style.get("list-style") or self._styles.of(parent).get("list-style")
        kind = kind or _LIST_TYPES.get(parent.get("type"), "decimal" if parent.tag == "ol" else "disc")
        if "counter" in (counter := style.get("before content", "")):  # as Google Docs numbers its lists
            kind = counter if re.search("(upper|lower)-", counter) else "decimal"
        if "decimal" in kind or re.search("(upper|lower)-", kind):
            text = str(count) if "decimal" in kind else roman(count) if "-roman" in kind else letters(count)
            marker = f"{text.upper() if 'upper-' in kind else text}. "
        else:
            marker = "- "
        if "checked" in element.get("class", "").split():  # a wiki's list of tasks
            marker += "☒ "
        indent = "  " * (parent.getparent() is not None and parent.getparent().tag in ("ul", "ol"))
        text = "\n".join(self.blocks(element, inherited)).replace("\n", f"\n  {indent}")
        return [indent + marker + text] if text or not inherited.paint.is_invisible else []

    def _table(self, element: Element, inherited: _Inherited) -> list[str]:
        rows: list[dict[int, Cell]] = []
        before: list[str] = []
        self._rows(element, inherited, rows, before)
        check_cells(sum(max(row, default=0) + 1 for row in rows))
        grid = [[row.get(n) for n in range(max(row, default=-1) + 1)] for row in rows]
        return [*before, *table(grid, self._looks)]

    def _rows(
        self, group: Element, inherited: _Inherited, rows: list[dict[int, Cell]], before: list[str]
    ) -> None:
        """Lay out a table, or a group of its rows. What is in no cell stands before it, as in a browser."""
        above: dict[int, tuple[Cell, int]] = {}
        before += filter(
            None, (" ".join((text or "").split()) for text in (group.text, *(c.tail for c in group)))
        )
        for child in sorted(filter(self._is_shown, group), key=lambda one: one.tag == "tfoot"):
            own = self._inherit(child, inherited)
            if child.find(".//tr") is not None and child.tag not in ("tr", "td", "th", "table", "caption"):
                self._rows(child, own, rows, before)
            elif child.tag != "tr":
                flow = _Flow()
                self._element(child, flow, own)
                flow.add()
                before += flow.blocks
            else:
                rows.append(self._row(child, own, above))
                check_cells(len(rows) * len(rows[-1]))

    def _row(
        self, element: Element, inherited: _Inherited, above: dict[int, tuple[Cell, int]]
    ) -> dict[int, Cell]:
        """`above` has the cells that reach down, by column, with the number of rows that they still cover."""
        row = {column: cell for column, (cell, left) in above.items() if left > 0}
        above.update({column: (cell, above[column][1] - 1) for column, cell in row.items()})
        column = 0
        for child in filter(self._is_shown, element):
            while column in row:
                column += 1
            own = self._inherit(child, inherited)
            cell = Cell(self.blocks(child, own), own.paint.fill)
            height = _integer(child.get("rowspan"), 1) or _MOST_TAGS
            for _ in range(min(max(_integer(child.get("colspan"), 1), 1), _MOST_COLUMNS)):
                row[column], above[column] = cell, (cell, height - 1)
                column += 1
            if column > 10 * _MOST_COLUMNS:
                raise DocumentError(f"has a table of over {10 * _MOST_COLUMNS:,} columns. Split it.")
        return row


def _integer(text: str | None, default: int) -> int:
    digits = re.match(r"\s*(-?[0-9]{1,9})", text or "")
    return int(digits[1]) if digits else default
