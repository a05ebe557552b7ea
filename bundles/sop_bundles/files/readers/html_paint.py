"""Whether and how an element's text shows, as far as its styles tell without laying the page out."""

import math
import re
from typing import NamedTuple

import tinycss2
from tinycss2 import color4

from sop_bundles.files.readers.document import AS_STORED, View
from sop_bundles.files.readers.html_styles import SCREEN, Element, pixels
from sop_bundles.files.readers.looks import BLACK, LEAST_SIZE, WHITE, Colour, alike, blend

Style = dict[str, str]

_FAR = 500  # pixels before the page's start
_NO_AREA = re.compile(r"rect\(([01](px)?[ ,]*){4}\)|inset\(([5-9]\d|100)%\)|circle\(0(px|%)?[ )]")
_FONT_SIZE = re.compile(r"(?<!\S)(0|[\d.]+[a-z%]+)(?=[\s/])")
_TRANSFORM = re.compile(r"(translate|scale|rotate)([xy]?)\(([^(),]*),?([^()]*)\)")
_DEGREES = {"deg": 1, "rad": 180 / math.pi, "turn": 360}


class Paint(NamedTuple):
    """What an element hands down. A colour is None where it cannot be told, as on a picture."""

    colour: Colour | None = BLACK
    fill: Colour | None = WHITE
    colour_opacity: float = 1
    opacity: float = 1
    size: float = 16
    scale: float = 1
    visibility: str = "visible"
    view: View = AS_STORED

    @property
    def is_invisible(self) -> bool:
        opacity = self.opacity * self.colour_opacity
        if self.visibility in ("hidden", "collapse") or self.size * self.scale * 0.75 < LEAST_SIZE:
            return True
        if self.colour is None or self.fill is None:
            return alike(blend(BLACK, WHITE, opacity), WHITE)
        return alike(blend(self.colour, self.fill, opacity), self.fill)


def paint(element: Element, style: Style, outer: Paint) -> Paint:
    usual = element.get("color") or (element.get("text") if element.tag == "body" else None)
    usual = usual or ("blue" if element.tag == "a" and element.get("href") else "inherit")
    given = style.get("-webkit-text-fill-color") or style.get("color", usual)
    colour, colour_opacity = outer.colour, outer.colour_opacity
    if "text" in style.get("background-clip", "") + style.get("-webkit-background-clip", ""):
        colour, colour_opacity = None, 1
    elif given not in ("inherit", "currentcolor", "unset"):
        colour, colour_opacity = _colour(given)
    shorthand = _FONT_SIZE.search(style.get("font", ""))
    size = style.get("font-size") or (shorthand[1] if shorthand else "100%")
    filtered = re.search(r"opacity\((.*?)\)", style.get("filter", ""))
    opacity = _share(style.get("opacity", "")) * _share(filtered[1] if filtered else "")
    scale, view = _transformed(style, outer.view)
    return Paint(
        colour=colour,
        fill=_fill(element, style, outer.fill),
        colour_opacity=colour_opacity,
        opacity=outer.opacity * min(opacity, 1),
        size=pixels(size, outer.size, whole=outer.size, default=16),
        scale=outer.scale * scale,
        visibility=style.get("visibility", "inherit").replace("inherit", outer.visibility),
        view=view,
    )


def is_gone(element: Element, style: Style) -> bool:
    """Whether nothing in the element shows: it is switched off, moved off the page, or clipped away."""
    closed = element.get("hidden") is not None or (element.tag == "dialog" and element.get("open") is None)
    if style.get("display", "none" * closed) == "none" or style.get("content-visibility") == "hidden":
        return True
    x, y = _offset(style)
    if min(x, y) <= -_FAR or x > 2 * SCREEN:
        return True
    clip = style.get("clip", "") if is_lifted(style) else ""
    width, height = clipped_size(style)
    return bool(_NO_AREA.match(clip) or _NO_AREA.match(style.get("clip-path", ""))) or min(width, height) < 4


def is_lifted(style: Style) -> bool:
    return style.get("position") in ("absolute", "fixed")


