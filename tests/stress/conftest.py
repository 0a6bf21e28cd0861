import pytest


@pytest.fixture
def full(request):
    """Whether to run the long form, as `make stress` does."""
    return request.config.getoption("--full")
