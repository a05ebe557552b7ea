"""Takes the text out of an author's document: plain text, Markdown, .docx, or a PDF with text."""

import logging
from collections.abc import Callable
from pathlib import Path

from sop_bundles.loader.files import read_text
from sop_bundles.loader.problems import Problems
from sop_bundles.tools.json_values import clean_text
from sop_clients.author.stages.parsing import InvalidStageError
from sop_clients.author.stages.sop import read_draft
from sop_mcp.errors import SopError

_MOST_BYTES = 64 * 2**20
_MOST_CHARACTERS = 300_000
_LEAST_LETTERS_ON_A_PAGE = 40  # a scanner may stamp a page with its name and a date
_OTHER_FORMATS = (
    ".doc",
    ".odt",
    ".rtf",
    ".pages",
    ".xlsx",
    ".pptx",
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
)


def read_document(path: Path, warn: Callable[[str], None]) -> str:
    """The text, or SopError. `warn` is told of what could not be read."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise SopError(f"{path} is not a file. Give --sop the document that holds the procedure.")
    if suffix in _OTHER_FORMATS:
        raise SopError(f"{path} cannot be read. Save it as text, Markdown, .docx or a PDF with text.")
    size = path.stat().st_size
    if size > _MOST_BYTES:
        raise SopError(f"{path} is larger than the limit of {_MOST_BYTES // 2**20} MiB. Save only its text.")
    text = _extract(path, suffix, warn) if size else ""
    text = clean_text(text).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").strip("\ufeff \t\n")
    if not text.strip():
        raise SopError(f"{path} has no text. Give --sop a written procedure, or use --title to draft one.")
    if len(text) > _MOST_CHARACTERS:
        raise SopError(f"{path} has over {_MOST_CHARACTERS:,} characters. Give one procedure at a time.")
    try:
        return read_draft(text + "\n")
    except InvalidStageError as error:
        raise SopError(f"{path} is too short to be a procedure. Use --title to draft one.") from error


def _extract(path: Path, suffix: str, warn: Callable[[str], None]) -> str:
    if suffix not in (".pdf", ".docx"):
        text = read_text(path, Problems(path.parent))
        if text is None:
            raise SopError(f"{path} is not plain text. Save it as UTF-8, without merge-conflict markers.")
        return text
    try:
        if suffix == ".pdf":
            return _read_pdf(path, warn)
        from sop_clients.author.docx_reader import read_docx  # slow to import

        return read_docx(path, warn)
    except SopError:
        raise
    except Exception as error:  # given a damaged file, these libraries raise anything
        raise SopError(
            f"{path} is damaged, locked with a password, or no {suffix} file ({type(error).__name__}). "
            "Save it again without a password, or as text."
        ) from error


def _read_pdf(path: Path, warn: Callable[[str], None]) -> str:
    from pypdf import PdfReader  # slow to import

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs each flaw that it works round
    with path.open("rb") as file:
        pages = [page.extract_text() for page in PdfReader(file).pages]
    bare = [n for n, page in enumerate(pages, 1) if sum(map(str.isalpha, page)) < _LEAST_LETTERS_ON_A_PAGE]
    if len(bare) == len(pages):
        raise SopError(
            f"{path} has no text to read: it is empty, or a scan. Run it through text recognition (OCR), "
            "or give --sop the document from which it was printed."
        )
    if bare:
        warn(f"{path} has little or no text on page {', '.join(map(str, bare))}. Scans are not read.")
    return "\n\n".join(page.strip() for page in pages)
