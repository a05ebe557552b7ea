"""Writes the bundle's files from the approved stages, and checks the result."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from sop_bundles.audit import audit_bundle
from sop_bundles.loader.load import load_bundle
from sop_clients.author.options import Disagreement, Result
from sop_clients.author.questions import open_questions
from sop_clients.author.rule_rows import rows_of, rules_csv
from sop_clients.author.stages import Work
from sop_clients.author.trial import RULES_FILE, bundle_files, loaded, read_parts, task_id, with_pictures
from sop_clients.author.workspace import Job, Workspace, read_file, text_hash, write_file
from sop_mcp._util.strict_json import content_hash
from sop_mcp.errors import SopError


def assemble(work: Work, space: Workspace) -> bool:
    """False if the user has edited one of the files. Such an edit stands, and is never replaced."""
    job = space.job
    files = bundle_files(work, None if work.bundle else _record(work, job))
    own = read_parts(work.bundle)[0].rules if work.bundle else None
    if own and rules_csv(rows_of(own)) != files[RULES_FILE]:
        kept = own.path.replace(space.earlier(own.path.name))
        space.tell(
            f"The rules are in {space.bundle / RULES_FILE}. What {own.path.name} held is kept as {kept}."
        )
    elif own:
        return True  # they are there already, perhaps as the user saved them
    present = {name: read_file(space.bundle / name) for name in (*files, *job.bundle)}
    edited = {
        name
        for name, text in present.items()
        if text not in (None, files.get(name)) and text_hash(text) not in job.bundle.get(name, ())
    }
    if both := sorted(name for name in edited if text_hash(files.get(name)) not in job.bundle.get(name, ())):
        raise SopError(
            f"{', '.join(both)} in {space.bundle} did not come from the stages, so nothing was replaced. "
            f"Make the change in {space.folder} and move the file away; or go on editing the bundle itself, "
            "and use `sop-mcp check` in place of `author`."
        )
    # Both versions count as ours while the files are written, in case that is interrupted.
    for name, text in files.items():
        job.bundle.setdefault(name, []).append(content_hash(text))
    space.save()
    due = {name: text for name, text in files.items() if name not in edited and present[name] != text}
    for path, data in with_pictures(work, due).items():
        write_file(space.bundle / path, data)
    for name in present.keys() - files.keys():
        (space.bundle / name).unlink(missing_ok=True)
    job.bundle = {name: [content_hash(text)] for name, text in files.items()}
    space.save()
    return not edited


def _record(work: Work, job: Job) -> dict[str, Any]:
    """Who wrote each stage, and who reviewed it."""
    written = {name: job.stages[name] for name in work.texts if name != "draft" or job.source is None}
    stages = {
        name: {
            "by": one.by or (job.answered_by if one.written else None),
            "edited": one.approved != one.written,
        }
        for name, one in written.items()
    }
    unreviewed = [name for name, one in written.items() if not one.reviewed]
    model, own = stages["cases"]["by"], sum(case.row is not None for case in work.cases)
    labels = f"model-labelled by {model}" if model else "to be taken as model-labelled (no model was named)"
    sentences = [
        f"Model-written from {'a written SOP' if job.source else 'a title'} with sop-mcp author;",
        f"{labels}{', then edited' if stages['cases']['edited'] else ''}.",
        f"Nobody reviewed these stages: {', '.join(unreviewed)}." if unreviewed else None,
        job.provenance,
        f"{own} of the cases, and the values that it holds, come from a workbook." if own else None,
    ]
    return {
        "provenance": " ".join(filter(None, sentences)),
        "authoring": {
            "labelled_by": model,
            "stages": stages,
            "unreviewed_stages": unreviewed,
            "open_questions": open_questions(work.texts["sop"]),
        },
    }


def check(space: Workspace) -> Result:
    """What `sop-mcp check` finds. This runs the bundle's code."""
    with closing(load_bundle(space.bundle)) as bundle:
        for warning in bundle.warnings:
            space.warn(warning)
        untested = [row.says for row in bundle.rule_rows if row.says and not row.then]
        return Result(status="done", audit=audit_bundle(bundle), untested=untested)


def disagreements(work: Work) -> Iterator[Disagreement]:
    """Unlike the loader, this takes a blank label for an answer."""
    with loaded(work, labelled=True) as typed, loaded(work, labelled=False) as ruled:
        for number, case in enumerate(work.cases, 1):
            label, key = (one.key(one.tasks_by_id[task_id(case)]) for one in (typed, ruled))
            fields = typed.procedure.fields
            if differing := [f.name for f in fields if not f.equal(key.labels[f.name], label.labels[f.name])]:
                clauses = (clause for name in differing for clause in key.decided_by.get(name, ()))
                yield Disagreement(
                    case=number,
                    task_id=task_id(case),
                    label=label.labels,
                    why=case.why,
                    reference=key.labels,
                    rules=list(dict.fromkeys(clause.rule for clause in clauses if clause.rule)),
                )
