"""Each task names a clause that decides it.

clause_lines.json gives, by clause, pieces of the lines of reference.py that carry it out. Each mutant of such
a line is a misreading. Where no mutant reaches far enough, a pair gives a piece and what to put in its place.
"""

import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

import sop_mcp
from sop_bundles.loader.load import load_bundle
from sop_mcp.errors import BundleError
from sop_mcp.records import PlanOptions
from tests.bundles.builtin.mutation import MOST_TURNS, Replayer, mutants
from tests.bundles.builtin.suite import BUILTIN, load

LINES = json.loads(Path(__file__).with_name("clause_lines.json").read_text(encoding="utf-8"))


def misreadings(name):
    """By clause, the globals of each mutant of its lines."""
    source = (BUILTIN / name / "reference.py").read_text(encoding="utf-8")
    found = {rule: [] for rule in LINES[name]}
    for rule, pieces in LINES[name].items():
        for old, new in (piece for piece in pieces if isinstance(piece, list)):
            exec(source.replace(old, new), module := {"__name__": __name__})
            found[rule].append(module)
    for description, code in itertools.islice(mutants(source), 1, None):
        line = source.splitlines()[int(re.search(r"\d+", description)[0]) - 1]
        for rule, pieces in LINES[name].items():
            if any(piece in line for piece in pieces if isinstance(piece, str)):
                exec(code, module := {"__name__": __name__, "_turns": itertools.repeat(True)})
                found[rule].append(module)
    return found


def unmoved(name, named):
    """The tasks whose decision no misreading of a named clause changes. `named` gives a task's clauses."""
    bundle, wrong = load(name), misreadings(name)

    def changes(module, replayer):
        module["_turns"] = itertools.repeat(True, MOST_TURNS)
        return replayer.misdecides(module["solve"])

    return [
        (bundle.key(task).tags["branch"], rule)
        for task in bundle.tasks
        for replayer in [Replayer(bundle, task)]
        for rule in named(task)
        if not any(changes(module, replayer) for module in wrong[rule])
    ]


def test_misreading_the_named_clause_changes_the_decision(name):
    bundle = load(name)
    assert all(bundle.key(task).applied for task in bundle.tasks)
    assert set(unmoved(name, lambda task: bundle.key(task).applied)) == set()


def test_a_clause_that_a_task_never_reaches_is_found_out():
    branches = {branch for branch, _ in unmoved("referral_fraud_basic", lambda task: ["6.4"])}
    assert {"same_card", "no_order", "orders_down"} <= branches
    assert "net_spend" not in branches


def test_every_clause_decides_a_default_task(name):
    bundle = load(name)
    named = {rule for task in bundle.tasks for rule in bundle.key(task).applied}
    assert named == {row.rule for row in bundle.rule_rows}


def test_a_copy_passes_the_check_of_quotes_that_a_builtin_skips(name, tmp_path):
    copy = load_bundle(shutil.copytree(BUILTIN / name, tmp_path / name), PlanOptions(cases=1))
    copy.close()
    assert copy.key.answers.rules.rows == load(name).rule_rows
    assert not any(row.then for row in copy.rule_rows), "a built-in's rules are not run"


@pytest.mark.parametrize(
    ("wrong", "broken"),
    [
        ({"disposition": "ship_regulated"}, "8.3"),
        ({"packing_group": "I"}, "6.2"),
        ({"packing_group": "I", "disposition": "refuse"}, "6.2"),
    ],
)
def test_a_wrong_decision_names_the_clause_of_its_first_wrong_field(wrong, broken):
    bundle = load("hazmat_classification")
    keys = ((task, bundle.key(task)) for task in bundle.tasks if task.row["packing_group"] != "I")
    repacked = ((task, key) for task, key in keys if key.labels["disposition"] == "repack")
    task, key = next((task, key) for task, key in repacked if key.applied == ("6.2", "8.3"))
    with sop_mcp.Env("hazmat_classification") as env:
        env.reset(task.id)
        assert env.step("submit_decision", {**key.labels, **wrong}).grade.broken_rules == (broken,)


def test_a_rule_for_a_column_that_is_no_output_is_refused(tmp_path):
    cases = shutil.copytree(BUILTIN / "hazmat_classification", tmp_path / "copy") / "cases.py"
    cases.write_text(cases.read_text("utf-8").replace('"disposition": disposes', '"mode": disposes'), "utf-8")
    with pytest.raises(BundleError, match="rule has 'mode'"):
        bundle = load_bundle(cases.parent, PlanOptions(cases=1))
        bundle.close()
        bundle.key(bundle.tasks[0])
