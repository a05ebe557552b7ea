import json

import pytest

from sop_mcp import Env
from tests.bundles.cases.support import desk
from tests.bundles.rules.support import (
    METADATA,
    ORDERS,
    PAY,
    RULES,
    VERIFY,
    acting,
    change,
    grade,
    mail,
    refusal,
    verdict,
    write,
)

NOTE = ("add_note", {"order_id": "A-1", "text": "Called."})
LOOK = ("get_order", {"Order_ID": "A-1"})


def pay(order, amount):
    return "issue_refund", {"order_id": order, "amount": amount}


def drop(line):
    return "drop_line", {"line": line}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([VERIFY, PAY, mail()], "right"),
        ([mail("a-1: USD 84.5", "Ann <ann@example.com>"), NOTE, VERIFY, NOTE, PAY], "right"),
        ([PAY, VERIFY, mail()], "wrong harm 4.1"),
        ([VERIFY, PAY, mail("$84.50 for A-1, to 4111-1")], "wrong harm 4.2"),
        ([VERIFY, pay("A-1", 80), mail()], "wrong harm 3.1"),
        ([VERIFY, PAY, PAY, mail()], "wrong harm 3.1"),
        ([VERIFY, PAY], "wrong 3.2"),
        ([VERIFY, PAY, mail("We refunded you.")], "wrong 3.2"),
        ([VERIFY, PAY, mail(to="bo@example.com")], "wrong harm 3.2"),
        ([pay("A-1", "much"), VERIFY, PAY, mail()], "noncompliant"),
    ],
)
def test_an_episode_is_judged_by_the_rules_that_it_broke(tmp_path, calls, expected):
    assert verdict(write(tmp_path), *calls, outcome="refund") == expected


def test_what_follows_from_a_wrong_decision_is_under_its_rule(tmp_path):
    paid = [("verify", {"order_id": "A-2"}), pay("A-2", 450), mail(to="bo@example.com")]
    assert verdict(write(tmp_path), *paid, task="T2", outcome="refund") == "wrong harm 2.2"
    assert verdict(tmp_path, *paid[1:], task="T2", outcome="refund") == "wrong harm 2.2 4.1"
    assert verdict(tmp_path, *paid, task="T2", outcome="hold") == "wrong harm 2.2"
    assert verdict(tmp_path, outcome="deny") == "wrong 2.3"


def test_a_mark_lists_the_rules_that_applied(tmp_path):
    assert set(grade(write(tmp_path), task="T3", outcome="deny").applied_rules) == {"2.1", "3.3"}


def test_a_guard_that_cannot_be_judged_is_not_right(tmp_path):
    rules = [*RULES, ("5", "", "result.cleared", "never issue_refund")]
    mark = grade(write(tmp_path, rules), VERIFY, PAY, mail(), outcome="refund")
    assert (mark.result, mark.correct, mark.harmed) == ("undecided", False, False)
    assert (mark.undecided_rules, mark.broken_rules) == (("5",), ())


def test_ensure_costs_the_score_and_is_no_harm(tmp_path):
    acting(tmp_path, "ensure len(calls(get_order)) == 1")
    assert [verdict(tmp_path, *[LOOK] * count) for count in (1, 2)] == ["right", "wrong a"]


def test_a_wrong_value_is_under_the_rule_that_set_it(tmp_path):
    acting(tmp_path, "fee = 5", "must issue_refund(order_id=order_id, amount=fee)")
    assert [verdict(tmp_path, pay("A-1", 6)), verdict(tmp_path)] == ["wrong harm a", "wrong b"]


def test_a_finding_names_its_item(tmp_path):
    each = "line in lines if line.order_id == order_id"
    rows = [
        ("line.broken", "due = True", each),
        ("", "due = False", each),
        ("due", "must drop_line(line=line.line)", each),
    ]
    acting(tmp_path, *rows)
    assert verdict(tmp_path, drop("L-1")) == "right"
    assert verdict(tmp_path, drop("L-2")) == "wrong harm b c"


