import io

import docx
import pytest
from PIL import Image

from sop_bundles.files.archive import DocumentError
from tests.bundles.documents.support import paragraph, picture, read, run, text_of, word

SUPER, SUB = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'


def field(kind, data=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{data}</w:fldChar></w:r>'


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"


def table(*rows):
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"


def item(text, level=0, list_id=1, mark=""):
    numbering = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return paragraph(text, properties=f"{numbering}<w:rPr>{mark}</w:rPr>")


def numbering(*levels):
    """Lists 1 and 2 share a definition, and 2 starts again at 7."""
    defined = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (form, text) in enumerate(levels)
    )
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    return f'<w:abstractNum w:abstractNumId="0">{defined}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{more}</w:num>'
        for n, more in ((1, ""), (2, again))
    )


def math(name, **slots):
    inner = "".join(f"<m:{key}><m:r><m:t>{text}</m:t></m:r></m:{key}>" for key, text in slots.items())
    return f"<m:oMath><m:{name}>{inner}</m:{name}></m:oMath>"


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (["10", run("5", SUPER), " per mL"], "10<sup>5</sup> per mL"),
        (["10", run("-", SUPER), run("3", SUPER)], "10<sup>-3</sup>"),
        (["10", run("5", '<w:position w:val="8"/>')], "10<sup>5</sup>"),
        (["CO", run("2", SUB)], "CO<sub>2</sub>"),
        (["the 1", run("st", SUPER)], "the 1st"),
        (["$", run("200", "<w:strike/>"), "500"], "$~~200~~500"),
        ([run("200 ", "<w:dstrike/>"), "500"], "~~200~~ 500"),
        ([run("200", '<w:strike w:val="0"/>')], "200"),
        (["Do ", run("not ", "<w:b/>"), "pay"], "Do **not** pay"),
        ([run("5 µg max", "<w:caps/>")], "5 µG MAX"),
        (['<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>', "5"], "≤5"),
        (["5 ", run("m", '<w:rFonts w:ascii="Symbol"/>'), "g"], "5 μg"),
        ([run("\uf0fc\uf0fb", '<w:rFonts w:ascii="Wingdings"/>')], "✓✗"),
        (["<w:r><w:t>1</w:t><w:noBreakHyphen/><w:t>5</w:t><w:tab/><w:t>6</w:t></w:r>"], "1-5\t6"),
        (["<w:sdt><w:sdtContent>" + run("30 days") + "</w:sdtContent></w:sdt>"], "30 days"),
        ([field("begin"), run("REF x"), field("separate"), "step 4", field("end")], "step 4"),
        ([field("begin", "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"), field("end")], "☒"),
        (
            [
                field("begin"),
                run(' HYPERLINK "https://example.com" \\h'),
                field("separate"),
                "desk",
                field("end"),
            ],
            "desk (https://example.com)",
        ),
        ([math("acc", e="x")], "x\u0302"),
        ([math("f", num="a+1", den="2")], "(a+1)/(2)"),
        ([math("sSup", e="10", sup="5")], "10^(5)"),
    ],
)
def test_formatting_that_carries_meaning_is_kept(tmp_path, runs, expected):
    assert text_of(tmp_path, "a.docx", word(paragraph(*runs))) == expected


def test_formatting_is_inherited_through_styles(tmp_path):
    styles = '<w:style w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>'
    styles += '<w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>'
    body = paragraph(run("200", '<w:rStyle w:val="Older"/>'), "500")
    assert text_of(tmp_path, "a.docx", word(body, styles=styles)) == "~~200~~500"


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        (run(" unless urgent", "<w:vanish/>"), "hidden text"),
        ("<w:del><w:r><w:delText> twice</w:delText></w:r></w:del>", "tracked changes"),
        ('<w:r><w:commentReference w:id="1"/></w:r>', "comments"),
    ],
)
def test_what_is_left_out_is_reported(tmp_path, extra, warning):
    document = read(tmp_path, "a.docx", word(paragraph("Pay", extra)))
    assert document.text == "Pay\n"
    assert len(document.warnings) == 1 and warning in str(document.warnings[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<w:sym w:font="Wingdings 3" w:char="F041"/>', r"symbol .* 'Mark \?'"),
        ('<w:drawing><a:docPr descr="Flow"/><a:blip r:embed="image"/></w:drawing>', "'Flow'.*EMF"),
        ('<w:pict><a:line><a:stroke endarrow="block"/></a:line></w:pict>', "an arrow"),
    ],
)
def test_a_file_that_shows_what_cannot_be_read_is_refused(tmp_path, content, cause):
    with pytest.raises(DocumentError, match=cause):
        read(tmp_path, "a.docx", word(paragraph("Mark ", f"<w:r>{content}</w:r>"), image=b"\1\0\0\0 EMF"))


