import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_mcp.effects.mentions import Text, parts

NUMBERS = [
    "$1,234.50.",
    "1234.5",
    "1.234,50 €",
    "1 234,50",
    "USD1234.50",
    "1'234.50",
    "(1,234.500)",
    "total:1234.5",
]
DATES = [
    "2026-06-12",
    "June 12, 2026",
    "12 June 2026",
    "the 12th of June",
    "6/12/2026",
    "12.06.26",
    "Jun. 12",
    "12-Jun-2026",
    "10-12 June",
]


@pytest.mark.parametrize(
    ("listed", "text"),
    [
        *(("1234.50", f"We sent {spelling} today") for spelling in NUMBERS),
        *(("2026-06-12", f"Due on {spelling}.") for spelling in DATES),
        ("$500", "500.00"),
        *((listed, "We sent $84.5") for listed in ("84,50", "84.50 €", "$ 84.50")),
        ("1.234,50", "1234.50"),
        ("120 EUR; !120 USD", "We sent 120 EUR"),
        ("-$ 5", "-$ 5"),
        ("3", "three days"),
        ("20", "Your $20 may reach you on Friday"),
        ("20", "A refund of 20 may take five days"),
        ("2026-05-20", "On 20 May we will pay"),
        ("12 June 2026", "Due 2026-06-12"),
        ("6/13/2026", "Due on 13 June"),
        ("1.25", "1,250 kg"),
        ("500000", "$500,000"),
        ("5; 7", "5, 7"),
        ("-5", "-$5"),
        ("12", "12kg"),
        ("PO-7; on hold", "Order po\u20117 is ON\nHOLD."),
        ("02931", "Postcode 02931"),
        ("!refund", "It is not refundable"),
        ("退款", "我们已经退款了"),
        ("2026-06-12; 50", "On June 12, 50 dollars"),
    ],
)
def test_a_usual_spelling_is_a_mention(listed, text):
    assert Text(text).faults(listed) == []


@pytest.mark.parametrize(
    ("listed", "text"),
    [
        ("171", "PO-171"),
        ("171", "171.30"),
        ("171", "1,171"),
        ("171", "1710"),
        ("500", "500,000"),
        ("5.50", "$5,500"),
        ("500", "$500k"),
        ("5", "$5 million"),
        ("2", "two hundred"),
        ("1", "twenty-one"),
        ("1", "No one was in"),
        ("2026-05-20", "$20 may take a week"),
        ("12 June 2026", "12 June 2025"),
        ("30", "171.30"),
        ("12", "on 12 June 2026"),
        ("2026", "2026-06-12"),
        ("10", "at 10:30"),
        ("-5", "5"),
        ("84,50", "84 50"),
        ("120 EUR", "120 USD"),
        ("1.200 €", "1,20 €"),
        ("!120,00", "120 EUR"),
        ("2026-06-12", "June 12, 2025"),
        ("2026-06-12", "June 2026"),
        ("2026-06-01", "June 12"),
        ("PO-7", "PO-71"),
        ("hold", "household"),
        ("on hold", "hold on"),
        ("02931", "2931"),
        ("!refund", "A Refund is due"),
        ("5; 6", "5"),
    ],
)
def test_a_near_miss_is_not(listed, text):
    assert len(Text(text).faults(listed)) == 1


@given(st.text("019 .,-/;!'$:junemay٣²", max_size=20), st.text("019 .,-/;!'$:junemay٣²", max_size=30))
def test_what_is_mentioned_can_be_found_by_its_tokens(listed, written):
    text = Text(written)
    assert all(text.tokens.issuperset(part.tokens) for part in parts(listed) if text.mentions(part))


@pytest.mark.parametrize(
    ("listed", "text", "mentioned"),
    [
        ("PO-101", "Your order PO-101-B", False),
        ("PO-101", "Your order PO-101-2", False),
        ("PO-101", "Not PO-101-B but po 101.", True),
        ("PO-101", "PO-101/PO-102, and PO-101-related fees", True),
        ("A+", "Your grade is A-.", False),
        ("A+", "Your grade is A+.", True),
    ],
)
def test_a_code_is_not_mentioned_by_one_that_ends_otherwise(listed, text, mentioned):
    assert (Text(text).faults(listed) == []) is mentioned
