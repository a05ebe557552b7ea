"""Finds a rule's `says` in the SOP or its documents, whatever the case, spacing, punctuation and markup."""

import difflib
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sop_mcp.values import fold_text

MARKDOWN = MarkdownIt("commonmark").enable(["strikethrough", "table"]).disable(["code", "html_block"])
_STRIKES = re.compile(r"<(/?)(?:s|del|strike)\b", re.IGNORECASE)
_UNSPACED = r"\u2e80-\u9fff\uac00-\ud7af\u0e00-\u0eff"
_PIECE = re.compile(
    rf"(?:(?<![\w.,-])[-.](?=[0-9]))?[0-9]+(?:[.,:][0-9]+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+"
    r"|[<>=+%$€£¥\u2260\u2264\u2265\u2610-\u2612]"
)
"""A whole number, a word, or a sign that bears meaning."""
_SENTENCE_END = re.compile(r"(?<=[.!?\u3002])\s+")
_MOST_COMPARED = 20
_LONGEST_PASSAGE = 300


def blocks(markdown: str, *, numbered: bool = False) -> Iterator[str]:
    """The paragraphs, headings and rows of tables as plain text, without what is struck out."""
    held = ""
    in_row = False
    for token in MARKDOWN.parse(markdown):
        if token.type in ("tr_open", "tr_close"):
            in_row = token.type == "tr_open"
        elif token.type == "list_item_open" and numbered:
            yield token.info
        elif token.type in ("inline", "fence"):
            held += f" {_inline(token.children or []) if token.type == 'inline' else token.content}"
        if held and not in_row:
            yield " ".join(held.split())
            held = ""


def _inline(tokens: Sequence[Token]) -> str:
    texts, struck = [], 0
    for token in tokens:
        if token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif token.type == "html_inline" and (tag := _STRIKES.match(token.content)):
            struck = max(0, struck + (-1 if tag[1] else 1))
        elif token.type in ("text", "code_inline"):
            texts.append(" " if struck else token.content)
        elif token.type.endswith("break") or token.content.lower().startswith("<br"):
            texts.append(" ")
    return "".join(texts)


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(fold_text(unicodedata.normalize("NFKC", text)))


def _sentences(markdown: str, *, numbered: bool = False) -> list[str]:
    return [one for block in blocks(markdown, numbered=numbered) for one in _SENTENCE_END.split(block)]


class _Run:
    """Pieces run together, so that spacing does not count. A number stays apart from the next."""

    def __init__(self, pieces: Iterable[str]) -> None:
        joined = [f"({piece})" if piece[-1].isdigit() else piece for piece in pieces]
        self.text = "".join(joined)
        self._edges = {at: place for place, at in enumerate(accumulate(map(len, joined), initial=0))}

    def places(self, quote: "_Run") -> Iterator[tuple[int, int]]:
        """The first and the last piece, wherever whole pieces spell it."""
        wanted, at = quote.text, -1
        while wanted and (at := self.text.find(wanted, at + 1)) >= 0:
            if at in self._edges and at + len(wanted) in self._edges:
                yield self._edges[at], self._edges[at + len(wanted)] - 1


def _quoted(quote: str) -> _Run:
    return _Run(piece for sentence in _sentences(quote) for piece in _pieces(sentence))


class Places:
    """Finds the letters of a plain text at which a quote stands."""

    def __init__(self, text: str) -> None:
        folds = {ord(one): fold_text(unicodedata.normalize("NFKC", one)) or " " for one in set(text)}
        ends = list(accumulate(len(folds[ord(one)]) for one in text))
        found = list(_PIECE.finditer(text.translate(folds)))
        self._run = _Run(one[0] for one in found)
        self._spans = [(bisect(ends, one.start()), bisect(ends, one.end() - 1) + 1) for one in found]

    def of(self, quote: str) -> list[tuple[int, int]]:
        found = self._run.places(_quoted(quote))
        return [(self._spans[first][0], self._spans[last][1]) for first, last in found]


class Source:
    """One text, which is parsed only if it is asked about."""

    def __init__(self, markdown: str) -> None:
        self._markdown = markdown
        self._run = cache(self._run_together)

    @cached_property
    def passages(self) -> list[str]:
        return _sentences(self._markdown)

    def _run_together(self, numbered: bool) -> tuple[_Run, list[str]]:
        """With the passage of each piece."""
        passages = _sentences(self._markdown, numbered=True) if numbered else self.passages
        found = [(piece, passage) for passage in passages for piece in _pieces(passage)]
        return _Run(piece for piece, _ in found), [passage for _, passage in found]

    def touched(self, quote: str) -> Iterator[str]:
        """The passages in which it stands. A quote over a list's items may have their numbers or not."""
        wanted = _quoted(quote)
        for run, passages in map(self._run, (False, True)):
            for first, last in run.places(wanted):
                yield from passages[first : last + 1]

    def has(self, quote: str) -> bool:
        return any(self.touched(quote))


def nearest(quote: str, sources: Sequence[Source]) -> str | None:
    """The sentence that has most of a quote's words in their order; None if none shares a word."""
    wanted = _pieces(quote)
    words = set(wanted)
    split = [(passage, _pieces(passage)) for source in sources for passage in source.passages]
    sharing = sorted(split, key=lambda one: -len(words.intersection(one[1])))[:_MOST_COMPARED]

    def likeness(pieces: list[str]) -> tuple[int, int]:
        same = difflib.SequenceMatcher(None, wanted, pieces[:1000], autojunk=False).get_matching_blocks()
        return sum(block.size**2 for block in same), -len(pieces)

    passage, pieces = max(sharing, key=lambda one: likeness(one[1]), default=("", []))
    if words.isdisjoint(pieces):
        return None
    return passage if len(passage) <= _LONGEST_PASSAGE else passage[: _LONGEST_PASSAGE - 3] + "..."
