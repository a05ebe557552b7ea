"""Loads one bundle's folder. Every fault found is reported in one BundleError."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sop_bundles.bundle import Bundle, Reference, Toolbox
from sop_bundles.discovery import SOP_FILES, BundleSource, source_at
from sop_bundles.loader import metadata as metadata_file
from sop_bundles.loader import toolspecs
from sop_bundles.loader.column_types import table_cases
from sop_bundles.loader.decision_fields import check_labels, make_fields, needs_inference
from sop_bundles.loader.files import first_file, read_json, read_text
from sop_bundles.loader.metadata import Metadata, parse_metadata
from sop_bundles.loader.problems import MissingToolsError, Problems, quote
from sop_bundles.loader.process_rules import check_conditions, check_tool_names, idle_conditions, rules_for
from sop_bundles.loader.table_file import TABLE_FILES, read_table
from sop_bundles.loader.table_warnings import check_outer_rows, table_warnings, unreachable_lookups
from sop_bundles.loader.tasks import DEFAULT_CASES, Cases, check_ids, generate_cases
from sop_bundles.loader.user_code import FileReference, import_builtin
from sop_bundles.sop_bench import find_overlay
from sop_bundles.sop_bench.overlay import Overlay
from sop_bundles.tools.toolbox import BundleToolbox, ToolFunction, lookup_spec
from sop_bundles.tools.worker_pool import WorkerPool, read_code
from sop_mcp._util.strict_json import content_hash
from sop_mcp.decision import DecisionField
from sop_mcp.errors import BundleError, did_you_mean
from sop_mcp.records import Origin, PlanOptions, Procedure, Task, TaskKey, ToolSpec

DEFAULT_OPTIONS = PlanOptions()
_KEPT_UNDER_ORIGINAL = ("decision", "answer_tools")


@dataclass
class _Draft:
    """What has been read so far."""

    source: BundleSource
    options: PlanOptions
    problems: Problems
    metadata: Metadata
    cases: Cases | None = None
    sample: Sequence[Mapping[str, Any]] = ()
    """The rows from which undeclared parts of the fields are inferred."""
    overlay: Overlay | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def generated(self) -> bool:
        return (self.source.path / "cases.py").is_file()

    @property
    def repairs(self) -> Overlay | None:
        return None if self.options.original else self.overlay

    @property
    def origin(self) -> Origin:
        if self.overlay is None:
            return Origin.BUILTIN if self.source.builtin else Origin.USER
        return Origin.OVERLAY if self.repairs else Origin.ORIGINAL


def load_bundle(
    source: BundleSource | Path, options: PlanOptions = DEFAULT_OPTIONS, *, tool_timeout: float = 30.0
) -> Bundle:
    """Read and check a bundle. A user's `tools.py` is not run until a tool is called."""
    source = source if isinstance(source, BundleSource) else source_at(Path(source))
    if not source.path.is_dir():
        raise BundleError(f"{source.path} is not a folder. Give the folder that holds the SOP.")
    draft = _read_cases(source, options)
    metadata, cases, problems = draft.metadata, draft.cases, draft.problems
    text = _read_sop(source.path, metadata, problems)
    tools = _read_tools(draft)
    fields = make_fields(metadata, draft.sample, text, problems)
    if cases is None:
        raise problems.error()
    _check_cases(draft, cases, fields)
    inputs = _input_columns(draft, cases.columns)
    toolbox, code = _toolbox(draft, tools, tool_timeout)
    problems.raise_any()
    draft.warnings += cases.warnings
    if draft.origin is Origin.USER and not draft.generated:
        draft.warnings += table_warnings(cases, metadata, fields)
    if draft.origin is Origin.USER and code is None:
        draft.warnings += unreachable_lookups(cases, metadata, inputs)
    if draft.origin is Origin.USER and (not draft.generated or len(cases.rows) >= DEFAULT_CASES):
        draft.warnings += idle_conditions(metadata, cases.rows)

    procedure = Procedure(
        name=source.name, text=text, tools=tuple(tools), fields=fields, description=metadata.description
    )
    outputs = set(metadata.output_columns)
    revealing = [name for name, lookup in metadata.lookups.items() if outputs.intersection(lookup.columns)]
    bundle = Bundle(
        procedure=procedure,
        procedure_hash=_procedure_hash(procedure, metadata, inputs, code),
        tasks=[
            Task(task_id, {column: row[column] for column in inputs if column in row}, row, row_hash)
            for task_id, row, row_hash in zip(cases.ids, cases.rows, cases.hashes, strict=True)
        ],
        toolbox=toolbox,
        key=_key_function(metadata, procedure),
        reference=_reference(draft),
        origin=draft.origin,
        path=source.path,
        options=options,
        enforce_arguments=metadata.arguments == "enforce",
        distractors=tuple(metadata.distractors),
        answer_tools=tuple(dict.fromkeys([*metadata.answer_tools, *revealing])),
        warnings=tuple(draft.warnings),
    )
    if options.distractors is None and not options.faults and not options.noise:
        return bundle
    from sop_bundles.ablations import apply_ablations  # kept out of a plain server's start

    return apply_ablations(bundle)


