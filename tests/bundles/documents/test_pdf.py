import io

import pytest
from PIL import Image

from sop_bundles.files.archive import DocumentError
from sop_bundles.files.readers.pdf_words import whole_words
from tests.bundles.documents.support import SENTENCE, image_at, line, pdf, read, text_at, text_of

OPENING = text_at(50, 700, SENTENCE)


def by_column(*columns, top=600):
    cells = ((x, y, text) for x, column in enumerate(columns) for y, text in enumerate(column) if text)
    return "".join(text_at(55 + 100 * x, top - 14 - 20 * y, text) for x, y, text in cells)


def grid(columns, rows, top=600):
    level = "".join(line(50, top - 20 * n, 50 + 100 * columns, top - 20 * n) for n in range(rows + 1))
    return level + "".join(line(50 + 100 * n, top, 50 + 100 * n, top - 20 * rows) for n in range(columns + 1))


@pytest.mark.parametrize(
    ("drawn", "expected"),
    [
        (text_at(50, 600, "10") + text_at(61.2, 604, "5", 7), "10<sup>5</sup>"),
        (text_at(50, 600, "CO") + text_at(65, 598, "2", 7), "CO<sub>2</sub>"),
        (text_at(50, 600, "200500") + line(50, 603, 66.6, 603), "~~200~~500"),
        (text_at(50, 600, "200500") + line(50, 598.5, 66.6, 598.5), "200500"),
        (text_at(50, 600, "\xa3", font="S") + text_at(55.5, 600, "5"), "≤5"),
        (text_at(50, 600, "Do") + text_at(66, 600, "not", font="B"), "Do **not**"),
        (text_at(50, 600, "Pay 1234") + text_at(80, 600, " 56 days"), "Pay 1234 56 days"),
        (text_at(50, 600, "Limits", 16), "# Limits"),
        ("0 g 40 590 90 30 re f 1 g " + text_at(50, 600, "White on black"), "White on black"),
        (text_at(50, 600, "1") + text_at(55.6, 600, "5", 11) + text_at(61.7, 600, "0 kg"), "150 kg"),
        (text_at(50, 600, "Pay all") + text_at(50.4, 599.7, "Pay") + text_at(70.4, 599.7, "all"), "Pay all"),
        (text_at(50, 600, "Limit:") + "80 595 50 16 re S " + text_at(84, 600, "750"), "Limit: 750"),
    ],
)
def test_formatting_that_carries_meaning_is_kept(tmp_path, drawn, expected):
    assert text_of(tmp_path, "a.pdf", pdf(OPENING + drawn)) == f"{SENTENCE}\n\n{expected}"


@pytest.mark.parametrize("turn", ["", "0 1 -1 0 750 0 cm "])
def test_a_table_drawn_column_by_column_is_read_row_by_row(tmp_path, turn):
    drawn = by_column(["Role", "Clerk", "Head"], ["Home", "", "900"], ["Export", "50", "90"]) + grid(3, 3)
    data = pdf(turn + OPENING + drawn, page_keys="/Rotate 90" * bool(turn))
    rows = text_of(tmp_path, "a.pdf", data).splitlines()[2:]
    assert rows == [
        "| Role | Home | Export |",
        "| --- | --- | --- |",
        "| Clerk |  | 50 |",
        "| Head | 900 | 90 |",
    ]


def test_a_merged_cell_holds_for_every_row_that_it_covers(tmp_path):
    lines = grid(2, 1) + line(150, 560, 250, 560) + line(50, 540, 250, 540)
    lines += "".join(line(x, 580, x, 540) for x in (50, 150, 250))
    data = pdf(OPENING + by_column(["Grade", "A"], ["Step", "ask", "pay"]) + lines)
    assert text_of(tmp_path, "a.pdf", data).splitlines()[-2:] == ["| A | ask |", "| A | pay |"]


def test_a_table_without_lines_is_read_by_position(tmp_path):
    drawn = by_column(["Role", "Clerk", "Head"], ["Home", "", "900"], ["Export", "50", "90"])
    document = read(tmp_path, "a.pdf", pdf(OPENING + drawn))
    assert document.text.splitlines()[-2:] == ["| Clerk |  | 50 |", "| Head | 900 | 90 |"]


