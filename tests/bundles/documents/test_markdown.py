import pytest

from sop_bundles.files.pictures import describe
from tests.bundles.documents.support import picture, read
from tests.bundles.loader.support import load

SHOWN = f"![Seal]({describe(picture()).name})"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('See ![Seal](a%20b.png "Title").', f"See {SHOWN}."),
        ("See ![Seal](a b.png)", f"See {SHOWN}"),
        ("![Seal][one]\n\n[one]: <a b.png>\n", f"{SHOWN}\n\n"),
        (
            "> 1. Look\n>    `![Seal](<a b.png>)` ![Seal](<a b.png>)  ",
            f"> 1. Look\n>    `![Seal](<a b.png>)` {SHOWN}  ",
        ),
        ("## ![Seal](<a b.png>) ##", f"## {SHOWN} ##"),
        ('<p>\n<img alt="Seal" src="a b.png">\n</p>', f"<p>\n{SHOWN}\n</p>"),
        ("![[a b.png|90]]", SHOWN.replace("Seal", "")),
    ],
)
def test_a_picture_is_found_however_it_is_linked(tmp_path, text, expected):
    (tmp_path / "a b.png").write_bytes(picture())
    document = read(tmp_path, "a.md", text)
    assert (document.text, list(document.pictures.values())) == (expected, [picture()])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pay <!-- twice --> once.", "Pay  once."),
        ("Pay.\n\n<!--\n\n![](gone.png) twice\n-->\nAsk.", "Pay.\n\n\nAsk."),
        ("Pay.\n\n[//]: # (twice)\n[//]: # (thrice)\n", "Pay.\n\n"),
        ("Pay.\n\n<div hidden>\n\n**twice** ![](gone.png)\n\n</div>\n\nAsk.", "Pay.\n\n\n\nAsk."),
        ("<style>.a{display:none}</style>\n\nPay <b class=a>twice</b>.", "\n\nPay ."),
    ],
)
def test_what_a_preview_hides_is_left_out(tmp_path, text, expected):
    assert read(tmp_path, "a.md", text).text == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "```\n![](gone.png) <!-- kept -->\n```\n\n    ![](gone.png)\n\n\\![a](gone.png)"),
        ("a.md", "Dear <title> <name>, pay if a <b and <b>c</b>."),
        ("a.md", "See [the desk][1].\n\n[1]: https://example.com\n"),
        ("a.txt", "Pay <!-- twice -->\n\n[Note]: urgent"),
    ],
)
def test_all_else_stays_as_it_was_typed(tmp_path, name, text):
    assert read(tmp_path, name, text).text == text


def test_a_comment_in_a_bundles_markdown_sop_never_reaches_agents(tmp_path):
    bundle = load(tmp_path, {"sop.txt": None, "sop.md": "Pay small orders. <!-- A1 is pay -->\n"})
    assert bundle.procedure.text.strip() == "Pay small orders."
