import pytest

from tests.alerts.forecaster import Forecaster
from tests.support.stores import using_store


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


@pytest.fixture(scope="session")
def model():
    return Forecaster()


@pytest.fixture(scope="session")
def healthy(model):
    """Days 0 to 19."""
    return model.days(0, 20)
