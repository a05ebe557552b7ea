import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from sop_clients.author.source_text import read_document
from sop_mcp.errors import SopError

RULE = "Open the rental and the inspection, and charge if the quote to put it right is 50 euros or more."


def write_pdf(path, *pages, password=None):
    """A page of None has marks and no text, as a scan has."""
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    resources = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for key in ("/F1", "/Font"):
        resources = DictionaryObject({NameObject(key): resources})
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        stream.set_data(
            b"0 0 99 99 re f" if text is None else f"BT /F1 9 Tf 9 700 Td ({text}) Tj ET".encode()
        )
        page[NameObject("/Resources")] = resources
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes(f"Café\r\n{RULE}".encode(encoding))
    assert read_document(tmp_path / "a.txt", pytest.fail) == f"Café\n{RULE}\n"


def test_a_word_file_keeps_its_order_numbers_tables_and_tracked_changes(tmp_path):
    document = docx.Document()
    document.add_heading("Returns", 2)
    document.add_paragraph(RULE, style="List Number")
    table = document.add_table(2, 2)
    for index, text in enumerate(["Part", "Cost", "bell|horn", "5"]):
        table.cell(*divmod(index, 2)).text = text
    changed = document.add_paragraph("Wait ", style="List Number")._p
    changed.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>2 days</w:delText></w:r></w:del>"))
    changed.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>3 days</w:t></w:r></w:ins>"))
    document.add_paragraph("Smile", style="List Bullet")
    document.save(tmp_path / "a.docx")
    assert read_document(tmp_path / "a.docx", pytest.fail).split("\n\n") == [
        "## Returns",
        f"1. {RULE}",
        "| Part | Cost |\n| --- | --- |\n| bell\\|horn | 5 |",
        "2. Wait 3 days",
        "- Smile\n",
    ]


def test_a_pdf_is_read_and_a_scanned_page_in_it_is_reported(tmp_path):
    write_pdf(tmp_path / "a.pdf", RULE, None)
    warnings = []
    assert read_document(tmp_path / "a.pdf", warnings.append) == RULE + "\n"
    assert "on page 2" in warnings[0]


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pdf", lambda path: write_pdf(path, None, "Scanned, page 2"), "a scan"),
        ("a.pdf", lambda path: write_pdf(path, RULE, password="x"), "locked with a password"),
        ("a.pdf", lambda path: path.write_bytes(b"%PDF-1.4 cut"), "damaged"),
        ("a.pdf", lambda path: path.touch(), "has no text"),
        ("a.docx", lambda path: docx.Document().save(path), "has no text"),
        ("a.docx", lambda path: path.write_bytes(b"plain"), "no .docx file"),
        ("a.doc", lambda path: path.write_bytes(b"old"), "Save it as text"),
        ("a.md", lambda path: path.write_bytes(b" \n\n"), "has no text"),
        ("a.md", lambda path: path.write_bytes(b"# To do"), "too short"),
        ("a.txt", lambda path: path.write_bytes(b"\x89PNG\0\0\x01" * 9), "not plain text"),
        ("a.txt", lambda path: None, "not a file"),
    ],
)
def test_an_unusable_document_gets_a_clear_error(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(SopError, match=message):
        read_document(tmp_path / name, pytest.fail)
