"""A bundle's cases, from its table or its generator, in one shape."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, ID_COLUMN, Metadata
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.columns import Column

DEFAULT_CASES = 200
UNWRITTEN_CASE = "This case is not written yet. Change nothing."
"""What `new --from` asks of an agent. A bundle with no other case loads before it has anything to grade."""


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
    hash_over: Callable[[Collection[str], int], str] | None = None
    """A row's hash as it would be if a table had only these columns."""
    compared: Mapping[str, Column] = field(default_factory=dict)
    """A table's outputs and the keys of its look-ups, as they were read. For rules or a process, all."""
    clauses: Sequence[Any] = ()
    """The cells of the column `rule`, where that names clauses."""


NO_CASES = Cases("", (), (), (), (), str)
"""Stands for cases that could not be read."""


def unhashed_columns(metadata: Metadata) -> set[str]:
    actions = [EXPECTED_ACTIONS] if metadata.tables else []
    return {ID_COLUMN, *metadata.output_columns, *metadata.tag_columns, *actions}


def check_ids(cases: Cases, column: str, problems: Problems) -> None:
    first: dict[str, int] = {}
    for index, task_id in enumerate(cases.ids):
        if not task_id or len(task_id) > 200 or not task_id.isprintable():
            message = f"{column} must be 1 to 200 printable characters. Give the task an id."
            problems.add(cases.where(index), message, kind="bad ids")
        elif first.setdefault(task_id, index) != index:
            message = f"has the duplicate {column} {quote(task_id)}, as has {cases.where(first[task_id])}."
            problems.add(cases.where(index), f"{message} Give each task its own.", kind="duplicate ids")
