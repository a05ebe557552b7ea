"""Starts a job, or brings one up to date with what the command line says."""

from pydantic import TypeAdapter, ValidationError

from sop_bundles.discovery import SOP_FILES
from sop_bundles.files.sheets.table_file import TABLE_FILES
from sop_bundles.folder.cases import UNWRITTEN_CASE
from sop_clients.author.options import Request
from sop_clients.author.rule_rows import rows_of, rules_csv
from sop_clients.author.sources import Sources, check_length
from sop_clients.author.stages import STAGES, Sheet, Work
from sop_clients.author.trial import RULES_FILE, read_parts
from sop_clients.author.workspace import DOCUMENT, OWN_RULES, WORKBOOK, Workspace, text_hash, write_file
from sop_mcp.errors import SopError
from sop_mcp.values import clean_text

_SOURCE = STAGES["draft"].file
_OLD_HEADING = "## Questions for the author"
_BUNDLE_FILES = {*SOP_FILES[:2], *TABLE_FILES, "metadata.json", "toolspecs.json", "expected_actions.csv"}
_BUNDLE_FILES |= {"tools.py", "cases.py", "reference.py", "rules.csv", "rules.xlsx", "rules.yaml"}


def open_job(space: Workspace, request: Request) -> bool:
    """Whether only rules are to be written. A job that could not finish is refused before it begins."""
    folder, starts = space.bundle, request.sop is not None or bool((request.title or "").strip())
    rules_only = (folder / "metadata.json").is_file() if space.is_new else space.job.rules_only
    if space.is_new and not rules_only:
        if not starts:
            raise SopError(
                f"There is no job or bundle in {folder} yet. Start one with --sop FILE, or with --title to "
                "have the SOP drafted, and a line of --context."
            )
        if request.sop is None and not (request.context or "").strip():
            raise SopError("A draft needs --context: a line on who uses the procedure, and for what.")
        for path in (path for path in sorted(folder.glob("*")) if path.name.lower() in _BUNDLE_FILES):
            raise SopError(f"{path} is in the way of the bundle's own files. Move it, or name a new folder.")
    for_new = starts or request.workbook or request.cases or request.provenance
    if rules_only and (for_new or set(request.redo) - {"rules"}):
        raise SopError(
            f"{folder} is a bundle, so only its rules are written. Leave out the options for a new bundle, "
            "such as --sop and --cases, or name a new folder."
        )
    return rules_only


def upgrade(space: Workspace, request: Request) -> None:
    """Lets a job of format 1 go on with its sources, its questions and their answers."""
    job, file = space.job, STAGES["sop"].file
    if job.bundle and list(request.redo) == ["rules"]:
        job.rules_only, job.bundle = True, {}
    else:
        questions = (space.read(file) or "").partition(_OLD_HEADING)[2].lstrip()
        for path in sorted(space.folder.glob("[1-6]-*")):
            space.shelve(path.name)
        if questions:
            space.write(file, questions)
        space.warn(
            "An earlier version began this job. Its schema and cases must be written anew, and rules replace "
            f"its reference program. Agents get {_SOURCE} with your answers, so copy into it any refined "
            f"wording that you want. The files of the old stages are in {space.folder / 'earlier'}."
        )
    job.format, job.stages = 2, {name: one for name, one in job.stages.items() if name == "draft"}
    space.save()


def take_in(space: Workspace, request: Request, sources: Sources) -> Work:
    job = space.job
    for name in ("title", "context", "answered_by", "provenance"):
        if (given := getattr(request, name)) is not None:
            setattr(job, name, clean_text(given).strip())
    job.cases = request.cases or job.cases
    if job.source is not None and "draft" in request.redo and sources.sop is None:
        raise SopError("This SOP was not drafted. To replace its text, give --sop.")
    for name, data in sources.pictures.items():
        write_file(space.folder / name, data)
    if sources.sop is not None:
        _take_sop(space, request, sources.sop)
    for name, text in sources.files.items():
        _replace(space, name, text)
    job.documents = [path.stem for path in request.documents] or job.documents
    for name in request.redo:
        if name != "draft" or sources.sop is None:
            space.shelve(STAGES[name].file)
    work = _own_bundle(space) if job.rules_only else _new_bundle(space)
    space.save()
    return work


def _new_bundle(space: Workspace) -> Work:
    job = space.job
    try:
        workbook = TypeAdapter(dict[str, Sheet]).validate_json(space.read(WORKBOOK) or "{}")
    except ValidationError as error:
        raise SopError("The job's copy of the workbook is damaged. Give --workbook again.") from error
    return Work(
        title=job.title,
        context=job.context,
        least_cases=job.cases,
        documents={name: space.read(DOCUMENT.format(name)) or "" for name in job.documents or ()},
        workbook=workbook,
        pictures=space.pictures(),
    )


def _own_bundle(space: Workspace) -> Work:
    """Takes a copy of the rules that the user typed, since the writer's will stand in their place."""
    folder, tools = read_parts(space.bundle)
    if any(UNWRITTEN_CASE in row.values() for row in folder.cases.rows):
        space.warn(
            f"Replace the unwritten case in {folder.cases.file} first: rules can use only the cases' columns."
        )
    documents = {"": folder.text, **folder.documents}
    check_length(documents.values())
    if folder.rules and folder.rules.path == folder.tasks_file:
        raise SopError(
            f"The rules are a sheet of {folder.tasks_file}, which `author` does not change. "
            "Move that sheet to a workbook of its own, rules.xlsx."
        )
    own = rules_csv(rows_of(folder.rules))
    if folder.rules and text_hash(own) not in space.job.bundle.get(RULES_FILE, ()):
        _replace(space, OWN_RULES, own)
    for picture in folder.pictures.named_in(list(documents.values())):
        write_file(space.folder / picture.name, folder.pictures.data(picture))
    return Work(
        context=space.job.context,
        documents=documents,
        pictures=space.pictures(),
        bundle=space.bundle,
        own_rules=space.read(OWN_RULES) or "",
        names=(*folder.cases.columns, *folder.metadata.output_columns, *tools.tools),
    )


def _take_sop(space: Workspace, request: Request, text: str) -> None:
    job, present, anew = space.job, space.read(_SOURCE), "draft" in request.redo
    if not anew and present not in (None, text) and job.source not in (text_hash(text), text_hash(present)):
        raise SopError(
            f"{space.folder / _SOURCE} has been edited or drafted, and {request.sop} would replace it. "
            "Leave out --sop to go on with it, or add --redo draft."
        )
    if present is None or anew or text_hash(text) != job.source:
        _replace(space, _SOURCE, text)
    job.source = text_hash(text)


def _replace(space: Workspace, name: str, text: str) -> None:
    if space.read(name) != text:
        space.shelve(name)
        space.write(name, text)
