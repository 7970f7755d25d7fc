"""What can be checked of the Docker files without an engine. test_stack.py runs their services."""

import re
import shutil
import stat
import subprocess

import pytest
import yaml
from cryptography.fernet import Fernet

from tests.support.airflow_stack import DOCKER, VARIABLE, make_env

TEXT = (DOCKER / "compose.yaml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]
DOCKERFILE = (DOCKER / "Dockerfile").read_text()


def test_each_service_has_a_pinned_image_and_is_not_root():
    for service in SERVICES.values():
        if build := service.get("build"):
            assert (DOCKER / build["context"] / build["dockerfile"]).samefile(DOCKER / "Dockerfile")
            assert "user" not in service
        else:
            assert re.fullmatch(r"\w+:\d+\.\d+-\w+", service["image"])
            assert service["user"] not in ("root", "0")
    assert re.search(r"^FROM python:\d+\.\d+\.\d+-", DOCKERFILE, re.MULTILINE)
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["50000"]


def test_each_service_has_a_health_check_or_is_waited_for():
    conditions = {
        (name, how["condition"]) for service in SERVICES.values() for name, how in service.get("depends_on", {}).items()
    }
    for name, service in SERVICES.items():
        assert ("healthcheck" in service) != ((name, "service_completed_successfully") in conditions), name


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert sorted(ports) == ["127.0.0.1:5000:5000", "127.0.0.1:8080:8080"]


def test_the_user_of_the_image_owns_each_volume():
    owned = re.search(r"--owner aheadscore (.*)", DOCKERFILE)[1].split()
    built = [service for service in SERVICES.values() if "build" in service]
    assert {volume.split(":")[1] for service in built for volume in service["volumes"]} == set(owned)


def test_no_secret_has_a_value_or_a_default():
    for service in SERVICES.values():
        for name, value in service["environment"].items():
            if re.search("PASSWORD|SECRET|KEY", name):
                assert VARIABLE.fullmatch(value), name
            assert all(VARIABLE.fullmatch(password) for password in re.findall(r"://\w+:([^@]*)@", value)), name


def test_secrets_are_random_private_and_never_replaced(tmp_path_factory):
    here, there = tmp_path_factory.mktemp("here"), tmp_path_factory.mktemp("there")
    secrets = make_env(here)
    assert set(secrets) == set(VARIABLE.findall(TEXT))
    assert not set(secrets.values()) & set(make_env(there).values())
    assert make_env(here) == secrets
    assert stat.S_IMODE((here / ".env").stat().st_mode) == 0o600
    key = Fernet(secrets["AIRFLOW_FERNET_KEY"])
    assert key.decrypt(key.encrypt(b"password")) == b"password"


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_accepts_the_file_only_with_secrets(tmp_path):
    make_env(tmp_path)
    (tmp_path / "empty").touch()

    def check(variables):
        command = ["docker-compose", "-f", DOCKER / "compose.yaml", "--env-file", tmp_path / variables, "config", "-q"]
        return subprocess.run(command, capture_output=True, text=True)

    assert check(".env").returncode == 0
    assert "run python docker/make_env.py" in check("empty").stderr
