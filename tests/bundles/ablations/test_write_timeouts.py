import pytest

from sop_bundles.key.reference import run_reference
from sop_bundles.key.replay import reference_for
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import Outcome
from tests.bundles.tables.support import Play, load
from tests.bundles.tables.test_expected import change, mail, refund, sheet

ALWAYS = {"write_timeouts": 1}


def test_a_write_that_timed_out_was_made_or_not_as_its_record_says(tmp_path):
    play, made = Play(load(tmp_path, options=ALWAYS)), []
    for amount in range(12):
        reply = play("refund", order_id="A-1", amount=amount)
        assert reply == {
            "error": "refund timed out. Its change may or may not have been made.",
            "uncertain": True,
        }
        assert play.events[-1].outcome is Outcome.UNCERTAIN
        made += [change.after["amount"] for change in play.events[-1].changes]
    assert 0 < len(made) < 12
    assert [row["amount"] for row in play("list_refunds", order_id="A-1")["rows"]] == made


def test_a_blind_repeat_goes_through(tmp_path):
    play = Play(load(tmp_path, options=ALWAYS))
    assert ["error" in play("refund", order_id="A-1", amount=1) for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("tools", "times_out"),
    [
        ({}, False),
        ({"sent": {"list": "emails", "by": ["refund_id"]}}, False),
        ({"sent": {"search": "emails"}}, True),
    ],
)
def test_a_write_times_out_only_where_a_tool_can_show_it(tmp_path, tools, times_out):
    assert ("error" in Play(load(tmp_path, tools=tools, options=ALWAYS))("email", to="al")) == times_out


def test_a_write_that_meets_a_fault_leaves_no_trace(tmp_path):
    play = Play(load(tmp_path, options={"faults": 1}))
    replies = [play("refund", order_id="A-1", amount=1) for _ in range(3)]
    assert [reply.get("refund_id") for reply in replies] == [None, None, "refunds-1"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("others", [{}, {"faults": 0.4, "noise": 2, "distractors": 3}])
def test_the_reference_keeps_its_score(tmp_path, seed, others):
    actions = [refund(5), refund(5), refund("*"), change(total=1), ("drop_order", {"order_id": "A-2"})]
    actions.append(mail("al", refund_id="@3", body="5; !sorry"))
    bundle = load(tmp_path, sheet(*actions), options=ALWAYS | others | {"seed": seed})
    task = bundle.tasks_by_id["a"]
    solution = run_reference(bundle, task, reference_for(bundle, task))
    assert (solution.error, sum(event.outcome is Outcome.UNCERTAIN for event in solution.events)) == (None, 4)
    assert compare_changes(bundle.tables, bundle.key(task).changes, solution.events).ok
