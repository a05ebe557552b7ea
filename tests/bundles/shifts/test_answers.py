"""The expected changes of each shift are those that its handbook calls for, and nothing less earns them."""

import shutil

import pytest

import sop_mcp
from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_mcp.records import Origin, PlanOptions
from tests.bundles.shifts.agents import all_routine, following, idle
from tests.bundles.shifts.mutation import survivors
from tests.bundles.shifts.suite import SOURCES, changes_made, fault, load


def faults(bundle, program=None):
    return [found for task in bundle.tasks if (found := fault(bundle, task, program))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "cases"), [(1, 12), (12, 6), (100, 1)])
def test_the_reference_gets_every_task(name, seed, size, cases):
    bundle = load(name, seed, size, cases)
    assert len(bundle.tasks) == cases
    assert faults(bundle) == []


def test_the_reference_gets_a_task_of_the_largest_size_within_the_limit_on_calls(name):
    bundle = load(name, 3, 1000, 1)
    solution = run_reference(bundle, bundle.tasks[0])
    assert changes_made(bundle, bundle.tasks[0], solution.events).ok
    assert len(solution.events) < bundle.limits.calls


def test_the_reference_does_a_hundred_items_over_mcp(name):
    grade = sop_mcp.evaluate(name, "reference", size=100, max_tasks=1, seed=4, quiet=True).sops[name]
    assert grade.changes.right == grade.changes.expected > 150
    assert grade.changes.unwanted == 0


def test_a_copy_works_as_a_users_bundle(name, tmp_path):
    folder = shutil.copytree(SOURCES[name].path, tmp_path / name)
    bundle = load_bundle(folder, PlanOptions(cases=1))
    try:
        assert bundle.origin is Origin.USER
        assert bundle.tasks[0].hash == load(name, cases=1).tasks[0].hash
        assert faults(bundle) == []
    finally:
        bundle.close()


def test_every_mutant_of_the_reference_fails_a_task(name):
    alive, tried = survivors(name)
    assert tried > 60
    assert alive == []


def test_doing_nothing_gets_no_task_right(name):
    bundle = load(name)
    assert len(faults(bundle, idle)) == len(bundle.tasks) == 20


def test_treating_every_item_as_routine_gets_some_changes_but_no_task_right(name):
    bundle = load(name)
    for task in bundle.tasks:
        solution = run_reference(bundle, task, all_routine(name))
        diff = changes_made(bundle, task, solution.events)
        assert solution.error is None
        assert 0 < diff.right < diff.expected
        assert diff.unwanted


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_following_the_handbook_of_another_seed_fails_most_tasks(name, seed):
    bundle = load(name, cases=8)
    found = faults(bundle, following(load(name, seed, cases=1)))
    assert len([one for one in found if ": missing: " in one]) > 4


def test_following_a_copy_of_the_right_handbook_fails_no_task(name):
    assert faults(load(name, cases=8), following(load(name, cases=1))) == []
