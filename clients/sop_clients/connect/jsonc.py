"""Edits JSON with comments and trailing commas as text, so that all but the edited member stays as it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?\*/"
_STRING_OR_COMMENT = re.compile(f"{_STRING}|{_COMMENT}")
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*,|,(?=\s*[\]}}])")
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value: int
    end: int
    comma: int | None


def loads(text: str) -> Any:
    """Raises json.JSONDecodeError, with the line and column in `text`."""
    return json.loads(_strict(_without_comments(text)))


def put(text: str, parents: Sequence[str], key: str, value: Any) -> str:
    """Set a member of the object that the keys in `parents` lead to."""
    members, opening, closing = _object_at(text, parents)
    unit = match[1] if (match := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    newline = "\r\n" if "\r\n" in text else "\n"
    outer = _indent(text, opening)
    inner = outer + unit
    rendered = _render(value, unit).replace("\n", newline + inner)
    if old := _last(members, key):
        return text[: old.value] + rendered + text[old.end :]
    place = len(text[:closing].rstrip())  # after any comment that ends the object
    tail = text[place:] if "\n" in text[place:closing] else newline + outer + text[closing:]
    head, added = text[:place], f"{newline}{inner}{json.dumps(key)}: {rendered}"
    if members and members[-1].comma is None:
        head = f"{head[: members[-1].end]},{head[members[-1].end :]}"
    elif members:
        added += ","
    return head + added + tail


def remove(text: str, parents: Sequence[str], key: str) -> str:
    """Take out every member with this key."""
    while old := _last(members := _object_at(text, parents)[0], key):
        start, comma = old.start, old.comma
        if comma is None and len(members) > 1:
            comma = members[-2].comma
        before = text[:start].rstrip(" \t")
        if before.endswith("\n") and re.match(r",?[ \t]*\r?\n", text[old.end :]):
            start = len(before.removesuffix("\n").removesuffix("\r"))  # it has its lines to itself
        cuts = [(start, old.end), *([] if comma is None else [(comma, comma + 1)])]
        for first, last in sorted(cuts, reverse=True):
            text = text[:first] + text[last:]
    return text


def _render(value: Any, unit: str) -> str:
    """JSON with a line for each member of an object, and arrays on one line."""
    if not (isinstance(value, dict) and value):
        return json.dumps(value, ensure_ascii=False)
    members = ",\n".join(f"{json.dumps(key)}: {_render(each, unit)}" for key, each in value.items())
    return "{" + f"\n{members}".replace("\n", f"\n{unit}") + "\n}"


def _without_comments(text: str) -> str:
    """Comments become spaces, so that every offset holds."""
    return _STRING_OR_COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else re.sub(r"[^\n]", " ", m[0]), text)


def _strict(bare: str) -> str:
    """Trailing commas become spaces. One that follows no value stays, to be refused."""
    return _STRING_OR_LAST_COMMA.sub(lambda match: " " if match[0] == "," else match[0], bare)


def _object_at(text: str, parents: Sequence[str]) -> tuple[list[_Member], int, int]:
    """An object's members and the offsets of its braces."""
    bare = _without_comments(text)
    strict = _strict(bare)
    opening = _skip(bare, 0)
    members, closing = _members(bare, strict, opening)
    for key in parents:
        parent = _last(members, key)
        if parent is None:
            raise KeyError(key)
        opening = parent.value
        members, closing = _members(bare, strict, opening)
    return members, opening, closing


def _members(bare: str, strict: str, opening: int) -> tuple[list[_Member], int]:
    members = []
    at = _skip(bare, opening + 1)
    while bare[at] != "}":
        key, after_key = _DECODER.raw_decode(strict, at)
        value = _skip(bare, _skip(bare, after_key) + 1)
        end = _DECODER.raw_decode(strict, value)[1]
        following = _skip(bare, end)
        comma = following if bare[following] == "," else None
        members.append(_Member(key, at, value, end, comma))
        at = following if comma is None else _skip(bare, comma + 1)
    return members, at


def _last(members: Sequence[_Member], key: str) -> _Member | None:
    """Of repeated keys, readers take the last."""
    return next((member for member in reversed(members) if member.key == key), None)


def _skip(bare: str, at: int) -> int:
    return match.start() if (match := _NOT_SPACE.search(bare, at)) else len(bare)


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def blank(text: str) -> bool:
    """Whether there is nothing but space and comments."""
    return not _without_comments(text).strip()
