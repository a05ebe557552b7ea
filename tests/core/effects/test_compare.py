import itertools
import random

import pytest

from sop_mcp.changes import ExpectedChange, RowChange, TableSpec
from sop_mcp.decision import DecisionField
from sop_mcp.effects.compare import ChangeDiff, compare_changes
from sop_mcp.records import Event

COLUMNS = (
    DecisionField(name="to", column="to", kind="text", optional=True),
    DecisionField(name="amount", column="amount", kind="number", optional=True, tolerance=1),
)
TABLES = [TableSpec(name="t", columns=COLUMNS, free_text=("body",))]


def random_cells(rng):
    return {"to": rng.choice("aaab"), "amount": rng.randint(1, 4), "body": rng.choice(["x", "y", "x; y"])}


def random_expected(rng, row):
    any_value = tuple(column for column in ("to", "amount") if rng.random() < 0.3)
    marks = {"optional": rng.random() < 0.3, "any_value": any_value, "mentions": ("body",)}
    return ExpectedChange(table="t", row=row, after=random_cells(rng), generated=True, **marks)


def fits(expected, cells):
    return (
        ("to" in expected.any_value or cells["to"] == expected.after["to"])
        and ("amount" in expected.any_value or abs(cells["amount"] - expected.after["amount"]) <= 1)
        and set(expected.after["body"]) <= set(cells["body"])
    )


def calls(rows):
    changes = [RowChange(table="t", row=seq, after=cells, generated=True) for seq, cells in enumerate(rows)]
    return [Event(seq=one.row, tool="add", arguments={}, outcome="ok", changes=(one,)) for one in changes]


@pytest.mark.parametrize("seed", range(3))
def test_the_pairing_is_the_best_of_all_that_are_possible(seed):
    rng = random.Random(seed)
    for _ in range(60):
        expected, rows = (
            [random_expected(rng, row) for row in range(5)],
            [random_cells(rng) for _ in range(5)],
        )
        pairings = [
            [one for one, cells in zip(expected, order, strict=True) if fits(one, cells)]
            for order in itertools.permutations(rows)
        ]
        best = max((sum(not one.optional for one in paired), len(paired)) for paired in pairings)
        diff = compare_changes(TABLES, expected, calls(rows))
        assert (diff.right, len(rows) - len(diff.unwanted)) == best


def test_a_difference_survives_json():
    rng = random.Random(0)
    diff = compare_changes(TABLES, [random_expected(rng, 0)], calls([random_cells(rng) for _ in range(3)]))
    assert ChangeDiff.model_validate_json(diff.model_dump_json()) == diff


def test_an_update_to_any_value_is_not_met_by_rewording_another_column():
    tables = [TableSpec(name="orders", free_text=("note",))]
    before = {"status": "open", "note": None}
    row = {"table": "orders", "row": 1, "before": before}
    expected = ExpectedChange(**row, after=before | {"status": "*"}, any_value=("status",))

    def is_right(**cells):
        change = RowChange(**row, after=before | cells)
        call = Event(seq=0, tool="update", arguments={}, outcome="ok", changes=(change,))
        return compare_changes(tables, [expected], [call]).ok

    assert is_right(status="held", note="Held.")
    assert not is_right(note="Held.")
