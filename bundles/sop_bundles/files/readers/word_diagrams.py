"""What Word's drawings show: a picture's view, and SmartArt, charts and joined shapes as text."""

import re
from collections.abc import Iterator, Mapping

from sop_bundles.files.readers.document import View, unreadable
from sop_bundles.files.readers.looks import Looks
from sop_bundles.files.readers.markup import Cell, table
from sop_bundles.files.readers.word_package import Element, number, value

_ARROWS = {(False, False): "—", (False, True): "→", (True, False): "←", (True, True): "↔"}


def picture_view(picture: Element) -> View:
    outer = picture.getparent()
    if picture.tag == "x_imagedata":  # the older kind of drawing
        style = dict(re.findall(r"(flip|rotation):([^;]*)", outer.get("style", "")))
        crop = tuple(_share(picture.get(f"crop{side}"), 1) for side in ("left", "top", "right", "bottom"))
        flip = style.get("flip", "")
        return View(crop, "x" in flip, "y" in flip, _share(style.get("rotation"), 1))
    crop = tuple(_share(value(outer, "x_srcRect", side), 100_000) for side in "ltrb")
    turn, *flips = (value(outer.getparent(), "x_spPr/x_xfrm", name) for name in ("rot", "flipH", "flipV"))
    return View(crop, flips[0] in ("1", "true"), flips[1] in ("1", "true"), number(turn) / 60_000 % 360)


def _share(text: str | None, whole: int) -> float:
    """A number of parts of the whole, a percentage, or with `f` a number of 65,536ths."""
    match = re.fullmatch(r"(-?\d{0,9}\.?\d+)(%|fd?|)", (text or "").strip())
    return float(match[1]) / {"": whole, "%": 100}.get(match[2], 65_536) if match else 0


def smart_art(data: Element) -> str:
    """A nested list, in the diagram's order."""
    points = {point.get("modelId"): point for point in data.iter("x_pt")}
    below: dict[str, list[str]] = {}
    for link in sorted(data.iter("x_cxn"), key=lambda link: number(link.get("srcOrd"))):
        if link.get("type", "parOf") == "parOf" and link.get("destId") in points:
            below.setdefault(link.get("srcId"), []).append(link.get("destId"))

    def items(parent: str, depth: int) -> Iterator[str]:
        for count, key in enumerate(below.pop(parent, ()), 1):
            yield f"{'  ' * depth}{count}. {_words(points[key])}"
            yield from items(key, depth + 1)

    root = next((key for key, point in points.items() if point.get("type") == "doc"), "")
    kind = (value(points.get(root), "x_prSet", "loTypeId") or "").rpartition("/")[2].rstrip("0123456789#")
    return "\n".join([f"[diagram: {kind}]" if kind else "[diagram]", *items(root, 0)])


def chart(data: Element) -> list[str]:
    """Its titles, and a table with a column for each series."""
    rows: dict[tuple[int, str], dict[int, str]] = {}
    series = list(data.iter("x_ser"))
    for column, one in enumerate(series):
        labels = _cached(one, "x_cat") or _cached(one, "x_xVal")
        for index, amount in (_cached(one, "x_val") or _cached(one, "x_yVal")).items():
            rows.setdefault((index, labels.get(index, str(index + 1))), {})[column] = amount
    if not rows:
        raise unreadable("a chart without its figures")
    texts = [["", *(one.findtext("x_tx//x_v") or "" for one in series)]]
    texts += [[key[1], *(row.get(n, "") for n in range(len(series)))] for key, row in sorted(rows.items())]
    titles = "; ".join(filter(None, map(_words, data.iter("x_title"))))
    grid: list[list[Cell | None]] = [[Cell([text]) for text in row] for row in texts]
    return [f"[chart: {titles}]" if titles else "[chart]", *table(grid, Looks())]


def arrows(drawing: Element, labels: Mapping[str | None, str]) -> Iterator[str]:
    """A line for each connector. `labels` has the shapes' words, by id."""
    for shape in drawing.iter("x_wsp", "x_line", "x_shape"):
        heads = [
            value(shape, f"x_spPr/x_ln/x_{end}End", "type") not in (None, "none") for end in ("head", "tail")
        ]
        ends = [labels.get(value(shape, f"x_cNvCnPr/x_{end}Cxn", "id") or "") for end in ("st", "end")]
        if all(ends):
            yield f"{ends[0]} {_ARROWS[heads[0], heads[1]]} {ends[1]}"
        elif any(heads) or value(shape, "x_stroke", "endarrow") or value(shape, "x_stroke", "startarrow"):
            raise unreadable("an arrow that is not joined to two shapes with words")


def _cached(series: Element, name: str) -> dict[int, str]:
    percent = "%" in (series.findtext(f"{name}//x_formatCode") or "")
    found = {number(one.get("idx")): one.findtext("x_v") or "" for one in series.iterfind(f"{name}//x_pt")}
    return {index: f"{float(text) * 100:g}%" if percent else text for index, text in found.items()}


def _words(element: Element) -> str:
    paragraphs = ("".join(text.text or "" for text in one.iter("x_t")) for one in element.iter("x_p"))
    return " ".join(filter(None, paragraphs))
