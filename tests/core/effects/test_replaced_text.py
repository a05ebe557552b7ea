"""Mentions in a cell of free text that held something before."""

import pytest

from sop_mcp.changes import ExpectedChange, RowChange, TableSpec
from sop_mcp.effects.compare import compare_changes
from sop_mcp.records import Event, Outcome


def is_right(old, listed, written):
    row = {"table": "orders", "row": 1, "before": {"note": old}}
    expected = ExpectedChange(**row, after={"note": listed}, mentions=("note",))
    made = RowChange(**row, after={"note": written})
    call = Event(seq=0, tool="note", arguments={}, outcome=Outcome.OK, changes=(made,))
    return compare_changes([TableSpec(name="orders", free_text=("note",))], [expected], [call]).ok


@pytest.mark.parametrize(
    ("old", "listed", "written", "right"),
    [
        ("PO-7", "PO-7; refund", "refund", False),
        ("PO-7", "PO-7; refund", "refund for PO-7", True),
        ("PO-7 is late.", "PO-7; refund", "PO-7 is late. Refund sent.", True),
        ("denied", "refund; !denied", "denied, refund", False),
        ("1", "100", "1 refund of 100", True),
    ],
)
def test_text_that_is_replaced_is_judged_whole(old, listed, written, right):
    assert is_right(old, listed, written) is right


def test_text_that_a_tool_adds_to_is_judged_by_the_addition():
    old, listed = "Refund denied.", "Refund denied.\nrefund; !denied"
    assert is_right(old, listed, "Refund denied.\nRefund sent.")
    assert not is_right(old, listed, "Refund denied.\nSent.")
