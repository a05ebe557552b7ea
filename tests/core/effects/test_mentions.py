import datetime
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sop_mcp.mentions import Text, parts, read_mentions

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
        ("84 €; CAD 5; 15:00; 2026-06-12", "84,- €, CA$5, 15:00h, 12 июня 2026"),
        *((listed, "We sent $84.5") for listed in ("84,50", "84.50 USD", "$ 84.50")),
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
        ("5", "two point five"),
        ("approved", "It is not\napproved"),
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


KINDS = {  # what is listed: the texts that mention it, and the near misses, each parted by |
    "84.50": (
        "Refund - 84.50|Refund\u201484.50|Total-$84.50|- 84.50 paid|--84.50|$10-$84.50|80.00-84.50|+84.50"
        "|your refund ($84.50) is sent|the total minus $84.50|We cannot refund $84.50.|not 84.50|**$84.50**"
        "|_84.50_|`84.5`|\u201c84.50\u201d|\u201884.50\u2019|K-3 84.50|Qty 2\n84.50|paid,84.50|84,50€"
        "|\u0668\u0664\u066b\u0665\u0660|\u096e\u096a.\u096b\u0966|退款84.50元"
        "|\uff18\uff14\uff0e\uff15\uff10円|订单3\uff0c84.50元|June 12 84.50|$84.50/month",
        "now -84.50.|\u221284.50|-$84.50|$-84.50|USD -84.50|-USD 84.50|-**84.50**|84.50- due|is minus 84.50"
        "|negative $84.50|Balance: (84.50)|it is ($84.50)|$(84.50)|余额-84.50元|184.50|1,084.50|1 084,50"
        "|84.505|84.50.1|v84.50|84.50k|$84.50m|84.50 million|84 50|8450"
        "|\u0661\u0668\u0664\u066b\u0665\u0660",
    ),
    "-84.50": ("-$84.50|\u221284,50 €|Balance (84.50)|minus 84.50|84.50-", "84.50|fee - 84.50|80.00-84.50"),
    "USD 120": (
        "$120|120 dollars|US$ 120.00|120USD|120.00|one hundred and twenty dollars|$120 USD|a $120 day pass"
        "|K-3 USD 120|120 USD 5 days ago",
        "€120|120 EUR|$120 CAD|120 boxes|120%|120.00 kg|$1,120|C$120",
    ),
    "£5": ("5 pounds|GBP 5|5 £5.00", "5 lb|5 $7|5p"),
    "15%": (
        "15 %|15.0%|15 per cent|fifteen percent|10-15%|\u0661\u0665\u066a",
        "15|$15|15 days|1.15%|115%|-15%|0.15%",
    ),
    "5 kg": (
        "5kg|5.0 KG|five kilograms|a 5-kg bag|**5** kg|five (5) kg|重量5kg。",
        "2.5 kg|2,5 kg|.5 kg|0.5 kg|15 kg|5 g|5 lb|5|-5 kg|twenty-five kg|1/5 kg|5 1/2 kg|5 km",
    ),
    "500 mg": ("500mg|500 milligrams", "1,500 mg|1 500 mg|1'500 mg|500 g|500 ml"),
    "5 boxes": ("five boxes|5 Boxes|3-5 boxes", "2.5 boxes|-5 boxes|K-5 boxes|5 bags|25 boxes"),
    "1200": (
        "1,200|1.200|1\u202f200|1.2k|twelve hundred|one thousand two hundred|一千二百元|#1200|No.1200|1200x",
        "01200|1200B|A1200|555-1200|1200-7|1200-B|1200/3|1200 million|K_1200",
    ),
    "3": ("3点|three|3-5 days|3rd time, 3 boxes", "3時|3 pm|3 June|3百万円"),
    "12000": ("1.2万円|1万2000円|12 thousand", "1万円|12"),
    "1": (
        "one box|Quantity: one.|1 box|x1|一个|in one day",
        "One of our team|no one|this one|One moment|a one-time fee|someone|one hundred|1st|1½"
        "|one and a half|one third|一起|1万2000円",
    ),
    "2026-06-12": (
        "Fri, June 12th|12. Juni 2026|12 de junio de 2026|2026年6月12日に|6月12日|on 6/12|06/12"
        "|June 12-14, 2026|from 10 to 12 June|2026-06-12T15:00:00Z|**12** June|12JUN2026|12-Jun-26"
        "|June 12 - 5 boxes|\u0662\u0660\u0662\u0666/\u0660\u0666/\u0661\u0662|June the 12th"
        "|2026-06-10-2026-06-12|Jun-12|10 June-12 June|June 10\u2013June 12|order 5 June 12, 2026",
        "12 June 2025|2025年6月12日|12-Jun-25|June 120|June 12.50|112 June|6/12/2025|6/12 of it|10-14 June"
        "|2026-06-123|INV-2026-06-12|12 July|June 12-14, 2025|12.06",
    ),
    "12 June": ("June 12.|2026-06-12|12/06/2027", "June 21|12 July|June 2012|12"),
    "15:00": (
        "3:00 PM|3pm|3 p.m.|15:00:00|15h00|15.00 Uhr|午後3時に|3-5 pm|3:00-5:00 PM|14:00-15:00"
        "|2026-06-12T15:00Z",
        "3:00 AM|3:00|15:00:30|15:30|1:15:00|15.00|$15|3 amps|13 pm",
    ),
    "10:30": ("10:30am|10.30 a.m.|10:30-1 pm|10時30分", "10:30 pm|110:30|10:30-11 pm|10 30"),
    "approved": (
        "**Approved**|\u2018approved\u2019|No, approved.|not paid but approved|Damaged: no\nApproved"
        "|knot approved",
        "not approved|**not** approved|not *approved*|wasn\u2019t approved|never approved|non-approved"
        "|unapproved|has not yet been approved|no longer approved|nicht approved",
    ),
    "not approved": ("It wasn't approved|NOT APPROVED", "approved"),
    "批准": ("已批准。|已**批准**了", "未批准|没有批准"),
    "काम": ("यह काम है", "कम|कामना"),
    "K-3": (
        "k 3|(K-3)|K-\u0663|订单K-3已|not K-3|_K-3_|K-3, 84.50",
        "K-30|K-3.1|K-3/2|X-K-3|K-3-AB|AK-3|k 3 kg",
    ),
    "555 123 4567": ("555-123-4567|(555) 123 4567", "555-123-4567-8"),
    "ann@example.com": ("<Ann@example.com>.", "jo.ann@example.com|ann@example.com.au"),
    "B": ("grade B.", "grade B+|grade B-."),
    "5 дн": ("5дн|5 ДН.", "2,5 дн|15 дн"),
}