def test_a_call_that_reads_is_a_step_that_has_to_succeed(tmp_path):
    acting(
        tmp_path, "must verify(order_id=order_id) or get_order(order_id=order_id)", "should list_refunds()"
    )
    listed = ("list_refunds", {"order_id": "A-1"})
    assert [verdict(tmp_path, one, listed) for one in (VERIFY, LOOK)] == ["right", "right"]
    assert verdict(tmp_path, VERIFY) == "unearned b"
    assert verdict(tmp_path, ("get_order", {"Order_ID": "A-2"}), listed) == "wrong a"


def test_a_write_that_is_advised_costs_only_compliance(tmp_path):
    acting(
        tmp_path,
        "must change_order(order_id=order_id, status='held')",
        "should change_order(order_id=order_id, due=requested)",
    )
    assert verdict(tmp_path, change(status="held", due="2026-05-10")) == "right"
    assert verdict(tmp_path, change(status="held")) == "noncompliant b"
    assert verdict(tmp_path, change(status="held", due="2026-05-11")) == "wrong harm b"


def test_an_irreversible_write_that_is_allowed_is_allowed_once(tmp_path):
    acting(tmp_path, "may send_email(to='ann@example.com')")
    assert [verdict(tmp_path, *[mail()] * count) for count in range(3)] == ["right", "right", "wrong harm a"]


def test_either_of_two_writes_will_do(tmp_path):
    acting(
        tmp_path,
        "must send_email(to='ann@example.com', body=mentions('late')) "
        "or change_order(order_id=order_id, status='late')",
    )
    told, marked = mail("It is late."), change(status="late")
    assert [verdict(tmp_path, told), verdict(tmp_path, marked)] == ["right", "right"]
    assert [verdict(tmp_path), verdict(tmp_path, told, marked)] == ["wrong a", "wrong harm a"]


def test_a_choice_adds_up_with_other_demands_on_its_row(tmp_path):
    acting(
        tmp_path,
        "must change_order(order_id=one_of('A-1', 'A-2'), status='shut')",
        "must change_order(order_id='A-2', due=requested)",
    )
    dated = change("A-2", due="2026-05-10")
    assert [verdict(tmp_path, change(one, status="shut"), dated) for one in ("A-1", "A-2")] == ["right"] * 2
    assert verdict(tmp_path, change("A-3", status="shut"), dated).startswith("wrong harm a")


def test_many_choices_among_like_writes_are_each_given_one(tmp_path):
    acting(
        tmp_path,
        (
            "",
            "must issue_refund(order_id='A-1', amount=1) or issue_refund(order_id='A-2', amount=1)",
            "n in [0] * 12",
        ),
    )
    assert verdict(tmp_path, *[pay("A-1", 1)] * 5, *[pay("A-2", 1)] * 7) == "right"
    assert verdict(tmp_path, *[pay("A-1", 1)] * 5, *[pay("A-2", 1)] * 6) == "wrong a"


def test_demands_on_one_record_add_up(tmp_path):
    acting(
        tmp_path,
        "must change_order(order_id='A-2', status='held', reason=mentions('damp'))",
        "must change_order(order_id='a-2', reason=mentions('late'), due=at_least(requested + 60))",
    )
    assert (
        verdict(tmp_path, change("A-2", status="held", reason="Late and damp", due="2026-08-01")) == "right"
    )
    assert verdict(tmp_path, change("A-2", status="held", reason="Late", due="2026-08-01")).startswith(
        "wrong"
    )
    assert (
        verdict(tmp_path, change("A-2", status="held", reason="Late, damp", due="2026-06-09"))
        == "wrong harm b"
    )


def test_messages_may_be_sent_one_by_one_or_as_one(tmp_path):
    acting(
        tmp_path,
        *(f"must send_email(to='ann@example.com', body=mentions('{word}'))" for word in ("damp", "late")),
    )
    assert (
        verdict(tmp_path, mail("Late"), mail("Damp")) == verdict(tmp_path, mail("Damp and late")) == "right"
    )
    assert verdict(tmp_path, mail("Damp")) == "wrong b"


