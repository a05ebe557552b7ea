"""Notices rows and columns of a user's table that would load, and not mean what was intended."""

from collections.abc import Mapping, Sequence
from typing import Any

from sop_bundles.declarations.metadata import Metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.cases import Cases
from sop_bundles.key.decision_fields import Output


def check_outputs(cases: Cases, metadata: Metadata, outputs: Sequence[Output], problems: Problems) -> None:
    """Warn of blank labels that nobody declared, and of lists that may have no order."""
    for output in outputs:
        field = output.field
        under = f"under decision.{field.column} in {FILE}."
        if output.advice:
            message, remedy = output.advice
            problems.warn("list_label", field.column, message, f'{remedy}, set "list": true {under}')
        declared = metadata.decision.get(field.column)
        if field.optional and not field.is_list and (declared is None or declared.optional is None):
            index = next(i for i, row in enumerate(cases.rows) if output.cell(row) is None)
            message = f"{field.column} is blank, so blank counts as the right answer."
            remedy = f'If that is meant, set "optional": true {under}'
            problems.warn("blank_label", cases.where(index), message, remedy)


def check_lookups(cases: Cases, metadata: Metadata, inputs: Sequence[str], problems: Problems) -> None:
    """In a bundle with no other tools, warn of look-ups whose key an agent can learn on no task."""
    known, waiting = set(inputs), dict(metadata.lookups)
    while reached := [name for name, one in waiting.items() if _tells(cases.rows, known, one.key)]:
        for name in reached:
            known.update(waiting.pop(name).columns)
    for name, one in waiting.items():
        message = f"its key {quote(one.key)} is neither in the input nor in what another look-up returns."
        remedy = f"Add it to input_columns in {FILE}, or no agent can use the tool."
        problems.warn("unreachable_lookup", f"lookups.{name}", message, remedy)


def _tells(rows: Sequence[Mapping[str, Any]], known: set[str], key: str) -> bool:
    """Whether the key is a known column, or stands within one, as an order's id may in an email."""
    return key in known or any(str(row.get(key)) in str(row.get(name)) for row in rows for name in known)
