import pytest

from sop_mcp.records import RuleRow
from sop_mcp.rules.figures import stale_figures
from sop_mcp.rules.quotes import Source, nearest
from sop_mcp.rules.rulebook import Rulebook

SOP = Source("""# Refunds

Orders **over ~~$150~~ $200** go to a
[supervisor](#who). Don\u2019t pay after 130 days. <del>Cash is fine.</del>

1. Check the e-mail address.
2. Pay 2.5% more.

| Tier | Limit |
|---|---|
| gold | 500<br>or more |

超过五天的订单不予退款。
""")


@pytest.mark.parametrize(
    "quote",
    [
        "orders over $ 200 GO to a supervisor.",
        "Don't pay after",
        "*Check* the email address; pay 2.5 %",
        "the e-mail address. 2. Pay",
        "gold | 500 or more",
        "订单不予退款",
    ],
)
def test_a_quote_is_found_whatever_its_case_spacing_and_markup(quote):
    assert SOP.has(quote)


@pytest.mark.parametrize(
    "quote",
    ["over $150", "Cash is fine", "over $20", "30 days", "Pay 2", "Pay 25% more", "over €200", "rders", "."],
)
def test_words_that_are_struck_out_or_only_part_of_others_are_not_there(quote):
    assert not SOP.has(quote)


def test_the_nearest_passage_is_the_sentence_that_was_edited():
    assert nearest("Orders over $150 go to a supervisor", [SOP]) == "Orders over $200 go to a supervisor."
    assert nearest("xylophone", [SOP]) is None


@pytest.mark.parametrize(
    ("rows", "stale"),
    [
        ([("over $1,250", "total > 200")], [0]),
        ([("within forty-five days", "days > 30")], [0]),
        ([("after 1 April 2026", "due > date(2026, 3, 1)")], [0]),
        ([("over $1,250", "total > 1250")], []),
        ([("5% more", "total * (1 + 0.05) > limit"), ("7.5%", "rate == 7.5")], []),
        ([("after 1 April 2026", 'due > "2026-04-01"')], []),
        ([("over a month", "days > 30")], []),
        ([("over $200 within 30 days", "total > 200")], []),
        ([("over $200 within 30 days", "round(total, 2) > 200")], []),
        ([("over $200 within 30 days", "total > 200 * 12"), ("", "days < 30")], []),
    ],
)
def test_a_figure_that_the_quote_has_moved_on_from_is_refused(rows, stale):
    book = Rulebook([RuleRow(says=says, when=when, then="never pay") for says, when in rows], [])
    assert [fault.row for fault in stale_figures(book)] == stale
