"""Opens the XML parts of a .docx file, with plain names for their tags and attributes."""

import posixpath
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from sop_bundles.files.archive import DocumentError, open_archive

Element = Any
MAX_XML_BYTES = 32 * 2**20
_MOST_MEDIA_BYTES = 256 * 2**20
_MOST_ELEMENTS = 1_000_000
_OFF = ("0", "false", "off")
# Strict Open XML has other namespaces, with the same endings.
_PREFIXES = (
    (("wordprocessingml/2006/main", "wordprocessingml/main"), ""),
    (("/math",), "m_"),
    (("/relationships",), "r_"),
)


class Link(NamedTuple):
    kind: str
    target: str
    external: bool


class Package:
    """Word's own names lose their prefix. Others begin with `m_` (math), `r_` (links) or `x_`."""

    def __init__(self, data: bytes) -> None:
        self._archive = open_archive(data, ".docx", MAX_XML_BYTES)
        self._entries = {entry.filename.lower(): entry for entry in self._archive.infolist()}
        self.links = cache(self._links)
        self._unpacked = 0

    def read(self, part: str, limit: int = _MOST_MEDIA_BYTES) -> bytes:
        """A part's bytes; none if it is missing."""
        entry = self._entries.get(part.lower())
        if entry is None:
            return b""
        self._unpacked += entry.file_size
        if entry.file_size > limit or self._unpacked > _MOST_MEDIA_BYTES:
            raise DocumentError(f"unpacks to more than the limit of {limit // 2**20} MiB. Split it.")
        return self._archive.read(entry)

    def xml(self, part: str) -> Element | None:
        data = self.read(part, MAX_XML_BYTES)
        if not data:
            return None
        if data.count(b"<") - data.count(b"</") > _MOST_ELEMENTS:
            raise DocumentError(f"has more XML elements than the limit of {_MOST_ELEMENTS:,}. Split it.")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        root: Element = etree.fromstring(data, parser)
        if root.getroottree().docinfo.doctype:
            raise DocumentError("is damaged: its XML has a DOCTYPE, which Word refuses too. Save it again.")
        for element in root.iter():
            element.tag = _plain(element.tag)
            for name, given in element.items():
                if name[0] == "{":
                    element.set(_plain(name), given)
        return root

    def _links(self, part: str) -> dict[str, Link]:
        """A part's relationships, by id. The package's own are those of the part with no name."""
        folder, name = posixpath.split(part)
        root = self.xml(posixpath.join(folder, "_rels", f"{name}.rels"))
        return {one.get("Id"): _link(one, folder) for one in (() if root is None else root)}

    def linked(self, part: str, kind: str) -> str | None:
        return next((link.target for link in self.links(part).values() if link.kind == kind), None)


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    space, _, local = name.rpartition("}")
    return next((prefix for endings, prefix in _PREFIXES if space.endswith(endings)), "x_") + local


def _link(element: Element, folder: str) -> Link:
    target, external = element.get("Target", ""), element.get("TargetMode") == "External"
    if not external:
        target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
    return Link(element.get("Type", "").rpartition("/")[2], target, external)


def value(element: Element | None, path: str, attribute: str = "val") -> str | None:
    found = None if element is None else element.find(path)
    return None if found is None else found.get(attribute)


def number(text: str | None, default: int = 0, base: int = 10) -> int:
    try:
        return int(text or "", base)
    except ValueError:
        return default


def switch(element: Element | None, name: str) -> bool | None:
    """A property that is on, off, or not set."""
    found = None if element is None else element.find(name)
    return None if found is None else found.get("val") not in _OFF


def within(parent: Element, *names: str) -> Iterator[Element]:
    """The nearest descendants with these names, through wrappers such as content controls."""
    for child in parent:
        if child.tag in names:
            yield child
        elif child.tag not in ("del", "moveFrom", "x_Fallback"):
            yield from within(child, *names)