def test_a_wrapped_cell_stays_in_its_row_in_a_table_without_lines(tmp_path):
    drawn = by_column(["Role", "Clerk"], ["Limit", "50, or"]) + text_at(155, 554, "60 abroad")
    drawn += by_column(["Head"], ["90"], top=548)
    rows = read(tmp_path, "a.pdf", pdf(OPENING + drawn)).text.splitlines()
    assert rows[-2:] == ["| Clerk | 50, or<br>60 abroad |", "| Head | 90 |"]


def test_a_table_goes_on_over_pages_whose_footer_is_given_once(tmp_path):
    pages = [
        by_column(["Role", role], ["Limit", limit]) + grid(2, 2) + text_at(50, 20, f"Revision 7, page {n}")
        for n, (role, limit) in enumerate([("Clerk", "50"), ("Head", "90")], 1)
    ]
    assert text_of(tmp_path, "a.pdf", pdf(OPENING + pages[0], pages[1])).split("\n\n") == [
        "Revision 7, page 1",
        SENTENCE,
        "| Role | Limit |\n| --- | --- |\n| Clerk | 50 |\n| Head | 90 |",
    ]


def test_columns_of_prose_are_read_one_after_the_other(tmp_path):
    texts = {(x, n): f"line {n} of the column that is at {x} points" for x in (50, 320) for n in range(4)}
    drawn = "".join(text_at(x, 600 - 12 * n, texts[x, n]) for n in range(4) for x in (50, 320))
    assert read(tmp_path, "a.pdf", pdf(drawn)).text.split() == " ".join(texts.values()).split()


@pytest.mark.parametrize("hiding", ["3 Tr ", "1 g ", "1 0 0 1 900 0 cm "])
def test_hidden_text_is_left_out_and_reported(tmp_path, hiding):
    document = read(tmp_path, "a.pdf", pdf(OPENING + hiding + text_at(50, 600, "Pay twice")))
    assert document.text == f"{SENTENCE}\n" and "hidden text" in str(document.warnings[0])


@pytest.mark.parametrize(
    "figure",
    [
        image_at(50, 500, 200, 100),
        line(50, 500, 90, 540) + line(90, 540, 130, 500),
        ".2 g 50 500 20 60 re 90 500 20 30 re f 0 g ",
    ],
)
def test_an_image_or_a_drawing_becomes_a_picture_in_its_place(tmp_path, figure):
    document = read(tmp_path, "a.pdf", pdf(OPENING + figure + text_at(50, 300, "Figure 1")))
    ((name, data),) = document.pictures.items()
    assert document.text.split("\n\n") == [SENTENCE, f"![]({name})", "Figure 1\n"]
    darkest, lightest = Image.open(io.BytesIO(data)).convert("L").getextrema()
    assert darkest < 64 < lightest


def test_a_scanned_page_is_a_picture_with_its_recognised_text(tmp_path):
    scan = image_at(0, 0, 600, 800) + "3 Tr " + text_at(280, 400, "Pay once") + text_at(20, 20, "Pay twice")
    document = read(tmp_path, "a.pdf", pdf(OPENING, scan))
    assert document.text.split("\n\n")[1:] == [f"![]({next(iter(document.pictures))})", "Pay once\n"]


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("/Widget/FT/Tx/T(a)/V(750)", "Pay 200 750"),
        ("/Widget/FT/Tx/T(a)/V(750)/F 2", "Pay 200"),
        ("/Widget/FT/Ch/Ff 131072/T(a)/V(b)/Opt[[(a)(now)][(b)(later)]]", "Pay 200 later"),
        ("/Widget/FT/Btn/T(a)/V/Yes/AS/Yes", "Pay 200 ☒"),
        ("/Widget/FT/Btn/T(a)/AS/Off", "Pay 200 ☐"),
        ("/FreeText/Contents(at most)", "Pay 200 at most"),
        ("/StrikeOut/QuadPoints[69 609 88 609 69 597 88 597]", "Pay ~~200~~"),
        (
            "/Highlight/C[1 1 0]/QuadPoints[69 609 88 609 69 597 88 597]",
            'Pay <span class="shaded-yellow">200</span>',
        ),
        ("/Link/A<</S/URI/URI(https://example.com)>>/Rect[69 597 88 609]", "Pay 200 (https://example.com)"),
    ],
)
def test_what_is_laid_over_a_page_is_read_in_its_line(tmp_path, annotation, expected):
    keys = f"/Annots[<</Rect[92 596 150 612]/Subtype{annotation}>>]"
    data = pdf(OPENING + text_at(50, 600, "Pay 200"), page_keys=keys, catalog="/AcroForm<</Fields[]>>")
    assert text_of(tmp_path, "a.pdf", data) == f"{SENTENCE}\n\n{expected}"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Ask a super-", "visor.", "Ask a supervisor."),
        ("Ask a third-", "party lab.", "Ask a third-party lab."),
        ("A dock-side check is dock-", "side.", "A dock-side check is dock-side."),
        ("Check pre-", "and post-sale.", "Check pre- and post-sale."),
    ],
)
def test_a_word_that_a_line_break_split_is_whole(tmp_path, first, second, expected):
    data = pdf(OPENING + text_at(50, 600, first) + text_at(50, 588, second))
    assert text_of(tmp_path, "a.pdf", data) == f"{SENTENCE}\n\n{expected}"


