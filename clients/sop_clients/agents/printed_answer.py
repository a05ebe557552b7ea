"""Reads the decision that a program printed, for `--answer stdout`, by the baselines' rules."""

import re
from collections.abc import Sequence
from typing import Any

from sop_clients.agents.baselines.conflicting_answers import conflict_among
from sop_clients.agents.baselines.final_answer import (
    UnclearAnswerError,
    field_values,
    object_pairs,
    one_value_each,
    tagged_values,
    without_reasoning,
)
from sop_mcp.decision import DecisionField
from sop_mcp.records import RATIONALE_ARGUMENT

_OPENING = re.compile(r"""\{\s*+["']""")
_MORE = re.compile(r"""\s*+(?:\]|,\s*+["'])""")
_TOKEN = re.compile(r"""\\.|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[{}]""")


def read_printed_answer(printed: str, fields: Sequence[DecisionField]) -> dict[str, Any]:
    """The arguments for `submit_decision`: the last JSON object, or else the tags; or UnclearAnswerError."""
    names, last = [field.name for field in fields], _last_object(printed)
    if field_values(object_pairs(last) or [], names):  # thinking within a decision is only quoted
        printed = printed.replace(last, last.replace("think>", r"think\u003e"))
    text = without_reasoning(printed)
    pairs = object_pairs(_last_object(text)) or []
    if not (values := field_values(pairs, names)):
        if answers := one_value_each(tagged_values(text, names)):
            return answers
        example = ", ".join(f'"{name}": ...' for name in names)
        raise UnclearAnswerError(f"Print {{{example}}} as the last JSON object, on standard output.")
    if conflict := conflict_among(fields, [values], text):
        raise UnclearAnswerError(conflict)
    rationale = [pair for pair in field_values(pairs, [RATIONALE_ARGUMENT]) if isinstance(pair[1], str)]
    return one_value_each(values) | dict(rationale)


def _last_object(text: str) -> str:
    """The braces that close last, with their content; nothing if the output ends inside an object or list.

    One that was left open earlier, as by a cut log line, hides nothing.
    """
    opened: list[int] = []
    start = end = at = 0
    while token := (_TOKEN if opened else _OPENING).search(text, at):
        at = token.end()
        if token[0][0] == "{":
            opened.append(at := token.start() + 1)
        elif token[0] == "}":
            start, end = opened.pop() - 1, at
    unfinished = bool(opened) and opened[-1] > end
    return "" if unfinished or _MORE.match(text, end) else text[start:end]
