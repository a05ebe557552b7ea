"""Tables, expected actions and replies as people type them are read rightly, or refused."""

import pytest

from sop_bundles.loader.load import load_bundle
from tests.bundles.loader.test_table_file import workbook
from tests.bundles.tables.support import Play, load, load_error, write

UNTYPED = {"refunds": {"key": "refund_id"}}
REFUND = "case,tool,order_id,amount\na,refund,A-1,{}\n"


def refunds(*amounts, expected="84.50"):
    rows = "".join(f"R-{n}\tA-1\t{amount}\n" for n, amount in enumerate(amounts))
    files = {"tables/refunds.csv": f"refund_id\torder_id\tamount\n{rows}"}
    return {"actions": REFUND.format(expected), "files": files, "tables": UNTYPED}


def orders(*rows):
    lines = ["order_id,customer,total", *(f"A-{n},Al,{n}" for n in range(4)), *rows]
    return {"files": {"tables/orders.csv": "\n".join(lines)}}


def listing(text, **declared):
    return {"files": {"tables/r.csv": text}, "tables": {"r": declared}}


def with_sheet(tmp_path, name, rows, formats=(), **settings):
    folder = write(tmp_path / "desk", files={name.replace(".xlsx", ".csv"): None}, **settings)
    (folder / name).write_bytes(workbook(rows, formats=formats)["data.xlsx"])
    return load_bundle(folder)


@pytest.mark.parametrize("columns", [{}, {"amount": "number"}])
@pytest.mark.parametrize(
    "amounts", [("20.00", "1,035.25"), ("$20.00", "$1,035.25", "N/A"), ("20,00 €", "1.035,25 €")]
)
def test_amounts_are_added_up_and_compared_as_numbers(tmp_path, amounts, columns):
    declared = {"refunds": {"key": "refund_id", "columns": columns}}
    play = Play(load(tmp_path, **refunds(*amounts, expected="84.50") | {"tables": declared}))
    assert play("refunded", order_id="A-1")["rows"] == [{"total": 1055.25}]
    play("refund", order_id="A-1", amount=84.5)
    assert (play.counts, play.bundle.warnings) == ((1, 0, 0), ())


def test_naming_the_only_column_settles_which_row_is_the_header(tmp_path):
    bundle = load(tmp_path, **listing("Blocked vendors\nvendor\nAcme\n", key="vendor"))
    assert bundle.warnings == ()


def test_amounts_that_are_only_shown_keep_the_hashes_that_stored_runs_hold(tmp_path):
    bundle = load(tmp_path, **listing("zone,fee,desk_id\nA,$5,7\n"), tools={"all": {"list": "r"}})
    assert (bundle.procedure_hash[:16], bundle.files_hash[:16]) == ("3a5d7df200a2c8ca", "b8eb3924bff2625d")


def test_amounts_that_are_only_shown_keep_their_currency(tmp_path):
    rates = {"tables": {"rates": {}}, "tools": {"rates": {"list": "rates"}}}
    bundle = load(tmp_path, files={"tables/rates.csv": "zone,fee\nA,$5\n"}, **rates)
    assert (Play(bundle)("rates")["rows"], bundle.warnings) == ([{"zone": "A", "fee": "$5"}], ())


@pytest.mark.parametrize(
    ("cells", "expected", "right", "near_miss"),
    [
        (["$20.00"], "$84.50", 84.5, "€84.50"),
        (["20,00 €"], '"1.200,50 €"', 1200.5, 1.2005),
        (["5", "N/A"], "7.50", 7.5, "N/A"),
        (["5%"], "15%", 15, 0.15),
        (["6/14/2026"], "6/7/2026", "2026-06-07", "2026-07-06"),
        (["2026-06-14 09:00"], "2026-06-15 14:30", "2026-06-15T14:30:00", "2026-06-15"),
        (["9:00 AM"], "2:30 PM", "14:30", "2:30"),
        (["Yes", "No"], "TRUE", "yes", False),
        (["4.9", "4.10"], "4.20", "4.20", "4.2"),
        (["00123"], "00124", "00124", 124),
        (["al@x.example"], "bo@x.example", '"Bo, Jr" <BO@x.example>', "bo@x.example <al@x.example>"),
        ([], "$84.50", 84.5, "£84.50"),
        ([], "23/6/2026", "2026-06-23", "2026-06-24"),
    ],
)
def test_a_write_to_a_column_of_no_declared_type_is_compared_by_value(
    tmp_path, cells, expected, right, near_miss
):
    bundle = load(tmp_path, **refunds(*cells, expected=expected))
    for amount, counts in ((right, (1, 0, 0)), (near_miss, (0, 1, 1))):
        play = Play(bundle)
        play("refund", order_id="A-1", amount=amount)
        assert play.counts == counts


