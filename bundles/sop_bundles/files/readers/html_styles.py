"""Works out the few CSS properties that change what a page says. Exporters set them by class."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import cssselect2
import tinycss2
from tinycss2 import color3

Element = Any
_READ = {
    *("display", "visibility", "mso-hide", "vertical-align", "font-weight", "font-family", "white-space"),
    *("text-decoration", "text-decoration-line", "list-style", "list-style-type", "content"),
    *("color", "background", "background-color", "background-image", "opacity", "font-size"),
}
_ZERO = re.compile(r"(0+\.?0*|\.0+)([a-z]*|%)")


class Paint(NamedTuple):
    """What decides whether an element's text shows. A colour is None where it cannot be told."""

    colour: Any = (0, 0, 0, 1)
    background: Any = (1, 1, 1, 1)
    transparent: bool = False
    sizeless: bool = False

    @property
    def is_invisible(self) -> bool:
        if self.transparent or self.sizeless:
            return True
        if not (self.colour and self.background):
            return False
        alike = all(abs(a - b) < 0.02 for a, b in zip(self.colour[:3], self.background[:3], strict=True))
        return alike or not self.colour[3]


class PageStyles:
    """Each element's declared values, after the cascade. Those of `::before` begin with `before `."""

    def __init__(self, root: Element, sheets: Iterable[str]) -> None:
        matcher = cssselect2.Matcher()
        for sheet in sheets:
            for rule in _screen_rules(tinycss2.parse_stylesheet(sheet, True, True)):
                if declared := _declarations(rule.content):
                    try:
                        for selector in cssselect2.compile_selector_list(rule.prelude):
                            matcher.add_selector(selector, declared)
                    except cssselect2.SelectorError:
                        continue  # as a browser does
        self._values: dict[Element, dict[str, str]] = {}
        for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree():
            found = [
                (important, f"{pseudo} {name}" if pseudo else name, given)
                for _, _, pseudo, declared in matcher.match(wrapper)
                for important, name, given in declared
            ]
            if inline := wrapper.etree_element.get("style"):
                found += _declarations(inline)
            ranked = sorted(found, key=lambda declaration: declaration[0])
            self._values[wrapper.etree_element] = {name: given for _, name, given in ranked}

    def of(self, element: Element) -> dict[str, str]:
        return self._values.get(element, {})

    def paint(self, element: Element, outer: Paint) -> Paint:
        style, colour, background = self.of(element), outer.colour, outer.background
        usual = element.get("color") or ("blue" if element.tag == "a" and element.get("href") else "inherit")
        if (given := style.get("color", usual)) != "inherit":
            colour = _colour(given)
        if (given := style.get("background") or element.get("bgcolor", "none")) not in (
            "none",
            "transparent",
        ):
            own = _colour(given)
            background = background if own and not own[3] else own if own and own[3] == 1 else None
        if style.get("background-image", "none") != "none" or element.get("background"):
            background = None
        transparent = outer.transparent or bool(_ZERO.fullmatch(style.get("opacity", "")))
        sizeless = bool(_ZERO.fullmatch(style["font-size"])) if "font-size" in style else outer.sizeless
        return Paint(colour, background, transparent, sizeless)


def _colour(text: str) -> Any:
    found = color3.parse_color(text)
    return found if isinstance(found, tuple) else None


def _screen_rules(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.lower_at_keyword == "media" and _is_for_screens(rule):
            yield from _screen_rules(tinycss2.parse_rule_list(rule.content or [], True, True))


def _is_for_screens(rule: Any) -> bool:
    return tinycss2.serialize(rule.prelude).strip().lower() in ("screen", "only screen", "all")


def _declarations(content: Any) -> list[tuple[bool, str, str]]:
    return [
        (one.important, re.sub("-(line|type|color)$", "", one.lower_name), _text(one))
        for one in tinycss2.parse_blocks_contents(content, True, True)
        if one.type == "declaration" and one.lower_name in _READ
    ]


def _text(declaration: Any) -> str:
    text: str = tinycss2.serialize(declaration.value).strip()
    return text if declaration.lower_name == "content" else text.lower()
