"""Opens an .xlsx or .xlsm file. Its macros are never run."""

import io
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from sop_bundles.files.archive import open_archive

if TYPE_CHECKING:
    from sop_bundles.files.sheets.sheet import Sheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")


def sheet_names(path: Path) -> list[str]:
    """The names of a workbook's sheets; none if it is no readable workbook."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as part:
            root = ElementTree.fromstring(part.read(2**24))
    except Exception:  # noqa: BLE001 - zipfile raises many kinds on a damaged file, which reading then reports
        return []
    return [sheet.get("name", "") for sheet in root.iterfind("{*}sheets/{*}sheet")]


class Workbook:
    """Raises DocumentError, or on a damaged file whatever openpyxl raises."""

    def __init__(self, data: bytes, most_xml_bytes: int) -> None:
        import openpyxl  # slow to import

        with open_archive(data, ".xlsx", most_xml_bytes) as archive:
            if "_rels/.rels" in archive.namelist() and _STRICT_NAMESPACE.search(archive.read("_rels/.rels")):
                data = _as_transitional(archive)
        self._book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, rich_text=True)
        self.sheets: dict[str, bool] = {s.title: s.sheet_state == "visible" for s in self._book.worksheets}
        """By name, whether the sheet is visible."""

    def sheet(self, name: str) -> "Sheet":
        from sop_bundles.files.sheets.sheet import Sheet

        return Sheet(self._book[name])


def _as_transitional(archive: zipfile.ZipFile) -> bytes:
    """Strict Open XML under the usual namespaces, which are the only ones that openpyxl knows."""
    converted = io.BytesIO()
    with zipfile.ZipFile(converted, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name.endswith((".xml", ".rels")):
                usual = rb"http://schemas.openxmlformats.org/\1/2006/"
                copy.writestr(name, _STRICT_NAMESPACE.sub(usual, archive.read(name)))
    return converted.getvalue()