CLAIMS = """claim,day,at,fee,urgent,town,nights,ref
K-1,6/14/2026,2:30 PM,$250.00,Yes,Köln,4,4501
K-2,12/3/2025,9:00 AM,$9.00,No,KÖLN,2,4502
K-3,,,N/A,no,환불을 요청,1,4503
"""


def claims(tmp_path, tool):
    files = {"tables/claims.csv": CLAIMS}
    return Play(load(tmp_path, files=files, tables={"claims": {"key": "claim"}}, tools={"t": tool}))


@pytest.mark.parametrize(
    ("column", "value", "found"),
    [
        ("day", "2026-06-14", ["K-1"]),
        ("at", "09:00", ["K-2"]),
        ("fee", 250, ["K-1"]),
        ("fee", "€250", []),
        ("urgent", False, ["K-2", "K-3"]),
        ("town", "köln", ["K-1", "K-2"]),
        ("claim", "k-3", ["K-3"]),
    ],
)
@pytest.mark.parametrize("kind", ["list", "sql"])
def test_rows_are_found_by_their_values(tmp_path, kind, column, value, found):
    tools = {
        "list": {"list": "claims", "by": [column]},
        "sql": {"sql": f"SELECT claim FROM claims WHERE {column} = :{column}"},
    }
    assert [row["claim"] for row in claims(tmp_path, tools[kind])("t", **{column: value})["rows"]] == found


@pytest.mark.parametrize(
    ("query", "found"),
    [("4502", ["K-2"]), ("250", ["K-1"]), ("June 14, 2026", ["K-1"]), ("환불", ["K-3"]), ("불환", [])],
)
def test_a_search_finds_values_and_words_of_any_script(tmp_path, query, found):
    assert [row["claim"] for row in claims(tmp_path, {"search": "claims"})("t", query=query)["rows"]] == found


