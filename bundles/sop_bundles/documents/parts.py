"""The step of loading that reads a bundle's SOP, documents, `file` cells and people."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from sop_bundles.bundle import Bundle
from sop_bundles.declarations.section import FILE
from sop_bundles.documents.bundle_files import BundleFiles
from sop_bundles.documents.library import READ_TOOL, SEARCH_TOOL, SOP_NAME, Library
from sop_bundles.documents.people import ask_tool
from sop_bundles.documents.toolbox import LONG_SOP, Answer, ReadingToolbox
from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import MAX_IN_REPLY
from sop_bundles.files.problems import Problems, quote
from sop_bundles.files.readers.document import Reading
from sop_bundles.files.readers.reading import PICTURE_SUFFIXES, SUFFIXES, TEXT_SUFFIXES, read_markdown
from sop_bundles.loader.parts import Parts
from sop_mcp._util.strict_json import content_hash

MAX_DOCUMENTS = 1000
_NOT_DOCUMENTS = (*PICTURE_SUFFIXES, ".css", ".js", ".svg", ".ico", ".db", ".ini")  # what exports leave


def add_documents(parts: Parts, problems: Problems) -> Parts:
    """The parts with the SOP's text, the tools of documents and people, and `file` cells filled."""
    files = BundleFiles(parts.source.path, parts.pictures, parts.metadata.encoding)
    documents = _made_documents(parts.made or {}, files, problems)
    text = documents.pop(SOP_NAME) if SOP_NAME in documents else _read_sop(parts, files, problems)
    _read_documents(parts, files, documents, problems)
    parts = _add_library(replace(parts, text=text), documents)
    parts = _add_people(parts, problems)
    served = {f"document {name}": content_hash(text) for name, text in documents.items()}
    if columns := [column for column, kind in parts.metadata.column_types.items() if kind == "file"]:
        rows = files.fill(parts.cases.rows, columns, parts.cases.where, problems)
        parts = replace(parts, cases=replace(parts.cases, rows=rows))
        served |= {f"file {name}": digest for name, digest in files.digests.items()}
    if len(parts.pictures.named_in(text)) > MAX_IN_REPLY:
        files.warnings.append(
            f"The SOP has more than {MAX_IN_REPLY} pictures. Agents get the others only through {READ_TOOL}."
        )
    return replace(parts, served={**parts.served, **served}).with_warnings(*files.warnings)


def _read_sop(parts: Parts, files: BundleFiles, problems: Problems) -> str:
    path = parts.sop_path
    if path is None or (path.suffix.lower() in TEXT_SUFFIXES[:2] and "![" not in parts.text):
        return parts.text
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
            documents[PurePosixPath(name).stem] = files.keep(name, read_markdown(content, Reading(linked)))
        elif not name.lower().endswith(PICTURE_SUFFIXES):
            problems.add(
                "cases.py", f"make_documents gave {quote(name)}, which is neither text nor a picture."
            )
    return documents


def _read_documents(parts: Parts, files: BundleFiles, documents: dict[str, str], problems: Problems) -> None:
    sop = parts.sop_path and parts.sop_path.resolve()
    sources = {name.casefold(): "make_documents" for name in documents} | {SOP_NAME: "the SOP"}
    paths = dict.fromkeys(
        path for entry in parts.metadata.documents for path in _listed(entry, files, problems)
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
    if others := [one.name for one in inner if one.suffix.lower() not in (*SUFFIXES, *_NOT_DOCUMENTS)]:
        files.warnings.append(
            f"{entry} holds files that agents do not get: {', '.join(others[:5])}. "
            "Save them as text, Markdown, .docx, PDF or HTML."
        )
    yield from found


def _add_library(parts: Parts, documents: Mapping[str, str]) -> Parts:
    sop = {} if parts.options.withhold_sop else {SOP_NAME: parts.text}
    library = Library({**sop, **documents})
    answers: dict[str, Answer] = {READ_TOOL: lambda _, arguments: library.read(arguments)}
    if documents:
        answers[SEARCH_TOOL] = lambda _, arguments: library.search(arguments)
        return _answering(parts.with_tools([library.search_spec(), library.read_spec()]), answers)
    long = len(parts.text) > LONG_SOP or len(parts.pictures.named_in(parts.text)) > MAX_IN_REPLY
    if not (sop and long) or any(tool.name == READ_TOOL for tool in parts.tools):
        return parts
    # Pages of the same text do not make it another procedure.
    parts = replace(parts, unhashed_tools=parts.unhashed_tools | {READ_TOOL})
    return _answering(parts.with_tools([library.read_spec()]), answers)


def _add_people(parts: Parts, problems: Problems) -> Parts:
    people = parts.metadata.people
    if not people:
        return parts
    tools = [ask_tool(name, person, parts, problems) for name, person in people.items()]
    withheld = {column for person in people.values() for column in person.columns or [person.table or ""]}
    parts = replace(
        parts.with_tools(tool.spec for tool in tools),
        withheld=parts.withheld | withheld,
        served={**parts.served, **{tool.spec.name: content_hash(tool.served) for tool in tools}},
    )
    answers = {tool.spec.name: tool.answer for tool in tools}
    return _answering(parts, answers, question_tools=tuple(answers))


def _answering(parts: Parts, answers: Mapping[str, Answer], **fields: Any) -> Parts:
    def finish(bundle: Bundle) -> Bundle:
        return replace(bundle, toolbox=ReadingToolbox(bundle.toolbox, answers), **fields)

    return replace(parts, finish=(*parts.finish, finish))
