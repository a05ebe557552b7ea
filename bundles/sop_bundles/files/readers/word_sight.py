"""Whether Word shows a run or a drawing, and on what background, as far as that is told without a layout."""

import re
from collections.abc import Iterator
from itertools import islice

from sop_bundles.files.readers.looks import BLACK, LEAST_SIZE, WHITE, Colour, alike, blend
from sop_bundles.files.readers.word_package import Element, number, value
from sop_bundles.files.readers.word_styles import RunProperties, Styles

DRAWINGS = ("drawing", "pict", "object")
_UNTOLD: Colour = ()
_NAMED = {
    **{"white": "FFFFFF", "black": "000000", "red": "FF0000", "green": "00FF00", "blue": "0000FF"},
    **{"yellow": "FFFF00", "cyan": "00FFFF", "magenta": "FF00FF"},
    **{"lightGray": "C0C0C0", "darkGray": "808080"},
    **{"darkRed": "800000", "darkGreen": "008000", "darkBlue": "000080", "darkYellow": "808000"},
    **{"darkCyan": "008080", "darkMagenta": "800080", "bg1": "FFFFFF", "lt1": "FFFFFF", "tx1": "000000"},
}
_SHADING = {"p": "pPr/shd", "tc": "tcPr/shd", "tr": "tblPrEx/shd", "tbl": "tblPr/shd"}
_POINTS = {"pt": 1, "in": 72, "cm": 28.35, "mm": 2.835, "px": 0.75}
_EMU, _TWIPS = 12_700, 20  # in a point
_LINE, _SPACING, _LETTER, _COLUMN = 14, 8, 5.5, 450  # as they usually are, in points
_NEAR = 10  # paragraphs


class Sight:
    def __init__(self, body: Element, styles: Styles) -> None:
        self._styles = styles
        sizes = [(number(one.get("w")), number(one.get("h"))) for one in body.iter("pgSz")]
        self._width = (max((size[0] for size in sizes), default=0) or 12_240) / _TWIPS
        self._height = (max((size[1] for size in sizes), default=0) or 15_840) / _TWIPS
        self._paper = as_colour(value(body.getparent(), "background", "color")) or WHITE
        self._fills: dict[Element, Colour] = {}

    def fill(self, run: Element, properties: RunProperties) -> Colour:
        """The colour behind a run; empty where it cannot be told, as on a picture."""
        shading = {name: properties.get("shd", name) for name in ("val", "color", "fill")}
        own = as_colour(properties.get("highlight")) or _shade(shading)
        return own or self._behind(run.getparent())

    def hides(self, run: Element, properties: RunProperties) -> bool:
        size = number(properties.get("sz"), 20) / 2
        squeezed = 3 * size * number(properties.get("w").rstrip("%"), 100) / 100
        if properties.is_on("vanish") or min(size, squeezed) < LEAST_SIZE or _is_clear(run.find("rPr")):
            return True
        # Automatic colour adapts to all but highlighting.
        colour = as_colour(properties.get("color")) or (as_colour(properties.get("highlight")) and BLACK)
        fill = self.fill(run, properties)
        if not (colour and fill and alike(colour, fill)):
            return False
        return fill is not self._paper or not _has_backdrop(run)

    def is_out_of_sight(self, element: Element) -> bool:
        """Whether a paragraph, a row or a drawing lies off the page, or has no room to show anything."""
        if element.tag in DRAWINGS:
            x, y, width, height = place_of(element)
            switched_off = value(element, ".//x_docPr", "hidden") in ("1", "true")
            if switched_off or "visibility:hidden" in _outline_style(element):
                return True
            has_words = element.find(".//txbxContent") is not None
            if has_words and min(width, height) < LEAST_SIZE:
                return True
            return self._is_off_page(x, y, width, height)
        exact = element.find("trPr/trHeight[@hRule='exact']")
        if exact is not None and 0 < number(exact.get("val")) / _TWIPS < LEAST_SIZE:
            return True
        x = number(value(element, "pPr/ind", "left")) + number(value(element, "pPr/framePr", "x"))
        y = number(value(element, "pPr/framePr", "y"))
        return self._is_off_page(x / _TWIPS, y / _TWIPS, self._width / 2, _LINE)

    def _is_off_page(self, x: float, y: float, width: float, height: float) -> bool:
        """The offsets may be from a margin or a paragraph, so there is room for those."""
        return x >= self._width or y >= self._height or x + width < -150 or y + height < -self._height

    def _behind(self, element: Element | None) -> Colour:
        if element is None:
            return self._paper
        if element not in self._fills:
            found = next((fill for fill in self._own_fills(element) if fill is not None), None)
            self._fills[element] = self._behind(element.getparent()) if found is None else found
        return self._fills[element]

    def _own_fills(self, element: Element) -> Iterator[Colour | None]:
        if element.tag in _SHADING:
            yield _shade(element.find(_SHADING[element.tag]))
        if element.tag == "p":
            styles = self._styles.chain(value(element, "pPr/pStyle") or self._styles.default)
            yield from (_shade(style.find("pPr/shd")) for style in styles)
        elif element.tag == "tc" and (table := next(element.iterancestors("tbl"), None)) is not None:
            for style in self._styles.chain(value(table, "tblPr/tblStyle")):
                for part in _parts_of_table(element, table):
                    yield _shade(style.find(f"tblStylePr[@type='{part}']/tcPr/shd"))
                yield _shade(style.find("tcPr/shd")) or _shade(style.find("tblPr/shd"))
        elif element.tag in ("x_txbx", "x_textbox"):
            yield _shape_fill(element.getparent())