@pytest.mark.parametrize("listed", KINDS)
def test_only_the_whole_value_is_a_mention(listed):
    mentions, misses = (texts.split("|") for texts in KINDS[listed])
    assert [text for text in mentions + misses if not Text(text).faults(listed)] == mentions
    assert [text for text in mentions + misses if Text(text).faults(f"!{listed}")] == mentions


def test_a_place_is_that_of_the_whole_value():
    text = Text("Not 15 kg.\nSend five kg, or 5.0kg")
    assert [text.folded[start:end] for start, end in text.places(*parts("5 kg"))] == ["five kg", "5.0kg"]


def test_a_message_mentions_its_values_and_none_of_their_neighbours():
    rng = random.Random(0)
    for _ in range(300):
        cents = rng.randrange(1, 10 ** rng.randint(3, 9)) * rng.choice((1, -1))
        when = datetime.datetime(2026, 1, 1) + datetime.timedelta(minutes=rng.randrange(500_000))
        marks = rng.choice((",.", ".,", " ,", "'."))
        figures = f"{abs(cents) / 100:,.2f}".translate(str.maketrans(",.", marks))
        spelt = [
            "-" * (cents < 0) + rng.choice(("€{}", "{} EUR", "EUR {}", "{}€")).format(figures),
            when.strftime(rng.choice(("%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y"))),
            when.strftime(rng.choice(("%H:%M", "%I:%M %p"))),
        ]
        joined = rng.choice((", ", "\n", " for ", "、")).join(f"**{one}**" for one in rng.sample(spelt, 3))
        text = Text(joined.translate(str.maketrans("0123456789", rng.choice(("0123456789", "٠١٢٣٤٥٦٧٨٩")))))
        assert text.faults(f"{cents / 100:.2f} €; {when:%Y-%m-%d}; {when:%H:%M}") == [], joined
        later = when + datetime.timedelta(days=1, hours=12)
        misses = [f"{other / 100:.2f}" for other in (-cents, cents + 1, cents * 10)]
        misses += [f"{cents / 100:.2f} USD", f"{later:%Y-%m-%d}", f"{later:%H:%M}", f"{when:2027-%m-%d}"]
        assert all(text.faults(miss) for miss in misses), joined


