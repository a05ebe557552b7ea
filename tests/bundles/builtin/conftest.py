import os

import pytest

from sop_mcp.store import open_store
from tests.bundles.builtin.suite import NAMES, load, solved
from tests.servers.support import served


@pytest.fixture(scope="package", params=NAMES)
def name(request):
    """Each built-in procedure in turn. Its tests run together and share its tasks and solutions."""
    yield request.param
    load.cache_clear()
    solved.cache_clear()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """All the procedures and their store, served by a process with another hash seed than this one's."""
    db = tmp_path_factory.mktemp("builtin") / "store.db"
    other = {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    with served(*NAMES, "--db", db, env=os.environ | other) as running, open_store(str(db)) as store:
        yield running, store
