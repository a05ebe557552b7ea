"""The product as others install it, away from this checkout."""

import subprocess
import sys

import pytest

from tests.support import ROOT, need_path, need_program

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_product_works_after_an_install_elsewhere(source, tmp_path):
    if source == "wheel":
        run(*UV, "build", "--out-dir", "dist", ROOT, cwd=tmp_path)  # by way of the source distribution
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        need_program("git", "install git")
        need_path(ROOT / ".git", "run the tests in a clone")
        package = f"git+{ROOT.as_uri()}"
    run(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(
        *UV,
        "pip",
        "install",
        "--python",
        "env",
        "--constraint",
        ROOT / "constraints.txt",
        package,
        cwd=tmp_path,
    )
    command = tmp_path / "env" / "bin" / "sop-mcp"
    assert "100.0%" in run(command, "demo", cwd=tmp_path)
    assert run(command, "list", "--format", "json", cwd=tmp_path).count('"tasks": 200') == 13
    if source == "wheel":
        run(tmp_path / "env" / "bin" / "python", ROOT / "tests" / "clients" / "api_example.py", cwd=tmp_path)