@pytest.mark.parametrize(
    ("statement", "given", "values"),
    [
        ("fee, day, urgent AS u FROM claims ORDER BY fee DESC", {}, ["$250.00", "6/14/2026", "Yes"]),
        ("avg(fee), sum(fee > 100), min(day), max(at) FROM claims", {}, [129.5, 1, "2025-12-03", "14:30"]),
        ("sum(urgent), sum(urgent = 'Yes'), sum(urgent = 0) FROM claims", {}, [1, 1, 2]),
        ("fee / nights, (strftime('%m', day) + 2) / 3, 'R' || ref FROM claims", {}, [62.5, 2, "R4501"]),
        ("sum(fee) > :least FROM claims", {"least": "200.50"}, [1]),
        ("claim FROM claims WHERE day < :since", {"since": "Jan 1, 2026"}, ["K-2"]),
        ("claim FROM claims WHERE strftime('%Y', day) = :year", {"year": 2025}, ["K-2"]),
    ],
)
def test_sql_works_on_values_and_gives_cells_as_they_are_shown(tmp_path, statement, given, values):
    assert list(claims(tmp_path, {"sql": f"SELECT {statement}"})("t", **given)["rows"][0].values()) == values


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (refunds("6/7/2026"), "whether the day or the month is first"),
        (refunds(expected="6/7/2026"), "whether the day or the month is first"),
        (
            refunds("5", "7", "TBD") | {"tools": {"t": {"sql": "SELECT max(amount) FROM refunds"}}},
            "holds 'TBD'",
        ),
        (orders("All customers,,6"), "may be a total"),
        (orders("North,,", "A-9,Al,1"), "may be a total or a note"),
        (listing("Holidays\nday\n2026-01-01\n2026-05-01\n"), "may or may not be the header"),
        (orders("Total orders,,4"), "may be a total"),
        (refunds("$5", "€5"), "amount has several units"),
        (refunds("00123", expected="123"), "which the tasks or tables spell '00123'"),
        (refunds("0.15", expected="15%"), "the tables hold fractions"),
        (orders("a-1,Al,6"), "'a-1', which equals 'A-1'"),
        (orders("Total,,7"), "line 6: 'Total' may be a total"),
        (orders("007,Al,6") | {"actions": "case,tool,order_id\na,refund,7\n"}, "spell '007'"),
        ({"files": {"tables/refund.csv": "refund_id\n"}}, "tables/refund.csv: is not read"),
        ({"files": {"tables/refunds.tsv": "refund_id\n"}}, "tables/refunds.tsv: is not read"),
        ({"files": {"tables/vendors.csv": "vendor\n"}}, "tables/vendors.csv: is not read"),
        (
            {"actions": None, "files": {"Expected actions (1).csv": "x"}},
            "Expected actions (1).csv: is not read",
        ),
        (
            {"actions": None, "files": {"tables/expected_actions.csv": "x"}},
            "expected_actions.csv: is not read",
        ),
        ({"actions": "case,tool\n"}, "has a header and no actions"),
        (listing("Rates,2026\nzone,fee\nA,5\n"), "may or may not be the header"),
        (listing("name\nSmith, John\nDoe, Jane\n"), "may or may not be the header"),
        (listing("Vendor name\n\nAcme\nGlobex\n"), "may or may not be the header"),
    ],
)
def test_what_could_be_read_in_two_ways_or_is_not_read_is_refused(tmp_path, settings, cause):
    assert cause in load_error(tmp_path, **settings)


def test_a_key_that_another_table_spells_without_its_zeros_is_refused(tmp_path):
    files = orders("007,Al,6")["files"] | {"tables/refunds.csv": "refund_id,order_id\nR-1,7\n"}
    assert "has the order_id '7', which orders spells '007'" in load_error(tmp_path, files=files)


def test_dates_that_have_two_readings_are_served_where_nothing_compares_them(tmp_path):
    play = Play(load(tmp_path, **listing("site,day\nA,6/7/2026\n"), tools={"all": {"list": "r"}}))
    assert play("all")["rows"] == [{"site": "A", "day": "6/7/2026"}]


@pytest.mark.parametrize(
    "text",
    [
        "name,town\nAcme Tools Ltd,Ely\nBrook and Sons,Rye\nThe Old Mill Paper Company of Kent.,\n",
        "name,town,n\nAcme,Ely,1\nBrook,Rye,2\nTotal Wines,Hove,3\n",
        "grade,n\nGood,3\nAverage,2\nPoor,1\n",
        "id,town,n\nK-1,Ely,1\nK-2,Rye,2\nK-3,,\n",
    ],
)
def test_a_record_that_looks_like_a_note_or_a_total_is_served(tmp_path, text):
    assert Play(load(tmp_path, **listing(text), tools={"all": {"list": "r"}}))("all")["total"] == 3


def test_one_column_is_found_under_its_title(tmp_path):
    play = Play(
        load(
            tmp_path,
            **listing("Blocked vendors\n\nvendor\nAcme\n\nNote: kept by Al\n"),
            tools={"all": {"list": "r"}},
        )
    )
    assert play("all")["rows"] == [{"vendor": "Acme"}]


def test_a_key_keeps_the_zero_after_its_dot(tmp_path):
    play = Play(load(tmp_path, **listing("clause\n1.10\n1.20\n", key="clause"), tools={"get": {"get": "r"}}))
    assert play("get", clause="1.10") == {"clause": "1.10"} and "error" in play("get", clause="1.1")


