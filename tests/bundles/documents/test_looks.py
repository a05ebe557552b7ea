"""Colour, shading, italics and underlining are marked where they say something."""

import pytest

from tests.bundles.documents.support import SENTENCE, line, paragraph, pdf, run, text_at, text_of, word

STEP = "Scrap it."
LOOKS = {
    "blue": ('<w:color w:val="0070C0"/>', "color:#0070c0", "0 .44 .75 rg ", "F"),
    "red": ('<w:color w:val="C00000"/>', "color:#c00000", ".75 0 0 rg ", "F"),
    "shaded-grey": ('<w:shd w:fill="D9D9D9"/>', "background:#d9d9d9", ".85 g 48 595 90 15 re f 0 g ", "F"),
    "shaded-yellow": (
        '<w:highlight w:val="yellow"/>',
        "background:yellow",
        "1 1 0 rg 48 595 90 15 re f 0 g ",
        "F",
    ),
    "italic": ("<w:i/>", "font-style:italic", "", "I"),
    "underlined": ('<w:u w:val="single"/>', "text-decoration:underline", line(50, 598.5, 95, 598.5), "F"),
}
formats = pytest.mark.parametrize("name", ["a.docx", "a.html", "a.pdf"])


def last_line(folder, name, legend, look):
    properties, style, drawn, font = LOOKS[look]
    content = {
        "a.docx": word(paragraph(legend) + paragraph(run(STEP, properties))),
        "a.html": f'<p>{legend}<p style="{style}">{STEP}',
        "a.pdf": pdf(text_at(50, 700, legend) + drawn + text_at(50, 600, STEP, font=font)),
    }
    return text_of(folder, name, content[name]).splitlines()[-1]


@formats
@pytest.mark.parametrize(
    ("legend", "look"),
    [
        ("Steps in blue need two people.", "blue"),
        ("Blue steps need two people.", "blue"),
        ("What is shaded needs two people.", "shaded-grey"),
        ("Steps in italics are optional.", "italic"),
        ("Log what is underlined.", "underlined"),
        ("Rote Schritte brauchen eine Freigabe.", "red"),
        (SENTENCE, "shaded-yellow"),
    ],
)
def test_a_look_that_is_named_or_vivid_is_marked(tmp_path, name, legend, look):
    assert last_line(tmp_path, name, legend, look) == f'<span class="{look}">{STEP}</span>'


@formats
@pytest.mark.parametrize("look", ["blue", "shaded-grey", "italic", "underlined"])
def test_a_look_that_only_adorns_is_dropped(tmp_path, name, look):
    assert last_line(tmp_path, name, "Ask Ann Grey about a Blue Alert.", look) == STEP


def table_lines(folder, name, rows):
    """A cell that begins with # is green."""
    in_word = in_html = fills = drawn = ""
    for y, row in enumerate(rows):
        in_word, in_html = in_word + "<w:tr>", in_html + "<tr>"
        for x, cell in enumerate(row):
            green, text, box = cell[:1] == "#", cell.lstrip("#"), f"{50 + 90 * x} {600 - 20 * y} 90 20 re"
            shading = '<w:shd w:fill="C6EFCE"/>' * green
            in_word += f"<w:tc><w:tcPr>{shading}</w:tcPr>{paragraph(run(text))}</w:tc>"
            in_html += f"<td{' bgcolor=C6EFCE' * green}>{text}"
            fills += f".78 .94 .81 rg {box} f " * green
            drawn += f"0 g {box} S " + text_at(55 + 90 * x, 606 - 20 * y, text)
        in_word += "</w:tr>"
    content = {
        "a.docx": word(f"<w:tbl>{in_word}</w:tbl>"),
        "a.html": f"<table>{in_html}",
        "a.pdf": pdf(fills + drawn),
    }
    return text_of(folder, name, content[name]).splitlines()


@formats
@pytest.mark.parametrize("text", ["", "50"])
def test_shading_that_tells_cells_apart_is_marked(tmp_path, name, text):
    rows = [["#Role", "#Pay", "#Scrap"], ["Clerk", f"#{text}", text], ["Head", f"#{text}", f"#{text}"]]
    marked = f"[shaded green] {text}".strip()
    assert table_lines(tmp_path, name, rows) == [
        "| Role | Pay | Scrap |",
        "| --- | --- | --- |",
        f"| Clerk | {marked} | {text} |",
        f"| Head | {marked} | {marked} |",
    ]


@formats
def test_stripes_are_not_marked(tmp_path, name):
    rows = [["#Role", "#Pay"], ["Clerk", "50"], ["#Head", "#90"], ["Owner", "99"]]
    assert table_lines(tmp_path, name, rows)[2:] == ["| Clerk | 50 |", "| Head | 90 |", "| Owner | 99 |"]
