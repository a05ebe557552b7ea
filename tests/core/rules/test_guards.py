import pytest

from sop_mcp.records import Outcome
from tests.core.rules.support import call, judged, states

VERIFIED = ["pay only after verify(order_id=args.order_id) gives verified=True"]
YES, NO = (call("verify", {"verified": answer}, order_id="A") for answer in (True, False))
PAY = call("pay", order_id="A", amount=5)
REFUSED = call("pay", None, Outcome.ERROR, order_id="A", amount=5)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([YES, PAY], ["kept"]),
        ([NO, YES, PAY], ["kept"]),
        ([YES, call("verify", {"verified": False}, order_id="B"), PAY], ["kept"]),
        ([PAY, YES, PAY], ["broken", "kept"]),
        ([YES, NO, PAY], ["broken"]),
        ([YES, call("pay", order_id="B")], ["broken"]),
        ([call("verify", None, Outcome.ERROR, order_id="A"), PAY], ["broken"]),
        ([NO, REFUSED], ["tried"]),
        ([call("verify", {"found": 1}, order_id="A"), PAY], ["undecided"]),
        ([call("verify", {"found": 1}, order_id="A"), REFUSED], []),
        ([call("pay", None, Outcome.LATE, order_id="A")], []),
        ([YES], []),
    ],
)
def test_only_after_goes_by_the_last_such_call(calls, expected):
    assert states(VERIFIED, *calls) == expected


def test_a_broken_guard_says_what_had_to_come_first():
    assert (
        judged(VERIFIED, PAY)[0].describe().endswith("only after verify(order_id='A') giving verified=True.")
    )


def test_either_of_two_officers_may_say_yes():
    rows = [
        "pay, mail only after ask_officer(from_='a') gives ok=True or ask_officer(from_='b') gives ok=True"
    ]
    no, yes = (
        call("ask-officer", {"ok": "No"}, **{"from": "a"}),
        call("ask-officer", {"ok": "Yes"}, **{"from": "b"}),
    )
    assert states(rows, no, PAY, yes, PAY, call("mail")) == ["broken", "kept", "kept"]


def test_an_argument_that_is_left_out_is_its_default_or_blank():
    rows = [("args.speed == 'slow'", "never pay"), ("args.amount == blank", "never pay")]
    assert states(rows, call("pay"), call("pay", speed="fast", amount=1)) == [
        "broken",
        "broken",
        "kept",
        "kept",
    ]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("result.lacking > 1", "undecided"),
        ("cap > 1", "undecided"),
        ("earlier(mail)[-1].args.to == 'a'", "undecided"),
        ("not result.lacking", "undecided"),
        ("result.lacking or True", "broken"),
        ("result.lacking or False", "undecided"),
        ("result.lacking and False", "kept"),
        ("any(one.result.verified for one in earlier(verify))", "broken"),
        ("all(one.result.verified for one in earlier(verify))", "undecided"),
        ("all(not one.result.verified for one in earlier(verify))", "kept"),
        ("any(one.args.order_id == 'B' for one in earlier(verify) if one.result.verified)", "kept"),
        ("args.amount == at_least(note or 1)", "broken"),
        ("args.order_id == at_least(1)", "undecided"),
    ],
)
def test_a_condition_on_a_trace_takes_three_values(condition, expected):
    assert states([(condition, "never pay")], call("verify", {}, order_id="A"), YES, PAY) == [expected]


def test_an_unknown_condition_does_not_matter_where_the_guard_is_met():
    assert states([("cap > 1", "pay only after verify()")], YES, PAY) == ["kept"]


def test_a_guard_sees_names_that_rest_on_tables_and_on_the_trace():
    rows = [
        "prices = {line.id: line.unit_price for line in lines}",
        "paid = args.amount + sum(one.args.amount for one in earlier(pay))",
        ("paid > prices['L-1']", "never pay"),
    ]
    assert states(rows, PAY, REFUSED, PAY, PAY) == ["kept", "kept", "kept", "broken"]


def test_a_name_that_a_task_cannot_give_is_unknown_only_where_it_is_needed():
    rows = ["line = lines[order_id]", ("args.amount > 9 and line.held", "never pay")]
    assert states(rows, PAY, call("pay", amount=10)) == ["kept", "undecided"]


def test_a_guard_with_for_each_names_its_item():
    each = "line in lines if line.order_id == order_id"
    rows = [(each, "", "most = line.unit_price / 3"), (each, "args.amount > most", "never pay")]
    assert [(one.state, one.item) for one in judged(rows, PAY)] == [("broken", "L-1"), ("kept", None)]


def test_ensure_is_asked_once_of_the_calls_that_succeeded():
    rows = [("len(calls(pay)) > 0", "ensure calls(pay, mail)[-1].tool == 'mail'")]
    assert states(rows, PAY, call("mail"), REFUSED) == ["kept"]
    assert states(rows, call("mail"), PAY) == ["broken"]
    assert states(rows, REFUSED) == []
