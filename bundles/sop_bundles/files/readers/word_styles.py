"""What Word works out when it shows a document: inherited formatting, and the numbers of list items."""

import re
from functools import cache

from sop_bundles.files.readers.document import unreadable
from sop_bundles.files.readers.markup import letters, roman
from sop_bundles.files.readers.symbols import as_shown
from sop_bundles.files.readers.word_package import Element, number, switch, value

_TELLING_BULLETS = "☑☒✓✔✗✘☐"
_ORDINALS = {1: "st", 2: "nd", 3: "rd"}


class Styles:
    def __init__(self, root: Element | None) -> None:
        self._styles = {one.get("styleId"): one for one in ([] if root is None else root.findall("style"))}
        usual = (key for key, one in self._styles.items() if one.get("default") in ("1", "true"))
        self.default = next((key for key in usual if self._styles[key].get("type") == "paragraph"), None)
        self._defaults = None if root is None else root.find("docDefaults/rPrDefault/rPr")
        self._properties: dict[object, RunProperties] = {}
        self.chain = cache(self._chain)

    def _chain(self, style_id: str | None) -> list[Element]:
        """A style, then those that it is based on."""
        chain, style = [], self._styles.get(style_id)
        while style is not None and style not in chain:
            chain.append(style)
            style = self._styles.get(value(style, "basedOn"))
        return chain

    def heading_level(self, paragraph: Element, style_id: str | None) -> int:
        """From 1, or 0 for body text."""
        for owner in (paragraph, *self.chain(style_id)):
            if (outline := value(owner, "pPr/outlineLvl")) is not None:
                return min(number(outline) + 1, 6) if 0 <= number(outline, 9) < 9 else 0
            if named := re.fullmatch(r"title|heading ([1-9])", (value(owner, "name") or "").lower()):
                return min(int(named[1] or 1), 6)
        return 0

    def run_properties(self, own: Element | None, paragraph_style: str | None) -> "RunProperties":
        key = paragraph_style, *((one.tag, *one.items()) for one in (() if own is None else own))
        if key not in self._properties:
            chains = self.chain(value(own, "rStyle")), self.chain(paragraph_style)
            character, paragraph = ([style.find("rPr") for style in chain] for chain in chains)
            self._properties[key] = RunProperties(own, character, [*paragraph, self._defaults])
        return self._properties[key]


class RunProperties:
    """A run's own properties, over those of its character style and its paragraph's style."""

    def __init__(self, own: Element | None, character: list[Element], paragraph: list[Element]) -> None:
        self._own, self._inherited = own, (character, paragraph)
        self.is_on, self.get = cache(self._is_on), cache(self._get)

    def _is_on(self, name: str) -> bool:
        """Set by both styles, such a property is off again (ECMA-376, 17.7.3)."""
        if (own := switch(self._own, name)) is not None:
            return own
        first, second = (
            next((on for one in chain if (on := switch(one, name)) is not None), False)
            for chain in self._inherited
        )
        return first != second

    def _get(self, name: str, attribute: str = "val") -> str:
        every = (self._own, *self._inherited[0], *self._inherited[1])
        return next((found for one in every if (found := value(one, name, attribute))), "")


class Numbering:
    """Counts list items in the document's order. A list goes on after other paragraphs, as in Word."""

    def __init__(self, root: Element | None, styles: Styles) -> None:
        children = [] if root is None else list(root)
        self._lists = {one.get("numId"): one for one in children if one.tag == "num"}
        self._definitions = {one.get("abstractNumId"): one for one in children if one.tag == "abstractNum"}
        self._styles = styles
        self._counts: dict[Element, dict[int, int]] = {}
        self._begun: set[tuple[str | None, int]] = set()

    def marker(self, paragraph: Element, style_id: str | None) -> str:
        """The indent and the bullet or number that Word would show before this paragraph."""
        owners = [paragraph, *self._styles.chain(style_id)]
        list_id, stated = (
            next((found for owner in owners if (found := value(owner, f"pPr/numPr/{key}"))), None)
            for key in ("numId", "ilvl")
        )
        instance = self._lists.get(list_id)
        definition = self._definition(instance)
        if instance is None or definition is None:
            return ""
        levels = {number(one.get("ilvl")): one for one in definition.findall("lvl")}
        levels |= {number(one.get("ilvl")): one for one in instance.findall("lvlOverride/lvl")}
        styled = (depth for depth, one in levels.items() if style_id and value(one, "pStyle") == style_id)
        level = next(styled, 0) if stated is None else number(stated)
        if level not in levels or not 0 <= level < 9:
            return ""
        own, counts = levels[level], self._count(instance, definition, levels, level)
        label = value(own, "lvlText") or ""
        if value(own, "numFmt") == "bullet":
            sign = as_shown(label, value(own, "rPr/rFonts", "ascii") or "")
            return "  " * level + (f"- {sign} " if sign and sign in _TELLING_BULLETS else "- ")

        def spelt(match: re.Match[str]) -> str:
            depth = int(match[1]) - 1
            form = "decimal" if switch(own, "isLgl") else value(levels.get(depth), ".//numFmt") or "decimal"
            return spell(counts.get(depth, 1), form)

        label = re.sub(r"%([1-9])", spelt, label[:200]).strip()
        return f"{'  ' * level}{label} " if label else ""

    def _definition(self, instance: Element | None) -> Element | None:
        definition = self._definitions.get(value(instance, "abstractNumId"))
        for style in self._styles.chain(value(definition, "numStyleLink"))[:1]:
            linked = self._lists.get(value(style, "pPr/numPr/numId"))
            return self._definitions.get(value(linked, "abstractNumId"))
        return definition

    def _count(
        self, instance: Element, definition: Element, levels: dict[int, Element], level: int
    ) -> dict[int, int]:
        counts = self._counts.setdefault(definition, {})
        for depth in [depth for depth in counts if depth > level]:
            if level < number(value(levels.get(depth), "lvlRestart"), depth):
                del counts[depth]
        for depth in range(level + 1):
            restart = value(instance, f"lvlOverride[@ilvl='{depth}']/startOverride")
            first_use = (instance.get("numId"), depth) not in self._begun
            if depth not in counts or (restart and first_use and depth == level):
                counts[depth] = number(restart or value(levels.get(depth), "start"))
            elif depth == level:
                counts[depth] += 1
        self._begun.add((instance.get("numId"), level))
        return counts


def spell(count: int, form: str) -> str:
    """A number in one of Word's formats."""
    if form.endswith("Letter") and 0 < count <= 780:
        text = letters((count - 1) % 26 + 1) * ((count - 1) // 26 + 1)
    elif form.endswith("Roman"):
        text = roman(count)
    elif form == "ordinal":
        text = f"{count}{'th' if count % 100 in (11, 12, 13) else _ORDINALS.get(count % 10, 'th')}"
    else:
        text = {"none": "", "decimalZero": f"{count:02}"}.get(form, str(count))
        if not re.search("^(decimal|none|lower|upper)|Counting|Digital|Numbers", form):
            raise unreadable(f"a list that is numbered as {form[:40]!r}")
    return text.upper() if form.startswith("upper") else text
