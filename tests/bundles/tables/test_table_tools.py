import pytest

from sop_bundles.limits import Limits
from sop_bundles.tables import statements
from tests.bundles.tables.support import Play, load, load_error

FIRST = {"order_id": "A-1", "customer": "Zoë O'Neil", "total": 10.5, "paid": True, "placed": "2026-01-02"}


@pytest.fixture
def play(tmp_path):
    return Play(load(tmp_path))


def ids(page):
    return [row["order_id"] for row in page["rows"]]


def test_get_gives_a_typed_row_with_the_added_columns_blank(play):
    assert play("get_order", order_id="A-1") == FIRST | {"note": None}


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("zoe", ["A-1"]),
        ("NEIL, Zoë", ["A-1"]),
        ("john neil", []),
        ("smi", []),
        ("A-1", []),
        ('john" OR "zoe', []),
    ],
)
def test_search_finds_rows_with_all_the_words_in_its_columns(play, query, found):
    assert ids(play("find_orders", query=query)) == found


def test_search_follows_the_episodes_changes(play):
    play("change_order", order_id="A-1", customer="Ann Smith")
    play("add_order", order_id="B-1", customer="Bo Smith")
    play("drop_order", order_id="A-2")
    assert (ids(play("find_orders", query="smith")), ids(play("find_orders", query="zoe"))) == (
        ["A-1", "B-1"],
        [],
    )


def test_pages_cover_each_row_once(tmp_path):
    play = Play(load(tmp_path, tools={"list_refunds": {"list": "refunds", "page_size": 2}}))
    for amount in range(5):
        play("refund", amount=amount)
    pages = [play("list_refunds", page=page) for page in (1, 2, 3, 4)]
    assert [[row["amount"] for row in page["rows"]] for page in pages] == [[0, 1], [2, 3], [4], []]
    assert [(page["total"], page["next_page"]) for page in pages] == [(5, 2), (5, 3), (5, None), (5, None)]


def test_a_generated_key_follows_the_tables_own_and_is_never_used_again(tmp_path):
    play = Play(load(tmp_path, files={"tables/refunds.csv": "refund_id,amount\nR-009,1\nR-002,2\n"}))
    assert play("refund", amount=1)["refund_id"] == "R-010"
    play("drop_refund", refund_id="R-010")
    assert play("refund", amount=1)["refund_id"] == "R-011"


def test_sql_sees_the_episodes_writes_without_binary_rounding(play):
    play("refund", order_id="A-1", amount=0.1)
    play("refund", order_id="A-1", amount=0.2)
    assert play("refunded", order_id="A-1") == {"rows": [{"total": 0.3}], "total": 1, "next_page": None}


def test_an_agents_text_is_only_a_value(play):
    text = "x' OR 1=1; DROP TABLE refunds; --"
    play("refund", order_id=text, amount=2)
    play("refund", order_id="A-1", amount=5)
    assert (play("refunded", order_id=text)["rows"], ids(play("list_refunds", order_id=text))) == (
        [{"total": 2}],
        [text],
    )


def test_a_column_of_whole_amounts_takes_cents(tmp_path):
    play = Play(load(tmp_path, files={"tables/orders.csv": "order_id,customer,total\nA-1,Al,10\n"}))
    assert play("change_order", order_id="A-1", total=9.5)["total"] == 9.5


def test_a_header_that_is_no_argument_name_gets_one(tmp_path):
    files = {"tables/staff.csv": "Staff No.,Full name,page\n7,Al,3\n"}
    tools = {"staff": {"list": "staff", "by": ["Full name", "page"]}}
    play = Play(load(tmp_path, files=files, tables={"staff": {}}, tools=tools))
    assert play("staff", Full_name="Al", column_3=3)["rows"] == [
        {"Staff No.": 7, "Full name": "Al", "page": 3}
    ]


