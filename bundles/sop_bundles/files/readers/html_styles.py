"""Works out each element's CSS properties. Exporters set even those that change what a page says by class."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

import cssselect2
import tinycss2

from sop_bundles.files.readers.document import Reading

Element = Any
SCREEN = 1280
"""The width in pixels at which a page is read."""

_LENGTH = re.compile(r"(-?\d{0,12}\.?\d{1,20})([a-z]*|%)")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "rem": 16, "vh": 8}
_VARIABLE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,((?:[^()]|\([^()]*\))*))?\)")
_SHORTHAND = re.compile("^(text-decoration(?=-line)|list-style(?=-type)|background(?=-color))-.*")
_TYPEFACES = re.compile(r"(https?:)?//.*(font|typekit|typography|icons)", re.IGNORECASE)
"""A service of typefaces styles nothing."""
_LONGEST_VALUE = 2000
_MOST_IMPORTS = 3  # one within another
_IMPORT = re.compile(r"""@import\s+(?:url\(\s*)?["']?([^"')\s]+)["']?\s*\)?([^;]*)""")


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
        variables: dict[Element, dict[str, str]] = {}
        for wrapper in cssselect2.ElementWrapper.from_html_root(root).iter_subtree():
            found = [
                (important, f"{pseudo} {name}" if pseudo else name, given)
                for _, _, pseudo, declared in matcher.match(wrapper)
                for important, name, given in declared
            ]
            if inline := wrapper.etree_element.get("style"):
                found += _declarations(inline)
            ranked = sorted(found, key=lambda declaration: declaration[0])
            element, values = wrapper.etree_element, {name: given for _, name, given in ranked}
            known = variables.get(element.getparent(), {})
            own = {name: given for name, given in values.items() if name.startswith("--")}
            variables[element] = known = known | own if own else known
            self._values[element] = {name: _resolved(given, known) for name, given in values.items()}

    def of(self, element: Element) -> dict[str, str]:
        return self._values.get(element, {})


def style_sheets(root: Element, reading: Reading) -> Iterator[str]:
    def with_imports(sheet: str, address: str, depth: int) -> Iterator[str]:
        for target, media in _IMPORT.findall(sheet) if depth < _MOST_IMPORTS else ():
            if applies(media):
                folder = "" if "//" in target else posixpath.dirname(address)
                yield from linked(posixpath.join(folder, target), depth + 1)
        yield sheet

    def linked(address: str, depth: int) -> Iterator[str]:
        if not _TYPEFACES.match(address):
            sheet, _ = tinycss2.bytes.decode_stylesheet_bytes(reading.linked(address, "uses the style sheet"))
            yield from with_imports(sheet, address, depth)

    for element in root.iter("style", "link"):
        if not applies(element.get("media", "")):
            continue
        if element.tag == "style":
            yield from with_imports(element.text or "", "", 0)
        elif element.get("rel", "").lower().split() == ["stylesheet"] and element.get("href"):
            yield from linked(element.get("href"), 0)


def pixels(text: str, em: float = 16, *, whole: float = SCREEN, default: float = 0) -> float:
    """A length. A percentage is of `whole`."""
    units = _PIXELS | {"em": em, "%": whole / 100, "vw": SCREEN / 100}
    match = _LENGTH.fullmatch(text.strip())
    return float(match[1]) * units[match[2]] if match and match[2] in units else default


def applies(media: str) -> bool:
    """Whether a media query holds for a light screen of the usual width."""

    def holds(part: str) -> bool:
        if width := re.fullmatch(r"\(\s*(min|max)-width\s*:(.*)\)", part):
            return pixels(width[2]) <= SCREEN if width[1] == "min" else pixels(width[2]) >= SCREEN
        return part in ("", "screen", "all")

    queries = (query.strip().removeprefix("only ") for query in media.lower().split(","))
    return any(
        query.startswith("not ")
        != all(holds(part.strip()) for part in query.removeprefix("not ").split(" and "))
        for query in queries
    )


def _resolved(given: str, variables: dict[str, str]) -> str:
    for _ in range(8):
        if "var(" not in given:
            break
        given = _VARIABLE.sub(lambda use: variables.get(use[1], use[2] or "").strip(), given[:_LONGEST_VALUE])
    return given


def _screen_rules(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule":
            kind, condition = rule.lower_at_keyword, tinycss2.serialize(rule.prelude).strip()
            supported = kind == "supports" and not condition.startswith("not")
            if supported or kind == "layer" or (kind == "media" and applies(condition)):
                yield from _screen_rules(tinycss2.parse_rule_list(rule.content or [], True, True))


def _declarations(content: Any) -> list[tuple[bool, str, str]]:
    found = (one for one in tinycss2.parse_blocks_contents(content, True, True) if one.type == "declaration")
    return [(one.important, _SHORTHAND.sub(r"\1", one.lower_name), _text(one)) for one in found]


def _text(declaration: Any) -> str:
    text: str = tinycss2.serialize(declaration.value).strip()
    return text if declaration.lower_name == "content" else text.lower()
