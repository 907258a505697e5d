import pytest

from tests.understanding.child import running_child


@pytest.fixture(scope="session")
def child():
    with running_child() as running:
        yield running