@pytest.mark.parametrize(
    ("cell", "decimal", "stored"),
    [
        ("K-3, 84.50", None, "K-3; 84.50"),
        ("K-3,K-4,refund", None, "K-3;K-4;refund"),
        ("$1,200.50, June 12, 2026, 3 pm", None, "$1,200.50; June 12, 2026; 3 pm"),
        ("!rejected, !denied", None, "!rejected; !denied"),
        ("K-3、退款", None, "K-3;退款"),
        ("K-3; 1.200; !2.500 kg; -1.200", ",", "K-3; 1200; !2500 kg; -1200"),
        ("1,250 kg", ",", "1.2500 kg"),
        ("1.459 €", ".", "1.4590 €"),
    ],
)
def test_a_list_is_stored_as_its_author_meant_it(cell, decimal, stored):
    assert read_mentions(cell, decimal) == stored


@pytest.mark.parametrize(
    ("cell", "decimal"),
    [
        ("PO-101; 84.50; 2026-06-12; !rejected", None),
        ("A-1\n1,200\n@1", "."),
        ("84,50; 1.234,50; 1.200 €; 12.06.2026", ","),
        ("Smith, Ann", None),
        ("12 Mill Lane, Leeds", None),
        ("K-3; sorry, we cannot", None),
        ("Friday, June 12, 2026", None),
        ("20-10-05", None),
    ],
)
def test_a_clear_list_is_stored_as_it_was_typed(cell, decimal):
    assert read_mentions(cell, decimal) == cell


@pytest.mark.parametrize(
    ("cell", "remedy"),
    [
        ("1.200", 'Set "decimal"'),
        ("K-3; 6/12/2026", "month's name"),
        ("approved, refund", "Put ; between"),
        ("!rejected, denied", "its own !"),
    ],
)
def test_an_unclear_list_is_refused(cell, remedy):
    with pytest.raises(ValueError, match=remedy):
        read_mentions(cell, "?")


def test_an_hour_after_a_date_is_no_second_day():
    assert Text("Tuesday, June 2 \u2013 9 AM").faults("2026-06-02; 09:00; !2026-06-09") == []


@pytest.mark.parametrize(
    "text", ["See you Friday, 6/12.", "Friday 6/12", "Open until 6/12", "Pay before 6/12"]
)
def test_a_short_date_is_known_by_the_word_before_it(text):
    assert Text(text).faults("2026-06-12") == []


@pytest.mark.parametrize("card", ["xxxx4242", "XXXX-4242", "XXXX-XXXX-XXXX-4242"])
def test_the_last_digits_of_a_masked_card_are_mentioned(card):
    assert Text(f"Paid to {card}.").faults(f"4242; {card}") == []


@pytest.mark.parametrize(
    ("listed", "text"),
    [("50", "50mcg"), ("50 mcg", "50mcg"), ("20", "20GB"), ("30 days", "30 calendar days")],
)
def test_a_number_is_mentioned_with_its_unit_as_a_trade_writes_it(listed, text):
    assert Text(text).faults(listed) == []