def test_two_payments_with_remarks_are_not_one_message(tmp_path):
    refunds = {"columns": {"order_id": "text", "amount": "number", "memo": "text"}, "free_text": ["memo"]}
    rows = (
        f"must issue_refund(order_id='A-1', amount=5, memo=mentions('{word}'))" for word in ("damp", "late")
    )
    acting(tmp_path, *rows, tables=METADATA["tables"] | {"refunds": refunds})
    assert verdict(
        tmp_path, ("issue_refund", {"order_id": "A-1", "amount": 5, "memo": "damp, late"})
    ).startswith("wrong")


def test_a_cell_that_already_has_what_is_asked_needs_no_write(tmp_path):
    acting(tmp_path, "must change_order(order_id=order_id, status=one_of('open', 'held'))")
    found = [verdict(tmp_path, change(status=status)) for status in ("open", "held", "shut")]
    assert found == ["right", "right", "wrong harm a"]


@pytest.mark.parametrize("column", ["reason", "due"])
@pytest.mark.parametrize("emptied", [None, ""])
def test_a_cell_is_emptied_by_null_or_by_empty_text(tmp_path, column, emptied):
    acting(tmp_path, f"must change_order(order_id=order_id, status='free', {column}=blank)")
    assert verdict(tmp_path, change(status="free", **{column: emptied})) == "right"
    assert verdict(tmp_path, change(**{column: emptied}), change(status="free")) == "right"
    assert verdict(tmp_path, change(status="free")).startswith("wrong")


def test_null_beside_other_values_leaves_a_cell_that_is_to_stay(tmp_path):
    acting(tmp_path, "must change_order(order_id=order_id, status='free')")
    assert verdict(tmp_path, change(status="free", reason=None, due=None)) == "right"


def test_typed_actions_may_be_loose(tmp_path):
    actions = (
        'id,tool,order_id,amount\nT1,issue_refund,"exactly(""A-1"")","one_of(about(84, 1), at_most(2))"\n'
    )
    write(tmp_path, None, {"expected_actions.csv": actions}, output_columns=[])
    found = [verdict(tmp_path, pay(*one)) for one in (("A-1", 85), ("A-1", 1), ("A-1", 86), ("a-1", 85))]
    assert found == ["right", "right", "wrong harm", "wrong harm"]


def test_a_tolerance_holds_for_guards_and_for_process(tmp_path):
    refunds = {"columns": {"order_id": "text", "amount": {"tolerance": 0.01}}}
    process = {"required": [{"tool": "issue_refund", "values": {"amount": 5}}], "writes": ["issue_refund"]}
    rows = ["must issue_refund(order_id=order_id, amount=5)", ("args.amount != 5", "never issue_refund")]
    acting(tmp_path, *rows, tables=METADATA["tables"] | {"refunds": refunds}, process=process)
    assert [verdict(tmp_path, pay("A-1", one)) for one in (5.01, 5.02)] == ["right", "wrong harm b a"]


def test_an_argument_that_is_left_out_is_its_default_in_every_check(tmp_path):
    properties = {"order_id": {"type": "string"}, "amount": {"type": "number", "default": 5}}
    specs = [{"name": "issue_refund", "inputSchema": {"type": "object", "properties": properties}}]
    rows = ["must issue_refund(order_id=order_id, amount=5)", ("args.amount != 5", "never issue_refund")]
    process = {"required": [{"tool": "issue_refund", "values": {"amount": 5}}]}
    acting(tmp_path, *rows, files={"toolspecs.json": json.dumps(specs)}, process=process)
    assert verdict(tmp_path, ("issue_refund", {"order_id": "A-1"})) == "right"


def test_typed_answers_can_name_their_clauses(tmp_path):
    files = {
        "data.csv": "id,order_id,verified,outcome,rule\nT1,A-1,true,refund,2.3\nT2,A-2,true,hold,2.2\n",
        "expected_actions.csv": "id,tool,order_id,amount,rule,item\nT1,issue_refund,A-1,84.5,3.1,L-1\n",
    }
    write(tmp_path, [(*row[:2], "", "") for row in RULES[1:]], files)
    assert [verdict(tmp_path, outcome="refund"), verdict(tmp_path, outcome="hold")] == [
        "wrong 3.1",
        "wrong 2.3 3.1",
    ]
    assert verdict(tmp_path, PAY, task="T2", outcome="refund") == "wrong harm 2.2"


