"""Reads an HTML page as a browser shows it. Scripts are not run, and nothing is fetched."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import lxml.html
import tinycss2

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.document import Reading, missing
from sop_bundles.files.readers.html_styles import Element, PageStyles, Paint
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
)
from sop_bundles.files.readers.symbols import as_shown

_UNSHOWN = {"head", "script", "style", "template", "title", "meta", "link", "rt", "rp", "annotation", "xml"}
_UNREAD = {"svg", "canvas", "iframe", "object", "embed", "video", "audio"}
_BLOCKS = {
    *("p", "div", "section", "article", "main", "header", "footer", "aside", "nav", "address", "center"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dl", "dt", "dd", "blockquote", "pre", "hr"),
    *(
        "figure",
        "figcaption",
        "details",
        "summary",
        "form",
        "fieldset",
        "legend",
        "caption",
        "tr",
        "td",
        "th",
    ),
}
_BLOCK_DISPLAYS = ("block", "list-item", "flex", "grid", "table", "table-row")
_SCRIPTS = {"sup": "sup", "super": "sup", "sub": "sub"}
_LIST_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lower-roman", "I": "upper-roman", "1": "decimal"}
_MATH = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})", "mroot": "({})^(1/{})"}
_SPACE = re.compile(r"[ \t\n\r\f]+")
_MOST_COLUMNS = 1000  # a browser's own limit
_MOST_TAGS = 500_000


def read_html(page: str, reading: Reading) -> str:
    if page.count("<") > _MOST_TAGS:
        raise DocumentError(f"has more tags than the limit of {_MOST_TAGS:,}. Split it.")
    if not page.strip():
        return ""
    # A picture's data: address is longer than the parser allows by default.
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = lxml.html.document_fromstring(f"{page}<p></p>".encode(), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise DocumentError("is nested too deeply to be read. Save a simpler copy.")
    sheets = [_sheet(one, reading) for one in root.iter("style", "link") if one.get("media") != "print"]
    styles = PageStyles(root, sheets)
    return "\n\n".join(_Reader(styles, reading).blocks(root, _Inherited(styles.paint(root, Paint()))))


def _sheet(element: Element, reading: Reading) -> str:
    if element.tag == "style":
        return element.text or ""
    is_sheet = "stylesheet" in element.get("rel", "").lower()
    return reading.style_sheet(element.get("href", "")) if is_sheet else ""


class _Inherited(NamedTuple):
    paint: Paint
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
    def __init__(self, styles: PageStyles, reading: Reading) -> None:
        self._styles, self._reading = styles, reading
        self._numbers: dict[Element, int] = {}
        self._hides_text = False

    def blocks(self, element: Element, inherited: _Inherited, *, bold: bool = True) -> list[str]:
        flow = _Flow(bold)
        self._children(element, flow, inherited)
        flow.add()
        return flow.blocks

    def _children(self, element: Element, flow: _Flow, inherited: _Inherited) -> None:
        if inherited.paint.is_invisible:
            self._reading.invisible(" ".join(filter(None, (element.text, *(one.tail for one in element)))))
        flow.write(self._generated(element, "before"), inherited)
        flow.write(element.text, inherited)
        for child in element:
            if self._is_shown(child):
                self._element(child, flow, self._inherit(child, inherited))
            flow.write(child.tail, inherited)
        flow.write(self._generated(element, "after"), inherited)

    def _is_shown(self, element: Element) -> bool:
        if element.tag in _UNSHOWN:
            return False
        style = self._styles.of(element)
        hidden = element.get("hidden") is not None or style.get("visibility") in ("hidden", "collapse")
        if not (hidden or style.get("display") == "none" or style.get("mso-hide") == "all"):
            return True
        if not self._hides_text and (words := " ".join(element.text_content().split())):
            self._hides_text = True
            remedy = "Unhide any that is a rule."
            self._reading.warn(f"has hidden text, which agents do not get, such as {words[:60]!r}. {remedy}")
        return False

    def _inherit(self, element: Element, outer: _Inherited) -> _Inherited:
        tag, style = element.tag, self._styles.of(element)
        weight = style.get("font-weight") or ("bold" if tag in ("b", "strong") else "")
        struck = tag in ("s", "strike", "del") or "line-through" in style.get("text-decoration", "")
        script = _SCRIPTS.get(style.get("vertical-align") or tag) if tag not in _BLOCKS else None
        form = Format(
            struck=outer.form.struck or struck,
            bold=weight.startswith(("bold", "6", "7", "8", "9")) if weight else outer.form.bold,
            script=script or outer.form.script,
        )
        font = (style.get("font-family") or element.get("face") or outer.font).partition(",")[0].strip("\"' ")
        spaces = style.get("white-space") or ("pre" if tag == "pre" else "")
        paint = self._styles.paint(element, outer.paint)
        return _Inherited(paint, form, font, spaces.startswith("pre") if spaces else outer.keeps_spaces)

    def _element(self, element: Element, flow: _Flow, inherited: _Inherited) -> None:
        tag, display = element.tag, self._styles.of(element).get("display", "")
        if (text := self._replaced(element)) is not None:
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
            address = element.get("href", "") if tag == "a" else ""
            shown = "".join(text for text, _ in flow.spans[start:])
            if (
                shown
                and re.match("https?:|mailto:", address)
                and address.removeprefix("mailto:") not in shown
            ):
                flow.write(f" ({address})", inherited)

    def _replaced(self, element: Element) -> str | None:
        """The text of an element that is not shown as its children."""
        tag = element.tag
        if tag == "br":
            return "\n"
        if tag == "img":
            address, description = element.get("src", "").strip(), element.get("alt", "")
            return self._reading.linked_picture(address, description) or missing("picture", description)
        if tag == "input":
            if (kind := element.get("type", "").lower()) in ("checkbox", "radio"):
                return "☐ " if element.get("checked") is None else "☒ "
            return "" if kind in ("hidden", "password") else element.get("value", "")
        if tag == "select":
            options = element.findall(".//option")
            chosen = [option for option in options if option.get("selected") is not None] or options[:1]
            return ", ".join(option.text_content() for option in chosen)
        if tag in _UNREAD:
            self._reading.warn(
                f"has an <{tag}> element, which agents do not get. Put a PNG picture in its place."
            )
            return missing(tag, " ".join(element.itertext()))
        return _formula(element) if tag == "math" else None

    def _generated(self, element: Element, side: str) -> str:
        """The words that a style sheet puts before or after an element."""
        content = self._styles.of(element).get(f"{side} content", "")
        if "counter" in content:
            if not (element.tag == "li" and side == "before" and content.count("counter") == 1):
                self._reading.warn(
                    "numbers parts by style sheet, and those numbers are lost. Check references to them."
                )
            return ""
        tokens = tinycss2.parse_component_value_list(content) if content else ()
        return "".join(token.value for token in tokens if token.type == "string")

    def _item(self, element: Element, inherited: _Inherited) -> list[str]:
        parent, style = element.getparent(), self._styles.of(element)
        step = 1 if parent.get("reversed") is None else -1
        first = _integer(parent.get("start"), 1 if step > 0 else len(parent.findall("li")))
        count = self._numbers[parent] = _integer(
            element.get("value"), self._numbers.get(parent, first - step) + step
        )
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
        return [indent + marker + "\n".join(self.blocks(element, inherited)).replace("\n", f"\n  {indent}")]

    def _table(self, element: Element, inherited: _Inherited) -> list[str]:
        rows: list[dict[int, Cell]] = []
        before: list[str] = []
        self._rows(element, inherited, rows, before)
        check_cells(sum(max(row, default=0) + 1 for row in rows))
        return [*before, *table([[row.get(n) for n in range(max(row, default=-1) + 1)] for row in rows])]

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
            cell = Cell(self.blocks(child, self._inherit(child, inherited)))
            height = _integer(child.get("rowspan"), 1) or _MOST_TAGS
            for _ in range(min(max(_integer(child.get("colspan"), 1), 1), _MOST_COLUMNS)):
                row[column], above[column] = cell, (cell, height - 1)
                column += 1
            if column > 10 * _MOST_COLUMNS:
                raise DocumentError(f"has a table of over {10 * _MOST_COLUMNS:,} columns. Split it.")
        return row


def _formula(element: Element) -> str:
    pieces = [_formula(child) for child in element if child.tag not in _UNSHOWN]
    if element.tag in _MATH and len(pieces) == 2:
        return _MATH[element.tag].format(*pieces)
    text = (element.text or "").strip() + " ".join(pieces)
    return f"√({text})" if element.tag == "msqrt" else text


def _integer(text: str | None, default: int) -> int:
    digits = re.match(r"\s*(-?[0-9]{1,9})", text or "")
    return int(digits[1]) if digits else default