def cell_shade(cell: Element) -> Colour | None:
    return _shade(cell.find("tcPr/shd"))


def as_colour(text: str | None) -> Colour | None:
    name = (text or "").partition(" ")[0].removeprefix("#")
    code = _NAMED.get(name, name if len(name) != 3 else "".join(digit * 2 for digit in name))
    return tuple(bytes.fromhex(code)) if re.fullmatch("[0-9a-fA-F]{6}", code) else None


def _shape_fill(shape: Element) -> Colour | None:
    """Nothing if the shape is not filled, and an empty colour if the fill is not plain."""
    properties = shape.find("x_spPr")
    if properties is None:  # the older kind of shape, which is white unless it says otherwise
        if shape.get("filled") in ("f", "false"):
            return None
        plain = shape.find("x_fill[@type]") is None and shape.find("x_fill[@opacity]") is None
        return (as_colour(shape.get("fillcolor", "white")) if plain else None) or _UNTOLD
    if (solid := properties.find("x_solidFill/*")) is not None:
        return (None if len(solid) else as_colour(solid.get("val"))) or _UNTOLD
    styled = value(shape, "x_style/x_fillRef", "idx") not in (None, "0")
    painted = styled or any(child.tag.endswith("Fill") for child in properties)
    return _UNTOLD if painted and properties.find("x_noFill") is None else None


def covers_text(drawing: Element) -> bool:
    """Whether a picture or a filled shape floats in front of where the paragraphs around it have words."""
    style = _outline_style(drawing)
    if drawing.tag == "drawing":
        anchor = drawing.find("x_anchor[x_wrapNone]")
        in_front = anchor is not None and anchor.get("behindDoc") not in ("1", "true")
    else:
        wraps = drawing.find(".//x_wrap[@type]") is not None
        in_front = "position:absolute" in style and "z-index:-" not in style and not wraps
    paragraph = next(drawing.iterancestors("p"), None)
    x, y, width, height = place_of(drawing)
    if not in_front or paragraph is None or min(width, height) < 6 or not _fills_of(drawing):
        return False
    origin = value(drawing, ".//x_positionV", "relativeFrom")
    if origin in ("page", "margin") or "vertical-relative:page" in style:
        return not list(drawing.iter("txbxContent", "x_blip", "x_imagedata"))  # a blank box, anywhere
    return any(
        max(x, 0) < min(x + width, right) and y < bottom - 4 and y + height > top + 4
        for top, right, bottom in _words_around(paragraph)
    )


