"""Works out the decision fields from what `metadata.json` declares and the labels in the data."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sop_bundles.declarations.metadata import Metadata
from sop_bundles.declarations.section import FILE, FieldDeclaration
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.sheets.cells import NumberCell
from sop_bundles.files.sheets.columns import Column
from sop_bundles.folder.cases import Cases
from sop_mcp.decision import DecisionField, FieldKind, InvalidDecisionError, Scalar, Value, field_name
from sop_mcp.errors import did_you_mean
from sop_mcp.notation import SEVERAL_UNITS
from sop_mcp.records import HANDLE_ARGUMENT, RATIONALE_ARGUMENT
from sop_mcp.values import fold_choice, read_date, spells_blank

Rows = Sequence[Mapping[str, Any]]
MOST_INFERRED_CHOICES = 30


@dataclass(frozen=True)
class Output:
    """An output column: its decision field, and how its cells are read."""

    field: DecisionField
    values: Mapping[str, Any]
    """What texts stand for, such as 1200 for $1,200.00. The row keeps the text, for tools."""
    advice: tuple[str, str] | None = None
    """For a column that may be meant as a list in any order: how it is compared, and when to declare it."""

    def cell(self, row: Mapping[str, Any]) -> Any:
        cell = row.get(self.field.column)
        return self.values.get(cell, cell) if isinstance(cell, str) else cell

    def label(self, row: Mapping[str, Any]) -> Value:
        return self.field.read(self.cell(row))


def needs_inference(metadata: Metadata) -> bool:
    """Whether any field's type or choices have to come from the data."""
    declared = [metadata.decision.get(column, FieldDeclaration()) for column in metadata.output_columns]
    return any(one.kind in (None, FieldKind.LABEL) and not one.choices for one in declared)


def read_outputs(
    metadata: Metadata, sample: Rows, sop_text: str, columns: Mapping[str, Column], problems: Problems
) -> list[Output]:
    """One for each output column. `sample`, and a table's `columns`, supply what is not declared."""
    for column in metadata.decision:
        if column not in metadata.output_columns and (metadata.output_columns or metadata.tables):
            hint = did_you_mean(column, metadata.output_columns)
            problems.add(FILE, f"decision names {quote(column)}, which is not in output_columns.{hint}")
    outputs: dict[str, Output] = {}
    for column, name in zip(metadata.output_columns, _names(metadata.output_columns), strict=True):
        if name in (HANDLE_ARGUMENT, RATIONALE_ARGUMENT):
            problems.add(FILE, f"the output column {quote(column)} has a reserved name. Rename the column.")
        elif name in outputs:
            both = f"{quote(outputs[name].field.column)} and {quote(column)}"
            problems.add(FILE, f"the output columns {both} would both be the field {name!r}. Rename one.")
        elif not 0 < len(name) <= 64:
            problems.add(FILE, f"the output column {quote(column)} needs a name of 1 to 64 characters.")
        else:
            declared = metadata.decision.get(column, FieldDeclaration())
            _check_declaration(declared, f"decision.{column}", problems)
            field = _field(name, column, declared, sample, sop_text, problems)
            if column in columns and not field.is_list and column not in metadata.column_types:
                outputs[name] = _by_value(field, declared, columns[column], problems)
            else:
                outputs[name] = Output(field, {})
    return list(outputs.values())


def _names(columns: Sequence[str]) -> list[str]:
    """Model APIs take only ASCII names, so columns that differ in other letters alone are numbered."""
    alike = Counter(map(field_name, set(columns)))
    return [
        field_name(column)
        if column.isascii() or alike[field_name(column)] == 1
        else f"{field_name(column).strip('_')[:50] or 'field'}_{columns.index(column) + 1}"
        for column in columns
    ]


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _check_declaration(declared: FieldDeclaration, where: str, problems: Problems) -> None:
    if declared.choices and declared.kind is not FieldKind.LABEL:
        problems.add(FILE, f'{where} has choices, so its type must be "choice".')
    if declared.tolerance and declared.kind is not FieldKind.NUMBER:
        problems.add(FILE, f'{where} has a tolerance, so its type must be "number".')
    if declared.ordered and not declared.is_list:
        problems.add(FILE, f'{where} is ordered, so it needs "list": true.')
    seen: dict[str, str] = {}
    for choice in map(str.strip, declared.choices or ()):
        form = fold_choice(choice)
        if not form:
            problems.add(FILE, f'{where} has a blank choice. Remove it and set "optional": true.')
        elif form in seen:
            both = f"the choices {quote(seen[form])} and {quote(choice)}"
            message = f"{where} has {both}, which are equal once case and separators are ignored."
            problems.add(FILE, f"{message} Keep one.")
        seen[form] = choice


