"""The live pages in a real Airflow API server, which finds MLflow through a connection in its database."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
import requests

from tests.support.airflow_stack import wait_for
from tests.support.browser import chromium, open_tab
from tests.support.fleet import current_runs
from tests.support.live import Visit, watch_sales
from tests.support.stores import free_port, using_store

pytestmark = pytest.mark.slow
USERS = {"editor": "user", "viewer": "viewer", "outsider": "viewer"}
MUTE = {"until": "2024-02-20", "reason": "Known"}
# Airflow's simple manager has no rights by DAG, as others do.
MANAGER = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

class ByDag(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **more):
        barred = user.username == "outsider" and details and details.id == "aheadscore_daily"
        return not barred and super().is_authorized_dag(user=user, details=details, **more)
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("plugin"), free_port()
    (folder / "by_dag.py").write_text(MANAGER)
    (folder / "passwords.json").write_text(json.dumps({name: f"{name}'s word" for name in USERS}))
    with using_store(folder) as client:
        _, config = watch_sales(client, folder)
        run = next(iter(current_runs(client, "sales").values())).info.run_id
    url = f"http://127.0.0.1:{port}"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "MLFLOW"))} | {
        "AHEADSCORE_CONFIG": str(config),
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__AUTH_MANAGER": "by_dag.ByDag",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(map(":".join, USERS.items())),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PYTHONPATH": os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]),
    }
    airflow = [sys.executable, "-m", "airflow"]
    with (folder / "api.log").open("w") as log:
        place = {"env": variables, "cwd": folder, "stdout": log, "stderr": log}
        subprocess.run([*airflow, "db", "migrate"], check=True, **place)
        command = [*airflow, "api-server", "--host", "127.0.0.1", "--port", str(port), "--apps", "core"]
        server = subprocess.Popen(command, start_new_session=True, **place)

    def is_up():
        assert server.poll() is None, (folder / "api.log").read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/api/v2/version").ok

    def visit(user, address="", form=None):
        headers = {"Origin": url} | ({"Cookie": f"_token={tokens[user]}"} if user else {})
        return Visit(
            requests.request("POST" if form else "GET", f"{url}/aheadscore/{address}", data=form, headers=headers)
        )

    try:
        wait_for(is_up, "the API server")
        connection = ["aheadscore_mlflow", "--conn-type", "aheadscore_mlflow", "--conn-host", client.tracking_uri]
        subprocess.run([*airflow, "connections", "add", *connection], check=True, env=variables, capture_output=True)
        logins = {
            name: requests.post(f"{url}/auth/token", json={"username": name, "password": f"{name}'s word"})
            for name in USERS
        }
        tokens = {name: login.json()["access_token"] for name, login in logins.items()} | {"forger": "a.b.c"}
        yield SimpleNamespace(url=url, visit=visit, run=run, config=config, variables=variables)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.parametrize("user", [None, "forger", "outsider"])
def test_every_route_takes_a_login_and_the_right_to_read_the_dag(api, user):
    addresses = ["", "?model=sales", "?model=sales&save=rows.csv", "?model=sales&list=series", "docs", "openapi.json"]
    for visit in [*(api.visit(user, address) for address in addresses), api.visit(user, "?model=sales", MUTE)]:
        assert visit.response.status_code in (401, 403) and "sales" not in visit.response.text


def test_a_viewer_reads_and_only_an_editor_mutes(api):
    seen = api.visit("viewer", "?model=sales")
    assert "Open since 2024-02-08" in seen.text and "Mute" not in seen.text
    assert api.visit("viewer", "?model=sales", MUTE).response.status_code == 403
    assert "Muted" not in api.visit("viewer").text
    api.visit("editor", "?model=sales", MUTE)
    assert "Muted until 2024-02-20: Known" in api.visit("viewer").text


def test_only_the_models_of_the_dags_config_are_shown(api):
    assert api.visit("viewer", f"?run={api.run}").response.status_code == 404
    before = api.config.read_text()
    try:
        api.config.write_text(f"{before}ignore: [sales]\n")
        assert "sales" not in api.visit("editor").text
        assert api.visit("editor", "?model=sales").response.status_code == 404
        assert api.visit("editor", "?model=sales", MUTE).response.status_code == 404
    finally:
        api.config.write_text(before)


def test_requests_at_the_same_moment_all_keep_the_connection(api):
    with ThreadPoolExecutor(6) as threads:
        assert all(visit.response.ok for visit in threads.map(api.visit, ["viewer"] * 6, ["", "?model=sales"] * 3))


def test_clicks_lead_from_airflows_navigation_to_a_segment_and_mute(api):
    with chromium() as browser, open_tab(browser, width=1400) as tab:
        page = tab.page
        page.set_default_timeout(120_000)
        page.goto(api.url)
        page.locator("[name=username]").fill("editor")
        page.locator("[name=password]").fill("editor's word")
        page.locator("[type=submit]").click()
        page.get_by_role("link", name="Accuracy").click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="sales").click()
        frame.get_by_label("Mute the open alerts until").fill("2024-02-25")
        frame.get_by_role("button", name="Mute").click()
        frame.get_by_text("Muted until 2024-02-25").first.wait_for()
        frame.get_by_role("link", name="Dovetail").first.click()
        frame.get_by_role("link", name="Take off: brand Dovetail").wait_for()
        assert tab.faults(f"{api.url}/aheadscore") == []


def test_loading_the_plugin_imports_nothing_heavy(api):
    code = (
        "import sys, airflow.plugins_manager as manager; before = set(sys.modules)\n"
        "assert [app['url_prefix'] for app in manager.get_fastapi_plugins()[0]] == ['/aheadscore']\n"
        "heavy = {'mlflow', 'pandas', 'pyarrow'} & set(sys.modules) | {'fastapi'} & (set(sys.modules) - before)\n"
        "assert not heavy, heavy"
    )
    done = subprocess.run([sys.executable, "-c", code], env=api.variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
