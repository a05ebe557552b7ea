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
