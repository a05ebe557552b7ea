"""Each expected change of a shift names the clause that calls for it, and the item that it is for."""

import re
import shutil

import pytest

import sop_mcp
from sop_bundles.loader.load import load_bundle
from sop_mcp.records import PlanOptions
from sop_mcp.rules.quotes import Source
from tests.bundles.shifts.suite import SOURCES, load
from tests.bundles.shifts.test_form import documents


def actions(bundle):
    return [action for task in bundle.tasks for action in task.row["expected_actions"]]


@pytest.mark.parametrize("seed", [0, 1, 2, 2**52 - 1])
def test_the_handbook_of_any_seed_holds_the_quotes(name, seed):
    sources = [Source(text) for text in documents(name, seed).values() if isinstance(text, str)]
    assert [row.rule for row in load(name).rule_rows if not any(one.has(row.says) for one in sources)] == []


def test_no_quote_runs_over_anything_that_the_seed_sets(name):
    texts = [path.read_text(encoding="utf-8") for path in (SOURCES[name].path / "handbook").glob("*.md")]
    sources = [Source(re.sub(r"\$\w+", "seeded", text)) for text in texts]
    assert [row.rule for row in load(name).rule_rows if not any(one.has(row.says) for one in sources)] == []


def test_every_clause_calls_for_a_default_action(name, tmp_path):
    copy = load_bundle(shutil.copytree(SOURCES[name].path, tmp_path / name), PlanOptions(cases=1))
    copy.close()
    assert {one["rule"] for one in actions(load(name))} == set(copy.key.answers.rules.names)
    assert not any(row.then for row in copy.rule_rows), "a built-in's rules are not run"


def test_a_status_is_under_the_clause_that_names_it_or_its_check(name):
    says = {row.rule: row.says for row in load(name).rule_rows}
    for action in (one for one in actions(load(name)) if "status" in one):
        status, _, check = action["status"].partition("_")
        assert action["item"] in list(action.values())[1:2]
        if check:
            assert action["rule"].endswith(check) and "fails" in says[action["rule"]]
        else:
            assert re.search(rf"\b(to|status) {status}\b", says[action["rule"]])


def test_a_message_about_a_failed_check_is_under_its_row_of_the_table(name):
    says = {row.rule: row.says for row in load(name).rule_rows}
    for task in load(name).tasks:
        status = {one["item"]: one["status"] for one in task.row["expected_actions"] if "status" in one}
        for one in task.row["expected_actions"]:
            if one["tool"] == "send_message" and "_" in status[one["about"]]:
                assert status[one["about"]] in says[one["rule"]]


def graded(write):
    """The rules that are broken by doing all of a payables task but its last entry, and then `write`."""
    with sop_mcp.Env("payables_shift", max_tasks=1) as env:
        env.reset()
        (task,) = load_bundle(SOURCES["payables_shift"], PlanOptions(max_tasks=1)).tasks
        due = task.row["expected_actions"]
        left = [one for one in due if one["tool"] == "post_entry"][-1]
        for one in [*(one for one in due if one is not left), write(task, left)]:
            arguments = {key: value for key, value in one.items() if key not in ("tool", "rule", "item")}
            assert not env.step(one["tool"], arguments).is_error
        return task, env.step("submit_decision", {}).grade.broken_rules


def held(task):
    return next(one for one in task.row["expected_actions"] if one.get("status", "").startswith("held"))


def test_an_entry_for_a_held_invoice_names_the_check_that_it_failed():
    task, broken = graded(lambda task, left: left | {"invoice_id": held(task)["item"]})
    assert broken == (held(task)["rule"], "2.8")


def test_a_change_to_an_invoice_outside_the_queue_names_no_other_invoices_clause():
    def write(task, left):
        other = next(one for one in task.row["tables"]["invoices"] if one["status"] == "posted")
        return {"tool": "set_invoice_status", "invoice_id": other["invoice_id"], "status": "referred"}

    assert graded(write)[1] == ("2.8",)