def drawing(content):
    return paragraph(f"<w:r><w:drawing>{content}</w:drawing></w:r>")


def test_smart_art_is_a_list_in_its_own_order(tmp_path):
    data = '<a:pt modelId="0" type="doc"/>'
    for name, parent, order in [("Pay", "0", 1), ("Ask", "0", 0), ("Phone", "Ask", 0)]:
        data += f'<a:pt modelId="{name}"><a:p><a:t>{name}</a:t></a:p></a:pt>'
        data += f'<a:cxn srcId="{parent}" destId="{name}" srcOrd="{order}"/>'
    text = text_of(tmp_path, "a.docx", word(drawing('<a:relIds r:dm="data"/>'), data=data))
    assert text == "[diagram]\n1. Ask\n  1. Phone\n2. Pay"


def test_a_chart_is_a_table_of_its_figures(tmp_path):
    point = '<a:{0}><a:pt idx="0"><a:v>{1}</a:v></a:pt></a:{0}>'.format
    data = f"<a:ser>{point('tx', 'Limit')}{point('cat', 'Clerk')}{point('val', 50)}</a:ser>"
    text = text_of(tmp_path, "a.docx", word(drawing('<a:chart r:id="data"/>'), data=data))
    assert text == "[chart]\n\n|  | Limit |\n| --- | --- |\n| Clerk | 50 |"


def test_an_arrow_names_the_shapes_that_it_joins(tmp_path):
    shapes = "".join(
        f'<a:wsp><a:cNvPr id="{name}"/><w:txbxContent>{paragraph(name)}</w:txbxContent></a:wsp>'
        for name in ("Pay", "Ask")
    )
    shapes += '<a:wsp><a:cNvCnPr><a:stCxn id="Ask"/><a:endCxn id="Pay"/></a:cNvCnPr>'
    shapes += '<a:spPr><a:ln><a:tailEnd type="arrow"/></a:ln></a:spPr></a:wsp>'
    assert text_of(tmp_path, "a.docx", word(drawing(shapes))).endswith("> Ask → Pay")


def test_a_footer_follows_the_sections_that_have_it(tmp_path):
    section = '<w:sectPr><w:footerReference w:type="default" r:id="{}"/></w:sectPr>'.format
    body = paragraph("A", properties=section("trade")) + paragraph("B", properties="<w:sectPr/>")
    data = word(body + paragraph("C") + section("home"), trade=paragraph("Trade"), home=paragraph("Home"))
    assert text_of(tmp_path, "a.docx", data).split() == ["A", "B", "Trade", "C", "Home"]


def test_tracked_changes_are_read_as_accepted(tmp_path):
    gone = "<w:del><w:r><w:delText>Call.</w:delText></w:r></w:del>"
    body = item("Open.") + item(gone, mark="<w:del/>") + item(f"<w:ins>{run('Write.')}</w:ins>")
    body += table(cell("a") + cell("b"), "<w:trPr><w:del/></w:trPr>" + cell("c") + cell("d"))
    document = read(tmp_path, "a.docx", word(body, numbering=numbering(("decimal", "%1."))))
    assert document.text == "1. Open.\n\n2. Write.\n\n| a | b |\n| --- | --- |\n"


