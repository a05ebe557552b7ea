"""A made case changes only what an agent is sure to see, and keeps the rest consistent."""

import datetime
import json
import shutil

import pytest

from sop_bundles.cases.coverage import coverage
from sop_mcp import Env
from sop_mcp.errors import BundleError
from tests.bundles.cases.support import HOLD, changed, desk, loaded, made
from tests.conversations import TASKS, write_returns
from tests.support import ROOT

ORDERS = {"tables": {"orders": {"key": "order_id"}}, "table_tools": {"get_order": {"get": "orders"}}}
BY_ORDER = [("orders[order_id].total > 200", "outcome = 'hold'"), HOLD[1]]
ORDER_TASKS = "id,order_id\nT1,A-1\nT2,A-2\n"
ORDER_ROWS = {"tables/orders.csv": "order_id,total\nA-1,80\nA-2,450\n"}
PHOTO = ROOT / "examples" / "hire_returns" / "photos" / "H-4375.png"


def rows(bundle):
    found = [task.row for task in made(bundle)]
    assert len(found) > 10
    return found


def test_a_column_that_is_not_served_is_left_alone_and_check_says_so(tmp_path):
    data = "id,note,total\nT1,It cost eighty,80\nT2,It cost a lot,450\n"
    bundle = loaded(desk(tmp_path, data, input_columns=["note"]))
    assert (made(bundle), [one.code for one in bundle.warnings]) == ([], ["few_cases"])
    covered = coverage(bundle)
    assert (covered.left_alone, len(covered.coverage.uncaught)) == (
        {"total": "is not served as it stands"},
        3,
    )


@pytest.mark.parametrize(
    "data",
    [
        'id,total,note\nT1,84.5,"Please pay my $84.50 back now"\nT2,450,Please be quick about it all\n',
        "id,total,note\nT1,80,It came to eighty dollars\nT2,450,Please be quick about it all\n",
    ],
)
def test_a_value_that_a_text_repeats_stays_in_that_case_alone(tmp_path, data):
    bundle = loaded(desk(tmp_path, data))
    assert (changed(bundle, "T1"), changed(bundle, "T2")) == (set(), {"total"})


def test_a_choice_that_a_text_speaks_of_stays(tmp_path):
    data = "id,total,reason,note\nT1,80,damaged,It has damage\nT2,450,unwanted,Thank you\n"
    bundle = loaded(desk(tmp_path, data, [("reason == 'unwanted'", "outcome = 'deny'"), *HOLD]))
    assert (changed(bundle, "T1"), changed(bundle, "T2")) == ({"total"}, {"total", "reason"})


def test_a_figure_that_rules_work_out_and_a_text_states_keeps_its_value(tmp_path):
    data = "id,price,fee,note\nT1,70,15,I paid 85 in all\nT2,400,50,Thank you so very much\n"
    bundle = loaded(desk(tmp_path, data, [("", "total = price + fee"), *HOLD]))
    assert {row["price"] + row["fee"] for row in rows(bundle) if "85" in row["note"]} <= {85}


@pytest.mark.parametrize(("earlier", "declared"), [(0, {}), (600, {"free_text": ["body"]})])
def test_a_value_that_a_mail_in_another_table_repeats_stays(tmp_path, earlier, declared):
    mails = "".join(f"N-{n},Hello\n" for n in range(earlier))
    files = ORDER_ROWS | {"tables/mail.csv": f"mail_id,body\n{mails}M-1,About A-1: it cost me 80\n"}
    tables = ORDERS["tables"] | {"mail": {"key": "mail_id"} | declared}
    tools = ORDERS["table_tools"] | {"find_mail": {"search": "mail"}}
    bundle = loaded(desk(tmp_path, ORDER_TASKS, BY_ORDER, files, tables=tables, table_tools=tools))
    assert changed(bundle) == {"orders[A-2].total"}


def test_a_table_that_no_tool_shows_is_left_alone(tmp_path):
    assert not made(loaded(desk(tmp_path, ORDER_TASKS, BY_ORDER, ORDER_ROWS, tables=ORDERS["tables"])))


def test_a_row_that_the_sop_names_is_left_alone(tmp_path):
    files = {"tables/limits.csv": "tier,most\ngold,500\nbasic,200\n", "sop.md": "Gold: 500. Basic: 200."}
    folder = desk(
        tmp_path,
        "id,tier,total\nT1,gold,80\nT2,basic,450\n",
        [("total > limits[tier].most", "outcome = 'hold'"), HOLD[1]],
        files,
        tables={"limits": {"key": "tier"}},
        table_tools={"get_limit": {"get": "limits"}},
    )
    assert changed(loaded(folder)) == {"total"}


