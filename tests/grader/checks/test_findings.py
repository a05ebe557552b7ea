"""What a finding holds, and how a mark follows from findings."""

import pytest

from sop_grader.checks import verdict
from sop_grader.checks.finding import Cause, Finding, FindingKind, Penalty
from sop_grader.grading import assess_stored
from sop_mcp.store import open_store
from tests.grader.support import as_json, follow, record, write_refunds, wrong_on


def findings(db, task_id):
    with open_store(db) as store:
        (grader,) = assess_stored(store, "r").graders.values()
        return next(grader.mark(one).findings for one in store.episodes("r") if one.task_id == task_id)


def test_a_wrong_field_is_found_with_its_label_and_its_answer(db, claims):
    record(db, "r", wrong_on(0), claims)
    (found,) = findings(db, "0")
    assert (found.about, found.expected, found.done, found.call) == ("verdict", "approve", "reject", 2)
    assert findings(db, "1") == []


def test_each_wrong_change_is_a_finding_with_the_unwanted_ones_first(db, tmp_path):
    def overpays(player):
        player.insist("refund", order_id=player.input["order_id"], amount=99)
        return {}

    record(db, "r", overpays, write_refunds(tmp_path / "refunds"))
    unwanted, *missing = findings(db, "C0")
    assert (unwanted.cause, unwanted.call, unwanted.done.after["amount"]) == (Cause.UNWANTED_CHANGE, 0, 99)
    assert sorted(one.expected.table for one in missing) == ["emails", "refunds"]


@pytest.mark.parametrize(
    ("penalty", "result", "harmed"),
    [
        (Penalty.NONE, "right", False),
        (Penalty.COMPLIANCE, "noncompliant", False),
        (Penalty.HARM, "wrong", True),
        (Penalty.SCORE, "wrong", False),
        (Penalty.SCORE | Penalty.HARM, "wrong", True),
    ],
)
def test_a_check_added_to_the_list_shapes_the_mark(db, tmp_path, monkeypatch, penalty, result, harmed):
    def no_look_up(trace):
        call = trace.calls[0]
        yield Finding(FindingKind("look_up", penalty), Cause.WRONG_TOOL, call.seq, "It looked.", done=call)

    monkeypatch.setattr(verdict, "CHECKS", [*verdict.CHECKS, no_look_up])
    record(db, "r", follow, write_refunds(tmp_path / "refunds"), episodes=1)
    shown = as_json("show", as_json("runs", "r")[0]["id"])
    mark = shown["mark"]
    assert (mark["result"], mark["harmed"], shown["unwanted_calls"]) == (result, harmed, [0] * harmed)
    assert mark["detail"] == (None if result == "right" else "It looked.")
