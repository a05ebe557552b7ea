"""Checks on Word and Excel files, which are zip archives, before any library unpacks them."""

import io
import zipfile

from sop_mcp.errors import SopError

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class DocumentError(SopError):
    """A file cannot be read. The message goes after the file's name, as in `is damaged. Save it again.`"""


def open_archive(data: bytes, suffix: str, most_xml_bytes: int) -> zipfile.ZipFile:
    """The archive of a `.docx` or `.xlsx` file, or DocumentError with the cause.

    The sizes that it declares can be trusted, since zipfile unpacks no more than those.
    """
    if data.startswith(_COMPOUND_FILE):
        if _ENCRYPTED in data:
            raise DocumentError("is locked with a password or a sensitivity label. Save a copy without it.")
        raise DocumentError(f"is in the format of Office 97-2003. Open it and save it as {suffix}.")
    if not data.startswith(b"PK"):
        raise DocumentError(f"is no {suffix} file, whatever its name says. Open it and save it as {suffix}.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise DocumentError("is damaged or cut short. Copy or save it again.") from error
    entries = archive.infolist()
    if any(entry.flag_bits & 1 for entry in entries):
        raise DocumentError("is locked with a password. Save a copy without it.")
    size = sum(entry.file_size for entry in entries if entry.filename.lower().endswith((".xml", ".rels")))
    if size > most_xml_bytes:
        raise DocumentError(
            f"unpacks to {size // 2**20:,} MiB, over the limit of {most_xml_bytes // 2**20} MiB. "
            "Split it, or save only the part that is needed."
        )
    return archive