def test_list_items_get_the_numbers_that_word_shows(tmp_path):
    levels = numbering(("decimal", "%1."), ("lowerLetter", "%1(%2)"), ("upperRoman", "%3)"))
    body = item("A") + item("B", 1) + paragraph("Note") + item("C", 1) + item("D", 2) + item("")
    body += item("E") + item("F", 1) + item("G", list_id=2) + item("H", list_id=2)
    assert text_of(tmp_path, "a.docx", word(body, numbering=levels)).split("\n\n") == [
        *("1. A", "  1(a) B", "Note", "  1(b) C", "    I) D", "2."),
        *("3. E", "  3(a) F", "7. G", "8. H"),
    ]


def test_a_merged_cell_keeps_every_value_in_its_column(tmp_path):
    down, wide = '<w:vMerge w:val="restart"/>', '<w:gridSpan w:val="{}"/>'.format
    body = table(
        cell("Grade") + cell("Home") + cell("Export"),
        cell("A", down) + cell("pay", wide(2)),
        cell("", "<w:vMerge/>") + cell("a|b") + cell("hold"),
        cell("Old grades", wide(3)),
        '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell("scrap"),
    )
    assert text_of(tmp_path, "a.docx", word(body)).splitlines()[2:] == [
        "| A | pay | pay |",
        r"| A | a\|b | hold |",
        "| Old grades |  |  |",
        "|  |  | scrap |",
    ]


def test_a_footnote_follows_its_paragraph(tmp_path):
    body = paragraph("Pay 500", '<w:r><w:footnoteReference w:id="9"/></w:r>') + paragraph("End")
    notes = f'<w:footnote w:id="9">{paragraph("Before tax.")}</w:footnote>'
    assert (
        text_of(tmp_path, "a.docx", word(body, footnotes=notes)) == "Pay 500[^1]\n\n[^1]: Before tax.\n\nEnd"
    )


def test_a_text_box_is_read_once(tmp_path):
    box = f"<w:drawing><w:txbxContent>{paragraph('Never on Fridays.')}</w:txbxContent></w:drawing>"
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    body = paragraph("Pay.", f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>")
    assert text_of(tmp_path, "a.docx", word(body)) == "Pay.\n\n> Never on Fridays."


def test_a_header_is_read_but_not_a_page_number(tmp_path):
    links = "".join(f'<w:{kind}Reference w:type="default" r:id="{kind}"/>' for kind in ("header", "footer"))
    parts = {"header": paragraph("Valid from May"), "footer": paragraph("Page 1 of 3")}
    data = word(paragraph("Pay.") + f"<w:sectPr>{links}</w:sectPr>", **parts)
    assert text_of(tmp_path, "a.docx", data) == "Valid from May\n\nPay."


def test_strict_open_xml_is_read_like_any_other(tmp_path):
    data = word(item(run("5", SUPER)), strict=True, numbering=numbering(("decimal", "%1.")))
    assert text_of(tmp_path, "a.docx", data) == "1. <sup>5</sup>"


def test_the_part_of_a_picture_that_is_cropped_away_is_not_shown(tmp_path):
    body = paragraph('<w:r><w:drawing><a:blip r:embed="image"/><a:srcRect l="75000"/></w:drawing></w:r>')
    (data,) = read(tmp_path, "a.docx", word(body, image=picture(size=(40, 8)))).pictures.values()
    assert Image.open(io.BytesIO(data)).size == (10, 8)


def test_a_file_from_words_own_template_is_read_in_order(tmp_path):
    document = docx.Document()
    document.add_heading("Returns", 2)
    document.add_paragraph("Open it.", style="List Number")
    document.add_picture(io.BytesIO(picture()))
    document.add_paragraph("Close it.", style="List Number")
    document.add_paragraph("Smile", style="List Bullet")
    document.save(saved := io.BytesIO())
    found = read(tmp_path, "a.docx", saved.getvalue())
    ((name, data),) = found.pictures.items()
    assert found.text.split("\n\n") == [
        "## Returns",
        "1. Open it.",
        f"![]({name})",
        "2. Close it.",
        "- Smile\n",
    ]
    assert data == picture()


def test_a_list_that_counts_in_another_script_gets_digits(tmp_path):
    data = word(item("Ask") + item("Pay"), numbering=numbering(("chineseCounting", "%1.")))
    assert text_of(tmp_path, "a.docx", data) == "1. Ask\n\n2. Pay"