def test_lists_and_choices_are_stored_as_declared(tmp_path):
    columns = {"skus": {"list": True}, "state": {"choices": ["On hold"]}, "data": "json"}
    play = Play(
        load(
            tmp_path,
            tables={"log": {"columns": columns}},
            tools={"log": {"insert": "log"}, "all": {"list": "log"}},
        )
    )
    play("log", skus=["b", "a"], state="on_hold", data={"a": [1]})
    assert play("all")["rows"] == [{"skus": ["a", "b"], "state": "On hold", "data": {"a": [1]}}]


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("get_order", {"order_id": "A-9"}, "no row whose order_id is 'A-9'"),
        ("get_order", {}, "needs order_id"),
        ("add_order", {"order_id": "A-1"}, "already has a row"),
        ("change_order", {"order_id": "A-1", "totl": 3}, "no argument 'totl'"),
        (
            "change_order",
            {"order_id": "A-1", "customer": "Al", "total": "a lot"},
            "total is 'a lot', but must be",
        ),
        ("change_order", {"order_id": "A-1", "total": 10**30}, "too large"),
        ("change_order", {"order_id": "A-1", "total": True}, "must be one finite number"),
        ("change_order", {"order_id": "A-1", "total": "*"}, "must be one finite number"),
        ("change_order", {"order_id": "A-1", "placed": "2026-02-30"}, "YYYY-MM-DD"),
        ("change_order", {"order_id": "A-1", "customer": {"a": 1}}, "must be one string"),
        ("change_order", {"order_id": "A-1", "note": "x" * 2001}, "limit of 2,000"),
        ("change_order", {"order_id": "A-1"}, "at least one of"),
        ("drop_order", {"order_id": "A-9"}, "no row"),
        ("list_orders", {"page": 0}, "counts from 1"),
        ("find_orders", {"query": "?!"}, "1 to 32 words"),
    ],
)
def test_bad_input_gets_its_error_and_changes_nothing(play, tool, arguments, message):
    before = play("list_orders")
    assert message in play(tool, **arguments)["error"]
    assert (play.events[-1].failure, play.events[-1].changes, play("list_orders")) == (None, (), before)


def test_a_write_whose_result_is_discarded_leaves_no_trace(tmp_path):
    play = Play(load(tmp_path), limits=Limits(max_result=500))
    assert "Nothing was changed" in play("refund", order_id="x" * 600)["error"]
    assert play("refund", order_id="A-1")["refund_id"] == "refunds-1"
    assert play("list_refunds", order_id="x" * 600)["total"] == 0


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DELETE FROM refunds", "must be one SELECT"),
        ("WITH a AS (SELECT 1) DELETE FROM refunds", "The statement"),
        ("ATTACH ':memory:' AS other", "must be one SELECT"),
        ("PRAGMA table_info(orders)", "must be one SELECT"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT sql FROM sqlite_master", "not one of the tables"),
        ("SELECT count(*) FROM sqlite_master", "not one of the tables"),
        ("SELECT * FROM pragma_table_list", "The statement"),
        ("SELECT * FROM expected_actions", "no such table"),
        ("SELECT totl FROM orders", "no such column: totl"),
        ('SELECT "totl" FROM orders', "no such column: totl"),
        ("SELECT random()", "could not be repeated"),
        ("SELECT date('now')", "reads the clock"),
        ("SELECT julianday() - julianday(placed) FROM orders", "reads the clock"),
        ("SELECT unixepoch()", "reads the clock"),
        ("SELECT strftime('%Y')", "reads the clock"),
        ("SELECT date(placed, 'localtime') FROM orders", "reads the machine's time zone"),
        ("SELECT * FROM orders WHERE total = ?", "is not valid"),
    ],
)
def test_a_statement_that_does_not_just_read_the_tables_is_refused_at_load(tmp_path, statement, message):
    assert message in load_error(tmp_path, tools={"report": {"sql": statement}})


@pytest.mark.parametrize("day", ["now", "NOW", "now\0 and then"])
@pytest.mark.parametrize("time", ["julianday(:day)", "strftime('%J', :day, 'start of day')"])
def test_now_is_refused_as_a_time(tmp_path, time, day):
    play = Play(
        load(tmp_path, tools={"ages": {"sql": f"SELECT {time} - julianday(placed) AS n FROM orders"}})
    )
    assert "there is no clock" in play("ages", day=day)["error"]
    assert play("ages", day="2026-02-05")["rows"] == [{"n": 34}, {"n": 2}]


