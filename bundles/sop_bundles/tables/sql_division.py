"""Rewrites a statement so that it divides as people do, except where whole numbers are plainly meant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from sop_bundles.tables.columns import Column, Schema
from sop_bundles.tables.sql_text import QUOTED, names_of_table

TRUE_DIVISION = "* 1.0 /"

_TOKEN = re.compile(rf"{QUOTED}|\w+|\S", re.DOTALL)
_DATE_PARTS = ("strftime", "unixepoch")
_WHOLE_TYPES = ("integer", "int")
_NO_VALUE_FROM = ("count", "over")
"""What stands in their brackets is no part of their value."""
_FACTOR_SIGNS = ("*", "/", "%", ".")
_COMPARISONS = ("=", "<", ">", "is", "in", "between", "like")
_CONDITION_STARTS = ("case", "when", "from", "where")
_VALUE_STARTS = ("select", "then", "else", ",")


class _Kind(IntEnum):
    """What a value is made of. Several together are of the highest kind among them."""

    OTHER = 0
    WHOLE = 1
    AMOUNT = 2


@dataclass
class _Bracket:
    opened_after: str = ""
    kind: _Kind = _Kind.OTHER
    """Of its value, of which a condition is no part."""
    in_condition: bool = False
    product: _Kind = _Kind.OTHER
    """Of the factors that were read last."""

    def take(self, word: str, kind: _Kind) -> None:
        self.product = max(self.product, kind)
        if word in _COMPARISONS and not self.in_condition:
            self.kind, self.in_condition = _Kind.OTHER, True
        elif word in _CONDITION_STARTS + _VALUE_STARTS:
            self.in_condition = word in _CONDITION_STARTS
        elif not self.in_condition:
            self.kind = max(self.kind, kind)


def _kind(column: Column) -> _Kind:
    if column.declared.type == "integer":
        return _Kind.WHOLE
    return _Kind.AMOUNT if column.holds_amounts else _Kind.OTHER


def _kinds(text: str, tables: Iterable[Schema]) -> dict[str, _Kind]:
    """By a column's name, alone and after each name of its table."""
    kinds: dict[str, _Kind] = {}
    for table in tables:
        for prefix in ("", *(f"{name}." for name in names_of_table(table.name, text))):
            for column in table.columns.values():
                name = f"{prefix}{column.name}".lower()
                kinds[name] = max(_kind(column), kinds.get(name, _Kind.OTHER))
    return kinds


def with_true_division(text: str, tables: Iterable[Schema]) -> str:
    """SQLite makes 250 / 4 62. That stays only after an integer column or cast, or a part of a date."""
    kinds = _kinds(text, tables)
    brackets, previous, prefix, last = [_Bracket()], "", "", _Kind.OTHER

    def divided(token: re.Match[str]) -> str:
        nonlocal previous, prefix, last
        if token[0].startswith(("--", "/*")):
            return token[0]
        word, inner = token[0].strip('"`[]').lower(), brackets[-1]
        is_whole = last is _Kind.WHOLE and inner.product is _Kind.WHOLE
        last = kinds.get(prefix + word, kinds.get(word, _Kind.OTHER))
        if word == "(":
            brackets.append(_Bracket(previous))
        elif word == ")" and len(brackets) > 1:
            brackets.pop()
            made_whole = inner.opened_after in _DATE_PARTS or previous in _WHOLE_TYPES
            kind = _Kind.OTHER if inner.opened_after in _NO_VALUE_FROM else inner.kind
            last = _Kind.WHOLE if made_whole else kind
        elif word not in _FACTOR_SIGNS and previous not in _FACTOR_SIGNS:
            inner.product = _Kind.OTHER
        brackets[-1].take(word, last)
        prefix, previous = f"{previous}." if word == "." else "", word
        return TRUE_DIVISION if token[0] == "/" and not is_whole else token[0]

    return _TOKEN.sub(divided, text)
