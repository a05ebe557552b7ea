"""Reads a text, Markdown, Word, PDF or HTML file as the Markdown that agents get."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.problems import Problems
from sop_bundles.files.readers.document import Document, Reading, check_length
from sop_bundles.files.text import read_text
from sop_mcp.values import clean_text

MAX_FILE_BYTES = 64 * 2**20
TEXT_SUFFIXES = (".txt", ".md", ".markdown")
SUFFIXES = (*TEXT_SUFFIXES, ".docx", ".pdf", ".html", ".htm")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_OTHER_FORMATS = {
    *(".doc", ".odt", ".rtf", ".pages", ".xls", ".xlsx", ".ppt", ".pptx", ".mht", ".mhtml", ".zip"),
    *(".tif", ".tiff", ".bmp", ".heic", ".svg", *PICTURE_SUFFIXES),
}
_MARKDOWN_PICTURE = re.compile(
    r"!\[([^\[\]\n]{0,1000})\]\(\s*(?:<([^<>\n]+)>|([^()\"\n]+?))\s*(?:\"[^\"\n]*\"\s*)?\)"
)
_OTHER_PICTURE = re.compile(r"<img\s|!\[[^\[\]\n]{0,1000}\]\[|!\[\[", re.IGNORECASE)
_CHARSET = re.compile(rb"<meta[^<>]{1,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
_UNSEEN = re.compile("[\0-\x08\x0b-\x1f\xad\u200b\ufeff]")
_LOOKS = "red|green|blue|yellow|orange|amber|gr[ae]y"
_APPEAL_TO_LOOKS = re.compile(
    rf"\b(in (italics?|{_LOOKS})(?=[.;:)]| (are|is|must|needs?|text|type)\b)|underlined|"
    rf"(highlighted|shaded|{_LOOKS}) (text|rows?|cells?|steps?)|(highlighted|shaded) in)\b",
    re.IGNORECASE,
)


def read_document(path: Path, root: Path, encoding: str | None = None) -> Document:
    """The document in a file, or DocumentError. The pictures that it links to must lie under `root`."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise DocumentError("cannot be read as a document. Save it as text, Markdown, .docx, PDF or HTML.")
    data = read_file(path)
    reading = Reading(lambda address: read_file(inside(root, path.parent / address.replace("\\", "/"))))
    if not data:
        return Document("", {}, ())
    if suffix in (".html", ".htm"):
        from sop_bundles.files.readers.html import read_html  # each reader is slow to import

        declared = _CHARSET.search(data[:4096])
        page = _plain_text(path, _codec(declared[1].decode()) if declared else encoding)
        return _converted(lambda: read_html(page, reading), reading)
    if suffix == ".pdf":
        from sop_bundles.files.readers.pdf import read_pdf

        return _converted(lambda: read_pdf(data, reading), reading)
    if suffix == ".docx":
        from sop_bundles.files.readers.word import read_word

        return _converted(lambda: read_word(data, reading), reading)
    return read_markdown(_plain_text(path, encoding), reading)


def read_markdown(text: str, reading: Reading) -> Document:
    """The text as it is, with the names of its pictures in place of their addresses."""

    def named(link: re.Match[str]) -> str:
        return reading.linked_picture(link[2] or link[3], link[1]) or link[0]

    if _OTHER_PICTURE.search(text):
        reading.warn("links to a picture in a way that is not read. Write it as ![description](file.png).")
    return Document(_MARKDOWN_PICTURE.sub(named, text), reading.pictures, tuple(reading.warnings))


def inside(root: Path, path: Path) -> Path:
    """Where a path leads once links are followed. Raises DocumentError unless that is under `root`."""
    try:
        real = path.resolve()
    except (OSError, ValueError, RuntimeError) as error:
        raise DocumentError("is not a usable path. Correct it.") from error
    if not real.is_relative_to(root.resolve()):
        raise DocumentError("leads out of the folder. Copy the file in, and give its path from there.")
    return real


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if not path.is_file():
            raise DocumentError("is missing. Add the file, or correct its name.")
        if path.stat().st_size > limit:
            raise DocumentError(f"is larger than the limit of {limit // 2**20} MiB. Save a smaller copy.")
        return path.read_bytes()
    except OSError as error:
        raise DocumentError(f"cannot be read: {error.strerror}.") from error


class _FirstProblem(Problems):
    def add(self, where: str, message: str, *, kind: str | None = None) -> None:
        line = re.search(r", (line \d+)$", where)
        raise DocumentError(f"has a fault in {line[1]}, which {message}" if line else message)


def _plain_text(path: Path, encoding: str | None) -> str:
    return read_text(path, _FirstProblem(path.parent), encoding=encoding, limit=MAX_FILE_BYTES // 2) or ""


def _codec(label: str) -> str | None:
    import webencodings  # knows the names as browsers do, for which iso-8859-1 is Windows-1252

    found = webencodings.lookup(label)
    return str(found.codec_info.name) if found and found.name != "x-user-defined" else None


def _converted(read: Callable[[], str], reading: Reading) -> Document:
    try:
        text = read()
    except DocumentError:
        raise
    except RecursionError as error:
        raise DocumentError("is nested too deeply to be read. Save a simpler copy.") from error
    except Exception as error:  # given a damaged file, the parsers raise anything
        raise DocumentError(f"is damaged ({type(error).__name__}). Open it and save it again.") from error
    check_length(len(text))
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", clean_text(text))).strip()
    text = text.replace("\xa0", " ").replace("\uf0b7", "•")  # Symbol's bullet, pasted without its font
    if unknown := re.search("[\ufffd\ue000-\uf8ff]", text):
        near = " ".join(text[max(unknown.start() - 30, 0) : unknown.end() + 30].split())
        reading.warn(f"has symbols that could not be read, the first in {near!r}. Type them as plain text.")
    if appeal := _APPEAL_TO_LOOKS.search(text):
        reading.warn(
            f"says {appeal[0]!r}, but agents get no colours, italics or underlining. "
            "If a rule depends on them, put it in words."
        )
    shown = {name: data for name, data in reading.pictures.items() if name in text}
    return Document(text + "\n" if text else "", shown, tuple(reading.warnings))
