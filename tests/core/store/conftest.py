import pytest

from sop_mcp.store import open_store


@pytest.fixture
def store(any_db):
    with open_store(any_db) as opened:
        yield opened
