"""Reads the text of a PDF."""

import io

import pdfplumber

from sop_bundles.documents.document import Reading


def read_pdf(data: bytes, reading: Reading) -> str:
    with pdfplumber.open(io.BytesIO(data)) as pdf:
        reading.warn("is read line by line, without its tables' cells or its pictures.")
        return "\n\n".join(page.extract_text() for page in pdf.pages)
