"""Checks a bundle's parts against each other, and builds the bundle from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from sop_bundles.bundle import Bundle, Toolbox
from sop_bundles.declarations.metadata import EXPECTED_ACTIONS, Metadata
from sop_bundles.declarations.section import FILE
from sop_bundles.files.problems import MissingToolsError, Problems, quote
from sop_bundles.key.decision_fields import Output, check_labels, read_outputs
from sop_bundles.key.process_rules import check_conditions, idle_conditions, rules_for
from sop_bundles.loader.code_files import code_files
from sop_bundles.loader.parts import Parts
from sop_bundles.loader.table_warnings import check_outer_rows, table_warnings, unreachable_lookups
from sop_bundles.loader.tasks import DEFAULT_CASES, NO_CASES, Cases, check_ids
from sop_bundles.tools.toolbox import BundleToolbox
from sop_bundles.tools.user_code import import_builtin
from sop_bundles.tools.worker_pool import WorkerPool, read_code
from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import DecisionField, FieldKind
from sop_mcp.errors import did_you_mean
from sop_mcp.records import Origin, Procedure, Task, TaskKey


def build_bundle(parts: Parts, problems: Problems) -> Bundle:
    """The bundle, or a BundleError with the faults found so far and here."""
    metadata, cases = parts.metadata, parts.cases
    outputs = read_outputs(metadata, parts.sample, parts.text, problems, typed_by_hand=not parts.generated)
    if cases is NO_CASES:
        raise problems.error()
    _check_cases(parts, outputs, problems)
    inputs = _input_columns(parts, problems)
    toolbox, code = _toolbox(parts, problems)
    problems.raise_any()
    procedure = Procedure(
        name=parts.source.name,
        text=parts.text,
        tools=tuple(parts.tools),
        fields=tuple(output.field for output in outputs),
        description=metadata.description,
    )
    graded = set(metadata.output_columns)
    revealing = [name for name, lookup in metadata.lookups.items() if graded.intersection(lookup.columns)]
    visible = _visible_columns(parts, inputs)
    places = cache(lambda: {task_id: place for place, task_id in enumerate(cases.ids)})
    bundle = Bundle(
        procedure=procedure,
        procedure_hash=_procedure_hash(parts, procedure, inputs, code),
        files_hash=content_hash({**parts.served, **_code_files(parts, code)}),
        where=lambda task: cases.where(places()[task.id]),
        visible_hash=lambda task: _visible_hash(cases, visible, places, task),
        question_tools=tuple(f"ask_{person}" for person in metadata.people),
        own_ids=not parts.generated and metadata.task_id_column in cases.columns,
        limits=parts.limits,
        generated=parts.generated,
        read_picture=parts.pictures.data,
        tasks=[
            Task(task_id, {column: row[column] for column in inputs if column in row}, row, row_hash)
            for task_id, row, row_hash in zip(cases.ids, cases.rows, cases.hashes, strict=True)
        ],
        toolbox=toolbox,
        key=_key_function(metadata, procedure, outputs),
        reference=parts.reference,
        origin=parts.origin,
        path=parts.source.path,
        options=parts.options,
        enforce_arguments=metadata.arguments == "enforce",
        distractors=tuple(metadata.distractors),
        answer_tools=tuple(dict.fromkeys([*metadata.answer_tools, *revealing])),
        warnings=(*parts.warnings, *_warnings(parts, outputs, inputs, code)),
    )
    for finish in parts.finish:
        bundle = finish(bundle)
    problems.raise_any()
    return replace(bundle, warnings=(*problems.warnings, *bundle.warnings))


def _check_cases(parts: Parts, outputs: Sequence[Output], problems: Problems) -> None:
    metadata, cases = parts.metadata, parts.cases
    for column, key in dict(metadata.named_columns()).items():
        if column not in cases.columns:
            hint = did_you_mean(column, cases.columns) or " Add it, or correct the name."
            problems.add(cases.file, f"has no column {quote(column)}, which {key} in {FILE} names.{hint}")
    check_ids(cases, metadata.task_id_column, problems)
    check_labels(outputs, cases.rows, cases.where, problems)
    check_conditions(metadata, [output.field for output in outputs], cases.rows, problems)
    if parts.origin is Origin.USER and not parts.generated:
        check_outer_rows(cases, metadata, problems)


def _withheld(parts: Parts) -> set[str]:
    return {*parts.metadata.output_columns, *parts.metadata.tag_columns, *parts.withheld}


def _input_columns(parts: Parts, problems: Problems) -> list[str]:
    metadata, withheld = parts.metadata, _withheld(parts)
    for tool, lookup in metadata.lookups.items():
        if lookup.key in withheld:
            message = f"the key of lookups.{tool} is an output or tag, so it would confirm a guess."
            problems.add(FILE, f"{message} Use an input column.")
        for column in (column for column in lookup.columns if column in metadata.tag_columns):
            message = f"lookups.{tool} returns the tag column {quote(column)}, which agents must not see."
            problems.add(FILE, f"{message} Remove it from one of the two.")
    if metadata.input_columns is None:
        withheld |= {c for one in metadata.lookups.values() for c in one.columns if c != one.key}
        return [column for column in parts.cases.columns if column not in withheld]
    return [column for column in dict.fromkeys(metadata.input_columns) if column not in withheld]


def _coded_tools(parts: Parts) -> list[str]:
    return [tool.name for tool in parts.tools if tool.name not in parts.implemented]


def _toolbox(parts: Parts, problems: Problems) -> tuple[Toolbox, str | None]:
    """The tools' implementation, and the text of the user's code that it runs."""
    source, functions, lookups = parts.source, parts.functions, parts.metadata.lookups
    path, coded = source.path / "tools.py", _coded_tools(parts)
    if source.builtin and path.is_file():
        module = vars(import_builtin(path))
        functions = {tool.name: module[tool.name] for tool in parts.tools if tool.name in module}
    if functions is not None or not coded:
        return BundleToolbox(functions or {}, lookups, None), None
    if path.is_file():
        code = read_code(path, problems)
        workers = WorkerPool(path, code, coded, parts.options.seed, parts.tool_timeout)
        return BundleToolbox({}, lookups, workers), code
    if parts.missing_tools_remedy:
        raise MissingToolsError(
            f"{source.name} needs its own tools.py, which is not in {source.path}. "
            + parts.missing_tools_remedy
        )
    return BundleToolbox({}, lookups, None), None


def _warnings(parts: Parts, outputs: Sequence[Output], inputs: Sequence[str], code: str | None) -> list[str]:
    metadata, cases, withheld = parts.metadata, parts.cases, _withheld(parts)
    found = [
        f"{quote(column)} is in input_columns, but outputs, tags and people's replies are withheld."
        for column in metadata.input_columns or ()
        if column in withheld
    ]
    found += cases.warnings
    if parts.origin is not Origin.USER:
        return found
    if code is None and (coded := _coded_tools(parts)):
        found.append(f"No look-up or tools.py implements {', '.join(coded)}; calls will fail.")
    if not parts.generated:
        found += table_warnings(cases, metadata, outputs)
    if code is None and parts.implemented == metadata.lookups.keys():
        found += unreachable_lookups(cases, metadata, inputs)
    if not parts.generated or len(cases.rows) >= DEFAULT_CASES:
        found += idle_conditions(metadata, cases.rows)
    return found


def _procedure_hash(parts: Parts, procedure: Procedure, inputs: Sequence[str], code: str | None) -> str:
    """Of all that shapes an episode besides its task, and of nothing that an editor changes unasked."""
    metadata = parts.metadata
    tools = [tool for tool in procedure.tools if tool.name not in parts.unhashed_tools]
    return content_hash(
        {
            "text": [line.rstrip() for line in procedure.text.strip().split("\n")],
            "tools": {tool.name: [tool.description, tool.input_schema] for tool in tools},
            "fields": [_hashed_field(field) for field in procedure.fields],
            "inputs": sorted(inputs),
            "lookups": {name: [one.key, sorted(one.columns)] for name, one in metadata.lookups.items()},
            "arguments": metadata.arguments,
            "code": code,
        }
    )


def _hashed_field(field: DecisionField) -> dict[str, Any]:
    """A column of ISO dates is hashed as the text field that it is in format 1, so that its runs resume."""
    hashed = field.model_dump(mode="json", exclude_defaults=True, exclude={"literal"})
    return hashed | {"kind": FieldKind.TEXT} if field.kind is FieldKind.DATE else hashed


def _code_files(parts: Parts, code: str | None) -> dict[str, str]:
    if code is None:
        return {}
    hashed = {FILE, "tools.py", "toolspecs.json", f"{EXPECTED_ACTIONS}.csv", f"{EXPECTED_ACTIONS}.xlsx"}
    hashed.update(path.name for path in (parts.tasks_file, parts.sop_path) if path)
    if parts.tasks_file:  # a copy in the other format holds labels too
        hashed.update(parts.tasks_file.with_suffix(suffix).name for suffix in (".csv", ".xlsx"))
    return code_files(parts.source.path, code, hashed | ({"tables"} if parts.metadata.tables else set()))


def _visible_columns(parts: Parts, inputs: Sequence[str]) -> set[str] | None:
    """The columns that an agent can reach; None where code gets the row and so may show any."""
    if _coded_tools(parts):
        return None
    looked_up = (column for one in parts.metadata.lookups.values() for column in (one.key, *one.columns))
    return {*inputs, *looked_up, *parts.withheld}


def _visible_hash(
    cases: Cases, columns: set[str] | None, places: Callable[[], dict[str, int]], task: Task
) -> str:
    return (
        task.hash if columns is None or not cases.hash_over else cases.hash_over(columns, places()[task.id])
    )


def _key_function(
    metadata: Metadata, procedure: Procedure, outputs: Sequence[Output]
) -> Callable[[Task], TaskKey]:
    specs = {tool.name: tool for tool in procedure.tools}

    def key(task: Task) -> TaskKey:
        row = task.row
        return TaskKey(
            labels={one.field.name: one.label(row) for one in outputs},
            tags={name: str(row[name]) for name in metadata.tag_columns if row.get(name) is not None},
            rules=rules_for(metadata.process, specs, row) if metadata.process else None,
        )

    return key
