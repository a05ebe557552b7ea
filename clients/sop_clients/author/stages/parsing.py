"""Reads a stage's text strictly, and says all that is wrong with it in words that a model can act on."""

import json
import keyword
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from sop_bundles.files.json_values import as_sent
from sop_bundles.files.problems import quote
from sop_mcp.errors import did_you_mean
from sop_mcp.records import HANDLE_ARGUMENT, RATIONALE_ARGUMENT, START_TOOL, SUBMIT_TOOL

_MOST_PROBLEMS = 30
_RESERVED = {"task_id", "branch", "kind", "task", "calls"}
_RESERVED |= {HANDLE_ARGUMENT, RATIONALE_ARGUMENT, START_TOOL, SUBMIT_TOOL}
_FENCED = re.compile(r"^(`{3,})[\w-]*[ \t]*\n(.*?)\n\1[ \t]*$", re.MULTILINE | re.DOTALL)


class InvalidStageError(Exception):
    """A stage's text cannot be used. The message is a list, one problem a line."""

    def __init__(self, *problems: str) -> None:
        lines = list(problems[:_MOST_PROBLEMS])
        if len(problems) > len(lines):
            lines.append(f"And {len(problems) - len(lines)} more.")
        super().__init__("\n".join(f"- {line}" for line in lines))


def refuse(problems: Iterable[str]) -> None:
    if found := list(dict.fromkeys(problems)):
        raise InvalidStageError(*found)


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", text) or len(text) > 48:
        raise ValueError(f"{quote(text)} must be lower_snake_case, in at most 48 characters")
    if text in _RESERVED or keyword.iskeyword(text):
        raise ValueError(f"{text!r} is reserved; choose another name")
    return text


Name = Annotated[str, AfterValidator(_name)]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


_Model = TypeVar("_Model", bound=Part)


def unwrap(answer: str, *, prose: bool) -> str:
    """An answer without the code fence that models put round it. Prose may have fences of its own."""
    text = answer.replace("\r\n", "\n").replace("\r", "\n").strip()
    blocks = [match for match in _FENCED.finditer(text) if not prose or match[0] == text]
    return (max((match[2] for match in blocks), key=len) if blocks else text).rstrip() + "\n"


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    refuse(repeated((key for key, _ in pairs), "In one object, the key"))
    return dict(pairs)


def parse_json(text: str, model: type[_Model]) -> _Model:
    flaws: list[str] = []
    try:
        value = as_sent(json.loads(text, object_pairs_hook=_unique), flaws)
    except (ValueError, RecursionError) as error:
        raise InvalidStageError(f"It is not valid JSON: {error}.") from error
    refuse(f"{flaw}." for flaw in flaws)
    if not isinstance(value, dict):
        raise InvalidStageError(f"It must be an object with the keys {', '.join(model.model_fields)}.")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InvalidStageError(
            *(f"{_path(one['loc'])}: {one['msg'].removeprefix('Value error, ')}." for one in error.errors())
        ) from error


def _path(steps: Iterable[int | str]) -> str:
    return "".join(f" #{step + 1}" if isinstance(step, int) else f", {step}" for step in steps).lstrip(", ")


def repeated(names: Iterable[str], what: str) -> Iterator[str]:
    return (f"{what} {quote(name)} is used {n} times." for name, n in Counter(names).items() if n > 1)


def unknown(names: Iterable[str], known: Iterable[str], where: str, what: str) -> Iterator[str]:
    choices = list(known)
    for name in (name for name in names if name not in choices):
        yield f"{where}: {quote(name)} is not {what}.{did_you_mean(name, choices)}"
