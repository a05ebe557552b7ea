"""Reads a bundle's SOP, its documents and the files that its cells name."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sop_bundles.declarations.section import FILE
from sop_bundles.documents.library import READ_TOOL, SOP_NAME
from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import MAX_IN_REPLY
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.reading import OFFICE_SUFFIXES, PICTURE_SUFFIXES, SUFFIXES, read_markdown
from sop_bundles.folder.folder import Folder
from sop_bundles.folder.shown_files import BundleFiles
from sop_mcp._util.strict_json import content_hash

MAX_DOCUMENTS = 1000
_UNREAD = (*OFFICE_SUFFIXES, ".csv", ".tsv", ".docm", ".ods", ".odp", ".rst", ".adoc", ".eml", ".msg")


def read_texts(folder: Folder, made: Mapping[str, str | bytes], problems: Problems) -> Folder:
    """The folder with its texts read and its `file` cells filled. `make_documents` gave `made`."""
    files = BundleFiles(folder.source.path, folder.pictures, problems, folder.metadata.encoding)
    documents = _made_documents(made, files, problems)
    text = documents.pop(SOP_NAME) if SOP_NAME in documents else _read_sop(folder, files, problems)
    _read_documents(folder, files, documents, problems)
    served = {f"document {name}": content_hash(text) for name, text in documents.items()}
    cases = folder.cases
    if columns := [column for column, kind in folder.metadata.column_types.items() if kind == "file"]:
        cases = replace(cases, rows=files.fill(cases.rows, columns, cases.where))
        served |= {f"file {name}": digest for name, digest in files.digests.items()}
    if len(folder.pictures.named_in(text)) > MAX_IN_REPLY:
        problems.warn(
            "many_pictures",
            "the SOP",
            f"has more than {MAX_IN_REPLY} pictures, and agents get the others only through {READ_TOOL}.",
            "Remove any that they do not need.",
        )
    return replace(folder, text=text, documents=documents, cases=cases, served=served)


def _read_sop(folder: Folder, files: BundleFiles, problems: Problems) -> str:
    path = folder.sop_path
    if path is None or (path.suffix.lower() == ".txt" and "![" not in folder.text):
        return folder.text
    try:
        # Unlike a document, an SOP under its usual name may be a link to a file elsewhere.
        text = files.keep(path.name, files.read(path))
    except DocumentError as error:
        problems.add(path.name, str(error))
        return ""
    if not text.strip():
        problems.add(path.name, "is empty. Put the procedure's text in it.")
    return text


def _made_documents(
    made: Mapping[str, str | bytes], files: BundleFiles, problems: Problems
) -> dict[str, str]:
    def linked(name: str) -> bytes:
        if not isinstance(data := made.get(name), bytes):
            raise DocumentError("is not among the files of make_documents. Add its bytes.")
        return data

    documents = {}
    for name, content in made.items():
        if isinstance(content, str):
            try:
                documents[PurePosixPath(name).stem] = files.keep(
                    name, read_markdown(content, Reading(name, linked))
                )
            except DocumentError as error:
                problems.add(name, str(error))
        elif not name.lower().endswith(PICTURE_SUFFIXES):
            problems.add(
                "cases.py", f"make_documents gave {quote(name)}, which is neither text nor a picture."
            )
    return documents


def _read_documents(
    folder: Folder, files: BundleFiles, documents: dict[str, str], problems: Problems
) -> None:
    sop = folder.sop_path and folder.sop_path.resolve()
    sources = {name.casefold(): "make_documents" for name in documents} | {SOP_NAME: "the SOP"}
    paths = dict.fromkeys(
        path for entry in folder.metadata.documents for path in _listed(entry, files, problems)
    )
    if len(paths) > MAX_DOCUMENTS:
        problems.add(
            FILE, f"names {len(paths):,} documents, over the limit of {MAX_DOCUMENTS:,}. Name fewer."
        )
        return
    for path in (path for path in paths if path != sop):
        file = path.relative_to(files.folder.resolve()).as_posix()
        name = unicodedata.normalize("NFC", path.stem)
        if sources.setdefault(name.casefold(), file) != file:
            problems.add(
                file, f"would have the name {quote(name)}, as {sources[name.casefold()]} has. Rename it."
            )
            continue
        try:
            documents[name] = files.document(file)
        except DocumentError as error:
            problems.add(file, str(error))
            continue
        if not documents[name].strip():
            problems.add(file, "is empty. Put its text in it, or remove it.")


def _listed(entry: str, files: BundleFiles, problems: Problems) -> Iterator[Path]:
    """The file that an entry of `documents` names, or the documents in that folder."""
    try:
        path = files.locate(entry)
    except DocumentError as error:
        problems.add(FILE, f"documents names {quote(entry)}, which {error}")
        return
    if not path.is_dir():
        yield path
        return
    if path == files.folder.resolve():  # whose notes and drafts may hold answers
        problems.add(FILE, "documents names the bundle's own folder. Name the files, or a folder inside it.")
        return
    inner = [one for one in sorted(path.rglob("*")) if one.is_file()]
    inner = [one for one in inner if not any(step[0] in ".~" for step in one.relative_to(path).parts)]
    found = [one for one in inner if one.suffix.lower() in SUFFIXES]
    if not found:
        problems.add(
            FILE, f"documents names {quote(entry)}, which holds no document. Add some, or remove it."
        )
    read = {one.stem for one in found}
    for one in (one for one in inner if one.suffix.lower() in _UNREAD and one.stem not in read):
        remedy = "Save it as text, Markdown, .docx, PDF or HTML, or move it out."
        problems.add(f"{entry.rstrip('/')}/{one.name}", f"cannot be given to agents. {remedy}")
    yield from found
