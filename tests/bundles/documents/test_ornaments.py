"""A logo, a badge or an icon that cannot be read refuses no document. Any other such picture does."""

import pytest

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.symbols import as_shown
from tests.bundles.documents.support import paragraph, read, text_of, word

EMF = b"\1\0\0\0 EMF"


def drawn(width, height, tag="drawing"):
    extent = f'<a:extent cx="{width * 12700}" cy="{height * 12700}"/>'
    return f'<w:r><w:{tag}><a:inline>{extent}<a:blip r:embed="image"/></a:inline></w:{tag}></w:r>'


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (paragraph(drawn(200, 60)) + paragraph("Pay"), "[picture not shown]\n\nPay"),
        (paragraph("Pay") + paragraph(drawn(20, 20), " Wait"), "Pay\n\n[picture not shown] Wait"),
    ],
)
def test_a_letterhead_or_an_icon_in_word_is_noted(tmp_path, body, text):
    assert text_of(tmp_path, "a.docx", word(body, image=EMF)) == text


@pytest.mark.parametrize(
    "runs",
    [[drawn(200, 60)], [drawn(20, 20)], ["Dose ", drawn(20, 20, "object")]],
    ids=["figure", "tick", "sum"],
)
def test_a_drawing_in_word_that_may_say_something_is_refused(tmp_path, runs):
    with pytest.raises(DocumentError, match="EMF"):
        read(tmp_path, "a.docx", word(paragraph("Pay") + paragraph(*runs), image=EMF))


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.md", "![CI](https://example.com/badge.svg) Pay", "![CI](https://example.com/badge.svg) Pay"),
        ("a.md", "![](acme_logo.svg) Pay", "[picture not shown] Pay"),
        ("a.html", "<footer><img src=//example.com/a.png alt=Acme></footer>", "[picture not shown: Acme]"),
        ("a.html", "<p><svg width=16 height=16><path/></svg>Pay", "Pay"),
        ("a.html", "<iframe src=//example.com width=0 height=0></iframe>Pay", "Pay"),
        ("a.html", "<link rel=stylesheet href=//example.com/font-awesome.css>Pay", "Pay"),
    ],
)
def test_an_ornament_of_a_page_refuses_nothing(tmp_path, name, content, text):
    assert text_of(tmp_path, name, content) == text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "![](https://example.com/logon.png)"),
        ("a.md", "![A visitor's badge](https://example.com/badge.png)"),
        ("a.html", "<table><tr><td>Clerk<td><svg width=16 height=16><path/></svg></table>"),
    ],
)
def test_a_picture_of_a_page_that_may_say_something_is_refused(tmp_path, name, content):
    with pytest.raises(DocumentError, match=r"another machine|<svg>"):
        read(tmp_path, name, content)


def test_tick_boxes_in_the_font_that_libreoffice_puts_for_wingdings_are_told():
    assert as_shown("\uf0a8\uf0fe", "OpenSymbol", private_only=True) == "☐☑"
