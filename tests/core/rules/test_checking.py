import pytest

from tests.core.rules.support import faults


@pytest.mark.parametrize(
    ("row", "column", "words"),
    [
        (("totl > 5", "x = 1"), "when", "Did you mean 'total'"),
        (("tier == gold", "x = 1"), "when", "Text goes in quotes"),
        ('x = lines["L-1"].unit_prize', "then", "Did you mean 'Unit Price'"),
        (("tier > 5", "x = 1"), "when", "which is text, against 5"),
        (("due == 5", "x = 1"), "when", "never equal"),
        (("total > 1,000", "x = 1"), "when", "1500 for 1,500"),
        ("x = total * 5% - 1", "then", "5% as 0.05"),
        ("x = 2026-10-15", "then", "without quotes"),
        (("total > $200", "x = 1"), "when", "without its currency"),
        (("total = 5", "x = 1"), "when", "Write =="),
        (("total > 5 AND total < 9", "x = 1"), "when", "lower case"),
        (("total > 5 # and tier == 'a'", "x = 1"), "when", "has a #"),
        (("tier == 'gold' or 'silver'", "x = 1"), "when", "as a condition"),
        (("note is None", "x = 1"), "when", "== blank"),
        ("x = (due - due).days", "then", "which is a number"),
        ("x = tier.lower()", "then", "no function"),
        ("x = __import__('os')", "then", "no function"),
        ("x = tier.__class__", "then", "which is text"),
        ("x = (lambda: 1)", "then", "not in the language"),
        ("x = [(y := 1)]", "then", "not in the language"),
        ("x = " + "-" * 900 + "1", "then", "nested over"),
        ("x = " + "(" * 900 + "1" + ")" * 900, "then", "cannot be read"),
        ("x = round()", "then", "round(number, places)"),
        ("x = lines", "then", "whole table"),
        ("x = x + 1", "then", "circle: x needs x"),
        ("total = 5", "then", "which is a column"),
        (("total > 5", ""), "then", "is blank"),
        ("pay the customer", "then", "none of the forms"),
        ("must py(amount=1)", "then", "Did you mean 'pay'"),
        ("must pay(amont=1)", "then", "Did you mean 'amount'"),
        ("must pay(1)", "then", "name each argument"),
        ("must pay(speed='fats')", "then", "Did you mean 'fast'"),
        ("must pay() and mail()", "then", "row of its own"),
        ("must ask_officer(from='a')", "then", "from_"),
        ("never pay(amount=1)", "then", "under when"),
        (("args.bdy == 'a'", "never mail"), "when", "Did you mean 'body'"),
        ("ensure len(calls(py)) < 2", "then", "Did you mean 'pay'"),
        ("ensure args.amount > 1", "then", "only never and only after"),
        (("len(calls(pay)) > 1", "never pay"), "when", "only ensure"),
        ("outcome = len(earlier(pay))", "then", "rests on earlier()"),
        (("args.order_id in lines", "never pay"), "when", "reads the table lines"),
        ("line = lines[args.order_id]", "then", "reads the table lines"),
        (("lines", "", "must pay()"), "for_each", "names no items"),
        (("letter in tier", "", "must pay()"), "for_each", 'the type "list"'),
    ],
)
def test_a_fault_is_refused_with_its_cell_and_a_remedy(row, column, words):
    (fault,) = faults("sound = 1", row)
    assert (fault.row, fault.column) == (1, column)
    assert words in fault.message


def test_a_circle_is_named_step_by_step():
    (fault,) = faults("a = b + 1", ("c > 1", "b = 2"), "c = a")
    assert "a needs b needs c needs a" in fault.message


def test_a_text_that_a_name_never_has_is_refused():
    (fault,) = faults(
        ("total > 5", "outcome = 'hold'"), "outcome = 'pay'", ("outcome == 'hlod'", "must pay()")
    )
    assert "Did you mean 'hold'" in fault.message


def test_a_name_that_is_set_for_each_item_needs_its_item():
    (fault,) = faults(("line in lines", "", "price = line.unit_price"), "must pay(amount=price)")
    assert "set for each line" in fault.message


@pytest.mark.parametrize(
    ("conditions", "reached"),
    [
        (["", "total > 5"], False),
        (["total > 200", "total > 500"], False),
        (["total > 200", "tier == 'a' and 500 <= total"], False),
        (["total > 5", "total <= 5", ""], False),
        (["tier in ['a', 'b']", "tier == 'B'"], False),
        (["len(card) > total", "len(card) > total and tier == 'a'"], False),
        (["total > 5 and total < 3"], False),
        (["total > 500", "total > 200", ""], True),
        (["total > 5", "total < 5", ""], True),
        (["total >= 6", "total <= 5", ""], True),
        (["total > 200 and tier == 'a'", "total > 500"], True),
        (["tier == 'a'", "tier == 'b'", ""], True),
        (["total != blank and total > 5", "total != blank and total <= 5", ""], True),
    ],
)
def test_a_row_is_refused_only_if_it_can_never_be_reached(conditions, reached):
    found = faults(*((when, f"x = {number}") for number, when in enumerate(conditions)))
    assert [fault.row for fault in found] == ([] if reached else [len(conditions) - 1])