def clipped_size(style: Style) -> tuple[float, float]:
    """The width and height beyond which an element's content is cut off."""

    def limit(side: str, axis: str) -> float:
        if style.get(f"overflow-{axis}", style.get("overflow")) not in ("hidden", "clip"):
            return math.inf
        most = min(pixels(style.get(name, ""), default=math.inf) for name in (side, f"max-{side}"))
        is_padded = any(pixels(style.get(name, "")) for name in ("padding-top", "padding-bottom"))
        return math.inf if is_padded else max(most, pixels(style.get(f"min-{side}", "")))

    return limit("width", "x"), limit("height", "y")


def is_cover(element: Element, style: Style) -> bool:
    """Whether it is a blank, opaque box that is laid over the page."""
    if not is_lifted(style) or style.get("z-index", "").startswith("-") or element.text_content().strip():
        return False
    sides = (("width", "left", "right"), ("height", "top", "bottom"))
    large = all(
        pixels(style.get(side, "")) >= 12 or "inset" in style or (start in style and end in style)
        for side, start, end in sides
    )
    return large and _share(style.get("opacity", "")) > 0.9 and _fill(element, style, None) is not None


def _offset(style: Style) -> tuple[float, float]:
    def length(name: str) -> float:
        return pixels(style.get(name, ""))

    x, y = length("margin-left") + length("text-indent"), length("margin-top")
    if style.get("position", "static") != "static":
        x += length("left") if "left" in style else -length("right") * (abs(length("right")) > SCREEN)
        y += length("top") if "top" in style else -length("bottom") * (length("bottom") > SCREEN)
    for kind, axis, first, second in _TRANSFORM.findall(style.get("transform", "")):
        if kind == "translate":  # a percentage is of the element's own size
            across, down = ("", first) if axis == "y" else (first, second)
            x, y = x + pixels(across, whole=100), y + pixels(down, whole=100)
    return x, y


def _transformed(style: Style, view: View) -> tuple[float, View]:
    scale = 1.0
    for kind, axis, first, second in _TRANSFORM.findall(style.get("transform", "")):
        if kind == "scale":
            x, y = 1 if axis == "y" else _share(first), 1 if axis == "x" else _share(second or first)
            scale *= min(abs(x), abs(y))
            view = view._replace(mirrored=view.mirrored != (x < 0), upside_down=view.upside_down != (y < 0))
        elif kind == "rotate" and not axis and (angle := re.fullmatch(r"(-?\d*\.?\d+)(deg|rad|turn)", first)):
            turn = round(float(angle[1]) * _DEGREES[angle[2]]) * (-1) ** (view.mirrored + view.upside_down)
            view = view._replace(degrees=(view.degrees + turn) % 360)
    return scale, view


def _fill(element: Element, style: Style, outer: Colour | None) -> Colour | None:
    given = style.get("background") or element.get("bgcolor", "yellow" if element.tag == "mark" else "")
    if re.search(r"url\(|gradient\(", given + style.get("background-image", "")) or element.get("background"):
        return None
    if is_lifted(style) and element.getparent() is not None and element.getparent().find("img") is not None:
        outer = None
    for token in [given, *tinycss2.parse_component_value_list(given)] if given else ():
        colour, opacity = _colour(token)
        if colour:
            return colour if opacity == 1 else outer and blend(colour, outer, opacity)
    return None if "(" in given else outer


def _colour(given: object) -> tuple[Colour | None, float]:
    bare = isinstance(given, str) and re.fullmatch("[0-9a-fA-F]{6}", given)  # as old attributes have it
    found = color4.parse_color(f"#{given}" if bare else given)
    if not isinstance(found, color4.Color):
        return None, 1
    if found.space not in ("srgb", "hsl", "hwb"):
        return None, found.alpha
    return tuple(round(255 * min(max(one or 0, 0), 1)) for one in found.to("srgb").coordinates), found.alpha


def _share(text: str) -> float:
    match = re.fullmatch(r"(-?\d{0,9}\.?\d{1,9})(%?)", text.strip())
    return float(match[1]) / (100 if match[2] else 1) if match else 1
