import pytest

from tests.grader.support import write_claims


@pytest.fixture
def claims(tmp_path):
    return write_claims(tmp_path / "bundles" / "claims")