@pytest.mark.parametrize(
    ("cells", "holds"),
    [
        ("80,80,5\nT2,450,450,7\nT3,130,130,2", lambda total, a, b: a == total),
        ("80,20,4\nT2,450,90,5\nT3,130,65,2", lambda total, a, b: a * b == total),
        ("80,70,10\nT2,450,425,25\nT3,130,100,30", lambda total, a, b: a + b == total),
        ("80,8.0,5\nT2,450,45.0,7\nT3,135,13.5,2", lambda total, a, b: a == pytest.approx(total / 10)),
        ("80,false,5\nT2,450,true,7\nT3,130,false,2", lambda total, a, b: a == (total > 200)),
    ],
    ids=["copy", "product", "sum", "share", "verdict"],
)
def test_cells_that_go_together_in_every_own_case_do_so_in_made_ones(tmp_path, cells, holds):
    found = rows(loaded(desk(tmp_path, f"id,total,a,b\nT1,{cells}\n")))
    assert all(holds(row["total"], row["a"], row["b"]) for row in found)
    assert len({row["total"] for row in found}) > 10


def test_a_band_with_no_known_formula_keeps_its_number(tmp_path):
    cases = [f"T{n},{n * 37},{'ABC'[(n - 1) // 4]}" for n in range(1, 13)]
    bundle = loaded(desk(tmp_path, "\n".join(["id,total,band", *cases])))
    assert not made(bundle)
    assert coverage(bundle).left_alone["total"].startswith("goes with band in every case")


def test_small_numbers_that_may_agree_by_chance_are_left_alone_and_check_says_so(tmp_path):
    data = "id,total,visits,pets\nT1,80,2,2\nT2,450,1,1\nT3,130,3,3\n"
    bundle = loaded(desk(tmp_path, data, [("visits > 4", "outcome = 'deny'"), *HOLD]))
    assert changed(bundle) == {"total"}
    assert coverage(bundle).left_alone["visits"].startswith("goes with pets in every case")


def test_an_assume_settles_a_tie_that_may_be_chance(tmp_path):
    data = "id,adults,children,guests\nT1,2,1,3\nT2,2,2,4\nT3,1,0,1\n"
    rules = [("guests > 5", "outcome = 'hold'"), HOLD[1], ("", "assume adults + children == guests")]
    bundle = loaded(desk(tmp_path, data, rules), 15)
    assert all(row["guests"] == row["adults"] + row["children"] for row in rows(bundle))
    assert {5, 6} <= {row["guests"] for row in rows(bundle)}


def test_a_limit_on_a_cell_that_assumes_work_out_is_counted_and_caught(tmp_path):
    data = "id,net,rate,tax,total\nT1,80.25,10,8.03,88.28\nT2,450,20,90,540\nT3,30,5,1.5,31.5\n"
    assumed = [("", "assume total == net + tax"), ("", "assume tax == round(net * rate / 100, 2)")]
    folder = desk(tmp_path, data, [*HOLD, *assumed])
    few, many = (coverage(loaded(folder, cases)).coverage for cases in (None, 15))
    assert (len(few.uncaught), many.caught) == (3, few.misreadings)


@pytest.mark.parametrize(
    ("own", "days"),
    [
        ((3, 16, 6), lambda span: len(span)),
        ((3, 12, 4), lambda span: sum(day.weekday() < 5 for day in span)),
    ],
    ids=["calendar", "working"],
)
def test_a_count_of_days_stays_that_between_its_dates(tmp_path, own, days):
    data = "id,first,last,days\nT1,2026-06-01,2026-06-03,{}\nT2,2026-07-06,2026-07-21,{}\n"
    data += "T3,2026-05-21,2026-05-26,{}\n"
    found = rows(loaded(desk(tmp_path, data.format(*own), [("days > 10", "outcome = 'hold'"), HOLD[1]])))
    for row in found:
        first, last = (datetime.date.fromisoformat(row[name]) for name in ("first", "last"))
        assert row["days"] == days([first + datetime.timedelta(n) for n in range((last - first).days + 1)])
    assert {10, 11} <= {row["days"] for row in found}


