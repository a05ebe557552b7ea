"""A bundle's cases, from its table or its generator, in one shape."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sop_bundles.faults import Faults
from sop_bundles.metadata import Metadata
from sop_bundles.modules import describe, load_function, prints_to_stderr
from sop_bundles.values import to_json
from sop_mcp.errors import BundleError
from sop_mcp.jsonio import content_hash

ID_COLUMN = "task_id"
DEFAULT_CASES = 200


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


def unhashed_columns(metadata: Metadata) -> set[str]:
    return {ID_COLUMN, *metadata.output_columns, *metadata.tag_columns}


def generate_cases(
    path: Path, name: str, metadata: Metadata, seed: int, count: int, faults: Faults, *, builtin: bool
) -> Cases | None:
    """Run `make_case` for each index, with a Random of its own. None after a fault."""
    try:
        make_case = load_function(path, "make_case", builtin=builtin)
    except BundleError as error:
        faults.add(path.name, str(error))
        return None
    made: list[dict[str, Any]] = []
    with prints_to_stderr():
        for index in range(count):
            try:
                row = to_json(make_case(random.Random(f"{name}/{seed}/{index}"), index))
            except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's code may raise anything
                faults.add(describe(error, path), f"make_case failed at index {index}, seed {seed}.")
                return None
            if not isinstance(row, dict):
                faults.add(path.name, f"make_case must return a dict, and did not at index {index}.")
                return None
            made.append(row)
    columns = list(dict.fromkeys(column for row in made for column in row))
    for column in (column for column in metadata.output_columns if column in columns):
        for index in (index for index, row in enumerate(made) if column not in row):
            message = f"make_case left out {column!r} at index {index}. A blank label is None."
            faults.add(path.name, message, kind="missing labels")
    # Shuffled, so that a task's id says nothing about the branch that its index chose.
    order = sorted(range(count), key=lambda index: content_hash([name, seed, index]))
    rows = [made[index] for index in order]
    left_out = unhashed_columns(metadata)
    return Cases(
        file=path.name,
        columns=columns,
        rows=rows,
        ids=[str(number) for number in range(count)],
        hashes=[content_hash({k: v for k, v in row.items() if k not in left_out}) for row in rows],
        where=lambda number: f"{path.name}, index {order[number]}",
    )