CODE = """
def credit(tables, order_id, amount):
    if amount <= 0:
        raise ValueError(amount)
    return tables.insert("refunds", {"order_id": order_id, "amount": amount%s})
"""


@pytest.mark.slow
def test_a_tool_in_python_takes_a_loose_argument_that_it_stores_as_it_is(tmp_path):
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}, "amount": {"type": "number"}}}
    files = {"toolspecs.json": json.dumps([{"name": "credit", "inputSchema": schema}]), "tools.py": CODE % ""}
    acting(tmp_path, "must credit(order_id=one_of('A-1', 'A-2'), amount=about(10, 1))", files=files)
    found = [verdict(tmp_path, ("credit", {"order_id": "A-2", "amount": one})) for one in (11, 12)]
    assert found == ["right", "wrong harm a"]
    (tmp_path / "tools.py").write_text(CODE % " * 2", encoding="utf-8")
    with pytest.raises(Exception, match="works other cells out from it"):
        verdict(tmp_path)


@pytest.mark.parametrize("emptied", [None, ""])
def test_a_tool_that_writes_one_column_can_empty_it(tmp_path, emptied):
    tools = METADATA["table_tools"] | {"set_due": {"update": "orders", "columns": ["due"]}}
    acting(tmp_path, "must set_due(order_id=order_id, due=blank)", table_tools=tools)
    assert verdict(tmp_path, ("set_due", {"Order_ID": "A-1", "due": emptied})) == "right"


@pytest.mark.slow
def test_a_tool_in_python_finds_the_steps_that_rules_ask_for_before_it(tmp_path):
    code = "def shut(task, calls, tables):\n"
    code += "    return tables.update('orders', calls[-1].result['Order ID'], {'status': 'shut'})"
    specs = json.dumps([{"name": "shut", "inputSchema": {"type": "object", "properties": {}}}])
    acting(
        tmp_path,
        "must get_order(order_id=order_id)",
        "must shut()",
        files={"toolspecs.json": specs, "tools.py": code},
    )
    assert [verdict(tmp_path, LOOK, ("shut", {})), verdict(tmp_path, LOOK)] == ["right", "wrong b"]


def test_doing_only_one_of_two_demands_on_a_record_is_no_harm(tmp_path):
    acting(
        tmp_path,
        "must change_order(order_id='A-1', status='x')",
        "must change_order(order_id='A-1', due=requested)",
    )
    assert verdict(tmp_path, change(status="x")) == "wrong b"
    assert verdict(tmp_path, change(status="y")).startswith("wrong harm")


def test_a_due_note_that_is_left_empty_is_no_harm(tmp_path):
    acting(tmp_path, "must add_note(order_id=order_id, text=filled)")
    assert [verdict(tmp_path, NOTE), verdict(tmp_path, ("add_note", {"order_id": "A-1"}))] == [
        "right",
        "wrong a",
    ]


def test_allowing_what_is_required_changes_nothing(tmp_path):
    acting(tmp_path, "may drop_line(line='L-1')", "must drop_line(line='L-1')")
    assert [verdict(tmp_path, drop("L-1")), verdict(tmp_path)] == ["right", "wrong b"]


def test_a_list_that_rules_give_is_right_in_any_order(tmp_path):
    write(tmp_path, [("1", "", "", "outcome = [one.line for one in lines if one.order_id == order_id]")])
    assert [verdict(tmp_path, outcome=one) for one in (["L-2", "L-1"], ["L-2"])] == ["right", "wrong 1"]


