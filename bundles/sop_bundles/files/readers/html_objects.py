"""The elements of a page that are not shown as their text: pictures, form fields, drawings and equations."""

import math

from sop_bundles.files.readers.document import ICON, Reading, unreadable
from sop_bundles.files.readers.html_paint import Paint, clipped_size
from sop_bundles.files.readers.html_styles import Element, PageStyles, pixels

UNSHOWN = {"head", "script", "style", "template", "title", "meta", "link", "rt", "rp", "annotation", "xml"}
UNSHOWN |= {"datalist", "noframes", "noembed"}
_UNREAD = {"svg", "canvas", "iframe", "object", "embed", "video", "audio"}
_MATH = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})", "mroot": "({})^(1/{})"}


def replaced(element: Element, own: Paint, styles: PageStyles, reading: Reading) -> str | None:
    """The text of an element that is not shown as its children."""
    tag = element.tag
    if tag == "br":
        return "\n"
    if tag == "img":
        return _picture(element, own, styles, reading)
    if tag in ("input", "select", "math", *_UNREAD) and own.is_invisible:
        return ""
    if tag == "input":
        if (kind := element.get("type", "").lower()) in ("checkbox", "radio"):
            return "☐ " if element.get("checked") is None else "☒ "
        return "" if kind in ("hidden", "password") else element.get("value", "")
    if tag == "select":
        options = element.findall(".//option")
        chosen = [option for option in options if option.get("selected") is not None] or options[:1]
        return ", ".join(option.text_content() for option in chosen)
    if tag in _UNREAD:
        return _drawing(element, styles)
    return _formula(element) if tag == "math" else None


def _picture(element: Element, own: Paint, styles: PageStyles, reading: Reading) -> str:
    style, frame = styles.of(element), styles.of(element.getparent())
    size = _size(element, styles)
    if min(size) < 2 or own._replace(colour=None, colour_opacity=1, size=16).is_invisible:
        return ""
    view, window = own.view, clipped_size(frame)
    if max(*size, *window) < math.inf:  # editors crop a picture by moving it within a frame
        left, top = (-pixels(style.get(f"margin-{side}", "")) for side in ("left", "top"))
        cuts = left, top, size[0] - left - window[0], size[1] - top - window[1]
        view = view._replace(crop=tuple(max(round(cut), 0) / size[n % 2] for n, cut in enumerate(cuts)))
    address, description = element.get("src", "").strip(), element.get("alt", "")
    return reading.picture(address, description, view, aside=_is_aside(element, description, styles))


def _size(element: Element, styles: PageStyles) -> list[float]:
    style = styles.of(element)
    return [
        pixels(style.get(side) or element.get(side, ""), default=math.inf) for side in ("width", "height")
    ]


def _is_aside(element: Element, label: str, styles: PageStyles) -> bool:
    """Whether it is in the page's margins, or is an icon with a label, in a link or beside words."""
    if next(element.iterancestors("header", "footer", "nav"), None) is not None:
        return True
    parent, size = element.getparent(), [side for side in _size(element, styles) if side < math.inf]
    is_small = max(size) * 0.75 <= ICON if size else "icon" in element.get("class", "")
    return is_small and bool(label or parent.tag in ("a", "button") or parent.text_content().strip())


def _drawing(element: Element, styles: PageStyles) -> str:
    """An icon is what its label says. Anything else would have to be drawn, or fetched."""
    label = (element.get("aria-label") or element.findtext("title") or "").strip()
    is_mute = element.get("aria-hidden") == "true" and not element.text_content().strip()
    if is_mute or min(_size(element, styles)) < 2:
        return ""
    if element.tag == "svg" and _is_aside(element, label, styles):
        return f"[{label}]" if label else ""
    raise unreadable(f"an <{element.tag}> element")


def _formula(element: Element) -> str:
    pieces = [_formula(child) for child in element if child.tag not in UNSHOWN]
    if element.tag in _MATH and len(pieces) == 2:
        return _MATH[element.tag].format(*pieces)
    text = (element.text or "").strip() + " ".join(pieces)
    return f"√({text})" if element.tag == "msqrt" else text
