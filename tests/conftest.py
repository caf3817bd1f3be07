import pytest

from support import shared


@pytest.fixture
def entry(request):
    """One entry of a reference file. See `shared.entries`."""
    shared.require()
    return request.param