def _read_cases(source: BundleSource, options: PlanOptions) -> _Draft:
    folder, problems = source.path, Problems(source.path)
    raw = _read_metadata(folder, problems)
    draft = _Draft(source, options, problems, Metadata() if raw is None else parse_metadata(raw, problems))
    if draft.generated:
        _generate(draft)
        return draft
    path = first_file(folder, *TABLE_FILES)
    if path is None:
        problems.add("data.csv", "is missing. Put one task a row in it or in data.xlsx, or write cases.py.")
        return draft
    if path.suffix == ".csv" and path.with_suffix(".xlsx").is_file():
        draft.warnings.append(
            f"The tasks come from {path.name}. To use {path.stem}.xlsx, remove {path.name}."
        )
    expected = [column for column, _ in draft.metadata.named_columns()]
    table = read_table(path, expected, draft.metadata.encoding, problems)
    if table is None:
        return draft
    draft.overlay = None if source.builtin else find_overlay(folder, table.header)
    if draft.overlay is not None and raw is not None and not problems:
        ours = draft.overlay.metadata
        if options.original:
            counted = () if options.distractors is None else ("distractors",)  # the folder's stubs
            ours = {key: ours[key] for key in (*_KEPT_UNDER_ORIGINAL, *counted) if key in ours}
        else:
            draft.warnings += draft.overlay.warnings(folder)
        draft.metadata = parse_metadata({**raw, **ours}, problems)
    draft.cases = table_cases(table, draft.metadata, problems)
    draft.sample = draft.cases.rows
    return draft


def _generate(draft: _Draft) -> None:
    source = draft.source

    def generate(seed: int, count: int) -> Cases | None:
        path = source.path / "cases.py"
        return generate_cases(
            path, source.name, draft.metadata, seed, count, draft.problems, builtin=source.builtin
        )

    chosen = (draft.options.seed, draft.options.cases or DEFAULT_CASES)
    draft.cases = generate(*chosen)
    named = {column for column, _ in draft.metadata.named_columns()}
    if draft.cases is not None and (needs_inference(draft.metadata) or named - set(draft.cases.columns)):
        # Always the same sample: the labels of a small run, listed, would be its answers.
        sample = draft.cases if chosen == (0, DEFAULT_CASES) else generate(0, DEFAULT_CASES)
        if sample is not None:
            draft.sample = sample.rows if needs_inference(draft.metadata) else ()
            columns = dict.fromkeys([*sample.columns, *draft.cases.columns])  # a few cases may lack some
            draft.cases = replace(draft.cases, columns=list(columns))
    if table := first_file(source.path, *TABLE_FILES):
        draft.warnings.append(f"The tasks come from cases.py; {table.name} is not read as tasks.")


def _check_cases(draft: _Draft, cases: Cases, fields: Sequence[DecisionField]) -> None:
    metadata, problems = draft.metadata, draft.problems
    for column, key in dict(metadata.named_columns()).items():
        if column not in cases.columns:
            hint = did_you_mean(column, cases.columns) or " Add it, or correct the name."
            problems.add(
                cases.file, f"has no column {quote(column)}, which {key} in metadata.json names.{hint}"
            )
    check_ids(cases, problems)
    check_labels(fields, cases.rows, cases.where, problems)
    check_conditions(metadata, fields, cases.rows, problems)
    if draft.overlay is None and not draft.generated:
        check_outer_rows(cases, metadata, problems)


def _read_metadata(folder: Path, problems: Problems) -> dict[str, Any] | None:
    path = folder / metadata_file.FILE
    if not path.is_file():
        problems.add(
            path.name, 'is missing. It needs at least {"output_columns": ["<the column to decide>"]}.'
        )
        return None
    raw = read_json(path, problems)
    if raw is not None and not isinstance(raw, dict):
        problems.add(path.name, 'must be an object, such as {"output_columns": ["decision"]}.')
        return None
    return raw


def _read_sop(folder: Path, metadata: Metadata, problems: Problems) -> str:
    path = first_file(folder, *SOP_FILES)
    if path is None:
        problems.add("sop.txt", "is missing. Put the procedure's text in sop.txt or sop.md.")
        return ""
    text = read_text(path, problems, encoding=metadata.encoding)
    if text is not None and not text.strip():
        problems.add(path.name, "is empty. Put the procedure's text in it.")
    return text or ""