def test_an_age_stays_that_of_its_date_of_birth(tmp_path):
    data = "id,born,on,age\nT1,1990-08-01,2026-06-03,35\nT2,2010-02-06,2026-07-21,16\n"
    for row in rows(loaded(desk(tmp_path, data, [("age < 18", "outcome = 'hold'"), HOLD[1]]))):
        assert row["age"] == int(row["on"][:4]) - int(row["born"][:4]) - (row["on"][5:] < row["born"][5:])


def test_a_sum_of_three_stays_one(tmp_path):
    data = "id,total,goods,tax,post\nT1,80,61,12,7\nT2,450,377,64,9\nT3,130,102,23,5\n"
    found = rows(loaded(desk(tmp_path, data)))
    assert all(row["total"] == row["goods"] + row["tax"] + row["post"] for row in found)


def test_a_flag_that_is_the_opposite_of_a_condition_stays_so(tmp_path):
    data = "id,price,fee,allowed\nT1,70,15,true\nT2,400,50,false\nT3,90,20,true\n"
    found = rows(loaded(desk(tmp_path, data, [("price + fee > 200", "outcome = 'hold'"), HOLD[1]])))
    assert all(row["allowed"] == (row["price"] + row["fee"] <= 200) for row in found)


def test_a_choice_that_the_request_may_give_in_other_words_stays(tmp_path):
    data = "id,total,reason,note\nT1,80,faulty,My kettle does not heat up\nT2,450,unwanted,Thanks\n"
    bundle = loaded(desk(tmp_path, data, [("reason == 'unwanted'", "outcome = 'deny'"), *HOLD]))
    assert (changed(bundle, "T1"), changed(bundle, "T2")) == ({"total"}, {"total", "reason"})


def test_dates_stay_where_a_text_says_how_long_ago(tmp_path):
    data = (
        "id,sent,asked,note\nT1,2026-04-20,2026-06-22,It came two months ago\nT2,2026-06-15,2026-06-21,Hi\n"
    )
    bundle = loaded(desk(tmp_path, data, [("asked - sent > 30", "outcome = 'deny'"), HOLD[1]]))
    assert {task.made_from for task in made(bundle)} == {"T2"}


def test_two_cells_that_a_rule_compares_may_differ_though_they_never_did(tmp_path):
    rules = [("billed != ordered", "outcome = 'hold'"), HOLD[1]]
    found = rows(loaded(desk(tmp_path, "id,billed,ordered\nT1,80,80\nT2,450,450\n", rules)))
    assert {row["billed"] == row["ordered"] for row in found} == {True, False}


def test_an_unserved_flag_never_goes_stale(tmp_path):
    data = (
        "id,due,back,late,reply\nT1,2026-05-04,2026-05-09,true,It is\nT2,2026-05-20,2026-05-11,false,It is\n"
    )
    rules = [("late and back - due > 3", "outcome = 'hold'"), HOLD[1]]
    folder = desk(tmp_path, data, rules, input_columns=["due", "back"], people={"yard": {"back": "reply"}})
    assert all(row["late"] == (row["back"] > row["due"]) for row in rows(loaded(folder)))


def test_no_case_is_made_on_the_day_that_own_cases_leave_a_flag_open(tmp_path):
    data = "id,due,back,on_time\nT1,2026-05-04,2026-05-09,false\nT2,2026-05-20,2026-05-11,true\n"
    data += "T3,2026-05-12,2026-05-11,true\n"
    found = rows(loaded(desk(tmp_path, data, [("due - back > 1", "outcome = 'hold'"), HOLD[1]]), 200))
    assert all(row["back"] != row["due"] and row["on_time"] == (row["back"] < row["due"]) for row in found)


def test_nothing_changes_where_an_unserved_fact_can_only_follow_from_served_ones(tmp_path):
    data = "id,day,weekend\nT1,2026-05-09,true\nT2,2026-05-11,false\n"
    rules = [("weekend or day > '2026-05-20'", "outcome = 'hold'"), HOLD[1]]
    assert not made(loaded(desk(tmp_path, data, rules, input_columns=["day"])))


def test_a_case_whose_picture_may_show_its_cells_is_left_alone(tmp_path):
    folder = desk(tmp_path, "id,total,receipt\nT1,80,a.png\nT2,450,\n", column_types={"receipt": "file"})
    shutil.copy(PHOTO, folder / "a.png")
    assert {task.made_from for task in made(loaded(folder))} == {"T2"}


