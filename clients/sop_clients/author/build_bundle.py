"""Makes the bundle's files from the approved stages, and checks the result."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sop_bundles.audit import Audit, Kind, audit_bundle
from sop_bundles.files.sheets.table_file import TABLE_FILES
from sop_bundles.key.key import KeyedBundle
from sop_bundles.key.reference import Solution, run_reference
from sop_bundles.loader.load import load_bundle
from sop_clients.author.actions import action_rows, table_declarations, table_tools
from sop_clients.author.options import Disagreement
from sop_clients.author.stage_order import Work
from sop_clients.author.stages.records import Table
from sop_clients.author.stages.schema import NUMERIC, Outcome
from sop_clients.author.workspace import Job, Workspace, read_file, text_hash, write_file
from sop_mcp._util.strict_json import content_hash
from sop_mcp.effects.compare import compare_changes
from sop_mcp.errors import SopError
from sop_mcp.records import Task

_BUNDLE_FILES = {
    "sop.txt",
    "sop.md",
    "expected_actions.csv",
    *TABLE_FILES,
    "metadata.json",
    "toolspecs.json",
    "tools.py",
    "cases.py",
    "reference.py",
}
_COLUMN_TYPES = {"date": "text", "list": "json"}
_DOCUMENTS = "documents"
_FORMULA_STARTS = ("=", "+", "-", "@")


def bundle_files(folder: Path) -> list[Path]:
    """The files in a folder that the loader would take as part of a bundle."""
    return (
        sorted(path for path in folder.iterdir() if path.name.lower() in _BUNDLE_FILES)
        if folder.is_dir()
        else []
    )


def assemble(work: Work, space: Workspace) -> None:
    """Write the bundle, unless that would replace a file that we did not write."""
    files = {
        "sop.md": work.refinement.served,
        "data.csv": _table(work),
        **(
            {"toolspecs.json": _json([one.model_dump(by_alias=True) for one in work.specs])}
            if work.specs
            else {}
        ),
        **{f"{_DOCUMENTS}/{name}.md": text for name, text in work.documents.items()},
        **{f"tables/{table.name}.csv": _records(work, table) for table in work.schema.tables},
        **({"expected_actions.csv": _csv(action_rows(work))} if work.schema.actions else {}),
        **{f"{name}.py": work.texts[name] for name in ("tools", "reference") if name in work.texts},
        "metadata.json": _json(_metadata(work, space.job)),
    }
    job = space.job
    names = dict.fromkeys([*(path.name for path in bundle_files(space.bundle)), *files, *job.bundle])
    present = {name: text for name in names if (text := read_file(space.bundle / name)) is not None}
    changed = [
        name
        for name, text in present.items()
        if text != files.get(name) and text_hash(text) not in job.bundle.get(name, ())
    ]
    if changed:
        raise SopError(
            f"{', '.join(changed)} in {space.bundle} did not come from the stages, so nothing was replaced. "
            f"Make the change in {space.folder} and move the file away; or go on editing the bundle itself, "
            "and use `sop-mcp check` in place of `author`."
        )
    # Both versions count as ours while the files are written, in case that is interrupted.
    for name, text in files.items():
        job.bundle.setdefault(name, []).append(content_hash(text))
    space.save()
    for name, text in files.items():
        if present.get(name) != text:
            write_file(space.bundle / name, text)
        for picture, data in space.pictures(text).items() if name.endswith(".md") else ():
            write_file((space.bundle / name).with_name(picture), data)
    for name in present.keys() - files.keys():
        (space.bundle / name).unlink()
    job.bundle = {name: [content_hash(text)] for name, text in files.items()}
    space.save()


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, str):
        # After a space a spreadsheet sees no formula, and the loader trims the space off.
        return f" {value}" if value.startswith(_FORMULA_STARTS) else value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return table.getvalue()


def _table(work: Work) -> str:
    columns = [*work.schema.data, *(outcome.name for outcome in work.schema.outcomes)]
    rows = [["task_id", *columns, "branch", "kind"]]
    for case in sorted(work.cases, key=lambda case: case.task_id):
        row = case.data | case.outcome
        rows.append([case.task_id, *(row[name] for name in columns), case.branches[-1], case.kind])
    return _csv(rows)


def _records(work: Work, table: Table) -> str:
    sheet = work.workbook[table.sheet]
    added = ([row[name] for name in sheet.columns] for row in work.case_file.records.get(table.name, ()))
    return _csv([sheet.columns, *sheet.rows.values(), *added])


def _decision(outcome: Outcome) -> dict[str, Any]:
    kind = "number" if outcome.type in NUMERIC else "boolean" if outcome.type == "boolean" else "text"
    return {
        **({"type": "label", "labels": outcome.values} if outcome.values else {"type": kind}),
        **({"tolerance": outcome.tolerance} if outcome.tolerance else {}),
        **({"list": True} if outcome.type == "list" else {}),
        "optional": outcome.nullable or outcome.type == "list",
        "description": outcome.description,
    }


def _metadata(work: Work, job: Job) -> dict[str, Any]:
    schema = work.schema
    stages = {
        name: {
            "by": one.by or (job.answered_by if one.written else None),
            "edited": one.approved != one.written,
        }
        for name, one in job.stages.items()
        if name in work.texts and (name != "draft" or job.source is None)
    }
    own = sum(case.row is not None for case in work.cases)
    unreviewed = [name for name in stages if not job.stages[name].reviewed]
    return {
        "description": schema.description,
        "provenance": _provenance(stages["cases"]["by"], bool(stages["cases"]["edited"]), job, unreviewed)
        + (f" {own} of the cases, and the values that it holds, come from a workbook." if own else ""),
        "authoring": {
            "labelled_by": stages["cases"]["by"],
            "stages": stages,
            "unreviewed_stages": unreviewed,
            "open_questions": work.refinement.open_questions,
        },
        "input_columns": [datum.name for datum in schema.inputs],
        "output_columns": [outcome.name for outcome in schema.outcomes],
        "tag_columns": ["branch", "kind"],
        "arguments": "enforce",
        "decimal": ".",
        "column_types": {
            datum.name: _COLUMN_TYPES.get(datum.type, datum.type)
            for datum in (*schema.data.values(), *schema.outcomes)
        },
        "decision": {outcome.name: _decision(outcome) for outcome in schema.outcomes},
        "lookups": {
            api.name: {"key": api.arguments[0].name, "columns": api.reveals}
            for api in work.apis
            if api.implementation == "lookup"
        },
        **({"documents": [f"{_DOCUMENTS}/{name}.md" for name in work.documents]} if work.documents else {}),
        **(
            {"tables": table_declarations(work), "table_tools": table_tools(work)} if work.ready_tools else {}
        ),
    }


def _provenance(model: object, edited: bool, job: Job, unreviewed: Sequence[str]) -> str:
    origin = "a title" if job.source is None else "a written SOP"
    labels = f"model-labelled by {model}" if model else "to be taken as model-labelled (no model was named)"
    return (
        f"Model-written from {origin} with sop-mcp author; {labels}{', then edited' if edited else ''}."
        + (f" Nobody reviewed these stages: {', '.join(unreviewed)}." if unreviewed else "")
        + (f" {job.provenance}" if job.provenance else "")
    )


def check(work: Work, folder: Path, warn: Callable[[str], None]) -> tuple[Audit, list[Disagreement]]:
    """What `sop-mcp check` finds, and each case that the reference disputes. This runs the bundle's code."""
    with closing(load_bundle(folder)) as bundle:
        for warning in bundle.warnings:
            warn(str(warning))
        for api in (api for api in work.apis if not api.reveals):
            warn(
                f"{api.name} seems to act, but what agents do with it is not graded. "
                'Move it to "actions" in the schema, so that a wrong action fails the case.'
            )
        audit = audit_bundle(bundle, max_tasks=len(bundle.tasks))
        disputed = {
            task for one in audit.findings if one.kind is Kind.REFERENCE_MISMATCH for task in one.tasks
        }
        disagreements = []
        for number, case in enumerate(work.cases, 1):
            if case.task_id in disputed:
                solution = run_reference(bundle, bundle.tasks_by_id[case.task_id])
                disagreements.append(
                    Disagreement(
                        case=number,
                        task_id=case.task_id,
                        label=case.outcome,
                        why=case.why,
                        reference=solution.decision,
                        error=solution.error,
                        changes=_differences(bundle, bundle.tasks_by_id[case.task_id], solution),
                    )
                )
    return audit, disagreements


def _differences(bundle: KeyedBundle, task: Task, solution: Solution) -> list[str]:
    expected = bundle.key(task).changes
    if expected is None:
        return []
    found = compare_changes(bundle.tables, expected, solution.events)
    missing = [f"missing: {change.describe()}" for change in found.missing]
    return missing + [f"unwanted: {change.describe()}" for change in found.unwanted]
