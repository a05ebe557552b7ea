"""What the ablations share: seeded draws that no Python version can change, and a bundle's words."""

import re
from collections.abc import Iterable
from typing import Any

from sop_bundles.bundle import Bundle
from sop_mcp._util.strict_json import content_hash


def digest(value: Any) -> str:
    """A hash of a JSON value in which 5 and 5.0 are one number, as they are to a client in JavaScript."""
    return content_hash(_whole(value))


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def draw(*keys: Any) -> int:
    """128 random bits that depend on the keys alone."""
    return int(content_hash(keys), 16)


def shuffled(names: Iterable[str], *keys: Any) -> list[str]:
    """A seeded order in which two names keep their places whatever the others are."""
    return sorted(names, key=lambda name: draw(name, *keys))


def words(text: str) -> list[str]:
    """The words of a text or of a name in any style, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", text)]


class Vocabulary:
    """All that a bundle says or names. What an ablation adds must not be mistaken for any of it."""

    def __init__(self, bundle: Bundle) -> None:
        procedure = bundle.procedure
        parts = [procedure.text, *dict.fromkeys(column for task in bundle.tasks for column in task.row)]
        parts += [f"{tool.name} {tool.description} {tool.input_schema}" for tool in procedure.tools]
        parts += [f"{field.name} {' '.join(field.labels)}" for field in procedure.fields]
        parts += [column.column for table in bundle.tables for column in table.columns]
        self._text = f" {' '.join(words(' '.join(parts)))} "

    def count(self, phrase: str) -> int:
        """How often the phrase or its plural occurs, in any naming style."""
        joined = " ".join(words(phrase))
        return self._text.count(f" {joined} ") + self._text.count(f" {joined}s ")
