"""Any file is read or gets a message, and the message names the true cause."""

import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sop_bundles.documents.library import split
from sop_bundles.files.archive import DocumentError
from sop_bundles.files.pictures import MAX_IN_REPLY, NAME
from tests.bundles.documents.support import (
    SENTENCE,
    image_at,
    line,
    paragraph,
    pdf,
    read,
    text_at,
    word,
)

OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"


def zipped(name, content):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, content)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.docx", lambda: OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "locked with a password"),
        ("a.docx", lambda: OLD_OFFICE, "Office 97-2003"),
        ("a.docx", lambda: b"plain", "no .docx file"),
        ("a.docx", lambda: word(paragraph("Pay"))[:-30], "cut short"),
        ("a.docx", lambda: word("<w:p>"), "damaged"),
        ("a.docx", lambda: zipped("xl/workbook.xml", "<a/>"), "no Word document"),
        ("a.docx", lambda: zipped("word/document.xml", b" " * 34 * 2**20), "unpacks to 34 MiB"),
        ("a.docx", lambda: zipped("word/document.xml", b"<p/>" * 1_000_001), "more XML elements"),
        (
            "a.docx",
            lambda: zipped("word/document.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
            "DOCTYPE",
        ),
        ("a.pdf", lambda: pdf(image_at(0, 0, 600, 800) + text_at(9, 9, "Scanned, page 1")), "it is a scan"),
        ("a.pdf", lambda: pdf(text_at(9, 9, SENTENCE), trailer=LOCK), "locked with a password"),
        ("a.pdf", lambda: pdf(""), "pages are empty"),
        ("a.pdf", lambda: pdf(*[""] * 1001), "1,001 pages"),
        ("a.pdf", lambda: b"%PDF-1.4 cut", "damaged"),
        ("a.pdf", lambda: b"<html>Sign in", "no PDF"),
        ("a.html", lambda: "<div>" * 3000 + "Pay", "nested too deeply"),
        ("a.html", lambda: f"<table><tr><td colspan=999 rowspan=0>a<td>{'<tr><td>b' * 3000}", "more cells"),
        ("a.doc", lambda: b"old", "Save it as text"),
        ("a.txt", lambda: b"\x89PNG\0\0\x01" * 9, "line 1"),
    ],
)
def test_an_unusable_file_gets_its_true_cause(tmp_path, name, make, cause):
    with pytest.raises(DocumentError, match=cause):
        read(tmp_path, name, make())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("documents")


def nested(wrappers):
    def wrap(inner):
        return st.builds(
            lambda one, parts: one.format("".join(parts)),
            st.sampled_from(wrappers),
            st.lists(inner, max_size=3),
        )

    return st.recursive(st.just("@"), wrap, max_leaves=12)


def numbered(markup, form):
    first, *rest = markup.split("@")
    words = [f"w{n}x" for n in range(len(rest))]
    return first + "".join(form.format(one) + after for one, after in zip(words, rest, strict=True)), words


@given(
    nested(
        [
            f"<{tag}>{{}}</{tag.split()[0]}>"
            for tag in ("p", "b", "s", "sup", "ol", "li", "h2", "pre", "a", "table")
        ]
        + ["<tr>{}</tr>", "<td colspan=2>{}</td>", "<td rowspan=2>{}</td>", "<tbody>{}</tbody>"]
    )
)
def test_no_word_of_any_page_is_lost(folder, markup):
    page, words = numbered(markup, "{} ")
    text = read(folder, "a.html", f"Start {page}").text
    assert [one for one in words if one not in text] == []


@given(
    nested(
        [
            "<w:sdt><w:sdtContent>{}</w:sdtContent></w:sdt>",
            "<w:tbl><w:tr><w:tc>{}</w:tc><w:tc><w:p/></w:tc></w:tr></w:tbl>",
            '<w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/><w:vMerge/></w:tcPr>{}</w:tc></w:tr></w:tbl>',
            "<w:p><w:r><w:drawing><w:txbxContent>{}</w:txbxContent></w:drawing></w:r></w:p>",
            "<w:p><w:pPr><w:rPr><w:del/></w:rPr></w:pPr></w:p>{}",
        ]
    )
)
def test_every_word_of_any_word_file_is_read_once_and_in_order(folder, markup):
    body, words = numbered(markup, paragraph("{}"))
    text = read(folder, "a.docx", word(body)).text
    assert [text.count(one) for one in words] == [1] * len(words)
    assert sorted(words, key=text.index) == words


@settings(max_examples=50)
@given(
    st.sets(st.tuples(st.integers(0, 4), st.integers(0, 6))),
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 7), st.integers(1, 5), st.booleans()), max_size=12),
)
def test_no_word_of_a_pdf_is_lost_whatever_lines_are_drawn(folder, places, rules):
    drawn = text_at(50, 700, SENTENCE) + "".join(
        text_at(60 + 90 * x, 310 + 30 * y, f"w{x}{y}") for x, y in places
    )
    for x, y, length, level in rules:
        start = 50 + 90 * x, 300 + 30 * y
        drawn += line(*start, start[0] + 90 * length * level, start[1] + 30 * length * (not level))
    text = read(folder, "a.pdf", pdf(drawn)).text
    assert [(x, y) for x, y in places if f"w{x}{y}" not in text] == []


@given(
    st.lists(
        st.sampled_from(["word ", "x" * 70, "\n", "\n\n# Part\n\n", f"![](picture-{'a' * 20}.png)"]),
        max_size=200,
    ),
    st.integers(100, 3000),
)
def test_pages_add_up_to_the_text_within_their_limits(pieces, size):
    text = "".join(pieces)
    pages = split(text, size)
    assert "".join(pages) == text
    assert all(len(page) <= size and len(NAME.findall(page)) <= MAX_IN_REPLY for page in pages)
    assert sum(len(NAME.findall(page)) for page in pages) == len(NAME.findall(text))
