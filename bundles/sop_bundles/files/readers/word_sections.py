"""Puts a Word file's headers before the sections that have them, and its footers after."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from sop_bundles.files.readers.markup import PAGE_NUMBER
from sop_bundles.files.readers.word_package import Element, switch, within

Margin = Callable[[str], list[str]]
"""Gives the blocks of a header or footer, by the id of its link."""


def in_sections(
    body: Element, blocks: list[str], breaks: list[int], margin: Margin, settings: Element | None
) -> Iterator[str]:
    """`breaks` has the number of blocks before each section break."""
    headers, footers = (list(_margins(body, kind, margin, settings)) for kind in ("header", "footer"))
    for index, (start, end) in enumerate(pairwise([0, *breaks, len(blocks)])):
        yield from (one for one in headers[index] if not index or one not in headers[index - 1])
        yield from blocks[start:end]
        yield from (one for one in footers[index] if index == len(breaks) or one not in footers[index + 1])


def _margins(body: Element, kind: str, margin: Margin, settings: Element | None) -> Iterator[list[str]]:
    """Each section's headers or footers. One that names none has those of the section before."""
    ending = [one for block in within(body, "p", "tbl") for one in block.findall("pPr/sectPr")]
    links: dict[str, str] = {}
    for section in [*ending, body.find("sectPr")]:
        named = [] if section is None else section.findall(f"{kind}Reference")
        links |= {one.get("type"): one.get("r_id") for one in named}
        shown = {
            "default": True,
            "even": switch(settings, "evenAndOddHeaders"),
            "first": switch(section, "titlePg"),
        }
        found = dict.fromkeys(
            block for pages, key in links.items() if shown.get(pages) for block in margin(key)
        )
        yield [block for block in found if len(block) > 30 or not PAGE_NUMBER.fullmatch(block)]
