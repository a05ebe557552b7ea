"""Tables, expected actions and replies as people type them are read rightly, or get a warning."""

import pytest

from sop_bundles.loader.load import load_bundle
from tests.bundles.loader.test_table_file import workbook
from tests.bundles.tables.support import Play, load, load_error, write

UNTYPED = {"refunds": {"key": "refund_id"}}
REFUND = "case,tool,order_id,amount\na,refund,A-1,{}\n"
EMAIL = "case\ttool\tbody\na\temail\t{}\n"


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


@pytest.mark.parametrize(
    "amounts", [("20.00", "1,035.25"), ("$20.00", "$1,035.25", "N/A"), ("20,00 €", "1.035,25 €")]
)
def test_amounts_that_are_declared_as_numbers_are_added_up_and_compared_as_such(tmp_path, amounts):
    declared = {"refunds": {"key": "refund_id", "columns": {"amount": "number"}}}
    play = Play(load(tmp_path, **refunds(*amounts, expected="$84.50") | {"tables": declared}))
    assert play("refunded", order_id="A-1")["rows"] == [{"total": 1055.25}]
    play("refund", order_id="A-1", amount=84.5)
    assert (play.counts, play.bundle.warnings) == ((1, 0, 0), ())


def test_naming_the_only_column_settles_which_row_is_the_header(tmp_path):
    bundle = load(tmp_path, **listing("Blocked vendors\nvendor\nAcme\n", key="vendor"))
    assert bundle.warnings == ()


def test_undeclared_amounts_keep_the_hashes_that_stored_runs_hold(tmp_path):
    bundle = load(tmp_path, **refunds("$20.00"))
    assert (bundle.procedure_hash[:16], bundle.files_hash[:16]) == ("c5d9e0626086a360", "adb3f34c6442d254")


def test_amounts_that_are_only_shown_keep_their_currency(tmp_path):
    rates = {"tables": {"rates": {}}, "tools": {"rates": {"list": "rates"}}}
    bundle = load(tmp_path, files={"tables/rates.csv": "zone,fee\nA,$5\n"}, **rates)
    assert (Play(bundle)("rates")["rows"], bundle.warnings) == ([{"zone": "A", "fee": "$5"}], ())


def test_undeclared_amounts_that_tools_work_on_stay_text_with_a_warning(tmp_path):
    bundle = load(tmp_path, **refunds("$20.00"))
    assert Play(bundle)("list_refunds", order_id="A-1")["rows"][0]["amount"] == "$20.00"
    assert "amount is '$20.00', which tools compare and add up as text" in " ".join(bundle.warnings)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (refunds(), "line 2: amount is compared as text, letter by letter, as in '84.50'"),
        (refunds("5", "N/A"), "amount is 'N/A', so its column of numbers is read as text"),
        (refunds("15%", "20%"), 'Give the column the type "number"'),
        (refunds("6/13/2026"), 'Give the column the type "date"'),
        (refunds("Yes", "No", expected="TRUE"), "amount is 'TRUE', but the tasks or tables have 'Yes'"),
        (refunds("00123", expected="123"), "amount is '123', but the tasks or tables have '00123'"),
        (refunds("4.1", "4.10"), "amount is '4.10', which is read as equal to 4.1"),
        (refunds("1.23457E+15"), "as a spreadsheet shortens a long code"),
        (refunds("0.15", expected="15%"), "is read as 15, not as a fraction"),
        ({"files": {"tables/refunds.csv": "refund_id,order_id\nR-1,a-1\n"}}, "'a-1', and orders has 'A-1'"),
        ({"files": {"tables/refunds.csv": "refund_id,Amount ($)\nR-1,5\n"}}, "If 'Amount ($)' is meant"),
        ({"files": {"tables/refund.csv": "refund_id\n"}}, "refunds begins empty, and 'refund' is not read"),
        ({"files": {"tables/refunds.tsv": "refund_id\n"}}, "'refunds.tsv' is not read"),
        (listing("Rates,2026\nzone,fee\nA,5\n"), "If it is a title"),
        (listing("Blocked vendors\n\nvendor\nAcme\nGlobex\n"), "line 1 is taken for the header. If it is a"),
        (listing("name\nSmith, John\nDoe, Jane\n"), "line 2 is taken for the header. What is above it"),
        (orders("A-9,Al,about 5"), "line 6: total is 'about 5'"),
        (orders("Total,,6"), "line 6 looks like a total"),
        (orders("Summe,,6", "Checked on Monday,,"), "line 6 looks like a total"),
        (orders("Total orders,,6"), "line 6 looks like a total"),
        (orders("All are in dollars,,"), "line 6 looks like a total or a note"),
        ({"actions": EMAIL.format("!rejected, !denied")}, "Put ; between things"),
        ({"actions": EMAIL.format("USD 84.50")}, "make its currency another part"),
        ({"actions": EMAIL.format("N/A")}, "leave the cell blank"),
        ({"actions": EMAIL.format("6/12/2026")}, "write it as YYYY-MM-DD"),
        ({"actions": EMAIL.format("1.200"), "decimal": ","}, "lists '1.200', which is read as 1.2"),
    ],
)
def test_what_may_not_be_read_as_meant_gets_a_warning(tmp_path, settings, warning):
    assert warning in " ".join(load(tmp_path, **settings).warnings)


@pytest.mark.parametrize(
    "settings",
    [
        refunds("+4915112345678", expected="+4915112345679"),
        refunds("Yes", expected="yes")
        | {"tables": {"refunds": {"key": "refund_id", "columns": {"amount": "text"}}}},
        orders("Total Tools Ltd,Al,6"),
        {"actions": EMAIL.format("A-1; 1.250; June 12, 2026")},
    ],
)
def test_what_is_plain_gets_no_warning(tmp_path, settings):
    assert load(tmp_path, **settings).warnings == ()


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


@pytest.mark.parametrize(
    ("amount", "warning"),
    [(84.4966, "amount is read as 84.4966, though the sheet shows 84.50"), ("1.200", "typed as text")],
)
def test_an_expected_amount_that_a_sheet_leaves_in_doubt_gets_a_warning(tmp_path, amount, warning):
    rows = [("case", "tool", "amount"), ("a", "refund", amount)]
    assert warning in " ".join(with_sheet(tmp_path, "expected_actions.xlsx", rows, [("C2", "0.00")]).warnings)


def test_a_sheets_own_number_is_a_fraction_whatever_the_decimal_mark_of_other_files(tmp_path):
    rows = [("refund_id", "order_id", "amount"), ("R-1", "A-1", 1.234), ("R-2", "A-1", "1.200")]
    play = Play(with_sheet(tmp_path, "tables/refunds.xlsx", rows, decimal=","))
    assert play("refunded", order_id="A-1")["rows"] == [{"total": 1201.234}]


def test_replies_in_a_sheet_are_given_as_it_shows_them(tmp_path):
    rows = [("item", "share"), (102, 0.15), ("O\u2019Neil  Ltd", "None")]
    people = {"buyer": {"topics": ["share"], "table": "buyer_replies"}}
    formats = [("A2", '"PO-"000'), ("B2", "0%")]
    play = Play(with_sheet(tmp_path, "tables/Buyer Replies.xlsx", rows, formats, people=people))
    replies = [play("ask_buyer", topic="share", item=item)["reply"] for item in ("po-102", 102, "O'Neil Ltd")]
    assert replies == ["15%", "15%", "None"]
