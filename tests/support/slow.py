"""Marks as `slow` the tests that use a slow fixture, and keeps those that share one on one worker.

Any other test that takes long, or needs more than Python, carries the mark itself.
"""

import pytest

from tests.support import needs

SLOW_FIXTURES = {
    *("spark", "browser"),  # Java and Chromium
    *("psycopg", "pg8000", "maria", "in_postgres", "server", "redshift"),  # database servers, and MLflow's
    "workspace",  # the stand-in for Databricks
    *("demo", "home", "ran"),  # Airflow's runs and its stack
    *("wheel", "uv"),  # package installs
}
SHARED_FIXTURES = ("demo", "spark")
BY_PARAMETER = {"on_spark": "spark"} | {name: name for name in ("psycopg", "pg8000", "maria", "in_postgres", "server")}
"""The fixtures that a test asks for while it runs, by the parameter that makes it ask."""


def fixtures_of(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return {*item.fixturenames, *(BY_PARAMETER.get(value) for value in parameters if isinstance(value, str))}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A shared fixture starts once if its tests are on one worker. Other tests stay with their file."""
    for item in items:
        used = fixtures_of(item)
        if used & SLOW_FIXTURES:
            item.add_marker(pytest.mark.slow)
        if not item.get_closest_marker("xdist_group"):
            group = next((name for name in SHARED_FIXTURES if name in used), item.nodeid.partition("::")[0])
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.in_quick_test = not (item.get_closest_marker("slow") or item.get_closest_marker("platforms"))
