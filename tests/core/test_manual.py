"""The manual's links, flags and first commands are real."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from sop_mcp.cli import main
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("sop-mcp ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_flag_in_a_command_exists():
    shown = [command for page in PAGES for block in blocks(page, "sh") for command in commands(block)]
    assert len(shown) > 30
    for name, *arguments in shown:
        flags = {
            flag for option in main.get_command(click.Context(main), name).params for flag in option.opts
        }
        assert {word for word in arguments if word.startswith("--")} <= flags, [name, *arguments]


def test_the_readmes_comparison_finds_the_regression(tmp_path):
    *earlier, last = commands(next(block for block in blocks(PAGES[0], "sh") if "compare" in block))
    for command in earlier:
        cli(*command, cwd=tmp_path)
    assert "regression" in cli(*last, cwd=tmp_path, expect=1).stdout.lower()


def test_serving_from_python_works_as_shown():
    (code,) = blocks(ROOT / "docs" / "reference" / "serving.md", "python")
    assert "5 tasks were planned" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_skeleton_agent_decides_as_a_function_and_as_a_command(tmp_path, monkeypatch):
    page = ROOT / "docs" / "reference" / "run.md"
    (tmp_path / "my_agent.py").write_text(blocks(page, "python")[0], encoding="utf-8")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    function, command = commands(next(block for block in blocks(page, "sh") if "my_agent:solve" in block))
    for arguments in (function, command):
        grade = json.loads(cli(*arguments, "--format", "json", cwd=tmp_path).stdout)
        assert grade["macro"]["ecr"] == 1
