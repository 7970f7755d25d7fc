import pytest

from tests.support.stores import using_store


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client
