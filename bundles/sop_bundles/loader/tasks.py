"""A bundle's cases, from its table or its generator, in one shape."""

import contextlib
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sop_bundles.loader.metadata import ID_COLUMN, Metadata
from sop_bundles.loader.problems import Problems, quote
from sop_bundles.loader.user_code import describe, load_function, prints_to_stderr
from sop_bundles.tools.json_values import to_json
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import BundleError

DEFAULT_CASES = 200
_UNREPEATABLE = (
    "cases.py: make_case gave two different cases for one index, so runs cannot be resumed or compared. "
    "Take all randomness from rng, and read no clock."
)


@dataclass(frozen=True)
class Cases:
    """Typed rows. The sequences run in parallel."""

    file: str
    columns: Sequence[str]
    rows: Sequence[Mapping[str, Any]]
    ids: Sequence[str]
    hashes: Sequence[str]
    where: Callable[[int], str]
    """The place of a row, for a message."""
    warnings: Sequence[str] = ()


NO_CASES = Cases("", (), (), (), (), str)
"""Stands for cases that could not be read."""


def unhashed_columns(metadata: Metadata) -> set[str]:
    return {ID_COLUMN, *metadata.output_columns, *metadata.tag_columns}


def generate_cases(
    path: Path, name: str, metadata: Metadata, seed: int, count: int, problems: Problems, *, builtin: bool
) -> Cases | None:
    """Run `make_case` for each index, with a Random of its own. None after a fault."""
    try:
        make_case = load_function(path, "make_case", builtin=builtin)
    except BundleError as error:
        problems.add(path.name, str(error))
        return None
    made: list[dict[str, Any]] = []
    index = 0

    def make(index: int) -> Any:
        return to_json(make_case(random.Random(f"{name}/{seed}/{index}"), index))

    try:
        with contextlib.nullcontext() if builtin else prints_to_stderr:
            for index in range(count):
                made.append(make(index))
            index = 0
            repeats = builtin or make(index) == made[index]
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's code may raise anything
        problems.add(describe(error, path), f"make_case failed at index {index}, seed {seed}.")
        return None
    if not all(isinstance(row, dict) for row in made):
        problems.add(path.name, "make_case must return a dict of columns for every index.")
        return None
    columns = list(dict.fromkeys(column for row in made for column in row))
    for column in (column for column in metadata.output_columns if column in columns):
        for index in (index for index, row in enumerate(made) if column not in row):
            message = f"make_case left out {column!r} at index {index}. A blank label is None."
            problems.add(path.name, message, kind="missing labels")
    # Shuffled, so that a task's id says nothing about the branch that its index chose.
    order = sorted(range(count), key=lambda index: content_hash([name, seed, index]))
    rows = [made[index] for index in order]
    left_out = unhashed_columns(metadata)
    return Cases(
        file=path.name,
        columns=columns,
        rows=rows,
        ids=[str(row.get(metadata.task_id_column, number)) for number, row in enumerate(rows)],
        hashes=[content_hash({k: v for k, v in row.items() if k not in left_out}) for row in rows],
        where=lambda number: f"{path.name}, index {order[number]}",
        warnings=() if repeats else (_UNREPEATABLE,),
    )


def check_ids(cases: Cases, column: str, problems: Problems) -> None:
    first: dict[str, int] = {}
    for index, task_id in enumerate(cases.ids):
        if not task_id or len(task_id) > 200 or not task_id.isprintable():
            message = f"{column} must be 1 to 200 printable characters. Give the task an id."
            problems.add(cases.where(index), message, kind="bad ids")
        elif first.setdefault(task_id, index) != index:
            message = f"has the duplicate {column} {quote(task_id)}, as has {cases.where(first[task_id])}."
            problems.add(cases.where(index), f"{message} Give each task its own.", kind="duplicate ids")