def _field(
    name: str, column: str, declared: FieldDeclaration, rows: Rows, sop_text: str, problems: Problems
) -> DecisionField:
    filled = [value for row in rows if not _blank(value := row.get(column))]
    kind, choices = declared.kind, [choice.strip() for choice in declared.choices or ()]
    listed = _item_kind(filled) if kind is None else None
    if listed or (kind is None and declared.is_list):
        kind = listed or FieldKind.TEXT
    elif kind is None and filled and all(isinstance(value, bool) for value in filled):
        kind = FieldKind.BOOLEAN
    elif kind is None and filled and all(type(value) in (int, float) for value in filled):
        kind = FieldKind.NUMBER
    elif kind in (None, FieldKind.LABEL) and not choices:
        choices = [] if declared.is_list else _infer_choices(column, rows, sop_text)
        if kind is FieldKind.LABEL and rows and not choices:
            reason = "a list of the column's values could give answers away"
            problems.add(FILE, f'decision.{column} needs "choices": {reason}.')
        kind = FieldKind.LABEL if choices else FieldKind.TEXT
    if rows and not filled and declared.kind is None and column in rows[0]:
        problems.add(FILE, f"the output column {quote(column)} is blank in every row. Fill in the answers.")
    optional = len(filled) < len(rows) if declared.optional is None else declared.optional
    words = (item for value in filled for item in (value if isinstance(value, list) else [value]))
    return DecisionField(
        name=name,
        column=column,
        kind=kind or FieldKind.TEXT,
        labels=tuple(sorted(choices)),
        optional=optional,
        tolerance=declared.tolerance,
        description=declared.description,
        is_list=declared.is_list or bool(listed),
        ordered=declared.ordered if declared.is_list else bool(listed),
        literal=optional and kind is FieldKind.TEXT and any(spells_blank(str(word)) for word in words),
    )


def _item_kind(lists: Sequence[Any]) -> FieldKind | None:
    """The kind of the items, if these are all lists of single values."""
    if not lists or not all(isinstance(one, list) for one in lists):
        return None
    items = [item for one in lists for item in one]
    if not all(isinstance(item, Scalar) and item != "" for item in items):
        return None
    types = set(map(type, items))
    return FieldKind.NUMBER if types and types <= {int, float} else FieldKind.TEXT


def _by_value(field: DecisionField, declared: FieldDeclaration, column: Column, problems: Problems) -> Output:
    """The field of a column whose texts may stand for amounts, dates, times, yes and no, or lists."""
    kind, values = _meanings(column)
    if declared.kind not in (None, kind) or not values:
        return Output(field, {}, None if declared.kind or field.choices else _list_advice(column))
    held = column.notation and any(isinstance(text, NumberCell) for text in values)
    if field.choices and not (held or _unfit_as_choices(kind, values, field.choices)):
        return Output(field, {})
    if column.doubt:
        problems.add(*column.fault)
    is_list = column.type == "json"
    unit = column.notation.unit if column.notation and kind is FieldKind.NUMBER else ""
    told = unit and (unit == "%" or not held)  # a workbook's currency is only a format of its number
    changed = {
        "kind": kind,
        "labels": (),
        "optional": field.optional or (declared.optional is None and None in values.values()),
        "description": f"{field.description or field.column + '.'} In {unit}." if told else field.description,
        "notation": column.notation if kind is FieldKind.TEXT else None,
    } | dict.fromkeys(("is_list", "ordered", "literal"), is_list)
    advice = ("is compared as a list, in order.", "If any order is right") if is_list else None
    return Output(DecisionField.model_validate(dict(field) | changed), values, advice)


