"""What tests of every package share: the real command, and what they need from outside the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
TOOLS = ROOT / ".tools"
"""Where the scripts in .ci/setup put the programs and environments that tests use."""
SOP_MCP = [sys.executable, "-m", "sop_mcp"]


def unavailable(reason):
    """Skip the test, except in CI, where everything must be there."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need_path(path, remedy):
    if not Path(path).exists():
        unavailable(f"{path} is missing: {remedy}")
    return Path(path)


def need_program(name, remedy):
    return shutil.which(name) or unavailable(f"{name} is not on PATH: {remedy}")


def sop_bench():
    return need_path(SHARED / "sop-bench", "put SOP-Bench's data folders there")


def sop_bench_calls():
    return need_path(SHARED / "sop-bench-calls", "put the recorded calls of SOP-Bench's tools there")


def cli(*arguments, expect=0, **options):
    """Run `sop-mcp` in a process of its own, and check its exit status."""
    done = subprocess.run(
        [*SOP_MCP, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=280, **options
    )
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done
