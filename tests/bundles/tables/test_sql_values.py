"""What SQL makes of the tables' values."""

import sys
import time

import pytest

from tests.bundles.tables.support import Play, load

INVOICES = """invoice,client,total,credit,due,sent,qty
I-1,Özge Şen,100.10,100.05,6/14/2026,Yes,7
I-2,Иван Орлов,0.80,0,7/1/2026,No,
I-3,Al Day,19.99,0,12/25/2026,,2
"""
PAYMENTS = "invoice,amount,qty\nI-2,0.10,1\nI-2,0.70,3\nI-3,9.99,5\n"


def report(tmp_path, statement, **arguments):
    """The statement's rows, or its error."""
    bundle = load(
        tmp_path,
        files={"tables/invoices.csv": INVOICES, "tables/payments.csv": PAYMENTS},
        tables={"invoices": {"key": "invoice", "columns": {"qty": "integer"}}, "payments": {}},
        tools={"report": {"sql": statement}},
    )
    page = Play(bundle)("report", **arguments)
    return page.get("rows", page)


@pytest.fixture
def in_japan():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.skipif(sys.platform == "win32", reason="the time zone cannot be set")
@pytest.mark.parametrize("zone", ["utc", "LocalTime"])
def test_the_time_zone_of_the_machine_changes_no_reply(tmp_path, in_japan, zone):
    statement = "SELECT datetime('2026-01-05 08:00', :zone, '+1 hour') AS at"
    assert report(tmp_path, statement, zone=zone) == [{"at": "2026-01-05 09:00:00"}]


def test_a_column_is_divided_by_its_own_type_where_another_table_has_its_name(tmp_path):
    statement = """SELECT i.qty / 4 AS packs, payments.qty / 2 AS half
        FROM invoices AS i JOIN payments USING (invoice) WHERE invoice = 'I-3'"""
    assert report(tmp_path, statement) == [{"packs": 0, "half": 2.5}]


def test_a_difference_of_amounts_is_given_without_binary_rounding(tmp_path):
    statement = """SELECT total - credit AS owed, total - credit - 0.05 AS rest, 1.5e-12 AS tiny,
        2 / 3 AS ratio FROM invoices WHERE invoice = 'I-1'"""
    assert report(tmp_path, statement) == [
        {"owed": 0.05, "rest": 0, "tiny": 1.5e-12, "ratio": 0.666666666666667}
    ]


def test_payments_that_add_up_to_a_total_equal_it(tmp_path):
    statement = """SELECT invoice, SUM(amount) FROM invoices JOIN payments USING (invoice)
        GROUP BY invoice HAVING sum(amount) < total"""
    assert report(tmp_path, statement) == [{"invoice": "I-3", "SUM(amount)": 9.99}]


@pytest.mark.parametrize(
    ("total", "value"),
    [
        ("sum(qty)", 9),
        ("typeof(sum(qty))", "integer"),
        ("sum(DISTINCT credit + 1)", 102.05),
        ("sum(qty) FILTER (WHERE qty IS NULL)", None),
        ("sum(qty) FILTER (WHERE 0)", None),
        ("sum(strftime('%d', due))", 40),
        ("sum(1 / 3) = 1", 1),
        ("sum(client)", 0),
        ("sum(qty) OVER (ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)", None),
    ],
)
def test_a_sum_takes_any_values_in_any_clause(tmp_path, total, value):
    assert report(tmp_path, f"SELECT {total} AS n FROM invoices")[0] == {"n": value}


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT invoice FROM invoices WHERE date(due) <= :day",
        "SELECT julianday(:day) - julianday(due) AS late FROM invoices",
        "SELECT order_id FROM orders WHERE placed <= :day",
    ],
)
def test_a_date_that_no_column_settles_is_refused(tmp_path, statement):
    assert "could be two dates" in report(tmp_path, statement, day="7/1/2026")["error"]


def test_a_date_is_read_in_the_order_of_the_column_that_it_is_compared_with(tmp_path):
    statement = "SELECT count(*) AS n FROM invoices WHERE due <= :day"
    assert report(tmp_path, statement, day="7/1/2026") == [{"n": 2}]


@pytest.mark.parametrize(
    ("condition", "name", "invoice"),
    [
        ("client LIKE '%' || :name || '%'", "özge", "I-1"),
        ("client LIKE :name ESCAPE '!'", "иван%", "I-2"),
        ("lower(client) = lower(:name)", "ИВАН ОРЛОВ", "I-2"),
        ("upper(client) = upper(:name)", "özge şen", "I-1"),
    ],
)
def test_text_matches_in_any_case_beyond_ascii(tmp_path, condition, name, invoice):
    statement = f"SELECT invoice FROM invoices WHERE {condition}"
    assert report(tmp_path, statement, name=name) == [{"invoice": invoice}]


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        ("SELECT count(*) AS n FROM invoices WHERE coalesce(sent, 0) = 0", [{"n": 2}]),
        ("SELECT max(i.sent), min(sent) = 0 AS n FROM invoices AS i", [{"max(i.sent)": 1, "n": 1}]),
        ("SELECT sent FROM invoices WHERE sent = 'yes' AND sent = 1", [{"sent": "Yes"}]),
    ],
)
def test_yes_is_the_number_one_also_within_a_function(tmp_path, statement, rows):
    assert report(tmp_path, statement) == rows
