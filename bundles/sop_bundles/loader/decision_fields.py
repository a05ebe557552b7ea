"""Works out the decision fields from what `metadata.json` declares and the labels in the data."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sop_bundles.loader.metadata import Metadata
from sop_bundles.loader.problems import Problems, quote
from sop_bundles.loader.section import FILE, FieldDeclaration
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError, field_name, normalise_label
from sop_mcp.errors import did_you_mean
from sop_mcp.records import HANDLE_ARGUMENT, RATIONALE_ARGUMENT

Rows = Sequence[Mapping[str, Any]]
_MOST_INFERRED_LABELS = 30


def declared_kind(declared: FieldDeclaration | None) -> FieldKind | None:
    if declared is None:
        return None
    if declared.type:
        return FieldKind(declared.type)
    return FieldKind.LABEL if declared.labels else FieldKind.NUMBER if declared.tolerance else None


def needs_inference(metadata: Metadata) -> bool:
    """Whether any field's type or labels have to come from the data."""
    declared = [metadata.decision.get(column, FieldDeclaration()) for column in metadata.output_columns]
    return any(declared_kind(one) in (None, FieldKind.LABEL) and not one.labels for one in declared)


def make_fields(
    metadata: Metadata, sample: Rows, sop_text: str, problems: Problems
) -> tuple[DecisionField, ...]:
    """One field for each output column. `sample` supplies what is not declared."""
    for column in metadata.decision:
        if metadata.output_columns and column not in metadata.output_columns:
            hint = did_you_mean(column, metadata.output_columns)
            problems.add(FILE, f"decision names {quote(column)}, which is not in output_columns.{hint}")
    fields: dict[str, DecisionField] = {}
    for column in metadata.output_columns:
        name = field_name(column)
        if name in (HANDLE_ARGUMENT, RATIONALE_ARGUMENT):
            problems.add(FILE, f"the output column {quote(column)} has a reserved name. Rename the column.")
        elif name in fields:
            both = f"{quote(fields[name].column)} and {quote(column)}"
            problems.add(FILE, f"the output columns {both} would both be the field {name!r}. Rename one.")
        elif not 0 < len(name) <= 64:
            problems.add(FILE, f"the output column {quote(column)} needs a name of 1 to 64 characters.")
        else:
            declared = metadata.decision.get(column, FieldDeclaration())
            fields[name] = _field(column, declared, sample, sop_text, problems)
    return tuple(fields.values())


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _field(
    column: str, declared: FieldDeclaration, rows: Rows, sop_text: str, problems: Problems
) -> DecisionField:
    values = [row.get(column) for row in rows]
    filled = [value for value in values if not _blank(value)]
    kind, labels = declared_kind(declared), [label.strip() for label in declared.labels or ()]
    where = f"decision.{column}"
    if labels and kind is not FieldKind.LABEL:
        problems.add(FILE, f'{where} has labels, so its type must be "label".')
    if declared.tolerance and kind is not FieldKind.NUMBER:
        problems.add(FILE, f'{where} has a tolerance, so its type must be "number".')
    _check_distinct(labels, where, problems)
    if kind is None and filled and all(isinstance(value, bool) for value in filled):
        kind = FieldKind.BOOLEAN
    elif kind is None and filled and all(type(value) in (int, float) for value in filled):
        kind = FieldKind.NUMBER
    elif kind in (None, FieldKind.LABEL) and not labels:
        labels = _infer_labels(column, rows, sop_text)
        if kind is FieldKind.LABEL and rows and not labels:
            problems.add(
                FILE, f'{where} needs "labels": a list of the column\'s values could give answers away.'
            )
        kind = FieldKind.LABEL if labels else FieldKind.TEXT
    if rows and not filled and declared_kind(declared) is None and column in rows[0]:
        problems.add(FILE, f"the output column {quote(column)} is blank in every row. Fill in the answers.")
    return DecisionField(
        name=field_name(column),
        column=column,
        kind=kind or FieldKind.TEXT,
        labels=tuple(sorted(labels)),
        optional=len(filled) < len(values) if declared.optional is None else declared.optional,
        tolerance=declared.tolerance,
        description=declared.description,
    )


def _check_distinct(labels: Sequence[str], where: str, problems: Problems) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        form = normalise_label(label)
        if not form:
            problems.add(FILE, f'{where} has a blank label. Remove it and set "optional": true.')
        elif form in seen:
            problems.add(
                FILE,
                f"{where} has the labels {quote(seen[form])} and {quote(label)}, which are equal "
                "once case and separators are ignored. Keep one.",
            )
        seen[form] = label


def _infer_labels(column: str, rows: Rows, sop_text: str) -> list[str]:
    """The column's values if they are few and repeat, and if listing them points to no task's answer."""
    counts = Counter(str(row[column]).strip() for row in rows if not _blank(row.get(column)))
    spellings: dict[str, list[str]] = {}
    for text in counts:
        spellings.setdefault(normalise_label(text), []).append(text)
    # A list of one would be every task's answer.
    if not 2 <= len(spellings) <= min(_MOST_INFERRED_LABELS, counts.total() // 2):
        return []
    sop = normalise_label(sop_text)
    unnamed = {form for form in spellings if form not in sop}
    lone = {form for form in unnamed if sum(counts[text] for text in spellings[form]) == 1}
    if len(lone) * 2 > len(spellings) or _quotes_own_task(column, rows, lone):
        return []
    return [min(texts, key=lambda t: (t not in sop_text, -counts[t], t)) for texts in spellings.values()]


def _quotes_own_task(column: str, rows: Rows, forms: set[str]) -> bool:
    """Whether one of these labels holds a cell of its own row, as "refund A-1041" holds an order's id."""
    for row in rows if forms else ():
        form = normalise_label(str(row.get(column)))
        if form in forms:
            cells = (normalise_label(str(cell)) for name, cell in row.items() if name != column)
            if any(len(cell) > 2 and cell in form for cell in cells):
                return True
    return False


def check_labels(
    fields: Sequence[DecisionField], rows: Rows, where: Callable[[int], str], problems: Problems
) -> None:
    """Note each row whose label is no value of its field: no agent could get that task right."""
    for field in fields:
        fine: set[tuple[type, Any]] = set()
        for index, row in enumerate(rows):
            if field.column not in row:
                continue
            value = row[field.column]
            if not isinstance(value, list | dict) and (type(value), value) in fine:
                continue
            try:
                field.read(value)
            except InvalidDecisionError:
                entry = f"decision.{field.column} in {FILE}"
                if _blank(value):
                    message = f'is blank. Fill it in, or set "optional": true under {entry}.'
                else:
                    message = f"is {quote(value)}, not {field.expects}. Correct it, or {entry}."
                problems.add(where(index), f"{field.column} {message}", kind=f"bad labels in {field.column}")
            else:
                fine.add((type(value), value))