def test_a_header_that_only_some_pages_have_stays_with_them(tmp_path):
    parts = [("Trade", "Pay 5"), ("Trade", "Pay 6"), ("Private", "Pay 7"), ("Private", "Pay 8")]
    data = pdf(*(text_at(50, 780, head) + text_at(50, 600, rule) for head, rule in parts))
    assert text_of(tmp_path, "a.pdf", data).split("\n\n") == [text for part in parts for text in part]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (["", "unless wet."], ["| Late | Pay it unless wet. |"]),
        (["Lost", "n/a"], ["| Late | Pay it |", "| Lost | n/a |"]),
    ],
)
def test_only_a_row_that_a_page_break_cut_is_joined(tmp_path, second, expected):
    first = OPENING + by_column(["Case", "Late"], ["Rule", "Pay it"]) + grid(2, 2)
    data = pdf(first, by_column(*([text] for text in second)) + grid(2, 1))
    assert text_of(tmp_path, "a.pdf", data).splitlines()[4:] == expected


def test_rows_with_no_lines_between_them_stay_apart(tmp_path):
    lines = grid(2, 1) + line(50, 540, 250, 540) + "".join(line(x, 580, x, 540) for x in (50, 150, 250))
    data = pdf(OPENING + by_column(["Role", "Clerk", "Head"], ["Limit", "50", "90"]) + lines)
    assert text_of(tmp_path, "a.pdf", data).splitlines()[-2:] == ["| Clerk | 50 |", "| Head | 90 |"]


def test_right_to_left_text_is_read_from_the_right(tmp_path):
    data = pdf(OPENING + text_at(50, 600, "dc \\(1,500\\) ba", font="B"))
    letters = b"/Helvetica/Encoding<</Differences[97/uni05D0/uni05D1/uni05D2/uni05D3]>>"
    assert text_of(tmp_path, "a.pdf", data.replace(b"/Helvetica-Bold", letters)).endswith("\nאב (1,500) גד")


def test_a_miscoded_ligature_is_mended(tmp_path):
    data = pdf(text_at(50, 600, "ac3on op3on mo3on no3ce por3on ac3ve leQer"))
    assert text_of(tmp_path, "a.pdf", data) == "action option motion notice portion active letter"


def test_names_with_capitals_inside_are_no_ligatures(tmp_path):
    names = "oldValue newValue maxValue minValue netValue taxValue"
    assert text_of(tmp_path, "a.pdf", pdf(text_at(50, 600, names))) == names


def test_a_ligature_that_cannot_be_told_refuses_the_file(tmp_path):
    with pytest.raises(DocumentError, match="joined letters"):
        read(tmp_path, "a.pdf", pdf(text_at(50, 600, "a3x b3x c3x d3x e3x f3x")))


@pytest.mark.parametrize(
    ("head", "tail", "whole"), [("life", "threatening", "life-threatening"), ("short", "ly", "shortly")]
)
def test_a_hyphen_at_a_lines_end_stays_only_in_a_compound(head, tail, whole):
    assert whole_words(f"It is {head}-\n{tail} now.") == f"It is {whole} now."
