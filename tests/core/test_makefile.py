"""The Makefile installs into whatever environment the README's other lines left."""

import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, need_program


@pytest.mark.slow
@pytest.mark.parametrize("left_by_uv", [False, True])
def test_make_has_a_pip_to_install_with(tmp_path, left_by_uv):
    make = need_program("make", "install it")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    if left_by_uv:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    install = "INSTALL=.venv/bin/python -m pip --version"  # needs no network
    command = [make, "--silent", ".venv/.base", f"PYTHON={sys.executable}", install]
    assert str(tmp_path / ".venv") in subprocess.check_output(command, cwd=tmp_path, text=True)