def _meanings(column: Column) -> tuple[FieldKind, Mapping[str, Any]]:
    """The kind of field that fits all of a column's texts, and what each stands for there."""
    notation = column.notation
    if column.type == "json" and (kind := _item_kind(list(column.served.values()))):
        return kind, column.served
    if notation is None:
        return FieldKind.TEXT, {}
    blanks = dict.fromkeys(column.served)
    cells = {text: cell for text, cell in column.served.items() if not spells_blank(text)}
    values: dict[str, Any]
    if notation.kind == "number" and notation.unit != SEVERAL_UNITS:
        kind, values = FieldKind.NUMBER, {text: notation.amount(cell) for text, cell in cells.items()}
        values = {text: amount and float(amount[0]) for text, amount in values.items()}
    elif notation.kind == "boolean":
        kind, values = FieldKind.BOOLEAN, {text: notation.truth(text) for text in cells}
    else:
        kind, values = FieldKind.DATE, {text: read_date(notation.moment(text) or "") for text in cells}
    return (FieldKind.TEXT, blanks | cells) if None in values.values() else (kind, blanks | values)


def _list_advice(column: Column) -> tuple[str, str] | None:
    listed = [parts for text in column.served if len(parts := re.split("[,;]", text)) > 1]
    if column.type == "text" and len(listed) * 4 > len(column.served):
        short = all(len(part.split()) < 4 for parts in listed for part in parts)
        return ("is compared as one text.", "If its cells are lists") if short else None
    return None


def _unfit_as_choices(kind: FieldKind, values: Mapping[str, Any], choices: Sequence[str]) -> bool:
    """Whether two choices would be one value, such as $5 and $5.00, or a date would need its midnight."""
    meant = [values.get(choice) for choice in choices]
    timed = kind is FieldKind.DATE and any(":" in choice for choice in choices)
    return timed or len(set(map(repr, meant))) < len(meant)


def _infer_choices(column: str, rows: Rows, sop_text: str) -> list[str]:
    """The column's values if they are few and repeat, and if listing them points to no task's answer."""
    counts = Counter(str(row[column]).strip() for row in rows if not _blank(row.get(column)))
    spellings: dict[str, list[str]] = {}
    for text in counts:
        spellings.setdefault(fold_choice(text), []).append(text)
    # A list of one would be every task's answer.
    if not 2 <= len(spellings) <= min(MOST_INFERRED_CHOICES, counts.total() // 2):
        return []
    sop = fold_choice(sop_text)
    unnamed = {form for form in spellings if form not in sop}
    lone = {form for form in unnamed if sum(counts[text] for text in spellings[form]) == 1}
    if len(lone) * 2 > len(spellings) or (lone and any(_quotes_own_task(column, row, lone) for row in rows)):
        return []
    return [min(texts, key=lambda t: (t not in sop_text, -counts[t], t)) for texts in spellings.values()]


def _quotes_own_task(column: str, row: Mapping[str, Any], forms: set[str]) -> bool:
    """Whether its label is one of these and holds one of its cells, as "refund A-1041" holds an id."""
    form = fold_choice(str(row.get(column)))
    cells = (fold_choice(str(cell)) for name, cell in row.items() if name != column)
    return form in forms and any(len(cell) > 2 and cell in form for cell in cells)


def check_labels(outputs: Sequence[Output], cases: Cases, problems: Problems) -> None:
    """Note each row whose label is no value of its field: no agent could get that task right."""
    for output in outputs:
        column, entry = output.field.column, f"decision.{output.field.column} in {FILE}"
        fine: set[str] = set()
        for index, row in enumerate(cases.rows):
            try:
                if column in row and repr(row[column]) not in fine:
                    output.label(row)
                    fine.add(repr(row[column]))
            except InvalidDecisionError:
                message = f"is {quote(output.cell(row))}, not {output.field.expects}. Correct it, or {entry}."
                if _blank(output.cell(row)):
                    message = f'is blank. Fill it in, or set "optional": true under {entry}.'
                problems.add(cases.where(index), f"{column} {message}", kind=f"bad labels in {column}")
