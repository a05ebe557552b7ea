"""The tutorial's commands and the reference page's examples work as written."""

import json
import re
import shlex
import shutil

from sop_bundles.loader.metadata import Metadata
from sop_bundles.reference import run_reference
from tests.bundles.loader.support import Play, load, spec
from tests.support import ROOT, cli


def test_the_tutorial_leads_from_nothing_to_graded_runs(tmp_path):
    page = (ROOT / "docs" / "guides" / "your-own-sop.md").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    scores = []
    for language, block, prose in re.findall(r"```(\w+)\n(.*?)```(.*?)(?=```|\Z)", page, re.DOTALL):
        if language == "csv":
            with (tmp_path / "refunds" / "data.csv").open("a", encoding="utf-8") as table:
                table.write(block)
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            assert program == "sop-mcp"
            done = cli(*arguments, cwd=tmp_path)
            assert "warning" not in (done.stdout + done.stderr).lower()
        for score in re.findall(r"gets (\d+/\d+) right", prose):
            assert score in done.stdout.split()
            scores.append(score)
    assert len(scores) == 3


def test_the_examples_of_the_format_reference_make_a_working_bundle(tmp_path):
    page = (ROOT / "docs" / "reference" / "bundles.md").read_text(encoding="utf-8")
    keys = json.loads("{" + ",".join(re.findall(r"```json\n(.*?)```", page, re.DOTALL)) + "}")
    assert Metadata.model_validate(keys).model_fields_set == {"decision", "lookups", "process"}
    tools, programs = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    files = {"data.csv": None, "tools.py": tools, "cases.py": programs, "reference.py": programs}
    files["toolspecs.json"] = [spec("issue_refund", order_id={"type": "string"})]
    lookups = {"get_order": {"key": "order_id", "columns": ["amount"]}}
    bundle = load(tmp_path, files, lookups=lookups, process=keys["process"])
    assert all(run_reference(bundle, task).decision == bundle.key(task).labels for task in bundle.tasks)
    play = Play(bundle)
    assert [play("issue_refund", order_id="A-1", amount=5).returned for _ in range(2)] == [True, False]
    bundle.close()
