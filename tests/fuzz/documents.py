"""The readers of Word, HTML, PDF and Markdown files. What is read is also paged and searched."""

import base64
import re

from sop_bundles.documents.library import Library
from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import NAME
from sop_bundles.files.readers.reading import read_document
from tests.bundles.documents.support import (
    SENTENCE,
    floating,
    image_at,
    line,
    paragraph,
    pdf,
    picture,
    run,
    text_at,
    word,
)
from tests.fuzz.bundle_files import refused, unzipped, zipped
from tests.fuzz.parser import Parser, write_files
from tests.support import ROOT

DATA_ADDRESS = "data:image/png;base64," + base64.b64encode(picture()).decode()
LIST_ITEM = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'
WORD_BODY = (
    paragraph("Limits", properties='<w:pStyle w:val="Head"/>')
    + paragraph("First", run("old", "<w:strike/>"), properties=LIST_ITEM.format(0))
    + paragraph(
        run("2", '<w:vertAlign w:val="superscript"/><w:color w:val="FFFFFF"/><w:position w:val="6"/>'),
        run("a", '<w:rFonts w:ascii="Symbol"/><w:caps/><w:rStyle w:val="Base"/><w:highlight w:val="black"/>'),
        f"<w:ins>{run('new')}</w:ins><w:del>{run('gone')}</w:del>{run('hidden', '<w:vanish/>')}",
        f'<w:hyperlink r:id="styles">{run("link")}</w:hyperlink>',
        properties=LIST_ITEM.format(1),
    )
    + paragraph(floating('<a:spPr><a:solidFill><a:srgbClr val="102030"/></a:solidFill></a:spPr>', behind=1))
    + """<w:p><w:r><w:sym w:font="Wingdings" w:char="F0FC"/><w:footnoteReference w:id="2"/><w:tab/></w:r>
<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:result w:val="0"/><w:listEntry w:val="a"/>
</w:ddList></w:ffData></w:fldChar><w:instrText>PAGE</w:instrText><w:fldChar w:fldCharType="end"/></w:r>
<m:oMath><m:f><m:num><m:r><m:t>a</m:t></m:r></m:num><m:den><m:d><m:dPr><m:begChr m:val="["/></m:dPr>
<m:e><m:rad><m:e><m:nary><m:sub/><m:e/></m:nary></m:e></m:rad></m:e></m:d></m:den></m:f></m:oMath>
<w:r><mc:AlternateContent><mc:Choice><w:drawing><a:docPr descr="A seal"/><a:blipFill><a:blip r:embed="image"/>
<a:srcRect l="10000" t="5%"/></a:blipFill><w:txbxContent><w:p><w:r><w:t>Box</w:t></w:r></w:p></w:txbxContent>
</w:drawing></mc:Choice><mc:Fallback/></mc:AlternateContent></w:r></w:p>
<w:tbl><w:tblPr><w:tblStyle w:val="Base"/></w:tblPr><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/>
<w:vMerge w:val="restart"/><w:shd w:val="clear" w:fill="FFFFFF"/></w:tcPr><w:p><w:r><w:t>Kind</w:t></w:r>
</w:p></w:tc></w:tr>
<w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr><w:tc><w:tcPr><w:vMerge/></w:tcPr><w:p/></w:tc>
<w:sdt><w:sdtContent><w:tc><w:p><w:r><w:t>5 | 6</w:t></w:r></w:p></w:tc></w:sdtContent></w:sdt></w:tr></w:tbl>
<w:sectPr><w:headerReference w:type="default" r:id="header"/><w:titlePg/></w:sectPr>"""
)
WORD_PARTS = {
    "styles": """<w:style w:styleId="Base" w:type="paragraph" w:default="1"><w:rPr><w:b/></w:rPr></w:style>
<w:style w:styleId="Head"><w:name w:val="heading 1"/><w:basedOn w:val="Base"/>
<w:pPr><w:outlineLvl w:val="0"/><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>""",
    "numbering": """<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="0"><w:start w:val="1"/>
<w:numFmt w:val="upperRoman"/><w:lvlText w:val="%1."/></w:lvl><w:lvl w:ilvl="1"><w:start w:val="1"/>
<w:numFmt w:val="lowerLetter"/><w:lvlRestart w:val="1"/><w:lvlText w:val="%1.%2"/></w:lvl></w:abstractNum>
<w:num w:numId="1"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="1"><w:startOverride w:val="3"/>
</w:lvlOverride></w:num>""",
    "footnotes": f'<w:footnote w:id="2">{paragraph("Unless it is late.")}</w:footnote>',
    "header": paragraph("Page 1 of 2"),
    "image": picture(),
}
PAGES = (
    f"""<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="a.css"><h1>Limits</h1>
<p class="a b" style="color: #fff; background: rgb(255,255,255); font-size: 0px">Pay <s>5</s><sup>2</sup>
<a href="https://example.com">here</a><br><font face="Symbol" color="red">a</font></p><pre> a\n b</pre>
<img src="a.png" alt="A seal"><img src="{DATA_ADDRESS}"><blockquote><b>Stop</b> &amp; ask</blockquote>""",
    """<ol start="3" type="i" reversed><li value="7" class="checked">One<ul><li>Two</ul></ol>
<table bgcolor="white"><caption>Fees</caption><thead><tr><th colspan="2">Kind<tbody><tr><td rowspan="2">a
<td>b|c<tr><td><table><tr><td>d</table><tfoot><tr><td hidden>e</table><input type="checkbox" checked>
<select><option selected>f</select><math><mfrac><mi>a</mi><msqrt><mn>2</mn></msqrt></mfrac></math>
<svg width="9" aria-label="g"></svg>""",
    """<style>@media screen { .a > b:not(.c), li:nth-child(2n+1) { display: none !important } }
li::before { content: counter(x, lower-alpha) ". " }
b { --c: #fff; color: var(--c); position: absolute; left: -9em; transform: scale(.5) rotate(9deg) }
 p:lang(en):after, [id^="x"] { content: "\\2713" }
div { display: flex; opacity: 0; white-space: pre; text-decoration: line-through }</style>
<div class="a"><b>One</b><span id="x">Two</span></div><ol><li>Three<li>Four</ol><p lang="en">Five""",
)
MARKDOWN = f"""# Limits

![A seal](a.png "Title") ![](<a.png>) ![c]({DATA_ADDRESS})
![d][e] <img src="a.png">

<div hidden><!-- c -->

> ![[a.png]]

</div>

[e]: a.png

## Fees\n\n| Kind | Most |\n|---|--:|\n| 判定 | 50 |\n\n1. Pay.\n"""


