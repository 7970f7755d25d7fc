"""A stand-in for a Databricks workspace on loopback, for MLflow's own client to talk to.

Unity Catalog's calls and messages are those that the client's source defines. Tracking calls go on to a real MLflow
server, once they have passed Databricks' rules for the names of experiments.
"""

import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import requests
from flask import Flask, request, send_file
from werkzeug.serving import make_server

from tests.support.stores import mlflow_server

TOKEN = "dapi-made-up-token"
CATALOG = "/api/2.0/mlflow/unity-catalog"
FOLDERS = ("/Shared", "/Users/ada")
PAGE = 2


class Refusal(Exception):
    """Takes an HTTP status, an error code and a message."""


class Workspace:
    def __init__(self, tracking_url):
        self.url, self._tracking_url = None, tracking_url
        self.reset()

    def reset(self):
        self.models, self.forbidden, self.calls, self._files = {}, set(), [], {}
        self.not_owned = set()

    def register(self, name, *aliases, files=None, **fields):
        """Add a version, as its fields are in the catalog's messages."""
        versions = self.models.setdefault(name, [])
        number = str(len(versions) + 1)
        versions.append(
            {"name": name, "version": number, "creation_timestamp": int(time.time() * 1000), "status": "READY"}
            | {"aliases": [{"alias": alias, "version": number} for alias in aliases], "tags": [], **fields}
        )
        self._files[f"Models/{name.replace('.', '/')}/{number}"] = files and Path(files)

    def app(self):
        app = Flask(__name__)
        app.register_error_handler(Refusal, lambda e: ({"error_code": e.args[1], "message": e.args[2]}, e.args[0]))
        app.before_request(self._check_token)
        methods = ["GET", "POST", "PATCH", "DELETE"]
        app.add_url_rule(f"{CATALOG}/<path:call>", view_func=self._catalog, methods=methods)
        app.add_url_rule("/api/2.0/mlflow/<path:call>", view_func=self._tracking, methods=methods)
        app.add_url_rule("/api/2.0/fs/directories/<path:path>", view_func=self._directory)
        app.add_url_rule("/api/2.0/fs/create-download-url", view_func=self._download_url, methods=["POST"])
        app.add_url_rule("/api/2.0/preview/scim/v2/Me", "me", lambda: {"userName": "ada"})
        app.add_url_rule("/.well-known/databricks-config", view_func=dict)
        app.add_url_rule("/signed/<path:path>", view_func=self._download)
        return app

    def _check_token(self):
        if request.path.startswith("/api/") and request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refusal(403, "PERMISSION_DENIED", "Invalid access token.")

    def _catalog(self, call):
        given = _given()
        self.calls.append((call, given.get("name"), given.get("version")))
        match call:
            case "registered-models/search":
                return _page("registered_models", [{"name": name} for name in self.models], given)
            case "registered-models/get":
                aliases = [alias for version in self._versions(given["name"]) for alias in version["aliases"]]
                return {"registered_model": {"name": given["name"], "aliases": aliases}}
            case "registered-models/alias":
                holders = {a["alias"]: one for one in self._versions(given["name"]) for a in one["aliases"]}
                return {"model_version": holders[given["alias"]]}
            case "model-versions/search":
                name = re.fullmatch(r"name ?= ?'(.+)'", given["filter"])[1]
                return _page("model_versions", self._versions(name)[::-1], given)
            case "model-versions/generate-temporary-credentials":
                return {"credentials": {"storage_mode": "DEFAULT_STORAGE"}}
            case "registered-models:is-databricks-sdk-models-artifact-repository-enabled":
                return {}
        return self._about_a_version(call, given, self._versions(given["name"])[int(given["version"]) - 1])

    def _about_a_version(self, call, given, version):
        others = [tag for tag in version["tags"] if tag["key"] != given.get("key")]
        match call:
            case "model-versions/get-download-uri":
                return {"artifact_uri": "file:///storage/that/only/the/catalog/opens"}
            case "model-versions/update":
                if given["name"] in self.not_owned:
                    raise Refusal(403, "PERMISSION_DENIED", f"User is not an owner of '{given['name']}'.")
                version["description"] = given["description"]
            case "model-versions/set-tag":
                if set(given["key"]) & set(".,-=/:"):
                    raise Refusal(400, "INVALID_PARAMETER_VALUE", "The tag's name contains a reserved character.")
                version["tags"] = [*others, {"key": given["key"], "value": given["value"]}]
            case "model-versions/delete-tag":
                version["tags"] = others
            case _:
                assert call == "model-versions/get", call
        return {"model_version": version}

    def _versions(self, name):
        if name in self.forbidden:
            raise Refusal(403, "PERMISSION_DENIED", f"User does not have EXECUTE on '{name}'.")
        if name not in self.models:
            raise Refusal(404, "RESOURCE_DOES_NOT_EXIST", f"Model '{name}' does not exist.")
        return self.models[name]

    def _tracking(self, call):
        if call in ("experiments/create", "experiments/get-by-name"):
            name = _given().get("name") or _given()["experiment_name"]
            if not name.startswith("/"):
                raise Refusal(400, "INVALID_PARAMETER_VALUE", "An experiment's name must be an absolute path.")
            if name.rpartition("/")[0] not in FOLDERS:
                raise Refusal(404, "RESOURCE_DOES_NOT_EXIST", "The parent directory does not exist.")
        body = request.get_json(silent=True)
        answer = requests.request(request.method, self._tracking_url + request.full_path, json=body)
        return answer.content, answer.status_code, {"Content-Type": "application/json"}

    def _directory(self, path):
        folder = self._file(path)
        if not folder.is_dir():
            raise Refusal(404, "NOT_FOUND", "No such directory.")
        entries = [
            {"path": f"/{path.rstrip('/')}/{one.name}", "is_directory": one.is_dir(), "file_size": one.stat().st_size}
            for one in folder.iterdir()
        ]
        return {"contents": entries}

    def _download_url(self):
        return {"url": f"{self.url}/signed{_given()['path']}"}

    def _download(self, path):
        return send_file(self._file(path))

    def _file(self, path):
        parts = path.split("/")
        return self._files["/".join(parts[:5])].joinpath(*parts[5:])


def _given():
    return request.get_json(silent=True) or request.args


def _page(key, items, given):
    start = int(given.get("page_token") or 0)
    return {key: items[start : start + PAGE], "next_page_token": str(start + PAGE) if items[start + PAGE :] else ""}


@contextmanager
def databricks_workspace(folder):
    """Runs keep their artifacts in the folder, where a real workspace has its own file store."""
    with mlflow_server(folder, flags=["--default-artifact-root", Path(folder, "artifacts").as_uri()]) as tracking:
        workspace = Workspace(tracking.url)
        server = make_server("127.0.0.1", 0, workspace.app(), threaded=True)
        workspace.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield workspace
        finally:
            server.shutdown()
