"""What a plan notices, and what it does not."""

import contextlib
import subprocess
import sys

import pytest

from sop_bundles.loader.load import load_bundle
from sop_bundles.planning import derived_run_name, make_plan
from sop_mcp.identity import fingerprint
from sop_mcp.records import PlanOptions
from sop_mcp.store import open_store
from tests.bundles.loader.support import TABLE, spec, write

CODE = {
    "toolspecs.json": [spec("rate")],
    "tools.py": """
        import helper

        def rate(task, calls):
            return helper.rate(open("limits.txt").read(), f"by_zip/{task['zip']}.json")
    """,
    "helper.py": "RATES = 'rates.csv'",
}


def planned(folder, files=None, options=None, **metadata):
    with contextlib.closing(
        load_bundle(write(folder, files, **metadata), options or PlanOptions())
    ) as bundle:
        return make_plan(bundle, "run")


def plan(*arguments, **metadata):
    return planned(*arguments, **metadata)[0]


@pytest.mark.parametrize(
    ("name", "noticed"),
    [
        *((name, True) for name in ("helper.py", "limits.txt", "rates.csv", "by_zip/1.json", "model.pkl")),
        *((name, False) for name in ("agent.py", "reference.py", "grade.json", "report.html", "runs.db")),
        *((name, False) for name in ("README.md", "calls.log", ".env", "__pycache__/helper.pyc")),
    ],
)
def test_only_a_file_that_the_tools_may_read_changes_the_hash_of_files(tmp_path, name, noticed):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    before, after = plan(tmp_path, CODE | {name: "# one"}), plan(tmp_path, CODE | {name: "# two"})
    assert (before.files_hash != after.files_hash) == noticed
    assert fingerprint(before) == fingerprint(after)


def test_labels_and_line_ends_leave_the_hash_of_files(tmp_path):
    before = plan(tmp_path, CODE | {"limits.txt": "1\n2\n"})
    after = plan(
        tmp_path, CODE | {"limits.txt": "1\r\n2\r\n", "data.csv": TABLE.replace("NA,hold", "NA,pay")}
    )
    assert before.files_hash == after.files_hash


def test_a_derived_name_changes_with_the_files_only_once_the_run_is_stored(tmp_path, db):
    (first, key), second = (
        planned(tmp_path, CODE | {"limits.txt": "1"}),
        plan(tmp_path, CODE | {"limits.txt": "2"}),
    )
    with contextlib.closing(open_store(str(db))) as store:
        name = derived_run_name("a", [first], store)
        assert name == derived_run_name("a", [second], store)
        store.add_plans([(first.model_copy(update={"run": name}), key)])
        assert name == derived_run_name("a", [first], store) != derived_run_name("a", [second], store)


def test_a_column_that_no_agent_can_reach_leaves_the_visible_hashes(tmp_path):
    given = {"input_columns": ["order", "zip", "note"]}
    before = plan(tmp_path, **given)
    reviewed = TABLE.replace("\n", ",Kim\n").replace("Kim", "reviewed_by", 1)
    after = plan(tmp_path, {"data.csv": reviewed}, **given)
    assert before.tasks == before.visible == after.visible != after.tasks
    changed = plan(tmp_path, {"data.csv": reviewed.replace("12.5", "13.5")}, **given)
    assert [task for task in before.visible if changed.visible[task] != before.visible[task]] == ["0"]


def test_code_may_show_any_column_so_all_are_visible(tmp_path):
    made = plan(tmp_path, CODE, input_columns=["order"])
    assert made.visible == made.tasks


def test_with_an_id_column_an_added_case_displaces_at_most_one_of_the_sample(tmp_path):
    def sample(*added):
        rows = "".join(f"{order},1,a\n" for order in (*added, *(f"A{n}" for n in range(40))))
        files = {"data.csv": "order,amount,verdict\n" + rows}
        made = plan(tmp_path, files, PlanOptions(max_tasks=12), id_column="order")
        assert made.own_ids
        return set(made.tasks)

    before = sample()
    for added in (f"B{n}" for n in range(10)):
        assert sample(added) - before <= {added}


def test_cases_on_a_table_is_said_to_change_nothing(tmp_path):
    (warning,) = map(str, load_bundle(write(tmp_path), PlanOptions(cases=100)).warnings)
    assert "--cases 100: changes nothing" in warning and "4 rows" in warning


def test_planning_needs_no_command_line_library():
    code = "import sys, sop_bundles.planning; assert 'click' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
