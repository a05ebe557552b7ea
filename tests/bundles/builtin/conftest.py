import pytest

from tests.bundles.builtin.suite import NAMES


@pytest.fixture(params=NAMES)
def name(request):
    """Each built-in procedure in turn."""
    return request.param
