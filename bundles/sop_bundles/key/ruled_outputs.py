"""Works out the decision fields of a bundle whose rules set them, and holds typed labels to the rules."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sop_bundles.declarations.section import FILE, FieldDeclaration
from sop_bundles.files.problems import Problems, quote
from sop_bundles.folder.cases import Cases
from sop_bundles.folder.folder import Folder
from sop_bundles.key.answers import ENDLESS, is_endless, refusing
from sop_bundles.key.decision_fields import MOST_INFERRED_CHOICES, Output, Rows, read_outputs
from sop_bundles.key.rules import BundleRules
from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import FieldKind
from sop_mcp.errors import BundleError
from sop_mcp.notation import Notation
from sop_mcp.records import Task
from sop_mcp.rule_values import from_json, has_loose
from sop_mcp.rules.comparing import fits
from sop_mcp.values import fold_choice, read_date


def ruled_outputs(folder: Folder, rules: BundleRules, problems: Problems) -> tuple[list[Output], Cases]:
    """The outputs, and the cases with the labels that the rules give."""
    cases, metadata = folder.cases, folder.metadata
    named = zip(cases.ids, cases.rows, cases.hashes, strict=True)
    tasks = [Task(task_id, {}, row, digest) for task_id, row, digest in named]
    with refusing(problems):
        given = sampled = [_labels(task, folder, rules) for task in tasks]
        if folder.sample is not cases.rows:
            others = (Task(str(at), {}, row, content_hash(row)) for at, row in enumerate(folder.sample))
            sampled = [_labels(task, folder, rules) for task in others]
    # A column that is typed throughout keeps the field that it has without rules. Made cases type none.
    makes_more = (folder.options.cases or 0) > len(tasks) and not folder.generated
    untyped = [c for c in rules.outputs if makes_more or any(row.get(c) is None for row in folder.sample)]
    declared = {column: _declaration(column, folder, rules, sampled) for column in untyped}
    undeclared = [column for column in untyped if declared[column].type is None]
    metadata = metadata.model_copy(update={"decision": metadata.decision | declared})
    sample = [
        {**row, **{c: one[c] for c in untyped}} for row, one in zip(folder.sample, sampled, strict=True)
    ]
    typed = {name: column for name, column in cases.compared.items() if name not in untyped}
    outputs = read_outputs(metadata, sample, folder.text, typed, problems)
    outputs = [_with_notation(one, sampled) if one.field.column in undeclared else one for one in outputs]
    for at, (row, labels) in enumerate(zip(cases.rows, given, strict=True)):
        for output in (one for one in outputs if one.field.column in labels):
            column = output.field.column
            if row.get(column) is not None and not _agrees(output, labels[column], row, rules):
                message = (
                    f"{column} is {quote(row[column])} for task {cases.ids[at]}, but "
                    f"{_source(tasks[at], column, rules)} gives {quote(labels[column])}. "
                    "Correct whichever is wrong, or leave the cell blank."
                )
                problems.add(cases.where(at), message, kind="labels that differ from the rules'")
    return outputs, replace(cases, rows=[{**row, **one} for row, one in zip(cases.rows, given, strict=True)])


def _labels(task: Task, folder: Folder, rules: BundleRules) -> dict[str, Any]:
    settings = rules.decision(task)
    for column, (value, setting) in settings.items():
        declared = folder.metadata.decision.get(column, FieldDeclaration())
        if setting.row is None:
            if not (declared.optional or declared.is_list):
                raise BundleError(
                    f"{rules.file_name}: no row gives {column} a value for task {task.id}. Add one with no "
                    f'when, or set "optional": true under decision.{column} in {FILE}.'
                )
        elif has_loose(value):
            raise BundleError(f"{rules.where(setting.row)}: {column} is no one value, as a decision must be.")
        elif is_endless(value) and not declared.tolerance:
            message = f"{column} is {value} for task {task.id}, {ENDLESS}"
            raise BundleError(f"{rules.where(setting.row)}: {message}")
    return {column: value for column, (value, _) in settings.items()}


def _source(task: Task, column: str, rules: BundleRules) -> str:
    with rules.scope(task) as scope:
        row = scope.setting(column, {}).row
    if row is None:
        return rules.file_name
    return f"rule {row.name} ({rules.where(row)})" if row.name else rules.where(row)


def _declaration(column: str, folder: Folder, rules: BundleRules, labels: Rows) -> FieldDeclaration:
    """Choices that the rules write out are the same for every task, so they give no answer away."""
    declared = folder.metadata.decision.get(column, FieldDeclaration())
    values = [one[column] for one in labels if one[column] is not None]
    choices = list({fold_choice(choice): choice for choice in reversed(rules.choices(column))}.values())
    if declared.optional is None and len(values) < len(labels):
        declared = declared.model_copy(update={"optional": True})
    if values and all(isinstance(value, list) for value in values):
        return declared.model_copy(update={"is_list": True})  # in any order, unless it is declared ordered
    if declared.choices or declared.is_list or declared.type not in (None, "choice", "label"):
        return declared
    if values and all(isinstance(value, str) and read_date(value) for value in values):
        return declared.model_copy(update={"type": "date"})
    listed = 2 <= len(choices) <= MOST_INFERRED_CHOICES
    return declared.model_copy(update={"choices": choices}) if listed else declared


def _with_notation(output: Output, labels: Rows) -> Output:
    """A time of day, or a date with one, is right in any spelling, as a typed one is."""
    field = output.field
    values = [one[field.column] for one in labels if one[field.column] is not None]
    if values and field.kind is FieldKind.TEXT and not field.is_list:
        for notation in (Notation(kind="time"), Notation(kind="date")):
            if all(map(notation.value, values)):
                return replace(output, field=field.model_copy(update={"notation": notation}))
    return output


def _agrees(output: Output, label: Any, row: Mapping[str, Any], rules: BundleRules) -> bool:
    typed = rules.world.columns(row)[output.field.column]
    return output.field.equal(label, output.cell(row)) or fits(typed, from_json(label))
