"""The services of docker/compose.yaml as plain processes, with its commands, variables and health checks."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import yaml

from tests.support.postgres import postgres
from tests.support.stores import free_port

DOCKER = Path(__file__).parents[2] / "docker"
VARIABLE = re.compile(r"\$\{(\w+):\?[^}]*\}")


def make_env(folder):
    """The secrets that docker/make_env.py writes, made in the folder."""
    subprocess.run([sys.executable, shutil.copy(DOCKER / "make_env.py", folder)], check=True, capture_output=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def wait_for(check, what, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(1)
    return found


class Stack:
    """Only addresses and paths differ from the Compose file: all is on loopback and in one folder."""

    def __init__(self, folder, database, cleanup):
        self.folder, self.database, self._cleanup = folder, database, cleanup
        self.secrets = make_env(folder) | {"POSTGRES_PASSWORD": database.password}
        mlflow, api = free_port(), free_port()
        self.mlflow_url, self.airflow_url = f"http://127.0.0.1:{mlflow}", f"http://127.0.0.1:{api}"
        local = {
            "0.0.0.0": "127.0.0.1",
            "postgres:5432": f"127.0.0.1:{database.port}",
            "://aheadscore:": f"://{database.user}:",
            "http://mlflow:5000": self.mlflow_url,
            "http://airflow-api:8080": self.airflow_url,
            "5000": str(mlflow),
            "8080": str(api),
            "/data/": f"{folder}/",
            "/opt/": f"{folder}/",
        }
        text = (DOCKER / "compose.yaml").read_text()
        text = re.sub("|".join(map(re.escape, local)), lambda found: local[found[0]], text)
        self.services = yaml.safe_load(VARIABLE.sub(lambda found: self.secrets[found[1]], text))["services"]
        self.extra_variables = {}
        self._processes, self._ready = {}, {"postgres"}

    def start(self, name):
        """Start a service once those that it depends on are healthy or have completed."""
        if name in self._processes:
            return
        self.up(*self.services[name].get("depends_on", ()))
        with (self.folder / f"{name}.log").open("w") as log:
            command = shlex.split(self.services[name]["command"])
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **self._place(name))
        self._processes[name] = process
        self._cleanup.callback(_stop, process)

    def up(self, *names):
        waiting = [name for name in names if name not in self._ready]
        for name in waiting:
            self.start(name)
        for name in waiting:
            wait_for(lambda name=name: self._is_ready(name), name)
            self._ready.add(name)

    def run(self, command):
        """As `docker compose exec airflow-api COMMAND` would."""
        done = subprocess.run(shlex.split(command), capture_output=True, text=True, **self._place("airflow-api"))
        assert done.returncode == 0, done.stdout + done.stderr

    def _is_ready(self, name):
        code, health = self._processes[name].poll(), self.services[name].get("healthcheck")
        assert code is None or (code == 0 and not health), (self.folder / f"{name}.log").read_text()
        if not health:
            return code == 0
        return subprocess.run(health["test"][1:], capture_output=True, **self._place(name)).returncode == 0

    def _place(self, name):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("AIRFLOW", "MLFLOW"))}
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return {"cwd": self.folder, "env": inherited | path | self.services[name]["environment"] | self.extra_variables}


def _stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def compose_stack(folder):
    """PostgreSQL with the stack's databases, and the DAG where the image puts it. `up` starts the rest."""
    with postgres() as database, ExitStack() as cleanup:
        for statement in re.findall(r"^CREATE .*;", (DOCKER / "databases.sql").read_text(), re.MULTILINE):
            database.execute(statement)
        subprocess.run([sys.executable, "-m", "aheadscore", "dag", folder / "dags"], check=True)
        yield Stack(folder, database, cleanup)
