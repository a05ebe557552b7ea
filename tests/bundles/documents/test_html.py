import base64

import pytest

from sop_bundles.files.archive import DocumentError
from tests.bundles.documents.support import picture, read, text_of


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<title>T</title><style>p{font-size:9px}</style><script>x()</script><p>Pay\n  now", "Pay now"),
        ("10<sup>5</sup> CO<sub>2</sub> &le; 3", "10<sup>5</sup> CO<sub>2</sub> ≤ 3"),
        ("$<del>200</del><ins>500</ins>", "$~~200~~500"),
        ("<style>.c1{vertical-align:super}</style>10<span class=c1>5</span>", "10<sup>5</sup>"),
        ('<span style="text-decoration:line-through">200</span>500', "~~200~~500"),
        (
            "<style>#a{font-weight:400} span{font-weight:700}</style><span id=a>a</span> <span>b</span>",
            "a **b**",
        ),
        ("<style>@media print{p{display:none}}</style><p>Pay", "Pay"),
        ('<style>.n::before{content:"Never: "}</style><p class=n>pay', "Never: pay"),
        ('<font face="Symbol">&#179;</font>5', "≥5"),
        ('<div style="display:flex"><span>200</span><span>500</span></div>', "200 500"),
        ("<h2><b>Limits</b></h2>a<br>b<pre>c\n  d</pre>", "## Limits\n\na\nb\n\nc\n  d"),
        (
            "<ol start=4><li>A<ol type=a><li>B<li>C</ol><li value=9>D<li>E</ol>",
            "4. A\n  a. B\n  b. C\n\n9. D\n\n10. E",
        ),
        ("<style>ol{list-style:none} li:before{content:counter(x,lower-roman)}</style><ol><li>A", "i. A"),
        ("<input type=checkbox checked>Yes <input type=checkbox>No", "☒ Yes ☐ No"),
        ('<a href="mailto:ap@example.com">the desk</a>', "the desk (mailto:ap@example.com)"),
        ('<a href="HD-15.html">repairs</a> <a href="#top">up</a>', "repairs (HD-15.html) up"),
        ('<svg width=16 aria-label="Yes"></svg><svg aria-hidden="true"></svg>', "[Yes]"),
        ("<math><msup><mn>10</mn><mn>5</mn></msup></math>", "10^(5)"),
        ("<table><tr><td><h1>Framed</h1><p>Text</table>", "# Framed\n\nText"),
    ],
)
def test_a_page_is_read_as_a_browser_shows_it(tmp_path, page, expected):
    assert text_of(tmp_path, "a.html", page) == expected


def test_a_merged_cell_keeps_every_value_in_its_column(tmp_path):
    page = "<table><caption>Limits</caption><tr><th>Grade<th>Home<th>Export"
    page += "<tr><td rowspan=2>A<td colspan=2>pay<tr><td>ask<td>hold<tr><td>B<td><td>scrap</table>"
    caption, table = text_of(tmp_path, "a.html", page).split("\n\n")
    assert caption == "Limits"
    assert table.splitlines()[2:] == ["| A | pay | pay |", "| A | ask | hold |", "| B |  | scrap |"]


@pytest.mark.parametrize("hiding", ["hidden", 'style="display: none"', "class=old"])
def test_hidden_text_is_left_out_and_reported(tmp_path, hiding):
    (tmp_path / "site.css").write_text('@import "old.css";', encoding="utf-8")
    (tmp_path / "old.css").write_text(".old { visibility: hidden }", encoding="utf-8")
    document = read(tmp_path, "a.html", f"<link rel=stylesheet href=site.css><p>Pay<p {hiding}>twice")
    assert document.text == "Pay\n" and "'twice'" in str(document.warnings[0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_style_sheet_with_a_byte_order_mark_hides_text(tmp_path, encoding):
    (tmp_path / "site.css").write_text(".old { display: none }", encoding=encoding)
    page = "<link rel=stylesheet href=site.css><p>Pay<p class=old>twice"
    assert read(tmp_path, "a.html", page).text == "Pay\n"


def test_the_encoding_that_a_page_declares_is_used(tmp_path):
    assert text_of(tmp_path, "a.html", "<meta charset=windows-1250>přijmout".encode("cp1250")) == "přijmout"


def test_pictures_come_from_beside_the_page_or_from_inside_it(tmp_path):
    (tmp_path / "a b.png").write_bytes(picture("blue"))
    page = (
        f'<img src="a%20b.png?v=1"><img src="data:image/png;base64,{base64.b64encode(picture()).decode()}">'
    )
    assert list(read(tmp_path, "a.html", page).pictures.values()) == [picture("blue"), picture()]


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ('<img src="https://example.com/a.png">', "another machine"),
        ('<img src="../a.png">', "leads out"),
        ('<link rel=stylesheet href="gone.css">', "style sheet 'gone.css', which is missing"),
        ("<style>h2::before{content:counter(part)}</style><h2>Limits</h2>", "a style sheet numbers"),
        ("<svg><text>Ask</text><path/></svg>", "<svg>"),
    ],
)
def test_a_page_that_shows_what_cannot_be_read_is_refused(tmp_path, page, cause):
    (tmp_path / "a.png").write_bytes(picture())
    (tmp_path / "wiki").mkdir()
    with pytest.raises(DocumentError, match=cause):
        read(tmp_path / "wiki", "a.html", page)