def test_a_given_key_equals_the_expected_one_in_any_case(tmp_path):
    play = Play(load(tmp_path, "case,tool,order_id,customer\na,add_order,A-9,Al\n"))
    play("add_order", order_id="a-9", customer="Al")
    assert play.counts == (1, 0, 0)


def test_an_unwanted_row_is_described_with_an_amount_that_equals_its_number(tmp_path):
    tables = {"refunds": {"columns": {"order_id": "text", "amount": "number"}}}
    tools = {"change_refund": {"list": "refunds"}, "drop_refund": {"list": "refunds"}}
    play = Play(load(tmp_path, tables=tables, tools=tools))
    play("refund", amount=1)
    assert play.diff.unwanted[0].describe() == "new row in refunds: amount 1"


def test_a_cell_of_another_type_names_where_the_tables_types_are(tmp_path):
    declared = {"orders": {"key": "order_id", "columns": {"customer": "number"}}}
    assert "its type under tables.orders.columns" in load_error(tmp_path, tables=declared)


def test_a_number_too_long_for_an_integer_loads_as_a_float(tmp_path):
    declared = {"refunds": {"key": "refund_id", "columns": {"amount": {"tolerance": 1}}}}
    play = Play(load(tmp_path, **refunds("9" * 25) | {"tables": declared}))
    assert play("list_refunds", order_id="A-1")["rows"][0]["amount"] == 1e25


@pytest.mark.parametrize(("sent", "right"), [(12345678901234567, 1), (12345678901234568, 0)])
def test_a_long_number_in_an_expected_action_keeps_its_digits(tmp_path, sent, right):
    play = Play(load(tmp_path, REFUND.format(12345678901234567)))
    play("refund", order_id="A-1", amount=sent)
    assert play.counts[0] == right


def test_each_line_of_a_list_of_mentions_is_a_part(tmp_path):
    play = Play(load(tmp_path, 'case,tool,amount,body\na,refund,5,\na,email,,"A-1\n84.50\n@1"\n'))
    refund = play("refund", amount=5)["refund_id"]
    play("email", body=f"{refund}: we sent $84.50 for A-1.")
    assert play.counts == (2, 0, 0)


def test_a_formatted_number_is_to_be_mentioned_as_the_sheet_shows_it(tmp_path):
    rows = [("case", "tool", "body"), ("a", "email", 0.15)]
    play = Play(with_sheet(tmp_path, "expected_actions.xlsx", rows, [("C2", "0%")]))
    play("email", body="You get 15% off.")
    assert play.counts == (1, 0, 0)


def test_an_expected_amount_is_the_one_that_its_sheet_shows(tmp_path):
    rows = [("case", "tool", "amount"), ("a", "refund", 84.4966)]
    play = Play(with_sheet(tmp_path, "expected_actions.xlsx", rows, [("C2", "0.00")]))
    play("refund", amount=84.5)
    assert play.counts == (1, 0, 0)


def test_a_sheets_own_number_is_a_fraction_whatever_the_decimal_mark_of_other_files(tmp_path):
    rows = [("refund_id", "order_id", "amount"), ("R-1", "A-1", 1.234), ("R-2", "A-1", "1.200")]
    play = Play(with_sheet(tmp_path, "tables/refunds.xlsx", rows, decimal=","))
    assert play("refunded", order_id="A-1")["rows"] == [{"total": 1201.234}]


def test_replies_in_a_sheet_are_given_as_it_shows_them(tmp_path):
    rows = [("item", "share"), (102, 0.15), ("O\u2019Neil  Ltd", "None")]
    people = {"buyer": {"topics": ["share"], "table": "buyer_replies"}}
    formats = [("A2", '"PO-"000'), ("B2", "0%")]
    play = Play(with_sheet(tmp_path, "tables/Buyer Replies.xlsx", rows, formats, people=people))
    replies = [play("ask_buyer", topic="share", item=item)["reply"] for item in ("po-102", "O'Neil Ltd")]
    assert replies == ["15%", "None"]


