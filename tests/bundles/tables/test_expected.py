"""Expected actions, from their file to the comparison with what an episode did."""

import itertools

import pytest

from sop_bundles.planning import make_plan
from tests.bundles.tables.support import TABLES, Play, load, load_error

HEAD = "case,tool,optional,order_id,amount,refund_id,to,body,total,customer,note\n"


def sheet(*rows):
    """Of task a. Each row is a tool and its cells."""
    names = HEAD.strip().split(",")[2:]
    lines = [",".join(["a", tool, *(str(cells.get(name, "")) for name in names)]) for tool, cells in rows]
    return HEAD + "\n".join(lines)


def counts(bundle, *calls, task="a"):
    play = Play(bundle, task)
    for tool, arguments in calls:
        assert "error" not in play(tool, **arguments)
    return play.counts


def refund(amount, **more):
    return "refund", {"order_id": "A-1", "amount": amount, **more}


def change(**cells):
    return "change_order", {"order_id": "A-1", **cells}


def test_another_route_to_the_same_rows_is_right(tmp_path):
    bundle = load(tmp_path, sheet(refund(5), change(total=1, customer="Al")))
    detour = [refund(9), ("drop_refund", {"refund_id": "refunds-1"}), refund(4)]
    detour += [
        ("change_refund", {"refund_id": "refunds-2", "amount": 5}),
        change(customer="AL"),
        change(total=1),
    ]
    assert counts(bundle, *detour) == (2, 0, 0)


def test_a_wrong_value_is_one_missing_and_one_unwanted_with_its_call(tmp_path):
    play = Play(load(tmp_path, sheet(refund(5))))
    play("list_orders")
    play("refund", order_id="A-1", amount=50)
    (missing,), (unwanted,) = play.diff.missing, play.diff.unwanted
    assert missing.describe() == 'new row in refunds: order_id "A-1", amount 5'
    assert (unwanted.calls, unwanted.tools, unwanted.differs) == ((1,), ("refund",), "amount is 50, not 5")


def test_a_task_with_no_row_must_change_nothing(tmp_path):
    bundle = load(tmp_path, sheet(refund(5)))
    assert (counts(bundle, task="b"), counts(bundle, refund(5), task="b")) == ((0, 0, 0), (0, 0, 1))


def test_a_further_cell_in_an_expected_row_is_wrong(tmp_path):
    assert counts(load(tmp_path, sheet(change(total=1))), change(total=1, paid=False)) == (0, 1, 1)


def test_a_blank_cell_is_an_argument_left_out(tmp_path):
    bundle = load(tmp_path, sheet(("refund", {"order_id": "A-1"})))
    assert (counts(bundle, ("refund", {"order_id": "A-1"})), counts(bundle, refund(0))) == (
        (1, 0, 0),
        (0, 1, 1),
    )


@pytest.mark.parametrize(("irreversible", "unwanted"), [(False, 0), (True, 2)])
def test_a_write_that_is_undone_counts_only_in_an_irreversible_table(tmp_path, irreversible, unwanted):
    bundle = load(tmp_path, tables={"refunds": TABLES["refunds"] | {"irreversible": irreversible}})
    assert counts(bundle, refund(9), ("drop_refund", {"refund_id": "refunds-1"})) == (0, 0, unwanted)


def test_writes_to_an_irreversible_row_are_right_in_either_order(tmp_path):
    tables = {"orders": TABLES["orders"] | {"irreversible": True}}
    bundle = load(tmp_path, sheet(change(total=1), change(customer="Al")), tables=tables)
    assert counts(bundle, change(customer="Al"), change(total=1)) == (2, 0, 0)


def test_any_value_does_not_use_up_a_row_that_another_action_needs(tmp_path):
    bundle = load(tmp_path, sheet(refund("*"), refund(5)))
    assert (counts(bundle, refund(5), refund(7)), counts(bundle, refund(6), refund(7))) == (
        (2, 0, 0),
        (1, 1, 1),
    )


@pytest.mark.parametrize(("made", "result"), [(0, (0, 1, 0)), (1, (1, 0, 0)), (2, (1, 0, 0)), (3, (1, 0, 1))])
def test_an_optional_action_may_be_done_once_or_not(tmp_path, made, result):
    assert counts(load(tmp_path, sheet(refund(5, optional="yes"), refund(5))), *[refund(5)] * made) == result


@pytest.mark.parametrize(
    ("cells", "ok"),
    [
        ({"total": 1}, True),
        ({"total": 1, "customer": "Al"}, True),
        ({"customer": "Al"}, False),
        ({"total": 1, "customer": "Bo"}, False),
    ],
)
def test_an_optional_action_may_share_a_row_with_a_required_one(tmp_path, cells, ok):
    bundle = load(tmp_path, sheet(change(customer="Al", optional="x"), change(total=1)))
    assert counts(bundle, change(**cells)) == ((1, 0, 0) if ok else (0, 1, 1))


def test_two_optional_actions_on_one_row_are_each_free(tmp_path):
    bundle = load(tmp_path, sheet(change(customer="Al", optional="x"), change(total=1, optional="x")))
    for calls in ([], [change(total=1)], [change(customer="Al")], [change(total=1), change(customer="Al")]):
        assert counts(bundle, *calls) == (0, 0, 0)
    assert counts(bundle, change(total=2)) == (0, 0, 1)


