import tracemalloc

import pytest

from sop_mcp.rule_errors import UnknownError
from sop_mcp.rules.answers import decision, demands, unmet_assumptions
from tests.core.rules.support import Lines, scope_of, value


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2 == 0.3", True),
        ("floor(100 / 3 * 3)", 100),
        ("round(10.01 / 30 * 15, 2)", 5.01),
        ("[round(2.5), round(-2.5), round(1.005, 2), round(1250, -2)]", [3, -3, 1.01, 1300]),
        ("round(1000 * (1 + 0.05 / 12) ** 360, 2)", 4467.74),
        ("2.25 ** 0.5", 1.5),
        ('due - date("2026-02-04")', 30),
        ("due + 30", "2026-04-05"),
        ("due > date(2026, 3, 5)", True),
        ('"2026-03-06 18:00" - due', 0.75),
        ('"17:30" - "9 am"', 510),
        ("workday(due, 1)", "2026-03-09"),
        ('workday(due, 2, ["2026-03-09"])', "2026-03-11"),
        ("workday(due, -5)", "2026-02-27"),
        ('tier == " gold"', True),
        ('tier in ["silver", "GOLD"]', True),
        ('{"gold": 5, "silver": 3}[tier]', 5),
        ('[total == "250.00", 7 == "007", True == 1]', [True, False, False]),
        ("[note == blank, total == blank, 0 == blank, note == filled]", [True, False, False, False]),
        ('"urgent" in note', False),
        ('1 if "No" else 2', 2),
        ('f"{order_id}: {total * 4.938:,.2f} by {date(due):%d/%m}"', "A: 1,234.50 by 06/03"),
        ('f"{0.125:.2f}"', "0.13"),
        ("card[-2:]", "22"),
        ('lines["L-1"].unit_price + lines["L-3"]["Unit Price"]', 17.5),
        ('["L-2" in lines, "L-9" in lines, len(lines)]', [True, False, 3]),
        ("sum(one.unit_price for one in lines if one.order_id == order_id)", 310.5),
        ("max([one.unit_price for one in lines if one.order_id == 'Z'], default=0)", 0),
        ("tier == \u201cgold\u201d and\ntotal \u2265 250", True),
    ],
)
def test_an_expression_has_the_value_that_a_spreadsheet_would_give(expression, expected):
    assert value(expression) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "note < 5",
        "note + 1",
        "sum([1, note])",
        "max(note, 1)",
        "min([note])",
        'f"{note}"',
        "note > 1 or True",
    ],
)
def test_a_blank_is_never_quietly_small(expression):
    with pytest.raises(UnknownError, match="blank"):
        value(expression)


@pytest.mark.parametrize(
    "expression",
    [
        "9 ** 9 ** 9 ** 9",
        "10 ** 99 * 10 ** 99",
        '"ab" * 10 ** 12',
        "[0] * 10 ** 12",
        "[[[0] * 1000] * 1000] * 1000",
        'f"{1:>999999999}"',
        'f"{1:{10 ** 9}}"',
        'f"{1.5:.999999999f}"',
        'f"{date(due):%99999999Y}"',
        "round(1, 10 ** 9)",
        "workday(due, 10 ** 9)",
        "due + 10 ** 50",
        "one_of([1] * 9000) in [2] * 9000",
        'tier == mentions(["a"] * 9000)',
        "len([[[0] * 900 for a in [0] * 900] for b in [0] * 900])",
    ],
)
def test_what_would_take_unbounded_time_or_memory_is_stopped(expression):
    tracemalloc.start()
    try:
        with pytest.raises(UnknownError):
            value(expression)
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


def test_names_that_double_a_list_are_stopped():
    scope = scope_of("a0 = [1]", *(f"a{n + 1} = [a{n}, a{n}]" for n in range(35)), "outcome = a35")
    scope.budget.left = 10_000
    with pytest.raises(UnknownError, match="too many steps"):
        decision(scope)


def test_the_first_row_that_holds_sets_a_name():
    rows = [
        ("2.1", "", "total > 500", 'outcome = "deny"'),
        ("2.2", "", "total > limit", 'outcome = "hold"'),
        ("2.3", "", "", 'outcome = "pay"'),
        "limit = 200",
        "unneeded = note + 1",
    ]
    found = [decision(scope_of(*rows, total=total))["outcome"] for total in (501, 500, 200)]
    assert [(label, set_by.rule) for label, set_by in found] == [
        ("deny", "2.1"),
        ("hold", "2.2"),
        ("pay", "2.3"),
    ]


def test_a_helper_passes_on_the_one_clause_that_it_rests_on():
    scope = scope_of(("4", "", "", "fee = total / 10"), "outcome = round(fee)")
    assert decision(scope)["outcome"][1].rule == "4"


def test_a_name_with_for_each_has_a_value_for_each_item():
    each = "line in lines if line.order_id == order_id"
    scope = scope_of(
        ("1", each, "line.held", "due_now = 0"),
        ("2", each, "", "due_now = line.unit_price"),
        ("3", each, "", "must pay(order_id=line.id, amount=due_now)"),
        f"outcome = sum(due_now for {each})",
    )
    found = [(one.item, one.options[0].arguments["amount"], one.options[0].clauses) for one in demands(scope)]
    assert found == [("L-1", 10.5, {"amount": "2"}), ("L-2", 0, {"amount": "1"})]
    assert decision(scope)["outcome"][0] == 10.5


def test_items_that_disagree_on_the_decision_are_refused():
    with pytest.raises(UnknownError, match="for one item"):
        decision(scope_of(("line in lines", "", "outcome = line.unit_price")))


def test_an_assumption_names_the_item_that_breaks_it():
    scope = scope_of(("line in lines", "", "assume line.unit_price < 100"), "assume total > 0")
    assert [(rule.index, item) for rule, item in unmet_assumptions(scope)] == [(0, "L-2")]


@pytest.mark.parametrize(
    ("row", "asked"),
    [
        ("outcome = [a.id for a in lines if a.held and order_id == a.order_id]", {"order_id": "A"}),
        ('outcome = any(a["Order ID"] == "B" and a.held for a in lines)', {"Order ID": "B"}),
        (
            "outcome = all(a.held for a in lines if a.id in ['L-1'])",
            {"id": {"$rule": "one_of", "of": ["L-1"]}},
        ),
        (("a in lines", "a.order_id == order_id", "outcome = 1"), {"order_id": "A"}),
        ("outcome = all(a.order_id == order_id for a in lines)", {}),
        ("outcome = [a.id for a in lines if a.held or a.order_id == order_id]", {}),
        ("outcome = [a.id for a in lines if a.order_id == a.id]", {}),
        ("outcome = [a.id for a in lines if a.order_id in card]", {}),
        ("outcome = [a.id for a in lines if note != blank and a.unit_price == note + 1]", {}),
    ],
)
def test_a_table_is_asked_for_the_values_that_every_wanted_row_has(row, asked):
    lines = Lines()
    decision(scope_of(row, lines=lines))
    assert lines.asked == [asked]
