"""`--cases` on a bundle with rules, and `sop-mcp cases`."""

import inspect
import json
import os
import shutil
from collections import Counter

import openpyxl
import pytest

from sop_bundles.cases.coverage import coverage
from sop_bundles.cases.results import Readings
from sop_mcp import Env, evaluate
from sop_mcp.notation import ANY
from sop_mcp.rule_values import spelt
from tests.bundles.cases.support import HOLD, desk, door, loaded, made, shop
from tests.bundles.documents import test_example
from tests.grader.support import sop
from tests.support import ROOT, cli


@pytest.fixture(scope="module")
def shop_folder(tmp_path_factory):
    return shop(tmp_path_factory.mktemp("cases") / "shop")


@pytest.fixture(scope="module")
def shop_bundle(shop_folder):
    return loaded(shop_folder, 40)


def test_an_agent_that_reads_only_its_tools_is_right_on_every_made_case(shop_folder):
    with Env(shop_folder, cases=40, seed=3) as env:
        assert len(set(env.task_ids)) == 40
        for _ in env.task_ids:
            task = env.reset()["input"]
            order = env.step("get_order", {"order_id": task["order_id"]}).result
            lines = env.step("list_lines", {"order_id": task["order_id"]}).result["rows"]
            total = sum(line["qty"] * line["price"] for line in lines)
            assert float(ANY.amount(order["total"])[0]) == pytest.approx(total)
            age = (spelt(task["asked"]) - spelt(order["delivered"])).days
            late = age > (45 if order["tier"] == "gold" else 30)
            outcome = "deny" if late else "hold" if round(total, 2) > 200 else "pay"
            for line in (line for line in lines if outcome == "pay" and line["broken"] == "yes"):
                env.step("refund", {"line_id": line["line_id"], "amount": line["qty"] * line["price"]})
            assert env.step("submit_decision", {"outcome": outcome}).reward == 1


def test_made_cases_catch_what_the_own_ones_do_not(shop_folder, shop_bundle, tmp_path):
    few, many = (coverage(one).coverage for one in (loaded(shop_folder, None), shop_bundle))
    assert few.caught < few.misreadings / 2 and (many.caught, many.uncaught) == (few.misreadings, ())
    assert coverage(loaded(door(tmp_path), 40)).coverage.uncaught == ()


def test_made_cases_spread_over_the_outcomes(shop_bundle):
    counts = Counter(shop_bundle.key(task).labels["outcome"] for task in shop_bundle.tasks)
    assert len(counts) == 3 and min(counts.values()) >= 7


def test_no_made_case_has_an_answer_whose_digits_never_end(tmp_path):
    rules = [("total > 5", "outcome = total / parts"), ("parts > 6", "outcome = 1"), ("", "outcome = 0")]
    bundle = loaded(desk(tmp_path, "id,total,parts\nT1,9,8\nT2,4,7\nT3,2,3\n", rules), 30)
    shares = [bundle.key(task).labels["outcome"] for task in made(bundle)]
    assert any(share % 1 for share in shares) and shares == [round(share, 8) for share in shares]


def test_a_mistaken_divisor_is_a_misreading_even_where_its_digits_never_end(tmp_path):
    asked = "must note(text=mentions(total / 100))"
    tables = {"notes": {"columns": {"text": "text"}, "free_text": ["text"]}}
    tools = {"note": {"insert": "notes"}}
    folder = desk(
        tmp_path, "id,total\nT1,250\nT2,40\n", [*HOLD, ("", asked)], tables=tables, table_tools=tools
    )
    bundle = loaded(folder, None)
    readings = Readings(bundle.key)
    caught = readings.caught_by(bundle.tasks[0], readings.misreadings, 10**6)
    assert any("101" in one.change for one in caught)


def test_the_own_tasks_stay_as_they_are(shop_folder, shop_bundle):
    assert shop_bundle.tasks[:3] == loaded(shop_folder, None).tasks


@pytest.mark.slow
def test_another_process_makes_the_same_cases_and_another_seed_others(shop_folder, shop_bundle):
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    shown = json.loads(cli("cases", shop_folder, "--cases", 40, "--format", "json", env=environment).stdout)
    assert [case["task_id"] for case in shown["cases"]] == [task.id for task in shop_bundle.tasks]
    assert {task.id for task in made(loaded(shop_folder, 12, seed=1))} - set(shop_bundle.tasks_by_id)