@pytest.mark.parametrize("amounts", [("€5.00", "£7.00"), ("€5.00", "€7.00")])
@pytest.mark.parametrize(("paid", "right"), [("GBP 2", 1), ("€2.00", 0), (2, 0)])
def test_an_expected_amount_keeps_a_currency_that_is_not_its_columns(tmp_path, amounts, paid, right):
    play = Play(
        load(tmp_path, **refunds(*amounts, expected="£2.00"), tools={"refunded": {"list": "refunds"}})
    )
    play("refund", order_id="A-1", amount=paid)
    assert play.counts[0] == right


@pytest.mark.parametrize("fees", [('"$1,200.50"', "$200.00", "-$50.00"), ("1200.5", "200", "-50")])
@pytest.mark.parametrize(
    ("query", "zones"), [("200", ["B"]), ("1,200.50", ["A"]), ("1200", []), ("50", []), ("-50", ["C"])]
)
def test_a_search_finds_an_amount_only_whole(tmp_path, fees, query, zones):
    table = listing("zone,fee\nA,{}\nB,{}\nC,{}\n".format(*fees))
    play = Play(load(tmp_path, **table, tools={"find": {"search": "r"}}))
    assert [row["zone"] for row in play("find", query=query)["rows"]] == zones


@pytest.mark.parametrize("foot", [(",Subtotal,6", ",VAT 50%,3", ",Total due,9"), ("Page 1 of 2,,",)])
def test_the_foot_of_an_invoice_holds_no_records(tmp_path, foot):
    assert Play(load(tmp_path, **orders(*foot)))("list_orders")["total"] == 4


@pytest.mark.parametrize("earlier", ["", "1,A-2,$5.00\n", "1,A-2,5.00\n"])
@pytest.mark.parametrize(("sent", "right"), [(84.5 - 79.99, 1), (45.1 * 0.1, 1), (4.5100001, 0)])
def test_a_written_amount_loses_its_binary_rounding(tmp_path, earlier, sent, right):
    files = {"tables/refunds.csv": f"refund_id,order_id,amount\n{earlier}"}
    play = Play(load(tmp_path, REFUND.format("4.51"), files=files, tables=UNTYPED))
    play("refund", order_id="A-1", amount=sent)
    assert play.counts[0] == right


def test_a_cell_with_binary_rounding_that_is_sent_back_is_no_change(tmp_path):
    files = {"tables/refunds.csv": "refund_id,order_id,amount\n1,A-2,4.51000000000001\n"}
    play = Play(load(tmp_path, files=files, tables=UNTYPED))
    play("change_refund", **play("list_refunds", order_id="A-2")["rows"][0])
    assert play.counts == (0, 0, 0)


@pytest.mark.parametrize("column", ["body", "to"])
@pytest.mark.parametrize(("words", "right"), [("refund {}", 2), ("refund @1", 1)])
def test_an_earlier_key_may_stand_among_words(tmp_path, column, words, right):
    play = Play(load(tmp_path, f"case,tool,amount,{column}\na,refund,5,\na,email,,refund @1\n"))
    refund = play("refund", amount=5)["refund_id"]
    play("email", **{column: words.format(refund)})
    assert play.counts[0] == right


def test_a_written_date_that_its_column_does_not_settle_is_refused_and_is_no_harm(tmp_path):
    bundle = load(
        tmp_path,
        "case,tool,day\na,book,01/02/2026\nb,book,13/02/2026\n",
        tables={"visits": {"columns": ["day"]}},
        tools={"book": {"insert": "visits"}},
    )
    play = Play(bundle)
    assert "Write YYYY-MM-DD" in play("book", day="01/02/2026")["error"]
    play("book", day="2026-02-01")
    assert play.counts == (1, 0, 0)


def test_the_open_last_band_of_a_scale_is_not_dropped_as_a_total(tmp_path):
    files = {"tables/discounts.csv": "up_to,percent\n100,0\n500,5\n1000,10\n,15\n"}
    error = load_error(tmp_path, files=files, tables={"discounts": {}})
    assert "discounts.csv, line 5: '15' may be a total or a note, or a record" in error
