import pytest

from tests.bundles.shifts.suite import NAMES, load


@pytest.fixture(scope="package", params=NAMES)
def name(request):
    """Each shift in turn. Its tests run together and share its tasks."""
    yield request.param
    load.cache_clear()
