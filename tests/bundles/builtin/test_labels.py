"""The generator and the reference program reach the same answers by separate routes."""

import ast
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mcp import Client

from sop_bundles.key.reference import run_reference
from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import make_plan
from sop_mcp.identity import fingerprint
from sop_mcp.records import PlanOptions
from tests.bundles.builtin.mutation import mutants, survivors
from tests.bundles.builtin.suite import BUILTIN, fault, load, solved, task_set_hash
from tests.bundles.builtin.wire import recorded_right, solve_over_mcp
from tests.support import ROOT

HASHES = Path(__file__).parent / "hashes"


def source(name, file):
    return (BUILTIN / name / file).read_text(encoding="utf-8")


@pytest.mark.parametrize(("seed", "cases"), [(0, None), (1, 1000), (2**52 - 1, 100)])
def test_reference_is_right_and_follows_the_process_on_every_task(name, seed, cases):
    bundle = load(name, seed, cases)
    faults = [found for pair in solved(name, seed, cases) if (found := fault(bundle, *pair))]
    assert len(bundle.tasks) == (cases or 200)
    assert not faults, f"{len(faults)} tasks fail:\n" + "\n".join(faults[:5])


def test_changing_any_threshold_or_branch_fails_a_default_task(name):
    alive, tried = survivors(load(name), source(name, "reference.py"))
    assert tried >= 30
    assert not alive, f"{len(alive)} of {tried} mutants of reference.py pass every task:\n" + "\n".join(alive)


def test_mutation_finds_a_threshold_that_no_task_tests():
    loose = source("hazmat_classification", "reference.py").replace(
        "    if not sheets:", "    if not sheets or len(sheets) > 50:"
    )
    alive, _ = survivors(load("hazmat_classification"), loose)
    changes = [description.split("  ->  ")[1] for description in alive]
    assert sorted(changes) == ["49", "51", "len(sheets) >= 50", "not sheets"]


def test_mutants_change_numbers_comparisons_branches_and_connectives():
    program = "def f(a, b):\n    return 0.25 if a[0] <= Decimal('1.50') and any(b) else None"
    assert [description.split("  ->  ")[1] for description, _ in list(mutants(program))[1:]] == [
        "not (a[0] <= Decimal('1.50') and any(b))",
        "always False",
        "always True",
        "a[0] <= Decimal('1.50') or any(b)",
        "any(b)",
        "a[0] <= Decimal('1.50')",
        "a[0] < Decimal('1.50')",
        "Decimal('1.49')",
        "Decimal('1.51')",
        "all(b)",
        "0.24",
        "0.26",
    ]


@pytest.mark.parametrize("file", ["cases.py", "tools.py", "reference.py"])
def test_code_imports_no_sibling_and_reads_no_clock_or_file(name, file):
    shares = file != "reference.py"  # which must reach the answers by a route of its own
    nodes = list(ast.walk(ast.parse(source(name, file) + source("", "common.py") * shares)))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {"." * n.level + (n.module or "") for n in nodes if isinstance(n, ast.ImportFrom)}
    impure = {"time", "os", "secrets", "uuid", "pathlib", "importlib", "sys", "inspect"}
    pure = (sys.stdlib_module_names - impure) | {"collections.abc", "sop_bundles"}
    assert imported <= pure | ({"sop_bundles.builtin.common"} if shares else set())
    called = {ast.unparse(node.func).split(".")[-1] for node in nodes if isinstance(node, ast.Call)}
    assert not called & {"today", "now", "utcnow", "open", "hash"}


def test_default_tasks_are_the_pinned_ones(name):
    pin = HASHES / f"{name}.txt"
    pinned = pin.read_text(encoding="utf-8").strip() if pin.exists() else None
    assert task_set_hash(load(name)) == pinned, (
        "The default tasks have changed, so earlier scores no longer compare. If that is meant, run: "
        f"python -m tests.bundles.builtin.suite {name} > {pin.relative_to(ROOT)}"
    )


def test_tasks_do_not_depend_on_the_hash_seed(name, server):
    running, store = server
    there = next(plan for plan in store.plans(running.run) if plan.sop == name)
    here, key = make_plan(load(name), running.run)
    assert fingerprint(there) == fingerprint(here)
    assert store.answer_key(running.run, name) == key


@pytest.mark.anyio
async def test_reference_is_right_over_mcp(name, server):
    running, store = server
    async with Client(running.sops[name]) as client:
        await solve_over_mcp(client, load(name).key.reference, 10)
    assert recorded_right(store, running.run, load(name)) == 10


def test_the_tools_of_a_copy_give_the_same_results_as_a_users_code(name, tmp_path):
    def results(solution):
        return [(event.tool, event.outcome, event.result) for event in solution.events]

    folder = shutil.copytree(BUILTIN / name, tmp_path / name)
    with closing(load_bundle(folder, PlanOptions(cases=5))) as copy:
        theirs = [results(run_reference(copy, task, load(name).key.reference)) for task in copy.tasks]
    assert theirs == [results(solution) for _, solution in solved(name, 0, 5)]


def test_no_task_repeats_within_or_across_seeds(name):
    hashes = [task.hash for bundle in (load(name), load(name, 1, 1000)) for task in bundle.tasks]
    assert len(set(hashes)) == len(hashes)
