"""Which colours can be seen, and which looks say something. The others only adorn, and are dropped."""

import colorsys
import re
from functools import cache, lru_cache
from typing import NamedTuple

Colour = tuple[int, ...]
"""Red, green and blue, from 0 to 255."""

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
LEAST_SIZE = 3.0
"""In points. Smaller text cannot be read."""
LEAST_CONTRAST = 13

_HUES = {"red": 0, "orange": 30, "yellow": 57, "green": 120, "blue": 210, "purple": 280, "pink": 325}
_OTHER_NAMES = {"amber": "orange", "gold": "yellow", "violet": "purple", "gray": "grey"}
_NAME = "|".join([*_HUES, *_OTHER_NAMES, "grey"])
_PARTS = (
    "text|type|font|print|ink|letter|word|figure|number|amount|value|step|item|rule|entr|line|row|column|"
    "cell|box|field|heading|section|paragraph|clause|one|background|shad|highlight|fill|dot"
)
_NAMED = re.compile(
    rf"\b(?:(?:{_PARTS})\w* (?:\w+ ){{0,3}}?(?:in|is|are)|(?:anything|everything|those|is) in|"
    rf"(?:marked|shown|printed|written|colou?red)(?: in)?) (?:bold |dark |light )?({_NAME})\b|"
    rf"\b({_NAME})(?:[ -](?:{_PARTS}|mean|mark|show|indicat|denot)|\s*=)",
    re.IGNORECASE,
)
_KINDS = {
    "colour": re.compile(r"colou?r[ -]cod|\bcolou?red\b|\bin colou?r\b", re.IGNORECASE),
    "shade": re.compile(r"\b(shaded|shading|highlighted|highlighting|greyed|grayed)\b", re.IGNORECASE),
    "italic": re.compile(r"\bitalic", re.IGNORECASE),
    "underlined": re.compile(r"\bunderlin", re.IGNORECASE),
}


class Look(NamedTuple):
    colour: Colour | None = None
    fill: Colour | None = None
    italic: bool = False
    underlined: bool = False
    set_off: bool = False
    """Whether it is bold or a heading, so that agents see it stand out already."""


def alike(one: Colour, other: Colour) -> bool:
    """Whether text of one colour cannot be seen on the other."""
    return all(abs(a - b) < LEAST_CONTRAST for a, b in zip(one, other, strict=True))


def blend(colour: Colour, under: Colour, opacity: float) -> Colour:
    return tuple(round(a * opacity + b * (1 - opacity)) for a, b in zip(colour, under, strict=True))


@lru_cache(maxsize=1024)
def colour_name(colour: Colour | None) -> str:
    """Nothing for white, and for black and what is nearly so."""
    if colour is None or alike(colour, WHITE) or max(colour) < 80:
        return ""
    if max(colour) - min(colour) < max(14, (255 - max(colour)) / 3):
        return "grey"
    hue = 360 * colorsys.rgb_to_hsv(*colour)[0]
    return min(_HUES, key=lambda name: _apart(hue, _HUES[name]))


def shade_name(colour: Colour | None) -> str:
    return "black" if colour and max(colour) < 80 else colour_name(colour)


class Looks:
    """A look says something if the document's text speaks of it, or if nothing else sets its words apart."""

    def __init__(self, text: str = "") -> None:
        text = " ".join(text.split())
        said = {(match[1] or match[2]).lower() for match in _NAMED.finditer(text)}
        named = {_OTHER_NAMES.get(name, name) for name in said}
        # People draw the line between these differently.
        self._named = named | ({"orange", "yellow"} if named & {"orange", "yellow"} else set())
        self._named |= {kind for kind, pattern in _KINDS.items() if pattern.search(text)}
        if "colour" in self._named:
            self._named |= set(_HUES)
        self.mark = cache(self._mark)
        self.telling_shades: set[str] = set()
        """Those that a table has used to tell cells apart, as a legend does."""

    def _mark(self, look: Look) -> str:
        """The classes of the `span` that text of this look goes in; mostly none."""
        colour, shade = colour_name(look.colour), shade_name(look.fill)
        shade_named = not self._named.isdisjoint((shade, shade.replace("pink", "red"), "shade"))
        marks = {
            colour: colour in self._named or (_is_vivid(look.colour) and not look.set_off),
            f"shaded-{shade}": shade and (shade_named or (_is_vivid(look.fill) and not look.set_off)),
            "italic": look.italic and "italic" in self._named,
            "underlined": look.underlined and "underlined" in self._named,
        }
        return " ".join(name for name, applies in marks.items() if applies)


def _is_vivid(colour: Colour | None) -> bool:
    """As a marker pen is. Blue is the usual colour of links and of a house style."""
    return colour is not None and max(colour) - min(colour) >= 125 and colour_name(colour) != "blue"


def _apart(hue: float, other: float) -> float:
    return min(abs(hue - other), 360 - abs(hue - other))