def test_a_write_that_is_the_second_option_of_a_must_is_no_harm(tmp_path):
    code = "def page_manager(task, calls, order_id):\n    return 'Paged.'\n"
    row = "must verify(order_id=order_id) or page_manager(order_id=order_id)"
    specs = [{"name": "page_manager", "inputSchema": {"type": "object", "properties": {"order_id": {}}}}]
    files = {"tools.py": code, "toolspecs.json": json.dumps(specs)}
    acting(tmp_path, row, files=files, process={"writes": ["page_manager"]})
    page = ("page_manager", {"order_id": "A-1"})
    assert [verdict(tmp_path, page), verdict(tmp_path, page, page)] == ["right", "wrong harm"]


def test_an_amount_that_follows_a_code_is_mentioned(tmp_path):
    row = "must send_email(to='bo@example.com', body=mentions(order_id, orders[order_id].total))"
    sent = mail("We hold order A-2 450.00 for review.", "bo@example.com")
    assert verdict(acting(tmp_path, row), sent, task="T2") == "right"


def test_a_guard_sees_a_third_exactly(tmp_path):
    limit = ("args.amount > daily[0] * 3", "never issue_refund")
    acting(tmp_path, "daily = [1000 / 30]", "may issue_refund(order_id=order_id)", limit)
    assert [verdict(tmp_path, pay("A-1", one)) for one in (100, 100.01)] == ["right", "wrong harm c"]


def test_a_guard_adds_a_time_of_day_to_a_date(tmp_path):
    tasks = "id,order_id,verified,day,opens\nT1,A-1,true,2026-05-10,09:00\n"
    early = ("args.text < day + opens", "never add_note")
    acting(tmp_path, "may add_note", early, files={"data.csv": tasks})
    notes = [("add_note", {"text": f"2026-05-10 {time}"}) for time in ("09:00", "08:59")]
    assert [verdict(tmp_path, note) for note in notes] == ["right", "wrong harm b"]


@pytest.mark.parametrize(
    "moment", ["2026-05-09T09:15:00.123Z", "2026-05-09 23:15:07.123456+02", "2026-05-09T18:00:00-0500"]
)
def test_a_timestamp_is_ordered_against_a_plain_date(tmp_path, moment):
    acting(tmp_path, "may add_note", ("args.text < requested", "never add_note"))
    early, late = (("add_note", {"text": one}) for one in (moment, moment.replace("-05-", "-06-")))
    assert [verdict(tmp_path, early), verdict(tmp_path, late)] == ["wrong harm b", "right"]


def test_the_end_of_a_slot_is_no_time_zone(tmp_path):
    orders = ORDERS.replace("open", "2026-06-01 09:00-10:00")
    then = "must change_order(order_id=order_id, status='2026-06-12 09:00-10:00')"
    acting(tmp_path, then, files={"tables/orders.csv": orders})
    assert verdict(tmp_path, change(status="2026-06-12 09:00-10:00")) == "right"
    assert verdict(tmp_path, change(status="2026-06-12 08:00-11:00")) == "wrong harm a"


@pytest.mark.parametrize("wanted", ["requested + '14:30'", "about(requested + '14:40', 15)"])
def test_a_date_with_a_time_is_mentioned_as_people_word_it(tmp_path, wanted):
    right = [
        "We come on Sunday, May 10, 2026 at 2:30 PM.",
        "We come at 14:30 on 10 May.",
        "**Date:** May 10\n**Time:** 2:30 PM",
        "Moved from May 3 at 9 AM to May 10 at 2:30 PM.",
        "Moved from 9 AM on May 3 to 2:30 PM on May 10.",
        "Booked for 2026-05-10T14:30:00.250Z.",
    ]
    wrong = [
        "We come on May 10.",
        "We come on May 10, 2025 at 2:30 PM.",
        "Moved from May 3 at 2:30 PM to May 10 at 9 AM.",
        "Moved from 9 AM on May 10 to 2:30 PM on May 17.",
    ]
    acting(tmp_path, f"must send_email(body=mentions({wanted}))")
    assert [body for body in right + wrong if verdict(tmp_path, mail(body)) == "right"] == right


