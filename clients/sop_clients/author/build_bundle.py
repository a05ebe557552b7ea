"""Makes the bundle's files from the approved stages, and checks the result."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sop_bundles.audit import Audit, Kind, audit_bundle
from sop_bundles.discovery import SOP_FILES
from sop_bundles.loader.load import load_bundle
from sop_bundles.loader.table_file import TABLE_FILES
from sop_bundles.reference import run_reference
from sop_clients.author.options import Disagreement
from sop_clients.author.stage_order import Work
from sop_clients.author.stages.schema import NUMERIC, Outcome
from sop_clients.author.workspace import Job, Workspace, read_file, text_hash, write_file
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError

_BUNDLE_FILES = {
    *SOP_FILES,
    *TABLE_FILES,
    "metadata.json",
    "toolspecs.json",
    "tools.py",
    "cases.py",
    "reference.py",
}
_COLUMN_TYPES = {"date": "text", "list": "json"}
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
        "toolspecs.json": _json([spec.model_dump(by_alias=True) for spec in work.specs]),
        **{f"{name}.py": work.texts[name] for name in ("tools", "reference") if name in work.texts},
        "metadata.json": _json(_metadata(work, space.job)),
    }
    job, present = space.job, {path.name: read_file(path) for path in bundle_files(space.bundle)}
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


def _table(work: Work) -> str:
    columns = [*work.schema.data, *(outcome.name for outcome in work.schema.outcomes)]
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(["task_id", *columns, "branch", "kind"])
    for case in sorted(work.cases, key=lambda case: case.task_id):
        row = case.data | case.outcome
        writer.writerow([case.task_id, *(_cell(row[name]) for name in columns), case.branches[-1], case.kind])
    return table.getvalue()


def _decision(outcome: Outcome) -> dict[str, Any]:
    kind = "number" if outcome.type in NUMERIC else "boolean" if outcome.type == "boolean" else "text"
    return {
        **({"type": "label", "labels": outcome.values} if outcome.values else {"type": kind}),
        **({"tolerance": outcome.tolerance} if outcome.tolerance else {}),
        "optional": outcome.nullable,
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
    unreviewed = [name for name in stages if not job.stages[name].reviewed]
    return {
        "description": schema.description,
        "provenance": _provenance(stages["cases"]["by"], bool(stages["cases"]["edited"]), job, unreviewed),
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
            warn(warning)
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
                    )
                )
    return audit, disagreements
