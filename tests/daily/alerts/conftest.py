import pytest

from tests.daily.alerts.forecaster import Forecaster


@pytest.fixture(scope="session")
def model():
    return Forecaster()


@pytest.fixture(scope="session")
def healthy(model):
    """Days 0 to 19."""
    return model.days(0, 20)