def test_a_copy_under_another_name_makes_the_same_cases(shop_folder, shop_bundle, tmp_path):
    copy = loaded(shutil.copytree(shop_folder, tmp_path / "other"), shop_bundle.options.cases)
    assert [task.hash for task in copy.tasks] == [task.hash for task in shop_bundle.tasks]


def test_typed_answers_and_tags_are_dropped_and_a_new_outcome_can_be_given(tmp_path):
    data = "id,total,kind,outcome\nT1,80,small,pay\nT2,450,large,hold\n"
    bundle = loaded(desk(tmp_path, data, [("total > 600", "outcome = 'deny'"), *HOLD], tag_columns=["kind"]))
    keys = [(task.row["total"], bundle.key(task)) for task in made(bundle)]
    assert all(key.tags == {} and (key.labels["outcome"] == "deny") == (total > 600) for total, key in keys)
    assert max(total for total, _ in keys) > 600


@pytest.mark.parametrize(("rules", "cases"), [(HOLD, 1), ([("", "limit = 200")], 9)])
def test_fewer_cases_or_answers_that_no_rule_gives_change_nothing(tmp_path, rules, cases):
    bundle = loaded(desk(tmp_path, "id,total,outcome\nT1,80,pay\nT2,450,hold\n", rules), cases)
    assert (len(bundle.tasks), [one.code for one in bundle.warnings]) == (2, ["idle_option"])


def test_a_generator_makes_its_own_cases(tmp_path):
    code = {
        "cases.py": "def make_case(rng, index):\n    return {'id': f'T{index}', 'total': 150 + 25 * index}\n"
    }
    (desk(tmp_path, "", files=code) / "data.csv").unlink()
    bundle = loaded(tmp_path, 6)
    assert (len(bundle.tasks), made(bundle)) == (6, [])
    assert [one.change for one in coverage(bundle).coverage.uncaught] == ["201 for 200 in `total > 200`"]


def test_the_workbook_says_what_changed_what_is_right_and_why_all_as_text(tmp_path):
    folder = desk(tmp_path / "desk", "id,total,note\nT1,80,=1+1\nT2,450,@x\n")
    sop("cases", folder, "--cases", 8, "--output", tmp_path / "cases.xlsx")
    header, *cells = openpyxl.load_workbook(tmp_path / "cases.xlsx").active
    assert {cell.data_type for row in cells for cell in row if cell.value} == {"s"}
    found = [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in cells]
    assert (len(found), found[0]["input: note"]) == (8, "=1+1")
    on_limit = next(row for row in found if row["input: total"] == "201")
    assert on_limit["changed"].endswith(" to 201")
    assert (on_limit["decision: outcome"], on_limit["rules"]) == ("hold", "a")


def test_the_workbook_is_not_written_into_the_bundle(shop_folder):
    assert "Put it outside" in sop("cases", shop_folder, "--output", shop_folder / "x.xlsx", expect=2).output


def example_of_three(name, folder):
    """With its first three cases, and a solver that was written from the SOP's text and knows no rule."""
    folder = shutil.copytree(ROOT / "examples" / name, folder / name)
    if name == "hire_returns":
        book = openpyxl.load_workbook(folder / "returns.xlsx")
        book["Cases"].delete_rows(5, 9)
        book.save(folder / "returns.xlsx")
        parts = map(inspect.getsource, (test_example.fuel, test_example.solver))
        code = ["import datetime, io, math, re\nfrom PIL import Image", *parts]
        code.append(f"solve = solver({loaded(folder, None).procedure.text!r})")
        (folder / "reference.py").write_text("\n".join(code), encoding="utf-8")
    else:
        lines = (folder / "data.csv").read_text(encoding="utf-8").splitlines()
        (folder / "data.csv").write_text("\n".join(lines[:4]), encoding="utf-8")
    return folder


@pytest.mark.content
@pytest.mark.parametrize("name", ["hire_returns", "irrigation_orders"])
def test_a_solver_written_from_the_sop_gets_every_made_case_over_mcp(tmp_path, name):
    folder = example_of_three(name, tmp_path)
    grade = evaluate(folder, "reference", cases=40, db=tmp_path / "runs.db", quiet=True).sops[name]
    assert (grade.planned, grade.tsr) == (40, 1)
