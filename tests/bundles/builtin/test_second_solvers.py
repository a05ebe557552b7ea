"""Checks that each built-in procedure's text is enough to reach its labels and to obey its process rules.

The programs in `second_solvers` are model-written from a procedure's text and tool list, without sight of
its case generator, tools or reference program. If one fails, decide whether the text or the bundle's code
is at fault and mend that. Change a solver only to follow the text, never to fit a label.
"""

import runpy
from pathlib import Path

import pytest

from sop_bundles.catalog import load_bundles
from sop_bundles.key.reference import run_reference
from sop_grader.checks.process import departures
from sop_mcp.decision import same_decision
from tests.grader.checks.traces import trace_of

SOLVERS = {path.stem: path for path in sorted(Path(__file__).with_name("second_solvers").glob("*.py"))}


@pytest.fixture(scope="module", params=list(SOLVERS))
def solved(request):
    """A bundle, and what its second solver did on each default task."""
    (bundle,) = load_bundles([request.param])
    solve = runpy.run_path(str(SOLVERS[request.param]))["solve"]
    solutions = [(task, run_reference(bundle, task, solve)) for task in bundle.tasks]
    assert solutions
    return bundle, solutions


def test_every_built_in_bundle_has_a_second_solver():
    assert {bundle.name for bundle in load_bundles(["all"])} == set(SOLVERS)


def test_the_second_solver_reaches_every_label(solved):
    bundle, solutions = solved
    for task, solution in solutions:
        assert solution.decision is not None, (task.id, solution.error)
        assert same_decision(bundle.procedure.fields, solution.decision, bundle.key(task).labels), task.id


def test_the_second_solver_obeys_the_process_rules(solved):
    bundle, solutions = solved
    for task, solution in solutions:
        rules = bundle.key(task).rules
        assert rules is not None and rules.required, task.id
        assert departures(trace_of(solution.events, rules)) == [], task.id