def _words_around(paragraph: Element) -> Iterator[tuple[float, float, float]]:
    """About where each nearby paragraph's words begin, reach and end, from the top of this one."""
    earlier = list(islice(paragraph.itersiblings("p", preceding=True), _NEAR))[::-1]
    near = [*earlier, paragraph, *islice(paragraph.itersiblings("p"), _NEAR)]
    lengths = [_LETTER * sum(len(text.text or "") for text in one.iterfind("r/t")) for one in near]
    depths = [_LINE * (1 + length // _COLUMN) + _SPACING for length in lengths]
    top = -sum(depths[: len(earlier)])
    for length, depth in zip(lengths, depths, strict=True):
        yield top, min(length, _COLUMN), top + depth - _SPACING
        top += depth


def _fills_of(drawing: Element) -> list[Colour]:
    shapes = drawing.iter("x_wsp", "x_rect", "x_roundrect", "x_oval", "x_shape")
    fills = [*map(_shape_fill, shapes), *(_UNTOLD for _ in drawing.iter("x_blip", "x_imagedata"))]
    return [fill for fill in fills if fill is not None]


def _has_backdrop(run: Element) -> bool:
    """Whether a picture or a coloured shape lies behind the text nearby, so that white may show on it."""
    in_box = next(run.iterancestors("txbxContent"), None) is not None
    *_, block = run.iterancestors("p", "tbl")
    for near in [block, *islice(block.itersiblings(preceding=True), _NEAR)]:
        for drawing in near.iter(*DRAWINGS):
            behind = value(drawing, "x_anchor", "behindDoc") in ("1", "true")
            under = behind or "z-index:-" in _outline_style(drawing) or (in_box and near is block)
            if under and any(fill != WHITE for fill in _fills_of(drawing)):
                return True
    return False


def _outline_style(drawing: Element) -> str:
    return (value(drawing, "*[@style]", "style") or "").replace(" ", "")


def place_of(drawing: Element) -> tuple[float, float, float, float]:
    """Its offsets and its size, in points."""
    if (extent := drawing.find("*/x_extent")) is not None:
        x, y = (number(drawing.findtext(f"*/x_position{axis}/x_posOffset")) / _EMU for axis in "HV")
        return x, y, number(extent.get("cx")) / _EMU, number(extent.get("cy")) / _EMU
    lengths = re.findall(r"([\w-]+):(-?\d{0,9}\.?\d{1,9})(pt|in|cm|mm|px|)(?=;|$)", _outline_style(drawing))
    points = {name: float(amount) * _POINTS[unit or "px"] for name, amount, unit in lengths}
    x, y = (points.get(f"margin-{side}", 0) + points.get(side, 0) for side in ("left", "top"))
    return x, y, points.get("width", 100), points.get("height", 100)


def _is_clear(properties: Element | None) -> bool:
    """Whether Word's text effects leave a run unfilled. Its `alpha` is the transparency."""
    fill = None if properties is None else properties.find("x_textFill")
    if properties is None or fill is None or properties.find("x_textOutline/x_solidFill") is not None:
        return False
    return fill.find("x_noFill") is not None or number(value(fill, ".//x_alpha", "x_val")) > 95_000


def _parts_of_table(cell: Element, table: Element) -> Iterator[str]:
    """The parts of a table's style that apply to a cell, from the strongest."""
    row = next(cell.iterancestors("tr"), cell)
    look = table.find("tblPr/tblLook")
    bits = number(value(table, "tblPr/tblLook"), 0x04A0, base=16)
    edges = {
        "firstRow": (0x20, next(row.itersiblings("tr", preceding=True), None)),
        "lastRow": (0x40, next(row.itersiblings("tr"), None)),
        "firstCol": (0x80, next(cell.itersiblings("tc", preceding=True), None)),
        "lastCol": (0x100, next(cell.itersiblings("tc"), None)),
    }
    for part, (bit, beyond) in edges.items():
        stated = None if look is None else look.get(part.replace("Col", "Column"))
        if beyond is None and (bits & bit if stated is None else stated in ("1", "true")):
            yield part
    if not bits & 0x200:
        above = sum(1 for _ in row.itersiblings("tr", preceding=True)) - bool(bits & 0x20)
        yield f"band{1 + above % 2}Horz"


def _shade(shading: Element | None) -> Colour | None:
    """A pattern is its colour, mixed into its fill."""
    pattern = "nil" if shading is None else shading.get("val") or "clear"
    if shading is None or pattern == "nil":
        return None
    fill = as_colour(shading.get("fill"))
    if pattern == "clear":
        return fill
    share = 1 if pattern == "solid" else min(number(pattern.removeprefix("pct"), 30) / 100, 1)
    return blend(as_colour(shading.get("color")) or BLACK, fill or WHITE, share)
