"""The tutorial's commands work as written, and give the scores that it states."""

import re
import shlex

from tests.support import ROOT, cli


def test_the_tutorial_leads_from_nothing_to_graded_runs(tmp_path):
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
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
    assert len(scores) == 2
