import pytest

from tests.clients.running import write_refunds


@pytest.fixture
def refunds(tmp_path):
    return write_refunds(tmp_path / "bundles" / "refunds")


@pytest.fixture
def marks(tmp_path, monkeypatch):
    """Where fake_agent.py leaves its marks. Any that still waits at the gate is let out afterwards."""
    folder = tmp_path / "marks"
    folder.mkdir()
    monkeypatch.setenv("MARKS", str(folder))
    yield folder
    (folder / "open").touch()