@pytest.mark.parametrize(
    "time", ["datetime(note)", "time(:word || '')", "date(CAST(:word AS BLOB))", "strftime('%s' || :word)"]
)
def test_no_cell_or_argument_leads_a_statement_to_the_clock(tmp_path, time):
    play = Play(
        load(tmp_path, tools={"report": {"sql": f"SELECT {time} AS t FROM orders WHERE note = :word"}})
    )
    play("change_order", order_id="A-1", note="Now")
    assert play("report", word="now")["rows"] == [{"t": None}]


@pytest.mark.parametrize(
    ("division", "value"),
    [
        ("sum(CASE WHEN strftime('%Y', placed) = '2026' THEN total END) / 4", 62.5),
        ("sum(CASE strftime('%Y', placed) WHEN '2026' THEN 1 END) / count(*)", 0.5),
        ("sum(strftime('%Y', placed) = '2026') / count(*)", 0.5),
        ("sum(iif(qty > 5, total, 0)) / 4", 62.5),
        ("count(*) FILTER (WHERE qty > 5) / 2", 0.5),
        ("(SELECT total FROM orders WHERE qty > 5) / 4", 62.5),
        ("sum(total * qty) / 8", 220.5),
        ("sum(fee * qty) / 2", 23.5),
        ("o.total * o.qty / 4", 437.5),
        ("total * max(qty) / 4", 437.5),
        ("count(qty) / 4", 0.5),
        ("sum(total) OVER (ORDER BY qty) / 4", 1.75),
        ("qty / 2", 3),
        ("qty /* in pairs */ / 2", 3),
        ("3 * o.qty / 2", 10),
        ("total + qty / 2", 253),
        ("sum(CASE WHEN total > 9 THEN qty ELSE 0 END) / 2", 3),
        ("(SELECT qty FROM orders WHERE total > 9) / 2", 3),
        ("CAST(total AS INTEGER) / 4", 62),
        ("(strftime('%d', placed) + 2) / 3", 2),
    ],
)
def test_division_is_whole_only_where_what_is_divided_is_an_integer(tmp_path, division, value):
    orders = "order_id,customer,total,fee,qty,placed\nA-1,Al,250,$5,7,2026-01-05\nA-2,Bo,7,$6,2,2025-01-04\n"
    bundle = load(
        tmp_path,
        files={"tables/orders.csv": orders},
        tables={"orders": {"key": "order_id", "columns": {"qty": "integer"}}},
        tools={"report": {"sql": f"SELECT {division} AS n FROM orders AS o"}},
    )
    assert Play(bundle)("report")["rows"][0]["n"] == value


def test_a_statement_may_join_and_use_tables_of_its_own(tmp_path):
    statement = """WITH big AS (SELECT * FROM orders WHERE total > :least)
        SELECT "customer", count(r.amount) AS n, (SELECT count(*) FROM big) AS "of all"
        FROM big LEFT JOIN refunds AS r USING (order_id) GROUP BY 1 -- :unused"""
    play = Play(load(tmp_path, tools={"report": {"sql": statement}}))
    play("refund", order_id="A-2", amount=1)
    assert play("report", least=15)["rows"] == [{"customer": "John Smith", "n": 1, "of all": 1}]


def test_a_statement_that_runs_too_long_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(statements, "MAX_STEPS", 300_000)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    play = Play(load(tmp_path, tools={"report": {"sql": endless}}))
    assert "ran too long" in play("report")["error"]
    assert play("list_orders")["total"] == 2


def test_a_statement_that_sorts_too_much_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(statements, "MAX_SCRATCH", 2**23)
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000)"
    play = Play(
        load(tmp_path, tools={"report": {"sql": f"{rows} SELECT zeroblob(2000 + i % 2) FROM n ORDER BY -i"}})
    )
    assert "more than the limit of 8 MiB" in play("report")["error"]
