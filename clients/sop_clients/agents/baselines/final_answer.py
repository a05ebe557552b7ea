"""Reads the tagged final answer that SOPs ask for. It finds values, and never guesses or repairs one.

Two forms count: `<field>value</field>`, and a wrapper such as `<final_output>` around a JSON object or,
where the decision has one field, around its value. Whether a value is valid is for the server to say.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from sop_mcp.decision import field_name
from sop_mcp.values import fold_choice

MORE_THAN_ONE = "The final answer gives more than one value for {field}. Give one."

_WRAPPERS = ("final_answer", "final_decision", "final_output", "final_response")
_TAG = re.compile(r"<(/?)([^<>/\n]{1,100})>")
_FENCE = re.compile(r"```[a-z]*\s(.*)```", re.DOTALL)


class UnclearAnswerError(ValueError):
    """The text gives an answer, but not exactly one. The message is for the model."""


def read_final_answer(text: str, fields: Sequence[str]) -> dict[str, Any] | None:
    """Answers by field name, or None if the text has no final answer."""
    return one_value_each(tagged_values(text, fields)) or None


def without_reasoning(text: str) -> str:
    """What follows a model's thinking. Where a chat template opens `<think>`, a reply only closes it."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def one_value_each(values: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    for name, value in values:
        if _form(answers.setdefault(name, value)) != _form(value):
            raise UnclearAnswerError(MORE_THAN_ONE.format(field=name))
    return answers


def field_values(pairs: Sequence[tuple[Any, Any]], fields: Sequence[str]) -> list[tuple[str, Any]]:
    """The members of an object that name a field, under the field's own name."""
    by_key = {_key(name): name for name in fields}
    return [(by_key[_key(key)], value) for key, value in pairs if _key(key) in by_key]


def tagged_values(text: str, fields: Sequence[str]) -> list[tuple[str, Any]]:
    """Every value that the text gives for a field, with the field's name."""
    by_key = {_key(name): name for name in fields}
    found: list[tuple[str, Any]] = []
    wrapped = False
    for tag, content, has_tags in _elements(text):
        if tag in _WRAPPERS and (pairs := object_pairs(content)) is not None:
            found += field_values(pairs, fields)
        elif tag in _WRAPPERS and has_tags:
            pass  # its inner tags are read on their own
        elif tag in by_key:
            found.append((by_key[tag], content))
        elif tag in _WRAPPERS and len(fields) == 1:
            found.append((fields[0], content))
        wrapped |= tag in _WRAPPERS
    if wrapped and not found:
        raise UnclearAnswerError(f"The final answer gives no readable value for {', '.join(fields)}.")
    return found


def _key(name: object) -> str:
    return field_name(str(name).strip()).lower()


def _form(value: Any) -> str:
    return "" if value is None else fold_choice(str(value))


def _elements(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each closed element: its tag, its content, and whether another closed inside it."""
    opened: dict[str, int] = {}
    last_close = -1
    for match in _TAG.finditer(text):
        tag = _key(match[2])
        if not match[1]:
            opened[tag] = match.end()
        elif (start := opened.pop(tag, None)) is not None:
            yield tag, text[start : match.start()].strip(), last_close >= start
            last_close = match.start()


def object_pairs(content: str) -> list[tuple[Any, Any]] | None:
    """The members of a JSON object or a Python dict, repeated keys too; None for anything else."""
    if fenced := _FENCE.fullmatch(content):
        content = fenced[1].strip()
    if not content.startswith("{"):
        return None
    objects: list[list[tuple[Any, Any]]] = []

    def note(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        objects.append(pairs)
        return dict(pairs)

    try:
        json.loads(content, object_pairs_hook=note)
        return objects[-1]  # the outermost ends last
    except (ValueError, RecursionError):
        pass
    try:  # some SOPs show their output with single quotes
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(content, mode="eval").body
        if isinstance(node, ast.Dict):
            members = zip(node.keys, node.values, strict=True)
            return [(key and ast.literal_eval(key), _literal(value)) for key, value in members]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    return None


def _literal(node: ast.expr) -> Any:
    """Such samples also leave a word unquoted."""
    if isinstance(node, ast.Name):
        return None if node.id == "null" else node.id
    return json.loads(json.dumps(ast.literal_eval(node)))
