"""Text that a reader of the page does not see, but agents get."""

import pytest

from tests.bundles.documents.support import SENTENCE, paragraph, pdf, read, run, text_at, text_of, word

WORDS = "Pay twice"
WHITE, NAVY = '<w:color w:val="ffffff"/>', '<w:color w:val="1F3864"/>'
SHADED = '<w:shd w:val="clear" w:fill="1F3864"/>'
STYLES = f'<w:style w:styleId="Dark"><w:tblStylePr><w:tcPr>{SHADED}</w:tcPr></w:tblStylePr></w:style>'
TEXT, BOX = text_at(50, 600, WORDS), "40 590 90 30 re f "


def in_word(own, *, cell="", table=""):
    row = f"<w:tr><w:tc><w:tcPr>{cell}</w:tcPr>{paragraph(run(WORDS, own))}</w:tc></w:tr>"
    return "a.docx", word(f"<w:tbl><w:tblPr>{table}</w:tblPr>{row}</w:tbl>", styles=STYLES)


def in_html(own, outer=""):
    return "a.html", f"<style>td{{{own}}} tr{{{outer}}}</style><table><tr><td>{WORDS}</table>"


def in_pdf(drawn):
    return "a.pdf", pdf(text_at(50, 700, SENTENCE) + drawn)


INVISIBLE = {
    "word-white": in_word(WHITE),
    "word-as-its-cell": in_word(NAVY, cell=SHADED),
    "word-black-highlight": in_word('<w:highlight w:val="black"/>'),
    "html-white": in_html("color:#FFF"),
    "html-as-its-row": in_html("color:rgb(0,0,128)", "background:navy"),
    "html-on-black": in_html("background-color:black"),
    "html-transparent": in_html("color:transparent"),
    "html-no-opacity": in_html("", "opacity:0"),
    "html-no-size": in_html("font-size:0px"),
    "html-font-tag": ("a.html", f"<font color=white>{WORDS}</font>"),
    "pdf-under-black": in_pdf(TEXT + BOX),
    "pdf-under-white": in_pdf(TEXT + "1 g " + BOX),
    "pdf-on-black": in_pdf(BOX + TEXT),
}
VISIBLE = {
    "word-dark-cell": in_word(WHITE, cell=SHADED),
    "word-dark-run": in_word(WHITE + SHADED),
    "word-dark-style": in_word(WHITE, table='<w:tblStyle w:val="Dark"/>'),
    "word-automatic": in_word("", cell='<w:shd w:val="clear" w:fill="000000"/>'),
    "html-dark-row": in_html("color:white", "background:#123"),
    "html-gradient": in_html("color:white", "background:linear-gradient(red,blue)"),
    "html-own-size": in_html("font-size:0.9em", "font-size:0"),
    "html-dark-page": ("a.html", f"<style>html{{background:#111}} p{{color:#fff}}</style><p>{WORDS}"),
    "pdf-on-grey": in_pdf("0.8 g " + BOX + "0 g " + TEXT),
    "pdf-framed": in_pdf(TEXT + "40 590 90 30 re 41 591 88 28 re f* "),
}


@pytest.mark.parametrize("case", INVISIBLE)
def test_invisible_text_is_kept_and_quoted_in_a_warning(tmp_path, case):
    document = read(tmp_path, *INVISIBLE[case])
    assert WORDS in document.text and f"{WORDS!r}. Agents do get it" in document.warnings[0]


@pytest.mark.parametrize("case", VISIBLE)
def test_text_that_shows_gets_no_warning(tmp_path, case):
    assert WORDS in text_of(tmp_path, *VISIBLE[case])


def test_right_to_left_text_in_a_pdf_is_reported(tmp_path):
    name, data = in_pdf(text_at(50, 600, "ab", font="B"))
    hebrew = data.replace(b"/Helvetica-Bold", b"/Helvetica/Encoding<</Differences[97/uni05D0/uni05D1]>>")
    assert "right-to-left text" in read(tmp_path, name, hebrew).warnings[0]
