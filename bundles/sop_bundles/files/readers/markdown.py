"""Finds a Markdown file's pictures, and what a preview of it hides. All else stays as it was typed."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import lxml.html
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.html_paint import Paint, is_gone, paint
from sop_bundles.files.readers.html_styles import Element, PageStyles

Place = tuple[int, int]
Rule = Callable[[StateInline, bool], bool]

_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)([a-zA-Z][\w-]*)(?:[^<>\"']|\"[^\"<]*\"|'[^'<]*')*+>", re.DOTALL)
# As editors write them, though CommonMark does not: with spaces in the address, or as a wiki's.
_LOOSE_PICTURE = re.compile(
    r"!\[(?:([^\[\]\n]{0,1000})\]\(([^()\"\n]{1,1000})\)|\[([^\[\]|\n]{1,1000}\.\w{3,4})(?:\|[^\[\]\n]*)?\]\])"
)


def as_previewed(text: str, reading: Reading, *, plain: bool) -> str:
    pictures: dict[Place, tuple[str, str]] = {}
    tags: list[re.Match[str]] = []
    env: dict[str, Any] = {}
    linked = set()
    for token, start, end in _tokens(text, env):
        if token.type == "image":
            pictures[start, end] = str(token.attrs["src"]), token.content
        elif token.type == "link_open":
            linked.add(token.meta.get("label"))
        elif not plain:
            tags += _TAG.finditer(text, start, end)
    for tag in tags:
        if (tag[2] or "").lower() == "img" and (image := _parsed(tag[0]).find(".//img")) is not None:
            pictures[tag.span()] = image.get("src", ""), image.get("alt", "")
    edits = dict.fromkeys(_hidden(text, tags), "")
    for start, end in edits:
        reading.hidden(re.sub("<[^<>!]*>", "", text[start:end]))
    for place, (address, description) in pictures.items():
        if not any(start <= place[0] < end and not new for (start, end), new in edits.items()):
            shown = reading.picture(address, description)
            if not address.startswith(("http://", "https://")):  # a badge's address says what it shows
                edits[place] = shown
    # A definition that no link uses is a comment, or would give a picture's file name away.
    unused = [one for label, one in env.get("references", {}).items() if label not in linked]
    for definition in () if plain else (*unused, *env.get("duplicate_refs", ())):
        first, last = definition["map"]
        edits[env["lines"][first], env["lines"][last]] = ""
    pieces, done = [], 0
    for (start, end), new in sorted(edits.items()):
        pieces += [text[done:start], new]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _tokens(text: str, env: dict[str, Any]) -> Iterator[tuple[Token, int, int]]:
    """Pictures, links and HTML, each with its place in the text."""
    parser = MarkdownIt("commonmark", {"store_labels": True})
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.inline.ruler.at("image", _placed(lambda *given: rules_inline.image(*given) or _loose(*given)))
    parser.inline.ruler.at("html_inline", _placed(rules_inline.html_inline))
    lines = text.split("\n")
    starts = env["lines"] = [0, *accumulate(len(line) + 1 for line in lines)]
    for block in parser.parse(text, env):
        first, last = block.map or (0, 0)
        if block.type == "html_block":
            yield block, starts[first], starts[last]
        for token in block.children or ():
            if token.type == "link_open":
                yield token, 0, 0
            elif "place" in token.meta:
                places = []
                for offset in token.meta["place"]:  # a block's text lacks its lines' indents and markers
                    before, after = block.content[:offset], block.content[offset:].partition("\n")[0]
                    number, head = first + before.count("\n"), before.rpartition("\n")[2].lstrip()
                    places.append(starts[number] + lines[number].rfind(head + after) + len(head))
                yield token, places[0], places[1]


def _placed(rule: Rule) -> Rule:
    def placed(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if (found := rule(state, silent)) and not silent:
            state.tokens[-1].meta["place"] = start, state.pos
        return found

    return placed


def _loose(state: StateInline, silent: bool) -> bool:
    if match := _LOOSE_PICTURE.match(state.src, state.pos, state.posMax):
        if not silent:
            token = state.push("image", "img", 0)
            token.attrs["src"], token.content = (match[2] or match[3]).strip(), match[1] or ""
        state.pos = match.end()
    return match is not None


def _hidden(text: str, tags: list[re.Match[str]]) -> Iterator[Place]:
    """Comments, scripts and what styles hide. A tag that is never closed is a placeholder, such as <name>."""
    opened: dict[str, list[re.Match[str]]] = {}
    paired: list[re.Match[str]] = []
    sheets = []
    for tag in tags:
        name = (tag[2] or "").lower()
        if not name:
            yield tag.span()
        elif not tag[1]:
            opened.setdefault(name, []).append(tag)
        elif opened.get(name):
            opening = opened[name].pop()
            if name in ("style", "script"):
                sheets += [text[opening.end() : tag.start()]] * (name == "style")
                yield opening.start(), tag.end()
            else:
                paired += [opening, tag]
    if not paired:
        return
    # A page of the tags alone, with the place of each stretch of text standing in for it.
    page, done = [], 0
    for tag in sorted(paired, key=lambda tag: tag.start()):
        cut = tag.end() if tag[1] else tag.start()
        page += [f" {done}-{cut} ", tag[0]]
        done = cut
    root = _parsed("".join(page))
    for words in _unseen(root, PageStyles(root, sheets), Paint()):
        yield from ((int(start), int(end)) for start, end in re.findall(r"(?<!\S)(\d+)-(\d+)(?!\S)", words))


def _unseen(element: Element, styles: PageStyles, outer: Paint) -> Iterator[str]:
    own = paint(element, styles.of(element), outer)
    if is_gone(element, styles.of(element)):
        yield element.text_content()
        return
    if own.is_invisible:
        yield from filter(None, [element.text, *(child.tail for child in element)])
    for child in element:
        yield from _unseen(child, styles, own)


def _parsed(markup: str) -> Element:
    return lxml.html.document_fromstring(f"<body>{markup}", lxml.html.HTMLParser(huge_tree=True))