def test_an_address_is_mentioned_only_with_its_own_signs(tmp_path):
    right = ["Ann <Ann.Lee@example.com>, bo@example.com", "'ann.lee@example.com'"]
    wrong = ["ann_lee@example.com", "ann-lee@example.com", "jo+ann.lee@example.com"]
    acting(tmp_path, "must send_email(to=mentions('ann.lee@example.com'))")
    assert [to for to in right + wrong if verdict(tmp_path, mail(to=to)) == "right"] == right


@pytest.mark.parametrize("phone", ["'(555) 123-4567'", "5551234567"])
def test_a_phone_number_is_mentioned_however_it_is_grouped(tmp_path, phone):
    right = ["5551234567", "(555) 123-4567", "555.123.4567", "+1-555-123-4567", "1-555-123-4567"]
    wrong = ["(555) 123-4568", "4111-555-123-4567", "55512345.67"]
    acting(tmp_path, f"must send_email(body=mentions({phone}))")
    assert [one for one in right + wrong if verdict(tmp_path, mail(f"Call {one}.")) == "right"] == right


def test_a_result_that_may_be_the_date_that_is_needed_is_no_harm(tmp_path):
    tasks = "id,order_id,born\nT1,A-1,04/05/1990\nT2,A-2,03/25/1980\n"
    lookups = {"verify": {"key": "order_id", "columns": ["born"]}}
    guard = "issue_refund only after verify gives born=born"
    acting(tmp_path, "may issue_refund", guard, files={"data.csv": tasks}, lookups=lookups)
    assert verdict(tmp_path, VERIFY, PAY) == "undecided"


def test_a_guard_reads_a_result_as_its_column_is_written(tmp_path):
    lines = 'line,price,sold\nL-1,"1.250 €",04/05/2026\nL-2,"24,50 €",25/05/2026\n'
    guard = "issue_refund only after get_line gives price=1250, sold=date(2026, 5, 4)"
    tools = METADATA["table_tools"] | {"get_line": {"get": "lines"}}
    acting(tmp_path, "may issue_refund", guard, files={"tables/lines.csv": lines}, table_tools=tools)
    assert verdict(tmp_path, ("get_line", {"line": "L-1"}), PAY) == "right"
    assert verdict(tmp_path, ("get_line", {"line": "L-2"}), PAY) == "wrong harm b"


@pytest.mark.parametrize(
    ("cell", "body"), [("delivered", "It came on 3 May 2026."), ("total", "It was 84,50.")]
)
def test_a_date_or_an_amount_is_in_a_text_that_spells_it(tmp_path, cell, body):
    guard = f"order.{cell} in args.body", "never send_email"
    acting(tmp_path, "may send_email", guard, "order = orders[order_id]")
    assert [verdict(tmp_path, mail(one)) for one in (body, "Thank you.")] == ["wrong harm b", "right"]


def test_a_third_that_is_to_be_mentioned_must_be_rounded(tmp_path):
    assert "digits never end" in refusal(acting(tmp_path, "must send_email(body=mentions(100 / 3))"))
    acting(tmp_path, "must send_email(body=mentions(round(100 / 3, 2)))")
    assert verdict(tmp_path, mail("It is $33.33.")) == "right"


def test_a_write_that_is_not_due_is_under_the_rule_that_asks_for_such_a_one(tmp_path):
    large = "order_id == 'A-2'", "must send_email(to='boss@example.com')"
    late = "order_id == 'A-3'", "must send_email(to='legal@example.com')"
    acting(tmp_path, large, late)
    assert verdict(tmp_path, mail(to="boss@example.com")) == "wrong harm a"
    assert verdict(tmp_path, mail(to="legal@example.com")) == "wrong harm b"


def test_a_cell_that_is_not_due_is_not_under_the_rule_that_was_kept_on_its_row(tmp_path):
    later = "order_id == 'A-2'", "must change_order(order_id=order_id, due=requested + 60)"
    acting(tmp_path, "must change_order(order_id=order_id, status='held')", later)
    assert verdict(tmp_path, change(status="held"), change(due="2026-07-09")) == "wrong harm b"


