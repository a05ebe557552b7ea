"""`process` takes a cell by its value, as answers do."""

import pytest

import sop_mcp
from tests.bundles.loader.support import spec, write

FILES = {
    "data.csv": "order,due,refund\nA1,6/14/2026,$84.50\nA2,6/15/2026,$7.00\n",
    "toolspecs.json": [spec("pay", amount={"type": "number"})],
    "tools.py": "def pay(task, calls, amount):\n    return 'paid'\n",
}


def paying(folder, amount, step, **metadata):
    """The grade of an agent that pays this amount on task A1, and decides on it."""
    process = {"required": [{"tool": "pay", **step}], "writes": ["pay"]}
    write(
        folder, FILES, id_column="order", output_columns=["refund"], lookups={}, process=process, **metadata
    )
    with sop_mcp.Env(folder) as env:
        env.reset("A1")
        env.step("pay", {"amount": amount})
        return env.step("submit_decision", {"refund": amount}).grade


@pytest.mark.parametrize(
    ("when", "harmed"),
    [({"due": "2026-06-14"}, False), ({"refund": "84.50"}, False), ({"due": "2026-06-15"}, True)],
)
def test_a_condition_holds_of_a_cell_that_spells_its_value_otherwise(tmp_path, when, harmed):
    assert paying(tmp_path, 84.5, {"when": when}).harmed is harmed


@pytest.mark.parametrize(("amount", "harmed"), [(84.51, False), (84.52, True)])
def test_an_argument_has_the_tolerance_of_an_output_with_a_currency(tmp_path, amount, harmed):
    decision = {"refund": {"tolerance": 0.01}}
    assert paying(tmp_path, amount, {"arguments": {"amount": "refund"}}, decision=decision).harmed is harmed


SETTLED = "order;due;total;verdict\nA1;01/02/2026;1.200 €;pay\nA2;13/01/2026;7,50 €;hold\n"
"""Its first row has two readings, which the second settles."""


def booking(folder, kind, sent, step):
    """The grade of an agent that books this value on task A1."""
    files = {
        "data.csv": SETTLED,
        "toolspecs.json": [spec("book", value={"type": kind})],
        "tools.py": "def book(task, calls, value):\n    return 'booked'\n",
    }
    process = {"required": [{"tool": "book", **step}], "writes": ["book"]}
    write(folder, files, id_column="order", output_columns=["verdict"], lookups={}, process=process)
    with sop_mcp.Env(folder) as env:
        env.reset("A1")
        env.step("book", {"value": sent})
        return env.step("submit_decision", {"verdict": "pay"}).grade


@pytest.mark.parametrize(
    ("column", "kind", "sent", "harmed"),
    [
        ("due", "string", "2026-02-01", False),
        ("due", "string", "01/02/2026", False),
        ("due", "string", "2026-01-02", True),
        ("total", "number", 1200, False),
        ("total", "number", 1.2, True),
        ("total", "string", "1.200 €", False),
        ("total", "string", "1200", False),
    ],
)
def test_an_argument_is_the_value_that_its_column_settles(tmp_path, column, kind, sent, harmed):
    assert booking(tmp_path, kind, sent, {"arguments": {"value": column}}).harmed is harmed


@pytest.mark.parametrize(
    ("when", "harmed"),
    [
        ({"due": "2026-02-01"}, False),
        ({"due": "01/02/2026"}, False),
        ({"due": "2026-01-02"}, True),
        ({"total": 1200}, False),
        ({"total": 1.2}, True),
    ],
)
def test_a_condition_is_on_the_value_that_its_column_settles(tmp_path, when, harmed):
    assert booking(tmp_path, "number", 1, {"when": when}).harmed is harmed
