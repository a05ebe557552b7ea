"""The keyword arguments of the Python API. They are the commands' options, and are checked as those are."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # before Python 3.12, pydantic cannot read the standard one

from sop_mcp.errors import SopError, did_you_mean
from sop_mcp.records import PlanOptions

Paths = str | Path | Sequence[str | Path]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class TaskOptions(TypedDict, total=False):
    """Which tasks an agent gets, and in what form."""

    bundles: Paths | None
    max_tasks: Count | None
    seed: Annotated[int, Field(ge=0)] | Literal["random"] | None
    cases: Annotated[int, Field(ge=1, le=1_000_000)] | None
    size: Annotated[int, Field(ge=1, le=1000)] | None
    original: bool | None
    distractors: Annotated[int, Field(ge=0, le=200)] | None
    faults: Rate | None
    write_timeouts: Rate | None
    noise: Annotated[int, Field(ge=0, le=200)] | None
    withhold_sop: bool | None
    pictures: bool | None
    max_calls: Count | None


class EvaluateOptions(TaskOptions, total=False):
    """The options of `sop-mcp run`."""

    run: str | None
    label: str | None
    db: str | Path | None
    trials: Annotated[int, Field(ge=1, le=1000)] | None
    resume: bool | None
    max_workers: Count | None
    timeout: Seconds | None
    lease: Annotated[float, Field(ge=1, le=86_400)] | None
    agent_cmd: str | None
    agent_chat: str | None
    customer_model: str | None
    port: Annotated[int, Field(ge=1, le=65_535)] | None
    answer: Literal["tool", "stdout"] | None
    model: str | None
    base_url: str | None
    max_turns: Count | None
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
    max_tokens: Count | None
    retries: Annotated[int, Field(ge=0)] | None
    quiet: bool | None


T = TypeVar("T")
_adapter = cache(TypeAdapter)


def checked(kind: Any, name: str, value: T) -> T:
    """The value as this type, or SopError."""
    try:
        valid: T = _adapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise SopError(f"{name}={value!r:.80} cannot be used. {first['msg']}.") from None
    return valid


def given_options(known: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not None, or SopError for one that is unknown or out of range."""
    kinds = known.__annotations__
    for name in options.keys() - kinds.keys():
        raise SopError(f"There is no option {name!r}.{did_you_mean(name, kinds)}")
    return {name: checked(kinds[name], name, value) for name, value in options.items() if value is not None}


def plan_options(given: Mapping[str, Any]) -> PlanOptions:
    """Only the given ones are set, so that a resumed run can supply the rest."""
    chosen = {name: value for name, value in given.items() if name in PlanOptions.model_fields}
    if chosen.get("seed") == "random":
        chosen["seed"] = secrets.randbits(52)  # exact in any JSON reader
    return PlanOptions(**chosen)


def those_of(kind: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are fields of this dataclass."""
    return {field.name: given[field.name] for field in fields(kind) if field.name in given}


def names(one_or_many: Paths | None) -> list[str]:
    if isinstance(one_or_many, str | Path):
        return [str(one_or_many)]
    return [str(one) for one in one_or_many or ()]


def bundle_folders(bundles: Paths | None) -> list[Path]:
    """As `--bundles`, with its default from the environment."""
    given = names(bundles) if bundles is not None else os.environ.get("SOP_MCP_BUNDLES", "").split(os.pathsep)
    folders = [Path(folder).expanduser() for folder in given if folder]
    for folder in folders:
        if not folder.is_dir():
            raise SopError(f"bundles names {folder}, which is not a folder.")
    return folders