def test_free_text_is_unwanted_only_in_a_row_where_nothing_was_expected(tmp_path):
    bundle = load(tmp_path, sheet(change(total=1)))
    elsewhere = ("change_order", {"order_id": "A-2", "note": "Seen."})
    assert counts(bundle, change(total=1, note="Anything."), elsewhere) == (1, 0, 1)


def test_numbers_are_equal_within_their_columns_tolerance(tmp_path):
    tables = {"refunds": {"key": "refund_id", "columns": {"order_id": "text", "amount": {"tolerance": 0.01}}}}
    bundle = load(tmp_path, sheet(*map(refund, (5, 6, 7, 8))), tables=tables)
    assert counts(bundle, *map(refund, (8, 7.01, 5.99, 5.02))) == (3, 1, 1)


def mail(to, **cells):
    return "email", {"to": to, **cells}


@pytest.mark.parametrize("column", ["refund_id", "body"])
def test_a_generated_key_counts_by_the_row_that_it_names(tmp_path, column):
    bundle = load(tmp_path, sheet(refund(5), refund(6), mail("al", **{column: "@1"})))
    assert counts(bundle, refund(6), refund(5), mail("al", **{column: "refunds-2"})) == (3, 0, 0)
    assert counts(bundle, refund(6), refund(5), mail("al", **{column: "refunds-1"})) == (2, 1, 1)


@pytest.mark.parametrize(("al", "bo"), list(itertools.product([1, 2], repeat=2)))
def test_rows_that_are_alike_are_told_apart_by_what_names_them(tmp_path, al, bo):
    bundle = load(
        tmp_path, sheet(refund(5), refund(5), mail("al", refund_id="@1"), mail("bo", refund_id="@2"))
    )
    mails = [mail("al", refund_id=f"refunds-{al}"), mail("bo", refund_id=f"refunds-{bo}")]
    assert counts(bundle, refund(5), refund(5), *mails) == ((3, 1, 1) if al == bo else (4, 0, 0))


def test_amounts_are_read_as_the_sheet_spells_them(tmp_path):
    actions = "Actions for March;;;\n;;;\nCase;Tool;Order ID;Amount\na;Refund;A-1;1.234,50\n"
    assert counts(load(tmp_path, actions), refund(1234.5)) == (1, 0, 0)


def test_a_column_of_comments_is_ignored(tmp_path):
    assert counts(load(tmp_path, "case,tool,order_id,amount,Comment\na,refund,A-1,5,Late\n"), refund(5)) == (
        1,
        0,
        0,
    )


def test_corrected_actions_change_the_labels_and_nothing_that_an_agent_gets(tmp_path):
    first, second = (make_plan(load(tmp_path, sheet(refund(amount))), "r")[0] for amount in (5, 6))
    assert first.labels_hash != second.labels_hash
    assert (first.procedure, first.tasks, first.files_hash) == (
        second.procedure,
        second.tasks,
        second.files_hash,
    )


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ("case,tool\nc,refund\n", "line 2: there is no task 'c'"),
        ("case,tool\na,refnd\n", "Did you mean 'refund'?"),
        ("case,tool,amount\na,,5\n", "tool is blank"),
        ("task,tool\na,refund\n", "has no column 'case'"),
        (sheet(refund(5, to="al")), "refund has no argument 'to'"),
        (sheet(refund("five")), "line 2: amount is 'five'"),
        (sheet(refund(5, optional="maybe")), "optional is 'maybe'"),
        (
            sheet(("drop_order", {"order_id": "A-9"})),
            "line 2: the expected action drop_order fails: orders has no row",
        ),
        (sheet(mail("al", refund_id="@2"), refund(5)), "@2 must name an earlier action"),
        (sheet(refund(5, optional="x"), mail("al", refund_id="@1")), "@1 must name an earlier action"),
        (None, "nothing is graded"),
    ],
)
def test_a_faulty_action_is_named_with_its_place(tmp_path, actions, message):
    assert message in load_error(tmp_path, actions)


def test_actions_cannot_name_tasks_by_their_row_numbers(tmp_path):
    assert 'Set "id_column"' in load_error(tmp_path, "task_id,tool,amount\n0,refund,5\n", id_column=None)


def generated(tmp_path, code, **options):
    files = {"cases.py": f"def make_case(rng, index):\n    return {code}\n", "data.csv": None}
    decision = {"output_columns": ["outcome"], "decision": {"outcome": {"choices": ["pay", "deny"]}}}
    return load(tmp_path, None, files=files, options=options, **decision)


def test_a_write_is_unwanted_in_a_run_too_short_to_have_a_task_with_actions(tmp_path):
    actions = {"expected_actions": [{"tool": "refund", "order_id": "A-1", "amount": 5}]}
    code = f"{{'case': f'c{{index}}', 'outcome': 'deny', **({actions} if index == 50 else {{}})}}"
    play = Play(generated(tmp_path, code, cases=3), "c0")
    play("refund", order_id="A-1", amount=5)
    assert play.counts == (0, 0, 1)


@pytest.mark.parametrize(("mark", "missing"), [("no", 1), (False, 1), ("yes", 0), (True, 0)])
def test_a_generated_action_is_optional_as_its_mark_would_be_in_a_sheet(tmp_path, mark, missing):
    action = {"tool": "refund", "order_id": "A-1", "amount": 5, "optional": mark}
    row = {"case": "a", "outcome": "pay", "expected_actions": [action]}
    assert Play(generated(tmp_path, row, cases=1)).counts == (0, missing, 0)
