"""Notices rows and columns of a user's table that would load, and not mean what was intended."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles.declarations.metadata import Metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import quote
from sop_bundles.folder.cases import Cases
from sop_bundles.key.decision_fields import Output


def table_warnings(cases: Cases, metadata: Metadata, outputs: Sequence[Output]) -> list[str]:
    """Blank labels that nobody declared, and lists that may have no order."""
    warnings = []
    for output in outputs:
        field = output.field
        if output.advice:
            warnings.append(f"{field.column} {output.advice} under decision.{field.column} in {FILE}.")
        declared = metadata.decision.get(field.column)
        if field.optional and not field.is_list and (declared is None or declared.optional is None):
            index = next(i for i, row in enumerate(cases.rows) if output.cell(row) is None)
            warnings.append(
                f"{cases.where(index)}: {field.column} is blank, so blank counts as the right answer. "
                f'If that is meant, set "optional": true under decision.{field.column} in {FILE}.'
            )
    return warnings


def unreachable_lookups(cases: Cases, metadata: Metadata, inputs: Sequence[str]) -> list[str]:
    """In a bundle with no other tools, the look-ups whose key an agent can learn on no task."""
    known, waiting = set(inputs), dict(metadata.lookups)
    while reached := [name for name, one in waiting.items() if _tells(cases.rows, known, one.key)]:
        for name in reached:
            known.update(waiting.pop(name).columns)
    return [
        f"No agent can use {name}: its key {quote(one.key)} is neither in the input nor in what "
        f"another look-up returns. Add it to input_columns in {FILE}."
        for name, one in waiting.items()
    ]


def _tells(rows: Sequence[Mapping[str, Any]], known: set[str], key: str) -> bool:
    """Whether the key is a known column, or stands within one, as an order's id may in an email."""
    return key in known or any(str(row.get(key)) in str(row.get(name)) for row in rows for name in known)
