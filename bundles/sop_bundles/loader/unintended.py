"""Warns of what would load, and not mean what a user intended."""

from collections.abc import Mapping, Sequence

from sop_bundles.declarations.metadata import Lookup
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.cases import DEFAULT_CASES, Cases
from sop_bundles.folder.folder import Folder
from sop_bundles.key.decision_fields import Output, Rows
from sop_bundles.key.process_rules import check_idle_conditions
from sop_bundles.loader.tools import Gathered


def warn_of_unintended(
    folder: Folder,
    tools: Gathered,
    outputs: Sequence[Output],
    inputs: Sequence[str],
    cases: Cases,
    problems: Problems,
) -> None:
    """`cases` have the labels that rules give."""
    metadata = folder.metadata
    if tools.coded and not tools.workers:
        message = f"nothing implements {', '.join(tools.coded)}, so calls will fail."
        problems.warn("unimplemented", "toolspecs.json", message, "Add a look-up or tools.py.")
    for output in () if folder.generated else outputs:
        field, declared = output.field, metadata.decision.get(output.field.column)
        under = f"under decision.{field.column} in {FILE}."
        if output.advice:
            message, remedy = output.advice
            problems.warn("list_label", field.column, message, f'{remedy}, set "list": true {under}')
        if field.optional and not field.is_list and (declared is None or declared.optional is None):
            where = cases.where(next(at for at, row in enumerate(cases.rows) if output.cell(row) is None))
            message = f"{field.column} is blank, so blank counts as the right answer."
            problems.warn("blank_label", where, message, f'If that is meant, set "optional": true {under}')
    if not tools.workers and tools.tools.keys() - tools.coded == metadata.lookups.keys():
        for name, one in _unreachable(metadata.lookups, set(inputs), folder.cases.rows).items():
            message = f"its key {quote(one.key)} is neither in the input nor in what another look-up returns."
            remedy = f"Add it to input_columns in {FILE}, or no agent can use the tool."
            problems.warn("unreachable_lookup", f"lookups.{name}", message, remedy)
    if not folder.generated or len(cases.rows) >= DEFAULT_CASES:
        check_idle_conditions(metadata, cases, problems)


def _unreachable(lookups: Mapping[str, Lookup], known: set[str], rows: Rows) -> dict[str, Lookup]:
    """Those whose key is no known column, and stands within none, as an order's id may in an email."""

    def is_told(key: str) -> bool:
        return key in known or any(str(row.get(key)) in str(row.get(name)) for row in rows for name in known)

    waiting = dict(lookups)
    while reached := [name for name, one in waiting.items() if is_told(one.key)]:
        for name in reached:
            known.update(waiting.pop(name).columns)
    return waiting
