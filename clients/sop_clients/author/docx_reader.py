"""Reads a .docx file as Markdown.

python-docx's `Paragraph.text` leaves out tracked insertions, content controls and the numbers of list
items, all of which carry rules in an SOP, so this walks the document's XML.
"""

import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn

from sop_mcp.errors import SopError

_MOST_UNPACKED_BYTES = 512 * 2**20
_MARKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_UNREAD = {"drawing": "pictures", "pict": "pictures", "footnoteReference": "footnotes", "oMath": "equations"}
_SKIPPED = {"pPr", "del", "moveFrom", "Fallback"}
_ROMAN = ((50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))


def read_docx(path: Path, warn: Callable[[str], None]) -> str:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise SopError(f"{path} is too large once unpacked. Save only its text.")
    document = docx.Document(str(path))
    body = document.element.body
    if unread := sorted({_UNREAD[name] for name in map(_name, body.iter()) if name in _UNREAD}):
        warn(f"{path} has {' and '.join(unread)}, which are not read.")
    return "\n\n".join(_Reader(document).blocks(body))


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _value(element: Any, *path: str) -> str | None:
    found = None if element is None else element.find("/".join(qn(f"w:{step}") for step in path))
    return None if found is None else str(found.get(qn("w:val")))


def _with(parent: Any, tag: str, attribute: str, value: object) -> Any:
    children = () if parent is None else parent.findall(qn(f"w:{tag}"))
    return next((child for child in children if child.get(qn(f"w:{attribute}")) == str(value)), None)


def _within(parent: Any, *names: str) -> Iterator[Any]:
    """The nearest descendants with these names, through wrappers such as content controls."""
    for child in parent:
        if _name(child) in names:
            yield child
        elif _name(child) not in _SKIPPED:
            yield from _within(child, *names)


def _text(paragraph: Any) -> str:
    pieces = _within(paragraph, "t", "tab", "br", "cr", "noBreakHyphen")
    return "".join(_MARKS.get(piece.tag) or piece.text or "" for piece in pieces).strip()


def _spell(number: int, form: str) -> str:
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26)
    elif form.endswith("Roman"):
        text = ""
        for worth, letters in _ROMAN:
            times, number = divmod(number, worth)
            text += letters * min(times, 20)
    else:
        return str(number)
    return text.upper() if form.startswith("upper") else text


class _Reader:
    def __init__(self, document: Any) -> None:
        self._styles = document.styles.element
        parts = [
            rel.target_part
            for rel in document.part.rels.values()
            if rel.reltype == RELATIONSHIP_TYPE.NUMBERING
        ]
        self._numbering = parts[0].element if parts else None
        self._counts: dict[str | None, dict[int, int]] = {}
        self._begun: set[tuple[str | None, int]] = set()

    def blocks(self, parent: Any) -> Iterator[str]:
        for block in _within(parent, "p", "tbl"):
            if text := self._paragraph(block) if _name(block) == "p" else self._table(block):
                yield text

    def _table(self, table: Any) -> str:
        rows = [
            [" ".join(" ".join(self.blocks(cell)).split()) for cell in _within(row, "tc")]
            for row in _within(table, "tr")
        ]
        if not any(map(any, rows)):
            return ""
        rows.insert(1, ["---"] * len(rows[0]))
        return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)

    def _paragraph(self, paragraph: Any) -> str:
        text = _text(paragraph)
        if not text:
            return ""
        style = _with(self._styles, "style", "styleId", _value(paragraph, "pPr", "pStyle"))
        list_id, level = (
            _value(paragraph, "pPr", "numPr", key) or _value(style, "pPr", "numPr", key)
            for key in ("numId", "ilvl")
        )
        marker = self._marker(list_id, int(level or 0))
        if heading := re.fullmatch(r"title|heading ([1-6])", (_value(style, "name") or "").lower()):
            return f"{'#' * int(heading[1] or 1)} {marker.lstrip()}{text}"
        return marker + text

    def _marker(self, list_id: str | None, level: int) -> str:
        """The bullet or number that Word would show."""
        instance = _with(self._numbering, "num", "numId", list_id)
        shared = _value(instance, "abstractNumId")
        definition = _with(self._numbering, "abstractNum", "abstractNumId", shared)
        own = _with(definition, "lvl", "ilvl", level)
        if own is None or _value(own, "numFmt") == "none":
            return ""
        if _value(own, "numFmt") == "bullet":
            return "  " * level + "- "
        counts = {depth: n for depth, n in self._counts.get(shared, {}).items() if depth <= level}
        counts[level] = counts[level] + 1 if level in counts else int(_value(own, "start") or 1)
        restart = _value(_with(instance, "lvlOverride", "ilvl", level), "startOverride")
        if restart and (list_id, level) not in self._begun:
            counts[level] = int(restart)
        self._begun.add((list_id, level))
        self._counts[shared] = counts

        def number(match: re.Match[str]) -> str:
            depth = int(match[1]) - 1
            return _spell(
                counts.get(depth, 1), _value(_with(definition, "lvl", "ilvl", depth), "numFmt") or ""
            )

        return "  " * level + re.sub(r"%([1-9])", number, _value(own, "lvlText") or "") + " "
