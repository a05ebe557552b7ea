"""Writes small Word files, PDFs and pictures from their parts."""

import io
import zipfile

from PIL import Image

from sop_bundles.files.readers.reading import read_document

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006"
_SPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "r": f"{_OFFICE}/relationships",
    "m": f"{_OFFICE}/math",
    "a": "http://schemas.openxmlformats.org/drawingml/2006/main",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
}
_STRICT = {
    _SPACES["w"]: "http://purl.oclc.org/ooxml/wordprocessingml/main",
    _OFFICE: "http://purl.oclc.org/ooxml/officeDocument",
}
SENTENCE = "Hold every batch that is over the limit for a supervisor."


def picture(colour="red", size=(8, 8), kind="PNG"):
    saved = io.BytesIO()
    Image.new("RGB", size, colour).save(saved, kind)
    return saved.getvalue()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, properties=""):
    """A run that is not XML is plain text."""
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(r if r[:1] == '<' else run(r) for r in runs)}</w:p>"


def floating(shape, x=0, height=20, behind=0):
    """A run with a shape that text does not flow around. Lengths are in points."""
    place = f"<a:positionH><a:posOffset>{x * 12700}</a:posOffset></a:positionH>"
    place += f'<a:extent cx="999999" cy="{height * 12700}"/>'
    anchor = f'<a:anchor behindDoc="{behind}">{place}<a:wrapNone/><a:wsp>{shape}</a:wsp></a:anchor>'
    return f"<w:r><w:drawing>{anchor}</w:drawing></w:r>"


def word(body, *, strict=False, **parts):
    """A .docx file. Each part, XML or a picture's bytes, is linked under its name as both id and kind."""

    def links(targets):
        each = (
            f'<Relationship Id="{k}" Type="{_SPACES["r"]}/{k}" Target="{v}"/>' for k, v in targets.items()
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    def xml(root, inner):
        return f"<w:{root} {' '.join(f'xmlns:{k}={v!r}' for k, v in _SPACES.items())}>{inner}</w:{root}>"

    files = {
        "_rels/.rels": links({"officeDocument": "word/document.xml"}),
        "word/_rels/document.xml.rels": links({name: f"{name}.xml" for name in parts}),
        "word/document.xml": xml("document", f"<w:body>{body}</w:body>"),
        **{f"word/{name}.xml": xml(name, v) if isinstance(v, str) else v for name, v in parts.items()},
    }
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            for usual, other in _STRICT.items() if strict and isinstance(content, str) else ():
                content = content.replace(usual, other)
            archive.writestr(name, content)
    return saved.getvalue()


def text_at(x, y, text, size=10, font="F"):
    """The fonts are F (Helvetica), B (its bold), I (its italic) and S (Symbol)."""
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET "


def line(x0, y0, x1, y1):
    return f"{x0} {y0} m {x1} {y1} l S "


def image_at(x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm BI /W 2 /H 1 /CS /G /BPC 8 /F /AHx ID 20c0> EI Q "


def pdf(*pages, page_keys="", trailer="", catalog=""):
    """A PDF of 600 by 800 points, from each page's drawing commands."""
    fonts = {"F": "Helvetica", "B": "Helvetica-Bold", "I": "Helvetica-Oblique", "S": "Symbol"}
    resources = "".join(f"/{k} <</Type/Font/Subtype/Type1/BaseFont/{v}>>" for k, v in fonts.items())
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for drawn in pages:
        keys = f"/MediaBox[0 0 600 800]/Resources<</Font<<{resources}>>>>{page_keys}"
        objects.append(f"<</Type/Page/Parent 2 0 R{keys}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream")
    text, places = "%PDF-1.4\n", ""
    for number, one in enumerate(objects, 1):
        places += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{one}\nendobj\n"
    count = len(objects) + 1
    end = f"trailer <</Size {count}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF"
    return f"{text}xref\n0 {count}\n0000000000 65535 f \n{places}{end}".encode("latin-1")


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_document(folder / name, folder)


def text_of(folder, name, content):
    """The text of a file that is read with nothing lost."""
    document = read(folder, name, content)
    assert not document.warnings
    return document.text.rstrip("\n")