def test_a_column_varies_if_tools_py_returns_it_as_it_stands(tmp_path):
    code = "def look(task, calls):\n    return {'total': task['total'], 'old': task['age'] > 5}\n"
    files = {
        "tools.py": code,
        "toolspecs.json": json.dumps([{"name": "look", "inputSchema": {"type": "object"}}]),
    }
    rules = [("age > 9", "outcome = 'deny'"), *HOLD]
    folder = desk(tmp_path, "id,total,age\nT1,80,3\nT2,450,12\nT3,60,7\n", rules, files, input_columns=["id"])
    assert changed(loaded(folder)) == {"total"}


def test_dates_keep_their_order_and_their_spelling(tmp_path):
    data = "id,placed,sent\nT1,25/04/2026,29/04/2026\nT2,13/05/2026,28/05/2026\n"
    found = rows(loaded(desk(tmp_path, data, [("sent - placed > 7", "outcome = 'hold'"), HOLD[1]])))

    def day(cell):
        if "-" in cell:  # only where 05/03 would have two readings
            assert int(cell[-2:]) <= 12
            return datetime.date.fromisoformat(cell)
        return datetime.datetime.strptime(cell, "%d/%m/%Y").date()

    assert min((day(row["sent"]) - day(row["placed"])).days for row in found) >= 0


def test_every_assumption_holds(tmp_path):
    bundle = loaded(desk(tmp_path, "id,total\nT1,80\nT2,450\n", [*HOLD, ("", "assume total % 10 == 0")]))
    assert {row["total"] % 10 for row in rows(bundle)} == {0}


def test_no_answer_is_negative_or_needs_rounding_unless_an_own_one_does(tmp_path):
    rules = [("", "outcome = (total - 50) / parts")]
    bundle = loaded(desk(tmp_path, "id,total,parts\nT1,80,2\nT2,450,4\n", rules))
    answers = [bundle.key(task).labels["outcome"] for task in made(bundle)]
    assert len(answers) == 28 and all(0 <= one == round(one, 2) for one in answers)


def test_no_case_asks_for_a_call_that_a_guard_forbids(tmp_path):
    rules = [("", "must pay(amount=total)"), ("args.amount > 500", "never pay")]
    payments = {
        "tables": {"paid": {"columns": {"amount": "number"}}},
        "table_tools": {"pay": {"insert": "paid"}},
    }
    bundle = loaded(desk(tmp_path, "id,total\nT1,80\nT2,450\n", rules, output_columns=[], **payments))
    assert max(row["total"] for row in rows(bundle)) <= 500


def test_a_made_case_keeps_the_rows_and_replies_of_its_source(tmp_path):
    files = {
        "tables/orders.csv": "order_id,total,only_in\nA-1,80,T1\nA-2,450,T2\nA-9,33,T1\n",
        "tables/replies.csv": "id,item,why\nT1,A-1,It leaks\nT2,A-2,It hums\n",
    }
    people = {"buyer": {"topics": ["why"], "table": "replies"}}
    folder = desk(tmp_path, ORDER_TASKS, BY_ORDER, files, people=people, **ORDERS)
    task = next(task for task in made(loaded(folder)) if task.made_from == "T1")
    with Env(folder, cases=30) as env:
        env.reset(task.id)
        assert env.step("ask_buyer", {"topic": "why", "item": "A-1"}).result == {"reply": "It leaks"}
        assert env.step("get_order", {"order_id": "A-9"}).result["total"] == 33
        assert env.step("get_order", {"order_id": "A-1"}).result["total"] == task.changed[0][2]


def test_consent_varies_and_a_change_of_mind_stays_with_the_wish_that_it_states(tmp_path):
    bundle = loaded(write_returns(tmp_path / "returns"))
    assert "consent" in changed(bundle)
    assert all(row["second_thought"] for row in rows(bundle) if row["wish"] == "credit")


def test_a_second_thought_is_left_out_of_some_cases_and_never_borrowed():
    bundle = loaded(ROOT / "bundles" / "sop_bundles" / "conversations" / "ferry_booking_desk", 60)
    own = {task.id: task.row["second_thought"] for task in bundle.tasks if not task.made_from}
    lines = [(own[task.made_from], task.row["second_thought"]) for task in made(bundle)]
    assert {bool(now) for before, now in lines if before} == {True, False}
    assert all(now == before for before, now in lines if now)