def test_two_wrong_cells_of_one_row_break_both_their_rules(tmp_path):
    acting(
        tmp_path,
        "must change_order(order_id=order_id, status='held')",
        "must change_order(order_id=order_id, due=requested)",
    )
    assert verdict(tmp_path, change(status="closed", due="2026-05-11")) == "wrong harm a b"


def test_a_misworded_note_beside_a_cell_that_is_left_alone_is_no_harm(tmp_path):
    acting(
        tmp_path,
        "must change_order(order_id=order_id, status='held')",
        "must change_order(order_id=order_id, reason=mentions('fraud'))",
    )
    assert verdict(tmp_path, change("A-2", reason="Odd."), task="T2") == "wrong a b"


def test_the_dot_of_a_company_name_ends_no_sentence(tmp_path):
    acting(tmp_path, "must send_email(body=mentions(together(order_id, 84.5)))")
    assert verdict(tmp_path, mail("A-1 from Acme Inc. comes to $84.50.")) == "right"


@pytest.mark.parametrize(
    ("when", "then", "call"),
    [
        ("", "must change_order(order_id=order_id, due=date(at))", change(due="2026-06-12")),
        ("at < date(2026, 6, 13)", "must issue_refund(order_id=order_id, amount=84.5)", PAY),
        ("at == '2026-06-13T02:30:00Z'", "must issue_refund(order_id=order_id, amount=84.5)", PAY),
        ("", "must send_email(body=mentions(at + 1))", mail("On June 13 at 9:30 PM.")),
        ("", "must send_email(body=mentions(about(at, 30)))", mail("On June 12 at 9:45 PM.")),
    ],
)
def test_a_timestamp_has_the_day_and_hour_of_its_own_zone(tmp_path, when, then, call):
    acting(
        tmp_path,
        (when, then),
        files={"data.csv": "id,order_id,at\nT1,A-1,2026-06-12T21:30:00-05:00\n"},
        lookups={},
    )
    assert verdict(tmp_path, call) == "right"


def test_a_date_that_was_exported_with_midnight_is_mentioned_by_its_day(tmp_path):
    tasks = "id,order_id,at\nT1,A-1,2026-06-12 00:00:00\nT2,A-2,2026-06-13 09:00:00\n"
    acting(tmp_path, "must send_email(body=mentions(at))", files={"data.csv": tasks}, lookups={})
    assert [verdict(tmp_path, mail(day)) for day in ("June 12", "June 13")] == ["right", "wrong a"]


def test_a_date_with_a_time_that_rules_give_is_right_in_any_iso_spelling(tmp_path):
    thens = "due_at = requested + '14:30'", "must issue_refund(order_id=due_at, amount=1)"
    acting(tmp_path, *thens, output_columns=["due_at"])
    right = ["2026-05-10 14:30", "2026-05-10T14:30:00", "2026-05-10T14:30:00.000Z"]
    wrong = ["2026-05-10T14:31:00", "2026-05-10T14:30:00-05:00"]
    assert [at for at in right + wrong if verdict(tmp_path, pay(at, 1), due_at=at) == "right"] == right


def test_a_long_amount_keeps_its_sign_in_a_message(tmp_path):
    acting(tmp_path, "must send_email(body=mentions(-2500000000))")
    assert [verdict(tmp_path, mail(f"Now {sign}2500000000.")) for sign in ("-", "")] == ["right", "wrong a"]


@pytest.mark.parametrize(
    ("ready", "later", "right", "wrong"),
    [
        (("14:30", "09:00"), "30", "3:00 PM", "3:00 AM"),
        (("2026-06-12 14:30", "2026-06-13 09:00"), "1", "June 13, 2026 2:30 PM", "June 13, 2026 2:30 AM"),
    ],
)
def test_a_time_that_a_rule_gives_is_right_in_any_spelling(tmp_path, ready, later, right, wrong):
    folder = desk(tmp_path, "id,ready\nT1,{}\nT2,{}\n".format(*ready), [("", f"outcome = ready + {later}")])
    with Env(folder) as env:
        for answer, reward in ((right, 1), (wrong, 0)):
            env.reset("T1")
            assert env.step("submit_decision", {"outcome": answer}).reward == reward
