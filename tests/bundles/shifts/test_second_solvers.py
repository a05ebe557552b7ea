"""Checks that each shift's handbook is enough to reach its expected changes.

The programs in `second_solvers` are model-written from what an agent is served, without sight of the
generator or the reference program. Change one only to follow the text, never to fit an answer.
"""

import runpy
from pathlib import Path

import pytest

from tests.bundles.shifts.suite import fault, load


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "cases"), [(12, 6), (100, 1)])
def test_the_second_solver_makes_every_expected_change(name, seed, size, cases):
    solve = runpy.run_path(str(Path(__file__).with_name("second_solvers") / f"{name}.py"))["solve"]
    bundle = load(name, seed, size, cases)
    assert [fault(bundle, task, solve) for task in bundle.tasks] == [None] * cases
