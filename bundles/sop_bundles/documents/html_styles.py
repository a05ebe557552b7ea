"""Works out the few CSS properties that change what a page says. Exporters set them by class."""

from collections.abc import Iterable, Iterator
from typing import Any

import cssselect2
import tinycss2

Element = Any
_READ = {
    *("display", "visibility", "mso-hide", "vertical-align", "font-weight", "font-family", "white-space"),
    *("text-decoration", "text-decoration-line", "list-style", "list-style-type", "content"),
}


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
        (one.important, one.lower_name.removesuffix("-line").removesuffix("-type"), _text(one))
        for one in tinycss2.parse_blocks_contents(content, True, True)
        if one.type == "declaration" and one.lower_name in _READ
    ]


def _text(declaration: Any) -> str:
    text: str = tinycss2.serialize(declaration.value).strip()
    return text if declaration.lower_name == "content" else text.lower()
