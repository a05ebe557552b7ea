"""A committed baseline still pairs after the edits that people make to a bundle."""

import json
import shutil
from pathlib import Path

import pytest

from sop_bundles.planning import sample_rank
from tests.grader.support import as_json, peek, record, sop, write_claims, wrong_on

VERDICTS = ("approve", "reject") * 15
GATE = ("--margin", 0.25)
FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"

TOOLS = """
import json
from pathlib import Path

def get_rule(task, calls):
    return {"rule": json.loads(Path(__file__).with_name("rules.json").read_text())[task["parity"]]}
"""


@pytest.fixture
def named(tmp_path):
    return write_claims(tmp_path / "claims", VERDICTS, id_column="claim")


@pytest.fixture
def keep(db, tmp_path):
    def baseline(agent, bundle, **options):
        record(db, "base", agent, bundle, **options)
        sop("export", "base", "--scores-only", "--output", tmp_path / "base.jsonl")
        return tmp_path / "base.jsonl"

    return baseline


def edit_rows(path, change):
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join(change(header, rows)))


def reviewed(header, rows):
    return [f"{header},reviewed_by", *(f"{row},Ann" for row in rows)]


@pytest.mark.parametrize("metadata", [{}, {"id_column": "claim"}], ids=["row numbers", "own ids"])
def test_a_column_that_no_agent_sees_and_a_new_order_change_nothing(db, keep, tmp_path, metadata):
    bundle = write_claims(tmp_path / "claims", VERDICTS, **metadata)
    baseline = keep(peek, bundle)
    edit_rows(bundle / "test_set.csv", lambda header, rows: reviewed(header, rows[::-1]))
    record(db, "new", peek, bundle)
    found = as_json("compare", baseline, "new", *GATE)
    assert (found["overall"]["tasks"], found["changed"], found["differences"]) == (30, [], [])
    assert as_json("grade", "base", "--bundles", bundle)["notes"] == []


def test_a_baseline_with_only_whole_hashes_pairs_after_such_a_column_is_added(db, keep, tmp_path):
    bundle = write_claims(tmp_path / "claims", VERDICTS)
    baseline = keep(peek, bundle)
    lines = [json.loads(line) for line in baseline.read_text().splitlines()]
    new_keys = {"visible", "compliant", "files_hash", "answer", "text_hash"}
    baseline.write_text(
        "".join(json.dumps({k: one[k] for k in one if k not in new_keys}) + "\n" for one in lines)
    )
    edit_rows(bundle / "test_set.csv", reviewed)
    record(db, "new", peek, bundle)
    assert as_json("compare", baseline, "new", *GATE)["overall"]["tasks"] == 30


def test_a_baseline_of_format_1_pairs_and_has_no_compliance(db, tmp_path):
    bundle = shutil.copytree(FORMAT_1 / "refunds", tmp_path / "refunds")
    record(db, "new", peek, bundle, max_tasks=6, seed=3)
    compare = ("compare", FORMAT_1 / "scores.jsonl", "new")
    found = as_json(*compare)
    assert (found["only_base"], found["only_new"], found["overall"]["compliant_tsr"]) == (0, 0, None)
    assert "export it again" in sop(*compare, *GATE, "--metric", "compliant_tsr", expect=2).stderr


def test_a_changed_task_is_named_and_is_no_regression(db, keep, named):
    baseline = keep(peek, named)
    edit_rows(named / "test_set.csv", lambda h, rows: [h, *(r.replace("always a", "never a") for r in rows)])
    record(db, "new", wrong_on(*range(0, 30, 2)), named)
    found = as_json("compare", baseline, "new", *GATE, expect=3)
    assert [task["task_id"] for task in found["changed"]] == [f"C{n}" for n in range(0, 30, 2)]
    assert (found["broke"], found["only_base"], found["overall"]["tasks"]) == ([], 0, 15)
    assert "15 tasks (C0, C2," in found["differences"][-1]
    sop("compare", baseline, "new", *GATE, "--shared-only")


def test_a_regression_on_the_unchanged_tasks_still_fails(db, keep, named):
    baseline = keep(peek, named)
    edit_rows(named / "test_set.csv", lambda h, rows: [h, rows[0].replace("always", "never"), *rows[1:]])
    record(db, "new", wrong_on(*range(30)), named)
    assert len(as_json("compare", baseline, "new", *GATE, expect=1)["broke"]) == 29