def test_cases_are_refused_where_process_reads_a_column_that_would_go_stale(tmp_path):
    folder = desk(
        tmp_path,
        "id,total,large\nT1,80,false\nT2,450,true\n",
        input_columns=["id"],
        lookups={"look": {"key": "id", "columns": ["total"]}},
        process={"required": [{"tool": "look", "when": {"large": True}}]},
    )
    with pytest.raises(BundleError, match="process reads 'large', which would go stale"):
        loaded(folder)


def test_a_number_that_is_a_code_takes_only_known_values(tmp_path):
    rules = [("grade == 3", "outcome = 'deny'"), *HOLD]
    found = rows(loaded(desk(tmp_path, "id,grade,total\nT1,1,80\nT2,7,450\n", rules)))
    assert {row["grade"] for row in found} == {1, 3, 7}


def test_a_choice_is_not_taken_from_another_tables_column_of_that_name(tmp_path):
    rules = [
        ("state == 'urgent'", "outcome = 'deny'"),
        ("orders[order_id].state == 'lost'", "outcome = 'hold'"),
        *HOLD,
    ]
    data = "id,order_id,state,total\nT1,A-1,new,80\nT2,A-2,seen,450\n"
    files = {"tables/orders.csv": "order_id,state\nA-1,open\nA-2,open\n"}
    bundle = loaded(desk(tmp_path, data, rules, files, **ORDERS))
    given = {(cell[:6], new) for task in made(bundle) for cell, _, new in task.changed if "state" in cell}
    assert {("state", "urgent"), ("orders", "lost")} <= given
    assert not {("state", "lost"), ("orders", "urgent")} & given


def test_an_amount_keeps_its_unit_and_a_time_its_zone(tmp_path):
    data = "id,total,at\nT1,80 kg,2026-05-04T10:00+02:00\nT2,450 kg,2026-05-09T16:30+02:00\n"
    rules = [("at > '2026-05-06 12:00'", "outcome = 'deny'"), *HOLD]
    for task in made(loaded(desk(tmp_path, data, rules))):
        assert task.row["total"].endswith(" kg")
        assert task.row["at"].endswith(("Z", "+02:00"))


def test_a_made_case_does_not_name_its_source_whose_id_is_only_part_of_other_words(tmp_path):
    data = "id,total,code\nT1,80,XT12\nT2,450,XT23\n"
    bundle = loaded(desk(tmp_path, data, input_columns=["total", "code"]))
    assert {tuple(task.input) for task in made(bundle)} == {("total", "code")}


def test_a_yes_that_one_case_has_is_not_taken_to_follow_from_a_limit(tmp_path):
    data = "id,total,vip\n" + "".join(f"T{n},{20 * n},no\n" for n in range(1, 9)) + "T9,450,yes\n"
    bundle = loaded(desk(tmp_path, data, [("vip", "outcome = 'deny'"), *HOLD]))
    assert any(row["total"] > 200 and row["vip"] == "no" for row in rows(bundle))


def test_a_column_that_some_case_changes_is_not_said_to_be_left_alone(tmp_path):
    data = "id,total,note\nT1,80,It came to eighty dollars\nT2,450,Please be quick about it all\n"
    covered = coverage(loaded(desk(tmp_path, data), cases=None))
    assert covered.coverage.uncaught
    assert covered.left_alone == {}


@pytest.mark.parametrize("arguments", ["enforce", "record"])
def test_no_case_asks_for_a_call_that_the_tools_schema_rules_out(tmp_path, arguments):
    schema = {"type": "object", "properties": {"amount": {"type": "number", "maximum": 500}}}
    folder = desk(
        tmp_path,
        "id,total\nT1,80\nT2,450\n",
        [*HOLD, ("", "must pay(amount=total)")],
        {"toolspecs.json": json.dumps([{"name": "pay", "inputSchema": schema}])},
        arguments=arguments,
        tables={"paid": {"columns": {"amount": "number"}}},
        table_tools={"pay": {"insert": "paid"}},
    )
    assert max(row["total"] for row in rows(loaded(folder))) <= 500


