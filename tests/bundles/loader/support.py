"""Writes small bundles, and plays episodes on them."""

import json
import textwrap
import uuid

import pytest

from sop_bundles.bundle import Attempt
from sop_bundles.loader.load import load_bundle
from sop_bundles.tools.call import call_tool
from sop_mcp.errors import BundleError

TABLE = """\
order,amount,zip,note,verdict
A1,12.5,00123,None,pay
A2,1400.25,04567,NA,hold
A3,7,08900,Café,pay
A4,300,00001,,hold
"""
METADATA = {"output_columns": ["verdict"], "lookups": {"get_order": {"key": "order", "columns": ["amount"]}}}


def write(folder, files=None, **metadata):
    """A bundle over TABLE. A file is text, bytes, a JSON value, or None to leave it out."""
    folder.mkdir(parents=True, exist_ok=True)
    usual = {"sop.txt": "Pay small orders.\nHold others.\n", "data.csv": TABLE}
    for name, content in (usual | {"metadata.json": METADATA | metadata} | (files or {})).items():
        if isinstance(content, list | dict):
            content = json.dumps(content)
        if isinstance(content, str):
            content = (textwrap.dedent(content) if name.endswith(".py") else content).encode()
        if content is not None:
            (folder / name).write_bytes(content)
    return folder


def load(folder, files=None, **metadata):
    return load_bundle(write(folder, files, **metadata))


def refusal(folder, files=None, **metadata):
    with pytest.raises(BundleError) as caught:
        load(folder, files, **metadata)
    return str(caught.value)


def spec(name, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": "A tool.", "inputSchema": schema}


class Play:
    """One episode: calling it calls a tool, and adds the event to its history."""

    def __init__(self, bundle, task=0, trial=0, history=()):
        self.bundle, self.history = bundle, list(history)
        self.attempt = Attempt(uuid.uuid4().hex, bundle.tasks[task], trial, self.history)

    def __call__(self, tool, /, **arguments):
        self.history.append(call_tool(self.bundle, self.attempt, tool, arguments))
        return self.history[-1]
