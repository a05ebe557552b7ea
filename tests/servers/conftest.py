import json

import pytest

from sop_mcp.store import open_store
from tests.servers.support import copy_refunds, write_claims

COUNTER_TOOLS = """
import pathlib
import time


class CounterManager:
    def __init__(self):
        self.total = 0

    def add(self, amount):
        self.total += amount
        return {"total": self.total}

    def wait_for(self, path):
        pathlib.Path(path + ".waiting").touch()
        while not pathlib.Path(path).exists():
            time.sleep(0.01)
        return "released"

    def repeat(self, times):
        return "x" * times
"""


@pytest.fixture
def claims(tmp_path):
    return write_claims(tmp_path / "claims")


@pytest.fixture
def counter(tmp_path):
    """A bundle whose tools keep state, in a worker process."""
    folder = write_claims(tmp_path / "counter")
    metadata = json.loads((folder / "metadata.json").read_text(encoding="utf-8"))
    del metadata["lookups"]
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
    (folder / "tools.py").write_text(COUNTER_TOOLS, encoding="utf-8")
    tools = {"add": ("amount", "integer"), "wait_for": ("path", "string"), "repeat": ("times", "integer")}
    specs = [
        {
            "name": name,
            "inputSchema": {"type": "object", "properties": {key: {"type": kind}}, "required": [key]},
        }
        for name, (key, kind) in tools.items()
    ]
    (folder / "toolspecs.json").write_text(json.dumps(specs), encoding="utf-8")
    return folder


@pytest.fixture
def store(db):
    with open_store(db) as opened:
        yield opened


@pytest.fixture
def refunds(tmp_path):
    return copy_refunds(tmp_path / "refunds")
