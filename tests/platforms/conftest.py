import pytest

from tests.support.loopback import only_loopback


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, tmp_path):
    """No test here sees the user's own logins or reaches another host."""
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "absent"))
    with only_loopback():
        yield