def _read_tools(draft: _Draft) -> list[ToolSpec]:
    folder, metadata, problems = draft.source.path, draft.metadata, draft.problems
    path, before = folder / toolspecs.FILE, len(problems)
    tools = []
    if path.is_file():
        # Checking against the meta-schema is slow. Tests do it for the schemas that we ship or have audited.
        audited = draft.source.builtin or (draft.repairs is not None and not draft.warnings)
        tools = toolspecs.read_toolspecs(path, problems, validate=not audited)
    elif draft.overlay is not None or (folder / "tools.py").is_file():
        problems.add(path.name, "is missing. It describes the tools to the agent.")
    readable = len(problems) == before
    if draft.repairs and readable:
        tools = draft.repairs.toolspecs(tools)
    described = {tool.name for tool in tools}
    rows = draft.cases.rows if draft.cases else ()
    tools += [lookup_spec(name, one, rows) for name, one in metadata.lookups.items() if name not in described]
    draft.warnings += toolspecs.check_tools(tools, problems)
    if readable and not (before and not metadata.lookups):  # else every name might be reported as unknown
        check_tool_names(metadata, tools, problems)
    return tools


def _input_columns(draft: _Draft, columns: Sequence[str]) -> list[str]:
    metadata = draft.metadata
    withheld = {*metadata.output_columns, *metadata.tag_columns}
    for tool, lookup in metadata.lookups.items():
        if lookup.key in withheld:
            message = f"the key of lookups.{tool} is an output or tag, so it would confirm a guess."
            draft.problems.add(metadata_file.FILE, f"{message} Use an input column.")
        for column in (column for column in lookup.columns if column in metadata.tag_columns):
            message = f"lookups.{tool} returns the tag column {quote(column)}, which agents must not see."
            draft.problems.add(metadata_file.FILE, f"{message} Remove it from one of the two.")
    if metadata.input_columns is None:
        withheld |= {c for one in metadata.lookups.values() for c in one.columns if c != one.key}
        return [column for column in columns if column not in withheld]
    for column in (column for column in metadata.input_columns if column in withheld):
        draft.warnings.append(f"{quote(column)} is in input_columns, but outputs and tags are withheld.")
    return [column for column in dict.fromkeys(metadata.input_columns) if column not in withheld]


def _toolbox(draft: _Draft, tools: Sequence[ToolSpec], timeout: float) -> tuple[Toolbox, str | None]:
    """The tools' implementation, and the text of the user's code that it runs."""
    path, lookups = draft.source.path / "tools.py", draft.metadata.lookups
    functions: Mapping[str, ToolFunction] | None = draft.repairs.functions if draft.repairs else None
    if draft.source.builtin and path.is_file():
        module = vars(import_builtin(path))
        functions = {tool.name: module[tool.name] for tool in tools if tool.name in module}
    coded = [tool.name for tool in tools if tool.name not in lookups]
    if functions is not None or not coded:
        return BundleToolbox(functions or {}, lookups, None), None
    if not path.is_file():
        if draft.overlay is not None:
            raise MissingToolsError(
                f"{draft.source.name} needs its own tools.py, which is not in {draft.source.path}. "
                "Point --bundles at a full clone of SOP-Bench"
                + (", or leave out --original." if draft.overlay.functions is not None else ".")
            )
        draft.warnings.append(f"No look-up or tools.py implements {', '.join(coded)}; calls will fail.")
        return BundleToolbox({}, lookups, None), None
    code = read_code(path, draft.problems)
    return BundleToolbox({}, lookups, WorkerPool(path, code, coded, draft.options.seed, timeout)), code


def _reference(draft: _Draft) -> Reference | None:
    if draft.overlay is not None:
        return draft.overlay.reference
    path = draft.source.path / "reference.py"
    return FileReference(path, builtin=draft.source.builtin) if path.is_file() else None


def _procedure_hash(procedure: Procedure, metadata: Metadata, inputs: Sequence[str], code: str | None) -> str:
    """Of all that shapes an episode besides its task, and of nothing that an editor changes unasked."""
    return content_hash(
        {
            "text": [line.rstrip() for line in procedure.text.strip().split("\n")],
            "tools": {tool.name: [tool.description, tool.input_schema] for tool in procedure.tools},
            "fields": [one.model_dump(mode="json", exclude_defaults=True) for one in procedure.fields],
            "inputs": sorted(inputs),
            "lookups": {name: [one.key, sorted(one.columns)] for name, one in metadata.lookups.items()},
            "arguments": metadata.arguments,
            "code": code,
        }
    )


def _key_function(metadata: Metadata, procedure: Procedure) -> Callable[[Task], TaskKey]:
    fields, specs = procedure.fields, {tool.name: tool for tool in procedure.tools}

    def key(task: Task) -> TaskKey:
        row = task.row
        return TaskKey(
            labels={one.name: one.read(row.get(one.column)) for one in fields},
            tags={name: str(row[name]) for name in metadata.tag_columns if row.get(name) is not None},
            rules=rules_for(metadata.process, specs, row) if metadata.process else None,
        )

    return key