def reads(name, files, folder):
    try:
        document = read_document(write_files(folder, files) / name, folder)
    except DocumentError as error:
        # A reader calls a file damaged on any exception. These are no doing of the file's.
        assert not isinstance(error.__cause__, AttributeError | TypeError | LookupError | ArithmeticError)
        return refused(error)
    assert "\0" not in document.text and "".join(map(str, document.warnings)).encode() is not None
    library = Library({"sop": document.text})
    assert library.read({"name": "sop"})["text"].encode() is not None
    if re.search(r"(?<!\S)Limits(?!\S)", document.text):
        assert library.search({"query": f"limits {document.text[:40]}"})["total"] > 0
    assert set(NAME.findall(document.text)) >= set(document.pictures)
    return True


def word_files():
    whole = word(WORD_BODY, **WORD_PARTS)
    example = (ROOT / "examples/hire_returns/HD-15.docx").read_bytes()
    return [unzipped(whole), unzipped(word(WORD_BODY, strict=True, **WORD_PARTS)), {"a.docx": example}]


def word_reads(files, folder):
    return reads("a.docx", files if "a.docx" in files else {"a.docx": zipped(files)}, folder)


def pdfs():
    """A page is given as its drawing commands, so that the file around them stays whole."""
    head = text_at(50, 780, "Handbook, page 1", 8) + text_at(50, 740, "1. Limits", 16, "B")
    prose = text_at(50, 700, SENTENCE) + text_at(50, 688, "\\267 Ask a super-") + text_at(50, 676, "visor.")
    marks = line(50, 703, 90, 703) + text_at(82, 680, "2", 6) + text_at(200, 676, "\\263", font="S")
    cells = "".join(text_at(60 + 90 * x, 510 + 30 * y, f"w{x}{y}") for x in range(3) for y in range(3))
    rules = "".join(line(50, 500 + 30 * n, 320, 500 + 30 * n) for n in range(4))
    rules += "".join(line(50 + 90 * n, 500, 50 + 90 * n, 590) for n in range(4))
    covered = "1 1 1 rg 50 500 90 30 re f " + text_at(400, 400, "white") + "0 g 3 Tr 0 1 -1 0 700 0 cm "
    columns = "".join(text_at(x, 700 - 12 * n, SENTENCE, 8) for x in (40, 320) for n in range(5))
    return [
        {"1": head + prose + marks + image_at(50, 50, 80, 80), "keys": "/Rotate 0/CropBox[0 0 600 800]"},
        {"1": head + prose + cells + rules, "2": head + cells + rules + covered + prose, "keys": ""},
        {"1": columns + cells, "keys": "/Annots[<</Subtype/FreeText/Rect[9 9 90 90]/Contents(Note)>>]"},
        {"1": prose, "keys": "/Annots[<</Subtype/Link/Rect[9 690 90 710]/A<</S/URI/URI(a:b)>>>>]"},
        {"a.pdf": pdf(head + prose)},
    ]


def pdf_reads(files, folder):
    if "a.pdf" not in files:
        *pages, keys = (data.decode("latin-1") for data in files.values())
        files = {"a.pdf": pdf(*pages, page_keys=keys)}
    return reads("a.pdf", files, folder)


_FOLDER = "bundles/sop_bundles/files/readers"
_BESIDE = {"a.png": picture(), "a.css": ".b { font-weight: 700; list-style: upper-roman }"}
PARSERS = {
    "word": Parser(word_reads, word_files, f"{_FOLDER}/word*.py"),
    "html": Parser(
        lambda files, folder: reads("a.html", files, folder),
        lambda: [{"a.html": page} | _BESIDE for page in PAGES],
        f"{_FOLDER}/html*.py",
        "a.html a.css",
    ),
    "pdf": Parser(pdf_reads, pdfs, f"{_FOLDER}/pdf*.py"),
    "markdown": Parser(
        lambda files, folder: reads("a.md", files, folder),
        lambda: [{"a.md": MARKDOWN, "a.png": picture(kind=kind)} for kind in ("PNG", "JPEG", "GIF", "WEBP")],
        f"{_FOLDER}/reading.py {_FOLDER}/markdown.py {_FOLDER}/document.py "
        "bundles/sop_bundles/documents/library.py",
    ),
}
