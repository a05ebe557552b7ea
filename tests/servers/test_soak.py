"""The soak test, at its smallest."""

import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
@pytest.mark.usefixtures("postgres")  # skips where there is none
def test_every_task_is_graded_right_though_postgresql_restarts_under_a_server_and_a_runner():
    command = [sys.executable, "-m", "benchmarks.soak", "--kills", "0", "--restarts", "2", "--tasks", "16"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    assert "'restarts': 2" in done.stdout.splitlines()[-1]