def quotes(folder, prices, rules):
    lines = "".join(f"Q{at},R-{at // 2},{'AB'[at % 2]}-Parts,{price}\n" for at, price in enumerate(prices))
    folder = desk(
        folder,
        "id,request_id\nT1,R-0\nT2,R-1\n",
        [("", "offers = [q for q in quotes if q.request_id == request_id]"), *rules],
        {"tables/quotes.csv": f"quote_id,request_id,vendor,price\n{lines}"},
        tables={"quotes": {"key": "quote_id"}, "mails": {"columns": ["body"], "free_text": ["body"]}},
        table_tools={"list_quotes": {"list": "quotes", "by": ["request_id"]}, "mail": {"insert": "mails"}},
    )
    own = {f"quotes[Q{at}].price": price for at, price in enumerate(prices)}
    for task in made(loaded(folder, 20)):
        now = [*(own | {cell: new for cell, _, new in task.changed}).values()]
        yield now[:2] if task.made_from == "T1" else now[2:]


@pytest.mark.parametrize(("prices", "has_ties"), [((2, 3, 5, 4), False), ((2, 3, 4, 4), True)])
def test_rows_tie_for_the_answer_only_if_they_do_in_an_own_case(tmp_path, prices, has_ties):
    cheapest = "outcome = [q.vendor for q in offers if q.price == min(o.price for o in offers)][0]"
    assert any(one == other for one, other in quotes(tmp_path, prices, [("", cheapest)])) is has_ties


def test_a_message_may_mention_more_rows_than_in_any_own_case(tmp_path):
    rules = [
        ("", "dear = [q.quote_id for q in offers if q.price > 4]"),
        ("", "outcome = len(dear)"),
        ("dear", "must mail(body=mentions(dear))"),
    ]
    assert any(min(prices) > 4 for prices in quotes(tmp_path, (2, 3, 5, 4), rules))


def test_a_text_without_spaces_keeps_the_values_that_it_repeats(tmp_path):
    data = "id,total,reason,note\nT1,80,破損,80円です\nT2,450,不要,もう不要です\n"
    data += "T3,60,破損,ふたが割れていたので返金してください\n"
    bundle = loaded(desk(tmp_path, data, [("reason == '不要'", "outcome = 'deny'"), *HOLD]))
    assert [changed(bundle, task) for task in ("T1", "T2", "T3")] == [{"reason"}, {"total"}, {"total"}]


@pytest.mark.parametrize(
    ("keys", "names"), [(("R1", "R2"), ("Mini digger", "Mixer")), (("mini_digger", "mixer"), ("D", "M"))]
)
def test_a_figure_that_the_sop_gives_beside_the_name_of_its_row_is_left_alone(tmp_path, keys, names):
    files = {
        "tables/rates.csv": f"rate_id,machine,rate\n{keys[0]},{names[0]},75\n{keys[1]},{names[1]},20\n",
        "sop.md": "Charge each day.\n\n| Machine | Rate |\n|-|-|\n| Mini digger | $75 |\n| Mixer | $20 |\n",
    }
    folder = desk(
        tmp_path,
        f"id,rate_id,days\nT1,{keys[0]},3\nT2,{keys[1]},7\n",
        [("", "outcome = days * rates[rate_id].rate")],
        files,
        tables={"rates": {"key": "rate_id"}},
        table_tools={"get_rate": {"get": "rates"}},
    )
    assert changed(loaded(folder)) == {"days"}


def test_a_choice_that_a_short_opening_may_give_in_other_words_stays(tmp_path):
    folder = desk(
        tmp_path,
        "id,total,reason,opening\nT1,80,faulty,My kettle leaks.\nT2,450,unwanted,Hello.\n",
        [("reason == 'unwanted'", "outcome = 'deny'"), *HOLD],
        people={"customer": {"reason": "reason"}},
        conversation={"with": "customer", "opens": "opening"},
    )
    bundle = loaded(folder)
    assert (changed(bundle, "T1"), changed(bundle, "T2")) == ({"total"}, {"total", "reason"})


def test_a_customer_who_objects_and_then_refuses_never_comes_to_agree(tmp_path):
    quits = ["quits", "My fan rattles.", "PO-1", "red", "no", "Forget it, I will keep the fan.", "refund"]
    bundle = loaded(write_returns(tmp_path / "returns", [*TASKS[:3], quits]), 20)
    assert "consent" in changed(bundle, "refuses")
    assert changed(bundle, "quits") == {"orders[PO-1].total"}


def test_consent_stays_where_the_answer_does_not_follow_it(tmp_path):
    folder = desk(
        tmp_path,
        "id,total,opening,consent\nT1,80,Hello,yes\nT2,450,Hello,yes\n",
        people={"customer": {"total": "total"}},
        conversation={"with": "customer", "opens": "opening", "agrees": "consent"},
    )
    assert changed(loaded(folder)) == {"total"}


