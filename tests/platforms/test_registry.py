"""MLflow's own registry and pages, on a real store."""

import warnings

import pytest
from mlflow import MlflowClient

from aheadscore.tracking.registry import aliases_of, model_versions, registered_models, tag_version
from aheadscore.tracking.server import Server
from tests.support.fleet import register
from tests.support.stores import using_store


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


def test_any_name_finds_its_own_versions_and_no_others(client):
    names = ["a'b", 'a"b', "a'\"b", "a\\b", "ab\\", "a%b", "a_b", "A'B", "a\nb", "a b; -- é", "x' OR name != '", " ab "]
    for number, name in enumerate(names):
        register(client, name, f"alias{number}")
    for number, name in enumerate(names):
        assert [one["aliases"] for one in model_versions(client, client.get_registered_model(name))] == [
            [f"alias{number}"]
        ], name


def test_every_version_in_production_counts_and_the_listing_says_which_models_are_deployed(client):
    register(client, "idle")
    for aliases in ((), ("champion", "blue"), ()):
        register(client, "load", *aliases)
    with warnings.catch_warnings(action="ignore"):
        for version in ("1", "2"):
            client.transition_model_version_stage("load", version, "Production")
    listed = {name: set(aliases_of(model)) for name, model in registered_models(client).items()}
    assert listed == {"idle": set(), "load": {"blue", "champion", "Production"}}
    aliases = [one["aliases"] for one in model_versions(client, client.get_registered_model("load"))]
    assert aliases == [["Production"], ["blue", "champion", "Production"], []]


def test_tags_are_set_and_removed_and_the_users_own_stay(client):
    register(client, "load", tags={"owner": "ada", "aheadscore.url": "old"})
    tags = {"aheadscore.health": "ok", "aheadscore.url": None, "aheadscore.last_day": None}
    tag_version(client, client.get_model_version("load", "1"), tags)
    assert client.get_model_version("load", "1").tags == {"owner": "ada", "aheadscore.health": "ok"}


def test_a_new_experiment_is_marked_as_classic_machine_learning(client):
    experiment = client.get_experiment(Server(client).ensure_experiment("aheadscore/load"))
    assert experiment.tags == {"mlflow.experimentKind": "custom_model_development"}


def test_links_keep_the_workspace_and_lose_the_login(monkeypatch):
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team-a")
    server = Server(MlflowClient("http://ada:secret@127.0.0.1:1/mlflow/"))
    site = "http://127.0.0.1:1/mlflow/#"
    assert server.model_link("a b#", "2") == f"{site}/models/a%20b%23/versions/2?workspace=team-a"
    assert server.run_link("1", "f0", "a/b.html") == (
        f"{site}/experiments/1/runs/f0/artifacts/a/b.html?workflowType=machine_learning&workspace=team-a"
    )
