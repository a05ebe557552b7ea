"""Reads a bundle's documents by the page, and searches them."""

import re
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from sop_bundles.bundle import ToolError
from sop_bundles.files.pictures import MAX_IN_REPLY, NAME
from sop_bundles.files.problems import quote
from sop_bundles.files.words import spaced
from sop_mcp.errors import did_you_mean

READ_TOOL = "read_document"
SEARCH_TOOL = "search_documents"
SOP_NAME = "sop"
PAGE_CHARACTERS = 20_000
MOST_LISTED = 40

_PASSAGE_CHARACTERS = 1200
_RESULTS_ON_A_PAGE = 8
_MOST_WORDS = 32
_TABLE_HEAD = re.compile(r"\|.*\n\|[-:| ]+\|\n")
_HEADING = re.compile(r"^#{1,6} +(.+)", re.MULTILINE)


def split(text: str, size: int) -> list[str]:
    """Pieces of about `size` characters at most, cut between paragraphs where that is possible.

    A table that is cut has its head again in the next piece. No piece names more pictures than a reply holds.
    """
    pieces, start, head = [], 0, ""
    while start < len(text):
        end = start + size
        pictures = list(NAME.finditer(text, start, end))
        if len(pictures) > MAX_IN_REPLY:
            end = pictures[MAX_IN_REPLY].start()
        if end < len(text):
            for gap in ("\n\n#", "\n\n", "\n", " ", "]("):
                if (cut := text.rfind(gap, (start + end) // 2, end)) > start:
                    end = cut + len(gap.rstrip("#"))
                    break
        pieces.append(head + text[start:end])
        table = _TABLE_HEAD.match(pieces[-1].rpartition("\n\n")[2])
        goes_on = table and len(table[0]) < size // 2 and text.startswith("\n|", end - 1)
        start, head = end, table[0] if table and goes_on else ""
    return pieces or [""]


class Library:
    """A bundle's documents, by name."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._pages = {name: split(text, PAGE_CHARACTERS) for name, text in texts.items()}
        self._lock = threading.Lock()

    def read(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        name = str(arguments.get("name"))
        if name not in self._pages:  # to the letter, or a rule that requires the call would not see it
            hint = did_you_mean(name[:200], self._pages) or f" There are: {self._listed()}."
            raise ToolError(f"There is no document {quote(name)}.{hint}")
        pages, page = self._pages[name], _page(arguments)
        if page > len(pages):
            raise ToolError(f"{name} ends at page {len(pages)}.")
        return {"name": name, "page": page, "pages": len(pages), "text": pages[page - 1]}

    def search(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Passages with any of the words, by BM25, so that those with more and rarer words come first."""
        words = re.findall(r"[^\s\"\0]+", str(arguments.get("query") or ""))[:_MOST_WORDS]
        if not words:
            raise ToolError("Give query, the words to look for.")
        query = " OR ".join(f'"{spaced(word[:200])}"' for word in words)
        with self._lock:
            passages, index = self._index
            found = index.execute("SELECT rowid FROM passages(?) ORDER BY rank, rowid", [query]).fetchall()
        page = _page(arguments)
        end = page * _RESULTS_ON_A_PAGE
        return {
            "results": [dict(passages[number]) for (number,) in found[end - _RESULTS_ON_A_PAGE : end]],
            "total": len(found),
            "next_page": page + 1 if end < len(found) else None,
        }

    @cached_property
    def _index(self) -> tuple[list[dict[str, Any]], sqlite3.Connection]:
        passages = list(self._passages())
        index = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, index.close)
        index.execute("CREATE VIRTUAL TABLE passages USING fts5(text, tokenize='porter ascii')")
        index.executemany(
            "INSERT INTO passages (rowid, text) VALUES (?, ?)",
            enumerate(spaced(f"{one['name']} {one['heading']} {one['text']}") for one in passages),
        )
        return passages, index

    def _passages(self) -> Iterator[dict[str, Any]]:
        for name, pages in self._pages.items():
            heading = ""
            for number, page in enumerate(pages, 1):
                for section in re.split(r"\n(?=#{1,6} )", NAME.sub("see the page", page)):
                    if title := _HEADING.match(section):
                        heading = title[1][:200]
                    for text in filter(None, map(str.strip, split(section, _PASSAGE_CHARACTERS))):
                        yield {"name": name, "page": number, "heading": heading, "text": text}

    def _listed(self) -> str:
        names = list(self._pages)
        more = f", and {len(names) - MOST_LISTED} more that a search finds" * (len(names) > MOST_LISTED)
        return ", ".join(names[:MOST_LISTED]) + more


def _page(arguments: Mapping[str, Any]) -> int:
    page = arguments.get("page")
    if page is None:
        return 1
    if type(page) not in (int, float) or page < 1 or page != int(page):
        raise ToolError(f"page is {quote(page)}. Give a whole number from 1.")
    return int(page)