def test_when_every_task_has_changed_no_gate_passes(db, keep, named):
    baseline = keep(peek, named)
    edit_rows(named / "test_set.csv", lambda h, rows: [h, *(r.replace("always", "never") for r in rows)])
    record(db, "new", peek, named)
    for view in ("table", "markdown", "html", "junit", "csv"):
        sop("compare", baseline, "new", *GATE, "--shared-only", "--format", view, expect=3)


def test_the_baseline_holds_no_id(keep, named):
    assert "C1" not in keep(peek, named).read_text()


def test_an_edit_to_a_shared_file_changes_the_tasks_that_it_reaches(db, keep, tmp_path):
    bundle = write_claims(tmp_path / "claims", VERDICTS, id_column="claim", process=None, tag_columns=[])
    (bundle / "tools.py").write_text(TOOLS)
    (bundle / "toolspecs.json").write_text('[{"name": "get_rule", "inputSchema": {"type": "object"}}]')
    (rules := bundle / "rules.json").write_text('{"even": "approve", "odd": "reject"}')

    def obey(player):
        return {"verdict": player.insist("get_rule")["rule"]}

    baseline = keep(obey, bundle)
    rules.write_text('{"even": "approve", "odd": "escalate"}')
    record(db, "new", obey, bundle)
    for base in (baseline, "base"):
        found = as_json("compare", base, "new", *GATE, expect=3)
        assert (len(found["changed"]), found["broke"], found["overall"]["tasks"]) == (15, [], 15)
    rules.write_text('{"odd": "reject", "even": "approve", "unused": "escalate"}')
    record(db, "harmless", obey, bundle)
    assert as_json("compare", baseline, "harmless", *GATE)["differences"] == [
        "The bundle's code, tables, documents or data differ"
    ]


def test_an_edit_to_tools_py_changes_the_tasks_whose_replies_it_changed(db, keep, tmp_path):
    bundle = write_claims(tmp_path / "claims", VERDICTS[:4], id_column="claim", process=None, tag_columns=[])
    (bundle / "toolspecs.json").write_text('[{"name": "get_rule", "inputSchema": {"type": "object"}}]')
    code = "def get_rule(task, calls):\n    return {'even': 'approve', 'odd': 'reject'}[task['parity']]"

    def obey(player):
        return {"verdict": player.insist("get_rule")}

    (bundle / "tools.py").write_text(code)
    baseline = keep(obey, bundle)
    (bundle / "tools.py").write_text(code.replace("reject", "escalate"))
    record(db, "new", obey, bundle)
    for base in (baseline, "base"):
        found = as_json("compare", base, "new", "--max-broken", 0, expect=3)
        assert ([task["task_id"] for task in found["changed"]], found["broke"]) == (["C1", "C3"], [])


def by_rank(numbers):
    return sorted((f"C{n}" for n in numbers), key=lambda claim: sample_rank(0, "claims", claim))


def test_a_case_that_joins_the_sample_leaves_the_gate_able_to_pass(db, keep, named):
    baseline = keep(peek, named, max_tasks=12)
    added = f"{by_rank(range(30, 90))[0]},999,always reject,note,odd,reject"
    edit_rows(named / "test_set.csv", lambda header, rows: [header, added, *rows])
    record(db, "new", peek, named, max_tasks=12)
    found = as_json("compare", baseline, "new", *GATE)
    assert (found["overall"]["tasks"], found["only_base"], found["displaced"]) == (11, 1, 1)


def test_cases_that_outgrow_max_tasks_displace_those_of_a_smaller_base(db, keep, tmp_path):
    baseline = keep(peek, write_claims(tmp_path / "claims", VERDICTS[:10], id_column="claim"), max_tasks=12)
    record(db, "new", peek, write_claims(tmp_path / "claims", VERDICTS, id_column="claim"), max_tasks=12)
    found = as_json("compare", baseline, "new", "--max-broken", 0)
    assert found["displaced"] == len(set(by_rank(range(10))) - set(by_rank(range(30))[:12])) > 0


@pytest.mark.parametrize(("place", "max_tasks"), [(0, 12), (11, 12), (29, 40)])
def test_deleting_a_case_of_the_sample_does_not_pass(db, keep, named, place, max_tasks):
    baseline = keep(peek, named, max_tasks=max_tasks)
    gone = by_rank(range(30))[place] + ","
    edit_rows(named / "test_set.csv", lambda h, rows: [h, *(row for row in rows if not row.startswith(gone))])
    record(db, "new", peek, named, max_tasks=max_tasks)
    assert as_json("compare", baseline, "new", *GATE, expect=3)["displaced"] == 0