def test_a_short_reply_stays_with_the_unserved_fact_that_it_gives(tmp_path):
    data = "id,total,reply,approved\nT1,80,,\nT2,450,Go ahead,true\nT3,300,Not this time,false\n"
    rules = [
        ("total > 200 and reply == blank", "outcome = 'hold'"),
        ("total > 200 and not approved", "outcome = 'deny'"),
        HOLD[1],
    ]
    folder = desk(tmp_path, data, rules, input_columns=["total"], people={"boss": {"approval": "reply"}})
    assert changed(loaded(folder)) == {"total"}


@pytest.mark.parametrize("when", ["damaged", "total > 50 and not damaged"])
def test_a_yes_or_no_that_is_written_as_1_or_0_takes_no_other_number(tmp_path, when):
    data = "id,total,damaged\nT1,80,1\nT2,450,0\nT3,60,0\n"
    found = rows(loaded(desk(tmp_path, data, [(when, "outcome = 'deny'"), *HOLD])))
    assert {(row["damaged"], row["total"] > 200) for row in found} == {(0, 0), (0, 1), (1, 0), (1, 1)}


def test_a_made_case_that_keeps_its_sources_id_gives_it_for_the_look_up(tmp_path):
    files = {"sop.md": "Look the task up, as in T1. Decide the outcome: pay or hold."}
    lookups = {"look": {"key": "task_id", "columns": ["total"]}}
    data = "task_id,total\nT1,80\nT2,450\n"
    folder = desk(tmp_path, data, files=files, id_column=None, input_columns=[], lookups=lookups)
    with Env(folder, cases=8) as env:
        for task in env.task_ids:
            given = env.reset(task)["input"].get("task_id", task)
            assert "total" in env.step("look", {"task_id": given}).result


def test_no_shift_ends_before_it_begins_unless_an_own_one_does(tmp_path):
    data = "id,start,end\nT1,09:00,17:00\nT2,07:30,18:15\n"
    found = rows(loaded(desk(tmp_path, data, [("end - start > 600", "outcome = 'hold'"), HOLD[1]])))
    assert all(row["start"] <= row["end"] for row in found)


def test_bands_that_the_sop_lists_by_their_limits_are_left_alone(tmp_path):
    files = {
        "tables/bands.csv": "band_id,low,high,fee\nB1,0,5,4\nB2,6,10,7\nB3,11,30,12\n",
        "sop.md": "Charge by weight.\n\n- 0 to 5 kg: $4\n- 6 to 10 kg: $7\n- 11 to 30 kg: $12\n",
    }
    folder = desk(
        tmp_path,
        "id,weight\nT1,3\nT2,14\n",
        [("", "outcome = sum(band.fee for band in bands if band.low <= weight <= band.high)")],
        files,
        tables={"bands": {"key": "band_id"}},
        table_tools={"list_bands": {"list": "bands"}},
    )
    assert changed(loaded(folder, 12)) == {"weight"}


def test_a_setting_that_the_sop_names_in_words_is_left_alone(tmp_path):
    files = {
        "tables/settings.csv": "name,value\napproval_limit,200\nfee,5\n",
        "sop.md": "Hold what is over the approval limit of $200. Pay the rest.",
    }
    folder = desk(
        tmp_path,
        "id,total\nT1,80\nT2,450\n",
        [("total > settings['approval_limit'].value", "outcome = 'hold'"), HOLD[1]],
        files,
        tables={"settings": {"key": "name"}},
        table_tools={"list_settings": {"list": "settings"}},
    )
    assert changed(loaded(folder)) == {"total"}


@pytest.mark.parametrize("always_asks", [False, True])
def test_a_wish_is_refused_before_a_second_thought_only_if_agents_must_still_ask(tmp_path, always_asks):
    folder = desk(
        tmp_path,
        "id,total,opening,second,wish\nT1,80,Hello,Make it a voucher,voucher\nT2,450,Hello,,cash\n",
        [
            ("wish == 'voucher'", "outcome = 'voucher'"),
            *HOLD,
            *[("", "must say(confirm=True)")] * always_asks,
        ],
        input_columns=["total"],
        people={"customer": {"total": "total"}},
        conversation={"with": "customer", "opens": "opening", "objects": "second"},
    )
    assert (max(row["total"] for row in rows(loaded(folder)) if row["second"]) > 200) is always_asks
