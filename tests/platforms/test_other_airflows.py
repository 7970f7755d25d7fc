"""Other releases of Airflow than the pinned one, each in an environment of its own."""

import sys
from pathlib import Path

import pytest

from tests.support.docs import blocks
from tests.support.environments import ROOT, new_environment, run, this_clone
from tests.support.fleet import current_runs, issued, readings, register, write_config
from tests.support.stores import using_store

pytestmark = pytest.mark.platforms

# Older releases fail on newer libraries without saying so. Airflow's own constraints files hold these back too.
OF_ITS_TIME = ["pydantic<2.13", "fastapi<0.137", "cadwyn<7", "svcs==25.1.*", "starlette<1.1", "sqlalchemy<2.1"]
PROVIDER_TESTS = ["test_dag.py", "test_databases.py", "test_days.py", "test_hooks.py", "test_shipping.py"]
# Unlike their schedulers, these releases' `dag.test` gives a callback no exception, which three tests read.
WITHOUT_MESSAGES = "not (passing_faults or notifier or timeout)"


@pytest.mark.parametrize(
    ("requirements", "tests"),
    [
        pytest.param(["apache-airflow==3.2.0", *OF_ITS_TIME], PROVIDER_TESTS, id="3.2.0"),
        pytest.param(["apache-airflow==3.2.2", "asyncpg", *OF_ITS_TIME], ["test_stack.py"], id="3.2.2"),
        pytest.param(["apache-airflow==3.3.2"], PROVIDER_TESTS, id="3.3.2"),
    ],
)
def test_the_providers_tests_pass(tmp_path, requirements, tests):
    package = this_clone("airflow,postgres")
    python = new_environment(tmp_path, package, "playwright", "pytest", *requirements)
    files = [f"tests/airflow_provider/{name}" for name in tests]
    run(python, "-m", "pytest", "-k", WITHOUT_MESSAGES, "--tb=short", "--basetemp", tmp_path / "tests", *files)


@pytest.mark.parametrize(
    "requirements",
    [
        pytest.param(["apache-airflow==2.11.2"], id="2.11"),
        pytest.param(["apache-airflow==3.0.6", *OF_ITS_TIME, "fastapi<0.117", "cadwyn<5.5"], id="3.0"),
    ],
)
def test_the_recipe_in_the_docs_runs_the_command_from_an_airflow_that_lacks_the_package(tmp_path, requirements):
    airflow = new_environment(tmp_path, *requirements).with_name("airflow")
    actuals = readings("2024-03-03", "2024-03-07")
    config = write_config(tmp_path, issued(actuals), actuals, lookback=0)
    with using_store(tmp_path) as client:
        register(client, "load", "champion")
    _, recipe = blocks(ROOT / "docs/airflow.md", "py")[1]
    recipe = recipe.replace("/opt/aheadscore/bin", str(Path(sys.executable).parent))
    recipe = recipe.replace("/etc/aheadscore.yaml", str(config)).replace("http://mlflow:5000", client.tracking_uri)
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/recipe.py").write_text(recipe)
    home = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}

    def score(day):
        run(airflow, "dags", "test", "aheadscore_command", "--conf", f'{{"day": "{day}"}}', cwd=tmp_path, **home)

    run(airflow, "db", "migrate", **home)
    run(airflow, "dags", "reserialize", **home)
    score("2024-03-05")
    assert ("1", "2024-03-05") in current_runs(client, "load")
    (tmp_path / "actuals.parquet").unlink()
    with pytest.raises(AssertionError, match="actuals.parquet"):
        score("2024-03-06")
